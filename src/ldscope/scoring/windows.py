"""Windows as the walk over tiles sees them."""

import numpy as np

from ldscope.model.window import Bounds


def chunk_rounded(bounds: Bounds, chunk: int) -> Bounds:
    """The wider windows of ldsc, which works through `chunk` SNPs at a time.

    A chunk reaches back to the start of the chunk in which its first SNP's window begins, and a
    pair that counts for the later SNP counts for the earlier one too.
    """
    snp = np.arange(bounds.shape[1])
    first = bounds[0, snp // chunk * chunk].astype(np.int64) // chunk * chunk
    return np.array([first, np.cumsum(np.bincount(first, minlength=len(snp)))], np.int32)


class ShardWindows:
    """The windows of a shard's SNPs, the targets, within a run of SNPs that is cut into tiles."""

    def __init__(self, bounds: Bounds, own: slice, n_snps: int, tile_snps: int) -> None:
        self._bounds, self.own, self.n_snps, self.tile_snps = bounds, own, n_snps, tile_snps
        self.n_targets = own.stop - own.start
        self.tiles = self._tiles(own.start, own.stop)
        # For each SNP of the run: the first target whose window holds it, and one past the last.
        counts = [np.bincount(limit, minlength=n_snps + 1)[:-1] for limit in bounds[::-1]]
        self.holders = own.start + np.cumsum(np.column_stack(counts), axis=0)

    def targets(self, tile: int) -> range:
        """A tile's SNPs, counted from the shard's first."""
        first = tile * self.tile_snps - self.own.start
        return range(first, min(first + self.tile_snps, self.n_targets))

    def partner_tiles(self, tile: int) -> range:
        targets = self.targets(tile)
        return self._tiles(int(self._bounds[0, targets[0]]), int(self._bounds[1, targets[-1]]))

    def _tiles(self, first: int, stop: int) -> range:
        return range(max(first, 0) // self.tile_snps, -(-min(stop, self.n_snps) // self.tile_snps))
