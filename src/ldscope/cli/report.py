"""The command `report`."""

from click import UsageError, argument, option

import ldscope
from ldscope.cli import terminal
from ldscope.cli.help import command


@command(
    examples="""
    ldscope report h2 pairs rg --out study.html
    ldscope report pairs --trait height --out height.html
    ldscope report pairs
    """
)
@argument("results", nargs=-1, required=True, metavar="DIR...")
@option(
    "--out",
    metavar="FILE.html",
    help="The page, or a folder to hold report.html. Default: beside the result, if it is one.",
)
@option(
    "--trait", "traits", multiple=True, metavar="NAME", help="Show only this trait. Repeatable."
)
def report(results: tuple[str, ...], out: str | None, traits: tuple[str, ...]) -> None:
    """Make one HTML page of saved results.

    DIR is the folder of any fit, or of `meta`. The page has the estimates, a plain reading of them,
    figures, diagnoses, tables and a methods paragraph. It opens offline.
    """
    if out is None and (len(results) > 1 or traits):
        raise UsageError("Give --out a file for the page, such as --out study.html.")
    made = ldscope.report(results, out=out or f"{results[0]}/", traits=traits)
    terminal.show(f"Report  {made.path}")
    terminal.note_time()
