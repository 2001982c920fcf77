"""A shard's share of the totals that fits need: annotation sizes, overlaps and pair counts."""

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import kernel
from ldscope.model.pairset import WORD
from ldscope.scoring.pair_signs import SettledPairs
from ldscope.simd import lowest_bit
from ldscope.store.manifest import ALL, COMMON, DISTANCE_EDGES, Sums
from ldscope.store.pair_totals import pair_overlaps
from ldscope.store.totals import overlaps


def shard_sums(
    annotations: list[NDArray],
    weights: NDArray[np.float64],
    common: NDArray[np.bool_],
    position: NDArray[np.int64],
    own: slice,
    own_pairs: SettledPairs | None,
    n_pair_terms: int,
) -> Sums:
    """Total a shard's annotations and pairs. The arrays cover a run, of which it is `own`."""
    n_terms, held = len(annotations), [values[own] for values in annotations]
    sizes = np.array([[a.sum(dtype=float), a[common[own]].sum(dtype=float)] for a in held]).T
    overlap = overlaps(held, common[own], None if (weights == 1).all() else weights[own])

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
        shared = pair_overlaps(own_pairs.pairs, n_pair_terms, in_order=True)
    for total in (counts, r):  # so far ALL holds only what is not common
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
