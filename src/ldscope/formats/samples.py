"""Lists of people (.fam, .psam, .sample, or plain IDs), and which of a panel's they name."""

import logging
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike
from ldscope.formats.text import Column, TextTable, open_table

log = logging.getLogger(__name__)

FAMILY_NAMES = ("FID", "ID_1", "FAMILY_ID")
PERSON_NAMES = ("IID", "ID_2", "INDIVIDUAL_ID", "SAMPLE_ID", "SAMPLE", "EID", "ID", "ID_1")
_COLUMN_TYPES = set("0DCPB")  # in the second line of a .sample


def read_samples(path: PathLike) -> pl.DataFrame:
    """`FID IID` of a .fam, .psam or .sample. As in PLINK 2, FID is "0" where the file has none."""
    suffix = Path(path).suffix.lower()
    # A .fam rarely has a header, and may well have a family called "sample".
    known = ("FID", "IID") if suffix == ".fam" else (*FAMILY_NAMES, *PERSON_NAMES)
    table = open_table(path, known, headerless=True)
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
    """The row numbers, `listed` and `row`, of the same people in two tables of `FID IID`.

    FIDs must agree where both sides have one. A name without an FID, as in a VCF, may also be the
    other side's `FID_IID`.
    """
    listed = listed.select("FID", "IID").with_row_index("listed")
    panel = panel.select("FID", "IID").with_row_index("row")
    alone = pl.col("FID") == "0"
    joined = pl.concat_str("FID", "IID", separator="_").alias("IID")
    return pl.concat(
        pairs.select("listed", "row")
        for pairs in (
            listed.join(panel, ["FID", "IID"]),
            listed.filter(alone).join(panel, "IID"),
            listed.join(panel.filter(alone), "IID"),
            listed.filter(alone).join(panel.with_columns(joined), "IID"),
            listed.with_columns(joined).join(panel.filter(alone), "IID"),
        )
    )


def select_samples(path: PathLike, panel: pl.DataFrame) -> NDArray[np.bool_]:
    """Which of a panel's `FID IID` a file lists."""
    listed = read_samples(path).unique(maintain_order=True).with_row_index("listed")
    matches = match_samples(listed, panel)
    if matches.is_empty():
        raise InputError(
            f"No one in {path} is in the panel: it lists {sample_names(listed)}, and the panel has "
            f"{sample_names(panel)}. Give one IID, or an FID and an IID, on each line."
        )
    absent = listed.join(matches, "listed", "anti", maintain_order="left")
    if len(absent):
        counts = f"{len(absent):,} of the {len(listed):,}"
        log.warning("%s people in %s are not in the panel: %s", counts, path, sample_names(absent))
    keep = np.zeros(len(panel), np.bool_)
    keep[matches["row"].to_numpy()] = True
    return keep


def sample_names(people: pl.DataFrame) -> str:
    rows = people.select("FID", "IID").iter_rows()
    return some((person if family == "0" else f"{family} {person}" for family, person in rows), 3)
