"""Tables that are short enough for a screen and, where they can be, narrow enough.

Import this module only to print a table, so that other runs do not load Rich.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from ldscope.cli import terminal

_SHORTEST_NAME = 16  # longer than any number that has no error beside it
_UNLIMITED = 1_000_000  # the width of a file or a pipe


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
