"""Directional LD scores of pair terms.

    dld(i, k) = sum over ordered pairs (j, j') of G_k in i's window of
                G_k(j, j') [(1 + b) r_ij r_ij' - b r_jj']

with b the convention's bias. For j = j' the bracket is LD score regression's adjusted r^2.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import inline, kernel
from ldscope.ld.source import TILE, Squares
from ldscope.model.pairset import WORD, PairSet
from ldscope.scoring.pair_signs import SettledPairs
from ldscope.scoring.tiles import ShardWindows, Strip
from ldscope.simd import CACHE_LINE, aligned, load, lowest_bit, prefetch, store, zeros

LANES = 64  # targets at a time, so that a word of partners' r stays in the L1 cache
_BLOCK = 256  # first SNPs at a time, so that their r stays in the L2 cache


class PairScores:
    """The directional LD scores. Strips are folded into `values`, (pair terms, SNPs)."""

    def __init__(
        self, settled: SettledPairs, n_terms: int, windows: ShardWindows, bias: float
    ) -> None:
        self._windows, self._factor = windows, 2 * (1 + bias)
        blocks = np.arange(0, windows.n_snps + _BLOCK, _BLOCK, dtype=np.int32)
        edges = np.searchsorted(settled.pairs.first, blocks).tolist()
        self._edges, self._pairs = edges, _in_folding_order(settled.pairs, edges)
        steps = np.zeros((n_terms, windows.n_targets + 1))
        if bias:  # a pair is in the windows of a range of targets: mark its ends, then add up
            holders = windows.holders - windows.own.start
            for pairs, r in settled.with_r():
                r = r if pairs.weight is None else r * pairs.pair_weights()
                _mark_ranges(*pairs.columns, r, -2 * bias, holders, steps)
            np.cumsum(steps, axis=1, out=steps)
        self.values = steps[:, :-1]

    def fold(self, tile: int, r: Strip) -> None:
        """Add a tile's whole window. This overwrites the strip."""
        rows, targets = r.rows(), self._windows.targets(tile)
        partners = slice(r.first_snp, r.first_snp + len(rows))
        _clip(r.squares.ravel(), rows, self._windows.holders[partners], tile * r.tile_snps)
        last_block = (min(partners.stop, self._windows.n_snps) - 1) // _BLOCK
        entries = self._pairs[self._edges[partners.start // _BLOCK] : self._edges[last_block + 1]]
        staged, sums = (
            aligned((WORD, LANES), np.float64),
            aligned((len(self.values), TILE), np.float64),
        )
        sums.fill(0)
        _fold(r.squares, rows, r.first_snp, *entries.columns, entries.weight, staged, sums)
        self.values[:, targets.start : targets.stop] += self._factor * sums[:, : len(targets)]


def _in_folding_order(pairs: PairSet, edges: list[int]) -> PairSet:
    """Each block's entries by word of partners, term and bit count, for foreseeable loops."""
    weight = None if pairs.weight is None else np.empty_like(pairs.weight)
    ordered = replace(PairSet(*map(np.empty_like, pairs.columns)), weight=weight)
    for begin, end in pairwise(edges):
        block = pairs[begin:end]
        key = block.start.astype(np.int64) << 32 | block.term << 7 | np.bitwise_count(block.bits)
        order = np.argsort(key)
        for column, out in zip(block.columns, ordered.columns, strict=True):
            column.take(order, out=out[begin:end])
        if weight is not None:
            block.weights.take(order, out=weight[begin:end])
    return ordered


@kernel
def _clip(r: NDArray, rows: NDArray, holders: NDArray, first_target: int) -> None:
    """Zero each partner's r with the targets whose windows do not hold it."""
    for partner in range(len(holders)):
        values = r[rows[partner] : rows[partner] + TILE]
        values[: max(holders[partner, 0] - first_target, 0)] = 0
        values[max(holders[partner, 1] - first_target, 0) :] = 0


@kernel
def _mark_ranges(
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    r: NDArray,
    factor: float,
    holders: NDArray,
    steps: NDArray,
) -> None:
    pair = 0
    for e in range(len(bits)):
        word, stop = bits[e], holders[first[e], 1]
        while word:
            from_target = holders[start[e] + lowest_bit(word), 0]
            if from_target < stop:
                steps[term[e], from_target] += factor * r[pair]
                steps[term[e], stop] -= factor * r[pair]
            word, pair = word & word - np.uint64(1), pair + 1


@kernel
def _fold(
    squares: Squares,
    rows: NDArray,
    first_snp: int,
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    weight: NDArray | None,
    staged: NDArray,
    sums: NDArray,
) -> None:
    """sums[term] += weight x r[first] x (the sum of r over an entry's partners)."""
    end = 0
    while end < len(bits):
        begin, base = end, start[end] - first_snp
        while end < len(bits) and start[end] == start[begin]:
            end += 1
        if not -WORD < base < len(rows):
            continue
        for lane in range(0, TILE, LANES):
            for bit in range(WORD):
                inside = 0 <= base + bit < len(rows)
                r = (
                    load(squares, rows[base + bit] + lane, LANES)
                    if inside
                    else zeros(np.float64, LANES)
                )
                store(staged, bit * LANES, r)
                if 0 <= base + WORD + bit < len(rows):  # a wide strip lies in main memory
                    for line in range(lane, lane + LANES, CACHE_LINE // 8):
                        prefetch(squares, rows[base + WORD + bit] + line)
            e = begin
            while e < end:
                current = term[e]
                total = load(sums, current * TILE + lane, LANES)
                while e < end and term[e] == current:
                    if 0 <= first[e] - first_snp < len(rows):
                        own = load(squares, rows[np.uint64(first[e] - first_snp)] + lane, LANES)
                        if weight is not None:  # settled when the kernel is compiled
                            own = own * np.float64(weight[e])
                        total += own * _sum_rows(staged, bits[e])
                    e += 1
                store(sums, current * TILE + lane, total)


@inline
def _sum_rows(staged: NDArray, word: np.uint64) -> Any:
    total = load(staged, lowest_bit(word) * LANES, LANES)
    word &= word - np.uint64(1)
    while word:
        total += load(staged, lowest_bit(word) * LANES, LANES)
        word &= word - np.uint64(1)
    return total
