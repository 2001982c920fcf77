"""Passes over the SNPs of two traits. A heritability is the case of a trait with itself.

Every pass runs over all rows of the scores, and `used` switches rows off: that vectorises, and
costs less than gathering each pair's SNPs.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float64
from numba.extending import intrinsic
from numpy.typing import NDArray

from ldscope.jit import inline, kernel

Vector = NDArray[np.float64]
_intrinsic: Any = intrinsic


class Columns(NamedTuple):
    """What a pass reads, for each row of the scores. All is finite, whether used or not."""

    z1: Vector
    root_n1: NDArray[np.float32]
    z2: Vector
    root_n2: NDArray[np.float32]
    ld: Vector  # l, the sum of the scores
    weight_ld: Vector
    used: NDArray[np.bool_]


class Expected(NamedTuple):
    """The model behind the weights. A slope is an h2 or a genetic covariance, over M.

    W = 1 / [(|A1 A2| + C^2) max(w, 1)], where A_t = a_t + slope_t N_t L and
    C = a + slope sqrt(N1 N2) L. L is max(l, 1), or max(l sqrt(N1 N2) / mean_n, 1) given `mean_n`.
    """

    slope1: float
    intercept1: float
    slope2: float
    intercept2: float
    slope: float
    intercept: float
    mean_n: float = 0.0


@_intrinsic
def _plus(typing_context: Any, total: Any, term: Any) -> Any:
    """total + term, with leave to sum in any order, without which no sum is vectorised."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc", "nsz"))

    return float64(float64, float64), generate


@inline
def _weight(columns: Columns, i: int, model: Expected) -> float:
    root1, root2 = np.float64(columns.root_n1[i]), np.float64(columns.root_n2[i])
    n = root1 * root2
    ld = max(columns.ld[i] * (n * (1 / model.mean_n) if model.mean_n else 1.0), 1.0)
    first = model.intercept1 + model.slope1 * root1 * root1 * ld
    second = model.intercept2 + model.slope2 * root2 * root2 * ld
    cross = model.intercept + model.slope * n * ld
    weight = 1 / ((abs(first * second) + cross * cross) * max(columns.weight_ld[i], 1.0))
    return weight if columns.used[i] else 0.0


@kernel
def fill_weights(columns: Columns, model: Expected, weights: Vector) -> None:
    for i in range(len(weights)):
        weights[i] = _weight(columns, i, model)


@kernel
def fill_grams(columns: Columns, model: Expected, edges: NDArray[np.int64], grams: Vector) -> None:
    """For each block, Z'WZ with Z = [sqrt(N1 N2) l, 1, z1 z2], but for the unused y'Wy."""
    for block in range(len(edges) - 1):
        xx = x1 = ones = xy = y1 = 0.0
        for i in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
            weight = _weight(columns, i, model)
            x = columns.ld[i] * columns.root_n1[i] * columns.root_n2[i]
            y = columns.z1[i] * columns.z2[i]
            xx, x1 = _plus(xx, weight * x * x), _plus(x1, weight * x)
            xy, y1 = _plus(xy, weight * x * y), _plus(y1, weight * y)
            ones = _plus(ones, weight)
        gram = grams[block]
        gram[0, 0], gram[1, 1], gram[2, 2] = xx, ones, 0.0
        gram[0, 1] = gram[1, 0] = x1
        gram[0, 2] = gram[2, 0] = xy
        gram[1, 2] = gram[2, 1] = y1


@kernel
def fill_totals(columns: Columns, totals: Vector) -> None:
    """The sums of y, N l and N over used rows: a row each for h2 1, h2 2 and the covariance."""
    y1 = x1 = n1 = y2 = x2 = n2 = y = x = n = 0.0
    for i in range(len(columns.used)):
        on, ld = np.float64(columns.used[i]), columns.ld[i]
        z1, z2 = on * columns.z1[i], on * columns.z2[i]
        root1, root2 = on * columns.root_n1[i], on * columns.root_n2[i]
        y1, x1, n1 = _plus(y1, z1 * z1), _plus(x1, root1 * root1 * ld), _plus(n1, root1 * root1)
        y2, x2, n2 = _plus(y2, z2 * z2), _plus(x2, root2 * root2 * ld), _plus(n2, root2 * root2)
        y, x, n = _plus(y, z1 * z2), _plus(x, root1 * root2 * ld), _plus(n, root1 * root2)
    totals[0, 0], totals[0, 1], totals[0, 2] = y1, x1, n1
    totals[1, 0], totals[1, 1], totals[1, 2] = y2, x2, n2
    totals[2, 0], totals[2, 1], totals[2, 2] = y, x, n
