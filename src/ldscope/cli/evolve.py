"""The command `evolve`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import option

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command, section

if TYPE_CHECKING:
    from ldscope.api.evolve import EvolveResult


@command(
    examples="""
    ldscope evolve --out evolved
    # Also write a cohort and its GWAS, to be fitted
    ldscope evolve --out evolved --panel strong
    """
)
@option("--out", required=True, type=Path, metavar="DIR", help="The folder for the results.")
@option(
    "--preset",
    default="short",
    metavar="short|paper",
    help="A rescaled run of a minute or two (the default), or the LDSPEC paper's full model.",
)
@option("--runs", type=int, metavar="N", help="Populations a scenario. Default: the preset's.")
@option("--size", type=int, metavar="N", help="Diploids that stand for 10,000. Default: likewise.")
@option(
    "--effect",
    type=float,
    multiple=True,
    metavar="BETA",
    help="An effect size at which to measure LD besides 0.1; may be repeated.",
)
@option("--seed", default=1, metavar="N", help="Fixes every run.")
@section("A cohort to fit")
@option(
    "--panel",
    metavar="strong|moderate|none",
    help="Also write the populations under this selection as a cohort, with a GWAS.",
)
@option("--people", default=10_000, metavar="N", help="The cohort's size. Default: 10,000.")
@option("--h2", default=0.5, metavar="X", help="Its trait's heritability. Default: 0.5.")
@section("Running")
@options.threads
def evolve(out: Path, effect: tuple[float, ...], **arguments: Any) -> None:
    """Evolve populations under selection, and measure true xi.

    Selection is stabilizing, as in the LDSPEC paper. This needs the extra `ldscope[evolve]`.
    """
    result = ldscope.evolve(out, effects=effect or None, **arguments)
    terminal.show(f"{_table(result)}\n\nThe tables and figures are in {out}.")
    if arguments["panel"]:
        commands = [
            f"cd {shlex.quote(str(out))}",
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
