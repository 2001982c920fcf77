"""What the commands that fit traits share: options, the summary and the exit status."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

from ldscope.cli import digest, options, terminal
from ldscope.cli.candidates import references
from ldscope.cli.help import Decorator, section
from ldscope.errors import some

if TYPE_CHECKING:
    from ldscope.api.result import Result

_HELP = {
    "scores": "A store, the prefix of LDSC, LDSPEC or i-LDSC score files, or a name from `ldscope "
    "reference list`. Repeat it to fit several side by side.",
    "terms": "Fit only these terms: names or * patterns, with commas between. `base` stays, and so "
    "does any kind of term of which none is named.",
    "blocks": "Jackknife blocks. Default: 200, or with pair terms about 10 a chromosome and 100 at "
    "most.",
}


def fit_options(title: str, *own: Decorator, spreads: bool = True, **reworded: str) -> Decorator:
    """SUMSTATS, the options of `FitArguments`, and a command's `own` under `title`.

    `spreads` is whether its traits can be fitted apart, on a cluster.
    """
    texts = _HELP | reworded
    scores = option(
        "--scores",
        multiple=True,
        required=True,
        metavar="STORE",
        shell_complete=references("scores"),
        help=texts["scores"],
    )
    out = option("--out", required=True, metavar="DIR", help="The folder for the results.")
    ld = option(
        "--ld",
        type=click.Choice(["in-sample", "external"]),
        help="Whether the panel is the GWAS's own sample. Default: in-sample if it is at least as "
        "large.",
    )
    mhc = option(
        "--mhc",
        type=click.Choice(["auto", "drop", "keep"]),
        help="Leave out chr6:25-34 Mb? Default: auto, which does so if the panel looks human.",
    )
    terms = option("--terms", multiple=True, metavar="NAMES", help=texts["terms"])
    blocks = option("--blocks", type=int, metavar="B", help=texts["blocks"])
    return section(
        "Scores and results",
        argument("sumstats", nargs=-1, required=True),
        *(scores, out, options.report, options.weights, options.frq),
        section(title, *own),
        section("Reading the GWAS", *options.gwas),
        section("The regression", terms, blocks, ld, mhc),
        section("Running", options.threads, *[options.scheduler] * spreads),
    )


def fit_and_show(
    verb: Callable[..., "Result"], arguments: dict[str, Any], show: Callable[["Result"], None]
) -> None:
    """Fit, write and print. The exit status is 1 if any trait failed."""
    traits: dict[str, Any] = {}
    grouped = len(arguments["sumstats"]) > 1 and not terminal.is_verbose()
    with digest.grouping(traits) if grouped else nullcontext():
        result = verb(**options.given(arguments))
        traits |= result.record["traits"]
    terminal.note("")
    show(result)
    show_ending(result, arguments)
    _tell_failures(result.failures)
    if result.failures:
        raise SystemExit(1)


def show_ending(result: "Result", arguments: dict[str, Any]) -> None:
    """The plain reading, where the files are, and the time."""
    for paragraph in result.reading:
        terminal.show_prose(f"{terminal.harmless(paragraph)}\n")
    tables = some((f"{name}.tsv" for name in result.tables), 3)
    terminal.show(f"Tables  {arguments['out']} ({tables})")
    if arguments["report"]:
        terminal.show(f"Report  {os.path.join(arguments['out'], 'report.html')}")  # noqa: PTH118
    terminal.note_time()


def _tell_failures(failures: dict[str, str]) -> None:
    causes: dict[str, list[str]] = {}
    for trait, message in failures.items():
        causes.setdefault(message.removeprefix(f"{trait}: "), []).append(trait)
    for cause, names in causes.items():
        terminal.tell(f"Error: {some(names)} {'are' if names[1:] else 'is'} left out: {cause}")
