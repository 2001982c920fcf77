"""Differences between pair terms, and the paper's two regression lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ldscope.analyses.meta.classes import distance_name, pair_classes
from ldscope.analyses.meta.pooling import informative, marks, p_columns, pool
from ldscope.analyses.meta.ratios import PooledXi
from ldscope.analyses.meta.traits import (
    TraitResult,
    are_original,
    estimates,
    pooled_degrees,
    term_noise,
    weak_xi,
)
from ldscope.arrays import Floats
from ldscope.model.terms import LDSPEC_MAF, PairTerm
from ldscope.regression.intervals import NoisyRatio
from ldscope.regression.tails import critical, log10_p
from ldscope.results.schema import TABLES
from ldscope.thresholds import FEWEST_FEATURES, LEVEL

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
    tables, degrees = [], pooled_degrees(traits)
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
        x[:, weak_xi(traits, sides[0]) | weak_xi(traits, sides[1])] = np.nan
        pooled = pool(x, se)
        columns = {"difference": pooled.estimate, "difference_se": pooled.se}
        numbers = pl.DataFrame(
            columns | p_columns("difference", pooled.log10_p(degrees)), nan_to_null=True
        )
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
    across = _pooled_replicates(traits, "snp_terms", "enrichment", snp_terms)
    if are_original(traits):
        up = _pooled_replicates(traits, "pair_terms", "xi_excess", pair_terms)
    else:
        xi = PooledXi.of(traits, "xi_excess", pair_terms)
        bounded = np.isfinite(xi.ratio.interval()).all(axis=0)
        up = [np.where(bounded, xi.moved(t), np.nan) for t in range(len(traits))]
    seen = np.isfinite(across[0][0] + up[0][0])
    x, y = across[0][0, seen], up[0][0, seen]
    if seen.sum() < FEWEST_FEATURES or np.ptp(x) == 0:
        return {}
    variance = sum(
        trait.jackknife.se(_slope(xs[:, seen], ys[:, seen])) ** 2
        for trait, xs, ys in zip(traits, across, up, strict=True)
    )
    slope, se = float(_slope(x, y)), float(np.sqrt(variance))
    intercept, statistic = y.mean() - slope * x.mean(), slope / se if se else np.nan
    return _line(len(x), intercept, slope, se, statistic, pooled_degrees(traits))


def _line(
    points: int, intercept: float, slope: float, se: float, statistic: float, df: int | None
) -> dict[str, float]:
    """A row of `slopes`, with the test of a statistic that is normal, or Student's t on `df`."""
    test = p_columns("slope", log10_p(statistic, df))
    line = {"n_points": points, "intercept": intercept, "slope": slope, "slope_se": se}
    reach = critical(LEVEL / 2, df) * se
    line |= {"slope_low": slope - reach, "slope_high": slope + reach}
    return line | {name: float(value) for name, value in test.items()}


def _pooled_replicates(
    traits: Sequence[TraitResult], table: str, quantity: str, rows: list[str]
) -> list[Floats]:
    """For each trait, the pooled estimates under its replicates."""
    pooled, moved = pool(*estimates(traits, table, quantity, rows), term_noise(traits)), []
    for trait, share in zip(traits, pooled.shares, strict=True):
        own = trait.replicates(table, quantity, rows)
        moved.append(pooled.estimate + np.where(share > 0, share * (own - own[0]), 0))
    return moved


def _slope(x: Floats, y: Floats) -> Floats:
    centred = x - x.mean(axis=-1, keepdims=True)
    return (centred * y).sum(axis=-1) / (centred**2).sum(axis=-1)


def _on_scv(traits: Sequence[TraitResult]) -> dict[str, Any]:
    """The line of h2 on SCV through the origin, over traits. P tests slope = 1."""
    (y, y_se), (x, x_se), (_, gap_se) = (
        estimates(traits, "summary", name, ["total"])
        for name in ("h2", "scv", "shrinkage_contrast")
    )
    seen = informative(y, y_se) & informative(x, x_se)
    x, y, x_se, y_se, gap_se = (values[seen] for values in (x, y, x_se, y_se, gap_se))
    if len(x) < 2:
        return {}
    if not are_original(traits):
        return _corrected_line(x, y, x_se**2, y_se**2, (x_se**2 + y_se**2 - gap_se**2) / 2)
    slope = float(x @ y / (x @ x))
    se = float(np.sqrt(((y - slope * x) ** 2).sum() / (len(x) - 1) / (x @ x)))
    return _line(len(x), 0.0, slope, se, (slope - 1) / se if se else np.nan, len(x) - 1)


def _corrected_line(x: Floats, y: Floats, vx: Floats, vy: Floats, c: Floats) -> dict[str, Any]:
    """Least squares through the origin, where x and y have errors with variances and covariance c.

    N = sum (x y - c) and D = sum (x^2 - vx) are unbiased for the true values' sums. Their ratio
    would be too large where D is noisy, so the slope is Beale's:

        s = (N D + cov(N, D)) / (D^2 + var(D))

    The error, the test and the interval are those of N - s D. Its variance allows for the true
    values' scatter about the line, in proportion to x. There is no line if the x are all noise.
    """
    top, bottom = (x * y - c).sum(), (x**2 - vx).sum()
    if not bottom > 0:
        return {}
    covariance = 2 * (x * y * vx + x**2 * c - vx * c).sum()
    slope = (top * bottom + covariance) / (bottom**2 + max((4 * x**2 * vx - 2 * vx**2).sum(), 0))
    squares = ((y - slope * x) ** 2).sum() * len(x) / (len(x) - 1)
    scatter = max(squares - (vy - 2 * slope * c + slope**2 * vx).sum(), 0) * x**2 / (x @ x)
    moments = (x**2 * (vy + scatter) + c**2, (x**2 + vx) * vx, (x**2 + vx) * c)
    sums, df = NoisyRatio(top, bottom, *np.sum(moments, axis=1)), len(x) - 1
    se, (low, high) = float(sums.error(slope) / bottom), sums.interval(critical(LEVEL / 2, df))
    line = _line(len(x), 0.0, slope, se, (top - bottom) / sums.error(1), df)
    return line | {"slope_low": float(low), "slope_high": float(high)}
