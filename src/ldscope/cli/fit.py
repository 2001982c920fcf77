"""The commands that read GWAS files: the fits and `munge`."""

from typing import Any

import click

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.help import command, section
from ldscope.errors import some
from ldscope.options import fits


def _fit_command(name: str, kind: type, title: str, text: str, examples: str) -> click.Command:
    """A command that fits, writes and prints. Its exit status is 1 if any trait failed."""

    @command(name, help=text, examples=examples)
    @options.flags(kind, title)
    def run(**arguments: Any) -> None:
        from ldscope.cli.tables import show_ending, show_result

        result = getattr(ldscope, name)(**options.given(arguments))
        terminal.note("")
        show_result(result)
        show_ending(result, arguments)
        if result.failures:
            _tell_failures(result.failures)
            raise SystemExit(1)

    return run


def _tell_failures(failures: dict[str, str]) -> None:
    causes: dict[str, list[str]] = {}
    for trait, message in failures.items():
        causes.setdefault(message.removeprefix(f"{trait}: "), []).append(trait)
    for cause, names in causes.items():
        terminal.tell(f"Error: {some(names)} {'are' if names[1:] else 'is'} left out: {cause}")


h2 = _fit_command(
    "h2",
    fits.H2Options,
    "Heritability",
    """Estimate heritability and enrichment, by LD score regression.

    SUMSTATS are GWAS files, one a trait.
    """,
    """
    # A downloaded GWAS, with published European scores
    ldscope h2 height.tsv.gz --scores ldsc-eur --out height-h2
    # Partitioned heritability, in the annotations of the baseline-LD model
    ldscope h2 height.tsv.gz --scores baseline-ld-eur --out height-enrichment
    # A disease, on the liability scale
    ldscope h2 t2d.tsv.gz --scores ldsc-eur --pop-prev 0.1 --out t2d-h2
    # Mixed downloads, each with its own N, columns and prevalence
    ldscope h2 --traits traits.tsv --scores ldsc-eur --out h2
    """,
)
rg = _fit_command(
    "rg",
    fits.RgOptions,
    "Genetic correlation",
    """Estimate genetic correlations between traits.

    SUMSTATS are two or more GWAS files, one a trait.
    """,
    """
    ldscope rg bmi.tsv.gz t2d.tsv.gz --scores ldsc-eur --out bmi-t2d
    # One trait with each of the others
    ldscope rg gwas/*.gz --against bmi --scores scores --out bmi-rg
    """,
)
celltypes = _fit_command(
    "celltypes",
    fits.CelltypeOptions,
    "Cell types",
    """Test cell types or tissues, each beside one baseline.

    SUMSTATS are GWAS files, one a trait. The first --scores is the baseline, and the others are the
    stores, prefixes or .ldcts files to test. --terms names the terms to test; with one --scores,
    its other terms are the baseline.
    """,
    """
    ldscope celltypes scz.tsv.gz --scores baseline-eur --ldcts tissues.ldcts --out tissues
    # The terms of your own store, each beside the baseline
    ldscope celltypes scz.tsv.gz --scores baseline-eur --scores neurons --out neurons-test
    """,
)
pairs = _fit_command(
    "pairs",
    fits.PairOptions,
    "Pair terms",
    """Estimate how the effects of SNP pairs correlate (LDSPEC).

    SUMSTATS are GWAS files, one a trait. The scores need pair terms, and are best made from the
    GWAS's own sample: with an external panel of under 3,000, biased estimates are withheld.
    """,
    """
    ldscope pairs gwas/*.gz --scores scores --out pairs
    # The scores are from the GWAS's own sample, though from only part of it
    ldscope pairs height.tsv.gz --scores scores --ld in-sample --out pairs
    """,
)
interactions = _fit_command(
    "interactions",
    fits.InteractionOptions,
    "Interactions",
    """Test for tagged non-additive signal (i-LDSC).

    SUMSTATS are GWAS files, one a trait. The test is adjusted for MAF.
    """,
    """
    ldscope interactions gwas/*.gz --scores scores --out interactions
    # The i-LDSC paper's test
    ldscope interactions height.tsv.gz --scores scores --unadjusted --out paper
    """,
)
fit = _fit_command(
    "fit",
    fits.JointOptions,
    "Pair terms",
    """Fit single-SNP, pair and interaction terms together.

    SUMSTATS are GWAS files, one a trait. The estimator is chi2, and the window is 50 SNPs unless
    --terms names others.
    """,
    """
    ldscope fit gwas/*.gz --scores scores --out joint
    ldscope fit height.tsv.gz --scores scores --terms int:25 --out joint-25
    """,
)


@command(
    examples="""
    ldscope munge height.tsv.gz --out height.sumstats.gz
    # A file with no sample size, and an effect allele under an unusual name
    ldscope munge bmi.txt --n 340000 --column A1=tested --out bmi.sumstats.gz
    """
)
@options.flags(fits.MungeOptions)
@section("Running", options.threads)
def munge(threads: int | None, **arguments: Any) -> None:
    """Write any GWAS file as SNP A1 A2 Z N, for other programs.

    ldscope's own fits need no munging: they read GWAS files as they were downloaded.
    """
    ldscope.munge(**options.given(arguments))
    terminal.note_time()
