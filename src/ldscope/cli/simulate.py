"""The commands `simulate` and `evolve`."""

import shlex
from typing import TYPE_CHECKING, Any

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command
from ldscope.options.simulate import EvolveOptions, SimulateOptions

if TYPE_CHECKING:
    from ldscope.api.evolve import EvolveResult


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
    terminal.show(f"{_table(result)}\n\nThe tables and figures are in {out}.")
    if arguments["panel"]:
        commands = [
            f"cd {shlex.quote(out)}",
            "ldscope score panel.bed --derived alt --out scores",
            "ldscope pairs trait.sumstats --scores scores --out pairs",
        ]
        terminal.show_commands("To fit the cohort, whose own truth is in panel_xi.tsv:", commands)
    terminal.note_time()


def _table(result: "EvolveResult") -> str:
    selections = result.xi["selection"].unique(maintain_order=True)
    lines = [f"{'True xi (SE), by selection':26}" + "".join(f"{name:>17}" for name in selections)]
    for (term,), rows in result.xi.group_by("term", maintain_order=True):
        pairs = rows.select("xi", "xi_se").iter_rows()
        cells = ("NA" if se is None else f"{xi:.3f} ({se:.3f})" for xi, se in pairs)
        lines.append(f"{term:26}" + "".join(f"{cell:>17}" for cell in cells))
    return "\n".join(lines)
