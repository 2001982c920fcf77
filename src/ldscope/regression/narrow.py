"""`solve` for a regression with few columns, where a loop over the blocks is most of the cost."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ldscope.regression.solve import DEPENDENT, Solution, solve

_MOST_CELLS = 1 << 18  # in all blocks' sums, which are copied several times


def solve_at_once(grams: NDArray[np.float64], last: float | None = None) -> Solution:
    """As `solve`, with all deletions in one call if the sums are small and none is singular."""
    free = grams if last is None else less_intercept(grams, last)
    total = free.sum(axis=0)
    norms = np.sqrt(np.diag(total)[:-1])
    if grams.size <= _MOST_CELLS and norms.all():
        rest = np.concatenate([total[None], total - free])
        scaled = rest[:, :-1, :-1] / np.outer(norms, norms)
        with suppress(np.linalg.LinAlgError):  # singular to rounding
            if np.linalg.cholesky(scaled).diagonal(axis1=1, axis2=2).min() ** 2 > DEPENDENT:
                values = np.linalg.solve(scaled, rest[:, :-1, -1:] / norms[:, None])[..., 0] / norms
                if last is not None:
                    values = np.column_stack([values, np.full(len(values), last)])
                return Solution(values, *np.zeros((2, values.shape[1]), bool))
    return solve(grams, last)


def less_intercept(grams: NDArray[np.float64], intercept: float) -> NDArray[np.float64]:
    """From the sums for (x, 1, y) to those for (x, y - intercept)."""
    change = np.delete(np.eye(grams.shape[1]), -2, axis=0)
    change[-1, -2] = -intercept
    return change @ grams @ change.T
