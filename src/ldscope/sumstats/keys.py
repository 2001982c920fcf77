"""A join on 64-bit hashes, which is several times faster than one on text.

With a Polars join on the same hashes, `rg` of 9 traits at 1.2 million SNPs takes 1.2x as long.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Indices
from ldscope.thresholds import MOST_REPEATS

_LOW_HALF = np.uint64(2**32 - 1)
_AT_ONCE = 1 << 16  # values, so that the working arrays stay in cache


class KeyIndex:
    """Finds the rows of a column that hold given values. It keeps at most 20 bytes a row.

    The rows stand in the order of their hashes, and a hash's first bits number its bucket of them.
    """

    def __init__(self, values: pl.Series | Iterable[pl.Series]) -> None:
        """The column may come in pieces, of which only the hashes are kept."""
        pieces = [values] if isinstance(values, pl.Series) else values
        hashed = [(piece.hash().to_numpy(), piece.is_null().to_numpy()) for piece in pieces]
        self.hashes, nulls = map(np.concatenate, zip(*hashed, strict=True))
        del hashed
        halves, self._rows = _sorted(self.hashes, nulls)
        n_bits = max(len(halves).bit_length(), 1)
        self._shift = np.uint64(64 - n_bits)
        halves >>= 32 - n_bits
        self._starts = np.zeros(2**n_bits + 1, np.int32)
        np.cumsum(np.bincount(halves, minlength=2**n_bits), out=self._starts[1:])

    def find(self, values: pl.Series) -> tuple[Indices, Indices]:
        """Every pair of a place in `values` and a row with that value, in the order of `values`.

        Null matches nothing, and nor does a value in over `MOST_REPEATS` rows.
        """
        hashes = values.hash().to_numpy()
        if self._is_same_column(hashes):
            return np.arange(len(hashes)), np.arange(len(hashes))
        pairs = [self._find(hashes, start) for start in range(0, len(hashes) or 1, _AT_ONCE)]
        places, rows = (np.concatenate(side, dtype=np.intp) for side in zip(*pairs, strict=True))
        return places, rows

    def _find(self, hashes: NDArray[np.uint64], start: int) -> tuple[Indices, NDArray[np.uint32]]:
        hashes = hashes[start : start + _AT_ONCE]
        buckets = (hashes >> self._shift).view(np.intp)
        stops = self._starts[1:].take(buckets)
        counts = stops - self._starts.take(buckets)
        places = np.repeat(np.arange(len(hashes)), counts)
        slots = (stops - np.cumsum(counts)).take(places) + np.arange(len(places))
        rows = self._rows.take(slots)
        same = np.flatnonzero(self.hashes.take(rows) == hashes.take(places))
        return places.take(same) + start, rows.take(same)

    def _is_same_column(self, hashes: NDArray[np.uint64]) -> bool:
        """Whether the values are the index's own, in order, with no null and no repeat."""
        if len(hashes) != len(self._rows) or not np.array_equal(hashes, self.hashes):
            return False
        ordered = np.sort(hashes)
        return not (ordered[1:] == ordered[:-1]).any()


def _sorted(hashes: NDArray[np.uint64], nulls: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """The high halves of the hashes in order, and their rows, less nulls and placeholders."""
    packed = hashes & ~_LOW_HALF
    packed |= np.arange(len(hashes), dtype=np.uint32)
    if nulls.any():
        packed = packed[~nulls]
    packed.sort()
    halves = np.right_shift(packed, 32, out=np.empty(len(packed), np.uint32), casting="unsafe")
    rows = packed.astype(np.uint32)
    crowded = halves[MOST_REPEATS:] == halves[:-MOST_REPEATS]
    if not crowded.any():
        return halves, rows
    kept = ~np.isin(halves, np.unique(halves[MOST_REPEATS:][crowded]))
    return halves[kept], rows[kept]
