"""The command `meta`."""

from typing import Any

from click import argument, option

import ldscope
from ldscope.cli import options
from ldscope.cli.estimates import show_result
from ldscope.cli.fitting import show_ending
from ldscope.cli.help import command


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
    show_result(result)
    show_ending(result, arguments)
