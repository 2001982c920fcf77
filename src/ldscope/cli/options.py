"""Options that several commands share."""

import os
from collections.abc import Callable
from dataclasses import MISSING, Field
from typing import Any

import click
from click import option

from ldscope.cli.candidates import completer, references
from ldscope.cli.help import Decorator, section
from ldscope.options import OptionSpec, declared, described, flag_of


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
    for item, spec in declared(options):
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


threads = option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    callback=_size_thread_pools,
    help="Cores to use. Default: all that this process may use.",
)
scheduler = option(
    "--scheduler",
    metavar="ADDRESS",
    help="Spread the work over the workers of this Dask scheduler. Default: work in this process.",
)
report = option(
    "--no-report",
    "report",
    flag_value=False,
    default=True,
    help="Skip report.html, and the time that its figures take.",
)
weights = option(
    "--weights",
    metavar="PREFIX",
    shell_complete=references("weights"),
    help="LD scores over the regression SNPs, as for ldsc's --w-ld. A store and a single score "
    "have their own.",
)
frq = option(
    "--frq",
    metavar="PREFIX",
    shell_complete=references("frq"),
    help="Allele frequencies of published scores' panel, as for ldsc's --frqfile.",
)
gwas = (
    option("--n", type=float, metavar="N", help="One sample size for every SNP."),
    option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=NAME",
        callback=_by_field,
        help="The GWAS column to use for a field, such as A1=tested (the effect allele), A2, SNP, "
        "CHR, BP, Z, BETA, OR, SE, P, LOG10P, N, FREQ or INFO. FIELD= ignores the field. "
        "Repeatable.",
    ),
    option("--info-min", type=float, metavar="X", help="Least imputation quality. Default: 0.6."),
    option("--maf-min", type=float, metavar="X", help="Least MAF in the GWAS. Default: 0.001."),
    option("--n-min", type=float, metavar="N", help="Least sample size. Default: 0."),
)
