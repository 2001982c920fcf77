"""Undo the flattening of a regression by the noise in a small external panel's scores.

With scores x = true + e, weights w(x) and f(x) = w(x) x, the normal equations X'WX b = X'Wy are
off by B = sum_j E[f(x_j) e_j'], and (X'WX - B) b = X'Wy has no bias. For a sample of SNPs the store
has the scores x1 and x2 of each half of the panel. Let

    d = (x1 - x2) / 2,    m = (x1 + x2) / 2 - x

The mean of e falls as 1 / n, so it is also that of m. The variance of e has three parts:

    from                                      falls as    in d    in m    in cov(e, m)
    true LD                                   1 / n       1       0       0
    chance LD, by pairs of individuals        1 / n^2     2       1       0
    chance LD, by a rare allele's carriers    1 / n^3     4       1       1

The store's q has the last part's variance. With J the derivative of f, Stein's lemma gives

    E[f(x) e'] = E[f(x) m' + J (d d' - m m' - 3 q q')]

That is exact for constant weights. Weights near 1 / x bend too sharply for it at low scores, so
they take each score plus a margin.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Indices, Mask
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import Response
from ldscope.engine.weights import Expected, ldsc_weights, ldspec_variance
from ldscope.regression.solve import DEPENDENT, Solution, solve
from ldscope.store.halves import ROW, SAMPLE_PREFIXES, sampling_step
from ldscope.thresholds import MOST_CORRECTED_NOISE, NOISE_MARGIN

Edges = NDArray[np.int64]
Weigh = Callable[[Floats, Floats], Floats]  # from the sample's summed score and its `weight_ld`

_SIGNS = np.array([[1], [-1], [-3]])  # of the terms in d, m and q
_STEP = 0.25  # of d and m, over which the weights' derivative is taken


@dataclass(frozen=True)
class Flattening:
    """B for one regression, as the sum over sampled SNPs of `left` times `right` transposed."""

    left: Floats  # (unknowns, 3, SNPs)
    right: Floats
    rows: Indices

    def without(self, rows: Mask) -> "Flattening":
        return replace(self, left=self.left * ~rows[self.rows])

    def corrected_sums(self, gram: Floats) -> Floats:
        """X'WX - B, from the sum of all blocks' X'WX, which may lack the intercept.

        The noise of a combination of scores is held to a share of its spread, since near the whole
        the sample's error would decide the estimate.
        """
        size = len(gram)
        excess = self.left[:size].reshape(size, -1) @ self.right[:size].reshape(size, -1).T
        norms = np.sqrt(np.diag(gram))
        norms[norms == 0] = 1
        values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
        values, vectors = values[values > DEPENDENT], vectors[:, values > DEPENDENT]
        inward, outward = (vectors * values**p * norms[:, None] ** (2 * p) for p in (-0.5, 0.5))
        white = inward.T @ excess @ inward
        shares, axes = np.linalg.eigh((white + white.T) / 2)
        white -= axes * np.maximum(shares - MOST_CORRECTED_NOISE, 0) @ axes.T
        return gram - outward @ white @ outward.T

    def undone(self, solution: Solution, grams: Floats, edges: Edges) -> Solution:
        """`solution` without the flattening. `grams` are X'WX by block, for its free unknowns.

        The delete values are linear in each block's share of X'WX and of B, so that they also carry
        the error of the sample.
        """
        gram, size = grams.sum(axis=0), grams.shape[1]
        live, blocks = (
            np.flatnonzero(~solution.empty[:size]),
            edges.searchsorted(self.rows, "right"),
        )
        corrected, norms = self.corrected_sums(gram), np.sqrt(np.diag(gram))[live]
        scale, inverse = np.outer(norms, norms), np.zeros((size, size))
        inverse[np.ix_(live, live)] = np.linalg.inv(corrected[np.ix_(live, live)] / scale) / scale
        coefficients = solution.coefficients.copy()
        free = coefficients[:, :size]
        shifts = free @ (inverse @ (gram - corrected)).T
        along = np.tensordot(free[0] + shifts[0], self.right[:size], 1)
        of_snps = np.einsum("uks,ks->us", self.left[:size], along)
        shares = np.array([np.bincount(blocks - 1, v, len(grams)) for v in of_snps]).T
        shares -= grams @ shifts[0]
        filled = grams.any(axis=(1, 2))
        shifts[1:][filled] -= (shares[filled] - shares[filled].mean(axis=0)) @ inverse.T
        free += shifts
        return replace(solution, coefficients=coefficients)


def solve_unflattened(
    grams: Floats, fixed: float | None, flattening: Flattening | None, edges: Edges
) -> Solution:
    """As `solve`, and then with any flattening undone."""
    solution, free = solve(grams, fixed), slice(-1 if fixed is None else -2)
    return flattening.undone(solution, grams[:, free, free], edges) if flattening else solution


@dataclass(frozen=True)
class PanelNoise:
    """A store's sample, for one design. Scores are the design's columns, then `weight_ld`."""

    rows: Indices  # among all scored SNPs
    step: int
    scores: Floats  # (scores, SNPs)
    errors: Floats  # (scores, 3, SNPs): d, m and q

    @classmethod
    def of(cls, scores: ScoreSet, columns: Sequence[str]) -> "PanelNoise | None":
        """None if the store has no sample of these scores."""
        names = [*columns, "weight_ld"]
        table = scores.halves(
            [prefix + name for prefix in ("", *SAMPLE_PREFIXES) for name in names]
        )
        if table is None:
            return None
        values = np.array([column.to_numpy() for column in table.drop(ROW)], np.float64)
        whole, one, other, lone = np.split(values, 4)
        errors = np.stack([(one - other) / 2, (one + other) / 2 - whole, lone], axis=1)
        return cls(table[ROW].to_numpy(), sampling_step(scores.manifest.n_scored), whole, errors)

    def steadied(self, model: Expected) -> Expected:
        """LDSC's weights, with margins on the sum of the scores and on `weight_ld`."""
        return model._replace(ld_margin=self._margins[0], weight_margin=self._margins[1])

    @cached_property
    def base_margin(self) -> float:
        """The margin for LDSPEC's weights."""
        return self._margin(slice(1))

    @cached_property
    def _margins(self) -> tuple[float, float]:
        return self._margin(slice(-1)), self._margin(slice(-1, None))

    def _margin(self, summed: slice) -> float:
        """A multiple of the noise that chance LD gives the lower half of a sum of scores."""
        ld, chance = self.scores[summed].sum(axis=0), self.errors[summed, 1].sum(axis=0)
        return NOISE_MARGIN * float(np.sqrt(np.mean(chance[ld <= np.median(ld)] ** 2)))

    def under_ldsc(self, response: Response, model: Expected) -> Flattening:
        """B under LDSC's weights, for a `model` that is `steadied`."""
        part, whole = response.at(self.rows), slice(None)

        def weigh(ld: Floats, weight_ld: Floats) -> Floats:
            return ldsc_weights(part, ld, weight_ld, model)(whole)

        return self._flattening(weigh, whole, part.n(whole), np.ones(len(self.rows)))

    def under_ldspec(self, response: Response, self_ld: Floats) -> Flattening:
        """B under LDSPEC's weights, with the `base_margin`."""
        part, self_ld, m = response.at(self.rows), self_ld[self.rows], response.count

        def weigh(ld: Floats, weight_ld: Floats) -> Floats:
            return part.used / ldspec_variance(ld, part.first.n, m, self_ld, self.base_margin)

        return self._flattening(weigh, slice(1), part.n(slice(None)), self_ld)

    def _flattening(self, weigh: Weigh, summed: slice, n: Floats, offset: Floats) -> Flattening:
        """B for regressors [n x, offset], whose weights follow the sum of the `summed` scores."""
        ld, ld_errors = self.scores[:-1][summed].sum(axis=0), self.errors[:-1][summed].sum(axis=0)

        def moved(by: float) -> Floats:
            weight_ld = self.scores[-1] + by * self.errors[-1]
            return np.array(list(map(weigh, ld + by * ld_errors, weight_ld)))

        weights, slopes = weigh(ld, self.scores[-1]), (moved(_STEP) - moved(-_STEP)) / (2 * _STEP)
        x, right = np.vstack([n * self.scores[:-1], offset]), self.errors * n
        right[-1] = 0  # now the intercept's regressor, which has no noise
        left = weights * right + slopes * x[:, None]
        left *= _SIGNS
        left[:, 1] += weights * x
        return Flattening(left * self.step, right, self.rows)
