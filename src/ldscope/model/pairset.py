"""Sets of SNP pairs, packed 64 to a word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError

WORD = 64
_LARGEST_WEIGHT = 1e15  # so that scores stay within float32
_BATCH_WORDS = 1 << 17  # built at a time, which bounds the working memory
R_UNIT = np.float32(1 / 32_767)  # of the r that a store keeps


@dataclass(frozen=True)
class PairSet:
    """Unordered pairs of one chromosome's SNPs, each under the number of its pair term.

    SNPs are numbered from 0 along the chromosome. Entry e pairs SNP `first[e]` with SNP
    `start[e] + b` for every set bit b of `bits[e]`. Partners come after `first`, and `start` is a
    multiple of 64. A dense block of pairs thus costs a few bits a pair, not two indices.

    An entry's pairs share its `weight`, so a weighted term takes an entry for each pair. A set of
    binary terms alone has no weights.
    """

    term: NDArray[np.int32]
    first: NDArray[np.int32]
    start: NDArray[np.int32]
    bits: NDArray[np.uint64]
    weight: NDArray[np.float32] | None = None

    def __len__(self) -> int:
        return len(self.bits)

    def __getitem__(self, entries: slice | NDArray) -> "PairSet":
        return PairSet(**{name: column[entries] for name, column in self._held.items()})

    @property
    def _held(self) -> dict[str, NDArray]:
        return {name: column for name, column in vars(self).items() if column is not None}

    @property
    def weights(self) -> NDArray[np.float32]:
        """Each entry's weight, which is 1 for a binary term."""
        return np.ones(len(self), np.float32) if self.weight is None else self.weight

    def pair_weights(self) -> NDArray[np.float32]:
        """Each pair's weight, in the order of `unpack`."""
        return np.repeat(self.weights, np.bitwise_count(self.bits))

    @property
    def columns(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        return self.term, self.first, self.start, self.bits

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._held)

    @classmethod
    def from_frame(cls, table: pl.DataFrame) -> "PairSet":
        return cls(**{column.name: column.to_numpy(writable=True) for column in table})

    @classmethod
    def concatenate(cls, parts: Sequence["PairSet"]) -> "PairSet":
        index = np.empty(0, np.int32)
        empty = (index, index, index, np.empty(0, np.uint64))
        whole = cls(*map(np.concatenate, zip(empty, *(p.columns for p in parts), strict=True)))
        if all(part.weight is None for part in parts):
            return whole
        return replace(whole, weight=np.concatenate([part.weights for part in parts]))

    @classmethod
    def weighted(
        cls, term: int, first: NDArray, second: NDArray, weight: NDArray, name: str = "a term"
    ) -> "PairSet":
        """An entry for each pair whose weight is not 0. Pairs are distinct, with first < second."""
        if not (np.abs(weight) <= _LARGEST_WEIGHT).all():
            raise InputError(
                f"Some pairs of {name} have a weight that is no number, or is beyond "
                f"{_LARGEST_WEIGHT:g}. Correct or rescale the values."
            )
        weight = weight.astype(np.float32)
        first, second, weight = (column[weight != 0] for column in (first, second, weight))
        terms, start = np.full(len(first), term, np.int32), second - second % WORD
        return cls(terms, first.astype(np.int32), start.astype(np.int32), _bit(second), weight)

    @classmethod
    def pack(cls, term: int, first: NDArray, second: NDArray) -> "PairSet":
        """Pack pairs with `first < second`, in order of `first`. Repeats count once."""
        keys = first.astype(np.int64) << 32 | second // WORD
        return cls._of_words(term, keys, _bit(second))

    @classmethod
    def within_groups(
        cls, term: int, group: NDArray, snp: NDArray, begin: NDArray, end: NDArray
    ) -> "PairSet":
        """Pair each `snp[i]` with the SNPs of `group[i]` from `begin[i]` up to `end[i]`.

        A SNP may be in several groups, and a pair that shares several counts once.
        """
        words, members = _merged(group << 32 | snp // WORD, _bit(snp))
        order = np.flatnonzero(begin < end)
        order = order[np.argsort(snp[order], kind="stable")]
        group, snp, begin, end = (column[order] for column in (group, snp, begin, end))
        low = np.searchsorted(words, group << 32 | begin // WORD)
        high = np.searchsorted(words, group << 32 | (end - 1) // WORD, "right")
        full = np.flatnonzero(np.diff(np.cumsum(high - low) // _BATCH_WORDS))
        parts = []
        for batch in np.split(np.arange(len(snp)), np.searchsorted(snp, snp[full])):
            owner, entry = ranges(low[batch], high[batch])
            owner, word = batch[owner], words[entry] & 0xFFFFFFFF
            within = _below(end[owner] - word * WORD) & ~_below(begin[owner] - word * WORD)
            parts.append(cls._of_words(term, snp[owner] << 32 | word, members[entry] & within))
        return cls.concatenate(parts)

    @classmethod
    def _of_words(cls, term: int, keys: NDArray, bits: NDArray) -> "PairSet":
        """A key is a first SNP above 32 bits that number a word of partners."""
        keys, bits = _merged(keys[bits != 0], bits[bits != 0])
        first, start = keys >> 32, (keys & 0xFFFFFFFF) * WORD
        terms = np.full(len(keys), term, np.int32)
        return cls(terms, first.astype(np.int32), start.astype(np.int32), bits)

    def shifted(self, by: int) -> "PairSet":
        """The same pairs with every SNP's number raised by a multiple of 64."""
        return replace(self, first=self.first + np.int32(by), start=self.start + np.int32(by))

    def partner_span(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each entry's first and last partner."""
        smeared = self.bits.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            smeared |= smeared >> np.uint64(shift)
        start = self.start.astype(np.int64) - 1
        lowest = np.bitwise_count(self.bits ^ (self.bits - np.uint64(1)))
        return start + lowest, start + np.bitwise_count(smeared)

    def unpack(self) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
        """One (term, first, second) a pair."""
        flags = np.unpackbits(np.ascontiguousarray(self.bits).view(np.uint8), bitorder="little")
        entry, bit = np.divmod(np.flatnonzero(flags), WORD)
        return self.term[entry], self.first[entry], self.start[entry] + bit.astype(np.int32)


def ranges(begin: NDArray, end: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each number from `begin[i]` up to `end[i]`, after its i.

    >>> [a.tolist() for a in ranges(np.array([3, 9, 5]), np.array([5, 9, 6]))]
    [[0, 0, 2], [3, 4, 5]]
    """
    lengths = np.maximum(end - begin, 0)
    owner = np.repeat(np.arange(len(begin)), lengths)
    return owner, np.arange(len(owner)) + (begin + lengths - np.cumsum(lengths))[owner]


def _merged(keys: NDArray, bits: NDArray) -> tuple[NDArray, NDArray[np.uint64]]:
    """The distinct keys in order, each with the union of its bits."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[starts]], np.bitwise_or.reduceat(bits[order], starts)


def _bit(snp: NDArray) -> NDArray[np.uint64]:
    return np.uint64(1) << (snp % WORD).astype(np.uint64)


def _below(bit: NDArray) -> NDArray[np.uint64]:
    """Words with the bits below `bit` set. NumPy defines a shift by 64 to give 0."""
    return (np.uint64(1) << bit.clip(0, WORD).astype(np.uint64)) - np.uint64(1)


@dataclass(frozen=True)
class LocalPairs:
    """The pairs that enter the moments: both SNPs scored, and in one chunk.

    A pair is listed once for each term that has it, in order of `first`. Scoring and the fit both
    take from these the matrix A of each pair term's moment z' A z.
    """

    term: NDArray[np.int32]
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    weight: NDArray[np.float32]  # G(first, second)
    r: NDArray[np.float32]  # a multiple of R_UNIT


def snp_weights(local_ld: NDArray[np.float32]) -> NDArray:
    """w of A(i, j) = G(i, j) w_i w_j, which counts a cluster of SNPs in LD about once."""
    return 1 / np.sqrt(local_ld)


def entries(pairs: LocalPairs, local_ld: NDArray[np.float32]) -> NDArray[np.float32]:
    """A(i, j) = A(j, i) = G(i, j) / sqrt(local_ld(i) local_ld(j)) for each pair; A(i, i) = 0."""
    w = snp_weights(local_ld)
    return pairs.weight * w.take(pairs.first) * w.take(pairs.second)
