"""Regress a batch of traits on the scores, in one shared pass, by their convention's rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ldscope import progress
from ldscope.engine import ldsc
from ldscope.engine.chi2_bins import Binning, Bins, BinSums
from ldscope.engine.design import Design, collinear
from ldscope.engine.diagnoses import Diagnosis, near_singular
from ldscope.engine.ldspec import default_blocks, ldspec_rows
from ldscope.engine.observed import Observed
from ldscope.engine.options import H2Options
from ldscope.engine.record import Failures
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError, remedy
from ldscope.regression.blocks import kept_per_block
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import CollinearError, Solution, solve
from ldscope.regression.sums import BlockSums, Rows
from ldscope.shared_settings import blas_threads
from ldscope.store.manifest import ALL

_BATCH_BYTES = 1 << 29
_MOST_BLOCKS, _MOST_SUM_BYTES = 20_000, 1 << 31


@dataclass(frozen=True)
class Regression:
    """A trait's fit. The solution's columns are the design's, then the intercept."""

    trait: Observed
    estimator: str
    jackknife: Jackknife
    solution: Solution
    options: H2Options  # with the two-step cutoff that was used, if any
    diagnoses: list[Diagnosis] = field(default_factory=list)
    fallback: str | None = None  # why products were not used, if they were tried
    without_products: list[str] = field(default_factory=list)  # terms left to z^2 among products
    bins: Bins | None = None  # observed and fitted chi-square, by LD score


class Sink(Protocol):
    """What takes in a stream of scores, as `BlockSums` does."""

    def add(self, first_row: int, x: NDArray, pool: Executor | None = None) -> None: ...


def most_blocks(n_regressors: int, sets: int = 1) -> int:
    """As many jackknife blocks as keep so many sets of one trait's block sums under 2 GiB."""
    return min(_MOST_BLOCKS, _MOST_SUM_BYTES // (sets * _block_bytes(n_regressors)))


def _block_bytes(n_regressors: int) -> int:
    return 8 * (n_regressors + 3) ** 2


def batch_size(
    scores: ScoreSet, design: Design, blocks: int | None, more: int = 0, sets: int = 1
) -> int:
    """How many traits may share a pass. Refuses more blocks than memory allows for one.

    `more` counts the regressors beside the design's, and `sets` a trait's sets of block sums.
    """
    width = len(design.columns) + more
    by_default = default_blocks(scores) if by_ldspec(scores, design) else ldsc.DEFAULT_BLOCKS
    if (blocks or by_default) > (most := most_blocks(width, sets)):
        flag = remedy("--blocks", "--n-blocks")
        fewer = f"Give {flag} {most}, or fit" if most > 1 else "Fit"
        raise InputError(
            f"{flag} can be at most {most:,} for a model of this size, and is "
            f"{blocks or by_default:,}. {fewer} fewer terms."
        )
    per_block = sets * _block_bytes(width)
    per_row = 18 + 8 * len(design.windows)  # chi-square, N, flags, and windows' summed scores
    per_trait = per_row * scores.manifest.n_scored + per_block * (blocks or ldsc.DEFAULT_BLOCKS)
    budget = _BATCH_BYTES * (6 if design.pair_terms else 1)  # with pair terms, passes cost most
    return max(1, budget // per_trait)


def regress(
    traits: Sequence[Observed],
    scores: ScoreSet,
    design: Design,
    blocks: int | None,
    options: Mapping[str, H2Options],
    failures: Failures,
    threads: int = 1,
) -> list[Regression]:
    """The fits of the traits that can be fitted. The others are added to `failures`."""
    regressions = []
    if len(design.columns) == 1 and not by_ldspec(scores, design):
        ld, binning = scores.total(*design.columns), Binning(scores, design.columns)
        for trait in progress.track(traits, "Regressing", "traits"):
            with failures.of(trait.trait):
                fit = _one_score(trait, scores, design, blocks, options[trait.trait])
                binned = BinSums(binning, fit.trait)
                binned.add(0, ld[None])
                regressions.append(with_bins(fit, binned))
        return regressions

    if any(choices.two_step for choices in options.values()):
        raise InputError(
            "--two-step is for one score under LDSC's rules. "
            + remedy("Leave it out, or add --terms base.", "Leave it out.")
        )
    prepared = []
    for trait in traits:
        with failures.of(trait.trait):
            kept, rows = prepare(trait, scores, design, blocks, options[trait.trait])
            prepared.append((kept, rows, BlockSums(rows, range(len(design.columns)))))
    if not prepared:
        return []
    binning = Binning(scores, design.columns)
    bins = [BinSums(binning, kept, rows.offset) for kept, rows, _ in prepared]
    stream = scores.stream(design.columns, ahead=threads > 1)
    gather(stream, [*(sums for *_, sums in prepared), *bins], threads)
    for (trait, rows, sums), binned in zip(prepared, bins, strict=True):
        with failures.of(trait.trait):
            fit, _ = solve_sums(trait, sums.grams, rows.edges, scores, design, options[trait.trait])
            regressions.append(with_bins(fit, binned))
    return regressions


def with_bins(fit: Regression, sums: BinSums) -> Regression:
    return replace(fit, bins=sums.means(fit.solution.coefficients[0]))


def by_ldspec(scores: ScoreSet, design: Design) -> bool:
    return design.is_pair_analysis or scores.manifest.convention == "ldspec"


def prepare(
    trait: Observed,
    scores: ScoreSet,
    design: Design,
    blocks: int | None,
    options: H2Options,
    more: int = 0,
) -> tuple[Observed, Rows]:
    """Filter and weight a trait for one weighted fit, with `more` regressors than the design's."""
    if scores.manifest.convention == "ldspec":
        trait = replace(trait, n=np.broadcast_to(np.floor(trait.file_mean_n), len(trait.n)))
    as_ldspec = by_ldspec(scores, design)
    if options.chisq_max is None:
        trait = trait.without_outliers(trait.n if as_ldspec else trait.max_n)
    else:
        trait = trait.below(options.chisq_max)
    _check_enough(trait, len(design.columns) + more + 1)
    if as_ldspec:
        return trait, ldspec_rows(trait, scores, blocks)
    fitted = design.columns, design.fitted_snp_terms
    return trait, ldsc_rows(trait, scores, design, blocks, options.intercept, *fitted)


def ldsc_rows(
    trait: Observed,
    scores: ScoreSet,
    design: Design,
    blocks: int | None,
    intercept: float | None,
    columns: Sequence[str],
    terms: list[int],
) -> Rows:
    """LDSC's weights, from the sum of these scores and of these single-SNP terms' sizes."""
    ld = scores.total(*columns)
    m, blocks = _total_size(scores, design, terms), blocks or ldsc.DEFAULT_BLOCKS
    return ldsc.one_step_rows(trait, ld, scores.total("weight_ld"), m, blocks, intercept)


def gather(stream: Iterable[tuple[int, NDArray]], sums: Sequence[Sink], threads: int) -> None:
    """Feed one pass over the scores to all of `sums`."""
    # BLAS shares out products this small badly, so each thread takes whole ones.
    with blas_threads(1), ThreadPoolExecutor(threads) as pool:
        for first_row, x in stream:
            for of_fit in sums:
                of_fit.add(first_row, x, pool if threads > 1 else None)


def solve_sums(
    trait: Observed,
    grams: NDArray[np.float64],
    edges: NDArray[np.int64],
    scores: ScoreSet,
    design: Design,
    options: H2Options,
) -> tuple[Regression, NDArray[np.bool_]]:
    """The fit from the design's block sums, and which blocks hold any of the trait's SNPs."""
    sizes = kept_per_block(edges, trait.used)
    filled = sizes > 0
    if np.count_nonzero(filled) < 2:
        raise InputError(
            f"{trait.trait}: all its SNPs lie in one jackknife block, so no error can be "
            f"estimated. Ask for more blocks with {remedy('--blocks', '--n-blocks')}."
        )
    with naming_collinear(trait, design.columns):
        solution = solve(grams if filled.all() else grams[filled], options.intercept)
    free = slice(len(design.columns) + (options.intercept is None))
    diagnoses = near_singular(grams.sum(axis=0)[free, free], [*design.columns, "the intercept"])
    jackknife = Jackknife(sizes[filled], by_ldspec(scores, design))
    by_rules = "ldspec" if jackknife.weighted else "ldsc one-step"
    estimator = "chi2" if design.is_pair_analysis else by_rules
    return Regression(trait, estimator, jackknife, solution, options, diagnoses), filled


def _one_score(
    trait: Observed, scores: ScoreSet, design: Design, blocks: int | None, options: H2Options
) -> Regression:
    if options.chisq_max is not None:
        trait = trait.below(options.chisq_max)
    _check_enough(trait, 2)
    if by_default := options.two_step is None and options.intercept is None:
        options = replace(options, two_step=ldsc.TWO_STEP_CUTOFF)
    ld, weight_ld = scores.total(*design.columns), scores.total("weight_ld")
    m, blocks = _total_size(scores, design, design.fitted_snp_terms), blocks or ldsc.DEFAULT_BLOCKS
    with naming_collinear(trait, design.columns):
        if options.two_step:
            solution, sizes = ldsc.two_step(trait, ld, weight_ld, m, blocks, options.two_step)
        else:
            solution, sizes = ldsc.reweighted(trait, ld, weight_ld, m, blocks, options.intercept)
    adapts = by_default and scores.manifest.convention != "ildsc"
    if adapts and (cutoff := ldsc.unbiased_cutoff(trait, ld, weight_ld, solution)):
        note = (
            f"The signal is so strong that ldsc's two-step cutoff of {ldsc.TWO_STEP_CUTOFF} would "
            f"raise the intercept and lower h2, so the cutoff is {cutoff:g}. For ldsc's numbers, "
            f"give --two-step {ldsc.TWO_STEP_CUTOFF}."
        )
        trait = replace(trait, notes=[*trait.notes, note])
        return _one_score(trait, scores, design, blocks, replace(options, two_step=cutoff))
    estimator = "ldsc two-step" if options.two_step else "ldsc reweighted"
    return Regression(trait, estimator, Jackknife(sizes, weighted=False), solution, options)


def _total_size(scores: ScoreSet, design: Design, terms: list[int]) -> float:
    """The M in LDSC's weights, where it only caps h2 at 1.

    That is the terms' summed sizes over the counted SNPs. A panel without common SNPs, or a
    negative annotation, can leave that at or below 0, and then the whole panel's size stands in.
    Where that is not known either, 1 sets no cap.
    """
    overlap = scores.sums.overlap
    m = float(overlap[design.counted, 0, terms].sum())
    return m if m > 0 else float(np.nan_to_num(overlap[ALL, 0, 0], nan=1))


def _check_enough(trait: Observed, unknowns: int) -> None:
    if trait.count < unknowns + 2:
        lost = "; ".join(f"{count:,} {reason}" for reason, count in trait.losses.items() if count)
        raise InputError(
            f"{trait.trait}: {trait.count} SNPs are too few to fit {unknowns} coefficients"
            + (f" (SNPs lost: {lost})" if lost else "")
            + ". Give statistics for more of the scored SNPs, or fit fewer "
            + remedy("--terms.", "scores.")
        )


@contextmanager
def naming_collinear(trait: Observed, columns: list[str]) -> Iterator[None]:
    try:
        yield
    except CollinearError as error:
        names = [*columns, "the intercept"]
        where = f" over the {trait.count:,} SNPs of {trait.trait}"
        raise collinear([names[i] for i in error.columns], where) from None
