"""The totals of pair terms that need no LD. Apart from `totals`, as they load Numba."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.jit import kernel
from ldscope.model.pairset import WORD, PairSet
from ldscope.simd import popcount
from ldscope.store.manifest import ALL, COMMON


def pair_counts(
    pairs: PairSet, n_terms: int, annotations: Sequence[NDArray], common: Mask | None
) -> Floats:
    """Ordered pairs with both SNPs in each annotation, as (2, annotations, pair terms)."""
    counts = np.full((2, len(annotations), n_terms), np.nan)
    sides = {ALL: np.True_} | ({} if common is None else {COMMON: common})
    for c, values in enumerate(annotations):
        for side, among in sides.items():
            member = np.append((values != 0) & among, np.zeros(-len(values) % WORD, np.bool_))
            words = np.packbits(member, bitorder="little").view(np.uint64)
            inside = pairs[member[pairs.first]]
            partners = np.bitwise_count(inside.bits & words[inside.start // WORD])
            counts[side, c] = 2 * np.bincount(inside.term, partners, n_terms)
    return counts


def pair_overlaps(pairs: PairSet, n_terms: int, *, in_order: bool = False) -> Floats:
    """The sum of G_k G_k' over ordered pairs: for binary terms, the pairs in both.

    `in_order` says that the entries are sorted already, by `first` and then `start`.
    """
    if not in_order:
        pairs = pairs[np.argsort(pairs.first.astype(np.int64) << 32 | pairs.start, kind="stable")]
    shared = np.zeros((n_terms, n_terms))
    _count_shared(*pairs.columns, pairs.weight, shared)
    return shared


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
