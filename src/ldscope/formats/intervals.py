"""Interval BED files, and their kin with more columns: bedGraph, narrowPeak, broadPeak."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, user_path, without_compression
from ldscope.formats.frames import ParquetTable, is_parquet
from ldscope.formats.layout import Layout, find_layout, is_blank
from ldscope.formats.lines import text_lines
from ldscope.formats.spellings import CHR_NAMES, chromosome_names, every_name
from ldscope.formats.text import Column, TextTable

PLACE_NAMES = {
    "CHR": (*CHR_NAMES, "SEQNAMES"),
    "START": ("START", "CHROMSTART", "TXSTART"),
    "END": ("END", "CHROMEND", "STOP", "TXEND"),
}
_SCHEMA = {"CHR": pl.String, "START": pl.Int64, "END": pl.Int64}
_SUFFIX = re.compile(r"\.(bed\d*|narrowPeak|broadPeak)$", re.IGNORECASE)
_TRACK = re.compile(r"^(track|browser)(\s|$)")
_POSITION = re.compile(r"-?\d+(\.\d+)?(e\+?\d+)?")
_HEAD_LINES = 2000
_MOST_CHROMOSOMES = 40  # that have numbers for names


def interval_term_name(pattern: PathLike) -> str | None:
    """The name of the term in a BED file. None if the file is not named as one.

    >>> [interval_term_name(p) for p in ("a/H3K27ac.liver.chr@.bed.gz", "a.annot.gz")]
    ['H3K27ac.liver', None]
    """
    stem, is_bed = _SUFFIX.subn("", without_compression(Path(pattern).name))
    return (re.sub(r"[._-]?(chr)?@", "", stem).strip("._-") or "intervals") if is_bed else None


def read_intervals(
    path: PathLike, *, value: int | str | None = None, named: bool = False
) -> pl.DataFrame:
    """`CHR START END`, covering START < BP <= END, and if asked for, `VALUE` or `NAME`.

    `value` is a column's number, from 1, or its name. `NAME` is column 4, null where it is ".".
    """
    table = _open(user_path(path))
    if table is None:
        extra = {"NAME": pl.String} if named else {} if value is None else {"VALUE": pl.Float64}
        return pl.DataFrame(schema=_SCHEMA | extra)
    bare = table.layout.header is None
    places = [i if bare else table.require(*names) for i, names in enumerate(PLACE_NAMES.values())]
    columns = {n: Column(i, kind) for (n, kind), i in zip(_SCHEMA.items(), places, strict=True)}
    if named:
        columns["NAME"] = Column(_index(table, "name" if table.find("name") is not None else 4))
    if value is not None:
        columns["VALUE"] = Column(_index(table, value), pl.Float64)
    rows = table.read(columns)
    if rows["START"].has_nulls():
        rows = rows.filter(~pl.col("CHR").str.contains(_TRACK.pattern).fill_null(False))
    check_places(table.path, rows)
    if len(rows) and (rows["START"] == rows["END"]).all():
        raise table.error(
            "has only intervals that start where they end, and so cover nothing. In a BED file, "
            "the base at position P is written with start P - 1 and end P."
        )
    if value is not None and rows["VALUE"].is_infinite().any():
        raise table.error(f"has an infinite value in column {value}. Correct or rescale it.")
    if named:
        rows = rows.with_columns(pl.col("NAME").replace(".", None))
    return rows.with_columns(CHR=chromosome_names(rows["CHR"]))


def check_places(path: Path, rows: pl.DataFrame) -> None:
    """Refuse a row that lacks a part of `CHR START END`, or runs backwards."""
    start, end = pl.col("START"), pl.col("END")
    sound = pl.col("CHR").is_not_null() & (start <= end) & (end >= 0) & (end < 1 << 40)
    if len(bad := rows.filter(~sound.fill_null(False))):
        cells = ("(empty)" if cell is None else cell for cell in bad.select(*_SCHEMA).row(0))
        raise InputError(
            f"{path} has the interval {some(cells)}, which is not a chromosome, a start and an "
            "end at or after it. Mend that line, or fetch the file again if it is truncated."
        )


def _open(path: Path) -> TextTable | None:
    """The table below any track lines. None if the file has no intervals."""
    if path.is_file() and is_parquet(path):
        return ParquetTable.open(path, ())
    head = ["##" if _TRACK.match(line) else line for line in islice(text_lines(path), _HEAD_LINES)]
    preamble = next((i for i, x in enumerate(head) if not (is_blank(x) or x[0] == "#")), None)
    if preamble is None and len(head) < _HEAD_LINES:
        return None
    layout = find_layout(head, every_name(PLACE_NAMES), True)
    if layout and None in (TextTable(path, layout).find(*n) for n in PLACE_NAMES.values()):
        # Spaces belong to the cells, such as "weak enhancer", where another separator parts them.
        if any(re.match(r"[^#\t;]+([\t;,])[\d\s]+\1\d", line) for line in head):
            head = [re.sub(r"[^\S\t]", "_", line.strip()) for line in head]
        layout = find_layout(head, [], True)
    if layout is None or len(layout.names) < 3:
        raise InputError(
            f"{path} is not an interval BED file. Give a chromosome, a start and an end a line."
        )
    table = TextTable(path, replace(layout, skip=max(layout.skip, preamble or 0)))
    rest = table.past_labels(_are_intervals)
    if rest is not table and _are_intervals(layout):
        return rest if _has_labels(table, quoted=head[preamble or 0].startswith('"')) else table
    return rest


def _are_intervals(layout: Layout) -> bool:
    places = list(zip(layout.column(1), layout.column(2), strict=False))
    spans = [float(p[1]) - float(p[0]) for p in places if all(map(_POSITION.fullmatch, p))]
    return len(spans) == len(places) > 0 and min(spans) >= 0 and max(spans) > 0


def _has_labels(table: TextTable, quoted: bool) -> bool:
    """Tell a label and a numbered chromosome from a chromosome and a start."""
    firsts, seconds = table.layout.column(0), {*map(float, table.layout.column(1))}
    named = any(re.match(r"(?i)chr[^.]*$|([XY]|MT?)$", first) for first in firsts)
    if named or min(seconds) < 1 or max(seconds) > _MOST_CHROMOSOMES:
        return False
    beyond = any(x.isdecimal() and not 0 < int(x) <= _MOST_CHROMOSOMES for x in firsts)
    if seconds == {1} and not (quoted or beyond):
        raise table.error(
            "may begin with row names, as R and pandas write them, or with chromosomes whose "
            "intervals all start at 1. Save it with row.names=FALSE or index=False, or write its "
            "chromosomes as chr1."
        )
    return True


def _index(table: TextTable, column: int | str) -> int:
    if isinstance(column, str):
        return table.require(column)
    if column > len(table.names):
        raise table.error(f"has {len(table.names)} columns, and column {column} is needed. Add it.")
    return column - 1
