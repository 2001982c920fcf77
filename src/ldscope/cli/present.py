"""The commands that take saved results: `meta`, `report` and `figures`."""

from typing import Any

from click import UsageError, argument, option

import ldscope
from ldscope.cli import options, terminal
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
    from ldscope.cli.tables import show_ending, show_result

    result = ldscope.meta(**arguments)
    show_result(result)
    show_ending(result, arguments)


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
    figures, warnings, tables and a methods paragraph. It opens offline.
    """
    if out is None and (len(results) > 1 or traits):
        raise UsageError("Give --out a file for the page, such as --out study.html.")
    made = ldscope.report(results, out=out or f"{results[0]}/", traits=traits)
    terminal.show(f"Report  {made.path}")
    terminal.note_time()


@command(
    examples="""
    ldscope figures pooled --scores scores --out figures
    ldscope figures pairs interactions --format pdf --out figures
    """
)
@argument("results", nargs=-1, metavar="RESULT...")
@option("--scores", metavar="STORE", help="Add Table 1, pairs' distances and scores' correlations.")
@option("--out", required=True, metavar="DIR", help="The folder for the figures.")
@option("--format", default="png,svg,pdf", metavar="png,svg,pdf", help="Default: all three.")
@options.threads
def figures(
    results: tuple[str, ...], scores: str | None, out: str, format: str, threads: int | None
) -> None:
    """Draw the LDSPEC and i-LDSC papers' figures for your data.

    RESULT is one result of `meta`, or results of `pairs`, `interactions` or `fit`. Pair terms are
    pooled over all traits. Interactions are compared between results, by trait name.
    """
    made = ldscope.figures(results, scores=scores, out=out, format=format, threads=threads)
    drawn = ", ".join(made.figures | made.tables)
    terminal.show_prose(f"Wrote {drawn} in {out}" if drawn else "No figure could be drawn.")
    terminal.note_time()
