"""Regress a batch of traits on the scores, in one shared pass, by their convention's rules."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ldscope.errors import InputError
from ldscope.methods import ldsc
from ldscope.methods.design import Design, collinear
from ldscope.methods.diagnoses import Diagnosis, near_singular
from ldscope.methods.ldspec import ldspec_rows
from ldscope.methods.observed import Observed
from ldscope.methods.options import H2Options
from ldscope.methods.record import Failures
from ldscope.methods.scores import ScoreSet
from ldscope.regression.blocks import kept_per_block
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.narrow import solve_at_once
from ldscope.regression.solve import CollinearError, Solution
from ldscope.regression.sums import BlockSums, Rows
from ldscope.store.manifest import ALL

_BATCH_BYTES = 1 << 29
_MOST_BLOCKS = 20_000


@dataclass(frozen=True)
class Regression:
    """A trait's fits: one, or one for each interaction window.

    A solution's columns are the design's, then the window's, then the intercept.
    """

    trait: Observed
    estimator: str
    jackknife: Jackknife
    solutions: list[Solution]
    options: H2Options  # with the two-step cutoff that was used, if any
    diagnoses: list[Diagnosis] = field(default_factory=list)


def batch_size(scores: ScoreSet, design: Design, blocks: int | None) -> int:
    """How many traits may share a pass. Refuses more blocks than memory allows for one."""
    per_block = 8 * (len(design.columns) + 3) ** 2 * max(len(design.windows), 1)
    most_blocks = min(_MOST_BLOCKS, 4 * _BATCH_BYTES // per_block)
    if blocks and blocks > most_blocks:
        raise InputError(f"--blocks can be at most {most_blocks:,} for a model of this size.")
    per_row = 18 + 8 * len(design.windows)  # chi-square, N, flags, and each fit's summed score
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
    columns = design.columns + [f"int:{window}" for window in design.windows]
    regressions = []
    if len(columns) == 1 and not _by_ldspec(scores, design):
        for trait in traits:
            with failures.of(trait.trait):
                regressions.append(_one_score(trait, scores, design, blocks, options[trait.trait]))
        return regressions

    if any(choices.two_step for choices in options.values()):
        raise InputError(
            "--two-step is for one score under LDSC's rules. Leave it out, or add --terms base."
        )
    prepare = _prepare_ldspec if _by_ldspec(scores, design) else _prepare_ldsc
    prepared = []
    for trait in traits:
        with failures.of(trait.trait):
            kept, rows = prepare(trait, scores, design, blocks, options[trait.trait])
            prepared.append((kept, rows[0].edges, list(map(BlockSums, rows, _models(design)))))
    if not prepared:
        return []

    # BLAS shares out products this small badly, so each thread takes whole ones.
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for first_row, x in scores.stream(columns, ahead=threads > 1):
            for _, _, of_trait in prepared:
                for of_fit in of_trait:
                    of_fit.add(first_row, x, pool if threads > 1 else None)
    for trait, edges, sums in prepared:
        with failures.of(trait.trait):
            jackknife = Jackknife(kept_per_block(edges, trait.used), _by_ldspec(scores, design))
            regressions.append(_solve(trait, sums, jackknife, design, options[trait.trait]))
    return regressions


def _by_ldspec(scores: ScoreSet, design: Design) -> bool:
    return design.is_pair_analysis or scores.manifest.convention == "ldspec"


def _models(design: Design) -> list[list[int]]:
    """Each fit's columns, among the design's and then the windows'."""
    shared = list(range(len(design.columns)))
    return [[*shared, len(shared) + i] for i in range(len(design.windows))] or [shared]


def _solve(
    trait: Observed, sums: list[BlockSums], jackknife: Jackknife, design: Design, options: H2Options
) -> Regression:
    filled = jackknife.sizes > 0
    if np.count_nonzero(filled) < 2:
        raise InputError(
            f"{trait.trait}: all its SNPs lie in one jackknife block, so no error can be "
            "estimated. Ask for more blocks with --blocks."
        )
    solutions, diagnoses = [], []
    extras = [[f"int:{window}"] for window in design.windows] or [[]]
    for extra, of_fit in zip(extras, sums, strict=True):
        columns = design.columns + extra
        with _naming_collinear(trait, columns):
            grams = of_fit.grams if filled.all() else of_fit.grams[filled]
            solutions.append(solve_at_once(grams, options.intercept))
        free = slice(len(columns) + (options.intercept is None))
        gram = of_fit.grams.sum(axis=0)[free, free]
        diagnoses += near_singular(gram, [*columns, "the intercept"])
    estimator = "ldspec" if jackknife.weighted else "ldsc one-step"
    jackknife = replace(jackknife, sizes=jackknife.sizes[filled])
    return Regression(trait, estimator, jackknife, solutions, options, diagnoses[:1])


def _one_score(
    trait: Observed, scores: ScoreSet, design: Design, blocks: int | None, options: H2Options
) -> Regression:
    if options.chisq_max is not None:
        trait = trait.below(options.chisq_max)
    _check_enough(trait, design)
    if by_default := options.two_step is None and options.intercept is None:
        options = replace(options, two_step=ldsc.TWO_STEP_CUTOFF)
    ld, weight_ld = scores.total(*design.columns), scores.total("weight_ld")
    m, blocks = _total_size(scores, design, design.fitted_snp_terms), blocks or ldsc.DEFAULT_BLOCKS
    with _naming_collinear(trait, design.columns):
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
    return Regression(trait, estimator, Jackknife(sizes, weighted=False), [solution], options)


def _prepare_ldsc(
    trait: Observed, scores: ScoreSet, design: Design, blocks: int | None, options: H2Options
) -> tuple[Observed, list[Rows]]:
    cut = options.chisq_max
    trait = trait.without_outliers(trait.max_n) if cut is None else trait.below(cut)
    _check_enough(trait, design)
    ld, weight_ld = scores.total(*design.columns), scores.total("weight_ld")
    totals: list[NDArray] = [ld + scores.total(f"int:{w}") for w in design.windows] or [ld]
    # i-LDSC gives the interaction score the M of the all-SNP score.
    m = _total_size(scores, design, design.fitted_snp_terms + ([0] if design.windows else []))
    blocks = blocks or ldsc.DEFAULT_BLOCKS
    return trait, [
        ldsc.one_step_rows(trait, total, weight_ld, m, blocks, options.intercept)
        for total in totals
    ]


def _prepare_ldspec(
    trait: Observed, scores: ScoreSet, design: Design, blocks: int | None, options: H2Options
) -> tuple[Observed, list[Rows]]:
    if scores.manifest.convention == "ldspec":
        trait = replace(trait, n=np.broadcast_to(np.floor(trait.file_mean_n), len(trait.n)))
    cut = options.chisq_max
    trait = trait.without_outliers(trait.n) if cut is None else trait.below(cut)
    _check_enough(trait, design)
    return trait, [ldspec_rows(trait, scores, blocks)] * max(len(design.windows), 1)


def _total_size(scores: ScoreSet, design: Design, terms: list[int]) -> float:
    """The M in LDSC's weights, where it only caps h2 at 1.

    That is the terms' summed sizes over the counted SNPs. A panel without common SNPs, or a
    negative annotation, can leave that at or below 0, and then the whole panel's size stands in.
    Where that is not known either, 1 sets no cap.
    """
    overlap = scores.sums.overlap
    m = float(overlap[design.counted, 0, terms].sum())
    return m if m > 0 else float(np.nan_to_num(overlap[ALL, 0, 0], nan=1))


def _check_enough(trait: Observed, design: Design) -> None:
    unknowns = len(design.columns) + bool(design.windows) + 1
    if trait.count < unknowns + 2:
        lost = "; ".join(f"{count:,} {reason}" for reason, count in trait.losses.items() if count)
        raise InputError(
            f"{trait.trait}: {trait.count} SNPs are too few to fit {unknowns} coefficients"
            + (f" (SNPs lost: {lost})" if lost else "")
            + ". Give statistics for more of the scored SNPs, or fit fewer --terms."
        )


@contextmanager
def _naming_collinear(trait: Observed, columns: list[str]) -> Iterator[None]:
    try:
        yield
    except CollinearError as error:
        names = [*columns, "the intercept"]
        where = f" over the {trait.count:,} SNPs of {trait.trait}"
        raise collinear([names[i] for i in error.columns], where) from None
