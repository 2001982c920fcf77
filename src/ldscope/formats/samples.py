"""Lists of individuals (.fam, .psam, .sample, or plain IDs), and which of a panel's they name."""

import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike
from ldscope.formats.layout import Layout, are_row_numbers
from ldscope.formats.text import Column, TextTable, open_table

log = logging.getLogger(__name__)

FAMILY_NAMES = ("FID", "ID_1", "FAMILY_ID")
PERSON_NAMES = ("IID", "ID_2", "INDIVIDUAL_ID", "SAMPLE_ID", "SAMPLE", "EID", "ID", "ID_1")
_DISTINCT = 0.95  # a column of IDs may list a few individuals twice
_FEW = 0.1  # of a list and of the panel, at which the two seem to name individuals differently
_COLUMN_TYPES = set("0DCPB")  # in the second line of a .sample


def read_samples(path: PathLike) -> pl.DataFrame:
    """`FID IID` of a .fam, .psam or .sample. As in PLINK 2, FID is "0" where the file has none."""
    return _listed(_open_list(path))


def open_people(path: PathLike, known: Collection[str]) -> TextTable:
    """A table with a row for each individual, whose ID may begin with #."""
    return open_table(path, known, headerless=True, ids=PERSON_NAMES, marked_rows=True)


def _open_list(path: PathLike) -> TextTable:
    # A .fam rarely has a header, and may well have a family called "sample".
    is_fam = Path(path).suffix.lower() == ".fam"
    table = open_people(path, ("FID", "IID") if is_fam else (*FAMILY_NAMES, *PERSON_NAMES))
    return table.past_labels(_is_fam)


def _is_fam(rest: Layout) -> bool:
    """In a .fam without row labels, these IIDs would be fathers, of whom founders have none."""
    people, fathers = rest.column(1), rest.column(2)
    is_sex = {*rest.column(4)} <= {"0", "1", "2", "-9", "NA"}
    return len(rest.names) >= 6 and is_sex and people.count("0") < min(2, fathers.count("0"))


def _listed(table: TextTable) -> pl.DataFrame:
    if table.layout.header is not None:
        family, person = table.find(*FAMILY_NAMES), table.require(*PERSON_NAMES)
        family = None if family == person else family
    else:
        family, person = (0, 1) if len(table.names) > 1 else (None, 0)
    columns = {"IID": Column(person, required=True)}
    if family is not None:
        columns["FID"] = Column(family)
    samples = table.read(columns)
    if _has_row_of_types(table):
        samples = samples.slice(1)
    if samples.is_empty():
        raise table.error("lists no samples. Check the file.")
    families = pl.lit("0") if family is None else pl.col("FID").fill_null("0")
    return samples.select(families.alias("FID"), "IID")


def _has_row_of_types(table: TextTable) -> bool:
    """A .sample has one below its header. In a plain list, 0 is someone's ID."""
    row = table.layout.first_row
    if table.find("ID_1", "ID") != 0 or row[:1] != ("0",):
        return False
    return table.path.suffix.lower() == ".sample" or (len(row) > 1 and set(row) <= _COLUMN_TYPES)


def match_samples(listed: pl.DataFrame, panel: pl.DataFrame) -> pl.DataFrame:
    """The row numbers, `listed` and `row`, of the same individuals in two tables of `FID IID`.

    FIDs must agree where both sides have one. A name without an FID, as in a VCF, may also be the
    other side's `FID_IID`.
    """
    listed = listed.select("FID", "IID").with_row_index("listed")
    panel = panel.select("FID", "IID").with_row_index("row")
    alone = pl.col("FID") == "0"
    commented = pl.col("FID").str.starts_with("#") & ~pl.col("IID").str.starts_with("#")
    joined = pl.concat_str("FID", "IID", separator="_").alias("IID")
    return pl.concat(
        pairs.select("listed", "row")
        for pairs in (
            listed.join(panel, ["FID", "IID"]),
            listed.filter(alone).join(panel, "IID"),
            listed.filter(~commented).join(panel.filter(alone), "IID"),
            listed.filter(alone).join(panel.with_columns(joined), "IID"),
            listed.with_columns(joined).join(panel.filter(alone), "IID"),
        )
    )


def past_numbers(table: TextTable) -> TextTable:
    """A table without a header, less its first column if that could number the rows."""
    return table.past_labels(lambda _: are_row_numbers(table.layout.column(0)))


def has_row_numbers(
    table: TextTable, plain: pl.DataFrame, shifted: pl.DataFrame, panel: pl.DataFrame
) -> bool:
    """Whether the numbers that begin a file's rows are row numbers, and not FIDs or IIDs.

    `plain` is the file's `FID IID` if they are IDs, and `shifted` if they are not.
    """
    ours, theirs = (
        set(match_samples(people, panel).unique().filter(pl.col("listed").is_unique()).rows())
        for people in (plain, shifted)
    )
    are_ids = shifted.n_unique() >= _DISTINCT * len(shifted)
    are_ids &= len({row for _, row in theirs}) >= _DISTINCT * len(theirs)
    if theirs <= ours or not are_ids or 10 * len(theirs) < len(ours):
        return False
    if 2 * len(ours - theirs) < len(theirs):
        return True
    raise ambiguous_numbers(table)


def ambiguous_numbers(table: TextTable) -> InputError:
    """The error for a first column that may hold IDs or row numbers."""
    return table.error(
        "begins each row with a number that may be a person's ID, or a row number as R and pandas "
        "write them. Add a header that names the column of IDs IID."
    )


def select_samples(path: PathLike, panel: pl.DataFrame) -> NDArray[np.bool_]:
    """Which of a panel's `FID IID` a file lists."""
    table = _open_list(path)
    listed, rest = _listed(table), past_numbers(table)
    if rest is not table and has_row_numbers(table, listed, other := _listed(rest), panel):
        listed = other
    listed = listed.unique(maintain_order=True).with_row_index("listed")
    matches = match_samples(listed, panel)
    if matches.is_empty():
        raise InputError(
            f"No one in {path} is in the panel: it lists {sample_names(listed)}, and the panel has "
            f"{sample_names(panel)}. Give one IID, or an FID and an IID, on each line."
        )
    absent = listed.join(matches, "listed", "anti", maintain_order="left")
    if (n_found := len(listed) - len(absent)) < _FEW * min(len(listed), len(panel)):
        raise InputError(
            f"Only {n_found:,} of the {len(listed):,} people in {path} are among the panel's "
            f"{len(panel):,}: it lists {sample_names(absent)}, and the panel has "
            f"{sample_names(panel)}. Use the panel's IDs. If so few are meant, remove the others "
            "from the list."
        )
    if len(absent):
        counts = f"{len(absent):,} of the {len(listed):,}"
        log.warning("%s people in %s are not in the panel: %s", counts, path, sample_names(absent))
    keep = np.zeros(len(panel), np.bool_)
    keep[matches["row"].to_numpy()] = True
    return keep


def sample_names(people: pl.DataFrame) -> str:
    """The first few of some `FID IID`, for a message."""
    rows = people.select("FID", "IID").iter_rows()
    return some((person if family == "0" else f"{family} {person}" for family, person in rows), 3)
