"""Fit every window of a batch of responses from one pass over the scores.

    E[z1_j z2_j] = a + sqrt(N1_j N2_j) [the design's terms + nuisance + theta int(j)]

One set of block sums holds the design's scores and all windows', under the design's own weights.
The adjusted test has a second, with its weights and nuisance regressors, and without the largest
z^2. Each window's fit is solved from parts of those. Only the paper's fit needs sums for each
window, as its weights depend on the window's score. For two traits, theta is the covariance of
their interaction effects, and the test's own sums are enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from ldscope.analyses.interactions.adjustment import ALL_SNP_SCORE
from ldscope.analyses.interactions.average import Evidence
from ldscope.analyses.interactions.model import InteractionModel
from ldscope.engine.blocks import Blocks
from ldscope.engine.chi2_bins import Binning, BinSums
from ldscope.engine.context import FitContext
from ldscope.engine.design import main_window
from ldscope.engine.estimators import INTERCEPT, Estimator, Fit, Pending, Shards, naming_collinear
from ldscope.engine.estimators.least_squares import WeightedFit, ldsc_rows
from ldscope.engine.traits import Response
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import Solution, dependencies, solve
from ldscope.regression.sums import BlockSums, Rows

RESPONSE = "the response"


@dataclass(frozen=True)
class Theta:
    """A window's coefficients: one for each of the model's `partners`, empty if it is implied."""

    solution: Solution
    misfit: NDArray[np.float64]  # rows of shifts, whose squares add up to the allowance for misfit


@dataclass(frozen=True)
class WindowFit:
    """One window's fit to one trait."""

    theta: Theta
    evidence: Evidence
    rest: Solution  # the design's coefficients and the intercept, with theta held
    rest_misfit: Solution  # how those move with each of theta's shifts
    without_pairs: Theta | None  # if the design has pair terms


@dataclass(frozen=True)
class WindowFits(Fit):
    """The fit of the design alone, with each window's on the same SNPs and blocks."""

    windows: list[WindowFit] = field(kw_only=True)


@dataclass(frozen=True)
class NamedGrams:
    """Block sums whose variables have names."""

    values: NDArray[np.float64]
    names: list[str]

    @classmethod
    def of_sums(cls, sums: BlockSums, names: Sequence[str]) -> "NamedGrams":
        return cls(sums.grams, [*names, INTERCEPT, RESPONSE])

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


class WindowRegression(Estimator):
    """The design with each window's interaction scores in turn."""

    def __init__(self, context: FitContext, model: InteractionModel) -> None:
        super().__init__(context)
        self._model, self._stored = model, context.design.columns + model.all_columns
        self.names = self._stored + model.nuisance

    @cached_property
    def binning(self) -> Binning:
        return Binning(self.context.scores, self._stored)

    def stream(self) -> Shards:
        """The design's scores, the windows', and then the nuisance regressors."""
        adjustment = self._model.adjustment
        read = list(dict.fromkeys(self._stored + (adjustment.needs if adjustment else [])))
        for first_row, x in self.context.scores.stream(read, self.context.threads > 1):
            if adjustment:
                made = adjustment.nuisance(dict(zip(read, x, strict=True)))
                x = np.vstack([x[: len(self._stored)], *made.values()])
            yield first_row, x

    def start(self, response: Response) -> Pending:
        context, model, columns = self.context, self._model, self.context.design.columns
        trait, more = response.first, len(model.partners) + len(model.nuisance)
        task = tested = WeightedFit.of(trait, context, keep_large=False, more=more)
        if model.adjustment and not context.is_original:
            noise = context.noise_for(trait)
            task = WeightedFit.of(trait, context, context.keeps_large_loci, more, noise)
        response, parts = task.response, [(task.rows, self._stored)]
        if model.adjustment:
            rows = tested.rows if context.by_ldspec else self.by_base(tested.response, task.blocks)
            rows = replace(rows, edges=task.blocks.edges)
            parts.append((model.adjustment.weighted(rows), self.names))
        elif not context.by_ldspec:  # i-LDSC gives the interaction score the M of `base`
            sizes = np.append(context.sizes, self._base_size)
            for window in model.windows:
                rows = ldsc_rows(response, context, task.blocks, [*columns, f"int:{window}"], sizes)
                parts.append((rows, columns + model.columns(window)))
        sums = [
            BlockSums(rows.with_fixed(response.intercept), list(map(self.names.index, names)))
            for rows, names in parts
        ]
        bins = BinSums(self.binning, response.first, task.rows.offset)

        def finish() -> WindowFits:
            grams = [
                NamedGrams.of_sums(s, names) for s, (_, names) in zip(sums, parts, strict=True)
            ]
            plain = task.solve(grams[0].of([*columns, INTERCEPT, RESPONSE]))
            windows = self._fit_windows(plain, tested.response, *grams)
            means = bins.means(_main_coefficients(windows, model))
            return WindowFits(**vars(replace(plain, bins=means)), windows=windows)

        return Pending([*sums, bins, *task.sinks], finish)

    @property
    def _base_size(self) -> NDArray[np.float64]:
        return self.context.scores.sums.overlap[self.context.design.counted, 0, :1]

    def by_base(self, response: Response, blocks: Blocks) -> Rows:
        """LDSC's weights from the all-SNP score, from which the adjusted test's start."""
        return ldsc_rows(response, self.context, blocks, [ALL_SNP_SCORE], self._base_size)

    def misfit(self, response: Response, grams: NamedGrams) -> float:
        """The allowance for misfit. For two traits it is the geometric mean of their own."""
        if not (adjustment := self._model.adjustment):
            return 0.0
        length, traits = np.sqrt(grams.of([ALL_SNP_SCORE]).sum()), (response.first, response.second)
        return float(np.sqrt(np.prod([adjustment.misfit(trait, length) for trait in traits])))

    def _fit_windows(
        self, plain: Fit, response: Response, ordinary: NamedGrams, *others: NamedGrams
    ) -> list[WindowFit]:
        """The sums are those of `start`, and `response` has the SNPs of theta's test."""
        design, model, common = self.context.design, self._model, ordinary
        if model.adjustment:  # `common` has the weights of the likelihood
            (common,), others = others, ()
        fixed = response.intercept
        fit = partial(
            fit_theta, response, plain.estimate.blocks.jackknife, self.misfit(response, common)
        )
        nuisance = common.beyond(design.columns, model.nuisance)
        single, windows = design.columns[: len(design.fitted_snp_terms)], []
        for i, window in enumerate(model.windows):
            columns = model.columns(window)
            theta_of = partial(fit, columns, common.beyond([], columns))
            theta, evidence = theta_of(common, design.columns + nuisance)
            if others:
                theta, _ = theta_of(others[i], design.columns)
            grams = others[i] if others else ordinary
            alone = grams.solve(design.columns) if others else plain.estimate.solution
            rest, moved = _held(alone, grams, design.columns, columns, theta)
            if fixed is not None:
                rest.coefficients[:, -1], rest.empty[-1] = fixed, False
            without_pairs = theta_of(common, single + nuisance)[0] if design.pair_terms else None
            windows.append(WindowFit(theta, evidence, rest, moved, without_pairs))
        return windows


def _main_coefficients(fits: Sequence[WindowFit], model: InteractionModel) -> NDArray[np.float64]:
    """The main window's fit over the design's scores, all windows' and the intercept."""
    window = main_window(model.windows)
    fit = fits[model.windows.index(window)]
    theta = dict(zip(model.columns(window), fit.theta.solution.coefficients[0], strict=True))
    *slopes, intercept = fit.rest.coefficients[0]
    return np.array([*slopes, *(theta.get(name, 0) for name in model.all_columns), intercept])


def fit_theta(
    response: Response,
    jackknife: Jackknife,
    misfit: float,
    columns: list[str],
    fitted: list[str],
    grams: NamedGrams,
    beside: list[str],
) -> tuple[Theta, Evidence]:
    """Fit those of a window's `columns` that are `fitted`."""
    with naming_collinear(response, beside + fitted):
        solution = grams.solve(beside + fitted)
    places, own = [columns.index(name) for name in fitted], slice(len(beside), -1)
    sums = grams.of([*beside, INTERCEPT, *fitted])
    evidence = Evidence.of(sums, solution.coefficients[:, own], jackknife)

    values = np.zeros((len(solution.coefficients), len(columns)))
    empty, fragile = np.ones(len(columns), bool), np.zeros(len(columns), bool)
    shifts = np.zeros((len(columns), len(columns)))
    values[:, places] = solution.coefficients[:, own]
    empty[places], fragile[places] = solution.empty[own], solution.fragile[own]
    shifts[np.ix_(places, places)] = misfit * np.linalg.cholesky(evidence.inverse).T
    return Theta(Solution(values, empty, fragile), shifts), evidence


def _held(
    alone: Solution, grams: NamedGrams, design: list[str], columns: list[str], theta: Theta
) -> tuple[Solution, Solution]:
    """The design's fit `alone`, less that of theta's part. Also gives `rest_misfit`.

    The nuisance regressors stand for no SNPs, so a fit that has them gives no h2. Without them,
    these are the joint fit's coefficients.
    """
    slopes = np.array([grams.solve(design, name).coefficients for name in columns])
    taken = np.einsum("rs,src->rc", theta.solution.coefficients, slopes)
    moved = -theta.misfit @ slopes[:, 0]
    rest = replace(alone, coefficients=alone.coefficients - taken, empty=alone.empty.copy())
    return rest, replace(alone, coefficients=moved)
