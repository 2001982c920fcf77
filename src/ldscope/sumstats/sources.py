"""Text, GWAS-VCF, Parquet and data frames, each as a header and batches of rows."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from ldscope.errors import InputError
from ldscope.formats import gwas_vcf
from ldscope.formats.cells import DType, convert
from ldscope.formats.files import PathLike, chromosome_files, expand
from ldscope.formats.frames import Frame, to_polars
from ldscope.formats.layout import SEPARATORS
from ldscope.formats.parquet_table import is_parquet, refusing_damage
from ldscope.formats.text import Column, find_column, open_table
from ldscope.notices import Notice, notice
from ldscope.sumstats.dialects import DIALECTS, KNOWN_NAMES, USUAL_NAMES
from ldscope.sumstats.split_files import SplitFiles

Source = PathLike | pl.DataFrame
Gwas = PathLike | Frame
FRAME = "The data frame"
_PARQUET_ROWS = 500_000
_BATCH_SCALE = 3  # each batch costs a few milliseconds, whatever its size


@dataclass(frozen=True)
class Part:
    """One file or frame."""

    label: str
    header: Sequence[str]
    batches: Callable[[Mapping[str, Column]], Iterable[pl.DataFrame]]
    """Columns come as asked for, or as the source holds them; `typed` finishes the job."""
    notices: Sequence[Notice] = ()
    decimal_mark: str | None = "."
    mixed_marks: bool = False
    counts: tuple[float, float] | None = None
    """The cases and controls that the file states above its header."""

    def typed(self, cells: pl.Series, dtype: DType, name: str) -> pl.Series:
        if cells.dtype == dtype:
            return cells
        if cells.dtype.is_nested() or cells.dtype == pl.Object:
            raise InputError(f"{self.label} has {cells.dtype} in {name}. Give one value a row.")
        if cells.dtype.is_numeric():
            return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(
                dtype, strict=False
            )
        values, bad = convert(cells.cast(pl.String), dtype, self.decimal_mark)
        if bad is not None:
            raise InputError(
                f"{self.label} has {cells[bad]!r} for {name}, where a number is expected. "
                "Correct it."
            )
        return values


def gwas_source(gwas: Gwas, label: str) -> Source:
    """A path as it is, and any library's table as a Polars frame."""
    if isinstance(gwas, str | os.PathLike):
        return gwas
    return to_polars(gwas, label, ["SNP", *USUAL_NAMES["SNP"].split()])


def parts(source: Source, trait: str | None) -> Iterator[Part]:
    """The source's files in order. `trait` chooses among those of a GWAS-VCF."""
    if isinstance(source, pl.DataFrame):
        yield Part(FRAME, source.columns, lambda columns: [_picked(source, columns)])
        return
    matching = {str(name): path for name, path in expand(source).items()}
    split = SplitFiles(matching, partial(_cells, trait=trait))
    for path in chromosome_files(source, split.held_by).values():
        yield _file(path, trait)


def _file(path: Path, trait: str | None) -> Part:
    return _parquet(path) if is_parquet(path) else _text(path, trait)


def _cells(path: Path, field: str, trait: str | None) -> Iterator[pl.Series]:
    """Batches of a field as text, if the file has it."""
    part = _file(path, trait)
    names = " ".join([USUAL_NAMES[field], *(d.names.get(field, "") for d in DIALECTS)]).split()
    if (index := find_column(part.header, names, path)) is not None:
        for batch in part.batches({field: Column(index)}):
            yield batch[field].cast(pl.String)


def _picked(frame: pl.DataFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
    return pl.DataFrame({name: frame.to_series(column.index) for name, column in columns.items()})


def _text(path: Path, trait: str | None) -> Part:
    table = open_table(path, KNOWN_NAMES)
    if gwas_vcf.is_vcf(table):
        vcf = gwas_vcf.GwasVcf(table, trait)

        def batches(columns: Mapping[str, Column]) -> Iterator[pl.DataFrame]:
            keys = {name: vcf.names[column.index] for name, column in columns.items()}
            for rows in vcf.batches(keys.values()):
                yield rows.select(**keys)

        return Part(str(path), vcf.names, batches, counts=vcf.counts)
    mark = table.layout.decimal_mark
    separator = SEPARATORS[table.layout.separator]
    said = notice("separator", case="comma" if mark == "," else "point", separator=separator)
    read = partial(table.batches, scale=_BATCH_SCALE)
    return Part(str(path), table.names, read, [said], mark, table.layout.mixed_marks)


def _parquet(path: Path) -> Part:
    with refusing_damage(path):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        header, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()

    def batches(columns: Mapping[str, Column]) -> Iterator[pl.DataFrame]:
        picked = scan.select(**{name: pl.nth(column.index) for name, column in columns.items()})
        for start in range(0, max(height, 1), _PARQUET_ROWS):
            with refusing_damage(path):
                rows = picked.slice(start, _PARQUET_ROWS).collect()
            yield rows

    return Part(str(path), header, batches)
