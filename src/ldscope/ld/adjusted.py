"""LD adjusted for covariates, as a low-rank correction to any source's finished squares.

Q holds k covariates that have mean 0 and variance 1 and are uncorrelated. With x a standardised
SNP, L = mean(x Q) and M = mean(x^2 Q), the residual of x has variance 1 - |L|^2, and

    r~_jk = (r_jk - L_j . L_k) f_j f_k,    f = 1 / sqrt(1 - |L|^2)
    V~_jk = (V_jk - M_j . L_k) f_k

r~ is the partial correlation, and V~ the covariance of x_j^2 with the standardised residual of x_k.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.jit import kernel
from ldscope.ld import bitplanes
from ldscope.ld.bitplanes import PER_WORD, Plane
from ldscope.ld.moments import SnpMoments, centre, reciprocal
from ldscope.ld.source import ROUNDING, TILE, LDSource, Squares, Targets, Tiling
from ldscope.simd import load, lowest_bit, store
from ldscope.thresholds import LEAST_RESIDUAL_VARIANCE

_LANES = 8  # covariates at a time
_SLICE_WORDS = 128  # 256 KiB of covariates, for the L2 cache


@dataclass(frozen=True)
class Loadings:
    """Each SNP's row of the correction. A SNP with no variance left has an `inflation` of 0."""

    linear: Floats  # (SNPs, k): L, for the counted allele
    quadratic: Floats  # (SNPs, k): M
    inflation: Floats  # f
    unit: Floats  # |scale| SD, which is 1 for Pearson's r

    @classmethod
    def of(cls, covariances: NDArray, moments: SnpMoments, scale: NDArray) -> "Loadings":
        """`covariances` is (2, SNPs, k): of Q with the centred count of A1, and with its square."""
        sd = np.sqrt(moments.variance)
        linear = covariances[0] * np.copysign(reciprocal(sd), scale)[:, None]
        left = 1 - np.vecdot(linear, linear)
        left[(left < LEAST_RESIDUAL_VARIANCE) | (sd == 0)] = 0
        quadratic = covariances[1] * reciprocal(moments.variance)[:, None]
        return cls(linear, quadratic, reciprocal(np.sqrt(left)), np.abs(scale) * sd)

    def residual(self, moments: SnpMoments) -> SnpMoments:
        """The moments with what the covariates leave of the kurtosis: kappa - |M|^2."""
        explained = np.vecdot(self.quadratic, self.quadratic)
        count = self.linear.shape[1]
        return replace(moments, kurtosis=moments.kurtosis - explained, n_covariates=count)


class AdjustedLD:
    """An `LDSource` around another. Each SNP's r with itself stays as it was."""

    def __init__(self, source: LDSource, loadings: Loadings, tile_snps: int = TILE) -> None:
        self.plain, self.loadings = source, loadings
        self.tiling = Tiling(len(loadings.unit), tile_snps)

    def targets(self, tile: int) -> "_AdjustedTargets":
        return _AdjustedTargets(self, tile, self.plain.targets(tile))

    def release(self, tile: int) -> None:
        self.plain.release(tile)


class _AdjustedTargets:
    def __init__(self, source: AdjustedLD, tile: int, plain: Targets) -> None:
        self._source, self._tile, self._plain = source, tile, plain
        self._snps, self._shared = source.tiling.span(tile), np.empty(TILE * TILE)
        self._linear = self._in_units(self._snps).T.copy()

    def correlations(self, partners: Sequence[int], squares: Squares, slots: NDArray) -> None:
        self._plain.correlations(partners, squares, slots)
        for partner, slot in zip(partners, slots, strict=True):
            self._adjust_r(partner, squares[slot])

    def with_coskewness(self, partner: int, squares: Squares, slots: NDArray) -> None:
        self._plain.with_coskewness(partner, squares, slots)
        self._adjust_r(partner, squares[slots[0]])
        loadings, rows = self._source.loadings, self._source.tiling.span(partner)
        shared = self._product(loadings.linear[rows], loadings.quadratic[self._snps].T)
        varies = np.sign(loadings.inflation[self._snps])
        _correct(squares[slots[1]], shared, loadings.inflation[rows], varies)

    def _adjust_r(self, partner: int, square: NDArray) -> None:
        rows, inflation = self._source.tiling.span(partner), self._source.loadings.inflation
        own = np.arange(self._snps.stop - self._snps.start if partner == self._tile else 0)
        diagonal, shared = square[own, own], self._product(self._in_units(rows), self._linear)
        _correct(square, shared, inflation[rows], inflation[self._snps])
        square[own, own] = diagonal

    def _in_units(self, snps: slice) -> Floats:
        return self._source.loadings.linear[snps] * self._source.loadings.unit[snps, None]

    def _product(self, rows: NDArray, columns: NDArray) -> Floats:
        out = self._shared[: len(rows) * columns.shape[1]].reshape(len(rows), -1)
        return np.dot(rows, columns, out=out)


@kernel
def _correct(square: NDArray, shared: NDArray, by_row: NDArray, by_column: NDArray) -> None:
    for row in range(len(by_row)):
        values, taken, factor = square[row], shared[row], by_row[row]
        for column in range(len(by_column)):
            left = values[column] - taken[column]
            values[column] = left * factor * by_column[column] if abs(left) > ROUNDING else 0.0


def dosage_covariances(dosages: NDArray[np.floating], basis: Floats) -> Floats:
    """Return the covariances that `Loadings.of` takes, with missing calls at the mean."""
    centred = centre(dosages)[0]
    return np.array([centred @ basis, np.square(centred) @ basis]) / len(basis)


class CallCovariances:
    """The same covariances for hard calls, as sums over the carriers of the minor allele."""

    def __init__(self, used: Mask, basis: Floats) -> None:
        self._mask, (self._n_people, self._count) = bitplanes.sample_mask(used), basis.shape
        self._groups = np.zeros((-(-self._count // _LANES), len(used), _LANES))
        for group, first in zip(self._groups, range(0, self._count, _LANES), strict=True):
            columns = basis[:, first : first + _LANES]
            group[used, : columns.shape[1]] = columns

    def __call__(self, packed: NDArray[np.uint8], frequency: NDArray) -> Floats:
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
    """Add each sample's covariates to a SNP's sum for one minor allele, for two, or for no call."""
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
