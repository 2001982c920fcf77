"""Fit every window of a batch of traits from one pass over the scores.

One set of block sums holds the design's scores and all windows', under the design's own weights.
The adjusted test has a second, with its weights and nuisance regressors. Each window's fit is
solved from parts of those. Only the paper's fit needs sums for each window, as its weights depend
on the window's score.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from ldscope.analyses.interactions.adjustment import ALL_SNP_SCORE
from ldscope.analyses.interactions.average import Evidence
from ldscope.analyses.interactions.model import InteractionModel
from ldscope.engine.chi2_bins import Binning, Bins, BinSums
from ldscope.engine.design import Design, main_window
from ldscope.engine.observed import Observed
from ldscope.engine.options import FitOptions, H2Options
from ldscope.engine.record import Failures
from ldscope.engine.regress import (
    Regression,
    by_ldspec,
    gather,
    ldsc_rows,
    naming_collinear,
    prepare,
    solve_sums,
)
from ldscope.engine.scores import ScoreSet
from ldscope.regression.solve import Solution, dependencies, solve
from ldscope.regression.sums import BlockSums, Rows

INTERCEPT, RESPONSE = "the intercept", "the response"


@dataclass(frozen=True)
class Theta:
    """A window's coefficients: one for each of the model's `partners`, empty if it is implied."""

    solution: Solution
    misfit: NDArray[np.float64]  # rows of shifts, whose squares add up to the allowance for misfit


@dataclass(frozen=True)
class WindowFit:
    theta: Theta
    rest: Solution  # the design's coefficients and the intercept, with theta held
    rest_misfit: Solution  # how those move with each of theta's shifts
    evidence: Evidence
    without_pairs: Theta | None  # if the design has pair terms


@dataclass(frozen=True)
class WindowFits:
    plain: Regression  # the design alone, on the same SNPs and blocks
    windows: list[WindowFit]
    bins: Bins  # of the main window's fit


@dataclass(frozen=True)
class NamedGrams:
    """Block sums whose variables have names."""

    values: NDArray[np.float64]
    names: list[str]

    def of(self, names: Sequence[str]) -> NDArray[np.float64]:
        places = np.array([self.names.index(name) for name in names])
        return self.values[:, places[:, None], places]

    def solve(self, regressors: Sequence[str], response: str = RESPONSE) -> Solution:
        return solve(self.of([*regressors, INTERCEPT, response]))

    def beyond(self, given: Sequence[str], candidates: Sequence[str]) -> list[str]:
        """The candidates that the intercept, `given` and earlier candidates do not imply."""
        names = [INTERCEPT, *given, *candidates]
        implied = dependencies(self.of(names).sum(axis=0))
        return [name for i, name in enumerate(names) if i > len(given) and i not in implied]


def regress_windows(
    traits: Sequence[Observed],
    scores: ScoreSet,
    design: Design,
    model: InteractionModel,
    options: FitOptions,
    failures: Failures,
) -> list[WindowFits]:
    """The fits of the traits that can be fitted. The others are added to `failures`."""
    names = design.columns + model.all_columns + model.nuisance
    more = len(model.partners) + len(model.nuisance)
    prepared, bins = [], dict[str, BinSums]()
    binning = cache(partial(Binning, scores, design.columns + model.all_columns))
    for trait in traits:
        with failures.of(trait.trait):
            kept, rows = prepare(trait, scores, design, options.blocks, H2Options(), more)
            parts = _parts(kept, rows, scores, design, model, options.blocks)
            sums = [(BlockSums(r, list(map(names.index, part))), part) for r, part in parts]
            prepared.append((kept, rows.edges, sums))
            bins[trait.trait] = BinSums(binning(), kept, rows.offset)
    if prepared:
        stream = stream_regressors(scores, design, model, ahead=options.threads > 1)
        of_fits = [of_fit for *_, sums in prepared for of_fit, _ in sums]
        gather(stream, [*of_fits, *bins.values()], options.threads)

    fits = []
    for trait, edges, sums in prepared:
        with failures.of(trait.trait):
            grams = [
                NamedGrams(of_fit.grams, [*part, INTERCEPT, RESPONSE]) for of_fit, part in sums
            ]
            additive = grams[0].of([*design.columns, INTERCEPT, RESPONSE])
            plain, filled = solve_sums(trait, additive, edges, scores, design, H2Options())
            grams = [replace(g, values=g.values[filled]) for g in grams]
            windows = list(_fit_windows(plain, design, model, *grams))
            means = bins[trait.trait].means(_main_coefficients(windows, model))
            fits.append(WindowFits(plain, windows, means))
    return fits


def _main_coefficients(fits: Sequence[WindowFit], model: InteractionModel) -> NDArray[np.float64]:
    """The main window's fit over the design's scores, all windows' and the intercept."""
    window = main_window(model.windows)
    fit = fits[model.windows.index(window)]
    theta = dict(zip(model.columns(window), fit.theta.solution.coefficients[0], strict=True))
    *slopes, intercept = fit.rest.coefficients[0]
    return np.array([*slopes, *(theta.get(name, 0) for name in model.all_columns), intercept])


def _parts(
    trait: Observed,
    rows: Rows,
    scores: ScoreSet,
    design: Design,
    model: InteractionModel,
    blocks: int | None,
) -> list[tuple[Rows, list[str]]]:
    """The weights and variables of each set of sums. `rows` are the design's own."""
    stored, as_ldspec = design.columns + model.all_columns, by_ldspec(scores, design)
    weighted_by = partial(ldsc_rows, trait, scores, design, blocks, None)
    parts = [(rows, stored)]
    if model.adjustment:
        by_base = rows if as_ldspec else weighted_by([ALL_SNP_SCORE], [0])
        parts.append((model.adjustment.weighted(by_base), stored + model.nuisance))
    elif not as_ldspec:
        for window in model.windows:  # i-LDSC gives the interaction score the M of `base`
            own = weighted_by([*design.columns, f"int:{window}"], [*design.fitted_snp_terms, 0])
            parts.append((own, design.columns + model.columns(window)))
    return parts


def stream_regressors(
    scores: ScoreSet, design: Design, model: InteractionModel, ahead: bool
) -> Iterator[tuple[int, NDArray]]:
    """The design's scores, the windows', and then the nuisance regressors."""
    stored, adjustment = design.columns + model.all_columns, model.adjustment
    read = list(dict.fromkeys(stored + (adjustment.needs if adjustment else [])))
    for first_row, x in scores.stream(read, ahead):
        if adjustment:
            made = adjustment.nuisance(dict(zip(read, x, strict=True)))
            x = np.vstack([x[: len(stored)], *made.values()])
        yield first_row, x


def _fit_windows(
    plain: Regression,
    design: Design,
    model: InteractionModel,
    ordinary: NamedGrams,
    *others: NamedGrams,
) -> Iterator[WindowFit]:
    """The sums are those of `_parts`."""
    common, misfit = ordinary, 0.0  # `common` has the weights of the likelihood
    if model.adjustment:
        (common,), others = others, ()
        length = np.sqrt(common.of([ALL_SNP_SCORE]).sum())
        misfit = model.adjustment.misfit(plain.trait, length)
    nuisance = common.beyond(design.columns, model.nuisance)
    single = design.columns[: len(design.fitted_snp_terms)]
    for i, window in enumerate(model.windows):
        columns = model.columns(window)
        theta_of = partial(_theta, plain, columns, common.beyond([], columns), misfit)
        theta, evidence = theta_of(common, design.columns + nuisance)
        if others:
            theta, _ = theta_of(others[i], design.columns)
        held = _held(others[i] if others else ordinary, design, columns, theta)
        without_pairs = theta_of(common, single + nuisance)[0] if design.pair_terms else None
        yield WindowFit(theta, *held, evidence, without_pairs)


def _theta(
    plain: Regression,
    columns: list[str],
    fitted: list[str],
    misfit: float,
    grams: NamedGrams,
    beside: list[str],
) -> tuple[Theta, Evidence]:
    """Fit those of a window's `columns` that are `fitted`."""
    with naming_collinear(plain.trait, beside + fitted):
        solution = grams.solve(beside + fitted)
    places, own = [columns.index(name) for name in fitted], slice(len(beside), -1)
    sums = grams.of([*beside, INTERCEPT, *fitted])
    evidence = Evidence.of(sums, solution.coefficients[:, own], plain.jackknife)

    values = np.zeros((len(solution.coefficients), len(columns)))
    empty, fragile = np.ones(len(columns), bool), np.zeros(len(columns), bool)
    shifts = np.zeros((len(columns), len(columns)))
    values[:, places] = solution.coefficients[:, own]
    empty[places], fragile[places] = solution.empty[own], solution.fragile[own]
    shifts[np.ix_(places, places)] = misfit * np.linalg.cholesky(evidence.inverse).T
    return Theta(Solution(values, empty, fragile), shifts), evidence


def _held(
    grams: NamedGrams, design: Design, columns: list[str], theta: Theta
) -> tuple[Solution, Solution]:
    """Regress chi-square less theta's part on the design alone. Also gives `rest_misfit`.

    The nuisance regressors stand for no SNPs, so a fit that has them gives no h2. Without them,
    these are the joint fit's coefficients.
    """
    alone = grams.solve(design.columns)
    slopes = np.array([grams.solve(design.columns, name).coefficients for name in columns])
    taken = np.einsum("rs,src->rc", theta.solution.coefficients, slopes)
    moved = -theta.misfit @ slopes[:, 0]
    return replace(alone, coefficients=alone.coefficients - taken), replace(
        alone, coefficients=moved
    )
