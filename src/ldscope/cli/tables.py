"""A result's estimates, in tables that are short and, if they can be, narrow enough to show.

Import this module only to print a table, so that other runs load neither Rich nor Polars.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from ldscope.api.result import Result
from ldscope.cli import terminal
from ldscope.errors import some
from ldscope.results.cells import by_p, cells, count_bounded, shown_columns
from ldscope.results.schema import MAIN, MINOR, TABLES, ResultColumn

_MOST_ROWS = 20  # of a longer table, only a few rows are printed
_FEW_ROWS = 10
_SHORTEST_NAME = 16  # longer than any number that has no error beside it
_UNLIMITED = 1_000_000  # the width of a file or a pipe


def show_result(result: Result) -> None:
    """Print the totals and then, unless the traits alone fill a screen, the analysis's tables."""
    tables = result.tables
    if result.record["analysis"] == "meta":
        _show_pooled(result)
    elif "celltypes" in tables:
        terminal.show("P is one-sided, and fdr is over each trait's terms.\n")
        _show_table(result, "celltypes")
    elif "rg" in tables:
        if not _is_too_long(result.summary):
            _show_summary(result)
        _show_table(result, "rg")
        _show_table(result, "rg_interactions")
    else:
        _show_summary(result)
        if not _is_too_long(result.summary):
            _show_terms(result)


def show_ending(result: Result, arguments: dict[str, Any]) -> None:
    """The plain reading, where the files are, and the time."""
    for paragraph in result.reading:
        terminal.show_prose(f"{terminal.harmless(paragraph)}\n")
    tables = some((f"{name}.tsv" for name in result.tables), 3)
    terminal.show(f"Tables  {arguments['out']} ({tables})")
    if arguments["report"]:
        terminal.show(f"Report  {os.path.join(arguments['out'], 'report.html')}")  # noqa: PTH118
    terminal.note_time()


def _show_summary(result: Result) -> None:
    summary, record = result.summary, result.record
    if "withheld" in summary and summary["withheld"].all():
        return
    if "scv" in summary and summary["scv"].count():
        key, hidden = "h2 and scv sum over all SNPs, common or not.", ["h2_all"]
    elif record.get("counted_snps") == "all" or record["options"].get("all_snps"):
        key, hidden = "h2 sums over all SNPs, common or not.", ["h2_all"]
    else:
        key, hidden = "h2 sums over SNPs with MAF above 5%; h2_all over all.", []
    for name, sentence in (("ld", " LD is {}."), ("estimator", " The estimator is {}.")):
        if name in summary and summary[name].n_unique() == 1 and summary[name][0]:
            key += sentence.format(summary[name][0])
            hidden.append(name)
    terminal.show_prose(f"{key}\n")
    _show_table(result, "summary", hidden)


def _show_terms(result: Result) -> None:
    if "interactions" in result.tables:
        if result.summary["alpha"].count():
            names = ("trait", "alpha", "alpha_low", "alpha_high", "alpha_fitted")
            _print(result.summary, [ResultColumn(name, shown=MAIN, digits=2) for name in names])
        terminal.show_prose(
            f"The test is {result.record['test']}. tagged is the variance that theta stands for, "
            "and change is the total's rise over a fit without theta. misfit_p tests for a theta "
            "below 0.\n"
        )
        for name in ("interactions", "partner_terms", "comparison"):
            _show_table(result, name)
    elif "pair_terms" in result.tables:
        table = result.pair_terms
        if table["cov"].count():  # where xi has no bounds, the covariance is the estimate
            needs_cov = count_bounded(table, "xi") < table["cov"].count()
            _show_table(result, "pair_terms", [] if needs_cov else ["cov"])
    elif len(result.snp_terms) > len(result.summary):
        _show_table(result, "snp_terms")


def _show_table(result: Result, name: str, hidden: Sequence[str] = ()) -> None:
    if name not in result.tables:
        return
    declared, table = TABLES[result.record["analysis"]][name], result.tables[name]
    if name != "summary" and len(result.record["traits"]) == 1:
        hidden = [*hidden, "trait"]
    columns = [c for c in shown_columns(declared, table, MINOR) if c.name not in hidden]
    _print(table, columns, declared.p)


def _show_pooled(result: Result) -> None:
    """Each table of terms shows its tested quantity, with a star where that is significant."""
    _show_table(result, "summary")
    names: list[str] = [name for name in ("pair_terms", "interactions") if name in result.tables]
    for name in names or ["snp_terms"]:
        declared = TABLES["meta"][name]
        quantity = declared.p.removesuffix("_p")
        if len(table := result.tables[name].drop_nulls(quantity)):
            stars = table[f"{quantity}_significant"].replace_strict({True: "*"}, default="")
            rule = f"P < 0.05/{table[f'{quantity}_tests'][0]}"
            shown = (table.columns[0], quantity, declared.p, rule)
            columns = [ResultColumn(column, shown=MAIN) for column in shown]
            _print(table.with_columns(stars.alias(rule)), columns, declared.p)


def _is_too_long(table: pl.DataFrame) -> bool:
    return len(table) > _MOST_ROWS and not terminal.is_verbose()


def _print(table: pl.DataFrame, columns: Sequence[ResultColumn], p: str = "") -> None:
    """A long table is cut to its first rows, or to those with the smallest `p`."""
    rows = table
    if _is_too_long(table):
        rows = (by_p(table, p) if p else table).head(_FEW_ROWS)
    texts = []
    for column in sorted(columns, key=lambda column: max(column.shown, MAIN)):
        name, values = column.name, cells(rows, column)
        if f"{name}_se" in rows:
            both = zip(values, cells(rows, ResultColumn(f"{name}_se")), rows[name], strict=True)
            values = [text if value is None else f"{text} ({se})" for text, se, value in both]
            name += " (se)"
        texts.append([name, *values])
    print_columns(texts, needed=sum(column.shown <= MAIN for column in columns))
    if len(rows) < len(table):
        order = f", with larger {p}" if p else ""
        terminal.show(f"... and {len(table) - len(rows):,} more rows{order}; --verbose prints all.")
    terminal.show()


@dataclass(frozen=True)
class _TableCell:
    """Text that loses its middle if it must be cut, as names often differ only at the end."""

    text: str

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, cell_len(self.text))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        text, room = self.text, options.max_width
        if cell_len(text) > room:
            head = max(room - 3, 0) // 2
            tail = set_cell_size(text[::-1], max(room - 3 - head, 0))[::-1]
            text = f"{set_cell_size(text, head)}...{tail}"
        yield Text(text)


def print_columns(columns: Sequence[Sequence[str]], needed: int) -> None:
    """Print columns that begin with their headings. A narrow screen keeps the first `needed`."""
    table = Table(box=None, pad_edge=False)
    for column in columns:
        widest, has_errors = max(map(cell_len, column)), column[0].endswith("(se)")
        least = widest if has_errors else min(widest, _SHORTEST_NAME)
        table.add_column(Text(column[0]), no_wrap=least == widest, min_width=least)
    for row in list(zip(*columns, strict=True))[1:]:
        table.add_row(*(_TableCell(terminal.harmless(text)) for text in row))
    console = Console(
        width=terminal.screen_width(sys.stdout) or _UNLIMITED,
        height=_UNLIMITED,
        color_system="standard" if terminal.has_colour(sys.stdout) else None,
    )
    uncut = console.options.update_width(_UNLIMITED)
    while (
        len(table.columns) > needed
        and console.measure(table, options=uncut).maximum > console.width
    ):
        table.columns.pop()
    console.width = max(console.width, console.measure(table, options=uncut).minimum)
    with console.capture() as printed:
        console.print(table)
    terminal.write(sys.stdout, "".join(f"{line.rstrip()}\n" for line in printed.get().splitlines()))
