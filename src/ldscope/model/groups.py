"""Named groups of SNPs, such as genes, held as ranges of SNPs."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.formats.files import read_genome
from ldscope.formats.genes import read_gene_parts
from ldscope.model.annotations import FromFiles
from ldscope.model.chromosome import Genome
from ldscope.model.pairset import ranges
from ldscope.model.regions import IntervalFile, snp_ranges
from ldscope.model.snp_tables import LabelTable

GENE_PARTS = ("gene", "exon", "any_exon")


class Groups(Protocol):
    """Groups of SNPs, of which a pair's two SNPs must share one."""

    @property
    def paths(self) -> list[Path]: ...

    def ranges(self, genome: Genome) -> list[pl.DataFrame]:
        """For each chromosome, `group begin end`: disjoint ranges of SNPs in rising order."""


@dataclass(frozen=True)
class BedGroups(FromFiles):
    """A group for each name in column 4."""

    def ranges(self, genome: Genome) -> list[pl.DataFrame]:
        intervals = IntervalFile(self.pattern, named=True).read(genome)
        return list(map(group_ranges, intervals, genome.positions))


@dataclass(frozen=True)
class GeneParts(FromFiles):
    """A group for each gene or each exon of a GTF or, for "any_exon", one of all exons."""

    part: str = "gene"

    def ranges(self, genome: Genome) -> list[pl.DataFrame]:
        rows = genome.once(_gene_parts, self.pattern).filter(PART=self.part.removeprefix("any_"))
        rows = rows.with_columns(NAME=pl.int_range(pl.len()) * (self.part != "any_exon"))
        return list(map(group_ranges, genome.by_chromosome(rows, self.pattern), genome.positions))


@dataclass(frozen=True)
class LabelGroups:
    """A group for each name that a table gives to SNPs."""

    table: LabelTable

    @property
    def paths(self) -> list[Path]:
        return self.table.paths

    def ranges(self, genome: Genome) -> list[pl.DataFrame]:
        return [_of_members(rows) for rows in self.table.labels(genome)]


@dataclass(frozen=True)
class SharedGroups:
    """Two SNPs share one of these groups if they share a group of every kind."""

    kinds: tuple[Groups, ...]

    @property
    def paths(self) -> list[Path]:
        return [path for kind in self.kinds for path in kind.paths]

    def ranges(self, genome: Genome) -> list[pl.DataFrame]:
        by_chromosome = zip(*(kind.ranges(genome) for kind in self.kinds), strict=True)
        return [reduce(_intersections, tables) for tables in by_chromosome]


def _gene_parts(pattern: str) -> pl.DataFrame:
    return read_genome(pattern, read_gene_parts)


def _intersections(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    one, other = (
        pl.DataFrame(dict(zip((name, "snp"), memberships(table, slice(0, 1 << 40)), strict=True)))
        for name, table in (("one", first), ("other", second))
    )
    label = pl.col("one") * (1 << 31) + pl.col("other")
    return _of_members(one.join(other, on="snp").select("snp", LABEL=label))


def _of_members(members: pl.DataFrame) -> pl.DataFrame:
    """Ranges of one SNP each, from distinct rows of `snp LABEL`."""
    group, snp = pl.col("LABEL").rank("dense").cast(pl.Int64), pl.col("snp").cast(pl.Int64)
    return members.select(group=group, begin=snp, end=snp + 1).sort("group", "begin")


def group_ranges(intervals: pl.DataFrame, position: NDArray) -> pl.DataFrame:
    """`group begin end`: for each `NAME`, its SNPs as disjoint ranges in rising order."""
    intervals = intervals.drop_nulls("NAME")
    begin, end = snp_ranges(intervals, position)
    group = intervals["NAME"].rank("dense").cast(pl.Int64)
    table = pl.DataFrame({"group": group, "begin": begin, "end": end}).sort("group", "begin")
    covered = pl.col("end").cum_max().shift(fill_value=0).over("group")
    table = table.with_columns(begin=pl.max_horizontal("begin", covered))
    return table.filter(pl.col("begin") < pl.col("end"))


def memberships(groups: pl.DataFrame, run: slice) -> tuple[NDArray, NDArray]:
    """One (group, SNP) for each name that a run's SNPs carry, sorted, numbered within the run."""
    begin, end = (groups[c].to_numpy().clip(run.start, run.stop) for c in ("begin", "end"))
    owner, snp = ranges(begin, end)
    return groups["group"].to_numpy()[owner], snp - run.start


def group_stops(groups: pl.DataFrame, n_snps: int) -> NDArray[np.int64]:
    """For each SNP, one past the last SNP that shares a name with it; 0 if it has no name."""
    ends = groups.select(pl.col("end").max().over("group")).to_series().to_numpy()
    owner, snp = ranges(groups["begin"].to_numpy(), groups["end"].to_numpy())
    stops = np.zeros(n_snps, np.int64)
    np.maximum.at(stops, snp, ends[owner])
    return stops
