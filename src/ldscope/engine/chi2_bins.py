"""Observed and fitted chi-square in bins of the LD score, for the report's figure of the fit.

The fit is linear, so a bin's mean fitted value needs only sums, which share the fit's own pass:

    mean_i [ a offset_i + N_i x_i . beta ] = ( a sum_i offset_i + beta . sum_i N_i x_i ) / count
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats
from ldscope.model.terms import BASE

BINS = 16  # a multiple of the vector width: 20 take half as long again
_SAMPLED_ROWS = 20_000  # enough to place the edges
_ROWS_AT_ONCE = 1 << 14
_COUNT, _LD, _CHI2, _OFFSET, _SCORES = range(5)

Bins = dict[str, list]  # `count`, and the means `ld`, `chi2` and `fitted`, of each bin with SNPs


class Binning:
    """Bins of the LD score that all traits share, with about as many scored SNPs in each.

    The LD score is `base`, or without it the sum of the fitted single-SNP scores. A bin is looked
    up by the leading 16 bits of that as a float32, which is much faster than a search.
    """

    def __init__(self, scores: ScoreSet, columns: Sequence[str]) -> None:
        single = [name for name in columns if name.startswith("ld:")]
        summed = [f"ld:{BASE}"] if f"ld:{BASE}" in single else single
        self.columns, self._summed = list(columns), [columns.index(name) for name in summed]
        sample = scores.sample(summed, 1 + scores.manifest.n_scored // _SAMPLED_ROWS)
        sample = np.sort(_of_keys(_keys(sample)))
        edges = sample[np.arange(1, BINS) * len(sample) // BINS]
        self._by_key = np.searchsorted(edges, _of_keys(np.arange(1 << 16)), side="right")

    def place(self, x: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.intp]]:
        """The LD scores and bins of a stretch of rows, given as (columns, rows)."""
        ld = x[self._summed[0]] if len(self._summed) == 1 else x[self._summed].sum(axis=0)
        return ld, self._by_key.take(_keys(ld))


class BinSums:
    """One trait's sums in each bin. Like `BlockSums`, it takes in a stream of scores."""

    def __init__(
        self, binning: Binning, trait: AlignedSumstats, offset: NDArray[np.float64] | None = None
    ) -> None:
        """`offset` is what the intercept multiplies, if that is not 1."""
        self._binning, self._trait, self._offset = binning, trait, offset
        self._sums = np.zeros((_SCORES + len(binning.columns), BINS))

    def add(self, first_row: int, x: NDArray[np.floating], pool: Executor | None = None) -> None:
        """The binning's columns lead `x`. A `pool` changes no digit."""
        piece = partial(self._piece, first_row, x[: len(self._binning.columns)])
        for sums in (pool.map if pool else map)(piece, range(0, x.shape[1], _ROWS_AT_ONCE)):
            self._sums += sums

    def _piece(self, first_row: int, x: NDArray[np.floating], start: int) -> NDArray[np.float64]:
        x, trait = x[:, start : start + _ROWS_AT_ONCE], self._trait
        rows = slice(first_row + start, first_row + start + x.shape[1])
        ld, bins = self._binning.place(x)
        used = trait.used[rows]
        total = partial(np.bincount, np.where(used, bins, BINS), minlength=BINS + 1)
        count = total()
        offset = count if self._offset is None else total(self._offset[rows])
        if len(x) == 1:
            scores = total(trait.n[rows] * x[0])[:BINS]
        else:
            n_in_bin = np.zeros(len(bins) * BINS, x.dtype)
            n_in_bin[np.arange(0, len(n_in_bin), BINS) + bins] = trait.n[rows] * used
            scores = x @ n_in_bin.reshape(-1, BINS)
        plain = np.array([count, total(ld), total(trait.z[rows] ** 2), offset], np.float64)
        return np.vstack([plain[:, :BINS], scores])  # the last bin has the unused rows

    def means(self, coefficients: NDArray[np.float64]) -> Bins:
        """`coefficients` are those of the binning's columns, then the intercept."""
        sums = self._sums[:, self._sums[_COUNT] > 0]
        count, coefficients = sums[_COUNT], np.nan_to_num(coefficients)
        fitted = coefficients[:-1] @ sums[_SCORES:] + coefficients[-1] * sums[_OFFSET]
        means = {"ld": sums[_LD] / count, "chi2": sums[_CHI2] / count, "fitted": fitted / count}
        return {"count": count.astype(int).tolist()} | {
            name: [float(f"{x:.5g}") if np.isfinite(x) else None for x in values]
            for name, values in means.items()
        }


def _keys(ld: NDArray[np.floating]) -> NDArray[np.integer]:
    return ld.astype(np.float32, copy=False).view(np.uint32) >> 16


def _of_keys(keys: NDArray[np.integer]) -> NDArray[np.float32]:
    return (keys.astype(np.uint32) << 16).view(np.float32)
