"""Tables that are short enough for a screen and, where they can be, narrow enough.

Rich takes a while to import, so import this module only to print a table.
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
    for heading, *_ in columns:
        table.add_column(Text(heading), no_wrap=heading.endswith("(se)"))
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
    with console.capture() as printed:
        console.print(table)
    terminal.write(sys.stdout, "".join(f"{line.rstrip()}\n" for line in printed.get().splitlines()))
