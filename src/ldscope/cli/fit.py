"""The commands `h2`, `pairs`, `interactions` and `fit`."""

from typing import Any

import click
from click import option

import ldscope
from ldscope.cli.estimates import show_result
from ldscope.cli.fitting import fit_and_show, fit_options
from ldscope.cli.help import command
from ldscope.cli.options import Numbers

_crowding = option(
    "--crowding/--no-crowding",
    default=True,
    help="Fit the store's crowding terms, if it has any. Default: yes.",
)


@command(
    examples="""
    # A downloaded GWAS, with published European scores
    ldscope h2 height.tsv.gz --scores ldsc-eur --out height-h2
    # Enrichment in the annotations of the baseline-LD model
    ldscope h2 height.tsv.gz --scores baseline-ld-eur --out height-enrichment
    # A disease, on the liability scale
    ldscope h2 t2d.tsv.gz --scores ldsc-eur --pop-prev 0.1 --out t2d-h2
    # All the traits of your cohort
    ldscope h2 gwas/*.gz --scores scores --out h2
    """
)
@fit_options(
    "Heritability",
    option(
        "--intercept",
        "--intercept-h2",
        type=Numbers(),
        metavar="A",
        help="Fix the intercept: one value, or one a trait with commas between (NA for free).",
    ),
    option("--no-intercept", is_flag=True, help="Fix the intercept at 1."),
    option(
        "--two-step",
        type=float,
        metavar="CHI2",
        help="With one score, the intercept uses chi-squares below this. Default: 30, or more "
        "for a very strong signal. 0: none.",
    ),
    option(
        "--chisq-max",
        type=float,
        metavar="CHI2",
        help="Keep chi-squares below this. Default: all with one score, else max(80, N/1000).",
    ),
    option(
        "--population-prevalence",
        "--pop-prev",
        type=Numbers(),
        metavar="K",
        help="Add h2 on the liability scale: one value, or one a trait (NA if quantitative).",
    ),
    option(
        "--sample-prevalence",
        "--samp-prev",
        type=Numbers(),
        metavar="P",
        help="The share of cases. Default: 0.5 for an effective N, or else from the file's counts.",
    ),
    option(
        "--all-snps",
        "--not-M-5-50",
        "all_snps",
        is_flag=True,
        help="Sum h2 and enrichment over all SNPs, not only those with MAF above 5%.",
    ),
    option(
        "--m", "--M", "m", type=Numbers(), metavar="M", help="The number of SNPs behind each score."
    ),
)
def h2(no_intercept: bool, **arguments: Any) -> None:
    """Estimate heritability and enrichment, by LD score regression.

    SUMSTATS are GWAS files, one a trait.
    """
    if no_intercept:
        if arguments["intercept"] is not None:
            raise click.UsageError("Give --intercept or --no-intercept, not both.")
        arguments["intercept"] = 1
    fit_and_show(ldscope.h2, arguments, show_result)


@command(
    examples="""
    ldscope pairs gwas/*.gz --scores scores --out pairs
    # The scores are from the GWAS's own people, though fewer of them
    ldscope pairs height.tsv.gz --scores scores --ld in-sample --out pairs
    """
)
@fit_options(
    "Pair terms",
    option(
        "--submodel",
        type=click.Choice(["baseline", "proximity", "gene", "functional", "all"]),
        help="Fit only this group of pair terms, or none for baseline. Default: all.",
    ),
    _crowding,
    option(
        "--estimator",
        type=click.Choice(["chi2", "products"]),
        help="chi2 is the paper's. products also uses products of nearby z-scores, and is more "
        "precise. Default: products wherever it is valid.",
    ),
    option(
        "--format",
        type=click.Choice(["table", "ldspec"]),
        help="ldspec also writes that program's TRAIT.tau.tsv and TRAIT.omega.tsv.",
    ),
)
def pairs(**arguments: Any) -> None:
    """Estimate how the effects of SNP pairs correlate (LDSPEC).

    SUMSTATS are GWAS files, one a trait. The scores need pair terms, and are best made from the
    GWAS's own people: with an external panel of under 3,000, biased estimates are withheld.
    """
    fit_and_show(ldscope.pairs, arguments, show_result)


@command(
    examples="""
    ldscope interactions gwas/*.gz --scores scores --out interactions
    # The i-LDSC paper's test
    ldscope interactions height.tsv.gz --scores scores --unadjusted --out paper
    """
)
@fit_options(
    "Interactions",
    option(
        "--unadjusted",
        is_flag=True,
        help="Fit the paper's two scores alone, with no guard against MAF.",
    ),
    option(
        "--alpha",
        metavar="A|estimate",
        help="Weight partners by (2p(1-p))^(1+A), or by each trait's estimate. Default: as scored.",
    ),
)
def interactions(alpha: str | None, **arguments: Any) -> None:
    """Test for tagged non-additive signal (i-LDSC).

    SUMSTATS are GWAS files, one a trait. The test is adjusted for MAF.
    """
    try:
        arguments["alpha"] = None if alpha is None else float(alpha)
    except ValueError:
        arguments["alpha"] = str(alpha).lower()
    fit_and_show(ldscope.interactions, arguments, show_result)


@command(
    examples="""
    ldscope fit gwas/*.gz --scores scores --out joint
    ldscope fit height.tsv.gz --scores scores --terms int:25 --out joint-25
    """
)
@fit_options(
    "Pair terms",
    _crowding,
)
def fit(**arguments: Any) -> None:
    """Fit single-SNP, pair and interaction terms together.

    SUMSTATS are GWAS files, one a trait. The estimator is chi2, and the window is 50 SNPs unless
    --terms names others.
    """
    fit_and_show(ldscope.fit, arguments, show_result)
