"""Covariances of covariates with each SNP's centred count of A1, and with its square.

Missing calls are at the mean. Each function returns (2, SNPs, covariates).
"""

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import kernel
from ldscope.ld import bitplanes
from ldscope.ld.bitplanes import PER_WORD, Plane
from ldscope.ld.moments import centre
from ldscope.simd import load, lowest_bit, store

_LANES = 8  # covariates at a time
_SLICE_WORDS = 128  # 256 KiB of covariates, for the L2 cache


def of_dosages(dosages: NDArray[np.floating], basis: NDArray[np.float64]) -> NDArray[np.float64]:
    """`dosages` is (SNPs, people) and `basis` (people, covariates), with columns of mean 0."""
    centred = centre(dosages)[0]
    return np.array([centred @ basis, np.square(centred) @ basis]) / len(basis)


class CallCovariances:
    """For hard calls. It adds up the covariates of those who lack the commoner homozygote."""

    def __init__(self, used: NDArray[np.bool_], basis: NDArray[np.float64]) -> None:
        self._mask, (self._n_people, self._count) = bitplanes.sample_mask(used), basis.shape
        self._groups = np.zeros((-(-self._count // _LANES), len(used), _LANES))
        for group, first in zip(self._groups, range(0, self._count, _LANES), strict=True):
            columns = basis[:, first : first + _LANES]
            group[used, : columns.shape[1]] = columns

    def __call__(self, packed: NDArray[np.uint8], frequency: NDArray) -> NDArray[np.float64]:
        calls, a1_is_minor = bitplanes.to_plane(packed, self._mask), frequency <= 0.5
        sums = np.zeros((len(self._groups), len(calls), 3, _LANES))
        for group, out in zip(self._groups, sums, strict=True):
            _sum_by_call(calls, self._mask, a1_is_minor, group.ravel(), out.ravel())
        one, two, missing = sums.transpose(2, 1, 0, 3).reshape(3, len(calls), -1)
        mean = 2 * np.minimum(frequency, 1 - frequency)[:, None]
        linear = (one + 2 * two + mean * missing) * np.where(a1_is_minor, 1, -1)[:, None]
        quadratic = (1 - 2 * mean) * one + (4 - 4 * mean) * two - mean**2 * missing
        return np.array([linear, quadratic])[..., : self._count] / self._n_people


@kernel
def _sum_by_call(
    calls: Plane, mask: Plane, a1_is_minor: NDArray, covariates: NDArray, sums: NDArray
) -> None:
    """Add each person's covariates to a SNP's sum for one minor allele, for two, or for no call."""
    for first in range(0, len(mask), _SLICE_WORDS):
        for snp in range(len(calls)):
            for kind in range(3):
                low_is_set = kind == 2 or (kind == 1 and not a1_is_minor[snp])
                high_is_set = kind == 0 or (kind == 1 and not a1_is_minor[snp])
                turn_low = np.uint64(0) if low_is_set else bitplanes.LOW
                turn_high = np.uint64(0) if high_is_set else bitplanes.LOW
                total = load(sums, (3 * snp + kind) * _LANES, _LANES)
                for word in range(first, min(first + _SLICE_WORDS, len(mask))):
                    code = calls[snp, word]
                    people = (code ^ turn_low) & (code >> np.uint64(1) ^ turn_high) & mask[word]
                    while people:
                        person = word * PER_WORD + (np.int64(lowest_bit(people)) >> 1)
                        total = total + load(covariates, person * _LANES, _LANES)
                        people &= people - np.uint64(1)
                store(sums, (3 * snp + kind) * _LANES, total)
