"""Options that several commands share."""

import os
from collections.abc import Callable
from dataclasses import MISSING, Field
from typing import Any

import click
from click import option

from ldscope.cli.candidates import completer
from ldscope.cli.help import Decorator, section
from ldscope.options import OptionSpec, declared, described, flag_of
from ldscope.options.fits import FitOptions, ReadingOptions


class Numbers(click.ParamType):
    """Numbers with commas between. NA, or nothing, stands for no number."""

    name = "numbers"

    def convert(self, value: str, param: Any, ctx: Any) -> list[float | None]:
        cells = [cell.strip() for cell in value.split(",")]
        return [
            None if cell.upper() in ("", "NA") else click.FLOAT(cell, param, ctx) for cell in cells
        ]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Leave the options that were not given to the function's own defaults."""
    return {name: value for name, value in arguments.items() if value is not None}


def _size_thread_pools(
    context: click.Context, option: click.Parameter, threads: int | None
) -> int | None:
    """Libraries size their pools when imported, which is after the options are parsed."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")  # idle threads sleep rather than spin
    if threads is not None:
        for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ[variable] = str(threads)
    return threads


def _by_field(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        field, equals, name = pair.partition("=")
        if not (field and equals):
            raise click.BadParameter(f"write {pair!r} as FIELD=NAME, such as A1=tested_allele.")
        if columns.setdefault(field.upper(), name) != name:
            raise click.BadParameter(f"{field} is given twice. Keep one.")
    return columns


def _number_or_word(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    try:
        return None if value is None else float(value)
    except ValueError:
        return str(value).lower()


_READING = {item.name for item, _ in declared(ReadingOptions)}  # inherited, but not first in help
_KINDS: dict[str, dict[str, Any]] = {
    "numbers": {"type": Numbers()},
    "number or word": {"callback": _number_or_word},
    "columns": {"callback": _by_field},
    "threads": {"type": click.IntRange(min=1), "callback": _size_thread_pools},
}


def flags(options: type, own: str = "Options") -> Decorator:
    """The arguments and options that a dataclass declares, in sections.

    Those of no section are headed `own`, and follow the first section.
    """
    sections: dict[str, list[Decorator]] = {}
    in_order = sorted(declared(options), key=lambda each: each[0].name in _READING)
    for item, spec in in_order:
        sections.setdefault(spec.section or own, []).append(_flag(item, spec))
        sections.setdefault(own, [])

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for title, listed in reversed(sections.items()):
            function = section(title, *listed)(function) if listed else function
        return function

    return decorate


def _flag(item: Field, spec: OptionSpec) -> Decorator:
    required = item.default is MISSING or spec.required_flag
    shared: dict[str, Any] = {"required": required, "metavar": spec.metavar}
    shared["shell_complete"] = completer(spec.completes) if spec.completes else None
    if not item.kw_only and not spec.flag:
        return click.argument(item.name, nargs=-1 if spec.many else 1, **shared)
    flag, settings = spec.flag or flag_of(item.name), dict[str, Any]()
    if spec.kind is bool:
        flag = f"{flag}/--no-{flag[2:]}" if item.default else flag
        settings = {"is_flag": True, "default": item.default}
    elif isinstance(spec.kind, str):
        settings = _KINDS[spec.kind]
    else:
        settings = {"type": spec.kind if isinstance(spec.kind, type) else click.Choice(spec.kind)}
    return option(
        *(flag, *spec.aliases, item.name),
        **settings,
        multiple=spec.many,
        **shared,
        help=described(item, spec),
    )


def shared(name: str) -> Decorator:
    """One of the fits' options, for another command that takes it too."""
    return next(_flag(item, spec) for item, spec in declared(FitOptions) if item.name == name)


threads, report, weights, frq = map(shared, ("threads", "report", "weights", "frq"))
