"""A shard in tiles: each tile's window, and the strips of LD squares that cover it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import inline, kernel
from ldscope.ld.source import TILE, Squares
from ldscope.model.window import Bounds
from ldscope.simd import interleave, load, store

BLOCK = 8  # transposed in registers


class ShardWindows:
    """The windows of a shard's SNPs, the targets, within a run of SNPs that is cut into tiles."""

    def __init__(self, bounds: Bounds, own: slice, n_snps: int, tile_snps: int) -> None:
        self.own, self.n_snps, self.tile_snps = own, n_snps, tile_snps
        self.n_targets = own.stop - own.start
        self.tiles = range(own.start // tile_snps, -(-own.stop // tile_snps))
        self._partners = list(map(range, *tile_windows(bounds, n_snps, tile_snps).tolist()))
        # For each SNP of the run: the first target whose window holds it, and one past the last.
        counts = [np.bincount(limit, minlength=n_snps + 1)[:-1] for limit in bounds[::-1]]
        self.holders = own.start + np.cumsum(np.column_stack(counts), axis=0)

    def targets(self, tile: int) -> range:
        """A tile's SNPs, counted from the shard's first."""
        first = tile * self.tile_snps - self.own.start
        return range(first, min(first + self.tile_snps, self.n_targets))

    def partner_tiles(self, tile: int) -> range:
        return self._partners[tile - self.tiles.start]


@dataclass(frozen=True)
class Strip:
    """A tile of targets against consecutive partner tiles. SNPs are numbered within the run."""

    squares: Squares
    slots: NDArray[np.int64]  # the square of each partner tile
    first_snp: int
    tile_snps: int

    def rows(self) -> NDArray[np.int64]:
        """Where each partner's row starts in the flattened squares, from `first_snp` on."""
        return ((self.slots[:, None] * TILE + np.arange(self.tile_snps)) * TILE).ravel()


@inline
def _shuffle(rows: tuple) -> tuple:
    """One of the three perfect shuffles that transpose eight vectors of eight."""
    a, b = interleave(rows[0], rows[4])
    c, d = interleave(rows[1], rows[5])
    e, f = interleave(rows[2], rows[6])
    g, h = interleave(rows[3], rows[7])
    return a, b, c, d, e, f, g, h


@inline
def load_transposed(squares: Squares, corner: int) -> tuple:
    """The columns of the BLOCK x BLOCK values at a flat offset."""
    rows = (
        load(squares, corner, BLOCK),
        load(squares, corner + TILE, BLOCK),
        load(squares, corner + 2 * TILE, BLOCK),
        load(squares, corner + 3 * TILE, BLOCK),
        load(squares, corner + 4 * TILE, BLOCK),
        load(squares, corner + 5 * TILE, BLOCK),
        load(squares, corner + 6 * TILE, BLOCK),
        load(squares, corner + 7 * TILE, BLOCK),
    )
    return _shuffle(_shuffle(_shuffle(rows)))


@kernel
def transpose(squares: Squares, originals: NDArray, copies: NDArray) -> None:
    """squares[copies[i]] = squares[originals[i]].T"""
    for i in range(len(originals)):
        for column in range(0, TILE, BLOCK):
            for row in range(0, TILE, BLOCK):
                block = load_transposed(squares, (originals[i] * TILE + row) * TILE + column)
                for j in range(BLOCK):
                    store(squares, (copies[i] * TILE + column + j) * TILE + row, block[j])


def tile_windows(bounds: Bounds, n_snps: int, tile_snps: int) -> NDArray[np.int64]:
    """(2, tiles): each tile's first partner tile, and one past its last."""
    first = np.arange(0, bounds.shape[1], tile_snps)
    last = np.minimum(first + tile_snps, bounds.shape[1]) - 1
    limits = np.array([bounds[0, first], bounds[1, last]], np.int64).clip(0, n_snps)
    return np.array([limits[0] // tile_snps, -(-limits[1] // tile_snps)])
