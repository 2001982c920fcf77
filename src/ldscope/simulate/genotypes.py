"""Products with the standardised genotypes x of a few hundred SNPs.

Common SNPs are decoded one cache-sized tile at a time. For a rare SNP, x is the value of the major
homozygote plus a step for each individual with another call, so the cost follows its carriers.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.jit import inline, kernel
from ldscope.simd import load, lowest_bit, store

WIDTH = 100  # replicates in a batch: to the kernel, vectors of 64, 32 and 4
_PER_WORD, _SLAB_WORDS = 32, 32  # a slab's rows stay in the L2 cache
_LOW_BITS = np.uint64(0x5555555555555555)

Matrix = NDArray[np.float32]
TILE_PEOPLE = 512
_SPARSE_MAF = 0.05  # up to it, visiting the carriers costs less than a dense product


class RareCalls:
    """Hard calls of rare SNPs in a `.bed`'s coding. `levels` (SNPs, 4) is x for each code."""

    def __init__(self, packed: NDArray[np.uint8], levels: Matrix, a1_is_major: NDArray) -> None:
        words = np.zeros((len(packed), -(-packed.shape[1] // 8)), np.uint64)
        words.view(np.uint8)[:, : packed.shape[1]] = packed
        self._words, self._major = words, np.where(a1_is_major, np.uint64(0), ~np.uint64(0))
        self._usual = np.where(a1_is_major, levels[:, 0], levels[:, 3])
        self._steps = levels - self._usual[:, None]

    def add_values(self, effects: Matrix, total: Matrix) -> None:
        """total += X effects. Both are contiguous, with `WIDTH` columns."""
        _visit(self._words, self._major, self._steps, effects, total, True)
        total += self._usual @ effects

    def products(self, y: Matrix, sums: Matrix) -> Matrix:
        """X'y, given the sums of y's `WIDTH` columns."""
        total = np.outer(self._usual, sums)
        _visit(self._words, self._major, self._steps, total, y, False)
        return total


@inline
def _row(matrix: Matrix, row: int) -> tuple:
    at = row * WIDTH
    return load(matrix, at, 64), load(matrix, at + 64, 32), load(matrix, at + 96, 4)


@inline
def _set_row(matrix: Matrix, row: int, values: tuple) -> None:
    store(matrix, row * WIDTH, values[0])
    store(matrix, row * WIDTH + 64, values[1])
    store(matrix, row * WIDTH + 96, values[2])


@inline
def _plus(row: tuple, step: float, other: tuple) -> tuple:
    return other[0] * step + row[0], other[1] * step + row[1], other[2] * step + row[2]


@kernel
def _visit(
    words: NDArray, major: NDArray, steps: Matrix, by_snp: Matrix, by_person: Matrix, spread: bool
) -> None:
    """For each step, add its multiple of the SNP's row to the individual's if `spread`, or back."""
    for first in range(0, words.shape[1], _SLAB_WORDS):
        for snp in range(len(words)):
            own = _row(by_snp, snp)
            for index in range(first, min(first + _SLAB_WORDS, words.shape[1])):
                word = words[snp, index]
                others = word ^ major[snp]
                others = (others | others >> np.uint64(1)) & _LOW_BITS
                while others:
                    bit = lowest_bit(others)
                    others &= others - np.uint64(1)
                    person = index * _PER_WORD + (bit >> 1)
                    if person >= len(by_person):  # padding
                        break
                    step = steps[snp, word >> np.uint64(bit) & np.uint64(3)]
                    theirs = _row(by_person, person)
                    if spread:
                        _set_row(by_person, person, _plus(theirs, step, own))
                    else:
                        own = _plus(own, step, theirs)
            if not spread:
                _set_row(by_snp, snp, own)


@dataclass(frozen=True)
class StandardisedCalls:
    """Some SNPs' genotypes as x = (count - mean) * scale, with 0 for a missing call."""

    raw: NDArray  # as `GenotypeFile.read` gives them
    mean: Floats
    scale: Floats
    n_people: int

    def tiles(self) -> Iterator[tuple[slice, Matrix]]:
        """Some samples, and their x as (SNPs, samples). Each tile overwrites the one before."""
        if self.raw.dtype != np.uint8:
            mean, scale = (v.astype(np.float32)[:, None] for v in (self.mean, self.scale))
            for start in range(0, self.n_people, TILE_PEOPLE):
                people = slice(start, start + TILE_PEOPLE)
                yield people, np.nan_to_num((self.raw[:, people] - mean) * scale, copy=False)
            return
        levels, raw = self._levels(), np.ascontiguousarray(self.raw)
        space = np.empty(len(raw) * TILE_PEOPLE, np.float32)
        for byte in range(0, raw.shape[1], TILE_PEOPLE):
            stop = min(4 * (byte + TILE_PEOPLE), self.n_people)
            for place in range(4):  # every fourth individual, so that one shift serves a whole tile
                size = len(range(4 * byte + place, stop, 4))
                tile = space[: len(raw) * size].reshape(len(raw), size)
                _decode(raw, byte, 2 * place, levels, tile)
                yield slice(4 * byte + place, stop, 4), tile

    def dense(self) -> Matrix:
        """(SNPs, individuals)."""
        x = np.empty((len(self.raw), self.n_people), np.float32)
        for people, tile in self.tiles():
            x[:, people] = tile
        return x

    def add_values(self, effects: Matrix, total: Matrix) -> None:
        """total += X effects."""
        rare = self._is_rare()
        if rare.any():
            self._sparse(rare).add_values(effects[rare], total)
        if not rare.all():
            effects = effects[~rare]
            for people, tile in self._only(~rare).tiles():
                total[people] += tile.T @ effects

    def products(self, y: Matrix, sums: Matrix, squared: bool) -> Matrix:
        """X'y, or the same with the squares of X, given the sums of y's `WIDTH` columns."""
        rare, total = self._is_rare(), np.empty((len(self.raw), WIDTH), np.float32)
        if rare.any():
            total[rare] = self._sparse(rare, squared).products(y, sums)
        if not rare.all():
            part = np.zeros((np.count_nonzero(~rare), WIDTH), np.float32)
            for people, tile in self._only(~rare).tiles():
                part += (np.square(tile, out=tile) if squared else tile) @ y[people]
            total[~rare] = part
        return total

    def _is_rare(self) -> Mask:
        return (np.abs(self.mean - 1) >= 1 - 2 * _SPARSE_MAF) & (self.raw.dtype == np.uint8)

    def _only(self, snps: Mask) -> "StandardisedCalls":
        if snps.all():
            return self
        return StandardisedCalls(self.raw[snps], self.mean[snps], self.scale[snps], self.n_people)

    def _levels(self) -> Matrix:
        """x for each of the four codes of a `.bed`."""
        levels = (np.array([2, np.nan, 1, 0]) - self.mean[:, None]) * self.scale[:, None]
        return np.nan_to_num(levels).astype(np.float32)

    def _sparse(self, snps: Mask, squared: bool = False) -> RareCalls:
        calls = self._only(snps)
        return RareCalls(calls.raw, calls._levels() ** (1 + squared), calls.mean > 1)


@kernel
def _decode(packed: NDArray[np.uint8], first: int, shift: int, levels: Matrix, out: Matrix) -> None:
    mask = np.uint8(3 << shift)
    code_of_one = np.uint8(2 << shift)
    for snp in range(len(out)):
        none, one, two = levels[snp, 3], levels[snp, 2], levels[snp, 0]
        row, x = packed[snp, first:], out[snp]
        for person in range(len(x)):
            code = np.uint8(row[person] & mask)
            value = none if code == mask else np.float32(0)
            value = one if code == code_of_one else value
            x[person] = two if code == 0 else value
