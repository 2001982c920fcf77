"""A result's tables and headline estimates, as the page shows them."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ldscope.errors import counted
from ldscope.report.parts import is_matrix, overall_windows, pair_table, trait_columns
from ldscope.report.text import own_interval, printable
from ldscope.results.cells import by_p, cells, has_values, is_shown, number, shown_columns
from ldscope.results.result import FitResult
from ldscope.results.schema import PAGE, TABLES, ResultColumn

MOST_CELLS = 250_000  # of one table, in a page of one result
_HEADINGS = {"se": "SE", "p": "P", "low": "95% low", "high": "95% high"}
_HEADLINES = {
    "rg": "Genetic correlation",
    "gencov": "Genetic covariance",
    "h2": "SNP heritability",
    "h2_liability": "Liability scale",
    "scv": "Sum of causal variances",
    "shrinkage": "Shrinkage",
    "intercept": "Intercept",
}


@dataclass(frozen=True)
class PageColumn:
    """A column of a table in the page, as text."""

    name: str
    numeric: bool
    cells: list[str]
    heading: str  # such as SE or P, right after the estimate that it belongs to

    def packed(self) -> dict[str, object]:
        """For the page's script: numbers in one string, and each distinct text once."""
        if self.numeric:
            return {"numbers": " ".join(self.cells)}
        codes = {text: code for code, text in enumerate(dict.fromkeys(self.cells))}
        return {"labels": list(codes), "codes": [codes[text] for text in self.cells]}


@dataclass(frozen=True)
class PageTable:
    """A table in the page."""

    title: str
    file: str  # which has all its rows and columns, if any does
    columns: list[PageColumn]
    trait_columns: list[int]
    n_rows: int  # that it holds
    n_left_out: int
    key: str

    def rows(self, most: int) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells[:most] for column in self.columns), strict=True))

    def packed(self) -> dict[str, object]:
        return {"columns": [c.packed() for c in self.columns], "traits": self.trait_columns}


class Headline(NamedTuple):
    """An estimate that the page shows in large type."""

    label: str
    value: str
    detail: str


def lead_name(result: FitResult) -> str:
    """The table that the analysis is run for."""
    return next(name for name in ("rg", "celltypes", "summary") if name in result.tables)


def shown_names(result: FitResult) -> list[str]:
    """The tables that have anything to show, less the matrices."""
    hidden = "withheld" in result.tables.get("snp_terms", ()) and result.snp_terms["withheld"].all()
    names = [name for name, rows in result.tables.items() if len(rows) and not is_matrix(name)]
    return [name for name in names if not (hidden and name == "snp_terms")]


def result_table(result: FitResult, name: str, most_cells: int = MOST_CELLS) -> PageTable:
    """One of a result's tables, with the columns that the schema puts in the page."""
    rows = pair_table(result) if name == "pair_terms" else result.tables[name]
    declared = TABLES[result.record["analysis"]][name]
    if name in ("rg", "celltypes"):  # they lead the page
        rows = by_p(rows, declared.p)
    if name != "summary" and len(result.record["traits"]) == 1:
        rows = rows.drop("trait", strict=False)
    columns = []
    for column in shown_columns(declared, rows, PAGE):
        columns += [column, ResultColumn(f"{column.name}_se")]
        if column.interval:
            columns += [ResultColumn(column.name + end, digits=2) for end in ("_low", "_high")]
        if column.name == "xi_p":
            columns.append(ResultColumn("xi_n", "traits pooled"))
    columns.append(ResultColumn("scale"))  # the summary of `rg` has it in result format 1
    columns = [column for column in columns if is_shown(rows, column.name)]
    return make_table(declared.title, rows, f"{name}.tsv", columns, declared.p, most_cells)


def make_table(
    title: str,
    rows: pl.DataFrame,
    file: str = "",
    columns: list[ResultColumn] | None = None,
    p: str = "",
    most_cells: int = MOST_CELLS,
) -> PageTable:
    """A table for the page: by default, of all columns that have values."""
    columns = columns or [ResultColumn(name) for name in rows.columns if has_values(rows, name)]
    names, total = [column.name for column in columns], len(rows)
    most = max(1, most_cells // len(columns))
    if total > most:
        rows = (by_p(rows, p) if p in rows else rows)[:most]
    return PageTable(
        title,
        file,
        [_column(rows, column, names) for column in columns],
        [names.index(name) for name in trait_columns(rows) if name in names],
        len(rows),
        total - len(rows),
        "; ".join(f"{column.name}: {column.meaning}" for column in columns if column.meaning),
    )


def _column(rows: pl.DataFrame, column: ResultColumn, beside: list[str]) -> PageColumn:
    stem, _, end = column.name.rpartition("_")
    heading = _HEADINGS.get(end, column.name) if stem in beside else column.name
    texts = list(map(printable, cells(rows, column)))
    return PageColumn(column.name, rows[column.name].dtype.is_numeric(), texts, heading)


def headlines(result: FitResult) -> list[Headline]:
    """The main estimates, if there is just one trait, one pair of traits or one pooled row."""
    lead = result.tables[lead_name(result)]
    if len(lead) != 1 or "celltypes" in result.tables:
        return []
    row = lead.row(0, named=True)
    labels = _HEADLINES | ({"intercept": "Cross-trait intercept"} if "rg" in row else {})
    shown = [n for n in labels if is_shown(lead, n) or (n in ("rg", "h2") and n in row)]
    found = [_headline(labels[name], row, name) for name in shown]
    if "interactions" in result.tables:
        window = overall_windows(result.interactions).row(-1, named=True)
        found.append(_headline(f"Theta, window {window['window']}", window, "theta"))
    if "mean_chi2" in row:
        detail = f"{counted(row['n_snps'], 'SNP')}; λGC {row['lambda_gc']:.3f}"
        found.append(Headline("Mean χ²", f"{row['mean_chi2']:.3f}", detail))
    return found


def _headline(label: str, row: dict, name: str) -> Headline:
    value, se = row[name], row[f"{name}_se"]
    if value is None:
        return Headline(label, "withheld" if row.get("withheld") else "NA", "the reason is below")
    if se is None:
        return Headline(label, number(value), "fixed, or without a standard error")
    return Headline(label, number(value, se), own_interval(row, name))
