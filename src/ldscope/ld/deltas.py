"""A tile of SNPs as lists of the samples in which each differs from a similar SNP.

    g_j . X = g_parent(j) . X + sum over the samples s that differ of (g_js - g_parent(j),s) X[s]

LD and rarity make these lists short: about 5% of the samples on a sequencing panel.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import kernel
from ldscope.ld.bitplanes import LANES, PER_WORD, Plane
from ldscope.simd import load, lowest_bit, popcount

GROUP = 7  # dosages that four bits can add up; lists are padded to whole groups
NO_PARENT = -1


@dataclass(frozen=True)
class Deltas:
    """The lists of one plane.

    List (slice, SNP, sign) is `samples[starts[i] : starts[i + 1]]`, for i in that order. It holds
    the word at which each sample's row starts in a sample-major slice, padded with the slice's row
    of zeros; a difference of 2 is listed twice.
    `lineage` has a (SNP, parent) row for each SNP, parents first.
    """

    lineage: NDArray[np.int64]
    starts: NDArray[np.int64]
    samples: NDArray[np.uint16]

    @classmethod
    def of(cls, plane: Plane, slice_words: int, *, find_parents: bool) -> "Deltas":
        n_snps, n_words = plane.shape
        parents = np.full(n_snps, NO_PARENT)
        order = np.arange(n_snps)
        if find_parents:  # judged on an eighth of the samples, but at least 512
            sketch = min(n_words, max(2, n_words // (8 * LANES)) * LANES)
            weights = np.bitwise_count(plane[:, :sketch]).sum(axis=1, dtype=np.int64)
            order = weights.argsort()
            _choose_parents(plane, sketch, weights, order, parents)
        starts = np.empty(-(-n_words // slice_words) * n_snps * 2 + 1, np.int64)
        _measure_lists(plane, parents, slice_words, starts)
        samples = np.empty(starts[-1], np.uint16)
        scratch = np.empty((2, slice_words), np.uint64)
        _fill_lists(plane, parents, slice_words, starts, scratch, samples)
        return cls(np.column_stack((order, parents[order])), starts, samples)


@kernel
def _choose_parents(
    plane: Plane, sketch: int, weights: NDArray, order: NDArray, parents: NDArray
) -> None:
    """Give each SNP the nearest of the rarer SNPs, if that is nearer than all zeros."""
    n_words = plane.shape[1]
    for rank in range(len(order)):
        snp = order[rank]
        best = weights[snp]
        for rarer in range(rank - 1, -1, -1):
            other = order[rarer]
            if weights[snp] - weights[other] >= best:  # a lower bound on the distance
                break
            distance = 0
            for word in range(0, sketch, LANES):
                own = load(plane, snp * n_words + word, LANES)
                distance += popcount(own ^ load(plane, other * n_words + word, LANES))
            if distance < best:
                best, parents[snp] = distance, other


@kernel
def _measure_lists(plane: Plane, parents: NDArray, slice_words: int, starts: NDArray) -> None:
    n_snps, n_words = plane.shape
    starts[0] = cell = 0
    for first in range(0, n_words, slice_words):
        for snp in range(n_snps):
            gained = lost = 0
            for word in range(first, min(first + slice_words, n_words), LANES):
                own = load(plane, snp * n_words + word, LANES)
                if parents[snp] == NO_PARENT:
                    gained += popcount(own)
                else:
                    change = own ^ load(plane, parents[snp] * n_words + word, LANES)
                    gained += popcount(change & own)
                    lost += popcount(change & own ^ change)
            starts[cell + 1] = starts[cell] + (gained + GROUP - 1) // GROUP * GROUP
            starts[cell + 2] = starts[cell + 1] + (lost + GROUP - 1) // GROUP * GROUP
            cell += 2


@kernel
def _fill_lists(
    plane: Plane, parents: NDArray, slice_words: int, starts: NDArray, scratch: Plane, out: NDArray
) -> None:
    """List set bits without a branch on the data: each sweep takes one bit from every live word."""
    n_snps, n_words = plane.shape
    words, origins = scratch[0], scratch[1]
    one = np.uint64(1)  # unsigned indices spare Numba its check for negative ones
    for cell in range(len(starts) - 1):
        at, end = np.uint64(starts[cell]), np.uint64(starts[cell + 1])
        if at == end:
            continue
        first, snp = cell // 2 // n_snps * slice_words, cell // 2 % n_snps
        own, parent = plane[snp, first:], plane[max(parents[snp], 0), first:]
        parent_mask = np.uint64(0) if parents[snp] == NO_PARENT else ~np.uint64(0)
        losses = ~np.uint64(0) if cell % 2 else np.uint64(0)
        live = np.uint64(0)
        for word in range(np.uint64(min(slice_words, n_words - first))):
            bits = (own[word] ^ parent[word] & parent_mask) & (own[word] ^ losses)
            words[live], origins[live] = bits, word * np.uint64(PER_WORD * LANES)
            live += np.uint64(bits != 0)
        while live:
            still_live = np.uint64(0)
            for i in range(live):
                bits, origin = words[i], origins[i]
                out[at + i] = origin + np.uint64((lowest_bit(bits) >> 1) * LANES)
                bits &= bits - one
                words[still_live], origins[still_live] = bits, origin
                still_live += np.uint64(bits != 0)
            at, live = at + live, still_live
        for padding in range(at, end):
            out[padding] = slice_words * PER_WORD * LANES
