"""The command `score`."""

from typing import Any

from click import argument, option

import ldscope
from ldscope.cli import interrupts, options, terminal
from ldscope.cli.candidates import MODELS, names, references
from ldscope.cli.help import command, section
from ldscope.cli.store import show_new_store


@command(
    examples="""
    # The scores for every kind of fit, from a file a chromosome
    ldscope score cohort.chr@.bed --derived minor --out scores
    # First see what that would take
    ldscope score cohort.chr@.bed --derived minor --out scores --dry-run
    # Adjusted for the GWAS's principal components, with an annotation of your own
    ldscope score cohort.pgen --covariates pcs.eigenvec --annot enhancers.bed --out scores
    """
)
@argument("panel", shell_complete=references("panel"))
@section("Options")
@option("--out", required=True, metavar="STORE", help="The folder for the scores.")
@option(
    "--window",
    metavar="1cM|500kb|5Mb",
    help="The distance on each side. Default: 5Mb with pair terms, else 1cM, or 1Mb without a "
    "genetic map. With --covariates, 20cM in a recently admixed cohort.",
)
@options.ancestral
@options.derived
@section("Terms")
@option(
    "--model",
    multiple=True,
    metavar="PRESET|FILE.toml",
    shell_complete=names(lambda: MODELS),
    help=f"{', '.join(MODELS)}, or a model file; may be repeated. Default: maf, interactions and, "
    "if the derived allele is known, proximity.",
)
@option("--annot", multiple=True, metavar="FILE", help="An .annot or BED file; may be repeated.")
@option(
    "--pair-annot",
    multiple=True,
    metavar="FILE",
    help="A .pannot_mat.npz, or a table with SNP1, SNP2 and WEIGHT; may be repeated.",
)
@option(
    "--crowding",
    is_flag=True,
    help="Add the proximity terms, with terms that keep their xi from being underestimated.",
)
@option(
    "--interaction-window",
    multiple=True,
    metavar="SNPS|10kb|0.1cM",
    help="Interaction scores over this much on each side; may be repeated, or a list with commas. "
    "Default: 5,10,25,50.",
)
@option(
    "--interaction-by",
    multiple=True,
    metavar="TERM",
    help="Also score interactions with the partners in this annotation; may be repeated.",
)
@option(
    "--alpha",
    multiple=True,
    metavar="A|FROM:TO:STEP",
    help="Weight partners by (2p(1-p))^(1 + A). Default: -1. One value weights every score; "
    "several add the all-SNP and interaction scores at each.",
)
@option(
    "--products/--no-products",
    default=True,
    help="With pair terms, also store what --estimator products needs. Default: yes.",
)
@option(
    "--convention",
    metavar="standard|ldspec|ildsc",
    help="Whose definitions to follow. Default: standard.",
)
@section("The baseline-sp model")
@option("--annot-dir", metavar="FOLDER", help="The annotation files of baseline-sp.")
@option(
    "--min-pairs",
    type=int,
    metavar="N",
    help="Give baseline-sp the functional pair classes with at least N ordered pairs. Default: "
    "the paper's classes.",
)
@option(
    "--skip-missing", is_flag=True, help="Score the terms of baseline-sp whose files are there."
)
@section("People and SNPs")
@option("--keep", metavar="FILE", help="Use only these people.")
@option(
    "--covariates",
    metavar="FILE",
    help="Adjust LD for the GWAS's covariates, such as PCs: a .eigenvec, .cov or other table.",
)
@options.extract
@options.maf
@option(
    "--regression-snps",
    metavar="FILE",
    shell_complete=references("snps"),
    help="Keep scores only for these SNPs.",
)
@option(
    "--like",
    metavar="SCORES",
    shell_complete=references("scores"),
    help="Take the SNPs and settings of scores to be fitted beside.",
)
@option(
    "--genetic-map", metavar="FILE", shell_complete=references("map"), help="Take cM from this map."
)
@option("--trust-map", is_flag=True, help="Use a map that seems to be cut short or in Morgans.")
@section("LD files in place of genotypes")
@option(
    "--frq",
    metavar="FILE",
    shell_complete=references("frq"),
    help="Allele frequencies, for LD files.",
)
@option("--n-samples", type=int, metavar="N", help="The people behind LD files. Default: 337,545.")
@section("Running")
@option("--dry-run", is_flag=True, help="Print the predicted time, memory and disk; write nothing.")
@option(
    "--memory",
    metavar="SIZE",
    help="The most to use, such as 8GB. Default: most of what the job or the machine allows.",
)
@option(
    "--device",
    default="cpu",
    metavar="cpu|cuda|cuda:N",
    help="Compute on the CPU, the default, or on a GPU through PyTorch.",
)
@option(
    "--shard",
    metavar="I/N",
    help="Compute only the share of array job I of N, from 1. Then run once without it.",
)
@options.scheduler
@options.threads
def score(**arguments: Any) -> None:
    """Compute a panel's scores, once, for any number of fits.

    PANEL is a .bed, .pgen, .vcf.gz, .bcf or .bgen file, or a folder of PolyFun's LD files. In any
    path, @ stands for the chromosome. A run that was stopped resumes with the same command.
    """
    if arguments["dry_run"]:
        terminal.show(str(ldscope.score(**arguments)))
        return
    interrupts.advise("The same command resumes, and keeps any finished shards.")
    if (store := ldscope.score(**arguments)) is not None:
        show_new_store(store, arguments["out"])
