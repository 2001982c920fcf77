"""Cis-interaction scores, and the LD scores over the same partners.

    int(j)  = sum over the partners k of j of w_k [(1 + b) V_jk^2 - b (kappa_j - 1)]
    near(j) = sum over the partners k of j of w_k [(1 + b) r_jk^2 - b]

V_jk = mean(x_j^2 x_k) is the covariance of x_k with x_j^2, whose variance is kappa_j - 1 for
kappa = mean(x^4). The bracket is thus that variance times their adjusted r^2. The `ildsc`
convention counts k = j too, has w = 2p(1-p), and puts 1 for kappa - 1.

One pass serves many sets of weights: the store's own, those by annotation and those by alpha.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.jit import kernel
from ldscope.ld.moments import SnpMoments
from ldscope.model.window import Bounds
from ldscope.scoring.settings import Convention
from ldscope.scoring.tiles import ShardWindows, Strip
from ldscope.simd import aligned, load, store, zeros

_LANES = 16  # targets at a time
_ROWS = 128  # partners at a time


class InteractionScores:
    """The interaction scores `values` and LD scores `local`, each (weights, windows, SNPs)."""

    def __init__(
        self,
        bounds: Sequence[Bounds],
        weights: Floats,
        local_weights: Floats,
        moments: SnpMoments,
        shard: ShardWindows,
        convention: Convention,
    ) -> None:
        """`bounds`, one for each window, and the rows of both weights cover the whole run."""
        self.bounds, self._own = np.array(bounds), shard.own
        union = np.array([self.bounds[:, 0].min(axis=0), self.bounds[:, 1].max(axis=0)])
        self.windows = ShardWindows(union[:, shard.own], shard.own, shard.n_snps, shard.tile_snps)
        self.with_self = convention.ildsc_interactions
        self.bias, ones = convention.bias(moments.residual_samples), np.ones(shard.n_snps)
        variance = ones if self.with_self else np.maximum(moments.kurtosis - 1, 0)
        self.rules = (weights, variance), (local_weights, ones)
        self.values, self.local = (
            np.empty((len(w), len(bounds), shard.n_targets), np.float32) for w, _ in self.rules
        )

    def fold(self, tile: int, v: Strip, r: Strip) -> None:
        targets = self.windows.targets(tile)
        scratch = aligned((_ROWS + 1 + len(self.values), _LANES), np.float64)
        scratch[_ROWS] = 0
        for strip, rule, out in zip((v, r), self.rules, (self.values, self.local), strict=True):
            squares = strip.squares.ravel(), strip.rows(), strip.first_snp
            span = tile * strip.tile_snps, len(targets), targets.start
            _fold(*squares, *span, self.bounds, *rule, self.bias, self.with_self, scratch, out)

    def totals(self, common: Mask) -> Floats:
        """The sum of w_k over targets j and their partners k != j, as (2, weights, windows).

        The first axis is all pairs, then those of two common SNPs.
        """
        weights = self.rules[0][0]
        totals = np.empty((2, len(weights), len(self.bounds)))
        for side, among in enumerate((np.ones_like(common), common)):
            is_target = np.zeros_like(among)
            is_target[self._own] = among[self._own]
            before = np.append(0, np.cumsum(is_target))
            for window, (first, stop) in enumerate(self.bounds):  # j holds k if k holds j
                holders = (before[stop] - before[first] - is_target) * among
                totals[side, :, window] = weights @ holders.astype(np.float64)
        return totals


@kernel
def _fold(
    squares: NDArray,
    rows: NDArray,
    first_snp: int,
    first_target: int,
    n_targets: int,
    place: int,
    bounds: NDArray,
    weights: NDArray,
    variance: NDArray,
    bias: float,
    with_self: bool,
    scratch: NDArray,
    out: NDArray,
) -> None:
    staged, null, sums = scratch[:_ROWS], scratch[_ROWS], scratch[_ROWS + 1 :]
    for column in range(0, n_targets, _LANES):
        j, width = first_target + column, min(_LANES, n_targets - column)
        for lane in range(width):
            null[lane] = bias * variance[j + lane]
        for window in range(len(bounds)):
            first, stop = bounds[window, 0], bounds[window, 1]
            sums[:] = 0
            for start in range(first[j], stop[j + width - 1], _ROWS):
                count = min(_ROWS, stop[j + width - 1] - start)
                for row in range(count):
                    k = start + row
                    moment = load(squares, rows[k - first_snp] + column, _LANES)
                    store(
                        staged, row * _LANES, moment * (1 + bias) * moment - load(null, 0, _LANES)
                    )
                    for lane in range(first[k] - j):  # the targets too far from k
                        staged[row, lane] = 0
                    for lane in range(stop[k] - j, width):
                        staged[row, lane] = 0
                    if not with_self and j <= k < j + width:
                        staged[row, k - j] = 0
                for c in range(len(weights)):
                    even, odd = load(sums, c * _LANES, _LANES), zeros(np.float64, _LANES)
                    w = weights[c, start:]
                    for row in range(count):  # two sums, so that neither waits
                        even, odd = odd, even + load(staged, row * _LANES, _LANES) * w[row]
                    store(sums, c * _LANES, even + odd)
            for c in range(len(weights)):
                values = out[c, window, place + column :]
                for lane in range(width):
                    values[lane] = sums[c, lane]
