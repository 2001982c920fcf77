"""Tables that name SNPs: .annot files, lists of IDs, values or labels by SNP, and pairs of SNPs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import some
from ldscope.formats.files import PathLike
from ldscope.formats.layout import MISSING, is_value, name_key
from ldscope.formats.spellings import (
    ALLELE_NAMES,
    BP_NAMES,
    CHR_NAMES,
    NO_ID,
    SNP_NAMES,
    chromosome_names,
    every_name,
)
from ldscope.formats.text import Column, TextTable, open_table

_SNP_COLUMNS = {"CHR": CHR_NAMES, "SNP": SNP_NAMES, "BP": BP_NAMES, "CM": ("CM",)}
_SNP_TYPES = {"CHR": pl.String, "SNP": pl.String, "BP": pl.Int64}
_KEYS = {"SNP": SNP_NAMES, "CHR": CHR_NAMES, "BP": BP_NAMES, **ALLELE_NAMES}
_NOT_VALUES = {"CM", *every_name(_KEYS)}
LISTED = "listed"
_ID_NAMES = (*SNP_NAMES, "UPLOADED_VARIATION")
_NO_LABEL = ["", "-", ".", "NA"]
_FIRST, _SECOND = ("SNP1", "SNP_A", "ID_A", "ID1"), ("SNP2", "SNP_B", "ID_B", "ID2")
_WEIGHT = ("WEIGHT", "VALUE", "SCORE")


@dataclass(frozen=True)
class Annotations:
    """The rows of one .annot file."""

    snps: pl.DataFrame | None
    """`SNP` and, where the file has them, `CHR BP allele1 allele2`. None for a thin file."""
    values: pl.DataFrame
    """A column an annotation: Boolean if binary, else Float64. The names are the user's, so
    take columns with `get_column` or by iterating, not with `pl.col`."""


def read_annot(path: PathLike) -> Annotations:
    """Read a .annot file. Every cell of an annotation must be a finite number, True or False."""
    table = open_table(path, every_name(_SNP_COLUMNS | ALLELE_NAMES), ids=SNP_NAMES)
    leading = table.find_each(_SNP_COLUMNS)
    if "BP" in leading:
        table.require(*SNP_NAMES)
    indices = _annotation_indices(table, {*leading.values(), *allele_columns(table)})
    columns = {
        name: Column(leading[name], dtype, required=True)
        for name, dtype in _SNP_TYPES.items()
        if name in leading and "SNP" in leading
    }
    if columns and len(alleles := sorted(allele_columns(table))) == 2:
        columns |= {"allele1": Column(alleles[0]), "allele2": Column(alleles[1])}
    frames, parts = [], []
    cells = [Column(index, table.value_type(index), required=True) for index in indices]
    for frame, numbers in table.number_batches(columns, cells):
        frames.append(frame)
        parts.append(_narrowed(table, indices, numbers))
    if not any(len(part[0]) for part in parts):
        raise table.error("has a header but no rows. Check the file.")
    joined = map(np.concatenate, zip(*parts, strict=True))
    values = pl.DataFrame({table.names[i]: v for i, v in zip(indices, joined, strict=True)})
    snps = pl.concat(frames) if columns else None
    if snps is not None and "CHR" in snps:
        snps = snps.with_columns(CHR=chromosome_names(snps["CHR"]))
    return Annotations(snps, values)


def allele_columns(table: TextTable) -> set[int]:
    """The columns of alleles, which PolyFun's files have. An annotation may be called A1 too."""
    names = every_name(ALLELE_NAMES)
    return {
        index
        for index, (name, cell) in enumerate(zip(table.names, table.layout.first_row, strict=False))
        if name_key(name) in names and not (is_value(cell) or cell.upper() in MISSING)
    }


def _annotation_indices(table: TextTable, leading: set[int]) -> list[int]:
    """The named columns that do not identify the SNP."""
    names = {i: name for i, name in enumerate(table.names) if i not in leading}
    filled = {i for i, cell in enumerate(table.layout.first_row) if cell}
    if unnamed := [i + 1 for i, name in names.items() if not name and i in filled]:
        raise table.error(f"has no name for column {some(unnamed)}. Name it in the header.")
    names = {i: name for i, name in names.items() if name}
    if not names:
        raise table.error("has no annotation columns. Add one, with its name in the header.")
    if not leading and all(map(is_value, names.values())):
        raise table.error("has no header. Add a first line that names each annotation.")
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise table.error(f"has more than one column named {some(repeated)}. Rename them.")
    return list(names)


def _narrowed(table: TextTable, indices: list[int], numbers: NDArray) -> list[NDArray]:
    """A batch's columns, Boolean where 0 or 1, so that a large file is never whole as floats."""
    ones = numbers == 1
    binary = (ones | (numbers == 0)).all(axis=1)
    columns = [ones[i] if binary[i] else numbers[i].copy() for i in range(len(numbers))]
    for i in np.flatnonzero(~binary):
        if not np.isfinite(columns[i]).all():
            name = table.names[indices[i]]
            raise table.error(f"has an infinite or huge value for {name}. Correct or rescale it.")
    return columns


def read_snp_table(
    path: PathLike, columns: Sequence[str] = (), by_position: bool = False
) -> Annotations:
    """The given columns, or all, as Float64 with nulls. A mere list gives `LISTED`, all ones.

    The SNPs have `SNP`, unless matched by position, and whichever of `CHR BP A1 A2` there are.
    """
    table = open_table(path, [*_NOT_VALUES, *columns], headerless=True, ids=SNP_NAMES)
    if table.layout.header is None and not (columns or by_position):
        ids = read_snp_list(path).to_frame()
        return Annotations(ids, ids.select(pl.repeat(1.0, pl.len()).alias(LISTED)))
    found = table.find_each(_KEYS)
    if by_position:
        found.pop("SNP", None)
    if "SNP" not in found and not {"CHR", "BP"} <= set(found):
        wanted = "CHR and BP columns" if by_position else "SNP column, nor CHR and BP"
        raise table.error(f"has no {wanted}. Name them in its header.")
    names = _value_names(table, columns)
    keys = {key: Column(i, pl.Int64 if key == "BP" else pl.String) for key, i in found.items()}
    rows = table.read(keys | {str(i): Column(i, table.value_type(i)) for i in names})
    if "CHR" in keys:
        rows = rows.with_columns(CHR=chromosome_names(rows["CHR"]))
    values = {name: rows.get_column(str(i)).cast(pl.Float64) for i, name in names.items()}
    for name, column in values.items():
        if column.is_infinite().any():
            raise table.error(f"has an infinite or huge value for {name}. Correct or rescale it.")
    listed = {LISTED: pl.repeat(1.0, len(rows), eager=True)}
    return Annotations(rows.select(list(keys)), pl.DataFrame(values or listed))


def _value_names(table: TextTable, wanted: Sequence[str]) -> dict[int, str]:
    """The names of the columns to read, by index. A name as written beats a like one."""
    names = wanted or [name for name in table.names if name and name_key(name) not in _NOT_VALUES]
    counts = Counter(table.names)
    exact = {name: index for index, name in enumerate(table.names) if counts[name] == 1}
    return {exact[name] if name in exact else table.require(name): name for name in names}


def read_snp_list(path: PathLike) -> pl.Series:
    """The IDs, in file order, of a file with one a line or of a table with a SNP column."""
    table = open_table(path, SNP_NAMES, headerless=True, ids=SNP_NAMES).as_list()
    if table.layout.header is None and len(table.names) > 1:
        raise table.error(
            f"has {len(table.names)} columns and none is named SNP. "
            "Give one ID a line, or add a header."
        )
    index = 0 if table.layout.header is None else table.require(*SNP_NAMES)
    ids = table.read({"SNP": Column(index)})["SNP"].drop_nulls()
    if ids.is_empty():
        raise table.error("lists no SNPs. Check the file.")
    return ids


def read_snp_labels(
    path: PathLike,
    column: Sequence[str],
    above: Sequence[tuple[str, float]] = (),
    containing: Sequence[tuple[str, str]] = (),
) -> pl.DataFrame:
    """`SNP LABEL`, from the first of the `column` names that the table has.

    A SNP may have many rows, and a cell many labels, between commas or ampersands. A row counts
    if it exceeds each limit in `above`, and holds each text in `containing` in any letter case.
    The label is null in the other rows, so that every named SNP of the table is listed.
    """
    table = open_table(path, [*_ID_NAMES, *column], ids=_ID_NAMES)
    columns = {"SNP": Column(table.require(*_ID_NAMES)), "LABEL": Column(table.require(*column))}
    counts = pl.lit(True)
    for name, limit in above:
        columns[f">{name}"] = Column(table.require(name), pl.Float64)
        counts &= pl.col(f">{name}") > limit
    for name, text in containing:
        columns[f"~{name}"] = Column(table.require(name))
        counts &= pl.col(f"~{name}").str.to_lowercase().str.contains(text.lower(), literal=True)
    cells = pl.when(counts).then("LABEL").str.replace_all("&", ",", literal=True).str.split(",")
    label = pl.col("LABEL").str.strip_chars()
    return pl.concat(
        rows.select("SNP", LABEL=cells)
        .explode("LABEL")
        .with_columns(LABEL=pl.when(~label.is_in(_NO_LABEL)).then(label))
        .unique(maintain_order=True)
        for rows in table.batches(columns)
    ).filter(pl.col("SNP") != NO_ID)


def read_pair_table(path: PathLike) -> pl.DataFrame:
    """`first second weight`, with each pair of two SNPs once. With only IDs, weights are 1."""
    table = open_table(path, [*_FIRST, *_SECOND, *_WEIGHT], ids=_FIRST)
    first, second, weight = (table.find(*names) for names in (_FIRST, _SECOND, _WEIGHT))
    if first is None or second is None:
        raise table.error("has no SNP1 and SNP2 columns. Name them in its header.")
    if weight is None and sum(map(bool, table.names)) > 2:
        raise table.error("has no WEIGHT column. Name one, or keep only the two columns of IDs.")
    columns = {"a": Column(first, required=True), "b": Column(second, required=True)}
    if weight is not None:
        columns["weight"] = Column(weight, pl.Float64, required=True)
    rows = table.read(columns).filter(pl.col("a") != pl.col("b"))
    rows = rows.select(
        first=pl.min_horizontal("a", "b"),
        second=pl.max_horizontal("a", "b"),
        weight=pl.lit(1.0) if weight is None else pl.col("weight"),
    ).unique(maintain_order=True)
    if len(twice := rows.filter(pl.struct("first", "second").is_duplicated())):
        a, b, _ = twice.row(0)
        raise table.error(
            f"gives the pair {a}, {b} two weights. A pair has no direction: keep one."
        )
    return rows
