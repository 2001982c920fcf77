"""Annotations from stretches of the genome: BED files and gene lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.formats.files import for_chromosome
from ldscope.formats.intervals import read_intervals
from ldscope.model.annotations import FromFiles
from ldscope.model.chromosome import Genome


class Regions(Protocol):
    """Stretches of the genome, from some files."""

    @property
    def paths(self) -> list[Path]: ...

    def read(self, genome: Genome) -> list[pl.DataFrame]:
        """For each chromosome, intervals that cover START < BP <= END."""


@dataclass(frozen=True)
class IntervalFile(FromFiles):
    """The intervals of a BED file, with a column's values or their names if those are asked for."""

    value: int | str | None = None
    named: bool = False

    def read(self, genome: Genome) -> list[pl.DataFrame]:
        paths = dict.fromkeys(for_chromosome(self.pattern, c.name) for c in genome.chromosomes)
        rows = pl.concat(read_intervals(p, value=self.value, named=self.named) for p in paths)
        return genome.by_chromosome(rows, self.pattern)


@dataclass(frozen=True)
class RegionTerm:
    """The SNPs within `window` of a region and, as `<name>_flank`, the next `flank` base pairs."""

    name: str
    regions: Regions
    window: int = 0
    flank: int = 0

    @property
    def paths(self) -> list[Path]:
        return self.regions.paths

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        # All chromosomes at once, as a bit a SNP is smaller than the intervals.
        frames = list(map(self._on, self.regions.read(genome), genome.positions))
        return iter(frames)

    def _on(self, intervals: pl.DataFrame, position: NDArray) -> pl.DataFrame:
        n_snps, ranges = len(position), snp_ranges(intervals, position, self.window)
        inside = _covered(*ranges, n_snps)
        columns: dict[str, NDArray] = {self.name: inside}
        if "VALUE" in intervals.columns:
            columns[self.name] = _largest(*ranges, intervals["VALUE"].to_numpy(), n_snps)
        if self.flank:
            wider = snp_ranges(intervals, position, self.window + self.flank)
            columns[f"{self.name}_flank"] = _covered(*wider, n_snps) & ~inside
        return pl.DataFrame(columns)


def snp_ranges(
    intervals: pl.DataFrame, position: NDArray, margin: int = 0
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each interval's first SNP, and one past its last."""
    return (
        np.searchsorted(position, intervals["START"].to_numpy() - margin, "right"),
        np.searchsorted(position, intervals["END"].to_numpy() + margin, "right"),
    )


def _covered(begin: NDArray, end: NDArray, n_snps: int) -> NDArray[np.bool_]:
    steps = np.bincount(begin, minlength=n_snps + 1) - np.bincount(end, minlength=n_snps + 1)
    return np.cumsum(steps[:-1]) > 0


def _largest(begin: NDArray, end: NDArray, value: NDArray, n_snps: int) -> NDArray[np.float64]:
    """The largest value among the ranges that hold each SNP, or 0 if there is none.

    A range is the union of two spans of 2^k SNPs. Each pass hands the spans' values to their
    halves, so the time does not grow with the depth of overlap.
    """
    level = np.frexp(end - begin)[1] - 1
    best = np.full(n_snps, np.nan)  # over the span that starts at each SNP
    for k in range(level.max(initial=-1), -1, -1):
        size, here = 1 << k, level == k
        best[size:] = np.fmax(best[size:], best[:-size])
        for first in (begin[here], end[here] - size):
            np.fmax.at(best, first, value[here])
    return np.nan_to_num(best)
