"""The command `demo`."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from click import option

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command

if TYPE_CHECKING:
    from ldscope.api.demo import DemoResult

_KEY = """\
h2         heritability
scv        the summed variances of the effects: h2, if they were independent
shrinkage  h2 / scv
xi         the correlation of two SNPs' effects, by distance, MAF and sign of LD
theta      the cis-interaction term, by its window on each side. It is fitted to
           a control trait with independent effects, as correlated ones can pass
           for interactions."""


@command(
    examples="""
    ldscope demo
    ldscope demo --out demo
    """,
    no_args_is_help=False,
)
@option(
    "--out", type=Path, metavar="DIR", help="Keep the data and results here. Default: keep nothing."
)
@option("--seed", default=1, metavar="N", help="Fixes the cohort and the traits. Default: 1.")
@options.report
@options.threads
def demo(out: Path | None, seed: int, report: bool, threads: int | None) -> None:
    """Simulate a trait, fit it, and print truth beside estimate.

    It makes a small cohort and its GWAS, scores the cohort, and runs `pairs` on the trait and
    `interactions` on a control trait. Nothing is downloaded.
    """
    with _steps_only():
        result = ldscope.demo(out, seed=seed, report=report, threads=threads)
    terminal.show_prose(f"\n{_design(result)}\n")
    terminal.show(f"{_table(result)}\n\n{_KEY}")
    _show_how_to_repeat(result, out, report)
    terminal.note("")
    terminal.note_time()


@contextmanager
def _steps_only() -> Iterator[None]:
    """Log the demo's own steps and any warning, without the details of scoring and fitting."""
    library, steps = logging.getLogger("ldscope"), logging.getLogger("ldscope.api.demo")
    levels = library.level, steps.level
    steps.setLevel(library.getEffectiveLevel())
    library.setLevel(logging.INFO if terminal.is_verbose() else logging.WARNING)
    try:
        yield
    finally:
        library.setLevel(levels[0])
        steps.setLevel(levels[1])


def _design(result: "DemoResult") -> str:
    return (
        f"The simulated cohort has {result.n_samples:,} individuals and {result.n_snps:,} SNPs. "
        "Effects are negatively correlated for SNPs under 100 bp apart that are in positive LD. A "
        "GWAS of the cohort itself would be too weak, so the z-scores were drawn as those of a "
        f"GWAS of {result.n_gwas:,} individuals with the cohort's own LD."
    )


def _table(result: "DemoResult") -> str:
    lines = [f"{'':32}{'truth':>7}{'estimate':>11}{'SE':>10}{'SEs from truth':>16}"]
    for quantity, term, truth, estimate, se in result.comparison.iter_rows():
        form = ".1e" if quantity == "theta" else ".3f"
        lines.append(
            f"{f'{quantity:7}{term}':32}{truth:7.3f}{estimate:11{form}}{se:10{form}}"
            f"{(estimate - truth) / se:+16.1f}"
        )
    return "\n".join(lines)


def _show_how_to_repeat(result: "DemoResult", out: Path | None, report: bool) -> None:
    where = f"The files are in {out}." if out else "`ldscope demo --out DIR` keeps the files."
    heading = f"{where} In that folder, these commands repeat the analysis:"
    terminal.show_commands(heading, map(shlex.join, result.commands))
    if out and report:
        terminal.show()
        terminal.show(f"Report  {out / 'report.html'}")
