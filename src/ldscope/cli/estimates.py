"""The estimates of any fit or of `meta`, on the screen.

The commands import this module before they parse their options, so it imports Polars late.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ldscope.cli import terminal
from ldscope.results.schema import MAIN, MINOR, TABLES, ResultColumn

if TYPE_CHECKING:
    import polars as pl

    from ldscope.api.result import Result

_MOST_ROWS = 20  # of a longer table, only a few rows are printed
_FEW_ROWS = 10


def show_result(result: "Result") -> None:
    """Print the totals and then, unless the traits alone fill a screen, the analysis's tables."""
    tables = result.tables
    if result.record["analysis"] == "meta":
        _show_pooled(result)
    elif "celltypes" in tables:
        terminal.show("P is one-sided, and fdr is over each trait's terms.\n")
        _show_table(result, "celltypes")
    elif "rg" in tables:
        if not _is_too_long(result.summary):
            _show_summary(result)
        _show_table(result, "rg")
        _show_table(result, "rg_interactions")
    else:
        _show_summary(result)
        if not _is_too_long(result.summary):
            _show_terms(result)


def _show_summary(result: "Result") -> None:
    summary, record = result.summary, result.record
    if "withheld" in summary and summary["withheld"].all():
        return
    if "scv" in summary and summary["scv"].count():
        key, hidden = "h2 and scv sum over all SNPs, common or not.", ["h2_all"]
    elif record.get("counted_snps") == "all" or record["options"].get("all_snps"):
        key, hidden = "h2 sums over all SNPs, common or not.", ["h2_all"]
    else:
        key, hidden = "h2 sums over SNPs with MAF above 5%; h2_all over all.", []
    for name, sentence in (("ld", " LD is {}."), ("estimator", " The estimator is {}.")):
        if name in summary and summary[name].n_unique() == 1 and summary[name][0]:
            key += sentence.format(summary[name][0])
            hidden.append(name)
    terminal.show_prose(f"{key}\n")
    _show_table(result, "summary", hidden)


def _show_terms(result: "Result") -> None:
    if "interactions" in result.tables:
        if result.summary["alpha"].count():
            names = ("trait", "alpha", "alpha_low", "alpha_high", "alpha_fitted")
            _print(result.summary, [ResultColumn(name, shown=MAIN, digits=2) for name in names])
        terminal.show_prose(
            f"The test is {result.record['test']}. tagged is the variance that theta stands for, "
            "and change is the total's rise over a fit without theta.\n"
        )
        for name in ("interactions", "partner_terms", "comparison"):
            _show_table(result, name)
    elif "pair_terms" in result.tables:
        table = result.pair_terms
        if table["cov"].count():  # where xi is blank, the covariance is the estimate
            needs_cov = table["xi"].count() < table["cov"].count()
            _show_table(result, "pair_terms", [] if needs_cov else ["cov"])
    elif len(result.snp_terms) > len(result.summary):
        _show_table(result, "snp_terms")


def _show_table(result: "Result", name: str, hidden: Sequence[str] = ()) -> None:
    from ldscope.results.cells import shown_columns

    if name not in result.tables:
        return
    declared, table = TABLES[result.record["analysis"]][name], result.tables[name]
    if name != "summary" and len(result.record["traits"]) == 1:
        hidden = [*hidden, "trait"]
    columns = [c for c in shown_columns(declared, table, MINOR) if c.name not in hidden]
    _print(table, columns, declared.p)


def _show_pooled(result: "Result") -> None:
    """Each table of terms shows its tested quantity, with a star where that is significant."""
    _show_table(result, "summary")
    names: list[str] = [name for name in ("pair_terms", "interactions") if name in result.tables]
    for name in names or ["snp_terms"]:
        declared = TABLES["meta"][name]
        quantity = declared.p.removesuffix("_p")
        if len(table := result.tables[name].drop_nulls(quantity)):
            stars = table[f"{quantity}_significant"].replace_strict({True: "*"}, default="")
            rule = f"P < 0.05/{table[f'{quantity}_tests'][0]}"
            shown = (table.columns[0], quantity, declared.p, rule)
            columns = [ResultColumn(column, shown=MAIN) for column in shown]
            _print(table.with_columns(stars.alias(rule)), columns, declared.p)


def _is_too_long(table: "pl.DataFrame") -> bool:
    return len(table) > _MOST_ROWS and not terminal.is_verbose()


def _print(table: "pl.DataFrame", columns: Sequence[ResultColumn], p: str = "") -> None:
    """A long table is cut to its first rows, or to those with the smallest `p`."""
    from ldscope.cli.tables import print_columns
    from ldscope.results.cells import by_p, cells

    rows = table
    if _is_too_long(table):
        rows = (by_p(table, p) if p else table).head(_FEW_ROWS)
    texts = []
    for column in sorted(columns, key=lambda column: max(column.shown, MAIN)):
        name, values = column.name, cells(rows, column)
        if f"{name}_se" in rows:
            both = zip(values, cells(rows, ResultColumn(f"{name}_se")), rows[name], strict=True)
            values = [text if value is None else f"{text} ({se})" for text, se, value in both]
            name += " (se)"
        texts.append([name, *values])
    print_columns(texts, needed=sum(column.shown <= MAIN for column in columns))
    if len(rows) < len(table):
        order = f", with larger {p}" if p else ""
        terminal.show(f"... and {len(table) - len(rows):,} more rows{order}; --verbose prints all.")
    terminal.show()
