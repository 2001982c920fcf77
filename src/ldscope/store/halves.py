"""The sample of SNPs that a store also scores in each half of a small panel."""

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Mask

ROW = "row"  # among the shard's scored SNPs
SAMPLE_PREFIXES = ("half1:", "half2:", "lone:")

_SAMPLED, _LEAST_STEP, _MOST_STEP = 2_048, 4, 256
_GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio


def sampling_step(n_scored: int) -> int:
    """How many scored SNPs each sampled one stands for. The store's format fixes this rule."""
    return min(max(n_scored // _SAMPLED, _LEAST_STEP), _MOST_STEP)


def is_sampled(snps: NDArray[np.integer], step: int) -> Mask:
    """One in `step` of the SNPs with these numbers on a chromosome: evenly, but with no period."""
    return snps.astype(np.int64) * _GOLDEN % (1 << 32) * step < 1 << 32
