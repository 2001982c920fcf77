"""Sums of G_k(i,j) v_i v_j over each pair term's ordered pairs, and their excess over proximity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.jit import kernel
from ldscope.model.pairset import PairSet
from ldscope.model.terms import PairTerm
from ldscope.simd import lowest_bit


class PairSums:
    """The sums over each pair term. A cell q holds the pairs with the same proximity terms.

    excess(k) = sum(k) - sum over q of sum(q) n(q and k) / n(q)
    """

    def __init__(self, pairs: PairSet, terms: Sequence[PairTerm]) -> None:
        self._pairs, self._is_proximity = pairs, np.array([t.proximity for t in terms], np.bool_)
        self._cells, self._shares = PairSet.concatenate([]), np.zeros((len(terms), 0))
        if self._is_proximity.any() and not self._is_proximity.all():
            self._cells, self._shares = _cells(pairs, self._is_proximity)

    def totals(self, values: Floats) -> Floats:
        return _sums(self._pairs, len(self._shares), values)

    def counts(self) -> Floats:
        pairs = self._pairs
        counts = np.bincount(pairs.term, np.bitwise_count(pairs.bits), len(self._shares))
        return 2 * counts.astype(np.float64)

    def scales(self, sd: Floats) -> Floats:
        """xi's denominators, in which weights lose their sign."""
        weight = self._pairs.weight
        pairs = self._pairs if weight is None else replace(self._pairs, weight=np.abs(weight))
        return _sums(pairs, len(self._shares), sd)

    def excess(self, values: Floats, totals: Floats) -> Floats:
        expected = self._shares @ _sums(self._cells, self._shares.shape[1], values)
        return np.where(self._is_proximity, 0, totals - expected)


def _cells(pairs: PairSet, is_proximity: Mask) -> tuple[PairSet, Floats]:
    """The cells, and the share of each that lies in each term: (terms, cells)."""
    keys, place = np.unique(pairs.first.astype(np.int64) << 32 | pairs.start, return_inverse=True)

    def words(term: int) -> NDArray[np.uint64]:
        own, bits = pairs.term == term, np.zeros(len(keys), np.uint64)
        bits[place[own]] = pairs.bits[own]
        return bits

    cells: list[tuple[NDArray, NDArray]] = []  # places among the keys, and the bits there
    covered = np.zeros(len(keys), np.uint64)
    for own in map(words, np.flatnonzero(is_proximity).tolist()):
        parts = [(at, bits & side) for at, bits in cells for side in (own[at], ~own[at])]
        parts.append((np.arange(len(keys)), own & ~covered))
        cells = [(at[bits != 0], bits[bits != 0]) for at, bits in parts if bits.any()]
        covered |= own
    shares = np.zeros((len(is_proximity), len(cells)))
    for share, (at, bits) in zip(shares.T, cells, strict=True):
        inside = np.zeros(len(keys), np.uint64)
        inside[at] = bits
        shared = np.bitwise_count(pairs.bits & inside[place]) * pairs.weights
        share[:] = np.bincount(pairs.term, shared, len(share)) / np.bitwise_count(bits).sum()
    first, start = (keys >> 32).astype(np.int32), keys.astype(np.int32)
    numbered = [
        PairSet(np.full(len(at), number, np.int32), first[at], start[at], bits)
        for number, (at, bits) in enumerate(cells)
    ]
    return PairSet.concatenate(numbered), shares


def _sums(pairs: PairSet, n_terms: int, values: Floats) -> Floats:
    sums = np.zeros(n_terms)
    if len(pairs):
        _add_products(*pairs.columns, pairs.weight, values, sums)
    return 2 * sums


@kernel
def _add_products(
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    weight: NDArray | None,
    values: NDArray,
    sums: NDArray,
) -> None:
    for entry in range(len(bits)):
        word, partners = bits[entry], 0.0
        while word and values[first[entry]]:
            partners += values[start[entry] + lowest_bit(word)]
            word &= word - np.uint64(1)
        if weight is not None:
            partners *= weight[entry]
        sums[term[entry]] += values[first[entry]] * partners
