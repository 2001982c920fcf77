"""`demo`: simulate a cohort and a trait, score and fit them, and set truth beside estimate."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ldscope import drafts
from ldscope.analyses.interactions.inference import AVERAGE
from ldscope.api.display import Tabular
from ldscope.api.fit import interactions, pairs
from ldscope.api.result import Result
from ldscope.api.score import score
from ldscope.api.verb import verb
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, user_path
from ldscope.options.simulate import check_range
from ldscope.quotas import thread_count
from ldscope.results.result import PAGE
from ldscope.simulate import example

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_PANEL, _STORE = "cohort.bed", "scores"
_TRAIT, _CONTROL = "trait.sumstats.gz", "control.sumstats.gz"
_NAMES = (_PANEL, "cohort.bim", "cohort.fam", _TRAIT, _CONTROL, _STORE, "pairs", "interactions")
_WINDOW = f"{example.REGION_BP // 1000}kb"
_EXACT_LD = ("--ld", "in-sample", "--estimator", "products")  # though the panel is the smaller
_CONTROL_OPTIONS = ("--out", "interactions", "--ld", "in-sample")


@dataclass(frozen=True, repr=False)
class DemoResult(Tabular):
    """What was simulated, and what the fits made of it."""

    comparison: pl.DataFrame  # quantity term truth estimate se
    pairs: Result
    interactions: Result  # of the control trait, whose effects are independent
    n_samples: int
    n_snps: int
    n_gwas: int
    commands: tuple[tuple[str, ...], ...]  # repeat the scoring and both fits, from within `out`

    def plot(self, name: str | None = None) -> "Figure":
        """One of the pair fit's `plots`."""
        return self.pairs.plot(name)

    def _heading(self) -> str:
        return f"truth and estimates for {self.n_samples:,} people and {self.n_snps:,} SNPs"


@verb
def demo(
    out: PathLike | None = None, *, report: bool = True, seed: int = 1, threads: int | None = None
) -> DemoResult:
    """Simulate a trait with negatively correlated nearby effects, and recover them from its GWAS.

    Args:
        out: A folder for the cohort, the GWAS, the scores and the fits. With None, none is kept.
        report: Whether `out`, and each fit in it, also gets report.html.
        seed: Fixes the cohort and the trait.
        threads: Cores to use. By default, all that this process may use.
    """
    threads = thread_count(threads)
    check_range("seed", seed, 0, float("inf"))
    with _workspace(out) as folder:
        panel, trait, control, store = (folder / f for f in (_PANEL, _TRAIT, _CONTROL, _STORE))
        logger.info("Simulating a cohort and its GWAS.")
        truth = example.simulate_example(panel, trait, control, seed)
        logger.info("Scoring the cohort.")
        score(panel, out=store, derived="alt", window=_WINDOW, threads=threads)
        pair_fit = pairs(trait, scores=store, ld="in-sample", estimator="products", threads=threads)
        interaction_fit = interactions(control, scores=store, ld="in-sample", threads=threads)
        if out is not None:
            pair_fit.save(folder / "pairs", report=report)
            interaction_fit.save(folder / "interactions", report=report)
        comparison = _compare(truth, pair_fit, interaction_fit)
        if out is not None and report:
            from ldscope.report.page import render_page

            page = render_page({"pairs": pair_fit, "interactions": interaction_fit}, comparison)
            (folder / PAGE).write_text(page, encoding="utf-8")
    return DemoResult(
        comparison=comparison,
        pairs=pair_fit,
        interactions=interaction_fit,
        n_samples=example.N_SAMPLES,
        n_snps=truth.n_snps,
        n_gwas=example.N_GWAS,
        commands=(
            ("ldscope", "score", _PANEL, "--out", _STORE, "--derived", "alt", "--window", _WINDOW),
            ("ldscope", "pairs", _TRAIT, "--scores", _STORE, "--out", "pairs", *_EXACT_LD),
            ("ldscope", "interactions", _CONTROL, "--scores", _STORE, *_CONTROL_OPTIONS),
        ),
    )


@contextmanager
def _workspace(out: PathLike | None) -> Iterator[Path]:
    """A folder to work in. The demo's files stay only in `out`, and only if all goes well."""
    if out is None:
        with drafts.scratch() as temporary:
            yield temporary
        return
    folder = user_path(out)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    if taken := [name for name in (*_NAMES, PAGE) if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {some(taken)}. Give --out another folder.")
    try:
        yield folder
    except BaseException:
        for path in (folder / name for name in (*_NAMES, PAGE)):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.exists():
                path.unlink()
        raise


def _compare(
    truth: example.ExampleTruth, pair_fit: Result, interaction_fit: Result
) -> pl.DataFrame:
    summary = pair_fit.summary.row(0, named=True)
    totals = {"h2": truth.h2, "scv": truth.scv, "shrinkage": truth.h2 / truth.scv}
    rows = [
        (name, "", value, summary[name], summary[f"{name}_se"]) for name, value in totals.items()
    ]
    for term, xi, se in pair_fit.pair_terms.select("term", "xi", "xi_se").iter_rows():
        rows.append(("xi", term, truth.xi.get(term, 0.0), xi, se))
    thetas = interaction_fit.interactions.select("window", "theta", "theta_se")
    for window, theta, se in thetas.filter(pl.col("window") != AVERAGE).iter_rows():
        rows.append(("theta", f"{window} SNPs", 0.0, theta, se))
    return pl.DataFrame(rows, ["quantity", "term", "truth", "estimate", "se"], orient="row")
