"""The command `figures`."""

import click
from click import option

import ldscope
from ldscope.cli import options


@click.command(no_args_is_help=True)
@click.argument("results", nargs=-1, metavar="RESULT...")
@option("--scores", metavar="STORE", help="Add Table 1, pairs' distances and scores' correlations.")
@option("--out", required=True, metavar="DIR", help="The folder for the figures.")
@option("--format", default="png,svg,pdf", metavar="png,svg,pdf", help="Default: all three.")
@options.threads
def figures(
    results: tuple[str, ...], scores: str | None, out: str, format: str, threads: int | None
) -> None:
    """Draw the figures of the LDSPEC and i-LDSC papers, for your own data.

    RESULT is one result of `meta`, or results of `pairs`, `interactions` or `fit`. Pair terms are
    pooled over all traits. Interactions are compared between results, by trait name.
    """
    made = ldscope.figures(results, scores=scores, out=out, format=format, threads=threads)
    names = ", ".join(made.figures | made.tables)
    click.echo(f"Wrote {names} in {out}" if names else "No figure could be drawn.")
