"""Annotations that come from the panel's own positions and genetic map."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.model.annotations import FromPanel
from ldscope.model.chromosome import Genome

log = logging.getLogger(__name__)
REACH = 10_000  # base pairs on each side


@dataclass(frozen=True)
class Diversity(FromPanel):
    """Nucleotide diversity as baseline-LD has it: SNPs per kb, less than `window` away."""

    name: str
    window: int = REACH

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        for bp in genome.positions:
            first = np.searchsorted(bp, bp - self.window, "right")
            n_snps = np.searchsorted(bp, bp + self.window) - first
            start, end = _stretches(bp, self.window)
            yield pl.DataFrame({self.name: 1e3 * n_snps / np.maximum(end - start, 1)})


@dataclass(frozen=True)
class RecombinationRate(FromPanel):
    """cM per Mb within `window`, with the map interpolated between the panel's SNPs."""

    name: str
    window: int = REACH
    optional: bool = False  # without a map, there is then no term instead of an error

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        flaw = next(filter(None, (_map_flaw(c.name, c["CM"]) for c in genome.chromosomes)), None)
        if flaw and not self.optional:
            raise InputError(f"{self.name} needs a genetic map, and {flaw}. Give --genetic-map.")
        if not flaw and (doubts := [c.map_doubt for c in genome.chromosomes if c.map_doubt]):
            raise InputError(
                f"{doubts[0]}. For {self.name}, give a whole map in cM with --genetic-map. If the "
                "map is right, add --trust-map."
            )
        if flaw:
            log.warning("%s is left out: it needs a genetic map, and %s.", self.name, flaw)
        for chromosome, bp in zip(genome.chromosomes, genome.positions, strict=True):
            start, end = _stretches(bp, self.window)
            low, high = np.interp([start, end], bp, chromosome["CM"].to_numpy())
            rate = 1e6 * (high - low) / np.maximum(end - start, 1)
            yield pl.DataFrame({} if flaw else {self.name: rate})


def _stretches(bp: NDArray, window: int) -> tuple[NDArray, NDArray]:
    """Each SNP's window, cut short at the chromosome's first and last SNPs."""
    return np.maximum(bp - window, bp[0]), np.minimum(bp + window, bp[-1])


def _map_flaw(chromosome: str, centimorgans: pl.Series) -> str | None:
    steps = np.diff(centimorgans.to_numpy())
    if len(steps) and not steps.any():
        return f"the panel has none for chromosome {chromosome}"
    return None if (steps >= 0).all() else f"the panel's is not sorted on chromosome {chromosome}"
