"""Names that a table gives to SNPs, and annotations made of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from ldscope.errors import InputError, some
from ldscope.formats.files import for_chromosome
from ldscope.formats.snp_table import read_snp_labels
from ldscope.formats.spellings import chromosome_names
from ldscope.model.annotations import FromFiles
from ldscope.model.chromosome import Chromosome, Genome, unordered_alleles
from ldscope.model.overlap import require_overlap

# IDs such as cS2G's 1:10177_A_AC, and VEP's 1_10177_A/C
_PLACE = r"^(?<CHR>[^:_]+)[:_](?<BP>\d{1,12})[:_](?<A1>[ACGTacgt]+)[:_/](?<A2>[ACGTacgt]+)$"


@dataclass(frozen=True)
class LabelTable(FromFiles):
    """A column of names, in the rows that meet the conditions."""

    column: tuple[str, ...]  # its spellings
    above: tuple[tuple[str, float], ...] = ()
    containing: tuple[tuple[str, str], ...] = ()

    def labels(self, genome: Genome) -> Iterator[pl.DataFrame]:
        """For each chromosome, `snp LABEL`. An ID matches itself, or the place that it spells."""
        read, n_found = lru_cache(maxsize=1)(self._read), 0
        n_snps, ids = sum(map(len, genome.chromosomes)), dict[Path, pl.DataFrame]()
        for index, chromosome in enumerate(genome.chromosomes):
            path = for_chromosome(self.pattern, chromosome.name)
            rows, placed = read(path)
            here = placed.filter(CHR=genome.spellings(placed["CHR"], path)[index])
            found = _matched(rows, here, chromosome)
            n_found += found["snp"].n_unique()
            # Once half of the panel's SNPs are found, the table is known to be for it.
            ids = {} if 2 * n_found >= n_snps else ids | {path: rows.select("SNP")}
            if not n_found and index == len(genome.chromosomes) - 1:
                raise InputError(
                    f"{self.pattern} and the panel have no SNPs in common: it has "
                    f"{some(rows['SNP'].head(2)) or 'none'} and the panel "
                    f"{some(chromosome['SNP'].head(2))}. Use the panel's IDs, or IDs such as "
                    "1:10177_A_C in its genome build."
                )
            if ids and index == len(genome.chromosomes) - 1:
                listed = pl.concat(ids.values())
                require_overlap(self.pattern, listed, genome.chromosomes, by_place=_PLACE)
            yield found.drop_nulls("LABEL").unique().sort("snp", "LABEL")

    def _read(self, path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
        rows = read_snp_labels(path, self.column, self.above, self.containing)
        parts = pl.col("SNP").str.extract_groups(_PLACE).struct.unnest()
        placed = rows.select("LABEL", parts).drop_nulls("BP")
        return rows, placed.with_columns(CHR=chromosome_names(placed["CHR"]))


@dataclass(frozen=True)
class LabelTerms:
    """For each term, the SNPs that have any of its labels, in any letter case."""

    table: LabelTable
    terms: tuple[tuple[str, tuple[str, ...]], ...]

    @property
    def paths(self) -> list[Path]:
        return self.table.paths

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        for chromosome, rows in zip(genome.chromosomes, self.table.labels(genome), strict=True):
            columns = {name: np.zeros(len(chromosome), np.bool_) for name, _ in self.terms}
            for name, labels in self.terms:
                has = rows["LABEL"].str.to_lowercase().is_in([label.lower() for label in labels])
                columns[name][rows["snp"].filter(has).to_numpy()] = True
            yield pl.DataFrame(columns)


def _matched(rows: pl.DataFrame, placed: pl.DataFrame, chromosome: Chromosome) -> pl.DataFrame:
    panel, snp = chromosome.snps, pl.int_range(pl.len()).alias("snp")
    by_id = rows.join(panel.select("SNP", snp).collect(), on="SNP").select("snp", "LABEL")
    if placed.is_empty():
        return by_id
    key = [pl.col("BP").cast(pl.Int64), *unordered_alleles()]
    by_place = placed.select(*key, "LABEL").join(
        panel.select(*key, snp).collect(), on=["BP", "low", "high"]
    )
    return pl.concat([by_id, by_place.select("snp", "LABEL")])
