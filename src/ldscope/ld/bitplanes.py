"""Hard calls as bit planes: count them, recode them, and turn them sample-major.

A plane holds two bits a sample, 32 samples a word, and whole vectors of `LANES` words a SNP.
Calls arrive in PLINK's coding: 00 two A1, 01 missing, 10 one A1, 11 no A1.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Mask
from ldscope.jit import kernel
from ldscope.ld.source import TILE, Tiling
from ldscope.simd import aligned, load, popcount, store, zeros

LANES = 8
PER_WORD = 32
PER_VECTOR = LANES * PER_WORD
LOW = np.uint64(0x5555_5555_5555_5555)  # the low bit of each sample
_BUTTERFLIES = np.array([(2**64 - 1) // (2 ** (2 << i) + 1) for i in range(5)], np.uint64)

Plane = NDArray[np.uint64]
_PAGE_BYTES = 1 << 20  # small tiles are read and decoded this much at a time
KEPT_BYTES = 16 << 20  # so that a narrow window's tiles are decoded once, for all their uses


def sample_mask(used: Mask) -> Plane:
    """One row of a plane, with the low bit set for each sample in use."""
    bits = np.zeros((-(-len(used) // PER_VECTOR) * PER_VECTOR, 2), np.bool_)
    bits[: len(used), 0] = used
    return np.packbits(bits, bitorder="little").view(np.uint64)


def to_plane(packed: NDArray[np.uint8], mask: Plane) -> Plane:
    """Pad rows of packed calls to whole vectors. The mask hides what the padding holds."""
    plane = aligned((len(packed), len(mask)), np.uint64)
    plane.view(np.uint8)[:, : packed.shape[1]] = packed
    return plane


@kernel
def count_calls(calls: Plane, mask: Plane, counts: NDArray[np.int64]) -> None:
    """Fill counts[g, snp] with the number of samples that have g copies of A1."""
    for snp in range(len(calls)):
        none = one = two = 0
        for word in range(len(mask)):
            low, high = calls[snp, word], calls[snp, word] >> np.uint64(1)
            none += popcount(high & low & mask[word])
            one += popcount(high & ~low & mask[word])
            two += popcount(~high & ~low & mask[word])
        counts[0, snp], counts[1, snp], counts[2, snp] = none, one, two


@kernel
def recode(calls: Plane, mask: Plane, a1_is_minor: Mask, missing: Plane) -> None:
    """Recode calls in place as 00, 01, 11 for 0, 1, 2 minor alleles, and 00 if missing.

    In this unary code, the distance between two SNPs is the popcount of their XOR. The mask of
    missing calls goes to `missing`, unless that has no rows.
    """
    n_words = len(mask)
    for snp in range(len(calls)):
        turn = LOW if a1_is_minor[snp] else np.uint64(0)
        for word in range(0, n_words, LANES):
            used, low = load(mask, word, LANES), load(calls, snp * n_words + word, LANES)
            high = low >> 1
            two = (high ^ turn) & (low ^ turn) & used
            one = high & (low ^ LOW) & used
            store(calls, snp * n_words + word, one | two | two << 1)
            if len(missing):
                store(missing, snp * n_words + word, low & (high ^ LOW) & used)


@kernel
def transpose(plane: Plane, low_bit: int, high_bit: int, out: Plane) -> None:
    """Turn up to TILE SNPs into one 64-byte row a sample.

    A sample's value is `low_bit` times its low bit plus `high_bit` times its high bit. SNP
    64 f + b lands in bits 2f and 2f + 1 of byte b, so that each two-bit field, once masked out, is
    64 SNPs in order. `out` is (slices, samples + 1, LANES), and a slice ends with a row of zeros.
    """
    n_snps, n_words = plane.shape
    slice_samples = out.shape[1] - 1
    slice_words = slice_samples // PER_WORD
    keep_low, keep_high = LOW * np.uint64(low_bit), LOW * np.uint64(high_bit)
    for part in range(len(out)):
        store(out, (part * (slice_samples + 1) + slice_samples) * LANES, zeros(np.uint64, LANES))
    for word in range(n_words):
        part, row = word // slice_words, word % slice_words * PER_WORD
        for snp in range(TILE):
            bits = plane[snp, word] if snp < n_snps else np.uint64(0)
            out[part, row + (snp & 7) * 4 + (snp >> 6), (snp >> 3) & 7] = bits
        corner = (part * (slice_samples + 1) + row) * LANES
        for at in range(corner, corner + PER_WORD * LANES, LANES):
            code = load(out, at, LANES)
            store(out, at, (code & keep_low) + (code >> 1 & keep_high))
        for stage in range(5):  # eight 32 x 32 transposes at once, by swapping ever larger blocks
            step = 1 << stage
            for pair in range(PER_WORD // 2):
                upper = corner + (pair + (pair & -step)) * LANES
                lower = upper + step * LANES
                above, below = load(out, upper, LANES), load(out, lower, LANES)
                swap = (above >> 2 * step ^ below) & _BUTTERFLIES[stage]
                store(out, upper, above ^ swap << 2 * step)
                store(out, lower, below ^ swap)


class DecodedCalls:
    """A run's hard calls as planes, by tile. `missing` counts each SNP's missing calls."""

    def __init__(
        self,
        read: Callable[[slice], NDArray[np.uint8]],
        mask: Plane,
        a1_is_minor: Mask,
        missing: NDArray,
        tiling: Tiling,
    ) -> None:
        self._missing, self._tiling = missing, tiling
        tile_bytes = TILE * mask.nbytes * (1 + bool(missing.any()))
        page_tiles = max(1, _PAGE_BYTES // tile_bytes)
        self._pages = pages = Tiling(tiling.n_snps, page_tiles * tiling.size)

        @lru_cache(KEPT_BYTES // (page_tiles * tile_bytes))
        def decode(page: int) -> tuple[Plane, Plane]:
            snps = pages.span(page)
            calls = to_plane(read(snps), mask)
            gaps = np.empty((len(calls) if missing[snps].any() else 0, len(mask)), np.uint64)
            recode(calls, mask, a1_is_minor[snps], gaps)
            return calls, gaps

        self._decode = decode

    def __getitem__(self, tile: int) -> tuple[Plane, Plane]:
        """The unary minor-allele counts, and the missing calls (no rows if there are none)."""
        snps = self._tiling.span(tile)
        page, first = divmod(snps.start, self._pages.size)
        calls, gaps = self._decode(page)
        rows = slice(first, first + snps.stop - snps.start)
        return calls[rows], gaps[rows] if len(gaps) and self._missing[snps].any() else gaps[:0]
