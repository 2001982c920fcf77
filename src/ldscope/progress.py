"""How far long work has come.

Library code counts its steps with `task` or `track`, at the cost of an addition a step. `show`
draws the counts as one line with the time left, in a terminal or a notebook:

    from ldscope import progress
    progress.show()
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TextIO, TypeVar

Item = TypeVar("Item")
_WIDEST = 100

stop_requested = threading.Event()  # once it is set, any thread's next step raises
_running: list["Task"] = []  # the outermost first
_listeners: list[Callable[["Task"], None]] = []
_display: "_Display | None" = None
_drawing = threading.RLock()


@dataclass(eq=False)
class Task:
    """Work of `total` units, or of an unknown amount. Any thread may advance it."""

    label: str
    total: int | None = None
    unit: str = ""
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self._done_before, self._advanced = self.done, self.started

    def advance(self, units: int = 1) -> None:
        """Count finished units, or raise `KeyboardInterrupt` if a stop was requested."""
        if stop_requested.is_set():
            raise KeyboardInterrupt
        self.done += units
        self._advanced = time.monotonic()
        for listener in _listeners:
            listener(self)

    def seconds_left(self, now: float) -> float | None:
        """At the pace so far, which leaves out what an earlier run had done."""
        if not (self.total and self._done_before < self.done < self.total):
            return None
        pace = (self._advanced - self.started) / (self.done - self._done_before)
        return max(pace * (self.total - self.done) - min(now - self._advanced, pace), 0)


@contextmanager
def task(label: str, total: int | None = None, unit: str = "", done: int = 0) -> Iterator[Task]:
    """Report the work inside the block, of which `done` units were finished before."""
    _running.append(work := Task(label, total, unit, done))
    try:
        yield work
    finally:
        _running.remove(work)
        if _display and not _running:
            with paused():
                pass


def track(
    items: Iterable[Item], label: str, unit: str = "", total: int | None = None
) -> Iterator[Item]:
    """Yield the items as a task. Each counts as done when the next is asked for."""
    with task(label, len(items) if isinstance(items, Sized) else total, unit) as work:
        for item in items:
            yield item
            del item  # it may be large
            work.advance()


@contextmanager
def listening(listener: Callable[[Task], None]) -> Iterator[None]:
    """Call `listener` with a task at each of its steps, in the thread that takes the step."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def show(file: TextIO | None = None, *, delay: float = 1.0) -> None:
    """From now on, draw any work that has lasted `delay` seconds on `file`, by default stderr."""
    global _display
    hide()
    _display = _Display(file or sys.stderr, delay)
    _display.start()


def hide() -> None:
    """Undo `show`."""
    global _display
    with paused():
        _display = None


@contextmanager
def paused() -> Iterator[None]:
    """Take the line away for the length of the block, so that other text can be written."""
    with _drawing:
        if _display:
            _display.draw("")
        yield


def status_line(tasks: Sequence[Task], now: float, width: int, file: TextIO) -> str:
    """A line for `file` on the outermost task whose end can be foreseen, or else the innermost."""
    from rich.console import Console
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    lead = next((t for t in tasks if t.seconds_left(now) is not None), tasks[-1])
    label = "".join(c if c.isprintable() else "?" for c in lead.label)[: width // 2]
    elapsed = f"[{timedelta(seconds=int(now - tasks[0].started))}]"
    if (left := lead.seconds_left(now)) is None or not lead.total:
        line = Text(f"{label}: {lead.done:,} {lead.unit} " if lead.done else f"{label} ") + elapsed
    else:
        line = Text(f"{label} {lead.done / lead.total:4.0%} |")
        end = f"| {lead.done:,}/{lead.total:,} {lead.unit}, {timedelta(seconds=int(left) + 1)} left"
        room = max(width - line.cell_len - len(f"{end} {elapsed}"), 1)
        console = Console(file=file, width=room, color_system=None, force_jupyter=False)
        bar = "".join(part.text for part in console.render(ProgressBar(lead.total, lead.done)))
        line += f"{bar:{room}}{end} {elapsed}"
    line.truncate(width)
    return line.plain


class _Display(threading.Thread):
    """Looks at the running tasks a few times a second, so that the work itself never draws.

    Rich's own live display would need ipywidgets in a notebook, and hides the cursor, which a
    killed run would leave hidden.
    """

    def __init__(self, file: TextIO, delay: float) -> None:
        super().__init__(name="ldscope-progress", daemon=True)
        self._file, self._delay, self._drawn = file, delay, 0

    def run(self) -> None:
        while _display is self:
            tasks, now = list(_running), time.monotonic()
            if tasks and now - tasks[0].started >= self._delay:
                line = status_line(tasks, now, self._width(), self._file)
                with _drawing:
                    if _display is self and _running:
                        self.draw(line)
            time.sleep(0.2)

    def draw(self, line: str) -> None:
        """Spaces do the erasing, as a notebook knows no escape sequences."""
        if line or self._drawn:
            with suppress(OSError, ValueError):  # a screen that has gone must not stop the work
                self._file.write("\r" + line.ljust(self._drawn) + ("" if line else "\r"))
                self._file.flush()
            self._drawn = len(line)

    def _width(self) -> int:
        """With room for the ^C that a terminal echoes."""
        with suppress(OSError, ValueError):
            return min((os.get_terminal_size(self._file.fileno()).columns or 80) - 3, _WIDEST)
        return _WIDEST
