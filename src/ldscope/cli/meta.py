"""The command `meta`."""

from typing import TYPE_CHECKING, Any

import click
from click import option

import ldscope
from ldscope.cli.fitting import MOST_ROWS, print_table

if TYPE_CHECKING:
    import polars as pl

_SHOWN = {"pair_terms": "xi", "interactions": "tagged"}


@click.command(no_args_is_help=True)
@click.argument("results", nargs=-1, required=True, metavar="DIR...")
@option("--out", required=True, metavar="DIR", help="The folder for the pooled tables.")
@option("--rg", metavar="DIR", help="A result of `ldscope rg`: pool only independent traits.")
@option("--max-rg2", type=float, metavar="X", help="Independent means rg^2 below X. Default: 0.1.")
def meta(**arguments: Any) -> None:
    """Pool traits by random-effects meta-analysis.

    Each DIR is a result of `h2`, `pairs`, `interactions` or `fit`, all with one model.
    """
    result = ldscope.meta(**arguments)
    print_table(result.summary, [n for n in ("n_traits", "h2", "shrinkage") if n in result.summary])
    for name in [name for name in _SHOWN if name in result.tables] or ["snp_terms"]:
        _show(result.tables[name], _SHOWN.get(name, "enrichment"))
    click.echo(f"The tables are in {arguments['out']}")


def _show(table: "pl.DataFrame", quantity: str) -> None:
    table = table.filter(table[quantity].is_not_null())
    if len(table) > MOST_ROWS:
        click.echo(f"The {MOST_ROWS} most significant of {len(table):,} terms:")
        table = table.sort(f"{quantity}_p", nulls_last=True).head(MOST_ROWS)
    if len(table):
        stars = table[f"{quantity}_significant"].replace_strict({True: "*"}, default="")
        table = table.with_columns(stars.alias(mark := f"P < 0.05/{table[f'{quantity}_tests'][0]}"))
        print_table(table, [table.columns[0], quantity, f"{quantity}_p", mark])
