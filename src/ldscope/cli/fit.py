"""The commands `h2`, `pairs`, `interactions` and `fit`."""

from typing import TYPE_CHECKING, Any

import click

import ldscope
from ldscope.cli.fitting import MOST_ROWS, Numbers, fit_and_show, fit_options, print_table

if TYPE_CHECKING:
    from ldscope.methods.result import FitResult

_crowding = click.option(
    "--crowding/--no-crowding",
    default=True,
    help="Fit the store's crowding terms, if it has any. Default: yes.",
)


@click.command(no_args_is_help=True)
@fit_options
@click.option(
    "--intercept",
    "--intercept-h2",
    type=Numbers(),
    metavar="A",
    help="Fix the intercept: one value, or one a trait with commas between (NA leaves it free).",
)
@click.option("--no-intercept", is_flag=True, help="Fix the intercept at 1.")
@click.option(
    "--two-step",
    type=float,
    metavar="CHI2",
    help="With one score, the intercept uses chi-squares below this. Default: 30, or more for a "
    "very strong signal. 0: none.",
)
@click.option(
    "--chisq-max",
    type=float,
    metavar="CHI2",
    help="Keep chi-squares below this. Default: all with one score, else max(80, N/1000).",
)
@click.option(
    "--population-prevalence",
    "--pop-prev",
    type=Numbers(),
    metavar="K",
    help="Add h2 on the liability scale: one value, or one a trait (NA for a quantitative one).",
)
@click.option(
    "--sample-prevalence",
    "--samp-prev",
    type=Numbers(),
    metavar="P",
    help="The share of cases. Default: 0.5 for an effective N, or else from the file's counts.",
)
@click.option(
    "--all-snps",
    "--not-M-5-50",
    "all_snps",
    is_flag=True,
    help="Sum h2 and enrichment over all SNPs, not only those with MAF above 5%.",
)
@click.option(
    "--m", "--M", "m", type=Numbers(), metavar="M", help="The number of SNPs behind each score."
)
def h2(no_intercept: bool, **arguments: Any) -> None:
    """Estimate heritability and enrichment, by LD score regression.

    SUMSTATS are GWAS files, one a trait.
    """
    if no_intercept:
        if arguments["intercept"] is not None:
            raise click.UsageError("Give --intercept or --no-intercept, not both.")
        arguments["intercept"] = 1
    fit_and_show(ldscope.h2, arguments, _show)


@click.command(no_args_is_help=True)
@fit_options
@click.option(
    "--submodel",
    type=click.Choice(["baseline", "proximity", "gene", "functional", "all"]),
    help="Fit only this group of pair terms, or none for baseline. Default: all.",
)
@_crowding
@click.option(
    "--estimator",
    type=click.Choice(["chi2", "products"]),
    help="chi2 is the paper's. products also uses products of nearby z-scores, and is more "
    "precise. Default: products wherever it is valid.",
)
@click.option(
    "--format",
    type=click.Choice(["table", "ldspec"]),
    help="ldspec also writes that program's TRAIT.tau.tsv and TRAIT.omega.tsv.",
)
def pairs(**arguments: Any) -> None:
    """Estimate how the effects of SNP pairs correlate (LDSPEC).

    SUMSTATS are GWAS files, one a trait.
    """
    fit_and_show(ldscope.pairs, arguments, _show)


@click.command(no_args_is_help=True)
@fit_options
@click.option(
    "--unadjusted",
    is_flag=True,
    help="Fit the paper's two scores alone, with no guard against MAF.",
)
@click.option(
    "--alpha",
    metavar="A|estimate",
    help="Weight partners by (2p(1-p))^(1+A), or by each trait's estimate. Default: as scored.",
)
def interactions(alpha: str | None, **arguments: Any) -> None:
    """Test for tagged non-additive signal (i-LDSC), adjusted for MAF.

    SUMSTATS are GWAS files, one a trait.
    """
    try:
        arguments["alpha"] = None if alpha is None else float(alpha)
    except ValueError:
        arguments["alpha"] = str(alpha).lower()
    fit_and_show(ldscope.interactions, arguments, _show)


@click.command(no_args_is_help=True)
@fit_options
@_crowding
def fit(**arguments: Any) -> None:
    """Fit single-SNP, pair and interaction terms together, by the chi2 estimator.

    SUMSTATS are GWAS files, one a trait. The window is 50 SNPs, unless --terms names others.
    """
    fit_and_show(ldscope.fit, arguments, _show)


def _show(result: "FitResult") -> None:
    """Print the totals, and the analysis's own table if it is short."""
    if "scv" in result.summary:
        totals, key = ["h2", "scv", "shrinkage"], "h2 and scv sum over all SNPs, common or not."
    elif result.record["counted_snps"] == "all":
        totals, key = ["h2"], "h2 sums over all SNPs, common or not."
    else:
        totals, key = ["h2", "h2_all"], "h2 sums over SNPs with MAF above 5%, and h2_all over all."
    totals += ["h2_liability"] * ("h2_liability" in result.summary)
    click.echo(f"{key}\n")
    how = ["ld"] + ["estimator"] * ("estimator" in result.summary)
    print_table(result.summary, ["trait", "n_snps", *totals, "intercept", "ratio", *how])
    if "interactions" in result.tables:
        _show_interactions(result)
        return
    if "pair_terms" in result.tables:
        table, columns = result.pair_terms, ["term", "n_pairs", "xi", "xi_p"]
    else:
        table, columns = result.snp_terms, ["term", "h2", "h2_all", "enrichment", "enrichment_p"]
        columns = [name for name in columns if name in table]
        if len(table) == len(result.summary):
            return
    if len(table) <= MOST_ROWS:
        print_table(table, ["trait", *columns])


def _show_interactions(result: "FitResult") -> None:
    if result.summary["alpha_low"].count():
        print_table(result.summary, ["trait", "alpha", "alpha_low", "alpha_high", "alpha_fitted"])
    click.echo(
        f"The test is {result.record['test']}. tagged is the variance that theta stands for, and "
        "change is the total's\nrise over a fit without theta.\n"
    )
    shown = {
        "interactions": ["window", "theta", "theta_p", "tagged", "change", "weight"],
        "partner_terms": ["window", "partners", "theta", "theta_p", "with_base", "tagged"],
        "comparison": ["quantity", "term", "apart", "apart_p", "joint", "joint_p"],
    }
    for name, columns in shown.items():
        if name in result.tables and len(result.tables[name]) <= MOST_ROWS:
            print_table(result.tables[name], ["trait", *columns])
