"""The command `munge`."""

from typing import Any

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command, section
from ldscope.options.fits import MungeOptions


@command(
    examples="""
    ldscope munge height.tsv.gz --out height.sumstats.gz
    # A file with no sample size, and an effect allele under an unusual name
    ldscope munge bmi.txt --n 340000 --column A1=tested --out bmi.sumstats.gz
    """
)
@options.flags(MungeOptions)
@section("Running", options.threads)
def munge(threads: int | None, **arguments: Any) -> None:
    """Write any GWAS file as SNP A1 A2 Z N, for other programs.

    ldscope's own fits need no munging: they read GWAS files as they were downloaded.
    """
    ldscope.munge(**options.given(arguments))
    terminal.note_time()
