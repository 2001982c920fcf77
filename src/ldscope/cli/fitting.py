"""What the commands that fit traits share: options, printed tables and the exit status."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

from ldscope.cli import options
from ldscope.cli.munge import column_option, filter_options
from ldscope.cli.store import frq_option, weights_option

if TYPE_CHECKING:
    import polars as pl

    from ldscope.methods.result import FitResult

MOST_ROWS = 20  # longer tables are left to the files

_OPTIONS: list[Callable[..., Any]] = [
    argument("sumstats", nargs=-1, required=True),
    option(
        "--scores",
        multiple=True,
        required=True,
        metavar="STORE",
        help="A store, the prefix of LDSC, LDSPEC or i-LDSC score files, or a reference set. "
        "Repeat it to fit several side by side.",
    ),
    weights_option,
    frq_option,
    column_option,
    filter_options,
    option("--out", required=True, metavar="DIR", help="The folder for the results."),
    option("--n", type=float, metavar="N", help="One sample size for every SNP."),
    option(
        "--blocks",
        type=int,
        metavar="B",
        help="Jackknife blocks. Default: 200, or with pair terms about 10 a chromosome and 100 at "
        "most.",
    ),
    option(
        "--terms",
        multiple=True,
        metavar="NAMES",
        help="Fit only these terms: names or * patterns, with commas between. `base` stays, and so "
        "does any kind of term of which none is named.",
    ),
    option(
        "--ld",
        type=click.Choice(["in-sample", "external"]),
        help="Whether the panel is the GWAS's own sample. Default: in-sample if it is at least as "
        "large.",
    ),
    option(
        "--mhc",
        type=click.Choice(["auto", "drop", "keep"]),
        default="auto",
        help="Leave out chr6:25-34 Mb? `auto` does so if the panel looks human.",
    ),
    options.threads,
    option("--no-report", is_flag=True, hidden=True, expose_value=False),
]


def fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command SUMSTATS and the options of `ldscope.api.fitting.FitArguments`."""
    return local_fit_options(options.scheduler(command))


def local_fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """The same, less --scheduler, for a command whose traits cannot be fitted apart."""
    for decorate in reversed(_OPTIONS):
        command = decorate(command)
    return command


class Numbers(click.ParamType):
    """Numbers with commas between. NA, or nothing, stands for no number."""

    name = "numbers"

    def convert(self, value: str, param: Any, ctx: Any) -> list[float | None]:
        cells = [cell.strip() for cell in value.split(",")]
        return [
            None if cell.upper() in ("", "NA") else click.FLOAT(cell, param, ctx) for cell in cells
        ]


def fit_and_show(
    verb: Callable[..., "FitResult"], arguments: dict[str, Any], show: Callable[["FitResult"], None]
) -> None:
    """Fit, write and print. The exit status is 1 if any trait failed."""
    result = verb(**{key: value for key, value in arguments.items() if value is not None})
    show(result)
    click.echo(f"The tables are in {arguments['out']}")
    for trait, message in result.failures.items():
        click.echo(f"Error: {trait} is left out: {message.removeprefix(f'{trait}: ')}", err=True)
    if result.failures:
        raise SystemExit(1)


def print_table(table: "pl.DataFrame", columns: list[str]) -> None:
    """Print these columns, each with its standard error if the table has one."""
    lines = [[f"{name} (se)" if f"{name}_se" in table else name for name in columns]]
    lines += [[_cell(row, name) for name in columns] for row in table.iter_rows(named=True)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())
    click.echo()


def _cell(row: dict[str, Any], name: str) -> str:
    value = row[name]
    if value is None:
        return "withheld" if row.get("withheld") else "NA"
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else value
    if f"{name}_se" not in row:
        return f"{value:.2g}"
    se = row[f"{name}_se"]
    return f"{value:.4g} ({'NA' if se is None else format(se, '.3g')})"
