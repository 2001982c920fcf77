"""Single-SNP annotations: the .annot files of LDSC (full or thin) and LDSPEC."""

from collections import Counter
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
    SNP_NAMES,
    chromosome_names,
    every_name,
)
from ldscope.formats.text import Column, TextTable, open_table

_SNP_COLUMNS = {"CHR": CHR_NAMES, "SNP": SNP_NAMES, "BP": BP_NAMES, "CM": ("CM",)}
_SNP_TYPES = {"CHR": pl.String, "SNP": pl.String, "BP": pl.Int64}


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
