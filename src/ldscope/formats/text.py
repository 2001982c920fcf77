"""Delimited text to Polars tables. Every reader of a text format goes through here.

    table = open_table(path, known=["SNP", "BP"])
    frame = table.read({"SNP": Column(table.require("SNP")), "BP": Column(3, pl.Int64)})

A chunk whose lines all have the header's number of cells goes straight to Polars. Any other is
first put in order line by line, so that only untidy stretches of a file cost extra.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, rereadable, user_path
from ldscope.formats.layout import (
    COMMENT,
    GROUPED,
    MISSING,
    Layout,
    are_labels,
    are_row_numbers,
    find_layout,
    is_blank,
    is_value,
    name_key,
    split,
)
from ldscope.formats.lines import line_chunks, lines_of, text_lines

BATCH_BYTES = 4 << 20
WIDE_FROM_BYTES = 1 << 19  # smaller files do not repay loading the kernel of `wide`
_WIDE_FROM_COLUMNS = 16
DType = type[pl.DataType]
_TRUTH = {"TRUE": True, "FALSE": False, "1": True, "0": False, "1.0": True, "0.0": False}


@dataclass(frozen=True)
class Column:
    """A column to read. Text comes as written; a number is null where it is missing."""

    index: int
    dtype: DType = pl.String
    required: bool = False
    """Whether a missing value is an error."""
    likely: DType | None = None
    """A type that parses faster. Batches come in it until one does not fit."""


def open_table(
    path: PathLike,
    known: Collection[str],
    *,
    headerless: bool = False,
    ids: Sequence[str] = (),
    marked_rows: bool = False,
) -> "TextTable":
    """Look at the start of a file. Row labels that its header reveals are not among its columns.

    Args:
        path: The file.
        known: Names by which to tell its header from a title.
        headerless: Whether it may have no header.
        ids: The names of its column of IDs. Without one, row names that are text take the first.
        marked_rows: Whether a row may begin with #, which otherwise begins a comment.
    """
    from ldscope.formats.frames import ParquetTable, is_parquet  # which imports this

    path = user_path(path)
    if path.is_file() and is_parquet(path):
        return ParquetTable.open(path, known)
    layout = find_layout(text_lines(path), known, headerless, ids, marked_rows)
    if layout is None:
        raise InputError(f"{path} holds no table: it is empty or truncated. Check the file.")
    return TextTable(path, layout)


def find_column(names: Sequence[str], wanted: Sequence[str], source: object) -> int | None:
    """The index of the first `wanted` name that is among `names`, in any letter case."""
    keys = [name_key(name) for name in names]
    for key in map(name_key, wanted):
        if keys.count(key) > 1:
            raise InputError(f"{source} has more than one column named {key}. Keep one of them.")
        if key in keys:
            return keys.index(key)
    return None


@dataclass(frozen=True)
class TextTable:
    """A table in a text file, of which only the first lines have been read."""

    path: Path
    layout: Layout
    categorical: tuple[int, ...] = ()
    """The places of columns that hold categories even if they are numbers, as in a data frame."""

    @property
    def names(self) -> tuple[str, ...]:
        """The column names as written; empty strings where the file has no header."""
        return self.layout.names

    def past_labels(self, fits: Callable[[Layout], bool]) -> "TextTable":
        """The table less its first column, if that may label rows and the rest `fits` the format.

        Without a header, only the format tells row labels from data.
        """
        is_bare = self.layout.header is None and 1 < len(self.names) == self.layout.width
        if is_bare and are_labels(self.layout.column(0)) and fits(rest := self.layout.without([0])):
            return replace(self, layout=rest)
        return self

    def as_list(self) -> "TextTable":
        """A list of names, less row numbers or row names that repeat it."""
        labels = self.layout.column(0)

        def is_list(rest: Layout) -> bool:
            names = rest.column(0)
            numbered = are_row_numbers(labels) and len(names) > 1
            counts = labels[:2] in (["0", "1"], ["1", "2"])
            is_labelled = numbered and (counts or not any(map(is_value, names)))
            return len(rest.names) == 1 and (is_labelled or names == labels)

        return self.past_labels(is_list)

    def find(self, *names: str) -> int | None:
        """The index of the column with the first of these names that the file has."""
        return find_column(self.names, names, self.path)

    def find_each(self, spellings: Mapping[str, Sequence[str]]) -> dict[str, int]:
        """The index for each key, of those for which the file has one of the names."""
        return {key: i for key, names in spellings.items() if (i := self.find(*names)) is not None}

    def value_type(self, index: int) -> DType:
        """Boolean for a column that starts with True or False, and else Float64."""
        first = "".join(self.layout.first_row[index : index + 1])
        return pl.Boolean if first.upper() in ("TRUE", "FALSE") else pl.Float64

    def require(self, *names: str) -> int:
        """As `find`, for a column that must be there."""
        index = self.find(*names)
        if index is None:
            raise self.error(
                f"has no {names[0]} column (found: {some(self.names, 12)}). Check its header."
            )
        return index

    def error(self, problem: str) -> InputError:
        """An error about this file, unless damage further on explains the problem better."""
        for _ in line_chunks(self.path, BATCH_BYTES):
            pass
        return InputError(f"{self.path} {problem}")

    def read(self, columns: Mapping[str, Column]) -> pl.DataFrame:
        """The given columns of all rows, each under its key."""
        return pl.concat(self.batches(columns))

    def batches(self, columns: Mapping[str, Column], scale: int = 1) -> Iterator[pl.DataFrame]:
        """As `read`, `scale` x `BATCH_BYTES` of text at a time. There is always a first batch."""
        parser = _Parser(self, columns)
        line, empty = self.layout.skip + 1, True
        for chunk in _skip_lines(line_chunks(self.path, scale * BATCH_BYTES), self.layout.skip):
            frame, n_lines = parser.parse(chunk, line)
            line, empty = line + n_lines, False
            yield frame
        if empty:
            yield pl.DataFrame(schema={name: column.dtype for name, column in columns.items()})

    def number_batches(
        self, others: Mapping[str, Column], numbers: Sequence[Column]
    ) -> Iterator[tuple[pl.DataFrame, NDArray[np.float64]]]:
        """As `batches`, with many columns of numbers as one (numbers, rows) array, NaN if missing.

        Where the numbers are a large file's last columns, tidy chunks take the route of `wide`.
        """
        named = {f"#{i}": column for i, column in enumerate(numbers)}

        def parted(frame: pl.DataFrame) -> tuple[pl.DataFrame, NDArray[np.float64]]:
            values = [frame.drop_in_place(name).cast(pl.Float64).to_numpy() for name in named]
            return frame, np.array(values)

        if not self._is_wide(numbers):
            yield from map(parted, self.batches({**others, **named}))
            return
        from ldscope.formats.wide import split_wide

        usual, n_leading = _Parser(self, {**others, **named}), self.layout.width - len(numbers)
        narrow = replace(self, layout=replace(self.layout, width=n_leading))
        leading, line = _Parser(narrow, others), self.layout.skip + 1
        for chunk in _skip_lines(line_chunks(self.path, BATCH_BYTES // 2), self.layout.skip):
            if parts := split_wide(chunk, n_leading, len(numbers)):
                frame = leading.parse(parts[0], line)[0] if others else pl.DataFrame()
                if not others or len(frame) == parts[1].shape[1]:  # else some were comments
                    line += parts[1].shape[1]
                    yield frame, parts[1]
                    continue
            frame, n_lines = usual.parse(chunk, line)
            line += n_lines
            yield parted(frame)

    def _is_wide(self, numbers: Sequence[Column]) -> bool:
        last = range(self.layout.width - len(numbers), self.layout.width)
        return (
            len(numbers) >= _WIDE_FROM_COLUMNS
            and [self.layout.places[column.index] for column in numbers] == list(last)
            and (self.layout.separator, self.layout.decimal_mark) in (("\t", "."), ("\t", None))
            and rereadable(self.path).stat().st_size >= WIDE_FROM_BYTES
        )


class _Parser:
    """Turns chunks of one file's lines into frames."""

    def __init__(self, table: TextTable, columns: Mapping[str, Column]) -> None:
        self.table = table
        self.layout = table.layout
        places = table.layout.places
        self.columns = {name: replace(c, index=places[c.index]) for name, c in columns.items()}
        self.width = table.layout.width
        self.separator = table.layout.separator.encode()
        self.row_shape = self.separator * (self.width - 1) + b"\n"
        self.cell_bytes = bytes(set(range(256)) - set(self.separator + b"\n"))
        # Polars reads 1.234 as a decimal even where told of decimal commas.
        self.plain_numbers = table.layout.decimal_mark != ","

    def parse(self, chunk: bytes, first_line: int) -> tuple[pl.DataFrame, int]:
        """The chunk's rows and its number of lines."""
        even, n_lines = self._evened(chunk)
        frame = self._frame(even, range(n_lines)) if even else None
        if frame is None or isinstance(frame, _Fault) or _has_empty_row(frame):
            frame = self._frame(*self._tidied(chunk, first_line))
        if isinstance(frame, _Fault):
            raise self.table.error(frame.problem)
        return frame, n_lines

    def _evened(self, chunk: bytes) -> tuple[bytes | None, int]:
        """The chunk if every line is a row of the right width, and the number of lines."""
        shape = chunk.translate(None, self.cell_bytes)
        n_lines = shape.count(b"\n")
        if self.separator == b" " and (b"\t" in chunk or shape != self.row_shape * n_lines):
            chunk = _single_spaced(chunk)
            shape = chunk.translate(None, self.cell_bytes)
        commented = b"#" in chunk and re.search(b"\n" + COMMENT.encode(), b"\n" + chunk)
        return chunk if shape == self.row_shape * n_lines and not commented else None, n_lines

    def _tidied(self, chunk: bytes, first_line: int) -> tuple[bytes, list[int]]:
        """The chunk's rows alone, all of the right width, and their line numbers."""
        separator, rows, numbers = self.layout.separator, [], []
        for number, line in enumerate(lines_of(chunk), first_line):
            if is_blank(line) or line == self.layout.header or self.layout.is_comment(line):
                continue
            if separator == " " or '"' in line or line.count(separator) != self.width - 1:
                cells = self._cells(line, number, ended=chunk.endswith(b"\n"))
                line = separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
            rows.append(line + "\n")
            numbers.append(number)
        return "".join(rows).encode(), numbers

    def _cells(self, line: str, number: int, ended: bool) -> list[str]:
        cells = split(line, self.layout.separator)
        if len(cells) >= self.width and not any(cells[self.width :]):
            return cells[: self.width]
        if self.layout.separator in "\t ":  # tabs and spaces mixed, or single spaces around gaps
            for other in (split(line, " "), line.split(" ")):
                if len(other) == self.width and not any("\t" in cell for cell in other):
                    return other
        if len(cells) == 1 and ended:  # an ID whose empty cells were trimmed
            return cells + [""] * (self.width - 1)
        remedy = "Mend that line."
        if len(cells) < self.width:
            remedy = "If the file is truncated, fetch it again; otherwise mend that line."
        raise self.table.error(
            f"has {len(cells)} fields on line {number:,}, where {self.width} are expected: "
            f"{line[:80]!r}. {remedy}"
        )

    def _frame(self, rows: bytes, numbers: Sequence[int]) -> "pl.DataFrame | _Fault":
        cells = self._split(rows, typed=True) if self.plain_numbers else None
        if cells is None and any(column.likely for column in self.columns.values()):
            self.columns = {name: replace(c, likely=None) for name, c in self.columns.items()}
            return self._frame(rows, numbers)
        if cells is None:
            cells = self._split(rows, typed=False)
        if cells is None or cells.height != len(numbers):
            return _Fault("has quotes that do not pair up. Remove the stray ones.")
        padded = b" " in rows and self.separator != b" "
        series = {}
        for name, column in self.columns.items():
            values = cells.get_column(str(column.index))
            if values.dtype == pl.String:
                text = values.str.strip_chars() if padded else values
                text = text.replace("", None) if padded or b'"' in rows else text
                values, bad = convert(text, column.dtype, self.layout.decimal_mark)
                if bad is not None:
                    return self._bad_value(name, numbers[bad], text[bad])
            elif values.dtype.is_float() and math.isnan(values.sum()):
                values = values.fill_nan(None)
            if column.required and values.has_nulls():
                line = numbers[values.is_null().arg_true()[0]]
                return _Fault(f"has no value for {self._label(name)} on line {line:,}. Add one.")
            series[name] = values
        return pl.DataFrame(series)

    def _split(self, rows: bytes, typed: bool) -> pl.DataFrame | None:
        """Polars' reading of the wanted columns, named by index; None if it cannot read them."""
        schema: dict[str, DType] = {str(index): pl.String for index in range(self.width)}
        types = {c.index: c.likely or c.dtype for c in self.columns.values()}
        if typed and len(types) == len(self.columns):
            schema |= {str(index): dtype for index, dtype in types.items()}
        # A header of our own: Polars would take rows that start with "x^" for zlib data.
        header = self.layout.separator.join(schema).encode() + b"\n"
        missing = {name: "NA" for name, dtype in schema.items() if dtype != pl.String}
        try:
            return pl.read_csv(
                header + rows,
                schema=schema,
                columns=sorted(types),
                separator=self.layout.separator,
                quote_char='"' if b'"' in rows else None,
                null_values=missing if missing and b"N" in rows else None,
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            return None

    def _label(self, name: str) -> str:
        return self.layout.names[self.layout.places.index(self.columns[name].index)] or name

    def _bad_value(self, name: str, line: int, value: str) -> "_Fault":
        dtype = self.columns[name].dtype
        kind = "a whole number" if dtype.is_integer() else "a number"
        kind = "True or False" if dtype == pl.Boolean else kind
        remedy = "Use a decimal point and no thousands marks." if "," in value else "Correct it."
        return _Fault(
            f"has {value[:40]!r} for {self._label(name)} on line {line:,}, "
            f"where {kind} is expected. {remedy}"
        )


@dataclass(frozen=True)
class _Fault:
    problem: str


def _skip_lines(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        start = 0
        while count and start < len(chunk):
            start = chunk.find(b"\n", start) + 1 or len(chunk)
            count -= 1
        if start < len(chunk):
            yield chunk[start:]


def _single_spaced(chunk: bytes) -> bytes:
    """Aligned columns with one space between cells and none around them."""
    text = np.frombuffer(chunk.replace(b"\t", b" "), np.uint8)
    keep = text != ord(" ")
    keep[1:] |= text[:-1] > ord(" ")
    return np.compress(keep, text).tobytes().replace(b" \n", b"\n")


def _has_empty_row(frame: pl.DataFrame) -> bool:
    if not all(column.has_nulls() for column in frame):
        return False
    return bool(np.logical_and.reduce([column.is_null().to_numpy() for column in frame]).any())


def is_missing(cells: pl.Series) -> pl.Series:
    """Which cells are empty or spell a missing value, in any letter case."""
    return cells.str.strip_chars().str.to_uppercase().is_in(MISSING).fill_null(True)


def convert(
    cells: pl.Series, dtype: DType, decimal_mark: str | None = "."
) -> tuple[pl.Series, int | None]:
    """The cells as `dtype`, null where missing, and the index of the first that is neither."""
    if dtype == pl.String:
        return cells, None
    if dtype == pl.Boolean:
        words = cells.str.strip_chars().str.to_uppercase()
        values = words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    else:
        numbers = _numbers(cells, decimal_mark)
        if dtype.is_integer():  # 11.000 is refused: it may be 11 or 11,000
            unclear = cells.str.contains(r"^\s*[1-9]\d{0,2}\.000\s*$") & (decimal_mark != ",")
            numbers = numbers.set(((numbers != numbers.floor()) | unclear).fill_null(False), None)
        values = numbers.cast(dtype, strict=False)
    unread = values.is_null().arg_true()
    bad = unread.filter(~is_missing(cells.gather(unread)))
    return values, bad[0] if len(bad) else None


def _numbers(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    doubtful = numbers.is_null() & cells.is_not_null()
    if decimal_mark == ",":
        doubtful |= cells.str.contains(".", literal=True).fill_null(False)
    if doubtful.any():
        plain = _plain_notation(cells.filter(doubtful), decimal_mark)
        numbers = numbers.scatter(doubtful.arg_true(), plain.cast(pl.Float64, strict=False))
    return numbers.fill_nan(None)


def _plain_notation(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    """Rewrite 1.234,5 or 1,234.5 as 1234.5. With no known mark, 1,234 is left unreadable."""
    cells = cells.str.strip_chars().str.replace_all("\N{MINUS SIGN}", "-", literal=True)
    cells = cells.str.replace_all(r"[\s'](\d{3})", "$1")
    group, mark = (".", ",") if decimal_mark == "," else (",", ".")
    pattern = "^" + GROUPED.replace("MARK", f"[{group}]") + rf"([{mark}]\d*)?$"
    grouped = cells.str.contains(pattern)
    ungrouped = cells.str.replace_all(group, "", literal=True) if decimal_mark else cells
    if decimal_mark == ".":
        return ungrouped.zip_with(grouped, cells)
    if decimal_mark == ",":
        return ungrouped.zip_with(grouped, cells).str.replace(",", ".", literal=True)
    return cells.zip_with(grouped, cells.str.replace(",", ".", literal=True))
