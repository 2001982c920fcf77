"""The command `score`."""

from typing import Any

import ldscope
from ldscope.cli import interrupts, options, terminal
from ldscope.cli.help import command
from ldscope.cli.store import show_new_store
from ldscope.options.score import ScoreOptions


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
@options.flags(ScoreOptions)
def score(**arguments: Any) -> None:
    """Compute a reference panel's scores, once, for any number of fits.

    PANEL is a .bed, .pgen, .vcf.gz, .bcf or .bgen file, or a folder of PolyFun's LD files. In any
    path, @ stands for the chromosome. A run that was stopped resumes with the same command.
    """
    arguments = options.given(arguments)
    if arguments["dry_run"]:
        terminal.show(str(ldscope.score(**arguments)))
        return
    interrupts.advise("The same command resumes, and keeps any finished shards.")
    if (store := ldscope.score(**arguments)) is not None:
        show_new_store(store, arguments["out"])
