"""Which SNPs are common, and the overlaps of annotations: for the scorer, imports and joins."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.model.pairset import PairSet
from ldscope.model.terms import COMMON_MAF
from ldscope.store.manifest import ALL, COMMON, ConventionName, Sums

_CHUNK = 2048  # SNPs at a time


def common_when_scored(maf: Floats, convention: ConventionName) -> Mask:
    """The common SNPs of a store that ldscope scored. Without frequencies, all pass for common."""
    above = maf >= COMMON_MAF if convention == "ildsc" else maf > COMMON_MAF
    return above | np.isnan(maf)


def common_when_published(maf: Floats) -> Mask | None:
    """The common SNPs behind another program's scores. Without frequencies they are not known."""
    return None if np.isnan(maf).all() else maf > COMMON_MAF


def count_into(
    sums: Sums,
    annotations: Sequence[NDArray],
    common: Mask | None,
    pairs: PairSet | None,
    weights: Floats | None = None,
) -> None:
    """Set a chromosome's totals that need no LD. `annotations` may be those of `base` alone."""
    if len(annotations) == sums.sizes.shape[1]:
        sums.overlap[:] = overlaps(annotations, common, weights)
        if weights is None:
            sums.sizes[:] = sums.overlap[:, 0]
    if pairs is not None:
        from ldscope.store.pair_totals import pair_counts, pair_overlaps

        n_terms = len(sums.pair_overlap)
        sums.pair_counts[:, : len(annotations)] = pair_counts(pairs, n_terms, annotations, common)
        sums.pair_overlap[:] = pair_overlaps(pairs, n_terms)


def overlaps(
    annotations: Sequence[NDArray], common: Mask | None, weights: Floats | None = None
) -> Floats:
    """The sum of a_c a_c' w over all SNPs, and over the `common` ones or else NaN."""
    is_counted = [weights is None and values.dtype == np.bool_ for values in annotations]
    order, k = np.argsort(np.logical_not(is_counted), kind="stable"), sum(is_counted)
    ordered, n_snps = [annotations[c] for c in order], len(annotations[0])
    total = np.zeros((2, len(order), len(order)))
    for first in range(0, n_snps, _CHUNK):
        snps, size = slice(first, first + _CHUNK), min(_CHUNK, n_snps - first)
        flags = np.array([a[snps] for a in ordered[:k]], np.bool_).reshape(-1, size)
        numbers = np.array([a[snps] for a in ordered[k:]], np.float64).reshape(-1, size)
        if weights is not None:
            numbers *= np.sqrt(weights[snps])
        inside = np.zeros(size, np.bool_) if common is None else common[snps]
        for side, among in ((ALL, ~inside), (COMMON, inside)):
            _add_products(flags.compress(among, 1), numbers.compress(among, 1), total[side])
    total[ALL] += total[COMMON]
    if common is None:
        total[COMMON] = np.nan
    place = np.argsort(order)
    return total[:, place][:, :, place]


def _add_products(flags: Mask, numbers: Floats, total: Floats) -> None:
    """total += X X', where X is `flags` above `numbers`. Counts are exact in float32."""
    k, ones = len(flags), flags.astype(np.float32)
    total[:k, :k] += ones @ ones.T
    if len(numbers):
        across = numbers @ flags.astype(np.float64).T
        total[k:, :k] += across
        total[:k, k:] += across.T
        total[k:, k:] += numbers @ numbers.T
