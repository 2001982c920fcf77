"""The command `demo`."""

import logging
import shlex
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

import ldscope
from ldscope.cli import options

if TYPE_CHECKING:
    from ldscope.api.demo import DemoResult

_KEY = """\
h2         heritability
scv        the sum of the SNPs' effect variances: what h2 would be with independent effects
shrinkage  h2 / scv
xi         the correlation of two SNPs' effects, by their distance, MAF and sign of LD
theta      the cis-interaction term, by its window on each side. It is fitted to a control trait
           with independent effects, as correlated ones can pass for interactions."""


@click.command()
@click.option(
    "--out", type=Path, metavar="DIR", help="Keep the data and results here. Default: keep nothing."
)
@click.option("--seed", default=1, metavar="N", help="Fixes the cohort and the trait.")
@options.threads
def demo(out: Path | None, seed: int, threads: int | None) -> None:
    """Simulate a trait, fit it, and print truth beside estimate."""
    with _steps_only():
        result = ldscope.demo(out, seed=seed, threads=threads)
    for part in (_design(result), _table(result), _KEY, _how_to_repeat(result, out)):
        click.echo(f"\n{part}")


@contextmanager
def _steps_only() -> Iterator[None]:
    """Log the demo's own steps and any warning, without the details of scoring and fitting."""
    library, steps = logging.getLogger("ldscope"), logging.getLogger("ldscope.api.demo")
    levels = library.level, steps.level
    steps.setLevel(library.getEffectiveLevel())
    library.setLevel(logging.WARNING)
    try:
        yield
    finally:
        library.setLevel(levels[0])
        steps.setLevel(levels[1])


def _design(result: "DemoResult") -> str:
    return textwrap.fill(
        f"The simulated cohort has {result.n_samples:,} people and {result.n_snps:,} SNPs. Effects "
        "are negatively correlated for SNPs under 100 bp apart that are in positive LD. A GWAS of "
        "the cohort itself would be too weak, so the z-scores were drawn as those of a GWAS of "
        f"{result.n_gwas:,} people with the cohort's own LD.",
        width=92,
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


def _how_to_repeat(result: "DemoResult", out: Path | None) -> str:
    where = f"The files are in {out}." if out else "`ldscope demo --out DIR` keeps the files."
    commands = "".join(f"    {shlex.join(command)}\n" for command in result.commands)
    return (
        f"{where} In that folder, two commands repeat the analysis:\n\n{commands}\n"
        "`ldscope interactions` and `ldscope h2` take the same arguments, without --estimator."
    )
