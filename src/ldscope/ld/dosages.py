"""LD from imputed dosages, as dense products in float64."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.ld.moments import Moments, centre, reciprocal
from ldscope.ld.source import ROUNDING, TILE, Squares, Tiling
from ldscope.ld.threads import TileCache

ReadDosages = Callable[[NDArray], NDArray[np.float32]]  # file rows to (SNPs, people in use)


@dataclass(frozen=True)
class DosageRecipe:
    """All that another kernel needs to give a `DosageLD`'s r and V."""

    read: Callable[[slice], NDArray[np.float32]]  # a stretch of the run
    n_samples: int
    scale: NDArray[np.float64]
    pearson: NDArray[np.float64]
    constant: NDArray[np.bool_]


class DosageLD:
    """An `LDSource` for the given rows of a genotype file. r is defined as in `HardCallLD`."""

    def __init__(
        self,
        read: ReadDosages,
        rows: NDArray,
        moments: Moments,
        scale: NDArray[np.float64],
        tile_snps: int = TILE,
        cache_bytes: float = np.inf,
    ) -> None:
        self._read, self._rows, self.tiling = read, rows, Tiling(len(rows), tile_snps)
        self._n_samples, self._constant = moments.n_samples, moments.variance == 0
        self._scale = np.where(self._constant, 0, scale)
        self._pearson = np.copysign(reciprocal(np.sqrt(moments.variance)), scale)
        self._tiles = TileCache[NDArray](cache_bytes)

    def targets(self, tile: int) -> "_Targets":
        return _Targets(self, tile)

    def recipe(self) -> DosageRecipe:
        def read(snps: slice) -> NDArray[np.float32]:
            return self._read(self._rows[snps])

        return DosageRecipe(read, self._n_samples, self._scale, self._pearson, self._constant)

    def release(self, tile: int) -> None:
        self._tiles.release(tile)

    def _centred(self, tile: int) -> NDArray[np.float64]:
        return self._tiles.get(
            [tile], lambda t: centre(self._read(self._rows[self.tiling.span(t)]))[0]
        )[0]


class _Targets:
    def __init__(self, source: DosageLD, tile: int) -> None:
        self._source, self._tile, self._centred = source, tile, source._centred(tile)

    def correlations(self, partners: Sequence[int], squares: Squares, slots: NDArray) -> None:
        source, snps = self._source, self._source.tiling.span(self._tile)
        self._fill(self._centred, source._scale[snps], source._scale, partners, squares, slots)
        if self._tile in partners:
            constant = np.flatnonzero(source._constant[snps])
            squares[slots[partners.index(self._tile)], constant, constant] = 1

    def with_coskewness(self, partner: int, squares: Squares, slots: NDArray) -> None:
        self.correlations([partner], squares, slots[:1])
        pearson = self._source._pearson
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
            factor = np.outer(scale[source.tiling.span(partner)], target_scale / source._n_samples)
            products = rows @ targets.T * factor
            products[np.abs(products) < ROUNDING] = 0
            squares[slot, : len(rows), : len(targets)] = products
