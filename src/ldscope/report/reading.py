"""A plain reading of a result's estimates, which claims no more than they show.

Each topic's function yields sentences, or none if it does not apply. Those on the totals are here.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from ldscope.errors import counted
from ldscope.report import reading_terms as terms
from ldscope.report.parts import is_batch, is_external, is_pooled, tested
from ldscope.report.remarks import diagnosed
from ldscope.report.text import Z95, estimate, names, p_value, short, sides
from ldscope.results.cells import has_values, number
from ldscope.results.result import FitResult
from ldscope.thresholds import FEW_SNPS, GROSS_INTERCEPT, SLIGHT_INTERCEPT, USUAL_RATIO, WEAK_Z

_CAUSES = (
    "Stratification and relatedness raise it, but so do a reference panel whose LD differs from "
    "the GWAS's and a model that misfits, the more so in a large GWAS."
)


_GROSS = (
    "Rely on neither the GWAS's P values nor these estimates until you have checked its standard "
    "errors, its control of ancestry and relatedness, and the reference panel."
)


def _precision(result: FitResult) -> Iterator[str]:
    if "short_genome" in diagnosed(result):
        yield "The SNPs cover so little of the genome that the intervals here can be several"
        if "no_p_values" in diagnosed(result):
            yield "times too narrow. Where that is so, nothing is tested."
        else:
            yield "times too narrow, and the P values far too small."


def _withheld(result: FitResult) -> Iterator[str]:
    for reason, traits in list(diagnosed(result).get("withheld", {}).items())[:3]:
        yield f"{names(traits)}: {reason}" if len(result.record["traits"]) > 1 else reason


def _heritability(result: FitResult) -> Iterator[str]:
    if "summary" not in result.tables:
        return
    if is_batch(result):
        yield from _heritabilities(result)
        return
    row = result.summary.row(0, named=True)
    h2, se = row["h2"], row["h2_se"]
    if h2 is None:
        if row.get("h2_all") is not None:
            yield "Heritability over common SNPs is blank, as the reference panel has none."
            yield f"Over all its SNPs it is {estimate(row['h2_all'], row['h2_all_se'])}."
        return
    if is_pooled(result):
        yield f"Pooled over {counted(row['h2_n'], 'trait')}, mean SNP heritability is"
        yield f"{estimate(h2, se)}, on the observed scale. The interval is for the mean, and"
        yield "single traits can lie far outside it."
        if result.record["options"]["max_rg2"] is None and row["n_traits"] > 1:
            yield "All pooled intervals and tests take the traits to be independent."
        return
    beside = " beside the interaction term" if "interactions" in result.tables else ""
    yield f"SNP heritability{beside} is {estimate(h2, se)}, {_scope(result)}."
    if row.get("h2_liability") is not None:
        h2, se = row["h2_liability"], row["h2_liability_se"]
        yield f"On the liability scale it is {estimate(h2, se)}, if"
        yield f"{100 * row['population_prevalence']:.3g}% of the population are cases."
    yield from _doubts(h2, se)
    if "few_snps" in diagnosed(result):
        yield f"Only {row['n_snps']:,} SNPs were used, so this estimate is imprecise."


def _scope(result: FitResult) -> str:
    record = result.record
    every = record.get("counted_snps") == "all" or record["options"].get("all_snps")
    snps = "all the reference SNPs" if every else "the reference SNPs with MAF above 5%"
    scales = set(result.summary["scale"]) if "scale" in result.summary else {"observed"}
    return f"summed over {snps}, on the {' or '.join(sorted(scales))} scale"


def _doubts(h2: float, se: float | None) -> Iterator[str]:
    if h2 < 0:
        yield "No true heritability is negative:"
        if se and h2 + Z95 * se < 0:
            yield "so far below 0, it points to a wrong N, reference panel or fixed intercept."
        else:
            yield "this is what noise around a small one looks like."
        yield "Ratios to it, such as enrichment, mean nothing."
    elif h2 > 1:
        yield "No true heritability is above 1: check N, the reference panel and any"
        yield "fixed intercept."
    elif se and h2 < Z95 * se:
        yield "The interval includes 0, so these data do not show that the trait is heritable,"
        yield "and ratios to heritability are unstable."
    elif se and h2 < WEAK_Z * se:
        yield f"That is under {WEAK_Z} standard errors above 0, so ratios to it are unstable."


def _heritabilities(result: FitResult) -> Iterator[str]:
    rows = result.summary.drop_nulls("h2").sort("h2")
    if rows.is_empty():
        return
    low, high = (rows.row(end, named=True) for end in (0, -1))
    ends = [f"{estimate(r['h2'], r['h2_se'])} for {short(r['trait'], 60)}" for r in (low, high)]
    span = f"ranges from {ends[0]} to {ends[1]}" if len(rows) > 1 else f"is {ends[0]}"
    yield f"SNP heritability {span}, {_scope(result)}."
    if few := rows.filter(pl.col("n_snps") < FEW_SNPS)["trait"].to_list():
        yield f"For {names(few)} few SNPs were used, so the estimate is imprecise."
    if has_values(rows, "h2_liability"):
        yield "The table has the liability scale too."
    if blank := len(result.summary) - len(rows):
        yield f"It is blank for {counted(blank, 'trait')}."
    if weak := rows.filter(pl.col("h2") < WEAK_Z * pl.col("h2_se").fill_null(0))["trait"].to_list():
        yield f"It is under {WEAK_Z} standard errors above 0 for {len(weak):,} of"
        yield f"{counted(len(rows), 'trait')} ({names(weak)}), where ratios to it are unstable."
    if negative := rows.filter(pl.col("h2") < 0).height:
        yield f"It is negative for {negative:,}, which is noise or misfit: no true value can be."


def _intercept(result: FitResult) -> Iterator[str]:
    if "intercept" not in result.tables.get("summary", ()):
        return
    rows = result.summary.drop_nulls("intercept")
    if rows.is_empty():
        return
    if result.record["scores"]["convention"] == "ldspec":
        yield "Under the ldspec convention the scores keep their finite-panel bias, so the"
        yield "intercept need not be 1, and it is no test of confounding."
    elif is_batch(result):
        yield from _intercepts(rows)
    else:
        (record,) = result.record["traits"].values()
        is_fixed = record["options"]["intercept"] is not None
        yield from _one_intercept(rows.row(0, named=True), is_fixed)


def _one_intercept(row: dict[str, Any], fixed: bool) -> Iterator[str]:
    value, se, mean = row["intercept"], row["intercept_se"], f"{row['mean_chi2']:.3f}"
    if fixed:
        yield f"The intercept was fixed at {value:g}, so any confounding beyond that counts as"
        yield "heritability."
        return
    yield f"The intercept is {estimate(value, se)}, and mean chi-square is {mean}."
    if se is None:
        return
    ratio, ratio_se = row["ratio"], row["ratio_se"]
    has_ratio = ratio is not None and ratio_se is not None
    if value - Z95 * se > 1:
        yield from _raised_intercept(value, se, ratio)
        if has_ratio and ratio <= 1:
            yield "The attenuation ratio, which is its share of the inflation, is"
            yield f"{estimate(ratio, ratio_se)}."
    elif value + Z95 * se < 1:
        yield "An intercept below 1 often means that the GWAS applied genomic control, which"
        yield "lowers heritability too. Otherwise the model or the reference panel misfits."
    elif value > GROSS_INTERCEPT:
        yield "The estimate is far above 1, but so imprecise that its interval includes 1. These"
        yield "data cannot tell confounding from heritability."
    else:
        yield "The interval includes 1, so there is no clear sign of confounding."
        most = ratio + Z95 * ratio_se if has_ratio else 0
        if 0.01 <= most < 1:
            yield f"It still allows up to {most:.0%} of the inflation not to be polygenic."
        elif most >= 1:
            yield "Nor does it rule out that confounding is all of the inflation."


def _is_gross(intercept: float, se: float) -> bool:
    return intercept - Z95 * se > GROSS_INTERCEPT


def _raised_intercept(value: float, se: float, ratio: float | None) -> Iterator[str]:
    """What an intercept that is clearly above 1 means, by its size and share of the inflation."""
    if _is_gross(value, se):
        yield f"The intercept is far above 1: even a SNP that tags no effect has {value:.2g} times"
        yield f"the chi-square that chance gives. {_GROSS}"
    elif value <= SLIGHT_INTERCEPT:
        yield f"The intercept is only slightly above 1, which does not prove confounding. {_CAUSES}"
    elif ratio is not None and ratio <= USUAL_RATIO:
        yield "The intercept is above 1, but small beside the inflation, as is usual in a large"
        yield f"GWAS. That does not prove confounding. {_CAUSES}"
    else:
        yield "The intercept is well above 1, and much of the inflation is not polygenic. Suspect"
        yield "stratification, relatedness, or a reference panel whose LD is not the GWAS's: by"
        yield "itself it does not prove confounding."


def _intercepts(rows: pl.DataFrame) -> Iterator[str]:
    free = rows.drop_nulls("intercept_se")
    if fixed := len(rows) - len(free):
        yield f"The intercept is fixed, or has no error, for {counted(fixed, 'trait')}. With a"
        yield "fixed one, confounding can count as heritability."
    if free.is_empty():
        return
    z = (free["intercept"] - 1) / free["intercept_se"]
    above = free.filter(z > Z95).sort("intercept", descending=True)["trait"].to_list()
    if not above:
        yield "No trait's intercept has a 95% interval wholly above 1, so there is no clear sign"
        yield "of confounding."
    else:
        yield f"The intercept's 95% interval is wholly above 1 for {len(above):,} of"
        yield f"{counted(len(free), 'trait')} ({names(above)}). Chance does that to 1 in 40, and"
        yield f"a small excess does not prove confounding. {_CAUSES}"
    estimates = free.sort("intercept", descending=True).select("trait", "intercept", "intercept_se")
    if gross := [trait for trait, value, se in estimates.rows() if _is_gross(value, se)]:
        yield f"It is far above 1, beyond {GROSS_INTERCEPT}, for {names(gross)}. {_GROSS}"
    if below := int((z < -Z95).sum()):
        yield f"It is wholly below 1 for {counted(below, 'trait')}, from genomic control or misfit."


def _shrinkage(result: FitResult) -> Iterator[str]:
    if "pair_terms" not in result.tables or "shrinkage_p" not in result.summary:
        return
    rows = tested(result.summary.drop_nulls(["shrinkage", "scv", "h2"]), "shrinkage_p")
    what = "Shrinkage, heritability over the sum of causal variances (SCV),"
    if rows.is_empty():
        return
    if is_batch(result):
        clear = rows.filter("passes", pl.col("scv") > 0, pl.col("h2") > 0)["shrinkage"]
        above, below = int((clear > 1).sum()), int((clear < 1).sum())
        yield f"{what} {sides(above, below, 1, counted(len(rows), 'trait'))}."
        yield "A value below 1 suggests that the effects of linked SNPs partly cancel."
        return
    row = rows.row(0, named=True)
    if row["scv"] <= 0 or row["h2"] <= 0:
        yield f"{what} cannot be read, as they are {number(row['h2'])} and {number(row['scv'])}:"
        yield "both must be above 0."
        return
    test = f"{p_value(row, 'shrinkage_p')} for their difference"
    yield f"{what} is {estimate(row['shrinkage'], row['shrinkage_se'])}, with {test}."
    if not row["passes"]:
        yield "So the two cannot be told apart."
        if abs(row["shrinkage"] - 1) > Z95 * (row["shrinkage_se"] or float("inf")):
            yield "The interval leaves out 1, but a ratio's interval is less sure than that test."
    else:
        effect = "partly cancel" if row["shrinkage"] < 1 else "reinforce one another"
        yield f"That suggests that the effects of linked SNPs {effect}."
        if is_external(result):
            yield "The LD is external, and its errors can bias both."


_TOPICS = (
    ("Precision", _precision),
    ("Genetic correlation", terms.correlations),
    ("Cell types", terms.cell_types),
    ("Withheld", _withheld),
    ("Heritability", _heritability),
    ("Intercept", _intercept),
    ("Enrichment", terms.enrichment),
    ("Continuous terms", terms.continuous),
    ("Shrinkage", _shrinkage),
    ("SNP pairs", terms.pairs),
    ("Excess correlation", terms.excess),
    ("Interactions", terms.interactions),
)


class Finding(NamedTuple):
    """A paragraph of the reading, under its topic."""

    topic: str
    text: str


def findings(result: FitResult) -> list[Finding]:
    found = ((topic, " ".join(read(result))) for topic, read in _TOPICS)
    return [Finding(topic, text) for topic, text in found if text]


def plain_reading(result: FitResult) -> list[str]:
    """A short paragraph for each kind of estimate."""
    return [finding.text for finding in findings(result)]
