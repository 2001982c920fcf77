"""The matrix A of each pair term's moment z' A z, which scoring and the fit must agree on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

R_UNIT = np.float32(1 / 32_767)  # of the r that a store keeps


@dataclass(frozen=True)
class LocalPairs:
    """The pairs that enter the moments: both SNPs scored, and in one chunk.

    A pair is listed once for each term that has it, in order of `first`.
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
