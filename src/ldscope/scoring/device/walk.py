"""Walk along a shard on the device, a block of up to 16 tiles of targets at a time.

A block computes its LD with itself and the SNPs after it, and leaves that to later blocks, which
transpose it. So each pair of blocks is computed once, unless the cache is full.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from numpy.typing import NDArray
from torch import Tensor

from ldscope.ld.threads import ordered_map
from ldscope.model.pairset import WORD, PairSet
from ldscope.model.window import Bounds
from ldscope.scoring.device.folds import (
    Block,
    DeviceInteractionScores,
    DevicePairScores,
    DeviceSnpScores,
    host_folds,
    outside,
)
from ldscope.scoring.device.source import DeviceLD
from ldscope.scoring.device.tensors import length, pieces, rounded_up, within
from ldscope.scoring.strips import Folds
from ldscope.scoring.tiles import ShardWindows

_FEWEST_TILES, _MOST_TILES = 4, 16  # in a block
_BLOCKS_PER_WINDOW = 12  # narrower blocks compute less beyond the windows' edges


class DeviceWalk:
    """The walk over a shard on a device. It leaves the same values in `folds` as `Walk` does."""

    def __init__(self, source: DeviceLD, windows: ShardWindows, folds: Folds, bias: float) -> None:
        self._source, self._windows, self._folds, self._bias = source, windows, folds, bias
        self._reaches = [windows, *([folds.interactions.windows] if folds.interactions else [])]
        self._waiting: list[tuple[slice, Tensor]] = []  # targets, and their r with later SNPs

    def run(
        self, slabs: Iterable[NDArray], pairs: PairSet | None, bounds: Bounds, threads: int
    ) -> Iterator[int]:
        """Fold every block, yielding the number of SNPs in each as it is queued."""
        device, own, folds = self._source.device, self._windows.own, self._folds
        singles, limits = DeviceSnpScores(device, slabs, own, self._bias), device.up(bounds)
        near = (
            DeviceInteractionScores(self._source, folds.interactions)
            if folds.interactions
            else None
        )
        paired = (
            DevicePairScores(device, pairs, len(folds.pairs.values), own)
            if pairs and folds.pairs
            else None
        )

        def queue_blocks() -> Iterator[Callable[[], int | None]]:
            """Yields what is left for the host to do."""
            for targets in pieces(own, self._block_snps()):
                block, size = self._block(targets), self._windows.tile_snps
                if folds.products:
                    yield from host_folds(device, block, folds.products, size, self._bias)
                if near:
                    near.fold(block)
                snps = device.numbers(block.partners)
                beyond = outside(limits[:, within(targets, own.start)], snps)
                singles.fold(block, beyond)
                if paired:
                    block.unpadded.masked_fill_(beyond, 0)
                    paired.fold(block)
                yield partial(length, targets)

        yield from filter(None, ordered_map(lambda call: call(), queue_blocks(), threads))
        folds.singles.values[:] = device.down(singles.sums)
        if paired and folds.pairs:
            folds.pairs.values += 2 * (1 + self._bias) * device.down(paired.sums)
        if near and folds.interactions:
            folds.interactions.values[:], folds.interactions.local[:] = map(device.down, near.sums)

    def _block_snps(self) -> int:
        size = self._windows.tile_snps
        width = max(len(w.partner_tiles(tile)) for w in self._reaches for tile in w.tiles)
        wanted = min(max(width // _BLOCKS_PER_WINDOW, _FEWEST_TILES), _MOST_TILES)
        fitting = self._source.device.work_bytes // (8 * (width + wanted) * size**2)
        return size * max(1, min(wanted, fitting, self._source.genotypes.most_snps // size))

    def _partners(self, targets: slice) -> slice:
        """The targets' windows, and the later tiles whose windows hold any of the targets."""
        size, last = self._windows.tile_snps, targets.stop - 1
        first = min(w.partner_tiles(targets.start // size).start for w in self._reaches) * size
        stop = max(
            max(w.partner_tiles(last // size).stop * size, int(w.holders[last, 1]))
            for w in self._reaches
        )
        return slice(first // WORD * WORD, min(rounded_up(stop, size), self._windows.n_snps))

    def _block(self, targets: slice) -> Block:
        source, partners = self._source, self._partners(targets)
        shape = (
            rounded_up(length(partners), WORD),
            rounded_up(length(targets), self._windows.tile_snps),
        )
        block = Block(partners, targets, source.device.zeros(*shape))
        r, origin, done = block.unpadded, partners.start, partners.start

        def compute(snps: slice) -> None:
            if length(snps) > 0:
                source.correlations(snps, targets, r[within(snps, origin)])

        for earlier, later_r in self._waiting:
            compute(slice(done, earlier.start))
            if (first := max(earlier.start, origin)) < earlier.stop:
                shared = later_r[within(targets, earlier.stop), first - earlier.start :]
                r[first - origin : earlier.stop - origin, : len(shared)] = shared.T
                done = earlier.stop
        compute(slice(done, partners.stop))

        waiting = [(snps, m) for snps, m in self._waiting if snps.stop + len(m) > targets.stop]
        later_r = r[targets.stop - origin : self._windows.own.stop - origin]
        if 8 * (later_r.numel() + sum(m.numel() for _, m in waiting)) <= source.device.cache_bytes:
            waiting.append((targets, later_r.clone()))
        self._waiting = waiting
        return block
