"""Solve the normal equations with all blocks, and without each in turn."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

# A column depends on others if they leave less than this share of its sum of squares unexplained.
# Rounding to float32 leaves about 1e-14.
DEPENDENT = 1e-11
_MOST_CELLS = 1 << 18  # in all blocks' sums, for deletions at once: those copy them several times
_INVOLVED = 1e-4  # the smallest standardised coefficient that counts as part of a dependency
_MOST_ROUNDING = 1e-3  # as a share of a sum of squares; a column with more is faint, not dependent


class CollinearError(ArithmeticError):
    """These columns cannot be told apart."""

    def __init__(self, columns: list[int]) -> None:
        super().__init__(columns)
        self.columns = columns


@dataclass(frozen=True)
class Solution:
    """Coefficients as replicates: row 0 is the fit to all blocks, row b the fit without block b.

    An `empty` column is zero in every row, and its coefficient is set to 0. A `fragile` one is
    empty or collinear once some block is deleted. That replicate then keeps the full fit's value
    in the directions that it cannot see, so the jackknife says nothing of their error.
    """

    coefficients: NDArray[np.float64]
    empty: NDArray[np.bool_]
    fragile: NDArray[np.bool_]


def dependencies(
    gram: NDArray[np.float64], rounding: NDArray[np.float64] | float = 0
) -> dict[int, dict[int, float]]:
    """Each column that is a combination of earlier, independent ones, with that combination.

    `gram` is X'X. A column of zeros is the empty combination. `rounding` is each column's sum of
    squared rounding errors: what those alone can leave unexplained does not set a column apart.
    """
    norms = np.sqrt(np.diag(gram))
    norms[norms == 0] = 1
    reduced = gram / np.outer(norms, norms)
    noise = np.minimum(rounding / norms**2, _MOST_ROUNDING)
    found = {}
    for j in range(len(gram)):  # Gauss-Jordan elimination, in the columns' order
        blur = 2 * (noise[j] + reduced[:j, j] ** 2 @ noise[:j])  # twice what is expected
        if reduced[j, j] > DEPENDENT + blur:
            pivot_row = reduced[j, j:] / reduced[j, j]
            reduced[:, j:] -= np.outer(reduced[:, j], pivot_row)
            reduced[j, j:] = pivot_row
        else:
            involved = np.flatnonzero(np.abs(reduced[:j, j]) > max(_INVOLVED, blur**0.5)).tolist()
            found[j] = {i: float(reduced[i, j] * norms[j] / norms[i]) for i in involved}
            reduced[j] = 0
    return found


def estimate(grams: NDArray[np.float64], last: float | None = None) -> NDArray[np.float64]:
    """The fit to all blocks, from their bordered sums as `BlockSums` keeps them.

    `last` fixes the last coefficient.
    """
    if last is not None:
        return np.append(estimate(less_last(grams, last)), last)
    total = grams.sum(axis=0)
    for column, combination in dependencies(total[:-1, :-1]).items():
        if combination:
            raise CollinearError([*combination, column])
    live, norms = _live_columns(total)
    coefficients = np.zeros(len(total) - 1)
    scaled = total[np.ix_(live, live)] / np.outer(norms, norms)
    coefficients[live] = np.linalg.solve(scaled, total[live, -1] / norms) / norms
    return coefficients


def solve(grams: NDArray[np.float64], last: float | None = None) -> Solution:
    """The fit to all blocks, and the fit without each. `last` fixes the last coefficient."""
    if last is not None:
        free = solve(less_last(grams, last))
        coefficients = np.column_stack([free.coefficients, np.full(len(grams) + 1, last)])
        return Solution(coefficients, np.append(free.empty, False), np.append(free.fragile, False))
    return (grams.size <= _MOST_CELLS and _all_at_once(grams)) or _block_by_block(grams)


def with_last(free: Solution, equations: NDArray[np.float64], last: NDArray) -> Solution:
    """The solution with its last coefficient moved to the replicates `last`.

    `equations` is the J of the whole J x = m, whose last equation is given up.
    """
    live, coefficients = np.flatnonzero(~free.empty[:-1]), free.coefficients.copy()
    norms = np.linalg.norm(equations[np.ix_(live, live)], axis=1)[:, None]
    coupling = np.linalg.solve(equations[np.ix_(live, live)] / norms, equations[live, -1:] / norms)
    coefficients[:, live] -= np.outer(last - coefficients[:, -1], coupling)
    coefficients[:, -1] = last
    return replace(free, coefficients=coefficients)


def _all_at_once(grams: NDArray[np.float64]) -> Solution | None:
    """With few columns, a loop over the blocks is most of the cost. None if any fit is singular."""
    rest = replicates(grams)
    norms = np.sqrt(np.diag(rest[0])[:-1])
    if not norms.all():
        return None
    scaled = rest[:, :-1, :-1] / np.outer(norms, norms)
    if not _is_regular(scaled):
        return None
    values = np.linalg.solve(scaled, rest[:, :-1, -1:] / norms[:, None])[..., 0] / norms
    return Solution(values, *np.zeros((2, len(norms)), bool))


def _block_by_block(grams: NDArray[np.float64]) -> Solution:
    total, full = grams.sum(axis=0), estimate(grams)
    live, norms = _live_columns(total)
    kept = slice(len(full)) if len(live) == len(full) else live  # a slice saves a copy
    scale = np.outer(norms, norms)
    coefficients = np.tile(full, (len(grams) + 1, 1))
    fragile = np.zeros(len(full), bool)
    for b, block in enumerate(grams, start=1):
        rest = total - block
        residual = rest[:-1, -1] - rest[:-1, :-1] @ full
        step, unseen = _shortest_step(rest[kept][:, kept] / scale, residual[live] / norms)
        coefficients[b, live] += step / norms
        fragile[live] |= unseen
    return Solution(coefficients, np.diag(total)[:-1] == 0, fragile)


def replicates(by_block: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum over all blocks, then the sum without each."""
    total = by_block.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - by_block])


def less_last(grams: NDArray[np.float64], coefficient: float) -> NDArray[np.float64]:
    """From the sums for (X, x, y) to those for (X, y - coefficient * x)."""
    grams = grams.copy()
    grams[:, -2, :] = grams[:, -1, :] - coefficient * grams[:, -2, :]
    grams[:, :, -2] = grams[:, :, -1] - coefficient * grams[:, :, -2]
    return grams[:, :-1, :-1]


def _live_columns(total: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The columns that are not all zero, and their lengths."""
    live = np.flatnonzero(np.diag(total)[:-1])
    return live, np.sqrt(np.diag(total)[live])


def _is_regular(grams: NDArray[np.float64]) -> bool:
    """Whether no column depends on others, in one standardised X'X or in any of a stack."""
    with suppress(np.linalg.LinAlgError):  # singular to rounding
        return bool((np.linalg.cholesky(grams).diagonal(axis1=-2, axis2=-1) ** 2 > DEPENDENT).all())
    return False


def _shortest_step(gram: NDArray, residual: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    """The shortest solution of gram . step = residual, and the columns that it leaves open."""
    if _is_regular(gram):
        return np.linalg.solve(gram, residual), np.zeros(len(gram), bool)
    values, vectors = np.linalg.eigh(gram)
    seen = values > DEPENDENT
    step = vectors[:, seen] @ (residual @ vectors[:, seen] / values[seen])
    return step, np.linalg.norm(vectors[:, ~seen], axis=1) > _INVOLVED


def solve_moments(
    equations: NDArray[np.float64], like: Solution, norms: NDArray, last: float | None = None
) -> Solution:
    """Solve as many linear moment equations as there are unknowns, and again without each block.

    `equations` is (blocks, unknowns, unknowns + 1): each block's J, then m, of J x = m.

    J need not be symmetric. `like` is a least-squares fit of the same unknowns, which tells the
    empty and the fragile ones, and `norms` are the lengths of its columns. `last` fixes the last
    unknown, and overwrites m.
    """
    live = np.flatnonzero(~like.empty)
    if last is not None:
        equations[..., -1] -= last * equations[..., -2]
        live = live[:-1]
    kept = np.ix_(live, np.append(live, -1)) if len(live) < len(norms) else (slice(None),) * 2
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
    if last is not None:
        coefficients[:, -1] = last
    return Solution(coefficients, like.empty, like.fragile)
