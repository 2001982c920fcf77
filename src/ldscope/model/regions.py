"""Annotations from stretches of the genome: BED files and gene lists."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, remedy, some
from ldscope.formats.files import chromosome_files, expand, for_chromosome, read_genome
from ldscope.formats.genes import read_gene_list, read_gene_model, read_gene_values, value_columns
from ldscope.formats.intervals import read_intervals
from ldscope.formats.spellings import chromosome_name
from ldscope.model.annotations import FromFiles
from ldscope.model.chromosome import Genome
from ldscope.thresholds import MOST_LISTED_GENES, MOST_UNMATCHED

log = logging.getLogger(__name__)
# Only accessions lose a version: AC000068.5 and AC000068.9 are the symbols of different genes.
_VERSIONED = r"^(ENS[A-Z]*\d+|[NX][MR]_\d+)\.\d+(_\d+)?$"
_MONTH = "(feb|mar|apr|sept?|oct|nov|dec)"
_DATE = re.compile(
    rf"\d\d?[-./ ]+{_MONTH}\.?([-./ ]+\d+)?|{_MONTH}[-./ ]+\d+|\d+[-./]\d\d?[-./]\d+([ T].*)?", re.I
)
_DAY_NUMBER = re.compile(r"(3[6-9]|4\d)\d{3}")  # a date of this century, as a spreadsheet counts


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


@dataclass(frozen=True)
class GeneSet:
    """The listed genes, at the places that a gene model gives them."""

    genes: str
    gene_model: str
    most_unmatched: float = MOST_UNMATCHED
    value: str | None = None  # the column that gives each gene's SNPs their value

    @property
    def paths(self) -> list[Path]:
        return [*expand(self.genes).values(), *expand(self.gene_model).values()]

    def read(self, genome: Genome) -> list[pl.DataFrame]:
        model = genome.once(_keyed_model, self.gene_model)
        contigs = set(model["CHR"].unique())
        files = chromosome_files(
            self.genes, lambda n, _: n if chromosome_name(n) in contigs else None
        )
        listed = pl.concat(self._listed(path, model) for path in files.values())
        listed = listed.with_columns(_key())
        genes = listed.unique("GENE", maintain_order=True)
        near = model.filter(pl.col("KEY").is_in(genes["KEY"].implode()))
        # Where two genes differ in letter case alone, as in flies, the exact spelling decides.
        loose = genes.filter(~pl.col("GENE").is_in(near["GENE"].implode()))
        unmatched = loose.filter(~pl.col("KEY").is_in(near["KEY"].implode()))["GENE"].to_list()
        self._report(unmatched, genes["GENE"].to_list(), model)
        loosely = listed.join(loose, "GENE", "semi").drop("GENE")
        found = pl.concat([near.join(listed.drop("KEY"), "GENE"), near.join(loosely, "KEY")])
        return genome.by_chromosome(found, self.gene_model)

    def _listed(self, path: Path, model: pl.DataFrame) -> pl.DataFrame:
        """`GENE`, and `VALUE` if a column is named for it."""
        if self.value is not None:
            return read_gene_values(path, self.value)
        genes, (columns, are_values) = read_gene_list(path), value_columns(path)
        most = min(MOST_LISTED_GENES, model.select("CHR", "START", "END").n_unique() / 2)
        if are_values or (columns and len(genes) > most):
            raise InputError(
                f"{path} has values ({some(columns)}) for {len(genes):,} genes, and as a gene list "
                "it would count them all alike. List only the genes of the set, one a line. Or, "
                f'in a model file, use the values with value = "{columns[0]}".'
            )
        return pl.DataFrame({"GENE": genes})

    def _report(self, unmatched: list[str], genes: list[str], model: pl.DataFrame) -> None:
        symbols = 2 * sum(map(str.isdigit, genes)) < len(genes)
        dates = list(filter(_DATE.fullmatch, unmatched))
        dates += filter(_DAY_NUMBER.fullmatch, unmatched if symbols else ())
        if dates:
            raise InputError(
                f"{self.genes} has dates where genes should be: {some(dates)}. A spreadsheet does "
                "that to symbols such as MARCH1 and SEPT2. Type them again, or list gene IDs."
            )
        lack = (
            f"{len(unmatched):,} of the {len(genes):,} genes in {self.genes} are not in "
            f"{self.gene_model}: {some(unmatched)}"
        )
        if len(unmatched) > self.most_unmatched * len(genes) or len(unmatched) == len(genes):
            raise InputError(
                f"{lack}. It has names such as {some(model['GENE'].gather([0, len(model) - 1]))}. "
                "Check the species and the kind of name, or "
                + remedy("raise `most_unmatched`.", "take the unknown genes off the list.")
            )
        if unmatched:
            log.warning("%s. They are left out.", lack)


def _keyed_model(pattern: str) -> pl.DataFrame:
    return read_genome(pattern, read_gene_model).with_columns(_key())


def _key() -> pl.Expr:
    return pl.col("GENE").str.to_uppercase().str.replace(_VERSIONED, "$1").alias("KEY")
