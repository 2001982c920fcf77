"""The jackknife blocks of a fit.

Blocks are cut on the scores' SNPs, so block k is one stretch of genome for every trait, pair and
analysis, and any contrast of their delete values has a valid error. A block in which a trait has no
SNP leaves its estimate as it is. The reference programs cut each trait's own SNPs instead.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ldscope import thresholds as limits
from ldscope.arrays import Mask
from ldscope.engine.scores import ScoreSet
from ldscope.regression.jackknife import (
    Jackknife,
    block_edges,
    equal_edges,
    kept_per_block,
    run_edges,
    spread_edges,
)


@dataclass(frozen=True)
class Blocks:
    """One regression's blocks. Block b holds the rows from `edges[b]` up to `edges[b + 1]`."""

    edges: NDArray[np.int64]
    jackknife: Jackknife
    shared: bool

    @classmethod
    def own(cls, used: Mask, count: int) -> "Blocks":
        """Blocks with equal numbers of the SNPs that are `used`, as in ldsc."""
        edges = block_edges(used, count)
        return cls(edges, Jackknife(kept_per_block(edges, used), weighted=False), shared=False)

    @property
    def n_filled(self) -> int:
        return int(np.count_nonzero(self.jackknife.sizes))

    def on(self, used: Mask) -> "Blocks":
        """As many blocks for other SNPs: the same ones, if they are shared."""
        return self if self.shared else Blocks.own(used, len(self.edges) - 1)

    def record(self) -> dict[str, object]:
        return {
            "blocks": "shared" if self.shared else "own",
            "jackknife": "weighted" if self.jackknife.weighted else "equal",
            "block_sizes": self.jackknife.sizes.tolist(),
        }


class BlockRule:
    """Gives any regression on some scores its blocks."""

    def __init__(self, scores: ScoreSet, count: int | None, own: bool) -> None:
        """`count` is the number asked for, and `own` asks for the reference programs' blocks."""
        self._scores, self._asked, self.are_own = scores, count, own

    @cached_property
    def count(self) -> int:
        """The number of blocks, or at most this for LDSPEC's own."""
        return self._asked or (limits.BLOCKS if self.are_own else _count_for(self._scores.span))

    @cached_property
    def shared_edges(self) -> NDArray[np.int64]:
        return equal_edges(self._scores.manifest.n_scored, self.count)

    def of(self, used: Mask, as_ldspec: bool = False) -> Blocks:
        """The blocks for a regression on the SNPs that are `used`."""
        if self.are_own:
            return self._ldspec(used) if as_ldspec else Blocks.own(used, self.count)
        sizes = kept_per_block(self.shared_edges, used)
        enough = min(limits.FEWEST_SHARED_BLOCKS, limits.LEAST_FILLED * len(sizes))
        if np.count_nonzero(sizes) >= enough:
            return Blocks(self.shared_edges, Jackknife(sizes, weighted=False), shared=True)
        return Blocks.own(used, self._asked or _count_for(self._scores.span_of(used)))

    def _ldspec(self, used: Mask) -> Blocks:
        """Runs that start afresh on each chromosome: ten for each, and about 100 at most."""
        sizes = [int(np.count_nonzero(used[rows])) for rows in self._scores.chromosomes.values()]
        target = self._asked or min(100, 10 * int(np.count_nonzero(sizes)))
        edges = spread_edges(run_edges(sizes, target), used)
        return Blocks(edges, Jackknife(kept_per_block(edges, used)), shared=False)


def _count_for(span: int) -> int:
    """ldsc's number of blocks, or fewer if those would be shorter than LD. 0 is an unknown span."""
    count = max(limits.FEWEST_BLOCKS, span // limits.BLOCK_BP)
    return min(limits.BLOCKS, count) if span else limits.BLOCKS
