"""A run's hard calls as planes, a tile at a time."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ldscope.ld import bitplanes
from ldscope.ld.bitplanes import Plane
from ldscope.ld.source import TILE, Tiling

_PAGE_BYTES = 1 << 20  # small tiles are read and decoded this much at a time
KEPT_BYTES = 16 << 20  # so that a narrow window's tiles are decoded once, for all their uses


class DecodedCalls:
    """`read` gives a stretch of the run in PLINK's packing. `missing` counts each SNP's gaps."""

    def __init__(
        self,
        read: Callable[[slice], NDArray[np.uint8]],
        mask: Plane,
        a1_is_minor: NDArray[np.bool_],
        missing: NDArray,
        tiling: Tiling,
    ) -> None:
        self._missing, self._tiling = missing, tiling
        tile_bytes = TILE * mask.nbytes * (1 + bool(missing.any()))
        page_tiles = max(1, _PAGE_BYTES // tile_bytes)
        self._pages = pages = Tiling(tiling.n_snps, page_tiles * tiling.size)

        @lru_cache(KEPT_BYTES // (page_tiles * tile_bytes))
        def decode(page: int) -> tuple[Plane, Plane]:
            snps = pages.span(page)
            calls = bitplanes.to_plane(read(snps), mask)
            gaps = np.empty((len(calls) if missing[snps].any() else 0, len(mask)), np.uint64)
            bitplanes.recode(calls, mask, a1_is_minor[snps], gaps)
            return calls, gaps

        self._decode = decode

    def __getitem__(self, tile: int) -> tuple[Plane, Plane]:
        """The unary minor-allele counts, and the missing calls (no rows if there are none)."""
        snps = self._tiling.span(tile)
        page, first = divmod(snps.start, self._pages.size)
        calls, gaps = self._decode(page)
        rows = slice(first, first + snps.stop - snps.start)
        return calls[rows], gaps[rows] if len(gaps) and self._missing[snps].any() else gaps[:0]
