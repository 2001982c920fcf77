"""Which SNPs are common, and the overlaps of annotations: for the scorer, imports and joins."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ldscope.model.terms import COMMON_MAF
from ldscope.store.manifest import ALL, COMMON, ConventionName

_CHUNK = 2048  # SNPs at a time
Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


def common_when_scored(maf: Array, convention: ConventionName) -> Mask:
    """The common SNPs of a store that ldscope scored. Without frequencies, all pass for common."""
    above = maf >= COMMON_MAF if convention == "ildsc" else maf > COMMON_MAF
    return above | np.isnan(maf)


def common_when_published(maf: Array) -> Mask | None:
    """The common SNPs behind another program's scores. Without frequencies they are not known."""
    return None if np.isnan(maf).all() else maf > COMMON_MAF


def overlaps(
    annotations: Sequence[NDArray], common: Mask | None, weights: Array | None = None
) -> Array:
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


def _add_products(flags: Mask, numbers: Array, total: Array) -> None:
    """total += X X', where X is `flags` above `numbers`. Counts are exact in float32."""
    k, ones = len(flags), flags.astype(np.float32)
    total[:k, :k] += ones @ ones.T
    if len(numbers):
        across = numbers @ flags.astype(np.float64).T
        total[k:, :k] += across
        total[:k, k:] += across.T
        total[k:, k:] += numbers @ numbers.T
