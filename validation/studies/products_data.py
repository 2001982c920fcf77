"""The products estimator on imperfect statistics, and with external panels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import ldscope
from validation.cohorts import PORTION, THREADS, Route, replicate, text_file
from validation.marks import Cell
from validation.pair_cells import Estimates, beside
from validation.pair_cohort import PairCohort, pair_cohort
from validation.studies._products import covariances, gain, judged, proximity, route, which_ran
from validation.tier import Tier

ORDER = 64
TITLE = "Products on imperfect statistics"
VERDICT = "Products stay calibrated, or the fit falls back to the paper's estimator."
METHOD = """
The null traits of the [main study of products](products.md), altered before both estimators see
them. The z-score in a share f of the people is √f z + √(1 - f) e, where e is noise.

- *10% absent*: each SNP is dropped with that chance.
- *Drift*: stratification as LDSC models it. Noise with the panel's LD adds 0.2 to z².
- *A smaller study*: 15% of SNPs lack the same 30% of the people, so e has the panel's LD.
- *Missing calls*: each SNP lacks its own people, up to the stated share, so e is independent.
- *Large loci*: a tenth of the trait is another with 10 causal SNPs, whose z² averages 180.
- *Panel*: scores are from other people, and two panels take turns. The default is then chi2, so
  these rows give `--ld in-sample --estimator products`, and have no targets.

Rows show whichever estimator ran. Where the share by products is 0, they are chi2's.
"""
FINDINGS = """
Products run, and meet every target, with absent SNPs, drift, a smaller study and large loci. The
median gain is then 1.6 to 1.8. Missing calls that the panel does not share break the agreement of
SNPs in perfect LD, so even 0.2% of them bring back chi2. The same check refuses products from an
external panel that is declared in-sample: always with 500 people, and in 99% of fits with 5,000.
"""
_LARGE_SHARE = 0.1
_Frames = Mapping[str, pl.DataFrame]
_Alteration = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Setting:
    alter: _Alteration = pl.DataFrame.clone
    by_products: float | None = 1  # the share of fits that should be
    people: int | None = None  # of an external panel
    scale: float = 1  # of the true covariances


def run(tier: Tier) -> list[Cell]:
    cohort, cells = pair_cohort(tier), []
    settings = _settings(cohort, tier)
    routes: dict[str, Route] = {}
    for name, setting in settings.items():
        routes |= _routes(cohort, name, setting)
    replicates, seed = tier.pick(quick=20, full=300), tier.seed()
    done = replicate(cohort, cohort.design({}), routes, replicates=replicates, seed=seed)
    for name, setting in settings.items():
        fits = done.fits[name], done.fits[f"{name}, chi2"]
        truth = done.truth["pair_terms"].with_columns(pl.col("cov") * setting.scale)
        ours, paper = (covariances(fit, truth) for fit in fits)
        cells.append(which_ran(name, fits[0], setting.by_products))
        if setting.people:
            cells.append(which_ran(f"{name}, by default", done.fits[f"{name}, default"], 0))
        cells.append(gain(name, "cov, median of proximity terms", *map(proximity, (ours, paper))))
        h2: list[list[Estimates]] = [[], []]
        if setting.scale == 1:  # else the truth has loci that the fit leaves out
            h2 = [[beside(fit["summary"], done.truth["summary"], "h2")] for fit in fits]
        rows = judged(name, h2[0] + ours, h2[1] + paper)
        cells += [cell.measured() if setting.people else cell for cell in rows]
    return cells


def _settings(cohort: PairCohort, tier: Tier) -> dict[str, Setting]:
    rng = np.random.default_rng(tier.seed("alterations"))
    noise = _others(cohort, "h2 = 0", tier.seed("noise"))
    large = _others(cohort, f"h2 = 0.9\ncausal = {10 / cohort.snps:f}", tier.seed("large"))

    def absent(trait: pl.DataFrame) -> pl.DataFrame:
        return trait.filter(rng.random(len(trait)) >= 0.1)

    def smaller_study(trait: pl.DataFrame) -> pl.DataFrame:
        return _in_part(trait, np.where(rng.random(len(trait)) < 0.15, 0.7, 1), next(noise))

    def missing_calls(most: float) -> _Alteration:
        return lambda trait: _in_part(
            trait, 1 - rng.uniform(0, most, len(trait)), rng.standard_normal(len(trait))
        )

    def drift(trait: pl.DataFrame) -> pl.DataFrame:
        return trait.with_columns(Z=trait["Z"].to_numpy() + np.sqrt(0.2) * next(noise))

    def large_loci(trait: pl.DataFrame) -> pl.DataFrame:
        return _in_part(trait, np.full(len(trait), 1 - _LARGE_SHARE), next(large)).with_columns(
            trait["N"]
        )

    always = {"10% absent": Setting(absent)}
    if tier.quick:
        return always
    return always | {
        "Drift": Setting(drift),
        "A smaller study": Setting(smaller_study),
        "Missing calls, to 0.2%": Setting(missing_calls(0.002), None),
        "Missing calls, to 1%": Setting(missing_calls(0.01), None),
        "Missing calls, to 10%": Setting(missing_calls(0.1), 0),
        "Large loci": Setting(large_loci, scale=1 - _LARGE_SHARE),
        "Panel of 500": Setting(by_products=None, people=500),
        "Panel of 5,000": Setting(by_products=None, people=5000),
    }


def _in_part(trait: pl.DataFrame, share: np.ndarray, other: np.ndarray) -> pl.DataFrame:
    z = np.sqrt(share) * trait["Z"].to_numpy() + np.sqrt(1 - share) * other
    return trait.with_columns(Z=z, N=np.rint(share * trait["N"].to_numpy()))


def _others(cohort: PairCohort, effects: str, seed: int) -> Iterator[np.ndarray]:
    """The z-scores of independent traits in the same people."""
    design = text_file("design.toml", f"[effects]\n{effects}")
    for first in count(1, PORTION):
        options: dict[str, Any] = {"replicates": PORTION, "first": first, "seed": seed}
        run = ldscope.simulate(
            cohort.bed(), design=design, derived="alt", threads=THREADS, **options
        )
        for trait in run.sumstats.values():
            assert isinstance(trait, pl.DataFrame)
            yield trait["Z"].to_numpy()


def _routes(cohort: PairCohort, name: str, setting: Setting) -> dict[str, Route]:
    """The first route alters a portion of traits, and the others fit those same ones."""
    people, portions = setting.people, count()
    stores = [cohort.external(people, k) for k in range(2)] if people else [cohort.own()]
    forced: dict[str, Any] = {"ld": "in-sample", "estimator": "products"} if people else {}
    altered: dict[str, pl.DataFrame] = {}
    scores: Path

    def ours(sumstats: _Frames) -> object:
        nonlocal scores
        scores = stores[next(portions) % len(stores)]
        altered.clear()
        altered.update({trait: setting.alter(frame) for trait, frame in sumstats.items()})
        return route(scores, **forced)(altered)

    def paper(_: _Frames) -> object:
        return route(scores, **forced | {"estimator": "chi2"})(altered)

    def default(_: _Frames) -> object:
        return route(scores)(dict(list(altered.items())[:5]))

    routes: dict[str, Route] = {name: ours, f"{name}, chi2": paper}
    return routes | {f"{name}, default": default} if people else routes
