"""Lists of SNP IDs and of people."""

import logging

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike
from ldscope.formats.plink_text import read_samples
from ldscope.formats.text import Column, open_table

log = logging.getLogger(__name__)

SNP_NAMES = ("SNP", "RSID", "RS_ID", "SNPID", "SNP_ID", "MARKERNAME", "ID")


def read_snp_list(path: PathLike) -> pl.Series:
    """The IDs, in file order, of a file with one a line or of a table with a SNP column."""
    table = open_table(path, SNP_NAMES, headerless=True)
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
