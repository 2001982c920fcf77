"""A faster way to the sums of a regression on one score, for `rg` and its thousands of passes.

Every pass runs over all rows of the scores, and `used` switches rows off: that vectorises, and
costs less than gathering each pair's SNPs.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float64
from numba.extending import intrinsic
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.engine.traits import Response
from ldscope.engine.weights import Expected
from ldscope.jit import inline, kernel

_intrinsic: Any = intrinsic


class _Vectors(NamedTuple):
    """What a pass reads, for each row of the scores. All is finite, whether used or not."""

    z1: Floats
    n1: NDArray[np.floating]
    z2: Floats
    n2: NDArray[np.floating]
    ld: NDArray[np.floating]
    weight_ld: NDArray[np.floating]
    used: Mask
    is_square: bool


def _vectors(response: Response, ld: NDArray, weight_ld: NDArray) -> _Vectors:
    one, two = response.first, response.second
    return _Vectors(one.z, one.n, two.z, two.n, ld, weight_ld, response.used, response.is_square)


def means(response: Response, ld: NDArray, weight_ld: NDArray) -> Floats:
    """As `Response.means`."""
    return np.array(_totals(_vectors(response, ld, weight_ld))) / response.count


def grams(
    response: Response, model: Expected, edges: NDArray[np.int64], ld: NDArray, weight_ld: NDArray
) -> Floats:
    """For each block, Z'WZ with Z = [sqrt(N1 N2) l, 1, z1 z2], but for the unused y'Wy."""
    found = np.empty((len(edges) - 1, 3, 3))
    _fill_grams(_vectors(response, ld, weight_ld), model, edges, found)
    return found


@_intrinsic
def _plus(typing_context: Any, total: Any, term: Any) -> Any:
    """total + term, with leave to sum in any order, without which no sum is vectorised."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc", "nsz"))

    return float64(float64, float64), generate


@inline
def _size(v: _Vectors, i: int) -> float:
    """sqrt(N1 N2)."""
    return np.float64(v.n1[i] if v.is_square else np.sqrt(v.n1[i] * v.n2[i]))


@inline
def _weight(v: _Vectors, i: int, n: float, model: Expected) -> float:
    """As `ldsc_weights`."""
    ld = max(v.ld[i] * (n * (1 / model.mean_n) if model.mean_n else 1.0), 1.0) + model.ld_margin
    first = model.intercept1 + model.slope1 * v.n1[i] * ld
    second = model.intercept2 + model.slope2 * v.n2[i] * ld
    cross = model.intercept + model.slope * n * ld
    overlap = max(v.weight_ld[i], 1.0) + model.weight_margin
    weight = (1 + v.is_square) / ((abs(first * second) + cross * cross) * overlap)
    return weight if v.used[i] else 0.0


@kernel
def _fill_grams(v: _Vectors, model: Expected, edges: NDArray[np.int64], grams: Floats) -> None:
    for block in range(len(edges) - 1):
        xx = x1 = ones = xy = y1 = 0.0
        for i in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
            n = _size(v, i)
            weight, x, y = _weight(v, i, n, model), v.ld[i] * n, v.z1[i] * v.z2[i]
            xx, x1 = _plus(xx, weight * x * x), _plus(x1, weight * x)
            xy, y1 = _plus(xy, weight * x * y), _plus(y1, weight * y)
            ones = _plus(ones, weight)
        gram = grams[block]
        gram[0, 0], gram[1, 1], gram[2, 2] = xx, ones, 0.0
        gram[0, 1] = gram[1, 0] = x1
        gram[0, 2] = gram[2, 0] = xy
        gram[1, 2] = gram[2, 1] = y1


@kernel
def _totals(v: _Vectors) -> tuple[float, float, float]:
    y = x = total = 0.0
    for i in range(len(v.used)):
        on = np.float64(v.used[i])
        n = on * _size(v, i)
        y, x, total = _plus(y, on * v.z1[i] * v.z2[i]), _plus(x, n * v.ld[i]), _plus(total, n)
    return y, x, total
