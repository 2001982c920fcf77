"""LD from stored matrices of r over overlapping regions.

Such files hold no third moments. Under Hardy-Weinberg equilibrium, mean(x_j^2 x_k) is r_jk times
the skewness of x_j, (1 - 2p) / sqrt(2p(1-p)).
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ldscope.ld.moments import SnpMoments, reciprocal
from ldscope.ld.source import TILE, Squares, Tiling


@dataclass(frozen=True)
class StoredMatrix:
    """One stored matrix, as it bears on a run of SNPs."""

    half: NDArray[np.floating]  # r is this plus its transpose
    index: NDArray[np.int64]  # each of the run's SNPs' row in it
    sign: NDArray[np.float64]  # -1 where it counts the other allele, and 0 where it lacks the SNP


class PrecomputedLD:
    """An `LDSource` in which each target takes its r from its home region.

    Only the sign of `scale` counts: a negative one turns a SNP to its other allele.
    """

    def __init__(
        self,
        load: Callable[[int], StoredMatrix],
        homes: NDArray[np.int64],
        moments: SnpMoments,
        scale: NDArray[np.float64],
        tile_snps: int = TILE,
    ) -> None:
        self._load, self._lock = lru_cache(maxsize=2)(load), threading.Lock()
        self._homes, self._sign = homes, np.copysign(1, scale)
        self.tiling = Tiling(len(homes), tile_snps)
        skewness = (1 - 2 * moments.frequency) * reciprocal(np.sqrt(moments.variance))
        self._skewness = skewness * self._sign

    def targets(self, tile: int) -> "_StoredTargets":
        return _StoredTargets(self, self.tiling.span(tile))

    def release(self, tile: int) -> None:
        """Regions leave memory as later ones are loaded."""


class _StoredTargets:
    def __init__(self, source: PrecomputedLD, snps: slice) -> None:
        self._source, self._snps = source, snps
        homes = source._homes[snps]
        with source._lock:  # one matrix is loaded at a time, for the memory that loading takes
            self._groups = [
                (source._load(home), np.flatnonzero(homes == home))
                for home in np.unique(homes).tolist()
            ]

    def correlations(self, partners: Sequence[int], squares: Squares, slots: NDArray) -> None:
        source = self._source
        for partner, slot in zip(partners, slots, strict=True):
            snps = source.tiling.span(partner)
            for region, columns in self._groups:
                targets = self._snps.start + columns
                rows, others = region.index[snps], region.index[targets]
                r = region.half[np.ix_(rows, others)] + region.half[np.ix_(others, rows)].T
                signs = [region.sign[part] * source._sign[part] for part in (snps, targets)]
                squares[slot][: len(rows), columns] = r * np.outer(*signs)

    def with_coskewness(self, partner: int, squares: Squares, slots: NDArray) -> None:
        self.correlations([partner], squares, slots[:1])
        skewness, snps = self._source._skewness[self._snps], self._source.tiling.span(partner)
        r, v = (squares[slot, : snps.stop - snps.start, : len(skewness)] for slot in slots)
        np.multiply(r, skewness, out=v)
