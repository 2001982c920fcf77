"""The jackknife blocks of a fit.

Blocks are cut on the scores' SNPs, so block k is one stretch of genome for every trait, pair and
analysis, and any contrast of their delete values has a valid error. A block in which a trait has no
SNP leaves its estimate as it is. The reference programs cut each trait's own SNPs instead.

Blocks that LD links give errors that are too small. So a short genome has few blocks, and its tests
use Student's t. One that is too short for that has no tests.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ldscope import thresholds as limits
from ldscope.arrays import Mask
from ldscope.engine.scores import ScoreSet
from ldscope.notices import Notice, notice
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
    megabases: float = math.inf
    """How many megabases the SNPs fill, where a thinly filled one counts for less."""

    @classmethod
    def own(cls, used: Mask, count: int) -> "Blocks":
        """Blocks with equal numbers of the SNPs that are `used`, as in ldsc."""
        edges = block_edges(used, count)
        return cls(edges, Jackknife(kept_per_block(edges, used), weighted=False), shared=False)

    @property
    def n_filled(self) -> int:
        return int(np.count_nonzero(self.jackknife.sizes))

    @property
    def notices(self) -> list[Notice]:
        """What is to be said if LD links the blocks."""
        degrees = self.jackknife.degrees
        if degrees or self.megabases >= limits.SHORT_GENOME_MEGABASES:
            return []
        short = notice("short_genome", megabases=self.megabases)
        return [short, notice("no_p_values")] if degrees == 0 else [short]

    def on(self, used: Mask) -> "Blocks":
        """As many blocks for other SNPs: the same ones, if they are shared."""
        if self.shared:
            return self
        return Blocks.own(used, len(self.edges) - 1).judged(self.megabases, self.jackknife.degrees)

    def judged(self, megabases: float, degrees: int | None) -> "Blocks":
        """The same blocks, with how much genome they hold and the degrees of their tests."""
        return replace(
            self, jackknife=replace(self.jackknife, degrees=degrees), megabases=megabases
        )

    def record(self) -> dict[str, object]:
        return {
            "blocks": "shared" if self.shared else "own",
            "jackknife": "weighted" if self.jackknife.weighted else "equal",
            "degrees_of_freedom": self.jackknife.degrees,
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
        return self._asked or (limits.BLOCKS if self.are_own else _count_for(self._megabases))

    @cached_property
    def shared_edges(self) -> NDArray[np.int64]:
        return equal_edges(self._scores.manifest.n_scored, self.count)

    def of(self, used: Mask, as_ldspec: bool = False) -> Blocks:
        """The blocks for a regression on the SNPs that are `used`."""
        sizes = kept_per_block(self.shared_edges, used)
        enough = min(limits.FEWEST_SHARED_BLOCKS, limits.LEAST_FILLED * len(sizes))
        filled = _effective_count(sizes)
        if not self.are_own and np.count_nonzero(sizes) >= enough and 2 * filled >= enough:
            blocks = Blocks(self.shared_edges, Jackknife(sizes, weighted=False), shared=True)
        elif self.are_own:
            blocks = self._ldspec(used) if as_ldspec else Blocks.own(used, self.count)
        else:
            blocks = Blocks.own(used, self._asked or _count_for(self.megabases_of(used)))
        is_wide = min(filled, self._megabases) >= limits.MANY_MEGABASES
        megabases = min(filled, self._megabases) if is_wide else self.megabases_of(used)
        if self.are_own or self._asked:  # which are taken to be independent, as in ldsc
            return blocks.judged(megabases, None)
        independent = _effective_count(blocks.jackknife.sizes)
        return blocks.judged(megabases, _degrees(megabases, independent))

    @cached_property
    def _megabases(self) -> float:
        edges = self._scores.megabase_edges
        return math.inf if edges is None else _effective_count(np.diff(edges))

    def megabases_of(self, used: Mask) -> float:
        """How many the SNPs that are `used` fill. Without positions there is no end to them."""
        edges = self._scores.megabase_edges
        return math.inf if edges is None else _effective_count(kept_per_block(edges, used))

    def _ldspec(self, used: Mask) -> Blocks:
        """Runs that start afresh on each chromosome: ten for each, and about 100 at most."""
        sizes = [int(np.count_nonzero(used[rows])) for rows in self._scores.chromosomes.values()]
        target = self._asked or min(100, 10 * int(np.count_nonzero(sizes)))
        edges = spread_edges(run_edges(sizes, target), used)
        return Blocks(edges, Jackknife(kept_per_block(edges, used)), shared=False)


def _effective_count(sizes: NDArray[np.int64]) -> float:
    """The number of equal parts whose mean is as precise as that of parts of these sizes.

    >>> _effective_count(np.array([5, 5, 5, 0])), round(_effective_count(np.array([98, 1, 1])), 2)
    (3.0, 1.04)
    """
    return float(sizes.sum() ** 2 / max(np.square(sizes, dtype=np.float64).sum(), 1))


def stretches_in(megabases: float) -> float:
    """How many parts so much genome is cut into, so that LD hardly links them."""
    return max(megabases / limits.STRETCH_MEGABASES, limits.FEWEST_STRETCHES)


def _count_for(megabases: float) -> int:
    """ldsc's number of blocks, or fewer if those would be shorter than LD."""
    if megabases < limits.FEWEST_MEGABASES:
        return limits.SHORT_GENOME_BLOCKS
    return round(min(limits.BLOCKS, stretches_in(megabases)))


def _degrees(megabases: float, blocks: float) -> int | None:
    """Those of Student's t: 0 where there can be no test, and None where the normal serves."""
    if megabases < limits.FEWEST_MEGABASES:
        return 0
    span = min(megabases, blocks * limits.STRETCH_MEGABASES)
    return round(span / limits.STRETCH_MEGABASES) - 1 if span < limits.MANY_MEGABASES else None
