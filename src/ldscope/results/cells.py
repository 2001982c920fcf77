"""How a table's numbers are chosen and written, alike on the terminal, in the report and in prose.

A column that is blank in every row counts as absent, as it is from results of format 1.
"""

import math

import polars as pl

from ldscope.results.schema import Prominence, ResultColumn, ResultTable
from ldscope.thresholds import Z95

_LEAST_P = 1e-300  # a smaller P is written from its logarithm
_ROUNDING = 1e-9  # an error this small, relative to its estimate, is that of a constant
_SHOWN_IF_WITHHELD = ("h2", "scv", "shrinkage", "intercept", "xi")


def has_values(table: pl.DataFrame, name: str) -> bool:
    """Whether a table has this column, with anything in it."""
    return name in table and table[name].count() > 0


def is_shown(table: pl.DataFrame, name: str) -> bool:
    """Whether a column has values, or is a main estimate that readers must see to be withheld."""
    withheld = "withheld" in table and table["withheld"].any()
    return has_values(table, name) or (withheld and name in table and name in _SHOWN_IF_WITHHELD)


def shown_columns(
    declared: ResultTable, table: pl.DataFrame, down_to: Prominence
) -> list[ResultColumn]:
    """The columns to show, from the most prominent. Each P value is one, after its estimate."""
    columns = []
    for column in declared.shown(down_to):
        columns.append(column)
        if column.p is not None and column.p <= down_to:
            columns.append(ResultColumn(f"{column.name}_p", shown=max(column.p, column.shown)))
    return [column for column in columns if is_shown(table, column.name)]


def interval_ends(table: pl.DataFrame, name: str) -> tuple[pl.Expr, pl.Expr]:
    """The ends of a column's 95% intervals: its own, or else 1.96 standard errors each way."""
    if has_values(table, f"{name}_low"):
        return pl.col(f"{name}_low"), pl.col(f"{name}_high")
    reach = Z95 * pl.col(f"{name}_se")
    return pl.col(name) - reach, pl.col(name) + reach


def count_bounded(table: pl.DataFrame, name: str) -> int:
    """How many of a column's intervals have two finite ends."""
    low, high = interval_ends(table, name)
    return table.select((high - low).is_finite().sum()).item()


def log10_name(p: str) -> str:
    """The name of the column that has the logarithm of the P values in `p`."""
    return p.removesuffix("_p") + "_log10p"


def by_p(table: pl.DataFrame, p: str) -> pl.DataFrame:
    """A table from its smallest P. Logarithms order the P values that are too small to differ."""
    if log10_name(p) in table:
        table = table.sort(log10_name(p), maintain_order=True)
    return table.sort(p, nulls_last=True, maintain_order=True)


def number(value: float, se: float | None = None, digits: int = 3) -> str:
    """A number to the second digit of its standard error, or else to `digits` digits.

    >>> number(0.004637, 0.00067), number(1.28217, 0.149), number(3.85e-7, 1.3e-7), number(1234.5)
    ('0.00464', '1.28', '3.9e-07', '1,234')
    """
    if se is None or not math.isfinite(se):
        se = abs(value) / 10 ** (digits - 2)
    elif se <= _ROUNDING * abs(value):
        se = abs(value) / 100
    if not se or not math.isfinite(value):
        return f"{value:g}"
    places = 1 - math.floor(math.log10(se))
    if places <= 6 and abs(value) < 1e12:
        return f"{value:z,.{max(places, 0)}f}"
    decimals = places + math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(decimals, 1), 3)}e}"


def probability(p: float, log10_p: float | None = None) -> str:
    """A P value to two digits, from its logarithm if it is too small for a float.

    >>> probability(0.0123), probability(2e-308, -349.136), probability(0.0)
    ('0.012', '7.3e-350', '<1e-300')
    """
    if p >= _LEAST_P:
        return f"{p:.2g}"
    if log10_p is None:
        return f"<{_LEAST_P:g}"
    mantissa, carry = f"{10 ** (log10_p % 1):.1e}".split("e")
    return f"{mantissa}e{math.floor(log10_p) + int(carry)}"


def cells(table: pl.DataFrame, column: ResultColumn) -> list[str]:
    """A column as text. A blank number is NA, or withheld in a row that is."""
    name, values = column.name, table[column.name]
    if values.dtype == pl.Boolean:
        values = values.replace_strict({True: "yes", False: "no"}, default=None)
    if not values.dtype.is_numeric():
        return [text or "" for text in values.to_list()]

    def beside(other: str) -> list:
        return table[other].to_list() if other in table else [None] * len(table)

    def cell(value: float | None, se: float | None, log10_p: float | None, withheld: bool) -> str:
        if value is None or math.isnan(value):
            return "withheld" if withheld else "NA"
        if isinstance(value, int):
            return f"{value:,}"
        if name.endswith("_p") or name == "fdr":
            return probability(value, log10_p)
        return number(value, se, 2 if name.endswith("_se") else column.digits)

    return list(map(cell, *map(beside, (name, f"{name}_se", log10_name(name), "withheld"))))
