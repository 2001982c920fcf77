"""The command `meta`."""

from typing import TYPE_CHECKING, Any

from click import argument, option

import ldscope
from ldscope.cli import options
from ldscope.cli.fitting import show_ending
from ldscope.cli.help import command
from ldscope.cli.tables import print_table

if TYPE_CHECKING:
    import polars as pl

_SHOWN = {"pair_terms": "xi", "interactions": "tagged"}


@command(
    examples="""
    ldscope meta pairs --out pooled
    # Only traits that are not genetically correlated
    ldscope meta pairs --rg rg --out pooled
    """
)
@argument("results", nargs=-1, required=True, metavar="DIR...")
@option("--out", required=True, metavar="DIR", help="The folder for the pooled tables.")
@option("--rg", metavar="DIR", help="A result of `ldscope rg`: pool only independent traits.")
@option("--max-rg2", type=float, metavar="X", help="Independent means rg^2 below X. Default: 0.1.")
@options.report
def meta(**arguments: Any) -> None:
    """Pool traits by random-effects meta-analysis.

    Each DIR is a result of `h2`, `pairs`, `interactions` or `fit`, all with one model.
    """
    result = ldscope.meta(**arguments)
    print_table(result.summary, [n for n in ("n_traits", "h2", "shrinkage") if n in result.summary])
    for name in [name for name in _SHOWN if name in result.tables] or ["snp_terms"]:
        _show(result.tables[name], _SHOWN.get(name, "enrichment"))
    show_ending(result, arguments)


def _show(table: "pl.DataFrame", quantity: str) -> None:
    table = table.filter(table[quantity].is_not_null())
    if len(table):
        stars = table[f"{quantity}_significant"].replace_strict({True: "*"}, default="")
        table = table.with_columns(stars.alias(mark := f"P < 0.05/{table[f'{quantity}_tests'][0]}"))
        print_table(
            table, [table.columns[0], quantity, f"{quantity}_p", mark], rank_by=f"{quantity}_p"
        )
