"""The estimates of `h2`, `pairs`, `interactions` and `fit`, on the screen."""

from typing import TYPE_CHECKING

from ldscope.cli import terminal
from ldscope.cli.tables import MOST_ROWS, print_table

if TYPE_CHECKING:
    from ldscope.api.result import Result


def show_estimates(result: "Result") -> None:
    """The totals and then, unless the traits alone fill a screen, the analysis's own tables."""
    _show_totals(result)
    if len(result.summary) > MOST_ROWS and not terminal.is_verbose():
        return
    trait = ["trait"] * (len(result.summary) > 1)
    if "interactions" in result.tables:
        _show_interactions(result, trait)
    elif "pair_terms" in result.tables:
        _show_pairs(result, trait)
    elif len(table := result.snp_terms) > len(result.summary):
        columns = [*trait, "term", "h2", "h2_all", "enrichment", "enrichment_p"]
        print_table(table, [name for name in columns if name in table], rank_by="enrichment_p")


def _show_totals(result: "Result") -> None:
    summary, spare = result.summary, ["n_snps", "ratio"]
    if "scv" in summary:
        totals, key = ["h2", "scv", "shrinkage"], "h2 and scv sum over all SNPs, common or not."
        spare.insert(0, "intercept")
    elif result.record["counted_snps"] == "all":
        totals, key = ["h2", "intercept"], "h2 sums over all SNPs, common or not."
    else:
        totals, key = ["h2", "intercept"], "h2 sums over SNPs with MAF above 5%; h2_all over all."
        spare.insert(0, "h2_all")
    totals[1:1] = ["h2_liability"] * ("h2_liability" in summary)
    for name, sentence in (("ld", " LD is {}."), ("estimator", " The estimator is {}.")):
        if name in summary and summary[name].n_unique() == 1:
            key += sentence.format(summary[name][0])
        elif name in summary:
            totals.append(name)
    if "withheld" in summary and summary["withheld"].all():
        return
    terminal.show_prose(f"{key}\n")
    print_table(summary, ["trait", *totals], spare=spare)


def _show_pairs(result: "Result", trait: list[str]) -> None:
    """Where xi is blank, the covariance is the estimate."""
    table = result.pair_terms
    withheld = table["withheld"].sum() if "withheld" in table else 0
    unclear = table["xi"].null_count() > withheld
    columns = ["xi"] * bool(table["xi"].count()) + ["cov"] * unclear
    if columns:
        print_table(table, [*trait, "term", *columns, "xi_p"], spare=["n_pairs"], rank_by="xi_p")


def _show_interactions(result: "Result", trait: list[str]) -> None:
    if result.summary["alpha"].count():
        print_table(result.summary, ["trait", "alpha", "alpha_low", "alpha_high", "alpha_fitted"])
    terminal.show_prose(
        f"The test is {result.record['test']}. tagged is the variance that theta stands for, and "
        "change is the total's rise over a fit without theta.\n"
    )
    shown = {
        "interactions": ("window theta theta_p tagged", "change weight", "theta_p"),
        "partner_terms": ("window partners theta theta_p", "with_base tagged", "theta_p"),
        "comparison": ("quantity term apart joint joint_p", "apart_p", "joint_p"),
    }
    for name, (columns, spare, p) in shown.items():
        if name in result.tables:
            table = result.tables[name]
            print_table(table, [*trait, *columns.split()], spare=spare.split(), rank_by=p)
