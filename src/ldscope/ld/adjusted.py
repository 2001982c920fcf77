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

from ldscope.jit import kernel
from ldscope.ld.moments import Moments, reciprocal
from ldscope.ld.source import ROUNDING, TILE, LDSource, Squares, Targets, Tiling

LEAST_LEFT = 1e-8  # of a SNP's variance. With less, the covariates determine it


@dataclass(frozen=True)
class Loadings:
    """Each SNP's row of the correction. A SNP with no variance left has an `inflation` of 0."""

    linear: NDArray[np.float64]  # (SNPs, k): L, for the counted allele
    quadratic: NDArray[np.float64]  # (SNPs, k): M
    inflation: NDArray[np.float64]  # f
    unit: NDArray[np.float64]  # |scale| SD, which is 1 for Pearson's r

    @classmethod
    def of(cls, covariances: NDArray, moments: Moments, scale: NDArray) -> "Loadings":
        """`covariances` is (2, SNPs, k): of Q with the centred count of A1, and with its square."""
        sd = np.sqrt(moments.variance)
        linear = covariances[0] * np.copysign(reciprocal(sd), scale)[:, None]
        left = 1 - np.vecdot(linear, linear)
        left[(left < LEAST_LEFT) | (sd == 0)] = 0
        quadratic = covariances[1] * reciprocal(moments.variance)[:, None]
        return cls(linear, quadratic, reciprocal(np.sqrt(left)), np.abs(scale) * sd)

    def residual(self, moments: Moments) -> Moments:
        """The moments with what the covariates leave of the kurtosis: kappa - |M|^2."""
        explained = np.vecdot(self.quadratic, self.quadratic)
        count = self.linear.shape[1]
        return replace(moments, kurtosis=moments.kurtosis - explained, n_covariates=count)


class AdjustedLD:
    """An `LDSource` around another. Each SNP's r with itself stays as it was."""

    def __init__(self, source: LDSource, loadings: Loadings, tile_snps: int = TILE) -> None:
        self.plain, self.loadings = source, loadings
        self.tiling = Tiling(len(loadings.unit), tile_snps)

    def targets(self, tile: int) -> "_Targets":
        return _Targets(self, tile, self.plain.targets(tile))

    def release(self, tile: int) -> None:
        self.plain.release(tile)


class _Targets:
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

    def _in_units(self, snps: slice) -> NDArray[np.float64]:
        return self._source.loadings.linear[snps] * self._source.loadings.unit[snps, None]

    def _product(self, rows: NDArray, columns: NDArray) -> NDArray[np.float64]:
        out = self._shared[: len(rows) * columns.shape[1]].reshape(len(rows), -1)
        return np.dot(rows, columns, out=out)


@kernel
def _correct(square: NDArray, shared: NDArray, by_row: NDArray, by_column: NDArray) -> None:
    for row in range(len(by_row)):
        values, taken, factor = square[row], shared[row], by_row[row]
        for column in range(len(by_column)):
            left = values[column] - taken[column]
            values[column] = left * factor * by_column[column] if abs(left) > ROUNDING else 0.0
