"""What every public function does beside its work: check its keywords, and record its call."""

import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ldscope.errors import InputError, explaining_names, nearest
from ldscope.formats.files import keeping_copies
from ldscope.options import declared, described
from ldscope.polars_runtime import refuse_if_forked

P = ParamSpec("P")
R = TypeVar("R")
Options = TypeVar("Options")
_KEYWORDS = {"column": "columns", "effect": "effects"}  # of flags that are given many times
_COMMAND: ContextVar[str | None] = ContextVar("command", default=None)


def verb(function: Callable[P, R], aliases: Mapping[str, str] = {}) -> Callable[P, R]:
    """Mark a public function. Results are credited to its call, and NumPy scalars made plain.

    `aliases` are other names for its keywords.
    """
    name, signature = function.__name__, inspect.signature(function)
    known = signature.parameters

    @wraps(function)
    def call(*values: P.args, **keywords: P.kwargs) -> R:
        options = {aliases.get(key, key): _plain(value) for key, value in keywords.items()}
        if len(options) < len(keywords):
            raise TypeError(f"{name}() got one option under two of its names")
        if unknown := [key for key in options if key not in known]:
            hint = nearest(unknown[0], list(known))
            raise TypeError(f"{name}() has no keyword argument {unknown[0]!r}. {hint}")
        signature.bind(*values, **options)
        refuse_if_forked()
        words = [*map(_text, values), *(f"{key}={_text(value)}" for key, value in options.items())]
        typed = f"ldscope.{name}({', '.join(words)})"
        try:
            with command_line(typed), explaining_names([values, options]):
                return function(*values, **options)
        except InputError as error:
            if current_command() is None and (note := _keywords_for_flags(str(error), known)):
                error.add_note(note)
            raise

    untyped = [p.replace(annotation=p.empty) for p in known.values()]  # types would hide names
    untyped.sort(key=lambda p: (p.kind, p.default is not p.empty))
    vars(call)["__signature__"] = signature.replace(parameters=untyped)
    return call


def verb_of(options: Callable[P, Options]) -> Callable[[Callable[[Options], R]], Callable[P, R]]:
    """Mark a public function that takes one dataclass of options. Callers give it the fields."""
    specs = list(declared(options))
    aliases = {a[2:].replace("-", "_"): item.name for item, spec in specs for a in spec.aliases}

    def decorate(function: Callable[[Options], R]) -> Callable[P, R]:
        @wraps(function)
        def with_fields(*values: Any, **keywords: Any) -> R:
            return function(options(*values, **keywords))

        signature = inspect.signature(options)
        vars(with_fields)["__signature__"] = signature.replace(return_annotation=signature.empty)
        lines = [f"    {f.name}: {described(f, spec)} {spec.in_python}" for f, spec in specs]
        head = inspect.getdoc(function) or ""
        with_fields.__doc__ = "\n".join([head, "", "Args:", *map(str.rstrip, lines)])
        return verb(with_fields, aliases)

    return decorate


def _plain(value: Any) -> Any:
    """A NumPy scalar as Python's own, found without importing NumPy, which `--help` must not."""
    return value.item() if getattr(value, "shape", None) == () else value


def _keywords_for_flags(message: str, keywords: Mapping[str, object]) -> str:
    """
    >>> _keywords_for_flags("Give --n, or --column N=NAME.", {"n": 0, "columns": 0})
    'In Python, --n is n=... and --column is columns=...'
    """
    flags = dict.fromkeys(re.findall(r"(?<!\S)--([a-z][a-z0-9-]*)", message))
    names = {flag: _KEYWORDS.get(flag, flag.replace("-", "_")) for flag in flags}
    said = [f"--{flag} is {name}=..." for flag, name in names.items() if name in keywords]
    return "In Python, " + " and ".join(said) if said else ""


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


def _text(value: object) -> str:
    """An argument as it would be typed. Data in memory is described, and never quoted.

    >>> _text({"height": ["a.gz", 2.5, None, object()]})
    "{'height': ['a.gz', 2.5, None, <object>]}"
    """
    value = _plain(value)
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_text(key)}: {_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_text, value)) + "]"
    shape = getattr(value, "shape", None)
    size = " " + " x ".join(map(str, shape)) if isinstance(shape, tuple) else ""
    return f"<{type(value).__name__}{size}>"
