"""What every public function does beside its work: check its keywords, and explain itself."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ldscope.api.provenance import call_text, command_line, current_command
from ldscope.errors import InputError, explaining_names, nearest
from ldscope.options import declared, described
from ldscope.polars_runtime import refuse_if_forked

P = ParamSpec("P")
R = TypeVar("R")
Options = TypeVar("Options")
_KEYWORDS = {"column": "columns", "effect": "effects"}  # of flags that are given many times


def verb(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a public function. Results are credited to its call, and NumPy scalars made plain."""
    name, signature = function.__name__, inspect.signature(function)
    untyped = [p.replace(annotation=p.empty) for p in signature.parameters.values()]

    @wraps(function)
    def call(*values: P.args, **options: P.kwargs) -> R:
        known = signature.parameters
        if unknown := [key for key in options if key not in known]:
            hint = nearest(unknown[0], list(known))
            raise TypeError(f"{name}() has no keyword argument {unknown[0]!r}. {hint}")
        signature.bind(*values, **options)
        refuse_if_forked()
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in options.items()}
        is_outermost = current_command() is None
        try:
            with command_line(call_text(name, values, plain)), explaining_names([values, plain]):
                return function(*values, **plain)  # type: ignore[arg-type]
        except InputError as error:
            if is_outermost and (note := _keywords_for_flags(str(error), known)):
                error.add_note(note)
            raise

    untyped.sort(key=lambda p: (p.kind, p.default is not p.empty))
    vars(call)["__signature__"] = signature.replace(parameters=untyped)  # types would hide names
    return call


def verb_of(options: Callable[P, Options]) -> Callable[[Callable[[Options], R]], Callable[P, R]]:
    """Mark a public function that takes one dataclass of options. Callers give it the fields."""
    specs = list(declared(options))
    spellings = {a[2:].replace("-", "_"): item.name for item, spec in specs for a in spec.aliases}

    def decorate(function: Callable[[Options], R]) -> Callable[P, R]:
        @wraps(function)
        def with_fields(*values: Any, **keywords: Any) -> R:
            return function(options(*values, **keywords))

        signature = inspect.signature(options)
        vars(with_fields)["__signature__"] = signature.replace(return_annotation=signature.empty)
        lines = [f"    {f.name}: {described(f, spec)} {spec.in_python}" for f, spec in specs]
        head = inspect.getdoc(function) or ""
        with_fields.__doc__ = "\n".join([head, "", "Args:", *map(str.rstrip, lines)])
        public = verb(with_fields)

        @wraps(public)
        def call(*values: P.args, **keywords: P.kwargs) -> R:
            named = {spellings.get(key, key): value for key, value in keywords.items()}
            if len(named) < len(keywords):
                raise TypeError(f"{function.__name__}() got one option under two of its names")
            return public(*values, **named)

        return call

    return decorate


def _keywords_for_flags(message: str, keywords: Mapping[str, object]) -> str:
    """
    >>> _keywords_for_flags("Give --n, or --column N=NAME.", {"n": 0, "columns": 0})
    'In Python, --n is n=... and --column is columns=...'
    """
    flags = dict.fromkeys(re.findall(r"(?<!\S)--([a-z][a-z0-9-]*)", message))
    names = {flag: _KEYWORDS.get(flag, flag.replace("-", "_")) for flag in flags}
    said = [f"--{flag} is {name}=..." for flag, name in names.items() if name in keywords]
    return "In Python, " + " and ".join(said) if said else ""
