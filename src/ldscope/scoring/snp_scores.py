"""LD scores of single-SNP annotations.

    ld(i, c) = sum over k in i's window of a_c(k) w_k [(1 + b) r_ik^2 - b]

with b the convention's bias. The bracket is formed for CHUNK partners by CHUNK targets, and stays
in the L1 cache while each annotation adds up the rows in its list. Where annotations come in runs,
the rows are first made cumulative, and a list then needs only the places where its value changes.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import inline, kernel
from ldscope.ld.source import TILE, Squares
from ldscope.scoring.tiles import BLOCK, ShardWindows, load_transposed
from ldscope.simd import aligned, load, store, zeros

CHUNK = 64
_PER_TILE = TILE // CHUNK
_LANES = 16


class SnpScores:
    """The LD scores of annotations. Squares are folded into `values`, (annotations, SNPs).

    Each tile in flight adds into a ring of sums of its own, so threads need no lock.
    """

    def __init__(
        self, slabs: Iterable[NDArray], windows: ShardWindows, bias: float, dtype: type = np.float32
    ) -> None:
        """`slabs` are a_c(k) w_k along the run, as (annotations, whole tiles of SNPs)."""
        self._windows, self._bias = windows, bias
        parts = []
        for slab in slabs:
            n_chunks = -(-slab.shape[1] // windows.tile_snps) * _PER_TILE
            cumulative, lengths = (
                np.empty(n_chunks, np.bool_),
                np.empty(n_chunks * len(slab), np.int64),
            )
            rows, entries = np.empty(slab.size + 1, np.uint8), np.empty(slab.size + 1)
            used = _list_entries(slab, windows.tile_snps, cumulative, lengths, rows, entries)
            parts.append((cumulative, lengths, rows[:used].copy(), entries[:used].copy()))
        cumulative, lengths, rows, entries = map(np.concatenate, zip(*parts, strict=True))
        self._lists = (cumulative, np.append(0, np.cumsum(lengths)), rows, entries)
        self.values: NDArray = np.empty((len(slab), windows.n_targets), dtype)

    def reserve(self, in_flight: int, reach: int) -> None:
        """Make room for `in_flight` tiles at once, each adding to tiles up to `reach` ahead."""
        shape = (in_flight, reach + in_flight, _PER_TILE, len(self.values), CHUNK)
        self._rings, self._staged = (
            aligned(shape, np.float64),
            aligned((in_flight, CHUNK, CHUNK), np.float64),
        )
        self._rings.fill(0)

    def fold(
        self, tile: int, partners: NDArray, both_ways: NDArray, squares: Squares, slots: NDArray
    ) -> None:
        """Add partner tiles to a tile's scores and, where `both_ways`, the tile to theirs."""
        lane, windows = tile % len(self._rings), self._windows
        rule = (windows.tile_snps, windows.holders, self._bias, self._lists)
        _fold(
            tile, partners, both_ways, squares, slots, *rule, self._staged[lane], self._rings[lane]
        )

    def finish(self, tile: int) -> None:
        """Collect a tile's sums, once it and all earlier tiles are folded."""
        targets = self._windows.targets(tile)
        _collect(self._rings, tile % self._rings.shape[1], targets.start, len(targets), self.values)


@kernel
def _list_entries(
    slab: NDArray, size: int, cumulative: NDArray, lengths: NDArray, rows: NDArray, entries: NDArray
) -> int:
    """List each chunk's nonzero values, or their nonzero differences if those are fewer."""
    n_terms, n_snps = slab.shape
    used = np.uint64(0)
    for chunk in range(len(cumulative)):
        tile_start = chunk // _PER_TILE * size
        first = tile_start + chunk % _PER_TILE * CHUNK
        stop = max(first, min(first + CHUNK, tile_start + size, n_snps))
        saved = -CHUNK  # making the rows cumulative costs about as much as one full list
        for term in range(n_terms):
            values = slab[term, first:stop]
            for row in range(len(values) - 1):
                saved += int(values[row] != 0) - int(values[row] != values[row + 1])
        cumulative[chunk] = saved > 0
        for term in range(n_terms):
            values, before, following = slab[term, first:stop], used, 0.0
            for back in range(len(values)):
                at = np.uint64(len(values) - 1 - back)
                rows[used], entries[used] = at, values[at] - following
                used += np.uint64(values[at] != following)
                following = values[at] if saved > 0 else 0.0
            lengths[chunk * n_terms + term] = used - before
    return used  # type: ignore[return-value]


@kernel
def _fold(
    tile: int,
    partners: NDArray,
    both_ways: NDArray,
    squares: Squares,
    slots: NDArray,
    size: int,
    holders: NDArray,
    bias: float,
    lists: tuple,
    staged: NDArray,
    ring: NDArray,
) -> None:
    for i in range(len(partners)):
        for row in range(0, size, CHUNK):
            for column in range(0, size, CHUNK):
                corner = (slots[i] * TILE + row) * TILE + column
                for turned in range(2 if both_ways[i] else 1):
                    source, target = (tile, partners[i]) if turned else (partners[i], tile)
                    source_at, target_at = (column, row) if turned else (row, column)
                    first = source * size + source_at
                    held = holders[first : min(first + CHUNK, (source + 1) * size)]
                    first_target = target * size + target_at
                    if (
                        not len(held)
                        or held[0, 0] >= first_target + CHUNK
                        or held[-1, 1] <= first_target
                    ):
                        continue
                    _stage(squares, corner, turned, bias, staged)
                    if held[-1, 0] > first_target or held[0, 1] < first_target + CHUNK:
                        _mask(staged, held, first_target)
                    sums = ring[target % len(ring), target_at // CHUNK]
                    _add_lists(staged, source * _PER_TILE + source_at // CHUNK, lists, sums)


@inline
def _stage(squares: Squares, corner: int, turned: int, bias: float, staged: NDArray) -> None:
    if turned:
        for row in range(0, CHUNK, BLOCK):
            for column in range(0, CHUNK, BLOCK):
                block = load_transposed(squares, corner + row * TILE + column)
                for j in range(BLOCK):
                    store(
                        staged, (column + j) * CHUNK + row, block[j] * (1 + bias) * block[j] - bias
                    )
    else:
        for row in range(CHUNK):
            r = load(squares, corner + row * TILE, CHUNK)
            store(staged, row * CHUNK, r * (1 + bias) * r - bias)


@inline
def _mask(staged: NDArray, held: NDArray, first_target: int) -> None:
    """Zero each partner's row for the targets whose windows do not hold it."""
    for row in range(len(held)):
        begin, end = held[row, 0] - first_target, held[row, 1] - first_target
        for column in range(CHUNK):
            staged[row, column] = staged[row, column] if (begin <= column) & (column < end) else 0.0


@inline
def _add_lists(staged: NDArray, chunk: int, lists: tuple, sums: NDArray) -> None:
    cumulative, starts, rows, entries = lists
    if cumulative[chunk]:
        running = zeros(np.float64, CHUNK)
        for at in range(0, CHUNK * CHUNK, CHUNK):
            running += load(staged, at, CHUNK)
            store(staged, at, running)
    starts, term = starts[chunk * len(sums) :], 0
    while term < len(sums):
        begin, end = starts[term], starts[term + 1]
        if term + 4 <= len(sums) and starts[term + 4] - begin == 4 * CHUNK:
            _add_four_full_lists(staged, entries[begin:], sums[term:])
            term += 4
            continue
        if begin < end:
            total = load(sums, term * CHUNK, CHUNK)
            for e in range(np.uint64(begin), np.uint64(end)):
                total += load(staged, np.int64(rows[e]) * CHUNK, CHUNK) * entries[e]
            store(sums, term * CHUNK, total)
        term += 1


@inline
def _add_four_full_lists(staged: NDArray, entries: NDArray, sums: NDArray) -> None:
    """Continuous annotations share each row that is loaded. Lists run from the last row back."""
    for lane in range(0, CHUNK, _LANES):
        a, b = load(sums, lane, _LANES), load(sums, lane + CHUNK, _LANES)
        c, d = load(sums, lane + 2 * CHUNK, _LANES), load(sums, lane + 3 * CHUNK, _LANES)
        for e in range(CHUNK):
            row = load(staged, (CHUNK - 1 - e) * CHUNK + lane, _LANES)
            a, b = a + row * entries[e], b + row * entries[e + CHUNK]
            c, d = c + row * entries[e + 2 * CHUNK], d + row * entries[e + 3 * CHUNK]
        store(sums, lane, a)
        store(sums, lane + CHUNK, b)
        store(sums, lane + 2 * CHUNK, c)
        store(sums, lane + 3 * CHUNK, d)


@kernel
def _collect(rings: NDArray, place: int, first: int, n_targets: int, values: NDArray) -> None:
    """Move one place of every ring into `values`."""
    for term in range(len(values)):
        for part in range(_PER_TILE):
            sums, out = rings[0, place, part, term], values[term, first + part * CHUNK :]
            for lane in range(1, len(rings)):
                other = rings[lane, place, part, term]
                store(sums, 0, load(sums, 0, CHUNK) + load(other, 0, CHUNK))
                store(other, 0, zeros(np.float64, CHUNK))
            for column in range(min(CHUNK, n_targets - part * CHUNK)):
                out[column] = sums[column]
            store(sums, 0, zeros(np.float64, CHUNK))
