"""What reading the scores of LDSC, i-LDSC and LDSPEC has in common."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import __version__, progress
from ldscope.errors import InputError, remedy, some
from ldscope.formats.files import PathLike, chromosome_order
from ldscope.formats.plink_text import minor_frequencies
from ldscope.formats.score_files import NO_ROWS, Files
from ldscope.model.terms import BASE, SnpTerm
from ldscope.store.manifest import Manifest, Shard

logger = logging.getLogger(__name__)

_AUTOSOMES = 22
Reader = Callable[[Path], tuple[list[str], dict[str, pl.DataFrame]]]


@dataclass(frozen=True)
class Companions:
    """Files that the user names. The others are looked for beside the scores."""

    frq: Files = field(default_factory=dict)
    annot: Sequence[PathLike] = ()
    pair_annot: Sequence[PathLike] = ()
    avgr: PathLike | None = None
    snps: PathLike | None = None


@dataclass(frozen=True)
class ScoreRows:
    """A score set's rows as they come, by chromosome: `SNP BP`, and the scores by number."""

    names: list[str]
    tables: dict[str, pl.DataFrame]
    file_of: dict[str, Path]

    @classmethod
    def read(cls, files: Files, reader: Reader) -> "ScoreRows":
        _keep_freed_memory()
        names: list[str] = []
        tables, file_of = {}, dict[str, Path]()
        for named_for, file in progress.track(files.items(), "Reading scores", "files"):
            header, by_chromosome = reader(file)
            if NO_ROWS in by_chromosome:
                # Only a compressed file's checksum shows that it was not cut after its header.
                if named_for is None or file.suffix not in (".gz", ".bz2"):
                    raise InputError(f"{file} has a header but no rows. Fetch it again.")
                logger.warning("%s holds the scores of no SNP.", file)
                by_chromosome = {named_for: by_chromosome[NO_ROWS]}
            if names and header != names:
                odd = [name for name in (*names, *header) if (name in names) != (name in header)]
                raise InputError(
                    f"{file} has the columns {some(header)}, and the files before it have "
                    f"{some(names)}: they differ in {some(odd) or 'order'}. Give the files of one "
                    "score set, with every chromosome scored on the same annotations."
                )
            names = header
            for chromosome, table in by_chromosome.items():
                if chromosome in tables:
                    raise InputError(
                        f"{file} and {file_of[chromosome]} both hold chromosome {chromosome}. "
                        "Keep one file for each chromosome."
                    )
                tables[chromosome], file_of[chromosome] = table, file
        return cls(names, {c: tables[c] for c in sorted(tables, key=chromosome_order)}, file_of)

    def usable(self) -> tuple[dict[str, pl.DataFrame], dict[str, int]]:
        """Complete rows by position, the first of each ID, and the count of the rest by reason."""
        tables, lost = {}, Counter[str]()
        for chromosome, table in self.tables.items():
            if "alleles" in table:  # a GWAS is matched by ID, so it could meet the wrong variant
                sole = table.filter(
                    pl.col("alleles").min().over("SNP") == pl.max("alleles").over("SNP")
                )
                if len(sole) < len(table):
                    lost["sharing an ID with other alleles"] += len(table) - len(sole)
                table = sole
            scores = [column for column in table if column.dtype.is_float()]
            if any(s.has_nulls() or not np.isfinite(float(s.sum())) for s in scores):
                complete = np.logical_and.reduce([np.isfinite(s.to_numpy()) for s in scores])
                lost["with a missing score"] += int(np.count_nonzero(~complete))
                table = table.filter(complete)
            if not table["BP"].is_sorted():
                table = table.sort("BP", maintain_order=True)
            hashes = np.sort(table["SNP"].hash().to_numpy())
            if (hashes[1:] == hashes[:-1]).any():
                first = table["SNP"].is_first_distinct()
                lost["repeating an ID"] += len(first) - int(first.sum())
                table = table.filter(first)
            tables[chromosome] = table
        if not any(map(len, tables.values())):
            raise InputError(f"{some(self.file_of.values(), 1)}: no SNP has all its scores.")
        return tables, dict(lost)


def _keep_freed_memory() -> None:
    """Let each file's batches take the memory of the last file's, which saves its page faults.

    glibc hands freed memory back once there is twice as much as in the largest block that it has
    unmapped, of up to 32 MB: see M_MMAP_THRESHOLD in mallopt(3). The block is never touched.
    """
    np.empty(31 << 20, np.uint8)


def score_table(
    chromosome: str, rows: pl.DataFrame, columns: Sequence[str], numbers: Mapping[str, list[int]]
) -> pl.DataFrame:
    """A store's columns, where `numbers` gives the file's scores that add up to each."""
    constants: dict[str, Any] = {"CHR": chromosome, "self_ld": 1.0}
    constants |= {"FREQ": np.nan, "MAF": np.nan, "A1": None, "A2": None}

    def column(name: str) -> pl.Series:
        if name in numbers:
            first, *rest = (rows.get_column(str(number)) for number in numbers[name])
            return sum(rest, first).alias(name)
        if name in constants:
            dtype = pl.Float64 if isinstance(constants[name], float) else pl.String
            return pl.repeat(constants[name], len(rows), dtype=dtype, eager=True).alias(name)
        return rows.get_column(name)

    return pl.DataFrame([column(name) for name in columns])


def panel_table(
    snps: pl.DataFrame, scored: pl.Series, annotations: Mapping[str, NDArray]
) -> pl.DataFrame:
    """A store's table of all SNPs, from those of `SNP BP MAF` that are known."""
    blanks = {name: pl.lit(None, pl.String) for name in ("SNP", "A1", "A2")}
    blanks |= {"BP": pl.lit(None, pl.Int64)} | dict.fromkeys(("CM", "FREQ", "MAF"), pl.lit(np.nan))
    table = snps.with_columns(blank.alias(n) for n, blank in blanks.items() if n not in snps)
    table = table.select("SNP", "BP", "CM", "A1", "A2", "FREQ", "MAF")
    table = table.with_columns(scored=pl.col("SNP").is_in(scored.implode()))
    return table.hstack([pl.Series(f"annot:{name}", a) for name, a in annotations.items()])


def rows_in(ids: pl.Series, listed: pl.Series) -> pl.Series:
    """The first row of `listed` with each ID, or null."""
    rows = pl.DataFrame({"id": listed}).with_row_index().unique("id", keep="first")
    return pl.DataFrame({"id": ids}).join(rows, "id", "left", maintain_order="left")["index"]


class Frequencies:
    """Minor allele frequencies, from one file or from a file for each chromosome."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self._last: tuple[Path, pl.DataFrame] | None = None

    def join(self, chromosome: str, snps: pl.DataFrame | None, count: int) -> pl.DataFrame:
        """`snps` with `MAF`. Rows that name no SNP take the file's SNPs, in order."""
        if not self.files:
            blank = pl.DataFrame({"MAF": np.full(count, np.nan)})
            return blank if snps is None else snps.hstack(blank)
        file = self.files.get(chromosome, self.files.get(None))
        if file is None:
            flag = remedy("--frq", "--frqfile-chr")
            raise InputError(f"{flag} has no file for chromosome {chromosome}. Add one.")
        if self._last is None or self._last[0] != file:
            self._last = file, minor_frequencies(file)
        table = self._last[1]
        if snps is None:
            if len(table) != count:
                raise InputError(
                    f"{file} has {len(table):,} SNPs, and the thin annotation {count:,}. Give the "
                    "frequencies of the panel that was scored, in its order."
                )
            return table.fill_null(np.nan)
        if snps["SNP"].equals(table["SNP"]):
            return snps.with_columns(table["MAF"].fill_null(np.nan))
        rows = rows_in(snps["SNP"], table["SNP"])
        if rows.has_nulls():
            raise InputError(
                f"{file} lacks {rows.null_count():,} of the {count:,} annotated SNPs on chromosome "
                f"{chromosome} (such as {some(snps['SNP'].filter(rows.is_null()).head(3))}). It is "
                "cut short or from another panel: give the frequencies of the one that was scored."
            )
        return snps.with_columns(table["MAF"].gather(rows).fill_null(np.nan))


def arrange_terms(
    names: Sequence[str], binary: Sequence[bool], base: int | None
) -> tuple[tuple[SnpTerm, ...], list[int]]:
    """The terms with `base` first, and the place among `names` of each that has a score."""
    others = [i for i in range(len(names)) if i != base]
    alias = None if base is None or names[base] == BASE else names[base]
    terms = [SnpTerm(BASE, alias=alias)]
    for i in others:
        terms.append(SnpTerm(unused(names[i], [term.name for term in terms]), bool(binary[i])))
    return tuple(terms), others if base is None else [base, *others]


def unused(name: str, taken: Sequence[str]) -> str:
    """The name, with a number if another term has it.

    >>> unused("coding", ["coding", "coding_2"])
    'coding_3'
    """
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(new for new in (name, *numbered) if new not in taken)


def chromosome_shards(sizes: Mapping[str, int], scored: Mapping[str, int]) -> tuple[Shard, ...]:
    """A shard for each chromosome, from its numbers of SNPs and of scored SNPs."""
    return tuple(Shard(i, c, 0, sizes[c], scored[c]) for i, c in enumerate(scored, start=1))


def published_manifest(files: Files, shards: tuple[Shard, ...], **fields: Any) -> Manifest:
    """A manifest that leaves blank what score files do not say."""
    present = {shard.chromosome for shard in shards}
    last = max([_AUTOSOMES, *(int(name) for name in present if name.isdecimal())])
    absent = [str(number) for number in range(1, min(last, 99) + 1) if str(number) not in present]
    if absent and None not in files:
        fields["notes"] = (
            f"The scores have no file for chromosome {some(absent, 22)}, so the totals leave "
            "those out. If the species has them, fetch their files.",
            *fields["notes"],
        )
    blank: dict[str, Any] = {"window": "", "alpha": -1.0, "derived": None, "n_samples": 0}
    blank |= {"pair_terms": (), "interaction_windows": (), "inputs": {}}
    options = {"files": sorted(str(file.resolve()) for file in files.values())}
    return Manifest(__version__, shards=shards, options=options, **(blank | fields))
