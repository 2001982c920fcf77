"""Tables of SNP pairs: two IDs a row, and perhaps a weight."""

import polars as pl

from ldscope.formats.files import PathLike
from ldscope.formats.text import Column, open_table

_FIRST, _SECOND = ("SNP1", "SNP_A", "ID_A", "ID1"), ("SNP2", "SNP_B", "ID_B", "ID2")
_WEIGHT = ("WEIGHT", "VALUE", "SCORE")


def read_pair_table(path: PathLike) -> pl.DataFrame:
    """`first second weight`, with each pair of two SNPs once. With only IDs, weights are 1."""
    table = open_table(path, [*_FIRST, *_SECOND, *_WEIGHT], ids=_FIRST)
    first, second, weight = (table.find(*names) for names in (_FIRST, _SECOND, _WEIGHT))
    if first is None or second is None:
        raise table.error("has no SNP1 and SNP2 columns. Name them in its header.")
    if weight is None and sum(map(bool, table.names)) > 2:
        raise table.error("has no WEIGHT column. Name one, or keep only the two columns of IDs.")
    columns = {"a": Column(first, required=True), "b": Column(second, required=True)}
    if weight is not None:
        columns["weight"] = Column(weight, pl.Float64, required=True)
    rows = table.read(columns).filter(pl.col("a") != pl.col("b"))
    rows = rows.select(
        first=pl.min_horizontal("a", "b"),
        second=pl.max_horizontal("a", "b"),
        weight=pl.lit(1.0) if weight is None else pl.col("weight"),
    ).unique(maintain_order=True)
    if len(twice := rows.filter(pl.struct("first", "second").is_duplicated())):
        a, b, _ = twice.row(0)
        raise table.error(
            f"gives the pair {a}, {b} two weights. A pair has no direction: keep one."
        )
    return rows
