"""Lists of SNP IDs."""

import polars as pl

from ldscope.formats.column_names import SNP_NAMES
from ldscope.formats.files import PathLike
from ldscope.formats.text import Column, open_table


def read_snp_list(path: PathLike) -> pl.Series:
    """The IDs, in file order, of a file with one a line or of a table with a SNP column."""
    table = open_table(path, SNP_NAMES, headerless=True, ids=SNP_NAMES).as_list()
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
