"""Tables of values by SNP, which list SNPs by ID or by position, in any order."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from ldscope.formats.annot import Annotations
from ldscope.formats.chromosomes import chromosome_names
from ldscope.formats.column_names import (
    ALLELE_NAMES,
    BP_NAMES,
    CHR_NAMES,
    SNP_NAMES,
    every_name,
)
from ldscope.formats.files import PathLike
from ldscope.formats.id_list import read_snp_list
from ldscope.formats.layout import name_key
from ldscope.formats.text import Column, TextTable, open_table

_KEYS = {"SNP": SNP_NAMES, "CHR": CHR_NAMES, "BP": BP_NAMES, **ALLELE_NAMES}
_NOT_VALUES = {"CM", *every_name(_KEYS)}
LISTED = "listed"


def read_snp_table(
    path: PathLike, columns: Sequence[str] = (), by_position: bool = False
) -> Annotations:
    """The given columns, or all, as Float64 with nulls. A mere list gives `LISTED`, all ones.

    The SNPs have `SNP`, unless matched by position, and whichever of `CHR BP A1 A2` there are.
    """
    table = open_table(path, [*_NOT_VALUES, *columns], headerless=True, ids=SNP_NAMES)
    if table.layout.header is None and not (columns or by_position):
        ids = read_snp_list(path).to_frame()
        return Annotations(ids, ids.select(pl.repeat(1.0, pl.len()).alias(LISTED)))
    found = table.find_each(_KEYS)
    if by_position:
        found.pop("SNP", None)
    if "SNP" not in found and not {"CHR", "BP"} <= set(found):
        wanted = "CHR and BP columns" if by_position else "SNP column, nor CHR and BP"
        raise table.error(f"has no {wanted}. Name them in its header.")
    names = _value_names(table, columns)
    keys = {key: Column(i, pl.Int64 if key == "BP" else pl.String) for key, i in found.items()}
    rows = table.read(keys | {str(i): Column(i, table.value_type(i)) for i in names})
    if "CHR" in keys:
        rows = rows.with_columns(CHR=chromosome_names(rows["CHR"]))
    values = {name: rows.get_column(str(i)).cast(pl.Float64) for i, name in names.items()}
    for name, column in values.items():
        if column.is_infinite().any():
            raise table.error(f"has an infinite or huge value for {name}. Correct or rescale it.")
    listed = {LISTED: pl.repeat(1.0, len(rows), eager=True)}
    return Annotations(rows.select(list(keys)), pl.DataFrame(values or listed))


def _value_names(table: TextTable, wanted: Sequence[str]) -> dict[int, str]:
    """The names of the columns to read, by index. A name as written beats a like one."""
    names = wanted or [name for name in table.names if name and name_key(name) not in _NOT_VALUES]
    counts = Counter(table.names)
    exact = {name: index for index, name in enumerate(table.names) if counts[name] == 1}
    return {exact[name] if name in exact else table.require(name): name for name in names}
