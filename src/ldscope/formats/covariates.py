"""Tables of covariates: PLINK's .eigenvec and .cov, or any table with a row for each individual."""

import logging
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike
from ldscope.formats.layout import name_key
from ldscope.formats.samples import (
    FAMILY_NAMES,
    PERSON_NAMES,
    ambiguous_numbers,
    has_row_numbers,
    match_samples,
    open_people,
    past_numbers,
    sample_names,
)
from ldscope.formats.text import Column, TextTable, convert, is_missing

log = logging.getLogger(__name__)

MOST_LEVELS = 200  # of a categorical column
_MISSING_CODE = -9
_USUAL_NAMES = ("PC1", "PC2", "SEX", "AGE")
_NOT_COVARIATES = ("", "SID", "PAT", "MAT")

_Labelled = tuple[str, pl.Series]  # Polars would take a name such as ^x$ for a pattern


@dataclass(frozen=True)
class Covariates:
    """A categorical column has one column of 0 and 1 for each level but its first."""

    path: Path
    used: NDArray[np.bool_]  # the panel's individuals who have every covariate
    names: tuple[str, ...]
    values: NDArray[np.float64]  # (individuals in use, covariates), in the panel's order


def read_covariates(path: PathLike, samples: pl.DataFrame, wanted: NDArray[np.bool_]) -> Covariates:
    """The covariates of those `wanted` among a panel's `FID IID`. Other rows are not looked at."""
    table = open_people(path, (*FAMILY_NAMES, *PERSON_NAMES, *_USUAL_NAMES))
    if table.find(*PERSON_NAMES) and table.find(*FAMILY_NAMES) != 0:
        table = replace(table, layout=replace(table.layout, marked_rows=False))  # no ID is first
    table, cells, ids, _, matches = _find_people(table, samples)
    matches = matches.filter(wanted[matches["row"].to_numpy()])
    if matches.is_empty():
        raise table.error("has none of the people in --keep. Check both files.")
    cells, rows = _one_row_each(table, cells, matches, samples)
    columns = [
        (label, _typed(table, index, label, cells[str(index)], samples[rows]))
        for index, label in _labels(table, cells, ids).items()
    ]
    typed = [(label, column) for label, column in columns if column.count()]
    if not typed:
        raise table.error("has no covariates beside the people's IDs. Add a column for each.")
    if empty := [label for label, column in columns if not column.count()]:
        log.warning("Left out of %s, as they have no values: %s.", table.path, some(empty))

    complete = np.logical_and.reduce([column.is_not_null().to_numpy() for _, column in typed])
    used = np.zeros(len(samples), np.bool_)
    used[rows[complete]] = True
    _report_losses(table, typed, int(wanted.sum()), int(used.sum()))
    parts = (_as_numbers(table, label, column.filter(complete)) for label, column in typed)
    names, numbers = zip(*chain(*parts), strict=True)
    values = np.array([column.to_numpy() for column in numbers], np.float64).T
    return Covariates(table.path, used, names, values)


def _labels(table: TextTable, cells: pl.DataFrame, ids: tuple[int, ...]) -> dict[int, str]:
    """The columns that hold covariates, by index. One that repeats the IDs does not."""
    headed, people = table.layout.header is not None, cells[str(ids[-1])]
    return {
        index: name or f"column {index + 1}"
        for index, name in enumerate(table.names)
        if index not in ids
        and not (headed and name_key(name) in _NOT_COVARIATES)
        and not cells[str(index)].eq_missing(people).all()
    }


class _People(NamedTuple):
    """A table's cells, its columns of IDs, the `FID IID` in them, and their matches."""

    table: TextTable
    cells: pl.DataFrame
    ids: tuple[int, ...]
    listed: pl.DataFrame
    matches: pl.DataFrame


def _find_people(table: TextTable, samples: pl.DataFrame) -> _People:
    """Numbers that label the rows are IDs only where they cannot be mere row numbers."""
    found, layout = _people(table, samples), table.layout
    if (rest := past_numbers(table)) is not table:
        other = _people(rest, samples)
        if len(rest.names) > 1 and has_row_numbers(table, found.listed, other.listed, samples):
            return other
        from_zero = found.ids == (0,) and layout.column(0)[:3] == ["0", "1", "2"]
        if from_zero and len(found.matches) and "0" not in samples["IID"]:
            raise ambiguous_numbers(table)
    has_no_ids = found.matches.is_empty() or name_key(table.names[0]) in _USUAL_NAMES
    if layout.places[0] and has_no_ids and table.find(*PERSON_NAMES) is None:
        names = ("IID", *(name or f"column {i + 2}" for i, name in enumerate(layout.names)))
        labelled = replace(layout, names=names, places=(layout.places[0] - 1, *layout.places))
        found = _people(replace(table, layout=labelled), samples)
        if len(found.matches) and _may_be_row_numbers(found.listed["IID"], samples["IID"]):
            raise ambiguous_numbers(table)
    if found.matches.is_empty():
        raise table.error(
            f"has no one who is in the panel: it lists {sample_names(found.listed) or 'no one'}, "
            f"and the panel has {sample_names(samples)}. Start each row with an IID, or with an "
            "FID and an IID. If it has row names from R or pandas, they must be the IIDs, or else "
            "name the column of IDs IID."
        )
    return found


def _may_be_row_numbers(labels: pl.Series, panel: pl.Series) -> bool:
    """Whether the labels are small numbers that name other individuals as IDs than as rows."""
    numbers = labels.cast(pl.Int64, strict=False).drop_nulls().sort()
    are_small = len(numbers) > 0 and numbers[len(numbers) // 2] <= max(len(labels), len(panel))
    return are_small and panel.to_list() not in (labels.to_list(), numbers.cast(str).to_list())


def _people(table: TextTable, samples: pl.DataFrame) -> _People:
    """Unnamed, the columns of IDs are those that find the most individuals."""
    cells = table.read({str(index): Column(index) for index in range(len(table.names))})
    family, person = table.find(*FAMILY_NAMES), table.find(*PERSON_NAMES)
    choices: list[tuple[int, ...]] = [(0, 1), (0,)] if cells.width > 1 else [(0,)]
    if person is not None:
        choices = [(person,) if family is None or family == person else (family, person)]

    def listed(ids: tuple[int, ...]) -> pl.DataFrame:
        families = pl.col(str(ids[0])).fill_null("0") if len(ids) > 1 else pl.lit("0")
        return cells.select(FID=families, IID=pl.col(str(ids[-1])))

    found = [(ids, match_samples(listed(ids), samples).unique()) for ids in choices]
    ids, matches = max(found, key=lambda choice: choice[1]["row"].n_unique())
    return _People(table, cells, ids, listed(ids), matches)


def _one_row_each(
    table: TextTable, cells: pl.DataFrame, matches: pl.DataFrame, samples: pl.DataFrame
) -> tuple[pl.DataFrame, NDArray]:
    """The cells in the panel's order, and those individuals' places in it."""
    if len(shared := matches.filter(pl.col("listed").is_duplicated()).sort("listed", "row")):
        raise table.error(
            f"has a row that fits several people: {sample_names(samples[shared['row']])}. "
            "Give both FID and IID."
        )
    cells = cells[matches["listed"]].with_columns(row=matches["row"]).unique().sort("row")
    if len(twice := cells.filter(pl.col("row").is_duplicated())):
        people = sample_names(samples[twice["row"].unique().sort()])
        raise table.error(f"has rows that differ for {people}. Keep one row for each person.")
    return cells, cells["row"].to_numpy()


def _typed(
    table: TextTable, index: int, label: str, cells: pl.Series, people: pl.DataFrame
) -> pl.Series:
    """Numbers, or else text. As in PLINK, -9 is a missing value."""
    if table.layout.places[index] in table.categorical:
        return _categories(cells, is_missing(cells))
    numbers, unread = convert(cells, pl.Float64, table.layout.decimal_mark)
    coded = (numbers == _MISSING_CODE).fill_null(False)
    numbers = numbers.set(coded, None)
    if unread is not None and numbers.null_count() == len(numbers):
        return _categories(cells, is_missing(cells) | coded)
    if unread is None and numbers.is_infinite().any():
        unread = numbers.is_infinite().arg_true()[0]
    if unread is not None:
        raise table.error(
            f"has {cells[unread][:40]!r} in {label}, for {sample_names(people[unread])}, "
            "among numbers. Correct it, or write NA. If these are categories, start each with a "
            "letter."
        )
    return numbers


def _categories(cells: pl.Series, missing: pl.Series) -> pl.Series:
    return cells.set(missing, None).str.normalize("NFKC").str.to_lowercase()


def _as_numbers(table: TextTable, label: str, column: pl.Series) -> list[_Labelled]:
    if column.dtype != pl.String:
        return [(label, column)]
    levels = column.unique().sort()
    if len(levels) > min(MOST_LEVELS, max(2, len(column) // 2)):
        raise table.error(
            f"has {len(levels):,} different words in {label} ({some(levels, 3)}), too many "
            "for a category. Remove that column, or write it as numbers."
        )
    others = levels[1:] if len(levels) > 1 else levels
    return [(f"{label}={level}", column == level) for level in others]


def _report_losses(table: TextTable, columns: list[_Labelled], n_wanted: int, n_used: int) -> None:
    absent = n_wanted - len(columns[0][1])
    causes = [f"{absent:,} are not listed"] if absent else []
    causes += [f"{c.null_count():,} lack {label}" for label, c in columns if c.has_nulls()]
    if not n_used:
        raise InputError(
            f"No one has every covariate in {table.path}: {some(causes)}. Remove the columns that "
            "the GWAS did not use."
        )
    if causes:
        counts = f"{n_wanted - n_used:,} of the {n_wanted:,}"
        log.warning("%s people are left out by %s: %s.", counts, table.path, some(causes))
