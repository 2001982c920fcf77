"""The command `rg`."""

from typing import Any

from click import option

import ldscope
from ldscope.cli.estimates import show_result
from ldscope.cli.fitting import fit_and_show, fit_options
from ldscope.cli.help import command
from ldscope.cli.options import Numbers


def _per_trait(name: str, purpose: str) -> Any:
    return option(name, type=Numbers(), metavar="X[,X...]", help=purpose)


@command(
    examples="""
    ldscope rg bmi.tsv.gz t2d.tsv.gz --scores ldsc-eur --out bmi-t2d
    # One trait with each of the others
    ldscope rg gwas/*.gz --against bmi --scores scores --out bmi-rg
    """
)
@fit_options(
    "Genetic correlation",
    option(
        "--against", metavar="TRAIT", help="Pair only this trait with the others. Default: all."
    ),
    _per_trait("--intercept-h2", "Fix the intercept of each trait's h2."),
    _per_trait("--intercept-gencov", "Fix the intercept of each trait's pairs: 0 if none overlap."),
    _per_trait("--sample-prevalence", "Each GWAS's share of cases."),
    _per_trait("--population-prevalence", "Each trait's prevalence, for the liability scale."),
    option("--two-step", type=float, metavar="X", help="Take intercepts from chi-squares below X."),
    option("--chisq-max", type=float, metavar="X", help="Keep the SNPs with |z1 z2| below X."),
    option("--all-snps", is_flag=True, help="Sum h2 over all SNPs, not those with MAF above 5%."),
    option(
        "--interactions", is_flag=True, help="Also fit the cross-trait interaction coefficient."
    ),
    option("--unadjusted", is_flag=True, help="Fit that with no guard against MAF."),
    spreads=False,
)
def rg(**arguments: Any) -> None:
    """Estimate genetic correlations between traits.

    SUMSTATS are two or more GWAS files, one a trait. An option with X[,X...] takes one value for
    all traits, or one for each with NA for none.
    """
    fit_and_show(ldscope.rg, arguments, show_result)
