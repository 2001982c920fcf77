"""Annotations from tables that give values or labels to SNPs."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from ldscope.errors import InputError, some
from ldscope.formats.files import for_chromosome
from ldscope.formats.snp_table import Annotations, read_snp_labels, read_snp_table
from ldscope.formats.spellings import chromosome_names
from ldscope.model.annotations import FromFiles, rows_by_id
from ldscope.model.chromosome import Chromosome, Genome, unordered_alleles
from ldscope.model.overlap import require_overlap

log = logging.getLogger(__name__)
# IDs such as cS2G's 1:10177_A_AC, and VEP's 1_10177_A/C
_PLACE = r"^(?<CHR>[^:_]+)[:_](?<BP>\d{1,12})[:_](?<A1>[ACGTacgt]+)[:_/](?<A2>[ACGTacgt]+)$"


@dataclass(frozen=True)
class SnpTable(FromFiles):
    """Columns of a table. A SNP that it lacks, or whose cell is empty, has the value `absent`."""

    columns: tuple[str, ...] = ()
    absent: float = 0.0
    by_position: bool = False
    most_absent: float = 1.0  # of the panel's SNPs

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        read, n_found = lru_cache(maxsize=1)(self._read), 0
        n_snps, keys = sum(map(len, genome.chromosomes)), dict[Path, pl.DataFrame]()
        for index, chromosome in enumerate(genome.chromosomes):
            path = for_chromosome(self.pattern, chromosome.name)
            table = read(path)
            assert table.snps is not None
            snps, values = table.snps, table.values
            if "CHR" in snps.columns:
                name = genome.spellings(snps["CHR"], path)[index]
                here = (snps["CHR"] == name).fill_null("SNP" in snps.columns)
                snps, values = snps.filter(here), values.filter(here)
            match = rows_by_id if "SNP" in snps.columns else _rows_by_position
            rows = match(path, snps, values, chromosome)
            n_found += rows.count()
            # Once half of the panel's SNPs are found, the table is known to be for it.
            keys = {} if 2 * n_found >= n_snps else keys | {path: _key_columns(table.snps)}
            if index == len(genome.chromosomes) - 1:
                self._report(n_found, genome, table.snps)
                if keys:
                    listed = pl.concat(keys.values(), how="diagonal")
                    require_overlap(self.pattern, listed, genome.chromosomes)
            yield pl.DataFrame([column.gather(rows).fill_null(self.absent) for column in values])

    def _read(self, path: Path) -> Annotations:
        return read_snp_table(path, self.columns, self.by_position)

    def _report(self, n_found: int, genome: Genome, snps: pl.DataFrame) -> None:
        n_snps = sum(map(len, genome.chromosomes))
        if not n_found:
            key = "SNP" if "SNP" in snps.columns else "BP"
            raise InputError(
                f"{self.pattern} and the panel have no SNPs in common: its {key} column has "
                f"{some(snps[key].head(2)) or 'nothing'} and the panel's "
                f"{some(genome.chromosomes[0][key].head(2))}. Use the panel's IDs, or CHR and BP "
                'in its genome build with by = "position".'
            )
        if n_snps - n_found > self.most_absent * n_snps:
            raise InputError(
                f"{self.pattern} has only {n_found:,} of the panel's {n_snps:,} SNPs. Give a table "
                "for all of them, in the panel's genome build."
            )
        if n_found < n_snps:
            counts = f"{n_found:,} of the panel's {n_snps:,}"
            log.info("%s has %s SNPs. The others get %g.", self.pattern, counts, self.absent)


def _key_columns(snps: pl.DataFrame) -> pl.DataFrame:
    return snps.select(pl.col("^(SNP|CHR|BP)$"))


def _rows_by_position(
    path: Path, snps: pl.DataFrame, values: pl.DataFrame, chromosome: Chromosome
) -> pl.Series:
    """The table's row for each SNP, or null. Alleles, if it has both, match in either order."""
    key = [pl.col("BP").cast(pl.Int64)]
    if {"A1", "A2"} <= set(snps.columns):
        key += unordered_alleles()
    panel = chromosome.snps.select(key).collect()
    listed = snps.select(*key, row=pl.int_range(pl.len()), values=values.hash_rows())
    distinct = listed.join(panel, on=panel.columns, how="semi").unique([*panel.columns, "values"])
    if len(clashes := distinct.filter(distinct.select(panel.columns).is_duplicated())):
        raise InputError(
            f"{path} has rows with different values on chromosome {chromosome.name} at "
            f"{some(clashes['BP'].unique().sort())}. Keep one row for each SNP, or add REF and "
            "ALT columns."
        )
    return panel.join(distinct, on=panel.columns, how="left", maintain_order="left")["row"]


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
