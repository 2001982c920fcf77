"""Genotypes in a NumPy array, which are checked and written as a fileset, a few SNPs at a time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import InputError, some
from ldscope.formats.frames import Frame, as_text, find_name, id_table, quote_style, to_polars
from ldscope.formats.genotypes import companion, named
from ldscope.formats.genotypes.bed import MAGIC
from ldscope.formats.plink_text import variant_batches
from ldscope.formats.samples import FAMILY_NAMES, PERSON_NAMES, read_samples
from ldscope.formats.spellings import BP_NAMES, CHR_NAMES, SNP_NAMES, chromosome_names

_NAMES = {
    "CHR": CHR_NAMES,
    "SNP": (*SNP_NAMES, "SID"),
    "CM": ("CM", "CM_POSITION"),
    "BP": (*BP_NAMES, "BP_POSITION"),
}
_ALLELE_PAIRS = (("A1", "A2"), ("ALT", "REF"), ("ALLELE_1", "ALLELE_2"))  # as in a .bim
Mapper = Callable[[Callable[[slice], Any], Iterable[slice]], Iterable[Any]]
_CHUNK_CALLS, _FEWEST_SNPS = 1 << 19, 64  # at a time; a row's share fills a cache line
_ROUNDING = 1e-3  # by which a dosage summed from probabilities may leave 0 to 2
_TURNED_PEOPLE = 256  # at a time, so that their rows stay in cache


class Genotypes:
    """An individuals x SNPs array with its SNP table, as the panel of `score` or `simulate`.

    Args:
        calls: Copies of the counted allele: 0, 1 or 2, or dosages between. NaN and masked cells are
            missing. Any numeric type and memory order, or a memory map. It is not copied.
        snps: A row a SNP, in genome order, with CHR, BP, and A1 and A2 or ALT and REF. SNP and CM
            are optional. For `derived="alt"`, A1 is ALT.
        counted: The column of `snps` with the allele that `calls` counts, such as "A1" or "REF".
        samples: IDs for `keep` and `covariates`, or a table with IID and perhaps FID. By default,
            the row numbers from 0.
        missing: The code for a missing call, such as -1 or -9.
        snp_axis: 0 for an array of SNPs x individuals. A square array must say 0 or 1.
    """

    def __init__(
        self,
        calls: NDArray[Any],
        snps: Frame,
        *,
        counted: str,
        samples: Frame | Iterable[object] | None = None,
        missing: float | None = None,
        snp_axis: Literal[0, 1] | None = None,
    ) -> None:
        if missing is not None and 0 <= missing <= 2:
            raise InputError(f"missing={missing} is a genotype. Give a code such as -1 or -9.")
        self.snps, self.counts_a2 = _variants(to_polars(snps, "`snps`", _NAMES["SNP"]), counted)
        self.calls = _people_by_snps(calls, len(self.snps), snp_axis)
        self.samples = _people(samples, len(self.calls))
        self.counted, self.missing = counted, missing

    @property
    def shape(self) -> tuple[int, int]:
        """Individuals and SNPs."""
        return len(self.samples), len(self.snps)

    def __repr__(self) -> str:
        size = "{:,} people x {:,} SNPs".format(*self.shape)
        return f"<ldscope.Genotypes: {size}, {self.calls.dtype} copies of {self.counted}>"


def _people_by_snps(calls: object, n_snps: int, snp_axis: int | None) -> NDArray:
    if not isinstance(calls, np.ndarray):
        raise InputError(
            f"`calls` is a {type(calls).__name__}. Give a NumPy array, with its SNPs in the order "
            "of `snps`."
        )
    if calls.ndim != 2 or calls.dtype.kind not in "iuf":
        raise InputError(
            f"`calls` is a {calls.ndim}-dimensional array of {calls.dtype}. Give a number for each "
            "person and SNP: the copies of the counted allele, summed over both haplotypes."
        )
    if snp_axis not in (None, 0, 1):
        raise InputError(f"snp_axis is 0 or 1, not {snp_axis!r}.")
    size, axis = "{:,} x {:,}".format(*calls.shape), 1 if snp_axis is None else snp_axis
    if calls.shape[axis] != n_snps:
        turn = calls.shape[1 - axis] == n_snps
        raise InputError(
            f"`calls` is {size}, so it has {calls.shape[axis]:,} SNPs, and `snps` has {n_snps:,}. "
            + (f"If its SNPs are on axis {1 - axis}, give snp_axis={1 - axis}." if turn else "")
            + ("" if turn else "Give one row of `snps` for each.")
        )
    if snp_axis is None and len(calls) == n_snps:
        raise InputError(
            f"`calls` is {size}, so its shape does not show which way it lies. Give snp_axis=1 for "
            "people x SNPs, or snp_axis=0 for SNPs x people."
        )
    if not calls.size:
        raise InputError(f"`calls` is {size}. Give some people and some SNPs.")
    return calls if axis else calls.T


def _variants(table: pl.DataFrame, counted: str) -> tuple[pl.DataFrame, bool]:
    """The columns of a .bim, and whether the counted allele is the second."""
    found = {key: find_name(table.columns, names) for key, names in _NAMES.items()}
    pair = next((pair for pair in _ALLELE_PAIRS if find_name([str(counted)], pair)), None)
    if pair is None:
        raise InputError(
            f"counted={counted!r} names no column of alleles. Call those of `snps` A1 and A2, or "
            "ALT and REF, and name the one that the array counts."
        )
    found |= {"A1": find_name(table.columns, pair[:1]), "A2": find_name(table.columns, pair[1:])}
    needed = {"CHR": "CHR", "BP": "BP", "A1": pair[0], "A2": pair[1]}
    if lacking := [name for key, name in needed.items() if found[key] is None]:
        raise InputError(
            f"`snps` has no {some(lacking)} (found: {some(table.columns, 12)}). Add or rename them."
        )
    given = {key: table.get_column(name) for key, name in found.items() if name is not None}
    columns = {key: _typed(key, column) for key, column in given.items()}
    snps = pl.DataFrame(columns).with_columns(CHR=chromosome_names(columns["CHR"]))
    snps = snps.with_columns(SNP=columns.get("SNP", pl.lit(".")), CM=columns.get("CM", 0.0))
    _require_genome_order(snps := named(snps).select(*_NAMES, "A1", "A2"))
    return snps, find_name([counted], pair[1:]) is not None


def _typed(key: str, column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"`snps` has {column.dtype} in {column.name}. Give one value a row.")
    typed = as_text(column)
    if key in ("BP", "CM"):
        typed = typed.cast(pl.Int64 if key == "BP" else pl.Float64, strict=False)
    if key == "CM" and typed.null_count() == len(typed):
        return typed.fill_null(0)
    if key != "SNP" and typed.has_nulls():
        row = typed.is_null().arg_true()[0]
        raise InputError(f"`snps` has {column[row]!r} for {column.name} in row {row}. Correct it.")
    return typed


def _require_genome_order(snps: pl.DataFrame) -> None:
    chromosome, bp = pl.col("CHR"), pl.col("BP")
    starts = chromosome.ne_missing(chromosome.shift())
    falls = (starts & ~chromosome.is_first_distinct()) | (~starts & (bp.diff() < 0))
    if len(late := snps.filter(chromosome != "0", bp >= 0).filter(falls)):
        raise InputError(
            f"`snps` is out of order at {late['SNP'][0]}. Sort it by chromosome and position, and "
            "the array's SNPs in the same way."
        )


def _people(samples: Frame | Iterable[object] | None, n_people: int) -> pl.DataFrame:
    """`FID IID`. As in PLINK 2, FID is "0" where there is none."""
    table = id_table(range(n_people) if samples is None else samples, "`samples`", PERSON_NAMES)
    family, person = (find_name(table.columns, names) for names in (FAMILY_NAMES, PERSON_NAMES))
    if person is None:
        raise InputError(f"`samples` has no IID (found: {some(table.columns)}). Name that column.")
    if len(table) != n_people:
        raise InputError(
            f"`calls` has {n_people:,} people, and `samples` {len(table):,}. Give an ID for each."
        )
    families = pl.lit("0") if family in (None, person) else as_text(table.get_column(str(family)))
    people = table.select(FID=families.fill_null("0"), IID=as_text(table.get_column(person)))
    if len(unfit := people.filter(people.is_duplicated() | people["IID"].is_null())):
        raise InputError(f"`samples` has {unfit['IID'][0]!r} as an ID. Give each person their own.")
    return people


def write_array(genotypes: Genotypes, stem: Path, map: Mapper = map) -> Path:
    """Write a `.bed` fileset or, unless all are hard calls, a `.dosages` one. Returns its path."""
    from ldscope.formats.genotypes.packing import pack_calls, pack_if_whole

    def counts(snps: slice) -> NDArray:
        return _counts_of_a1(genotypes, snps)

    def packed(snps: slice) -> NDArray | None:
        return pack_calls(part) if (part := counts(snps)).dtype == np.int8 else pack_if_whole(part)

    def written(path: Path, start: bytes, encode: Callable[[slice], NDArray | None]) -> bool:
        with path.open("wb") as file, progress.task("Packing", n_snps, "SNPs") as packing:
            file.write(start)
            for rows in map(encode, chunks):
                if rows is None:
                    return False
                file.write(rows.data)
                packing.advance(len(rows))
        return True

    n_people, n_snps = genotypes.shape
    size = max(_FEWEST_SNPS, _CHUNK_CALLS // n_people)
    chunks = [slice(first, first + size) for first in range(0, n_snps, size)]
    for table, ending in ((genotypes.snps, ".bim"), (genotypes.samples, ".fam")):
        table.write_csv(stem.with_suffix(ending), separator="\t", quote_style=quote_style(table))
    if not written(path := stem.with_suffix(".bed"), MAGIC, packed):
        path.unlink()
        written(path := stem.with_suffix(".dosages"), b"", counts)
    return path


def _counts_of_a1(genotypes: Genotypes, snps: slice) -> NDArray:
    """(SNPs, individuals): int8, negative where missing, or float32 with NaN."""
    block = genotypes.calls[:, snps]
    values, absent = np.array(np.ma.getdata(block)), np.ma.getmask(block)
    if genotypes.missing is not None:
        coded = values == genotypes.missing
        absent = coded if absent is np.ma.nomask else absent | coded
    is_float = values.dtype.kind == "f"
    slack = _ROUNDING if is_float else 0
    wrong = (values < -slack) | (values > 2 + slack)
    if absent is not np.ma.nomask:
        wrong &= ~absent
    if wrong.any():
        person, snp = np.argwhere(wrong)[0]
        raise InputError(
            f"The genotypes have {values[person, snp]:g} for person {person} at "
            f"{genotypes.snps['SNP'][snps.start + int(snp)]}. Give allele counts or dosages from 0 "
            "to 2, not centred or scaled. If this is the code for a missing call, give it as "
            "`missing`."
        )
    if is_float:
        values.clip(0, 2, out=values)
    counts = values.astype(np.float32 if is_float else np.int8, copy=False)
    if genotypes.counts_a2:
        np.subtract(2, counts, out=counts)
    if absent is not np.ma.nomask and absent.any():
        np.copyto(counts, np.nan if is_float else -1, where=absent)
    return _turned(counts)


def _turned(block: NDArray) -> NDArray:
    if block.flags.f_contiguous:
        return block.T
    turned = np.empty(block.shape[::-1], block.dtype)
    for first in range(0, len(block), _TURNED_PEOPLE):
        turned[:, first : first + _TURNED_PEOPLE] = block[first : first + _TURNED_PEOPLE].T
    return turned


class DosageFile:
    """The working copy of an array of dosages: a `.bed` fileset with a float32 for each call."""

    declares_ancestral = False

    def __init__(self, path: Path, scratch: Path) -> None:
        self.paths: tuple[Path, ...] = (path, companion(path, ".bim"), companion(path, ".fam"))
        self.samples = read_samples(self.paths[2])

    def variants(self) -> Iterator[pl.DataFrame]:
        return variant_batches(self.paths[1])

    def read(self, rows: NDArray) -> NDArray:
        from ldscope.formats.genotypes.packing import pack_if_whole  # which loads Numba

        mapped = np.memmap(self.paths[0], np.float32, "r").reshape(-1, len(self.samples))
        dosages = np.asarray(mapped[rows])
        packed = pack_if_whole(dosages)
        return dosages if packed is None else packed


open_file = DosageFile
