"""Differences between pair terms, and the paper's two regression lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ldscope.analyses.meta.classes import distance_name, pair_classes
from ldscope.analyses.meta.pooling import Pooled, informative, marks, p_columns, pool
from ldscope.analyses.meta.traits import TraitResult, estimates, lacking_xi
from ldscope.arrays import Floats
from ldscope.model.terms import LDSPEC_MAF, PairTerm
from ldscope.regression.tails import log10_p
from ldscope.results.schema import TABLES
from ldscope.thresholds import FEWEST_FEATURES

ON_ENRICHMENT, ON_SCV = "xi_excess_on_enrichment", "h2_on_scv"


def compared_terms(terms: Sequence[PairTerm]) -> Iterator[tuple[str, PairTerm, PairTerm]]:
    """Each two terms that differ in one respect alone, after the name of that respect."""
    for members in pair_classes(terms).values():
        strata = {(term.maf_class, term.ld_sign): term for term in members}
        for (maf_class, sign), term in strata.items():
            if maf_class == "common" and ("lowfreq", sign) in strata:
                yield "maf", term, strata["lowfreq", sign]
            if sign == 1 and (maf_class, -1) in strata:
                yield "ld_sign", term, strata[maf_class, -1]
    ladders = defaultdict(list)
    for term in terms:
        if term.distance and term.group in ("proximity", "functional"):
            ladders[term.feature, term.maf_class, term.ld_sign].append(term)
    for ladder in ladders.values():
        for nearer, farther in pairwise(sorted(ladder, key=lambda term: term.distance or ())):
            yield "distance", nearer, farther


def differences(traits: Sequence[TraitResult], terms: Sequence[PairTerm]) -> pl.DataFrame:
    """Jackknife term1 - term2 within each trait, where the two are dependent, and pool that."""
    tables = []
    for quantity in ("xi", "xi_excess"):
        rows = [
            (comparison, quantity, a.name, b.name)
            for comparison, a, b in compared_terms(terms)
            if quantity == "xi" or not a.proximity
        ]
        schema = dict.fromkeys(("comparison", "quantity", "term1", "term2"), pl.String)
        table = pl.DataFrame(rows, schema, orient="row")
        sides = [table[side].to_list() for side in ("term1", "term2")]
        x, se = np.full((2, len(traits), len(rows)), np.nan)
        for t, trait in enumerate(traits):
            first, second = (trait.replicates("pair_terms", quantity, names) for names in sides)
            x[t], se[t] = first[0] - second[0], trait.jackknife.se(first - second)
        x[:, lacking_xi(traits, sides[0]) | lacking_xi(traits, sides[1])] = np.nan
        pooled = pool(x, se)
        columns = {"difference": pooled.estimate, "difference_se": pooled.se}
        numbers = pl.DataFrame(columns | p_columns("difference", pooled.log10_p), nan_to_null=True)
        tables.append(table.hstack(numbers).with_columns(n_traits=pooled.n_traits))
    family = ("comparison", "quantity")
    return (
        pl.concat(tables)
        .with_columns(marks("difference_p", family=family))
        .sort(family, maintain_order=True)
    )


def enrichment_terms(terms: Sequence[PairTerm], snp_terms: Sequence[str]) -> dict[str, str]:
    """For each functional pair term, the single-SNP term of its feature and MAF class, if any."""
    found = {}
    for term in terms:
        if term.group == "functional" and term.feature:
            classes = [term.maf_class, LDSPEC_MAF[term.maf_class]] if term.maf_class else []
            names = [*(f"{term.feature}_{name}" for name in classes), term.feature]
            spellings = [prefix + name for name in names for prefix in ("", "AN:")]
            if name := next((name for name in spellings if name in snp_terms), None):
                found[term.name] = name
    return found


def slopes(
    traits: Sequence[TraitResult], terms: Sequence[PairTerm], partners: dict[str, str]
) -> pl.DataFrame:
    """`partners` are the `enrichment_terms`."""
    strata = defaultdict(list)
    for term in terms:
        if term.name in partners:
            strata[distance_name(term.distance), term.maf_class, term.ld_sign].append(term.name)
    rows = [
        {"line": ON_ENRICHMENT, "distance": distance, "maf_class": maf_class, "ld_sign": sign} | fit
        for (distance, maf_class, sign), names in strata.items()
        if (fit := _on_enrichment(traits, names, [partners[name] for name in names]))
    ]
    if fit := _on_scv(traits):
        rows.append({"line": ON_SCV} | fit)
    table = pl.DataFrame(rows, TABLES["meta"]["slopes"].dtypes).fill_nan(None)
    return table.with_columns(marks("slope_p", family=("line", "distance")))


def _on_enrichment(
    traits: Sequence[TraitResult], pair_terms: list[str], snp_terms: list[str]
) -> dict[str, Any]:
    """The least-squares line of pooled xi* on pooled enrichment, over features.

    Features overlap, so the residuals are dependent and the error comes from the genome instead.
    Deleting a block of one trait moves the pooled points by that trait's share of the change, and
    with them the slope. The traits' jackknife variances add.
    """
    axes = [("snp_terms", "enrichment", snp_terms), ("pair_terms", "xi_excess", pair_terms)]
    pooled = [pool(*estimates(traits, *axis)) for axis in axes]
    seen = (pooled[0].n_traits > 0) & (pooled[1].n_traits > 0) & ~lacking_xi(traits, pair_terms)
    x, y = (axis.estimate[seen] for axis in pooled)
    if seen.sum() < FEWEST_FEATURES or np.ptp(x) == 0:
        return {}
    variance = np.zeros(())
    for t, trait in enumerate(traits):
        moved = (_moved(p, t, trait.replicates(*a)) for p, a in zip(pooled, axes, strict=True))
        variance += trait.jackknife.se(_slope(*(points[:, seen] for points in moved))) ** 2
    slope, se = float(_slope(x, y)), float(np.sqrt(variance))
    return _line(len(x), y.mean() - slope * x.mean(), slope, se)


def _line(
    points: int, intercept: float, slope: float, se: float, null: int = 0, df: int | None = None
) -> dict[str, float]:
    """A row of `slopes`, with the test that the slope is `null`."""
    test = p_columns("slope", log10_p((slope - null) / se if se else np.nan, df))
    line = {"n_points": points, "intercept": intercept, "slope": slope, "slope_se": se}
    return line | {name: float(value) for name, value in test.items()}


def _moved(pooled: Pooled, trait: int, replicates: Floats) -> Floats:
    share = pooled.shares[trait]
    return pooled.estimate + np.where(share > 0, share * (replicates - replicates[0]), 0)


def _slope(x: Floats, y: Floats) -> Floats:
    centred = x - x.mean(axis=-1, keepdims=True)
    return (centred * y).sum(axis=-1) / (centred**2).sum(axis=-1)


def _on_scv(traits: Sequence[TraitResult]) -> dict[str, Any]:
    """The least-squares line of h2 on SCV through the origin, over traits. P tests slope = 1."""
    h2, scv = (estimates(traits, "summary", name, ["total"]) for name in ("h2", "scv"))
    seen = informative(*h2) & informative(*scv)
    x, y = scv[0][seen], h2[0][seen]
    if len(x) < 2:
        return {}
    slope = x @ y / (x @ x)
    se = np.sqrt(((y - slope * x) ** 2).sum() / (len(x) - 1) / (x @ x))
    return _line(len(x), 0.0, float(slope), float(se), null=1, df=len(x) - 1)
