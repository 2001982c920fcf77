"""The command or call that made a result, for its record and its report."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from ldscope.formats.files import keeping_copies

_COMMAND: ContextVar[str | None] = ContextVar("command", default=None)


@contextmanager
def command_line(text: str) -> Iterator[None]:
    """Credit the results made in this block to `text`, unless an outer block has the credit.

    What is read from a pipe is kept for the length of the block.
    """
    token = _COMMAND.set(_COMMAND.get() or text)
    try:
        with keeping_copies():
            yield
    finally:
        _COMMAND.reset(token)


def current_command() -> str | None:
    """The command or call that is running, if there is one."""
    return _COMMAND.get()


def call_text(name: str, values: Iterable[object], options: Mapping[str, object]) -> str:
    """A call of one of ldscope's functions, as it would be typed."""
    words = [*map(_text, values), *(f"{key}={_text(value)}" for key, value in options.items())]
    return f"ldscope.{name}({', '.join(words)})"


def _text(value: object) -> str:
    """An argument as it would be typed. Data in memory is described, and never quoted.

    >>> _text({"height": ["a.gz", 2.5, None, object()]})
    "{'height': ['a.gz', 2.5, None, <object>]}"
    """
    shape = getattr(value, "shape", None)
    if shape == ():  # a NumPy scalar
        return repr(value.item())  # type: ignore[attr-defined]
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_text(key)}: {_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_text, value)) + "]"
    size = " " + " x ".join(map(str, shape)) if isinstance(shape, tuple) else ""
    return f"<{type(value).__name__}{size}>"
