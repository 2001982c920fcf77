"""The sums of a weighted regression, block by block, gathered from a stream of rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

_CELLS_AT_ONCE = 1 << 17  # of float64, to stay in cache
_ROWS_A_COLUMN = 6  # with fewer, mirroring and adding up the products costs much beside syrk


@dataclass(frozen=True)
class Rows:
    """The model y = scale * (x . slopes) + offset * intercept, but for x, which is streamed.

    The functions give the values of a stretch of rows. A row of weight 0 takes no part.
    """

    y: Callable[[slice], NDArray[np.float64]]
    weight: Callable[[slice], NDArray[np.float64]]
    scale: Callable[[slice], NDArray[np.float64]]
    offset: NDArray[np.float64]
    edges: NDArray[np.int64]

    def with_fixed(self, intercept: float | None) -> "Rows":
        """The rows with a fixed intercept's part taken out of y. Its column is then empty."""
        if intercept is None:
            return self
        zeros = np.broadcast_to(0.0, len(self.offset))
        return replace(self, y=lambda r: self.y(r) - intercept * self.offset[r], offset=zeros)

    def pieces(self, start: int, stop: int, step: int) -> Iterator[tuple[int, slice]]:
        """Runs of at most `step` rows, each with the one block that it lies in."""
        while start < stop:
            block = int(np.searchsorted(self.edges, start, side="right")) - 1
            end = min(start + step, stop, int(self.edges[block + 1]))
            yield block, slice(start, end)
            start = end


class BlockSums:
    """Per block, Z'WZ for Z = [scale * x, offset, y]: X'WX bordered by X'Wy, in float64."""

    def __init__(self, rows: Rows, regressors: Sequence[int]) -> None:
        """`regressors` says which of the streamed variables this regression uses."""
        self._rows, self._regressors = rows, list(regressors)
        width = len(regressors) + 2
        self.grams = np.zeros((len(rows.edges) - 1, width, width))

    def add(self, first_row: int, x: NDArray[np.floating], pool: Executor | None = None) -> None:
        """Take in a stretch of rows, given as (variables, rows). A `pool` changes no digit."""
        step = max(_ROWS_A_COLUMN * self.grams.shape[1], _CELLS_AT_ONCE // self.grams.shape[1])
        pieces = list(self._rows.pieces(first_row, first_row + x.shape[1], step))
        grams = (pool.map if pool else map)(
            lambda piece: self._gram(first_row, x, piece[1]), pieces
        )
        for (block, _), gram in zip(pieces, grams, strict=True):
            self.grams[block] += gram

    def _gram(self, first_row: int, x: NDArray[np.floating], part: slice) -> NDArray | int:
        rows, n_slopes = self._rows, len(self._regressors)
        root = np.sqrt(rows.weight(part))
        if not root.any():
            return 0
        takes_all = self._regressors == list(range(len(x)))  # a slice saves a copy
        regressors = slice(None) if takes_all else self._regressors
        z = np.empty((self.grams.shape[1], len(root)))
        z[:n_slopes] = x[regressors, part.start - first_row : part.stop - first_row]
        z[:n_slopes] *= root * rows.scale(part)
        np.multiply(root, rows.offset[part], out=z[-2])
        np.multiply(root, rows.y(part), out=z[-1])
        return z @ z.T  # NumPy sends a product with its own transpose to syrk
