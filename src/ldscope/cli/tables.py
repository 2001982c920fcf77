"""Tables of estimates, short enough for a screen and, where they can be, narrow enough."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ldscope.cli import terminal

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 20  # of a longer table, only a few rows are printed
_FEW_ROWS = 10
_SHORTEST_NAME = 16  # longer than any number that has no error beside it
_GAP = "  "


def print_table(
    table: "pl.DataFrame",
    columns: Sequence[str],
    *,
    spare: Sequence[str] = (),
    rank_by: str | None = None,
) -> None:
    """Print these columns, each with its standard error if the table has one.

    A narrow screen loses the `spare` columns, from the last. A long table is cut to its first rows,
    or to those with the smallest `rank_by`.
    """
    count, cut = len(table), len(table) > MOST_ROWS and not terminal.is_verbose()
    if cut:
        table = table.sort(rank_by, nulls_last=True, maintain_order=True) if rank_by else table
        table = table.head(_FEW_ROWS)
    rows = table.to_dicts()
    cells = [
        [f"{name} (se)" if f"{name}_se" in table else name, *(_cell(row, name) for row in rows)]
        for name in (*columns, *spare)
    ]
    print_columns(cells, len(columns))
    if cut:
        order = f", with larger {rank_by}" if rank_by else ""
        terminal.show(f"... and {count - len(rows):,} more rows{order}; --verbose prints all.")
    terminal.show()


def print_columns(columns: Sequence[Sequence[str]], needed: int) -> None:
    """Each column begins with its heading. The first `needed` are printed on any screen."""
    columns = [list(map(terminal.harmless, column)) for column in columns]
    widths = _widths(columns, needed, terminal.screen_width(sys.stdout))
    heading, *lines = (
        _GAP.join(map(_fitted, row, widths)).rstrip() for row in zip(*columns, strict=True)
    )
    terminal.write(sys.stdout, "".join(f"{line}\n" for line in (terminal.bold(heading), *lines)))


def _widths(columns: Sequence[Sequence[str]], needed: int, room: int | None) -> list[int]:
    widths = [max(map(len, column)) for column in columns]

    def excess() -> int:
        return sum(widths) + len(_GAP) * (len(widths) - 1) - room if room else 0

    while excess() > 0 and len(widths) > needed:
        widths.pop()
    names = [i for i in range(len(widths)) if not columns[i][0].endswith("(se)")]
    while excess() > 0 and widths[widest := max(names, key=widths.__getitem__)] > _SHORTEST_NAME:
        widths[widest] -= 1
    return widths


def _fitted(text: str, width: int) -> str:
    """Long names lose their middle, as they often differ only at the end."""
    if len(text) <= width:
        return text.ljust(width)
    head = (width - 3) // 2
    return f"{text[:head]}...{text[head + 3 - width :]}"


def _cell(row: dict[str, Any], name: str) -> str:
    value = row[name]
    if value is None:
        return "withheld" if row.get("withheld") else "NA"
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else value
    if f"{name}_se" not in row:
        return f"{value:.2g}"
    se = row[f"{name}_se"]
    return f"{value:.4g} ({'NA' if se is None else format(se, '.2g')})"
