"""The command or call that made a result, for its record and its report."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

P, R = ParamSpec("P"), TypeVar("R")
_COMMAND: ContextVar[str | None] = ContextVar("command", default=None)


@contextmanager
def command_line(text: str) -> Iterator[None]:
    """Credit the results made in this block to `text`, unless an outer block has the credit."""
    token = _COMMAND.set(_COMMAND.get() or text)
    try:
        yield
    finally:
        _COMMAND.reset(token)


def current_command() -> str | None:
    return _COMMAND.get()


def recorded(verb: Callable[P, R]) -> Callable[P, R]:
    """Credit a verb's results to its call."""

    @wraps(verb)
    def call(*values: P.args, **options: P.kwargs) -> R:
        words = [*map(_text, values), *(f"{k}={_text(value)}" for k, value in options.items())]
        with command_line(f"ldscope.{verb.__name__}({', '.join(words)})"):
            return verb(*values, **options)

    return call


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
