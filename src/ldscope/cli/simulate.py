"""The command `simulate`."""

from typing import Any

from click import argument, option

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.candidates import designs, names, references
from ldscope.cli.help import command, section


@command(
    examples="""
    ldscope simulate --design ldspec-causal --replicates 50 --out causal
    # On your own genotypes
    ldscope simulate cohort.chr@.bed --design two-traits --out simulated
    """
)
@argument("panel", required=False, shell_complete=references("panel"))
@option("--out", required=True, metavar="DIR", help="The folder for the results.")
@option(
    "--design",
    default="polygenic",
    metavar="PRESET|FILE.toml",
    shell_complete=names(designs),
    help="polygenic (the default), two-traits, case-control, stratified, ldspec-null, "
    "ldspec-causal, ildsc-interactions, another preset, or a design file.",
)
@option("--replicates", type=int, default=1, metavar="R", help="How many. Default: 1.")
@option("--first", type=int, default=1, metavar="I", help="The first one's number. Default: 1.")
@option("--seed", type=int, default=1, metavar="S", help="Fixes all that is drawn. Default: 1.")
@option("--details", is_flag=True, help="Also write each trait's effects and phenotypes.")
@section("The panel")
@option("--people", type=int, metavar="N", help="In a coalescent panel. Default: 5,000.")
@option("--snps", type=int, metavar="M", help="In a coalescent panel. Default: 20,000.")
@options.ancestral
@options.derived
@options.extract
@options.maf
@section("Running")
@options.threads
def simulate(**arguments: Any) -> None:
    """Simulate traits with known truth, and their GWAS.

    PANEL is a .bed, .pgen, .vcf.gz, .bcf or .bgen file, with @ for the chromosome. Without one, a
    coalescent panel is simulated and written beside the results.
    """
    result = ldscope.simulate(**arguments)
    truth = result.truth.summary
    terminal.show_prose(
        f"Wrote {len(truth):,} GWAS of {result.n_snps:,} SNPs, on a panel of {result.n_people:,} "
        f"people, to {arguments['out']}.\nMean true h2 is {truth['h2'].to_numpy().mean():.3f} and "
        f"SCV {truth['scv'].to_numpy().mean():.3f}; truth.tsv has each replicate's."
    )
    terminal.note_time()
