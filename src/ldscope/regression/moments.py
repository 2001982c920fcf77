"""Solve as many linear moment equations as there are unknowns, and again without each block."""

import numpy as np
from numpy.typing import NDArray

from ldscope.regression.solve import DEPENDENT, Solution


def solve_moments(equations: NDArray[np.float64], like: Solution, norms: NDArray) -> Solution:
    """`equations` is (blocks, unknowns, unknowns + 1): each block's J, then m, of J x = m.

    J need not be symmetric. `like` is a least-squares fit of the same unknowns, which tells the
    empty and the fragile ones, and `norms` are the lengths of its columns.
    """
    live = np.flatnonzero(~like.empty)
    kept = np.ix_(live, np.append(live, -1)) if like.empty.any() else (slice(None),) * 2
    total = equations.sum(axis=0)[kept]
    scale = np.append(norms[live], 1)
    scale = np.linalg.norm(total[:, :-1] / scale[:-1], axis=1)[:, None] * scale
    total = total / scale
    full = np.linalg.solve(total[:, :-1], total[:, -1])
    coefficients = np.zeros((len(equations) + 1, len(norms)))
    coefficients[:, live] = full
    for b, block in enumerate(equations, start=1):
        rest = total - block[kept] / scale
        slopes, residual = rest[:, :-1], rest[:, -1] - rest[:, :-1] @ full
        if like.fragile.any():  # the shortest step, as in `solve`
            coefficients[b, live] += np.linalg.lstsq(slopes, residual, rcond=DEPENDENT)[0]
        else:
            coefficients[b, live] += np.linalg.solve(slopes, residual)
    coefficients[:, live] /= norms[live]
    return Solution(coefficients, like.empty, like.fragile)
