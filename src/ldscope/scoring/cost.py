"""Count and time a shard's work, cut shards of equal cost, and share them among array jobs.

Prices are whole nanoseconds of a nominal core. They depend on the panel and the model alone, so
every machine cuts the same shards. A dry run replaces them with prices that it measures.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from math import ceil
from time import thread_time

import numpy as np
from numpy.typing import NDArray

from ldscope.errors import InputError

_UNCOUNTED_PAIRS = 8  # a SNP: those of lists, and the fold's own overhead
# Product moments sample one in this many of a wide window's SNPs, over which noise adds up.
SAMPLED_ONE_IN = 24
Laps = dict[str, list[tuple[float, int]]]  # for each step: CPU seconds, and the units of work
_laps = ContextVar[Laps | None]("laps", default=None)


@dataclass(frozen=True)
class Work:
    """Amounts of each kind of work, or the price of one unit of each."""

    run_tiles: float = 0  # read and prepared as partners
    own_tiles: float = 0  # prepared as targets, and written
    computed: float = 0  # squares of LD
    folded: float = 0  # squares folded into single-SNP scores, in one direction
    pair_visits: float = 0  # the `pair_loads` in each own tile's window
    sampled: float = 0  # SNPs that the product moments take from each own tile's window

    def at(self, prices: "Work") -> float:
        return sum(getattr(self, f.name) * getattr(prices, f.name) for f in fields(self))


def nominal_prices(n_samples: int, n_snp_terms: int, n_pair_terms: int) -> Work:
    """Nanoseconds, for hard calls."""
    return Work(
        run_tiles=200 * n_samples + 10_000 * n_snp_terms + 40_000 * n_pair_terms + 100_000,
        own_tiles=100 * n_samples + 10_000 * (n_snp_terms + n_pair_terms) + 200_000,
        computed=12 * n_samples + 20_000,
        folded=500 * n_snp_terms + 10_000,
        pair_visits=(4 + n_pair_terms // 16) if n_pair_terms else 0,
        sampled=50 * n_pair_terms,
    )


def pair_loads(rule_stops: NDArray, tile_snps: int) -> NDArray[np.int64]:
    """For each tile, a stand-in for its pairs: the SNPs that lie within reach of a pair rule."""
    reach = (rule_stops - np.arange(len(rule_stops))).clip(0) + _UNCOUNTED_PAIRS
    return np.add.reduceat(reach.astype(np.int64), np.arange(0, len(reach), tile_snps))


def count_work(
    windows: NDArray, first_tile: int, loads: NDArray, tile_snps: int, sample: int, reach: int
) -> Work:
    """A shard's work. `windows` are its tiles', and `loads` those of every tile of its run.

    A square is computed once if both its tiles are the shard's and at most `reach` apart.
    """
    tiles, widths = first_tile + np.arange(windows.shape[1]), windows[1] - windows[0]
    transposed = (tiles - np.maximum(windows[0], first_tile)).clip(0, reach)
    visits = np.diff(np.append(0, np.cumsum(loads))[windows], axis=0)
    wide = widths * tile_snps
    sampled = np.minimum(wide, tile_snps + np.maximum(sample, wide // SAMPLED_ONE_IN))
    amounts = (widths - transposed, widths, visits, sampled)
    return Work(len(loads), len(tiles), *(int(amount.sum()) for amount in amounts))


def tile_costs(windows: NDArray, loads: NDArray, prices: Work) -> NDArray[np.int64]:
    """The cost of each tile of a chromosome, were it far from its shard's edges."""
    widths = windows[1] - windows[0]
    visits = np.diff(np.append(0, np.cumsum(loads))[windows], axis=0)[0]
    work = Work(1, 1, (widths + 1) // 2, widths, visits)
    return np.asarray(work.at(prices), np.int64)


def balanced_edges(costs: Sequence[NDArray[np.int64]], shard_tiles: float) -> list[list[int]]:
    """Each chromosome's edges, in tiles, of shards that cost at most `shard_tiles` mean tiles.

    >>> balanced_edges([np.array([1, 1, 1, 1, 4]), np.array([2])], 3)
    [[0, 3, 5], [0, 1]]
    """
    target = shard_tiles * sum(int(cost.sum()) for cost in costs) / sum(map(len, costs))
    edges = []
    for cost in costs:
        middles = np.cumsum(cost) - cost // 2
        total = int(cost.sum())
        n_shards = min(len(cost), ceil(total / target))
        inner = np.searchsorted(middles, [i * total // n_shards for i in range(1, n_shards)])
        edges.append(sorted({0, *inner.tolist(), len(cost)}))
    return edges


@dataclass(frozen=True)
class Share:
    """Job `number`, from 1, of `count`."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Share":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(
                f"Cannot read --shard {text!r}. Give I/N for job I of N, such as 3/100. "
                "Jobs count from 1 to N."
            )
        return cls(int(match[1]), int(match[2]))

    def of(self, costs: Sequence[float]) -> list[int]:
        """This job's items. The dearest go first, each to the job that has least so far.

        >>> [Share(number, 2).of([3, 9, 4, 2]) for number in (1, 2)]
        [[1], [0, 2, 3]]
        """
        loads = [(0.0, 0, job) for job in range(1, min(self.count, len(costs)) + 1)]
        own = []
        for item in sorted(range(len(costs)), key=lambda item: -costs[item]):
            load, n_items, job = loads[0]
            heapq.heapreplace(loads, (load + costs[item], n_items + 1, job))
            if job == self.number:
                own.append(item)
        return sorted(own)


@contextmanager
def recording_laps() -> Iterator[Laps]:
    """Collect the laps of this thread."""
    laps: Laps = defaultdict(list)
    token = _laps.set(laps)
    try:
        yield laps
    finally:
        _laps.reset(token)


@contextmanager
def lap(step: str, units: int = 1) -> Iterator[None]:
    """Time one step of the walk over tiles, if a dry run is recording."""
    if (laps := _laps.get()) is None:
        yield
        return
    start = thread_time()
    yield
    laps[step].append((thread_time() - start, units))
