"""The command `munge`."""

from typing import Any

from click import argument, option

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command, section


@command(
    examples="""
    ldscope munge height.tsv.gz --out height.sumstats.gz
    # A file with no sample size, and an effect allele under an unusual name
    ldscope munge bmi.txt --n 340000 --column A1=tested --out bmi.sumstats.gz
    """
)
@argument("sumstats", metavar="FILE")
@option("--out", required=True, metavar="FILE.sumstats.gz", help="The file to write.")
@option("--panel", metavar="FILE.bim|STORE", help="Keep its SNPs, with its IDs and alleles.")
@option("--drop-ambiguous", is_flag=True, help="Leave out A/T, C/G and indels, for ldsc's --rg.")
@section("Reading the GWAS", *options.gwas)
@section("Running", options.threads)
def munge(threads: int | None, **arguments: Any) -> None:
    """Write any GWAS file as SNP A1 A2 Z N, for other programs.

    ldscope's own fits need no munging: they read GWAS files as they were downloaded.
    """
    ldscope.munge(**options.given(arguments))
    terminal.note_time()
