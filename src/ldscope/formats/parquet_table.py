"""A Parquet file, as PolyFun writes its scores and annotations, behind a text table's interface."""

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
from ldscope.formats.column_names import ALLELE_NAMES, SNP_NAMES, every_name
from ldscope.formats.frames import as_text, find_name, to_polars
from ldscope.formats.layout import Layout, name_key
from ldscope.formats.text import Column, TextTable

_BATCH_CELLS = 1 << 24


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


@dataclass(frozen=True)
class ParquetTable(TextTable):
    """A table in a Parquet file, of which only the first row has been read."""

    stored: tuple[str, ...] = ()
    """The file's own name for each of `names`."""

    @classmethod
    def open(cls, path: Path, known: Collection[str]) -> "ParquetTable":
        """pandas' index and the alleles only label rows, so they are left out unless `known`."""
        with refusing_damage(path), path.open("rb") as file:
            first = pl.scan_parquet(file).head(1).collect()
            pandas = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        names = to_polars(first, str(path), SNP_NAMES).columns
        stored = {name: name for name in names}
        if names and names[0] not in first.columns:  # an index without a name holds the IDs
            stored[names[0]] = first.drop(names[1:]).select(~pl.selectors.numeric()).columns[0]
        wanted, alleles = set(map(name_key, known)), every_name(ALLELE_NAMES)
        for name in names:
            is_allele = name_key(name) in alleles and not first[stored[name]].dtype.is_numeric()
            is_index = name in pandas.get("index_columns", ())
            is_spare_id = name_key(name) in SNP_NAMES and name != find_name(names, SNP_NAMES)
            if (is_index and is_spare_id) or (
                (is_index or is_allele) and name_key(name) not in wanted
            ):
                del stored[name]
        cells = tuple(str(cell) for name in stored.values() for cell in first[name])
        header, places = "\t".join(stored), tuple(range(len(stored)))
        layout = Layout("\t", tuple(stored), header, 1, (cells,), len(stored), places, ".")
        return cls(path, layout, stored=tuple(stored.values()))

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path} {problem}")

    def batches(self, columns: Mapping[str, Column], scale: int = 1) -> Iterator[pl.DataFrame]:
        picked = list(dict.fromkeys(self.stored[column.index] for column in columns.values()))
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

    def _typed(self, batch: pl.DataFrame, column: Column, start: int) -> pl.Series:
        cells, name = batch.get_column(self.stored[column.index]), self.names[column.index]
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            raise self.error(f"has {cells.dtype} in {name}. Give one number or word a row.")
        if column.dtype == pl.Float64 and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            values = cells.cast(pl.Float64).fill_nan(None)
        elif cells.dtype == column.dtype:
            values = cells
        else:
            values, bad = convert(as_text(cells), column.dtype)
            if bad is not None:
                row = start + bad + 1
                raise self.error(f"has {cells[bad]!r} for {name} in row {row:,}. Correct it.")
        if column.required and values.has_nulls():
            row = start + values.is_null().arg_true()[0] + 1
            raise self.error(f"has no value for {name} in row {row:,}. Add one.")
        return values
