"""The command `evolve`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import option

import ldscope
from ldscope.cli import options

if TYPE_CHECKING:
    from ldscope.api.evolve import EvolveResult


@click.command(no_args_is_help=True)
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
@option(
    "--panel",
    metavar="strong|moderate|none",
    help="Also write the populations under this selection as a cohort, with a GWAS.",
)
@option("--people", default=10_000, metavar="N", help="The cohort's size. Default: 10,000.")
@option("--h2", default=0.5, metavar="X", help="Its trait's heritability. Default: 0.5.")
@option("--seed", default=1, metavar="N", help="Fixes every run.")
@options.threads
def evolve(out: Path, effect: tuple[float, ...], **arguments: Any) -> None:
    """Evolve populations under stabilizing selection, and measure true xi.

    Example: ldscope evolve --out evolved --panel strong
    """
    result = ldscope.evolve(out, effects=effect or None, **arguments)
    click.echo(f"{_table(result)}\n\nThe tables and figures are in {out}.")
    if arguments["panel"]:
        click.echo(
            "To fit the cohort, whose own truth is in panel_xi.tsv:\n\n"
            f"    cd {shlex.quote(str(out))}\n"
            "    ldscope score panel.bed --derived alt --out scores\n"
            "    ldscope pairs trait.sumstats --scores scores --out pairs"
        )


def _table(result: "EvolveResult") -> str:
    selections = result.xi["selection"].unique(maintain_order=True)
    lines = [f"{'True xi (SE), by selection':26}" + "".join(f"{name:>17}" for name in selections)]
    for (term,), rows in result.xi.group_by("term", maintain_order=True):
        pairs = rows.select("xi", "xi_se").iter_rows()
        cells = ("NA" if se is None else f"{xi:.3f} ({se:.3f})" for xi, se in pairs)
        lines.append(f"{term:26}" + "".join(f"{cell:>17}" for cell in cells))
    return "\n".join(lines)
