"""The delete-a-block jackknife, for blocks of any sizes (Busing et al. 1999), and ways to cut them.

Block b holds the rows from `edges[b]` up to `edges[b + 1]`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Jackknife:
    """Errors from replicates: arrays whose row 0 is the estimate t, and row b is t_b without b.

    Block b of B holds the share 1/h_b of the data. Then

        t_J = t + sum_b (1 - 1/h_b) (t - t_b)
        variance = (1/B) sum_b [t + (h_b - 1) (t - t_b) - t_J]^2 / (h_b - 1)

    With equal shares this is the ordinary jackknife.
    """

    sizes: NDArray[np.int64]
    weighted: bool = True  # if not, blocks count as equal whatever their sizes
    degrees: int | None = None  # of the t that tests use: None for the normal, and 0 for no test

    @classmethod
    def equal(cls, replicates: NDArray) -> "Jackknife":
        """The ordinary jackknife, with as many blocks as these replicates have."""
        return cls(np.ones(len(replicates) - 1, np.int64))

    def covariance(self, replicates: NDArray) -> NDArray[np.float64]:
        """(B - 1) / B sum_b (t_b - mean)(t_b - mean)', for blocks that count as equal."""
        spread = replicates[1:] - replicates[1:].mean(axis=0)
        return spread.T @ spread * (1 - 1 / len(spread))

    def corrected(self, replicates: NDArray) -> NDArray[np.float64]:
        """t_J, the estimate less the jackknife's estimate of its bias."""
        return replicates[0] + self._correction(replicates)

    def se(self, replicates: NDArray) -> NDArray[np.float64]:
        others = self._others_per_block
        spread = (replicates[0] - replicates[1:]).T * others
        spread -= self._correction(replicates)[..., None]
        return np.sqrt(np.mean(spread**2 / others, axis=-1))

    def _correction(self, replicates: NDArray) -> NDArray[np.float64]:
        others = self._others_per_block
        return (others / (others + 1)) @ (replicates[0] - replicates[1:])

    @property
    def _others_per_block(self) -> NDArray[np.float64]:
        """h_b - 1."""
        sizes = self.sizes if self.weighted else np.ones(len(self.sizes))
        return sizes.sum() / sizes - 1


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
