"""Each SNP's mean, variance and fourth moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats


@dataclass(frozen=True)
class SnpMoments:
    """Moments of the A1 count g over a panel's individuals, with missing calls set to the mean."""

    n_samples: int
    called: Floats  # individuals with a call
    total: Floats  # the sum of g; NaN where the frequency is not known
    variance: Floats
    kurtosis: Floats  # mean(x^4) of the standardised column; 0 for a constant SNP
    heterozygotes: Floats  # NaN unless the calls are hard
    n_covariates: int = field(default=0, kw_only=True)  # whose part is out of the kurtosis

    @classmethod
    def of_counts(cls, n_samples: int, counts: NDArray[np.int64]) -> "SnpMoments":
        """Find the moments from (3, SNPs) counts of the genotypes with 0, 1 and 2 A1."""
        people = counts.astype(np.float64)
        called, total = people.sum(axis=0), people[1] + 2 * people[2]
        squares = (np.arange(3)[:, None] - total / np.maximum(called, 1)) ** 2
        second, fourth = (
            (people * power).sum(axis=0) / n_samples for power in (squares, squares**2)
        )
        return cls(n_samples, called, total, second, fourth * reciprocal(second) ** 2, people[1])

    @classmethod
    def of_dosages(cls, dosages: NDArray[np.floating]) -> "SnpMoments":
        """Find the moments of (SNPs, individuals) dosages, with NaN for a missing call."""
        squares, called, total = centre(dosages)
        squares *= squares
        n_samples = dosages.shape[1]
        varies = np.fmax.reduce(dosages, axis=1) > np.fmin.reduce(dosages, axis=1)
        second = squares.mean(axis=1) * varies
        kurtosis = np.vecdot(squares, squares) / n_samples * reciprocal(second) ** 2
        return cls(n_samples, called, total, second, kurtosis, np.full(len(total), np.nan))

    @classmethod
    def of_frequencies(cls, n_samples: int, frequency: Floats) -> "SnpMoments":
        """Find the moments under Hardy-Weinberg equilibrium: kurtosis is 1 / variance."""
        variance = np.nan_to_num(2 * frequency * (1 - frequency), nan=1.0)
        called, unknown = (np.full(len(frequency), value) for value in (float(n_samples), np.nan))
        return cls(
            n_samples, called, 2 * called * frequency, variance, reciprocal(variance), unknown
        )

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: getattr(self, name) for name in _COLUMNS})

    @classmethod
    def from_frame(cls, n_samples: int, table: pl.DataFrame) -> "SnpMoments":
        return cls(n_samples, *(table[name].to_numpy() for name in _COLUMNS))

    @classmethod
    def concatenate(cls, n_samples: int, parts: Sequence["SnpMoments"]) -> "SnpMoments":
        columns = ([np.empty(0), *(getattr(part, name) for part in parts)] for name in _COLUMNS)
        return cls(n_samples, *map(np.concatenate, columns))

    @property
    def residual_samples(self) -> int:
        return self.n_samples - self.n_covariates

    @cached_property
    def frequency(self) -> Floats:
        """The frequency of A1, or 0 where no call was made."""
        return self.total / np.maximum(2 * self.called, 1)

    @cached_property
    def maf(self) -> Floats:
        """The minor allele frequency, from counts, as 1 - 0.95 is not 0.05 in floating point."""
        return np.minimum(self.total, 2 * self.called - self.total) / np.maximum(2 * self.called, 1)

    @cached_property
    def heterozygosity(self) -> Floats:
        """v = 2p(1 - p), the variance under Hardy-Weinberg equilibrium."""
        return 2 * self.maf * (1 - self.maf)


_COLUMNS = [column.name for column in fields(SnpMoments)[1:-1]]


def centre(dosages: NDArray[np.floating]) -> tuple[NDArray, NDArray, NDArray]:
    """Rows less their means, 0 where missing; each row's number of calls; and their sum."""
    values = dosages.astype(np.float64)
    called, total = np.full(len(values), float(values.shape[1])), values.sum(axis=1)
    gaps = np.flatnonzero(np.isnan(total))
    missing = np.isnan(dosages[gaps])
    called[gaps] -= missing.sum(axis=1)
    total[gaps] = np.nansum(values[gaps], axis=1)
    values -= (total / np.maximum(called, 1))[:, None]
    values[gaps] = np.where(missing, 0, values[gaps])
    return values, called, total


def reciprocal(values: NDArray) -> Floats:
    """1 / x, and 0 for 0: a constant SNP is correlated with nothing."""
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values != 0)
