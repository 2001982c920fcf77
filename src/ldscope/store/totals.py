"""A chromosome's totals from annotations and pairs alone, for scores that come without them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ldscope.model.pairset import WORD, PairSet
from ldscope.model.terms import COMMON_MAF
from ldscope.store.manifest import ALL, COMMON

_CHUNK = 4096  # SNPs at a time
Array = NDArray[np.float64]


def overlaps(annotations: Sequence[NDArray], maf: Array, alpha: float = -1) -> Array:
    """The sum of a_c a_c' w over all and over common SNPs; the latter is NaN without MAF."""
    total = np.zeros((2, len(annotations), len(annotations)))
    common, root = maf > COMMON_MAF, (2 * maf * (1 - maf)) ** ((1 + alpha) / 2)
    counts_only = alpha == -1 and all(values.dtype == np.bool_ for values in annotations)
    for first in range(0, len(maf), _CHUNK):
        snps = slice(first, first + _CHUNK)
        slab = np.array([a[snps] for a in annotations], np.float32 if counts_only else np.float64)
        if alpha != -1:
            slab = np.multiply(slab, root[snps])
        for side, among in ((ALL, ~common[snps]), (COMMON, common[snps])):
            values = slab.compress(among, axis=1)
            total[side] += values @ values.T
    total[ALL] += total[COMMON]
    if np.isnan(maf).all():
        total[COMMON] = np.nan
    return total


def pair_counts(pairs: PairSet, n_terms: int, annotations: Sequence[NDArray], maf: Array) -> Array:
    """Ordered pairs with both SNPs in each annotation, as (2, annotations, pair terms)."""
    counts = np.full((2, len(annotations), n_terms), np.nan)
    sides = {ALL: True} | ({} if np.isnan(maf).all() else {COMMON: maf > COMMON_MAF})
    for c, values in enumerate(annotations):
        for side, among in sides.items():
            member = np.append((values != 0) & among, np.zeros(-len(maf) % WORD, np.bool_))
            words = np.packbits(member, bitorder="little").view(np.uint64)
            inside = pairs[member[pairs.first]]
            partners = np.bitwise_count(inside.bits & words[inside.start // WORD])
            counts[side, c] = 2 * np.bincount(inside.term, partners, n_terms)
    return counts


def _weighted_overlaps(pairs: PairSet, n_terms: int) -> Array:
    from scipy import sparse

    term, first, second = pairs.unpack()
    keys, pair = np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)
    weights = pairs.pair_weights().astype(np.float64)
    values = sparse.csr_array((weights, (term, pair)), (n_terms, len(keys)))
    return 2 * (values @ values.T).toarray()


def pair_overlaps(pairs: PairSet, n_terms: int) -> Array:
    """The sum of G_k G_k' over ordered pairs: for binary terms, the pairs in both."""
    if pairs.weight is not None:
        return _weighted_overlaps(pairs, n_terms)
    keys, word = np.unique(pairs.first.astype(np.int64) << 32 | pairs.start, return_inverse=True)
    shared = np.zeros((n_terms, n_terms))
    for k in range(n_terms):
        own, bits = pairs.term == k, np.zeros(len(keys), np.uint64)
        bits[word[own]] = pairs.bits[own]
        shared[k] = 2 * np.bincount(pairs.term, np.bitwise_count(pairs.bits & bits[word]), n_terms)
    return shared
