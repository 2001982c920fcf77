"""Options that several commands share."""

import os
from typing import Any

import click
from click import option

from ldscope.cli.candidates import references


class Numbers(click.ParamType):
    """Numbers with commas between. NA, or nothing, stands for no number."""

    name = "numbers"

    def convert(self, value: str, param: Any, ctx: Any) -> list[float | None]:
        cells = [cell.strip() for cell in value.split(",")]
        return [
            None if cell.upper() in ("", "NA") else click.FLOAT(cell, param, ctx) for cell in cells
        ]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Leave the options that were not given to the function's own defaults."""
    return {name: value for name, value in arguments.items() if value is not None}


def _size_thread_pools(
    context: click.Context, option: click.Parameter, threads: int | None
) -> int | None:
    """Libraries size their pools when imported, which is after the options are parsed."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")  # idle threads sleep rather than spin
    if threads is not None:
        for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ[variable] = str(threads)
    return threads


def _by_field(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        field, equals, name = pair.partition("=")
        if not (field and equals):
            raise click.BadParameter(f"write {pair!r} as FIELD=NAME, such as A1=tested_allele.")
        if columns.setdefault(field.upper(), name) != name:
            raise click.BadParameter(f"{field} is given twice. Keep one.")
    return columns


threads = option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    callback=_size_thread_pools,
    help="Cores to use. Default: all that this process may use.",
)
scheduler = option(
    "--scheduler",
    metavar="ADDRESS",
    help="Spread the work over the workers of this Dask scheduler. Default: work in this process.",
)
report = option(
    "--no-report",
    "report",
    flag_value=False,
    default=True,
    help="Skip report.html, and the time that its figures take.",
)
weights = option(
    "--weights",
    metavar="PREFIX",
    shell_complete=references("weights"),
    help="LD scores over the regression SNPs, as for ldsc's --w-ld. A store and a single score "
    "have their own.",
)
frq = option(
    "--frq",
    metavar="PREFIX",
    shell_complete=references("frq"),
    help="Allele frequencies of published scores' panel, as for ldsc's --frqfile.",
)
ancestral = option(
    "--ancestral",
    metavar="FILE",
    shell_complete=references("ancestral"),
    help="Ancestral alleles, for pair terms: FASTA or a table.",
)
derived = option("--derived", metavar="alt|minor", help="Or say which allele is the derived one.")
extract = option(
    "--extract", metavar="FILE", shell_complete=references("snps"), help="Use only these SNPs."
)
maf = option("--maf", type=float, metavar="X", help="Use only SNPs with MAF above X.")
gwas = (
    option("--n", type=float, metavar="N", help="One sample size for every SNP."),
    option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=NAME",
        callback=_by_field,
        help="The GWAS column to use for a field, such as A1=tested (the effect allele), A2, SNP, "
        "CHR, BP, Z, BETA, OR, SE, P, LOG10P, N, FREQ or INFO. FIELD= ignores the field. "
        "Repeatable.",
    ),
    option("--info-min", type=float, metavar="X", help="Least imputation quality. Default: 0.6."),
    option("--maf-min", type=float, metavar="X", help="Least MAF in the GWAS. Default: 0.001."),
    option("--n-min", type=float, metavar="N", help="Least sample size. Default: 0."),
)
