"""All that is written: results to stdout, and messages and progress to stderr."""

import io
import logging
import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable
from typing import TextIO

from ldscope import progress

_STARTED = time.monotonic()
_WIDEST_PROSE = 100
_COLOURS = {"Error": "bold red", "Warning": "bold yellow"}
_library = logging.getLogger("ldscope")
_compiler = logging.getLogger("ldscope.jit")


class LogHandler(logging.Handler):
    """Shows the library's log."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning: " if record.levelno >= logging.WARNING else ""
        tell(label + record.getMessage())


handler = LogHandler()


def set_up() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.raiseExceptions = False  # a full disk is reported once, by the next write
    _library.addHandler(handler)
    _library.setLevel(logging.INFO)
    _compiler.setLevel(logging.INFO)  # even in commands that hide the rest of the log
    if _is_screen(sys.stderr) and not _in_background():
        progress.show()


def be_quiet() -> None:
    _library.setLevel(logging.WARNING)
    _compiler.setLevel(logging.WARNING)
    progress.hide()


def be_verbose() -> None:
    _library.setLevel(logging.DEBUG)


def is_verbose() -> bool:
    return _library.level == logging.DEBUG


def show(text: str = "") -> None:
    """A part of the result, laid out as it is."""
    write(sys.stdout, harmless(text, keep="\n\t") + "\n")


def show_prose(text: str) -> None:
    """A part of the result, wrapped to a screen."""
    show(_wrapped(text, sys.stdout))


def show_commands(heading: str, commands: Iterable[str]) -> None:
    show_prose(f"\n{heading}\n")
    show("\n".join(f"    {harmless(command)}" for command in commands))


def tell(text: str) -> None:
    """A message, even under --quiet."""
    text = _wrapped(harmless(text, keep="\n"), sys.stderr, hanging="  ")
    if has_colour(sys.stderr):
        text = re.sub(r"(?m)^(Error|Warning):", _coloured, text)
    write(sys.stderr, text + "\n")


def note(text: str) -> None:
    """A message that --quiet leaves out."""
    if _library.isEnabledFor(logging.INFO):
        tell(text)


def note_time() -> None:
    minutes, seconds = divmod(time.monotonic() - _STARTED, 60)
    note(f"Done in {minutes:.0f} min {int(seconds)} s." if minutes else f"Done in {seconds:.1f} s.")


def write(stream: TextIO | None, text: str) -> None:
    """A reader that has left, as `head` does, costs neither a message nor an output file."""
    if stream is None:
        return
    with progress.paused():
        try:
            stream.write(text)
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if not isinstance(error, BrokenPipeError):
                raise


def harmless(text: str, keep: str = "") -> str:
    r"""Spell out the characters by which a name could command a terminal.

    >>> print(harmless("bmi\x1b[2J"))
    bmi\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def screen_width(stream: TextIO | None) -> int | None:
    """None for a file or a pipe, whose lines are neither cut nor wrapped."""
    if stream is None or not stream.isatty():
        return None
    return os.get_terminal_size(stream.fileno()).columns or shutil.get_terminal_size().columns


def has_colour(stream: TextIO | None) -> bool:
    return _is_screen(stream) and not os.getenv("NO_COLOR")


def _coloured(label: re.Match[str]) -> str:
    from rich.style import Style

    return Style.parse(_COLOURS[label[1]]).render(label[0])


def _is_screen(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.getenv("TERM") != "dumb"


def _in_background() -> bool:
    """Such a job would draw over the user's typing."""
    try:
        return os.tcgetpgrp(2) != os.getpgrp()
    except OSError:
        return False


def _wrapped(text: str, stream: TextIO | None, hanging: str = "") -> str:
    """Lines that are indented by four are commands, and stay whole so that they can be copied."""
    if (width := screen_width(stream)) is None:
        return text
    wrapper = textwrap.TextWrapper(
        min(width, _WIDEST_PROSE),
        subsequent_indent=hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    lines = text.split("\n")
    return "\n".join(line if line.startswith(" " * 4) else wrapper.fill(line) for line in lines)
