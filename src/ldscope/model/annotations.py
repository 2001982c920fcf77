"""Single-SNP annotations from `.annot` files, and from the panel's MAFs, positions and map."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import expand, for_chromosome
from ldscope.formats.snp_table import Annotations, read_annot
from ldscope.formats.spellings import NO_ID, find_chromosome
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.model.terms import MAF_CLASSES, in_maf_class
from ldscope.thresholds import MOST_ABSENT

log = logging.getLogger(__name__)
_NAMED_FOR_PLACE = r"^[^:]+:(\d+):[^:]+:.+$"  # CHR:BP:REF:ALT, for a variant that had no ID
REACH = 10_000  # base pairs on each side


class AnnotationSource(Protocol):
    """Something that gives each of the reference panel's SNPs a value in some terms."""

    @property
    def paths(self) -> list[Path]:
        """The files that the values come from."""

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        """For each chromosome, a Boolean or float64 column a term and a row a SNP."""


@dataclass(frozen=True)
class FromFiles:
    """Something that is read from a file or, with `@` in the pattern, from one a chromosome."""

    pattern: str

    @property
    def paths(self) -> list[Path]:
        return list(expand(self.pattern).values())


class FromPanel:
    """Annotations that come from the reference panel alone."""

    @property
    def paths(self) -> list[Path]:
        return []


@dataclass(frozen=True)
class MafBins(FromPanel):
    """Bins of equal SNP count over the whole panel, within each MAF class. Ties share a bin."""

    bins: tuple[int, ...] = (10, 5)  # in each of MAF_CLASSES

    @property
    def names(self) -> list[str]:
        sizes = zip(MAF_CLASSES, self.bins, strict=True)
        return [f"mbin{i}_{name}" for name, n_bins in sizes for i in range(n_bins)]

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        for number in self.numbers(genome):
            yield pl.DataFrame({name: number == i for i, name in enumerate(self.names)})

    def numbers(self, genome: Genome) -> list[np.ndarray]:
        """For each chromosome, each SNP's bin as an index of `names`, or -1."""
        maf = np.concatenate([c["MAF"].to_numpy() for c in genome.chromosomes])
        number, first = np.full(len(maf), -1, np.int8), 0
        for name, n_bins in zip(MAF_CLASSES, self.bins, strict=True):
            if (inside := in_maf_class(maf, name)).any():
                ordered = np.sort(maf[inside])
                edges = ordered[np.arange(1, n_bins) * len(ordered) // n_bins]
                number[inside] = first + np.searchsorted(edges, maf[inside], side="right")
            first += n_bins
        return np.split(number, np.cumsum([len(c) for c in genome.chromosomes])[:-1])


@dataclass(frozen=True)
class AnnotFile(FromFiles):
    """An LDSC or LDSPEC `.annot` file, or one a chromosome, joined to the panel by SNP ID.

    A SNP that the file lacks has the value 0, or 1 in a column that is all ones.
    """

    most_absent: float = MOST_ABSENT

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        read = lru_cache(maxsize=1)(read_annot)
        paths = [for_chromosome(self.pattern, c.name) for c in genome.chromosomes]
        for chromosome, path in zip(genome.chromosomes, paths, strict=True):
            annotations = read(path)
            if annotations.snps is not None:
                yield self._join(path, annotations, chromosome, genome)
                continue
            n_rows = len(annotations.values)
            rows = genome.listed_rows(chromosome, n_rows)
            if rows is None or (paths.count(path) > 1 and n_rows == chromosome.n_listed):
                raise InputError(
                    f"{path} has no SNP column, so it needs one row for each SNP of the panel, but "
                    f"it has {n_rows:,} and chromosome {chromosome.name} has "
                    f"{chromosome.n_listed:,}. Add a SNP column, or make it for this panel."
                )
            yield _take(annotations.values, rows)

    def _join(
        self, path: Path, annotations: Annotations, chromosome: Chromosome, genome: Genome
    ) -> pl.DataFrame:
        assert annotations.snps is not None
        snps, values = annotations.snps, annotations.values
        if "CHR" in snps.columns:
            own = [other.name for other in genome.chromosomes]
            theirs = set(snps["CHR"].unique())
            name = find_chromosome(chromosome.name, theirs, own) or chromosome.name
            if not (here := snps["CHR"] == name).all():
                snps, values = snps.filter(here), values.filter(here)
        if _same_list(snps, chromosome.listed.collect().to_series()):  # by row: IDs may repeat
            return _take(values, chromosome.kept)
        rows = rows_by_id(path, snps, values, chromosome)
        if absent := rows.null_count():
            example = some(chromosome["SNP"].filter(rows.is_null()).head(3))
            lack = (
                f"{path} lacks {absent:,} of the panel's {len(rows):,} SNPs on chromosome "
                f"{chromosome.name} (such as {example})"
            )
            if absent > self.most_absent * len(rows) or absent == len(rows):
                raise InputError(
                    f"{lack}, so it seems to be an annotation for other SNPs. Make it for this "
                    "panel's SNP IDs, with @ in the path if there is a file for each chromosome."
                )
            log.warning("%s. Their annotations are 0.", lack)
        return pl.DataFrame([column.gather(rows).fill_null(_absent(column)) for column in values])


def _same_list(snps: pl.DataFrame, ids: pl.Series) -> bool:
    """Whether a file lists exactly these IDs, but for "." where a SNP is named for its place."""
    if len(snps) != len(ids):
        return False
    differs = snps["SNP"] != ids
    snps, place = snps.filter(differs), ids.filter(differs).str.extract(_NAMED_FOR_PLACE)
    agrees = place == snps["BP"].cast(pl.String) if "BP" in snps else place.is_not_null()
    return bool(((snps["SNP"] == NO_ID) & agrees.fill_null(False)).all())


def _absent(column: pl.Series) -> bool | float:
    return column.all() if column.dtype == pl.Boolean else 0.0


def rows_by_id(
    path: Path, snps: pl.DataFrame, values: pl.DataFrame, chromosome: Chromosome
) -> pl.Series:
    """The file's row for each SNP, or null. A repeated ID, or ".", must match in position too."""
    listed = snps.with_columns(row=pl.int_range(pl.len()), values=values.hash_rows())
    panel, key = chromosome.snps.select("SNP", "BP").collect(), ["SNP"]
    if "BP" in snps.columns and (snps["SNP"] == NO_ID).any():
        ids = pl.col("SNP")
        unnamed = ids.str.contains(_NAMED_FOR_PLACE) & ~ids.is_in(snps["SNP"].implode())
        panel = panel.with_columns(SNP=pl.when(unnamed).then(pl.lit(NO_ID)).otherwise(ids))
    listed = listed.filter(pl.col("SNP").is_in(panel["SNP"].implode()))
    if "BP" in snps.columns:
        lists = (listed.unique(["SNP", "values"])["SNP"], panel["SNP"])
        repeated = pl.concat([ids.filter(ids.is_duplicated()) for ids in lists])
        in_doubt = pl.col("SNP").is_in(repeated.implode()) | (pl.col("SNP") == NO_ID)
        position = pl.when(in_doubt).then("BP").otherwise(0).alias("BP")
        panel, listed = panel.with_columns(position), listed.with_columns(position)
        key.append("BP")
    else:
        listed = listed.filter(pl.col("SNP") != NO_ID)
    distinct = listed.unique([*key, "values"])
    clashes = distinct.filter(distinct.select(key).is_duplicated())
    if not clashes.is_empty() and "allele1" in snps.columns:  # PolyFun's multi-allelic sites
        clashing = pl.col("SNP").is_in(clashes["SNP"].implode())

        def alleles(*names: str) -> pl.Expr:
            pair = pl.concat_list(names).list.sort().list.join(" ")
            return pl.when(clashing).then(pair).otherwise(pl.lit("")).alias("alleles")

        panel = panel.hstack(chromosome.snps.select("A1", "A2").collect())
        panel, key = panel.with_columns(alleles("A1", "A2")), [*key, "alleles"]
        distinct = listed.with_columns(alleles("allele1", "allele2")).unique([*key, "values"])
        clashes = distinct.filter(distinct.select(key).is_duplicated())
    if clashes.is_empty():
        return panel.join(distinct, on=key, how="left", maintain_order="left")["row"]
    raise InputError(
        f"{path} has rows with different values for {some(clashes['SNP'].unique().sort())}. "
        "Keep one row for each SNP, or list exactly the panel's SNPs in the panel's order."
    )


def _take(values: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    return values if len(rows) == len(values) else values[rows]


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
