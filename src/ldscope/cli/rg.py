"""The command `rg`."""

from typing import TYPE_CHECKING, Any

import click
from click import option

import ldscope
from ldscope.cli.fitting import MOST_ROWS, Numbers, fit_and_show, local_fit_options, print_table

if TYPE_CHECKING:
    from ldscope.methods.result import FitResult


def _per_trait(name: str, purpose: str) -> Any:
    return option(name, type=Numbers(), metavar="X[,X...]", help=purpose)


@click.command(no_args_is_help=True)
@local_fit_options
@option("--against", metavar="TRAIT", help="Pair only this trait with the others. Default: all.")
@_per_trait("--intercept-h2", "Fix the intercept of each trait's h2.")
@_per_trait("--intercept-gencov", "Fix the intercept of each trait's pairs: 0 if none overlap.")
@_per_trait("--sample-prevalence", "Each GWAS's share of cases.")
@_per_trait("--population-prevalence", "Each trait's prevalence, for the liability scale.")
@option("--two-step", type=float, metavar="X", help="Take intercepts from chi-squares below X.")
@option("--chisq-max", type=float, metavar="X", help="Keep the SNPs with |z1 z2| below X.")
@option("--all-snps", is_flag=True, help="Sum h2 over all SNPs, not those with MAF above 5%.")
@option("--interactions", is_flag=True, help="Also fit the cross-trait interaction coefficient.")
@option("--unadjusted", is_flag=True, help="Fit that with no guard against MAF.")
def rg(**arguments: Any) -> None:
    """Estimate genetic correlations, by cross-trait LD score regression.

    SUMSTATS are two or more GWAS files, one a trait. An option with X[,X...] takes one value for
    all traits, or one for each with NA for none.
    """
    fit_and_show(ldscope.rg, arguments, _show)


def _show(result: "FitResult") -> None:
    if len(result.summary) <= MOST_ROWS:
        print_table(result.summary, ["trait", "n_snps", "h2", "scale", "intercept"])
    pairs = result.rg.with_columns(result.rg["diagnosis"].fill_null(""))
    if len(pairs) > MOST_ROWS:
        click.echo(f"The {MOST_ROWS} most significant of {len(pairs):,} pairs:")
        pairs = pairs.sort(-pairs["rg_z"].abs(), nulls_last=True).head(MOST_ROWS)
    print_table(pairs, ["trait1", "trait2", "n_snps", "rg", "rg_p", "intercept", "diagnosis"])
    if (table := result.tables.get("rg_interactions")) is not None:
        if len(table) > MOST_ROWS:
            click.echo(f"The {MOST_ROWS} most significant of {len(table):,} interaction tests:")
            table = table.sort("theta_p", nulls_last=True).head(MOST_ROWS)
        print_table(table, ["trait1", "trait2", "window", "test", "theta", "theta_p", "tagged"])
