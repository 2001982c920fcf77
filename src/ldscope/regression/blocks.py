"""Cut rows into jackknife blocks. Block b holds the rows from `edges[b]` up to `edges[b + 1]`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray


def equal_edges(n_rows: int, n_blocks: int) -> NDArray[np.int64]:
    """Blocks that differ by at most one row, and no more blocks than rows."""
    return np.floor(np.linspace(0, n_rows, min(n_blocks, n_rows) + 1)).astype(np.int64)


def run_edges(group_sizes: Sequence[int], target: int) -> NDArray[np.int64]:
    """Runs of ceil(rows / target) + 1 rows that start afresh in each group.

    >>> run_edges([13, 7], target=5).tolist()
    [0, 5, 10, 13, 18, 20]
    """
    bounds = np.cumsum([0, *group_sizes])
    run = -(-bounds[-1] // target) + 1
    return np.concatenate([*(np.arange(*group, run) for group in pairwise(bounds)), bounds[-1:]])


def spread_edges(edges: NDArray[np.int64], kept: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Turn edges among the kept rows into edges among all rows."""
    return np.concatenate([[0], np.flatnonzero(kept)[edges[1:-1]], [len(kept)]])


def block_edges(kept: NDArray[np.bool_], n_blocks: int) -> NDArray[np.int64]:
    """Edges among all rows, of blocks with equal numbers of kept rows."""
    return spread_edges(equal_edges(int(np.count_nonzero(kept)), n_blocks), kept)


def kept_per_block(edges: NDArray[np.int64], kept: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.array([np.count_nonzero(kept[start:stop]) for start, stop in pairwise(edges)])
