"""LD from imputed dosages, as dense products in float64."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ldscope.ld.moments import SnpMoments, centre, reciprocal
from ldscope.ld.source import ROUNDING, TILE, Squares, Tiling
from ldscope.ld.threads import TileCache

ReadDosages = Callable[[NDArray], NDArray[np.float32]]  # file rows to (SNPs, individuals in use)


class DosageLD:
    """An `LDSource` for the given rows of a genotype file. r is defined as in `HardCallLD`."""

    def __init__(
        self,
        read: ReadDosages,
        rows: NDArray,
        moments: SnpMoments,
        scale: NDArray[np.float64],
        tile_snps: int = TILE,
        cache_bytes: float = np.inf,
    ) -> None:
        self.read: Callable[[slice], NDArray[np.float32]] = lambda snps: read(rows[snps])
        self.tiling = Tiling(len(rows), tile_snps)
        self.n_samples, self.constant = moments.n_samples, moments.variance == 0
        self.scale = np.where(self.constant, 0, scale)
        self.pearson = np.copysign(reciprocal(np.sqrt(moments.variance)), scale)
        self._tiles = TileCache[NDArray](cache_bytes)

    def targets(self, tile: int) -> "_DosageTargets":
        return _DosageTargets(self, tile)

    def release(self, tile: int) -> None:
        self._tiles.release(tile)

    def _centred(self, tile: int) -> NDArray[np.float64]:
        return self._tiles.get([tile], lambda t: centre(self.read(self.tiling.span(t)))[0])[0]


class _DosageTargets:
    def __init__(self, source: DosageLD, tile: int) -> None:
        self._source, self._tile, self._centred = source, tile, source._centred(tile)

    def correlations(self, partners: Sequence[int], squares: Squares, slots: NDArray) -> None:
        source, snps = self._source, self._source.tiling.span(self._tile)
        self._fill(self._centred, source.scale[snps], source.scale, partners, squares, slots)
        if self._tile in partners:
            constant = np.flatnonzero(source.constant[snps])
            squares[slots[partners.index(self._tile)], constant, constant] = 1

    def with_coskewness(self, partner: int, squares: Squares, slots: NDArray) -> None:
        self.correlations([partner], squares, slots[:1])
        pearson = self._source.pearson
        scale = pearson[self._source.tiling.span(self._tile)] ** 2
        self._fill(self._centred**2, scale, pearson, [partner], squares, slots[1:])

    def _fill(
        self,
        targets: NDArray,
        target_scale: NDArray,
        scale: NDArray,
        partners: Sequence[int],
        squares: Squares,
        slots: NDArray,
    ) -> None:
        source = self._source
        for partner, slot in zip(partners, slots, strict=True):
            rows = self._centred if partner == self._tile else source._centred(partner)
            factor = np.outer(scale[source.tiling.span(partner)], target_scale / source.n_samples)
            products = rows @ targets.T * factor
            products[np.abs(products) < ROUNDING] = 0
            squares[slot, : len(rows), : len(targets)] = products
