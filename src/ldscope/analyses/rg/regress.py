"""One regression of z1 z2 on the scores, by ldsc's iteratively reweighted least squares.

    E[z1_j z2_j] = a + sqrt(N1_j N2_j) sum_c tau_c l(j, c),   total = sum_c M_c tau_c

The total is the genetic covariance, or h2 where both traits are one. The weights start from the
mean of z1 z2 and are updated twice. They then stay frozen in two jackknives: one over equal blocks
of the regression's own SNPs, as in ldsc, and one over blocks that all regressions share.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ldscope.analyses.rg.kernels import Columns, Expected, Vector, fill_grams, fill_weights
from ldscope.engine.ldsc import REWEIGHTINGS
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import estimate, less_last, solve
from ldscope.regression.sums import BlockSums, Rows

_MOST_HELD_BYTES = 1 << 30

Edges = NDArray[np.int64]
Shards = Iterable[tuple[int, NDArray]]  # each one's first row, and its scores


@dataclass(frozen=True)
class Regressors:
    """The scores, as all regressions see them."""

    ld: Vector  # their sum
    weight_ld: Vector
    m: Vector  # each term's size
    stream: Callable[[], Shards] | None = None  # for several scores

    @cached_property
    def total_m(self) -> float:
        """A negative annotation can leave the sum at or below 0; then `base` stands in."""
        return float(self.m.sum() if self.m.sum() > 0 else np.abs(self.m).max())

    def grams(self, columns: Columns, model: Expected, edges: Edges) -> Vector:
        """Each block's Z'WZ, for Z = [sqrt(N1 N2) scores, 1, z1 z2]."""
        if self.stream is None:
            grams = np.empty((len(edges) - 1, 3, 3))
            fill_grams(columns, model, edges, grams)
            return grams
        return streamed_grams(weighted_rows(columns, model, edges), self.stream(), len(self.m))


def weighted_rows(columns: Columns, model: Expected, edges: Edges) -> Rows:
    weights, ones = np.empty(len(columns.ld)), np.broadcast_to(1.0, len(columns.ld))
    fill_weights(columns, model, weights)
    n = np.multiply(columns.root_n1, columns.root_n2, dtype=np.float64)
    return Rows(columns.z1 * columns.z2, weights.__getitem__, n, ones, edges)


def streamed_grams(rows: Rows, shards: Shards, n_scores: int) -> Vector:
    sums = BlockSums(rows, range(n_scores))
    for first_row, scores in shards:
        sums.add(first_row, scores)
    return sums.grams


def held(stream: Callable[[], Shards], n_values: int) -> Callable[[], Shards]:
    """The same stream, from memory if it is small enough. Else each pass reads it afresh."""
    if 8 * n_values > _MOST_HELD_BYTES:
        return stream
    shards = [(first_row, shard.copy()) for first_row, shard in stream()]
    return lambda: shards


@dataclass(frozen=True)
class Fit:
    """An h2 or a genetic covariance, on the observed scale.

    Its arrays are replicates: row 0 is the estimate, and row b the fit without block b.
    """

    taus: Vector  # (replicates, terms)
    totals: Vector
    intercepts: Vector
    free_intercept: bool
    shared_totals: Vector  # over the shared blocks
    mean_product: float  # of z1 z2: for an h2, the mean chi-square
    mean_n: float

    @property
    def total(self) -> float:
        return float(self.totals[0])

    @cached_property
    def total_se(self) -> float:
        return standard_error(self.totals)

    @property
    def intercept(self) -> float:
        return float(self.intercepts[0])

    @cached_property
    def intercept_se(self) -> float | None:
        return standard_error(self.intercepts) if self.free_intercept else None


def standard_error(replicates: Vector) -> float:
    return float(Jackknife.equal(replicates).se(replicates))


def covariance(replicates: Vector) -> Vector:
    """(B - 1) / B sum_b (t_b - mean)(t_b - mean)', over the B rows of delete values."""
    spread = replicates[1:] - replicates[1:].mean(axis=0)
    return spread.T @ spread * (1 - 1 / len(spread))


def expected(
    m: float,
    total: float,
    intercept: float,
    heritabilities: tuple[Fit, Fit] | None,
    mean_n: float = 0.0,
) -> Expected:
    """The model behind the weights: of an h2 or, given `heritabilities`, of a covariance."""

    def variance(h2: float, intercept: float) -> tuple[float, float]:
        # An intercept of exactly 0, as when every Z is 0, would give infinite weights.
        return float(min(max(h2, 0), 1) / m), float(intercept or 1)

    if heritabilities is None:
        first = second = cross = variance(total, intercept)
    else:
        first, second = (variance(fit.total, fit.intercept) for fit in heritabilities)
        cross = float(min(max(total, -1), 1) / m), float(intercept)
    return Expected(*first, *second, *cross, mean_n)


@dataclass(frozen=True)
class Regression:
    """What one fit needs. `means` are those of z1 z2, N l and N over the used rows."""

    regressors: Regressors
    columns: Columns
    means: Vector
    own_edges: Edges
    shared_edges: Edges
    heritabilities: tuple[Fit, Fit] | None = None  # for a covariance, whose weights need them

    def fit(self, intercept: float | None = None) -> Fit:
        """Reweighted least squares, with the intercept free or fixed."""
        own, shared = self._reweighted(self._start(intercept), intercept)
        return self._result(own, shared, intercept is None)

    def fit_in_two_steps(self, modest: NDArray[np.bool_]) -> Fit:
        """The intercept from the `modest` rows, then tau from all rows with that intercept fixed.

        Tau's delete values move with the intercept's, by -sum(W x) / sum(W x^2) for x = N l under
        the starting weights. As in ldsc, the first step's reweighting takes N l / mean(N) for l.
        """
        start = self._start(None)
        first_step = replace(self, columns=self.columns._replace(used=modest))
        firsts = first_step._reweighted(start, None, mean_n=float(self.means[2]))
        intercept = firsts[0][0, -1]
        own, shared = self._reweighted(start, intercept)
        (gram,) = self.regressors.grams(self.columns, start, self.own_edges[[0, -1]])
        for first, second in zip(firsts, (own, shared), strict=True):
            second[:, 0] -= gram[0, 1] / gram[0, 0] * (first[:, 1] - intercept)
            second[:, 1] = first[:, 1]
        return self._result(own, shared, True)

    def _start(self, intercept: float | None) -> Expected:
        if intercept is None:
            intercept = 0.0 if self.heritabilities else 1.0
        mean_y, mean_x, _ = self.means
        slope = (mean_y - intercept) / mean_x if mean_x else 0.0
        return self._expected(slope * self.regressors.total_m, intercept)

    def _expected(self, total: float, intercept: float, mean_n: float = 0.0) -> Expected:
        return expected(self.regressors.total_m, total, intercept, self.heritabilities, mean_n)

    def _reweighted(
        self, model: Expected, intercept: float | None, mean_n: float = 0.0
    ) -> tuple[Vector, Vector]:
        """Replicates of (taus, intercept), over the fit's own blocks and over the shared ones."""
        edges = np.union1d(self.own_edges, self.shared_edges)

        def grams(model: Expected, edges: Edges) -> Vector:
            sums = self.regressors.grams(self.columns, model, edges)
            return sums if intercept is None else less_last(sums, intercept)

        def with_intercept(values: Vector) -> Vector:
            if intercept is None:
                return values
            return np.insert(values, values.shape[-1], intercept, axis=-1)

        for _ in range(REWEIGHTINGS):
            fitted = with_intercept(estimate(grams(model, edges[[0, -1]])))
            model = self._expected(float(fitted[:-1] @ self.regressors.m), fitted[-1], mean_n)
        pieces = grams(model, edges)
        of_own, of_shared = (
            np.add.reduceat(pieces, np.searchsorted(edges, cuts[:-1]))
            for cuts in (self.own_edges, self.shared_edges)
        )
        own, shared = (with_intercept(solve(sums).coefficients) for sums in (of_own, of_shared))
        if np.count_nonzero(of_shared.any(axis=(1, 2))) < 2:  # all SNPs lie in one block
            shared[1:] = np.nan
        return own, shared

    def _result(self, own: Vector, shared: Vector, free_intercept: bool) -> Fit:
        taus, m = own[:, :-1], self.regressors.m
        mean_y, _, mean_n = self.means.tolist()
        return Fit(taus, taus @ m, own[:, -1], free_intercept, shared[:, :-1] @ m, mean_y, mean_n)
