"""Tables that give SNPs names, such as cS2G's genes, or VEP's consequences and protein domains."""

from collections.abc import Sequence

import polars as pl

from ldscope.formats.column_names import (
    NO_ID,
    SNP_NAMES,
)
from ldscope.formats.files import PathLike
from ldscope.formats.text import Column, open_table

_ID_NAMES = (*SNP_NAMES, "UPLOADED_VARIATION")
_NO_LABEL = ["", "-", ".", "NA"]


def read_snp_labels(
    path: PathLike,
    column: Sequence[str],
    above: Sequence[tuple[str, float]] = (),
    containing: Sequence[tuple[str, str]] = (),
) -> pl.DataFrame:
    """`SNP LABEL`, from the first of the `column` names that the table has.

    A SNP may have many rows, and a cell many labels, between commas or ampersands. A row counts
    if it exceeds each limit in `above`, and holds each text in `containing` in any letter case.
    The label is null in the other rows, so that every named SNP of the table is listed.
    """
    table = open_table(path, [*_ID_NAMES, *column], ids=_ID_NAMES)
    columns = {"SNP": Column(table.require(*_ID_NAMES)), "LABEL": Column(table.require(*column))}
    counts = pl.lit(True)
    for name, limit in above:
        columns[f">{name}"] = Column(table.require(name), pl.Float64)
        counts &= pl.col(f">{name}") > limit
    for name, text in containing:
        columns[f"~{name}"] = Column(table.require(name))
        counts &= pl.col(f"~{name}").str.to_lowercase().str.contains(text.lower(), literal=True)
    cells = pl.when(counts).then("LABEL").str.replace_all("&", ",", literal=True).str.split(",")
    label = pl.col("LABEL").str.strip_chars()
    return pl.concat(
        rows.select("SNP", LABEL=cells)
        .explode("LABEL")
        .with_columns(LABEL=pl.when(~label.is_in(_NO_LABEL)).then(label))
        .unique(maintain_order=True)
        for rows in table.batches(columns)
    ).filter(pl.col("SNP") != NO_ID)
