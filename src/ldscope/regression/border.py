"""Add each of many candidate columns to one regression, without fitting it again.

The shared regression has columns X, weights W0 and A = X'W0X. A candidate c has weights W of its
own. Take the shared fit out of both sides, u = c - X A^-1 X'W0 c and e = y - X A^-1 X'W0 y. With
b = X'Wu and g = X'We, the Schur complement gives the candidate's coefficient:

    t = (u'We - b' A^-1 g) / (u'Wu - b' A^-1 b)

This is exact for W = W0. Otherwise only A has the wrong weights, and it stands between b and g,
which vanish at W0: the error is of third order in W / W0 - 1. Delete values follow from the same
sums without a block.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ldscope.regression.shifts import Footprints
from ldscope.regression.solve import DEPENDENT, CollinearError, estimate, replicates, solve
from ldscope.regression.sums import BlockSums, Rows

_PIECE_ROWS = 512
_LARGEST_CORRECTION = 0.03  # in standard errors; past this, its own error may matter

Array = NDArray[np.float64]
Stream = Callable[[], Iterable[tuple[int, NDArray]]]  # first row, and x as (variables, rows)
Weights = Callable[[NDArray, slice], Array]  # of some candidates, given by number, for some rows


@dataclass(frozen=True)
class Bordered:
    """A candidate's fit. Replicates are as in `Solution`, for [candidate, x, offset]."""

    coefficients: Array
    empty: bool
    collinear: bool
    fragile: bool  # collinear once some block is deleted


class Border:
    """The shared regression. Raises `CollinearError` if its own columns are dependent."""

    def __init__(self, rows: Rows, stream: Stream, n_variables: int) -> None:
        self._rows, self._stream, self._n_variables = rows, stream, n_variables
        sums = BlockSums(rows, range(n_variables))
        for first_row, x in stream():
            sums.add(first_row, x)
        self._slopes = estimate(sums.grams)
        grams = replicates(sums.grams[:, :-1, :-1])
        norms = np.sqrt(np.diag(grams[0]))
        scale = np.outer(*[np.where(norms > 0, norms, 1)] * 2)
        values, vectors = np.linalg.eigh(grams / scale)
        reciprocals = np.divide(1, values, out=np.zeros_like(values), where=values > DEPENDENT)
        # A^-1 = H'H. Directions that a replicate cannot see keep the full fit's value.
        self._half = (vectors * np.sqrt(reciprocals)[:, None]).mT / np.sqrt(np.diag(scale))

    def fit(
        self, candidates: NDArray, weights: Weights, ld: Array, exact: bool = False
    ) -> tuple[list[Bordered], Footprints]:
        """Fit each row of `candidates`, which `Rows.scale` multiplies like the other variables.

        A candidate is fitted in full if `exact`, if its weights are far from the shared ones, or
        if one block holds most of what sets it apart. `ld` is the footprints' all-SNP score.
        """
        projections, overlaps, squares = self._project(candidates, ld)
        *sums, spread = self._sums(candidates, weights, projections)
        fits, corrections = self._bordered(sums, projections, squares.sum(axis=0))
        again = [
            k
            for k, fit in enumerate(fits)
            if not (fit.empty or fit.collinear) and (exact or corrections[k] > _LARGEST_CORRECTION)
        ]
        for k, full in zip(again, self._in_full(candidates, weights, again), strict=True):
            try:
                solution = solve(full.grams)
                fits[k] = Bordered(solution.coefficients, False, False, bool(solution.fragile[0]))
            except CollinearError:
                fits[k] = Bordered(np.full_like(fits[k].coefficients, np.nan), False, True, True)
        with np.errstate(divide="ignore", invalid="ignore"):
            return fits, Footprints(
                spread / sums[2].sum(axis=0) ** 2, overlaps, squares, abs(overlaps)
            )

    def _project(self, candidates: NDArray, ld: Array) -> tuple[Array, Array, Array]:
        """Each candidate's coefficients on X, and by block its sums of c ld and of c^2.

        All have the shared weights.
        """
        cross = np.zeros((len(candidates), len(self._slopes)))
        overlaps, squares = np.zeros((2, len(self._rows.edges) - 1, len(candidates)))
        for block, part, x in self._pieces():
            c, scale = candidates[:, part].astype(np.float64), self._rows.scale(part)
            weight = self._rows.weight(part) * scale
            x *= weight
            cross += c @ x.T
            overlaps[block] += c @ (weight * scale * ld[part])
            c *= c
            squares[block] += c @ (weight * scale)
        return cross @ self._half[0].T @ self._half[0], overlaps, squares

    def _bordered(
        self, sums: list[Array], projections: Array, squares: Array
    ) -> tuple[list[Bordered], Array]:
        """The fits, and a bound on the part of each that rests on A, in standard errors."""
        b, g, uu, ue = map(replicates, sums)
        b, g = b @ self._half.mT, g @ self._half.mT
        schur = uu - np.vecdot(b, b)
        lost = np.minimum(uu, np.abs(schur)) <= DEPENDENT * squares
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(lost, np.nan, (ue - np.vecdot(b, g)) / schur)
            se = np.sqrt(len(t) - 2) * t[1:].std(axis=0)
            b_size, g_size = np.linalg.norm(b[0], axis=1), np.linalg.norm(g[0], axis=1)
            corrections = b_size * (b_size + g_size / se) / np.abs(schur[0])
        corrections[schur.min(axis=0) < schur[0] / 2] = np.inf
        others = self._slopes + (g - b * t[..., None]) @ self._half - projections * t[..., None]
        coefficients = np.concatenate([t[..., None], others], axis=2)
        fits = [
            Bordered(coefficients[:, k], not squares[k], bool(lost[0, k]), bool(lost[:, k].any()))
            for k in range(len(squares))
        ]
        return fits, np.nan_to_num(corrections, nan=np.inf)

    def _sums(self, candidates: NDArray, weights: Weights, projections: Array) -> tuple[Array, ...]:
        """X'Wu, X'We, u'Wu, u'We and its variance u'W W0^-1 Wu, by block and candidate."""
        shape, numbers = (len(self._rows.edges) - 1, *projections.shape), np.arange(len(candidates))
        (b, g), (uu, ue, spread) = np.zeros((2, *shape)), np.zeros((3, *shape[:2]))
        for block, part, x in self._pieces():
            e = self._rows.y(part) - self._slopes @ x
            u = candidates[:, part] * self._rows.scale(part)
            u -= projections @ x
            weighted = weights(numbers, part)
            g[block] += weighted @ (x * e).T
            weighted *= u
            b[block] += weighted @ x.T
            uu[block] += np.vecdot(weighted, u)
            ue[block] += weighted @ e
            shared = self._rows.weight(part)
            spread[block] += np.square(weighted, out=weighted) @ (1 / np.where(shared, shared, 1))
        return b, g, uu, ue, spread

    def _in_full(
        self, candidates: NDArray, weights: Weights, numbers: list[int]
    ) -> list[BlockSums]:
        def sums_of(k: int) -> BlockSums:
            rows = replace(self._rows, weight=lambda part: weights(np.array([k]), part)[0])
            return BlockSums(rows, range(self._n_variables + 1))

        sums = [sums_of(k) for k in numbers]
        for first_row, x in self._stream() if numbers else ():
            stacked = np.vstack([x[:1], x], dtype=np.result_type(x, candidates))
            for k, of_candidate in zip(numbers, sums, strict=True):
                stacked[0] = candidates[k, first_row : first_row + x.shape[1]]
                of_candidate.add(first_row, stacked)
        return sums

    def _pieces(self) -> Iterator[tuple[int, slice, Array]]:
        """Short runs of rows inside one block, with X as (columns, rows)."""
        rows = self._rows
        for first, variables in self._stream():
            for block, part in rows.pieces(first, first + variables.shape[1], _PIECE_ROWS):
                x = np.empty((self._n_variables + 1, part.stop - part.start))
                x[:-1] = variables[:, part.start - first : part.stop - first]
                x[:-1] *= rows.scale(part)
                x[-1] = rows.offset[part]
                yield block, part, x
