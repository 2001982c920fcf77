"""The commands that simulate: `demo`, `simulate` and `evolve`."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import option

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command
from ldscope.options.simulate import EvolveOptions, SimulateOptions

if TYPE_CHECKING:
    from ldscope.api.demo import DemoResult
    from ldscope.api.evolve import EvolveResult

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
    terminal.show(f"{_truth_table(result)}\n\n{_KEY}")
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


def _truth_table(result: "DemoResult") -> str:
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


@command(
    examples="""
    ldscope simulate --design ldspec-causal --replicates 50 --out causal
    # On your own genotypes
    ldscope simulate cohort.chr@.bed --design two-traits --out simulated
    """
)
@options.flags(SimulateOptions)
def simulate(**arguments: Any) -> None:
    """Simulate traits with known truth, and their GWAS.

    PANEL is a .bed, .pgen, .vcf.gz, .bcf or .bgen file, with @ for the chromosome. Without one, a
    coalescent panel is simulated and written beside the results.
    """
    result = ldscope.simulate(**options.given(arguments))
    truth = result.truth.summary
    terminal.show_prose(
        f"Wrote {len(truth):,} GWAS of {result.n_snps:,} SNPs, on a panel of {result.n_people:,} "
        f"individuals, to {arguments['out']}.\nMean true h2 is {truth['h2'].to_numpy().mean():.3f} "
        f"and SCV {truth['scv'].to_numpy().mean():.3f}; truth.tsv has each replicate's."
    )
    terminal.note_time()


@command(
    examples="""
    ldscope evolve --out evolved
    # Also write a cohort and its GWAS, to be fitted
    ldscope evolve --out evolved --panel strong
    """
)
@options.flags(EvolveOptions)
def evolve(out: str, effects: tuple[float, ...], **arguments: Any) -> None:
    """Evolve populations under selection, and measure true xi.

    Selection is stabilizing, as in the LDSPEC paper. This needs the extra `ldscope[evolve]`.
    """
    result = ldscope.evolve(out, effects=effects or None, **options.given(arguments))
    terminal.show(f"{_xi_table(result)}\n\nThe tables and figures are in {out}.")
    if arguments["panel"]:
        commands = [
            f"cd {shlex.quote(out)}",
            "ldscope score panel.bed --derived alt --out scores",
            "ldscope pairs trait.sumstats --scores scores --out pairs",
        ]
        terminal.show_commands("To fit the cohort, whose own truth is in panel_xi.tsv:", commands)
    terminal.note_time()


def _xi_table(result: "EvolveResult") -> str:
    selections = result.xi["selection"].unique(maintain_order=True)
    lines = [f"{'True xi (SE), by selection':26}" + "".join(f"{name:>17}" for name in selections)]
    for (term,), rows in result.xi.group_by("term", maintain_order=True):
        pairs = rows.select("xi", "xi_se").iter_rows()
        cells = ("NA" if se is None else f"{xi:.3f} ({se:.3f})" for xi, se in pairs)
        lines.append(f"{term:26}" + "".join(f"{cell:>17}" for cell in cells))
    return "\n".join(lines)
