"""Count a shard's work, price it, and cut chromosomes into shards of like cost.

Prices are whole nanoseconds of a nominal core. They depend on the panel and the model alone, so
every machine cuts the same shards. A dry run replaces them with prices that it measures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import ceil

import numpy as np
from numpy.typing import NDArray

from ldscope.model.window import Bounds

_UNSEEN_PAIRS = 8  # a SNP: those of lists, and the fold's own overhead
# Product moments sample one in this many of a wide window's SNPs, over which noise adds up.
SAMPLED_ONE_IN = 24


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
    reach = (rule_stops - np.arange(len(rule_stops))).clip(0) + _UNSEEN_PAIRS
    return np.add.reduceat(reach.astype(np.int64), np.arange(0, len(reach), tile_snps))


def tile_windows(bounds: Bounds, n_snps: int, tile_snps: int) -> NDArray[np.int64]:
    """(2, tiles): each tile's first partner tile, and one past its last."""
    first = np.arange(0, bounds.shape[1], tile_snps)
    last = np.minimum(first + tile_snps, bounds.shape[1]) - 1
    limits = np.array([bounds[0, first], bounds[1, last]], np.int64).clip(0, n_snps)
    return np.array([limits[0] // tile_snps, -(-limits[1] // tile_snps)])


def count_work(
    windows: NDArray, first_tile: int, loads: NDArray, tile_snps: int, sample: int, reach: int
) -> Work:
    """A shard's work. `windows` are its tiles', and `loads` those of every tile of its run.

    A square is computed once if both its tiles are the shard's and at most `reach` apart.
    """
    tiles, widths = first_tile + np.arange(windows.shape[1]), windows[1] - windows[0]
    inherited = (tiles - np.maximum(windows[0], first_tile)).clip(0, reach)
    visits = np.diff(np.append(0, np.cumsum(loads))[windows], axis=0)
    wide = widths * tile_snps
    sampled = np.minimum(wide, tile_snps + np.maximum(sample, wide // SAMPLED_ONE_IN))
    amounts = (widths - inherited, widths, visits, sampled)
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
    [[0, 4, 5], [0, 1]]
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
