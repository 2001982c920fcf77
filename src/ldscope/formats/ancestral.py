"""Ancestral alleles, from a FASTA on the panel's coordinates or from a table."""

import re
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import drafts
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, expand, for_chromosome
from ldscope.formats.lines import byte_blocks
from ldscope.formats.spellings import (
    BP_NAMES,
    CHR_NAMES,
    NO_ID,
    SNP_NAMES,
    chromosome_name,
    chromosome_names,
    every_name,
    find_chromosome,
)
from ldscope.formats.text import Column, open_table

_NAMES = {
    "AA": ("AA", "ANCESTRAL_ALLELE", "ANC_ALLELE", "ANCESTRAL", "ANC", "CHIMP_ALLELE", "CHIMP"),
    "CHR": CHR_NAMES,
    "BP": BP_NAMES,
    "SNP": SNP_NAMES,
    "REF": ("REF",),
    "ALT": ("ALT",),
}
_ENSEMBL_NAME = re.compile(r"(?:ANCESTOR_for_)?chromosome:[^:]*:([^:]+):1:.*")
_BLOCK_BYTES = 4 << 20
_BLANK = b"\xef\xbb\xbf \t\r\n"  # with a byte-order mark


class Ancestral:
    """One file for all chromosomes, or one for each. A file is read when it is first needed."""

    def __init__(self, pattern: PathLike) -> None:
        self._pattern = pattern
        self.paths = tuple(expand(pattern).values())
        self._current: _Fasta | _Table | None = None

    def alleles(self, chromosome: str, snps: pl.DataFrame) -> pl.Series:
        """The ancestral allele of each `SNP BP A1 A2` in upper case, or null."""
        if snps.is_empty():
            return pl.Series("AA", [], pl.String)
        path = for_chromosome(self._pattern, chromosome)
        if self._current is None or self._current.path != path:
            self._current = _Fasta(path) if _is_fasta(path) else _Table(path)
        return self._current.alleles(chromosome, snps).alias("AA")


def ancestral_allele(value: pl.Expr, ref: pl.Expr, alt: pl.Expr) -> pl.Expr:
    """The allele that a value of AA names, or null.

    1000 Genomes writes `a|||` for a SNP. For an indel it writes `ancestral|REF|ALT|kind`, with all
    three alleles spelled otherwise than in the record.
    """
    parts = value.str.to_uppercase().str.split_exact("|", 2)
    allele, as_ref, as_alt = (parts.struct.field(f"field_{index}") for index in range(3))
    respelled = pl.when(allele == as_ref).then(ref).when(allele == as_alt).then(alt)
    allele = pl.when(as_ref != "").then(respelled.str.to_uppercase()).otherwise(allele)
    return pl.when(allele.str.contains("^[ACGT]+$")).then(allele)


def _is_fasta(path: Path) -> bool:
    return next(byte_blocks(path, 1024), b"").lstrip(_BLANK).startswith(b">")


class _Fasta:
    """Read once, as far as needed, into a temporary file a sequence.

    An index would spare the copies, but gives wrong bases where lines differ in length.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        weakref.finalize(self, (stack := ExitStack()).close)
        self._copies: dict[str, Path] = {}
        self._unread = _copy_sequences(path, stack.enter_context(drafts.scratch()))

    def alleles(self, chromosome: str, snps: pl.DataFrame) -> pl.Series:
        bases = self._bases(chromosome, snps["BP"].to_numpy())
        base = pl.Series(bases.view("S1")).cast(pl.String).str.to_uppercase()
        is_snp = (pl.col("A1").str.len_bytes() == 1) & (pl.col("A2").str.len_bytes() == 1)
        is_snp &= ~pl.concat_str("A1", "A2").str.contains("[-DI*]")  # other ways to write indels
        return snps.select(pl.when(is_snp & base.is_in(list("ACGT"))).then(base)).to_series()

    def _bases(self, chromosome: str, bp: NDArray[np.int64]) -> NDArray[np.uint8]:
        # X stands in for 23 only once the whole file has shown that it is of no other species.
        while chromosome not in self._copies and (found := next(self._unread, None)):
            self._copies.setdefault(*found)
        if (name := find_chromosome(chromosome, self._copies)) is None:
            raise InputError(
                f"{self.path} has no sequence for chromosome {chromosome} (found: "
                f"{some(self._copies)}). Give a FASTA with the panel's chromosomes."
            )
        length = self._copies[name].stat().st_size
        if max(bp.max(), 1) > length:
            raise InputError(
                f"Chromosome {chromosome} ends at {length:,} in {self.path}, and the panel has a "
                f"SNP at {bp.max():,}. The file is truncated or of another genome build."
            )
        sequence = np.memmap(self._copies[name], np.uint8, "r")
        return np.where(bp > 0, sequence[np.maximum(bp - 1, 0)], np.uint8(ord("N")))


def _copy_sequences(path: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    import pyfastx

    try:
        for index, (name, sequence) in enumerate(pyfastx.Fastx(str(_checked(path, folder)))):
            copy = folder / str(index)
            with copy.open("wb") as file:
                for first in range(0, len(sequence), _BLOCK_BYTES):
                    text = sequence[first : first + _BLOCK_BYTES].encode("ascii", "replace")
                    file.write(text.translate(None, _BLANK))
            del sequence
            yield chromosome_name(_ENSEMBL_NAME.sub(r"\1", name)), copy
    except (OSError, RuntimeError, UnicodeError) as error:
        raise InputError(
            f"Cannot unpack {path} into {folder} ({error}). Check the file, or make room."
        ) from error


def _checked(path: Path, folder: Path) -> Path:
    """The file as pyfastx needs it: plain or gzip, and whole, which pyfastx does not check."""
    with path.open("rb") as file:
        start = file.read(2)
    if start.startswith(b">"):
        return path
    blocks = byte_blocks(path, _BLOCK_BYTES)
    if start == b"\x1f\x8b":
        deque(blocks, maxlen=0)
        return path
    with (plain := folder / "plain.fa").open("wb") as copy:
        copy.write(next(blocks).lstrip(_BLANK))
        copy.writelines(blocks)
    return plain


class _Table:
    """For each chromosome, alleles sorted by position; or for all, sorted by a hash of the ID."""

    def __init__(self, path: Path) -> None:
        self.path = path
        table = open_table(path, every_name(_NAMES))
        table.require(*_NAMES["AA"])
        found = table.find_each(_NAMES)
        self._by_position = "BP" in found and "CHR" in found
        if not self._by_position and "SNP" not in found:
            raise table.error("has neither CHR and BP nor SNP. Add those columns, with a header.")
        found.pop("SNP" if self._by_position else "BP", None)
        columns = {
            key: Column(i, pl.Int64 if key == "BP" else pl.String) for key, i in found.items()
        }
        ref, alt = (pl.col(n) if n in found else pl.lit(None, pl.String) for n in ("REF", "ALT"))
        allele = ancestral_allele(pl.col("AA"), ref, alt).cast(pl.Categorical)
        parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
        for batch in table.batches(columns):
            if not self._by_position:
                batch = batch.filter(pl.col("SNP") != NO_ID)
            names = chromosome_names(batch["CHR"]) if self._by_position else pl.lit("")
            batch = batch.select(CHR=names, key=self._key(), AA=allele).drop_nulls(["CHR", "key"])
            for (name,), part in batch.partition_by("CHR", as_dict=True, include_key=False).items():
                parts[name].append(part.drop_nulls())
        self._alleles = {name: pl.concat(parts.pop(name)).sort("key") for name in list(parts)}
        if not any(map(len, self._alleles.values())):
            name = table.names[found["AA"]]
            raise table.error(f"has no alleles in its column {name}. Give A, C, G or T there.")

    def _key(self) -> pl.Expr:
        return pl.col("BP").cast(pl.Int64) if self._by_position else pl.col("SNP").hash()

    def alleles(self, chromosome: str, snps: pl.DataFrame) -> pl.Series:
        """Of several rows for a SNP, those that name one of its alleles count, if they agree."""
        name = find_chromosome(chromosome, self._alleles) if self._by_position else ""
        if name is None:
            raise InputError(
                f"{self.path} has no rows for chromosome {chromosome} (found: "
                f"{some(self._alleles)}). Give a table with the panel's chromosomes."
            )
        table = self._alleles[name]
        wanted = snps.select("A1", "A2", key=self._key())
        first, end = (table["key"].search_sorted(wanted["key"], side) for side in ("left", "right"))
        pairs = wanted.with_row_index().with_columns(row=pl.int_ranges(first, end)).explode("row")
        pairs = pairs.with_columns(AA=table["AA"].gather(pairs["row"]).cast(pl.String))
        allele = pl.col("AA")
        fits = (allele == pl.col("A1").str.to_uppercase()) | (
            allele == pl.col("A2").str.to_uppercase()
        )
        agreed = (
            pairs.filter(fits | ~fits.any().over("index"))
            .group_by("index")
            .agg(allele.first(), count=allele.n_unique())
            .filter(count=1)
        )
        return wanted.with_row_index().join(agreed, "index", "left", maintain_order="left")["AA"]
