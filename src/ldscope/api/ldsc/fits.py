"""`h2`, `rg` and `celltypes` with ldsc's defaults: files as they come, and no filter of SNPs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

import ldscope
from ldscope.analyses.ldsc_output import LoggedEstimate as LoggedEstimate
from ldscope.analyses.ldsc_output import liability_scales as liability_scales
from ldscope.api.ldsc.sources import RegressionScores
from ldscope.errors import InputError, some
from ldscope.formats.files import keeping_copies
from ldscope.formats.score_files import read_ldcts
from ldscope.formats.text import open_table
from ldscope.regression.tails import p_of, two_sided_p, upper_log10_p
from ldscope.sumstats.sources import trait_names
from ldscope.thresholds import TWO_STEP_CUTOFF

if TYPE_CHECKING:
    from ldscope.analyses.rg.pair import PairFit
    from ldscope.engine.estimators.least_squares import ReweightedEstimate

_UNSIGNED, _ALLELES = ("SNP", "Z", "N"), ("A1", "A2")


@dataclass(frozen=True)
class Counts:
    """A trait's SNPs at each step."""

    read: int
    scored: int
    weighted: int
    fitted: int
    chisq_max: float | None


@dataclass(frozen=True)
class LoggedH2:
    counts: Counts
    estimate: LoggedEstimate
    two_step: float | None


@dataclass(frozen=True)
class Correlation:
    """A pair. Numbers that are not defined are None."""

    n_rows: int  # of the second file
    n_listed: int
    n_valid: int
    h2_1: LoggedEstimate
    h2_2: LoggedEstimate
    gencov: LoggedEstimate
    rg: float | None
    se: float | None
    z: float | None
    p: float | None


@dataclass(frozen=True)
class Correlations:
    counts: Counts  # of the first trait
    pairs: list[Correlation | None]  # None for one that failed
    failures: list[str]


def _counts(record: dict[str, Any]) -> Counts:
    read, scored, weighted, fitted = (
        record[f"n_{s}"] for s in ("read", "scored", "matched", "snps")
    )
    limit = record["chisq_max"]
    return Counts(read, scored, weighted, fitted, limit and float(limit))


def _arguments(reference: RegressionScores, blocks: int) -> dict[str, Any]:
    unfiltered = {"mhc": "keep", "info_min": 0, "maf_min": 0}
    return unfiltered | {"scores": reference.store, "blocks": blocks, "own_blocks": True}


def _unmunged(path: str, needed: Sequence[str]) -> str | None:
    """Why a file is not one that ldsc reads, if its header shows that."""
    if not (absent := _absent(path, needed)):
        return None
    return f"{path} has no column {some(absent)}. Convert the GWAS with munge_sumstats.py first."


def _absent(path: str, needed: Sequence[str]) -> list[str]:
    try:
        table = open_table(path, (*_UNSIGNED, *_ALLELES))
        return [name for name in needed if table.find(name) is None]
    except (InputError, OSError):
        return []  # it fails by itself when it is read, and must not change the other pairs


@contextmanager
def _munged(paths: Sequence[str], needed: Sequence[str] = _UNSIGNED) -> Iterator[None]:
    """Put a failure down to any file that is not munged: `ldsc.py` has no way to name columns."""
    with keeping_copies():
        try:
            yield
        except InputError:
            if causes := [why for path in paths if (why := _unmunged(path, needed))]:
                raise InputError("\n".join(causes)) from None
            raise


def heritability(
    path: str,
    reference: RegressionScores,
    blocks: int,
    intercept: float | None,
    two_step: float | None,
    chisq_max: float | None,
) -> LoggedH2:
    if two_step is None and intercept is None and len(reference.names) == 1:
        two_step = TWO_STEP_CUTOFF  # however strong the signal
    with _munged([path]):
        result = ldscope.h2(
            path,
            intercept=intercept,
            two_step=two_step,
            chisq_max=chisq_max,
            **_arguments(reference, blocks),
        )
    taus = result.delete_values.filter(table="snp_terms", quantity="tau")
    names = taus["term"].unique(maintain_order=True).to_list()  # an empty score has none
    if not names:
        raise InputError("Every score is 0 at the trait's SNPs. Check the score files.")
    summary = result.summary.row(0, named=True)
    estimate = LoggedEstimate(
        names,
        reference.m[[reference.names.index(name) for name in names]],
        taus["value"].to_numpy().reshape(len(names), -1).T,
        summary["intercept"],
        None if intercept is not None else summary["intercept_se"] or np.nan,
        summary["mean_chi2"],
        summary["lambda_gc"],
    )
    (record,) = result.record["traits"].values()
    return LoggedH2(_counts(record), estimate, record["options"]["two_step"] or None)


@keeping_copies()
def correlations(
    paths: Sequence[str],
    reference: RegressionScores,
    *,
    blocks: int,
    intercept_h2: Sequence[float | None],
    intercept_gencov: Sequence[float | None],
    two_step: float | None,
    chisq_max: float | None,
    alleles_optional: bool,
) -> Correlations:
    """The first trait with each of the others. Signs follow the alleles, if all files have them."""
    first, *others = trait_names(paths)
    check_alleles = not (alleles_optional and any(_absent(path, ["A1"]) for path in paths))
    needed = _UNSIGNED + _ALLELES if check_alleles else _UNSIGNED
    with _munged(paths, needed):
        result = ldscope.rg(
            paths,
            against=first,
            intercept=intercept_h2,
            intercept_gencov=intercept_gencov,
            two_step=two_step or 0,
            chisq_max=chisq_max,
            check_alleles=check_alleles,
            **_arguments(reference, blocks),
        )
    pairs = [
        _correlation(pair, result.record["traits"][name]["n_rows"], reference)
        if (pair := result.pairs.get((first, name)))
        else None
        for name in others
    ]
    causes = {
        name: _unmunged(path, needed)
        for name, path in zip(others, paths[1:], strict=True)
        if name in result.failures
    }
    failures = [f"{name}: {causes.get(name) or why}" for name, why in result.failures.items()]
    return Correlations(_counts(result.record["traits"][first]), pairs, failures)


def _correlation(pair: "PairFit", n_rows: int, reference: RegressionScores) -> Correlation:
    def estimate(fit: "ReweightedEstimate", lambda_gc: float | None = None) -> LoggedEstimate:
        own = fit.taus, fit.intercept, fit.intercept_se, fit.mean_product
        return LoggedEstimate(reference.names, reference.m, *own, lambda_gc)

    return Correlation(
        *(n_rows, pair.counts["n_listed"], pair.counts["n_valid"]),
        estimate(pair.h2_1, pair.lambda_gc[0]),
        estimate(pair.h2_2, pair.lambda_gc[1]),
        estimate(pair.gencov),
        *(pair.rg, pair.rg_se, pair.rg_z),
        None if pair.rg_z is None else two_sided_p(pair.rg_z),
    )


def cell_type_prefixes(ldcts: str) -> list[str]:
    """Each line's prefixes, with commas between them."""
    return [",".join(listed) for _, listed in read_ldcts(ldcts)]


def cell_types(
    path: str,
    reference: RegressionScores,
    ldcts: str,
    *,
    common: bool,
    blocks: int,
    intercept: float | None,
    chisq_max: float | None,
    every_score: bool,
) -> tuple[Counts, pl.DataFrame, list[str]]:
    """The counts, the table by ascending P, and why any line failed."""
    with _munged([path]):
        result = ldscope.celltypes(
            path,
            ldcts=ldcts,
            exact=True,
            intercept=intercept,
            chisq_max=chisq_max,
            all_snps=not common,
            **_arguments(reference, blocks),
        )
    rows, seen = result.celltypes.select("term", "tau", "tau_se").rows(), Counter[str]()
    for line, tau, se in result.controls.select("term", "tau", "tau_se").rows():
        seen[line] += 1
        rows += [(f"{line}_{seen[line]}", tau, se)] * every_score
    schema = {"Name": pl.String} | dict.fromkeys(("Coefficient", "Coefficient_std_error"), float)
    table = pl.DataFrame(rows, schema, orient="row")
    z = (table["Coefficient"] / table["Coefficient_std_error"]).to_numpy()
    table = table.with_columns(Coefficient_P_value=p_of(upper_log10_p(z)))[
        np.argsort(-z, kind="stable")
    ]
    failures = [f"{name}: {why}" for name, why in result.failures.items()]
    (record,) = result.record["traits"].values()
    return _counts(record), table, failures
