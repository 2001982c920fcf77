"""A result's tables and headline estimates, as the page shows them."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ldscope.errors import counted
from ldscope.report.parts import is_matrix, overall_windows, pair_table, trait_columns
from ldscope.report.text import interval, number, printable
from ldscope.results.result import FitResult

MOST_CELLS = 250_000  # of one table, in a page of one result
_BLANK, _WITHHELD = "NA", "withheld"


class _Layout(NamedTuple):
    title: str
    columns: str = ""  # the main ones, with + for an error and ? for a P value too; else all
    p: str = ""  # a table that is too long keeps the rows where this is smallest


_LAYOUTS = {
    "summary": _Layout(
        "Summary",
        "trait n_traits h2+ scale h2_liability+ scv+ shrinkage? intercept+ ratio+ mean_chi2 "
        "lambda_gc alpha n_snps",
    ),
    "snp_terms": _Layout(
        "Single-SNP terms",
        "trait term prop_snps h2+ enrichment? tau? tau_star+ scv_enrichment+ shrinkage+",
        "enrichment_p",
    ),
    "pair_terms": _Layout("SNP-pair terms", "trait term n_pairs xi? xi_excess? cov+ xi_n", "xi_p"),
    "xi_curve": _Layout("xi by distance", "trait maf_class ld_sign distance xi? cov+", "xi_p"),
    "interactions": _Layout(
        "Interaction windows",
        "trait window test theta? tagged+ h2_additive+ h2_ldsc+ weight",
        "theta_p",
    ),
    "partner_terms": _Layout("Interactions by the partner's annotation", p="theta_p"),
    "comparison": _Layout("Pair and interaction terms, apart and jointly", p="joint_p"),
    "rg": _Layout(
        "Genetic correlations", "trait1 trait2 rg? gencov+ intercept+ n_snps diagnosis", "rg_p"
    ),
    "rg_interactions": _Layout("Shared interactions", p="theta_p"),
    "celltypes": _Layout("Cell types", p="tau_p"),
    "controls": _Layout("Controls"),
    "heterogeneity": _Layout("Heterogeneity between traits", p="q_p"),
    "differences": _Layout("Differences between pair terms", p="difference_p"),
    "slopes": _Layout("Slopes"),
    "traits": _Layout("Traits"),
}
_MAIN = ("h2", "scv", "shrinkage", "intercept", "xi")  # shown even if withheld in every row
_MEANINGS = {
    "h2": "SNP heritability",
    "h2_liability": "heritability on the liability scale",
    "scv": "the sum of causal variances",
    "shrinkage": "h2 / scv",
    "ratio": "(intercept - 1) / (mean_chi2 - 1)",
    "lambda_gc": "median chi-square over 0.4549",
    "alpha": "how effect sizes follow MAF",
    "prop_snps": "the term's share of SNPs",
    "enrichment": "per-SNP heritability, over the average",
    "scv_enrichment": "the same for causal variance",
    "tau": "the term's coefficient, given the others",
    "tau_star": "standardised tau",
    "n_pairs": "ordered pairs",
    "xi": "the mean correlation of effects, whose P tests cov",
    "xi_excess": "xi beyond that of pairs with the same distance, MAF and LD sign",
    "xi_n": "traits pooled",
    "cov": "the summed covariance of effects",
    "theta": "the interaction coefficient",
    "tagged": "the variance that theta stands for, roughly",
    "h2_additive": "h2 beside theta",
    "h2_ldsc": "h2 without theta",
    "weight": "the window's share in the average",
    "gencov": "genetic covariance",
    "fdr": "the Benjamini-Hochberg rate within the trait",
    "q": "Cochran's Q",
}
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
class Column:
    name: str
    numeric: bool
    cells: list[str]
    heading: str  # SE or P, right after the estimate that it belongs to

    def packed(self) -> dict[str, object]:
        """For the page's script: numbers in one string, and each distinct text once."""
        if self.numeric:
            return {"numbers": " ".join(self.cells)}
        codes = {text: code for code, text in enumerate(dict.fromkeys(self.cells))}
        return {"labels": list(codes), "codes": [codes[text] for text in self.cells]}


@dataclass(frozen=True)
class Table:
    title: str
    file: str  # which has all its rows and columns, if any does
    columns: list[Column]
    trait_columns: list[int]
    n_rows: int  # that it holds
    n_left_out: int
    key: str

    def rows(self, most: int) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells[:most] for column in self.columns), strict=True))

    def packed(self) -> dict[str, object]:
        return {"columns": [c.packed() for c in self.columns], "traits": self.trait_columns}


class Headline(NamedTuple):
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


def result_table(result: FitResult, name: str, most_cells: int = MOST_CELLS) -> Table:
    """Its main columns, less those that are all blank, and an only trait's name."""
    rows = pair_table(result) if name == "pair_terms" else result.tables[name]
    layout = _LAYOUTS.get(name, _Layout(name))
    ends = {"+": ("", "_se"), "?": ("", "_se", "_p")}
    wanted = [c.rstrip("+?") + end for c in layout.columns.split() for end in ends.get(c[-1], [""])]
    withheld = "withheld" in rows and rows["withheld"].any()
    if name in ("rg", "celltypes"):  # they lead the page
        rows = rows.sort(layout.p, nulls_last=True, maintain_order=True)
    kept = [
        column
        for column in wanted or rows.columns
        if column in rows and (rows[column].count() or (withheld and column in _MAIN))
        if column != "trait" or name == "summary" or len(result.record["traits"]) > 1
    ]
    return make_table(layout.title, rows, f"{name}.tsv", kept, layout.p, most_cells)


def make_table(
    title: str,
    rows: pl.DataFrame,
    file: str = "",
    columns: list[str] | None = None,
    p: str = "",
    most_cells: int = MOST_CELLS,
) -> Table:
    columns, total = columns or rows.columns, len(rows)
    most = max(1, most_cells // len(columns))
    if total > most:
        rows = (rows.sort(p, nulls_last=True, maintain_order=True) if p in rows else rows)[:most]
    flags = rows["withheld"].to_list() if "withheld" in rows else [False] * len(rows)
    blanks = [_WITHHELD if flag else _BLANK for flag in flags]
    key = "; ".join(f"{name}: {_MEANINGS[name]}" for name in columns if name in _MEANINGS)
    return Table(
        title,
        file,
        [_column(rows.get_column(name), blanks, columns) for name in columns],
        [columns.index(name) for name in trait_columns(rows) if name in columns],
        len(rows),
        total - len(rows),
        key,
    )


def _column(values: pl.Series, blanks: list[str], beside: list[str]) -> Column:
    stem, _, end = values.name.rpartition("_")
    heading = end.upper() if end in ("se", "p") and stem in beside else values.name
    if values.dtype == pl.Boolean:
        values = values.replace_strict({True: "yes", False: "no"}, default=None)
    if not values.dtype.is_numeric():
        texts = {text: printable(text or "") for text in values.unique()}
        return Column(values.name, False, [texts[text] for text in values.to_list()], heading)
    rough = values.name.endswith(("_se", "_p")) or values.name == "fdr"
    form = "," if values.dtype.is_integer() else "#.2g" if rough else "#.3g"
    form = "#.4g" if values.name in ("intercept", "mean_chi2", "lambda_gc") else form
    both = zip(values.to_list(), blanks, strict=True)
    cells = [blank if x is None or x != x else format(x, form).rstrip(".") for x, blank in both]
    return Column(values.name, True, cells, heading)


def headlines(result: FitResult) -> list[Headline]:
    """The main estimates, if there is just one trait, one pair of traits or one pooled row."""
    lead = result.tables[lead_name(result)]
    if len(lead) != 1 or "celltypes" in result.tables:
        return []
    row = lead.row(0, named=True)
    labels = _HEADLINES | ({"intercept": "Cross-trait intercept"} if "rg" in row else {})
    found = [_headline(label, row, name) for name, label in labels.items() if name in row]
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
        return Headline(label, _WITHHELD if row.get("withheld") else _BLANK, "the reason is below")
    if se is None:
        return Headline(label, number(value), "fixed, or without a standard error")
    return Headline(label, number(value, se), interval(value, se))
