"""Write tab-separated tables that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.formats.files import PathLike

MISSING = "NA"
_FORMULA = r"^(\s*[=+\-@][\s\S])"  # a lone "-", as for a deleted allele, is no formula
_POWERS = np.array([float(10**n) for n in range(23)])  # higher ones are inexact


def write_tsv(
    table: pl.DataFrame, file: PathLike | IO[bytes], *, digits: int = 7, header: bool = True
) -> None:
    """Write a table to a path, or at the current place in a binary file.

    Floats keep `digits` significant digits, and nulls and NaNs read `NA`. Text that a spreadsheet
    would run as a formula gains a leading apostrophe.
    """
    if not hasattr(file, "write"):
        with Path(file).open("wb") as opened:
            return write_tsv(table, opened, digits=digits, header=header)
    # Columns go by number meanwhile, as Polars would take a name such as "^a.*$" for a pattern.
    cells = [_cells(column.alias(str(i)), digits) for i, column in enumerate(table)]
    written = pl.DataFrame(cells)
    written.columns = [re.sub(_FORMULA, r"'\1", name) for name in table.columns]
    written.write_csv(file, separator="\t", include_header=header, null_value=MISSING)  # type: ignore[arg-type]


def _cells(column: pl.Series, digits: int) -> pl.Series:
    if column.dtype.is_float():
        values = column.to_numpy().astype(np.float64, copy=False)
        return pl.Series(column.name, _rounded(values, digits), nan_to_null=True)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String).str.replace(_FORMULA, "'${1}")
    return column


def _rounded(values: NDArray[np.float64], digits: int) -> NDArray[np.float64]:
    """To so many significant digits, with halves away from zero.

    Polars' `round_sig_figs` leaves tails of digits: it makes 99999999999.99998 of 1e11.
    """
    size = np.abs(values)
    ordinary = (size >= 10.0 ** (digits - 22)) & (size <= 1e15)
    scaled = np.where(ordinary, size, 1)
    shift = digits - 1 - np.floor(np.log10(scaled)).astype(np.intp)
    up, down = _POWERS.take(shift, mode="clip"), _POWERS.take(-shift, mode="clip")
    rounded = np.where(ordinary, np.floor(scaled * up / down + 0.5) * down / up, size)
    extreme = np.flatnonzero(~ordinary & (size > 0))
    rounded[extreme] = [float(f"{x:.{digits}g}") for x in size[extreme].tolist()]
    return np.copysign(rounded, values)
