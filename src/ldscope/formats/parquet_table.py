"""Parquet files behind a text table's interface: PolyFun's, and copies of users' data frames."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.cells import convert
from ldscope.formats.frames import as_text, find_name, has_header, to_polars
from ldscope.formats.layout import Layout, name_key
from ldscope.formats.spellings import ALLELE_NAMES, SNP_NAMES, every_name
from ldscope.formats.text import Column, TextTable

_BATCH_CELLS = 1 << 24
_HEAD_ROWS = 100
_FRAME = "ldscope"  # the key in the metadata of a frame's copy, which lists its categorical columns


def is_parquet(path: Path) -> bool:
    """Whether a file starts as Parquet does."""
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:  # the reader of text explains it
        return False


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn Polars' failure to read a Parquet file into an error for the user."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is truncated or damaged. Download or copy it again.") from error


def write_frame(table: pl.DataFrame, path: Path) -> None:
    """Save a data frame for `open_table`. Equal frames give equal bytes, which a store digests."""
    categorical = [i for i, dtype in enumerate(table.dtypes) if dtype in (pl.Categorical, pl.Enum)]
    pl.DataFrame([_plain(column) for column in table]).rechunk().write_parquet(
        path, compression="lz4", statistics=False, metadata={_FRAME: json.dumps(categorical)}
    )


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column
    return column.cast(pl.String).str.strip_chars().replace("", None)


@dataclass(frozen=True)
class ParquetTable(TextTable):
    """A table in a Parquet file, of which only the first rows have been read."""

    stored: tuple[str, ...] = ()
    """The file's own name for each of the layout's places."""
    first_number: int = 1
    """The number of the first row in messages, which for a data frame is 0."""

    @classmethod
    def open(cls, path: Path, known: Collection[str]) -> "ParquetTable":
        """pandas' index and the alleles only label rows, so they are left out unless `known`."""
        with refusing_damage(path), path.open("rb") as file:
            head = pl.scan_parquet(file).head(_HEAD_ROWS).collect()
            metadata = pl.read_parquet_metadata(file)
        if _FRAME in metadata:
            layout = _layout(head, head.columns if has_header(head) else None)
            return cls(path, layout, tuple(json.loads(metadata[_FRAME])), tuple(head.columns), 0)
        index = json.loads(metadata.get("pandas", "{}")).get("index_columns", ())
        names = to_polars(head, str(path), SNP_NAMES).columns
        stored = {name: name for name in names}
        if names and names[0] not in head.columns:  # an index without a name holds the IDs
            stored[names[0]] = head.drop(names[1:]).select(~pl.selectors.numeric()).columns[0]
        wanted, alleles = set(map(name_key, known)), every_name(ALLELE_NAMES)
        for name in names:
            is_allele = name_key(name) in alleles and not head[stored[name]].dtype.is_numeric()
            is_spare_id = name_key(name) in SNP_NAMES and name != find_name(names, SNP_NAMES)
            if (name in index and is_spare_id) or (
                (name in index or is_allele) and name_key(name) not in wanted
            ):
                del stored[name]
        kept = pl.DataFrame([head.get_column(name) for name in stored.values()])
        return cls(path, _layout(kept, list(stored)), stored=tuple(stored.values()))

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path} {problem}")

    def batches(self, columns: Mapping[str, Column], scale: int = 1) -> Iterator[pl.DataFrame]:
        picked = list(dict.fromkeys(map(self._stored_name, columns.values())))
        with refusing_damage(self.path), self.path.open("rb") as file:
            rows = pl.scan_parquet(file).select(pl.selectors.by_name(picked)).collect()
        size = _BATCH_CELLS // max(1, len(picked))
        for start in range(0, max(len(rows), 1), size):
            batch = rows.slice(start, size)
            yield pl.DataFrame({key: self._typed(batch, c, start) for key, c in columns.items()})

    def number_batches(
        self, others: Mapping[str, Column], numbers: Sequence[Column]
    ) -> Iterator[tuple[pl.DataFrame, NDArray[np.float64]]]:
        named = {f"#{i}": column for i, column in enumerate(numbers)}
        for frame in self.batches({**others, **named}):
            values = [frame.drop_in_place(name).cast(pl.Float64).to_numpy() for name in named]
            yield frame, np.array(values)

    def _stored_name(self, column: Column) -> str:
        return self.stored[self.layout.places[column.index]]

    def _typed(self, batch: pl.DataFrame, column: Column, start: int) -> pl.Series:
        cells = batch.get_column(self._stored_name(column))
        name = self.names[column.index] or cells.name
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            raise self.error(f"has {cells.dtype} in {name}. Give one number or word a row.")
        if column.dtype == pl.Float64 and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            values = cells.cast(pl.Float64).fill_nan(None)
        elif cells.dtype == column.dtype:
            values = cells
        else:
            values, bad = convert(as_text(cells), column.dtype)
            if bad is not None:
                row = self.first_number + start + bad
                raise self.error(f"has {cells[bad]!r} for {name} in row {row:,}. Correct it.")
        if column.required and values.has_nulls():
            row = self.first_number + start + values.is_null().arg_true()[0]
            raise self.error(f"has no value for {name} in row {row:,}. Add one.")
        return values


def _layout(head: pl.DataFrame, names: Sequence[str] | None) -> Layout:
    rows = tuple(tuple("NA" if cell is None else str(cell) for cell in row) for row in head.rows())
    header, places = "\t".join(names) if names is not None else None, tuple(range(head.width))
    return Layout("\t", tuple(names or [""] * head.width), header, 1, rows, head.width, places, ".")
