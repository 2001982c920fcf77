"""Estimate alpha from one trait's summary statistics, by profile likelihood.

    E[chi2_j] = mu_j = a + N_j tau l_j(alpha),    l_j(alpha) = sum_k r_jk^2 v_k^(1 + alpha)

The likelihood is normal, with variance 2 mu_j^2 max(w_j, 1) from a pilot fit, where w is the LD
score over regression SNPs. With a and tau >= 0 profiled out, it rises with (x . y)^2 / (x . x),
for x = N l(alpha) and y = chi2, weighted and centred. Its slope in alpha is a multiple of

    U(alpha) = x' . (y - tau x),    x' = dx / dalpha

SNPs in LD are dependent, so the likelihood's own curvature says little. The 95% interval holds
the alphas at which U is within 1.96 block-jackknife errors of 0.

l at any alpha is a combination of a few stored scores, so their block sums give the whole profile.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats
from ldscope.engine.blocks import BlockRule
from ldscope.engine.estimators import check_enough
from ldscope.engine.traits import AlignedSumstats, Response, outlier_limit
from ldscope.notices import Notice, notice
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import replicates
from ldscope.regression.sums import BlockSums, Rows
from ldscope.store.alphas import AlphaGrid
from ldscope.thresholds import ALPHA_OUTLIER_RATIO, WEAK_Z, Z95

_STEP = 0.01
_PILOT_ROWS = 50_000
_PILOT_FITS = 2


@dataclass(frozen=True)
class AlphaEstimate:
    """The estimate and its 95% interval, both held to the range that was scored."""

    alpha: float = np.nan  # also if chi-square rises with no score
    lower: float = np.nan
    upper: float = np.nan
    doubt: Notice | None = None

    @property
    def is_weak(self) -> bool:
        return self.doubt is not None and self.doubt.code == "alpha_weak"


class AlphaProfile:
    """The all-SNP score as a function of alpha. Traits share it."""

    def __init__(self, nodes: NDArray[np.floating], grid: AlphaGrid, weight_ld: Floats) -> None:
        """`nodes` and `grid` are as `ScoreSet.ld_by_alpha` gives them."""
        steps = max(2, round((grid.high - grid.low) / _STEP))
        self._grid = np.linspace(grid.low, grid.high, 1 + steps).round(9) + 0.0
        self._scores, self._precision = nodes, 1 / np.maximum(weight_ld, 1)
        self._mix = np.array([grid.coefficients(alpha) for alpha in self._grid])
        self._mix_slope = np.gradient(self._mix, axis=0, edge_order=2)

    def estimate(self, trait: AlignedSumstats, blocks: BlockRule) -> AlphaEstimate:
        """Give the trait before any filter on chi-square.

        The usual filter would cut into a strong polygenic signal, and most at common SNPs. So a
        SNP is left out only at chi-square above max(80, N / 1000, 30 mu).
        """
        check_enough(Response.of(trait), 8)
        slopes, floor = self._pilot(trait)
        grams = self._grams(trait, slice(None), slopes, floor, blocks.of(trait.used).edges)
        sums = _without_intercept(replicates(grams))
        return self._read_off(sums, Jackknife.equal(sums))

    def _pilot(self, trait: AlignedSumstats) -> tuple[Floats, float]:
        """mu, as slopes on the held scores and an intercept, from a sample of the SNPs."""
        rows = np.flatnonzero(trait.used)[:: 1 + trait.count // _PILOT_ROWS]
        mix, floor = self._mix[len(self._mix) // 2], 1.0
        mean_x = np.mean(trait.n[rows] * (mix @ self._scores[:, rows]))
        excess = np.minimum(trait.z[rows] ** 2, outlier_limit(trait.n[rows])).mean() - 1
        slopes = mix * (max(excess, 0) / mean_x if mean_x > 0 else 0)
        for _ in range(_PILOT_FITS):
            grams = self._grams(trait, rows, slopes, floor, np.array([0, len(rows)]))
            (tau,), (gain,), _ = self._profile(_without_intercept(grams))
            slopes = self._mix[gain.argmax()] * max(tau[gain.argmax()], 0)
            ones = grams[0, -2]
            floor = max(1.0, (ones[-1] - ones[:-2] @ slopes) / (ones[-2] or 1))
        return slopes, floor

    def _grams(
        self,
        trait: AlignedSumstats,
        rows: slice | NDArray,
        slopes: Floats,
        floor: float,
        edges: NDArray,
    ) -> Floats:
        scores, n, chi2 = self._scores[:, rows], trait.n[rows], trait.z[rows] ** 2
        mean = floor + n * np.maximum(slopes.astype(np.float32) @ scores, 0)
        kept = trait.used[rows] & (chi2 < np.maximum(outlier_limit(n), ALPHA_OUTLIER_RATIO * mean))
        weights = kept * self._precision[rows] / mean**2
        ones = np.broadcast_to(1.0, len(n))
        sums = BlockSums(
            Rows(
                chi2.__getitem__,
                weights.__getitem__,
                n.astype(np.float64, copy=False).__getitem__,
                ones,
                edges,
            ),
            range(len(scores)),
        )
        sums.add(0, scores)
        return sums.grams

    def _profile(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """tau, the fall in the sum of squares, and U, each as (replicates, alphas)."""
        gram, with_y = sums[:, :-1, :-1].reshape(len(sums), -1), sums[:, :-1, -1]
        xx, x_slope = (
            gram @ np.einsum("gi,gj->ijg", self._mix, other).reshape(gram.shape[1], -1)
            for other in (self._mix, self._mix_slope)
        )
        xy = with_y @ self._mix.T
        tau = np.divide(xy, xx, out=np.zeros_like(xy), where=xx > 0)
        return tau, np.maximum(tau, 0) * xy, with_y @ self._mix_slope.T - tau * x_slope

    def _read_off(self, sums: Floats, jackknife: Jackknife) -> AlphaEstimate:
        tau, gain, u = self._profile(sums)
        best, (low, high) = int(gain[0].argmax()), self._grid[[0, -1]].tolist()
        alpha = float(self._grid[best]) if tau[0, best] > 0 else np.nan
        if not tau[0, best] > WEAK_Z * jackknife.se(tau[:, best]):
            return AlphaEstimate(alpha, low, high, notice("alpha_weak", case="signal"))
        plausible = self._grid[(np.abs(u[0]) <= Z95 * jackknife.se(u)) & (tau[0] > 0)]
        lower, upper = float(plausible.min(initial=alpha)), float(plausible.max(initial=alpha))
        if (lower, upper) == (low, high):
            return AlphaEstimate(
                alpha, low, high, notice("alpha_weak", case="flat", low=low, high=high)
            )
        doubt = None
        if alpha in (low, high):
            case = "wider" if -1 < alpha < 1 else "limit"  # the limits of scoring
            doubt = notice("alpha_edge", case=case, alpha=alpha, low=low, high=high)
        return AlphaEstimate(alpha, lower, upper, doubt)


def _without_intercept(grams: Floats) -> Floats:
    """From the sums for (x, 1, y) to those for (x, y), with the intercept fitted."""
    ones = grams[:, -2]
    centred = grams - ones[:, :, None] * ones[:, None] / ones[:, -2, None, None].clip(1e-300)
    return np.delete(np.delete(centred, -2, axis=1), -2, axis=2)
