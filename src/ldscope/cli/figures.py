"""The command `figures`."""

from click import argument, option

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command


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
