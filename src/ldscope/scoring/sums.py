"""A shard's share of the totals that fits need: annotation sizes, overlaps and pair counts."""

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import kernel
from ldscope.model.pairset import WORD
from ldscope.scoring.pair_signs import SettledPairs
from ldscope.simd import lowest_bit, popcount
from ldscope.store.manifest import ALL, COMMON, DISTANCE_EDGES, Sums

_CHUNK = 2048  # SNPs at a time


def shard_sums(
    annotations: list[NDArray],
    weights: NDArray[np.float64],
    common: NDArray[np.bool_],
    position: NDArray[np.int64],
    own: slice,
    own_pairs: SettledPairs | None,
    n_pair_terms: int,
) -> Sums:
    """The arrays cover a run of SNPs, of which `own` are the shard's."""
    n_terms = len(annotations)
    sizes, overlap = np.zeros((2, n_terms)), np.zeros((2, n_terms, n_terms))
    for first in range(own.start, own.stop, _CHUNK):
        snps = slice(first, min(first + _CHUNK, own.stop))
        slab = np.array([values[snps] for values in annotations], np.float64)
        for side, among in ((ALL, ~common[snps]), (COMMON, common[snps])):
            values = slab.compress(among, axis=1)
            sizes[side] += values.sum(axis=1)
            values *= np.sqrt(weights[snps][among])
            overlap[side] += values @ values.T

    counts, r = np.zeros((2, 2, n_terms, n_pair_terms))
    shared = np.zeros((n_pair_terms, n_pair_terms))
    distances, distance_sum = np.zeros((n_pair_terms, len(DISTANCE_EDGES))), np.zeros(n_pair_terms)
    if own_pairs is not None:
        members = np.zeros((len(common), -(-n_terms // WORD) * WORD), np.bool_)
        members[:, :n_terms] = np.array([values != 0 for values in annotations]).T
        flags = np.packbits(members, axis=1, bitorder="little").view(np.uint64)
        columns = own_pairs.pairs.columns
        for pairs, pair_r in own_pairs.with_r():
            pair_r = pair_r if pairs.weight is None else pair_r * pairs.pair_weights()
            _sum_by_annotation(*pairs.columns, pair_r, flags, common, counts, r)
        _sum_by_distance(
            *columns, position.copy(), np.array(DISTANCE_EDGES), distances, distance_sum
        )
        _count_shared(*columns, own_pairs.pairs.weight, shared)
    for total in (sizes, overlap, counts, r):  # so far ALL holds only what is not common
        total[ALL] += total[COMMON]
    return Sums(sizes, overlap, counts, r, shared, distances, distance_sum)


@kernel
def _sum_by_annotation(
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    pair_r: NDArray,
    flags: NDArray,
    common: NDArray,
    counts: NDArray,
    r: NDArray,
) -> None:
    pair = 0
    for e in range(len(bits)):
        word, j = bits[e], first[e]
        while word:
            k = start[e] + lowest_bit(word)
            side = COMMON if common[j] and common[k] else ALL
            for part in range(flags.shape[1]):
                both = flags[j, part] & flags[k, part]
                while both:
                    annotation = part * WORD + lowest_bit(both)
                    counts[side, annotation, term[e]] += 2
                    r[side, annotation, term[e]] += 2 * pair_r[pair]
                    both &= both - np.uint64(1)
            word, pair = word & word - np.uint64(1), pair + 1


@kernel
def _sum_by_distance(
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    position: NDArray,
    edges: NDArray,
    counts: NDArray,
    totals: NDArray,
) -> None:
    for e in range(len(bits)):
        word, place = bits[e], 0
        while word:
            distance = position[start[e] + lowest_bit(word)] - position[first[e]]
            while place + 1 < len(edges) and distance >= edges[place + 1]:
                place += 1
            counts[term[e], place] += 2
            totals[term[e]] += 2 * distance
            word &= word - np.uint64(1)


@kernel
def _count_shared(
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    weight: NDArray | None,
    out: NDArray,
) -> None:
    """Entries for the same word of partners are adjacent, so their ANDs give the overlaps."""
    group = 0
    for e in range(len(bits)):
        if first[e] != first[group] or start[e] != start[group]:
            group = e
        for other in range(group, e + 1):
            both = 2.0 * popcount(bits[e] & bits[other])
            if both == 0:
                continue
            if weight is not None:
                both *= np.float64(weight[e]) * np.float64(weight[other])
            out[term[e], term[other]] += both
            if other < e:
                out[term[other], term[e]] += both
