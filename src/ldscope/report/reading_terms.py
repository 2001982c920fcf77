"""What a result's tests of terms, windows and pairs of traits say, allowing for their number."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ldscope.analyses.interactions.inference import AVERAGE
from ldscope.errors import counted
from ldscope.model.terms import BASE
from ldscope.report.parts import (
    continuous_terms,
    described,
    has_proximity,
    is_batch,
    is_external,
    is_one_sided,
    is_original,
    is_pooled,
    overall_windows,
    pair_table,
    tested,
)
from ldscope.report.remarks import diagnosed
from ldscope.report.text import Z95, estimate, names, own_estimate, p_value, short, sides
from ldscope.results.cells import by_p, count_bounded, has_values
from ldscope.results.result import FitResult, notices_in
from ldscope.thresholds import LEVEL, WIDEST_XI

_WEAK = {"weak_signal", "negative_h2"}


def _tally(rows: pl.DataFrame, what: str) -> str:
    """How many of the `tested` rows pass."""
    hits = int(rows["passes"].sum())
    if len(rows) == 1:
        return f"The one test of {what} {'passes' if hits else 'does not pass'} P < {LEVEL}."
    return (
        f"Of {len(rows):,} tests of {what}, {f'{hits:,}' if hits else 'none'} "
        f"{'pass' if hits > 1 else 'passes'} Bonferroni correction (P < {LEVEL / len(rows):.2g})."
    )


def _first(result: FitResult, rows: pl.DataFrame, p: str) -> tuple[dict[str, Any], str]:
    """The row with the smallest P, and the start of a sentence on it."""
    row = rows.row(0, named=True)
    where = f" in {short(row['trait'], 60)}" if is_batch(result) else ""
    lead = "The strongest evidence is for" if len(rows) > 1 else "That is"
    return row, f"{lead} {short(row['term'], 60)}{where} ({p_value(row, p)})"


def _is_weak(result: FitResult, row: dict[str, Any]) -> bool:
    found = notices_in(result.record["traits"].get(row.get("trait"), {}))
    return any(said.code in _WEAK for said in found)


def enrichment(result: FitResult) -> Iterator[str]:
    table = result.tables.get("snp_terms", pl.DataFrame())
    if "enrichment_p" not in table:
        return
    rows = tested(table.drop_nulls("enrichment"), "enrichment_p")
    if rows.is_empty():
        return
    yield _tally(rows, "enrichment")
    if not rows["passes"].any():
        yield "That does not show that heritability is evenly spread: see the intervals' width."
        return
    row, start = _first(result, rows, "enrichment_p")
    ratio = estimate(row["enrichment"], row["enrichment_se"])
    yield f"{start}: its per-SNP heritability is {ratio} times {_background(result, row['term'])}."
    if _is_weak(result, row):
        yield "The trait's heritability is weak, so do not rely on the size of that ratio."
    elif row["enrichment"] < 0:
        yield "No true ratio is negative, so read it as a depletion, or as misfit."
    if "pair_terms" in result.tables and is_original(result):
        yield "A term's heritability leaves out its SNPs' pairs with other SNPs, so compare"
        yield "scv_enrichment."
    yield "An enrichment can come from any feature that overlaps the term."


def _background(result: FitResult, term: str) -> str:
    """What a term's enrichment is relative to."""
    sizes = {one["name"]: one.get("background_size") for one in described(result, "snp_terms")}
    return "the average" if sizes.get(term) == sizes.get(BASE) else "that of its MAF class"


def continuous(result: FitResult) -> Iterator[str]:
    table = continuous_terms(result)
    if table.is_empty() or (rows := tested(table, "tau_star_p")).is_empty():
        return
    yield _tally(rows, "a continuous annotation beside all other terms")
    if rows["passes"].any():
        row, start = _first(result, rows, "tau_star_p")
        yield f"{start}: its standardised tau is {estimate(row['tau_star'], row['tau_star_se'])}."


def pairs(result: FitResult) -> Iterator[str]:
    if "pair_terms" not in result.tables:
        return
    rows = tested(result.pair_terms, "xi_p")
    if rows.is_empty():
        return
    yield _tally(rows, "correlated effects in a class of SNP pairs")
    if rows["passes"].any():
        row, start = _first(result, rows, "xi_p")
        yield f"{start}: {_correlation(row, 'xi', 'cov')}."
        yield "Such a correlation is a mean over the class, for derived alleles. Its sign is surer"
        yield "than its size, and interactions between SNPs can mimic it."
    elif is_pooled(result):
        yield "That does not show that effects are independent: see the intervals' width."
    else:
        yield "One trait seldom has the power, so that does not show that effects are independent."
        yield "To pool traits, run `ldscope meta`."
    if unbounded := len(rows) - count_bounded(rows, "xi"):
        yield f"For {unbounded:,} of the {len(rows):,}, the data do not bound xi, as its"
        yield "denominator cannot be told from 0: read cov there."
    if is_external(result):
        yield "The LD is external, and pair terms are sensitive to how it differs from the GWAS's."


def _correlation(row: dict[str, Any], ratio: str, numerator: str) -> str:
    value, se = row[ratio], row[f"{ratio}_se"]
    width = 2 * Z95 * (se or np.inf)
    if row.get(f"{ratio}_low") is not None:
        width = row[f"{ratio}_high"] - row[f"{ratio}_low"]
    if value is None or abs(value) > 1 or width > WIDEST_XI:
        sign = "negative" if (row[numerator] or 0) < 0 else "positive"
        return f"{numerator} is {sign}, but {ratio} is too noisy to give its size"
    return f"{ratio} is {own_estimate(row, ratio)}"


def excess(result: FitResult) -> Iterator[str]:
    if "pair_terms" not in result.tables or not has_proximity(result):
        return
    rows = tested(pair_table(result), "xi_excess_p")
    if rows.is_empty():
        return
    yield _tally(rows, "correlation beyond that of pairs with the same distance, MAF and LD sign")
    if rows["passes"].any():
        row, start = _first(result, rows, "xi_excess_p")
        yield f"{start}: {_correlation(row, 'xi_excess', 'cov_excess')}."


def interactions(result: FitResult) -> Iterator[str]:
    table = result.tables.get("interactions", result.tables.get("rg_interactions"))
    if table is None or (rows := tested(overall_windows(table), "theta_p")).is_empty():
        return
    row, shared = rows.row(0, named=True), "trait1" in rows
    hits = rows.filter("passes").drop_nulls("theta")["theta"]
    positive, negative = int((hits > 0).sum()), int((hits < 0).sum())
    if has_values(rows, "misfit_p"):  # which results of format 1 and pairs of traits lack
        negative = int(tested(rows, "misfit_p")["passes"].sum())
    what = f"The {'cross-trait ' if shared else ''}interaction coefficient, theta,"
    what += " relative to heritability and" if is_pooled(result) else ""
    over = "averaged over the windows" if row["window"] == AVERAGE else f"at window {row['window']}"
    if len(rows) > 1:
        among = counted(len(rows), "pair" if shared else "trait")
        yield f"{what} {over}, {sides(positive, negative, 0, among)}."
    elif row["theta"] is not None:
        allowing = ", allowing for their number" if row["window"] == AVERAGE else ""
        side = "one-sided " if is_one_sided(rows) else ""
        yield f"{what} {over}, is {own_estimate(row, 'theta')}, with"
        yield f"{side}{p_value(row, 'theta_p')}{allowing}."
    found = positive or (shared and negative)
    if row["test"] != "adjusted":
        yield f"This is the {row['test']} test, which additive effects that follow MAF or LD can"
        yield "pass or fail by themselves, so it is no evidence of interactions, nor against them."
    elif found:
        yield f"A {'clear' if shared else 'positive'} theta is tagged non-additive signal. It is"
        yield "no estimate of epistatic heritability, and additive effects that follow local LD"
        yield "can look the same."
    else:
        yield "No signal is found. The test has little power, so interactions are not ruled out."
    if negative and not shared:
        yield "No variance is negative, so a theta that is clearly below 0, as here, points to"
        yield "misfit of the additive model, not to interactions."


def correlations(result: FitResult) -> Iterator[str]:
    if "rg" not in result.tables or result.rg.is_empty():
        return
    table, rows = result.rg, tested(result.rg.drop_nulls("rg"), "rg_p")
    if len(rows):
        row = rows.row(0, named=True)
        pair = f"{short(row['trait1'], 60)} and {short(row['trait2'], 60)}"
        value = f"{estimate(row['rg'], row['rg_se'])}, with {p_value(row, 'rg_p')}"
        if len(table) == 1:
            yield f"The genetic correlation of {pair} is {value}."
        else:
            yield _tally(rows, "genetic correlation")
            if row["passes"]:
                yield f"The strongest evidence is for {pair}: rg is {value}."
        if row["passes"]:
            yield "A genetic correlation does not show that either trait causes the other."
        else:
            yield "That does not show that the traits are unrelated: see the intervals' width."
    if blank := len(table) - len(rows):
        yield f"rg has no test for {counted(blank, 'pair')}: see the warnings, and read the"
        yield "genetic covariance."
    found = diagnosed(result)
    for code, doubt in (("weak_signal", "rests on a weak h2"), ("rg_out_of_range", "is beyond ±1")):
        if code in found and (count := table["diagnosis"].str.contains(code).sum()):
            yield f"For {counted(int(count), 'pair')} it {doubt}, and is unstable."
    if len(table) == 1 and (row := table.row(0, named=True))["intercept_se"]:
        value, se = row["intercept"], row["intercept_se"]
        cause = ", which suggests sample overlap or stratification" if abs(value) > Z95 * se else ""
        yield f"The cross-trait intercept is {estimate(value, se)}{cause}."


def cell_types(result: FitResult) -> Iterator[str]:
    if "celltypes" not in result.tables:
        return
    rows = by_p(result.celltypes.drop_nulls("tau_p"), "tau_p")
    if rows.is_empty():
        yield "No annotation could be tested: see the warnings."
        return
    hits = rows.filter(pl.col("fdr") < LEVEL)
    within = " within their trait" if is_batch(result) else ""
    yield f"Of {counted(len(rows), 'test')} that an annotation adds heritability to the baseline,"
    yield f"{len(hits) or 'none'} {'pass' if len(hits) > 1 else 'passes'} a false discovery rate"
    yield f"of 5%{within}."
    if hits.is_empty():
        yield "That does not show that none matters: these tests need a strong signal."
        return
    row, start = _first(result, hits, "tau_p")
    yield f"{start}, by a one-sided test." if len(hits) == 1 or is_batch(result) else f"{start},"
    if len(hits) > 1 and not is_batch(result):
        yield f"then {names(hits['term'][1:].to_list())}."
    if _is_weak(result, row):
        yield "The trait's heritability is weak, so the order may be mostly noise."
    yield "Each annotation is tested alone, so related ones tend to pass together, and passing"
    yield "does not show that a cell type is causal."
