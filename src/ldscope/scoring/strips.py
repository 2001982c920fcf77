"""Walk along a shard, a tile of targets at a time, and hand its LD to the folds.

Each unordered pair of tiles is computed once, by the earlier tile. Single-SNP scores take a few
squares at a time, while they are in cache, and fold them both ways. Directional scores need a
tile's whole window at once, so for them the earlier tile also leaves the transposed square to the
later one. Threads take consecutive tiles, so that square is nearly always waiting.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ldscope.ld.source import TILE, LDSource, Targets
from ldscope.ld.threads import in_flight, ordered_map
from ldscope.scoring.cost import lap
from ldscope.scoring.interaction_scores import InteractionScores
from ldscope.scoring.pair_scores import PairScores
from ldscope.scoring.product_moments import ProductMoments
from ldscope.scoring.settings import Tuning
from ldscope.scoring.snp_scores import SnpScores
from ldscope.scoring.tiles import ShardWindows, Strip, transpose
from ldscope.simd import aligned

BATCH = 4  # squares computed and folded at a time


@dataclass(frozen=True)
class Folds:
    """The kinds of score that one walk over the LD adds up."""

    singles: SnpScores
    pairs: PairScores | None
    interactions: InteractionScores | None
    products: ProductMoments | None = None  # only beside `pairs`


@dataclass
class _TileTask:
    """A tile of targets. Ranges and keys are partner tiles."""

    tile: int
    window: range
    neighbours: range  # for the interaction scores
    computed: list[int] = field(default_factory=list)
    mutual: set[int] = field(default_factory=set)  # later tiles that need these targets too
    slots: dict[int, int] = field(default_factory=dict)
    neighbour_slots: dict[int, list[int]] = field(default_factory=dict)  # for r and for V
    transposed_slots: dict[int, int] = field(default_factory=dict)  # filled for later tiles
    awaited: list[Future] = field(default_factory=list)  # earlier tiles' `transposes_ready`
    transposes_ready: Future = field(default_factory=Future)


class Walk:
    """The walk over a shard's tiles on the CPU, which computes each square of LD and folds it."""

    def __init__(
        self, source: LDSource, windows: ShardWindows, folds: Folds, tuning: Tuning
    ) -> None:
        self._source, self._windows, self._folds = source, windows, folds
        near = folds.interactions.windows if folds.interactions else None
        self._tasks = {
            tile: _TileTask(
                tile, windows.partner_tiles(tile), near.partner_tiles(tile) if near else range(0)
            )
            for tile in windows.tiles
        }
        self._assign_squares(tuning.reach)

    def run(self, threads: int) -> Iterator[int]:
        """Fold every tile, yielding the number of SNPs in each as it is finished."""
        tasks = self._tasks.values()
        last_use = {p: task.tile for task in tasks for p in (*task.computed, *task.neighbours)}
        finished_with = defaultdict(list)
        for partner, tile in last_use.items():
            finished_with[tile].append(partner)

        reach = max(max(task.mutual, default=task.tile) - task.tile for task in tasks)
        self._folds.singles.reserve(in_flight(threads), reach)
        held = max(len(task.window) for task in tasks) if self._folds.pairs else BATCH
        capacity = in_flight(threads) * (held + 2 * max(len(task.neighbours) for task in tasks))
        capacity += reach * (reach + 1) // 2 if self._folds.pairs else 0
        self._squares = aligned((capacity, TILE, TILE), np.float64)
        self._free = list(range(capacity))[::-1]  # a stack: unused squares are never paged in

        for task in ordered_map(self._fold, map(self._give_slots, tasks), threads):
            self._free += set(task.slots.values()).union(*task.neighbour_slots.values())
            for partner in finished_with[task.tile]:
                self._source.release(partner)
            self._folds.singles.finish(task.tile)
            task.slots.clear()
            yield len(self._windows.targets(task.tile))

    def _assign_squares(self, reach: int) -> None:
        """Leave each square that two tiles need to the earlier one, if they are within reach."""
        for tile, task in self._tasks.items():
            for partner in task.window:
                other = self._tasks.get(partner)
                if other is not None and tile in other.mutual:
                    task.awaited.append(other.transposes_ready)
                    continue
                task.computed.append(partner)
                if other is not None and tile < partner <= tile + reach and tile in other.window:
                    task.mutual.add(partner)

    def _give_slots(self, task: _TileTask) -> _TileTask:
        near = task.neighbour_slots = {
            p: [self._free.pop(), self._free.pop()] for p in task.neighbours
        }
        task.slots |= {p: near[p][0] for p in task.computed if p in near}
        others = [partner for partner in task.computed if partner not in near]
        if self._folds.pairs is None:
            batch = [self._free.pop() for _ in others[:BATCH]]
            task.slots |= {p: batch[i % BATCH] for i, p in enumerate(others)}
            return task
        task.slots |= {partner: self._free.pop() for partner in others}
        for later in task.mutual:
            task.transposed_slots[later] = self._tasks[later].slots[task.tile] = self._free.pop()
        return task

    def _fold(self, task: _TileTask) -> _TileTask:
        try:
            targets = self._source.targets(task.tile)
            if self._folds.interactions is not None:
                self._fold_neighbours(task, targets, self._folds.interactions)
            for first in range(0, len(task.computed), BATCH):
                self._fold_batch(task, targets, task.computed[first : first + BATCH])
        except BaseException as error:
            task.transposes_ready.set_exception(error)
            raise
        task.transposes_ready.set_result(None)
        if self._folds.pairs is not None:
            for earlier in task.awaited:
                earlier.result()
            strip = self._strip(task.window, [task.slots[p] for p in task.window])
            if self._folds.products is not None:
                with lap("sampled"):
                    self._folds.products.fold(task.tile, strip)
            with lap("pair_visits"):
                self._folds.pairs.fold(task.tile, strip)  # last, as it overwrites the strip
        return task

    def _fold_neighbours(
        self, task: _TileTask, targets: Targets, scores: InteractionScores
    ) -> None:
        for partner, slots in task.neighbour_slots.items():
            targets.with_coskewness(partner, self._squares, _array(slots))
        r, v = (
            self._strip(task.neighbours, s)
            for s in zip(*task.neighbour_slots.values(), strict=True)
        )
        scores.fold(task.tile, v, r)

    def _fold_batch(self, task: _TileTask, targets: Targets, partners: list[int]) -> None:
        slots = _array([task.slots[partner] for partner in partners])
        if new := [partner for partner in partners if partner not in task.neighbours]:
            first = self._is_first(task, partners)
            with lap("preparing" if first else "computed", len(new)):
                targets.correlations(new, self._squares, _array([task.slots[p] for p in new]))
        both_ways = np.array([partner in task.mutual for partner in partners])
        with lap("folded"):
            self._folds.singles.fold(task.tile, _array(partners), both_ways, self._squares, slots)
            if task.transposed_slots:
                copies = _array([task.transposed_slots[p] for p in partners if p in task.mutual])
                transpose(self._squares, slots[both_ways], copies)

    def _is_first(self, task: _TileTask, partners: list[int]) -> bool:
        """Whether a batch also prepares its targets or, in the first tile, its partners."""
        return partners[0] == task.computed[0] or task.tile == self._windows.tiles[0]

    def _strip(self, partners: range, slots: Sequence[int]) -> Strip:
        size = self._windows.tile_snps
        return Strip(self._squares, _array(slots), partners.start * size, size)


def _array(numbers: Sequence[int]) -> NDArray[np.int64]:
    return np.array(numbers, np.int64)
