"""The figures that a result allows, by name. However large the result, each is of bounded size."""

from collections.abc import Callable, Iterator
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from ldscope.analyses.interactions.inference import AVERAGE
from ldscope.analyses.meta.classes import pair_classes
from ldscope.analyses.meta.traits import pair_terms
from ldscope.model.terms import BASE
from ldscope.report import forests, scatters
from ldscope.report.dots import MOST_TRAITS, Axis, by_trait, distinct, forest, rg_forest, rg_map
from ldscope.report.parts import (
    bonferroni,
    continuous_terms,
    has_proximity,
    is_batch,
    is_one_sided,
    is_pooled,
    pair_table,
)
from ldscope.report.style import styled, subject
from ldscope.report.text import short
from ldscope.results.cells import count_bounded, interval_ends
from ldscope.results.result import FitResult
from ldscope.thresholds import LEVEL

_MOST_CLASSES = {"xi": 16, "xi_excess": 40}  # of pairs, in the layout of the LDSPEC paper
_MOST_CURVES = 3
_TOTALS = {
    "h2": Axis("SNP heritability"),
    "intercept": Axis("Intercept", 1),
    "shrinkage": Axis("Shrinkage, h² / SCV", 1, 1.5),
}
_XI = {
    "xi": ("SNP-pair effect correlation", Axis("ξ", widest=1.5), "cov"),
    "xi_excess": ("Excess SNP-pair effect correlation", Axis("ξ*", widest=1.5), "cov_excess"),
}
ABOUT = {
    "rg": "How far the traits' SNP effects are shared, from -1 to 1.",
    "rg_forest": "The genetic correlations with their uncertainty.",
    "celltypes": "What each annotation adds to a SNP's heritability, beyond the baseline.",
    "h2": "Each trait's totals. Traits differ in their sample sizes, and so in their intervals.",
    "chi2": "A polygenic signal rises with the LD score, while confounding lifts all bins alike. "
    "Points that stray from the line in a pattern suggest misfit. The means are unweighted, while "
    "the fit favours low LD scores, and a few large loci can lift a bin.",
    "enrichment": "A term's per-SNP heritability, relative to the average, or with pair terms to "
    "that of its MAF class. The test is of the difference between SNPs inside and outside the "
    "term, so it can disagree with the interval.",
    "tau_star": "The relative change in per-SNP heritability for one standard deviation of a "
    "continuous annotation, given the other terms.",
    "xi": "The mean correlation between the effects of two SNPs' derived alleles, by distance, "
    "MAF and LD sign. Where the denominator cannot be told from 0, the interval is unbounded.",
    "xi_excess": "The correlation beyond that of pairs with the same distance, MAF and LD sign.",
    "cov": "The numerator of xi. It stays readable where xi is unbounded or noisy.",
    "xi_curve": "xi as a smooth function of the distance between the SNPs.",
    "xi_enrichment": "Whether the more enriched features have the stronger excess correlation.",
    "h2_scv": "Below the dashed line, the effects of linked SNPs partly cancel.",
    "windows": "The interaction coefficient, with one fit for each window of neighbours. The "
    "windows overlap, so they are not independent evidence.",
}

Chart = tuple[str, Callable[[], Figure]]


def chart_names(result: FitResult) -> list[str]:
    """The names that `draw_chart` takes, in the report's order."""
    return [name for name, _ in _charts(result)]


def draw_chart(result: FitResult, name: str) -> Figure:
    with styled():
        return dict(_charts(result))[name]()


def across_results(rows: pl.DataFrame) -> Figure:
    """The totals of several results' traits, from a table with `result` and `trait`."""
    rows = pl.concat(rows.partition_by("trait"))  # a trait's rows together
    labels = [f"{short(t, 26)} ({short(r, 16)})" for t, r in rows["trait", "result"].iter_rows()]
    with styled():
        return _totals(rows.with_columns(trait=distinct(labels)), "Totals across results")


def _charts(result: FitResult) -> Iterator[Chart]:
    tables = result.tables
    if "rg" in tables and result.rg["rg"].count():
        if "rg_matrix" in tables or result.rg["trait1"].n_unique() > 1:
            yield "rg", partial(rg_map, result.rg)
        yield "rg_forest", partial(rg_forest, result.rg)
    if "celltypes" in tables and result.celltypes["tau_p"].count():
        yield "celltypes", partial(_cell_types, result)
    totals = tables.get("traits" if is_pooled(result) else "summary")
    if totals is not None and totals["h2"].count() > 1:
        yield "h2", partial(_across_traits, result, totals)
    traits = result.record["traits"].items()
    if bins := {name: trait["chi2_bins"] for name, trait in traits if trait.get("chi2_bins")}:
        yield "chi2", partial(scatters.chi_square, bins)
    if "snp_terms" in tables:
        yield from _of_snp_terms(result)
    if "pair_terms" in tables:
        yield from _of_pair_terms(result)
    if "interactions" in tables and result.interactions["theta_p"].count():
        yield "windows", partial(_windows, result)


def _of_snp_terms(result: FitResult) -> Iterator[Chart]:
    rows = result.snp_terms.filter(pl.col("term") != BASE, pl.col("enrichment").is_not_null())
    if rows["enrichment_p"].count():
        contrast = "enrichment_contrast" in rows
        side = pl.col("enrichment_contrast") if contrast else pl.col("enrichment") - 1
        title, axis = "Heritability enrichment", Axis("Enrichment", 1)
        yield "enrichment", partial(_terms, result, title, axis, rows, "enrichment", side)
    if len(rows := continuous_terms(result)):
        title, side = "Continuous annotations", pl.col("tau_star")
        yield "tau_star", partial(_terms, result, title, Axis("τ*"), rows, "tau_star", side)


def _of_pair_terms(result: FitResult) -> Iterator[Chart]:
    table, terms = pair_table(result), [term for term in pair_terms(result) if term.basis is None]
    functional = {t.name for t in terms if t.group == "functional"} if has_proximity(result) else ()
    for quantity, (title, axis, numerator) in _XI.items():
        chosen = [t for t in terms if (t.name in functional) == (quantity == "xi_excess")]
        among = pl.col("term").is_in([term.name for term in chosen])
        if not table.filter(among)[quantity].count():
            continue
        misplaced = quantity == "xi" and any(term.group == "functional" for term in chosen)
        if is_batch(result) or misplaced or len(pair_classes(chosen)) > _MOST_CLASSES[quantity]:
            side = pl.col(numerator)
            yield quantity, partial(_terms, result, title, axis, table, quantity, side, among)
        elif quantity == "xi":
            yield quantity, partial(forests.proximity_and_genes, result, None)
        else:
            yield quantity, partial(forests.functional, result)
    rows = table.drop_nulls("cov")
    is_noisy = count_bounded(rows, "xi") < len(rows) or (rows["xi"].abs() > 1).any()
    if rows["cov_p"].count() and is_noisy:
        title, axis = "SNP-pair effect covariance", Axis(f"Summed covariance{_per_h2(result)}")
        yield "cov", partial(_terms, result, title, axis, rows, "cov", pl.col("cov"))
    if "xi_curve" in result.tables and result.xi_curve["xi"].count():
        yield "xi_curve", partial(forests.distance_curves, result.xi_curve, _MOST_CURVES)
    if is_pooled(result) and scatters.feature_points(result):
        yield "xi_enrichment", partial(scatters.on_enrichment, result)
    if is_pooled(result) and len(result.traits.drop_nulls(["h2", "scv"])) > 1:
        yield "h2_scv", partial(scatters.on_scv, result)


def _dots(table: pl.DataFrame, label: str, quantity: str, **more: pl.Expr | str) -> pl.DataFrame:
    """A table as `dots` takes it."""
    panel = pl.col("trait") if "trait" in table else pl.lit("")
    columns = {"passes": pl.lit(True), "panel": panel} | more
    low, high = interval_ends(table, quantity)
    return table.select(label=label, x=quantity, low=low, high=high, **columns)


def _per_h2(result: FitResult) -> str:
    return " / h²" if is_pooled(result) else ""


def _titled(title: str, result: FitResult) -> str:
    return title if is_batch(result) else f"{title} {subject(result)}"


def _terms(
    result: FitResult,
    title: str,
    axis: Axis,
    table: pl.DataFrame,
    quantity: str,
    side: pl.Expr,
    among: pl.Expr | None = None,
) -> Figure:
    """Draw the rows `among` a table's, corrected for all its tests, whose sign is `side`'s."""
    p = f"{quantity}_p"
    passes, rule = bonferroni(table[p])
    table = table if among is None else table.filter(among)
    rows = _dots(table, "term", quantity, p=pl.col(p), passes=passes, side=side)
    return by_trait(_titled(title, result), rule, axis, rows)


def _across_traits(result: FitResult, totals: pl.DataFrame) -> Figure:
    rows = totals.sort("h2", descending=True, nulls_last=True)
    if is_pooled(result):
        pooled = result.summary.with_columns(trait=pl.lit("Pooled mean"))
        rows = pl.concat([pooled, rows.filter("pooled")], how="diagonal")
    rows = rows.with_columns(trait=distinct(rows["trait"].to_list()))
    return _totals(rows, "Totals across traits")


def _totals(table: pl.DataFrame, title: str) -> Figure:
    caption = "Bars are 95% confidence intervals."
    if len(table) > MOST_TRAITS:
        caption += f" These are the first {MOST_TRAITS} of {len(table):,} rows."
    table = table.head(MOST_TRAITS)
    panels = {
        " " * place: (axis, _dots(table, "trait", name))
        for place, (name, axis) in enumerate(_TOTALS.items())
        if name in table and table[name].count()
    }
    return forest(title, caption, table["trait"].to_list(), panels)


def _cell_types(result: FitResult) -> Figure:
    passes = pl.col("fdr") < LEVEL
    rows = _dots(result.celltypes, "term", "tau", p="tau_p", passes=passes, side="tau")
    title, axis = _titled("Annotations beyond the baseline", result), Axis("τ")
    return by_trait(title, "a false discovery rate under 5%", axis, rows, "annotations")


def _windows(result: FitResult) -> Figure:
    """The average's P already allows for the windows, so the averages are a family of their own."""
    window, p = pl.col("window"), pl.col("theta_p")
    table = result.interactions.with_columns(
        passes=p < LEVEL / p.count().over(window == AVERAGE),
        window=window.str.replace(r"^(\d+)$", "${1} SNPs").str.replace(r"^(\d)", "±${1}"),
    )
    side = pl.lit(1) if is_one_sided(table) else pl.col("theta")
    more = {"p": p, "passes": pl.col("passes"), "side": side}
    title, rule = _titled("Interaction windows", result), "a test that passes Bonferroni correction"
    per_h2 = _per_h2(result)
    theta = _dots(table, "window", "theta", **more)
    if is_batch(result) or not table["tagged"].count():
        return by_trait(title, rule, Axis(f"θ{per_h2}"), theta, "windows")
    panels = {
        "": (Axis(f"θ{per_h2}"), theta),
        " ": (Axis(f"Tagged variance{per_h2}, roughly"), _dots(table, "window", "tagged", **more)),
    }
    kind = "one-sided 95% intervals, with no upper end" if is_one_sided(table) else "95% intervals"
    caption = f"Bars are {kind}. A filled point marks {rule}."
    return forest(title, caption, table["window"].to_list(), panels)
