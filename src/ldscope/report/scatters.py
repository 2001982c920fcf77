"""Figures 4 and 5: xi* against enrichment, and h2 against SCV."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ldscope.analyses.meta.classes import distance_name
from ldscope.analyses.meta.comparisons import ON_ENRICHMENT, ON_SCV, enrichment_terms
from ldscope.analyses.meta.traits import pair_terms
from ldscope.report.style import GREY, SIGNS, STRATA, WIDTH, NothingToDraw, canvas, subject
from ldscope.report.text import Z95, short
from ldscope.results.result import FitResult

_MOST_NAMED = 10  # more traits' names than this would cover the points


def on_enrichment(result: FitResult) -> Figure:
    """Figure 4."""
    points = feature_points(result)
    if not points:
        raise NothingToDraw(
            "no functional pair term has both xi_excess and its feature's enrichment"
        )
    lines = {
        (
            row["distance"],
            row["ld_sign"],
            row["maf_class"] if row["maf_class"] in STRATA else None,
        ): row
        for row in result.slopes.filter(line=ON_ENRICHMENT).iter_rows(named=True)
    }
    distances = list(dict.fromkeys(key[0] for key in points))
    signs = [sign for sign in SIGNS if any(key[1] == sign for key in points)]
    figure = canvas(
        f"Excess effect correlation against enrichment {subject(result)}",
        "Each point is a feature. Slopes are least squares ± jackknife SE. "
        "* P < 0.05 / the number of slopes at that distance.",
        WIDTH,
        0.6 + 2.8 * len(distances),
    )
    axes = figure.subplots(len(distances), len(signs), sharex="row", sharey="row", squeeze=False)
    for across, distance in zip(axes, distances, strict=True):
        for ax, sign in zip(across, signs, strict=True):
            ax.axhline(0, color=GREY, lw=0.6)
            ax.set(title=f"{SIGNS[sign]}, {distance}", xlabel="Heritability enrichment")
            keys = [(distance, sign, maf) for maf in STRATA if (distance, sign, maf) in points]
            for key in keys:
                _series(ax, np.array(points[key]), key[2], lines.get(key))
            if keys:
                ax.legend(fontsize=7, loc="best")
        low, high = across[0].get_ylim()
        across[0].set(ylabel="ξ*", ylim=(low, high + 0.25 * (high - low)))  # room for the legend
    return figure


def feature_points(result: FitResult) -> dict[tuple[str, int, str | None], list[Any]]:
    """Enrichment and xi* of each feature, by distance, LD sign and MAF class."""
    enrichment = dict(result.snp_terms.select("term", "enrichment").iter_rows())
    excess = dict(result.pair_terms.select("term", "xi_excess").iter_rows())
    terms = sorted(pair_terms(result), key=lambda term: term.distance or ())
    partners = enrichment_terms(terms, list(enrichment))
    points = defaultdict(list)
    for term in terms:
        point = [enrichment.get(partners.get(term.name)), excess[term.name]]
        if point[0] is not None and point[1] is not None:
            points[distance_name(term.distance), term.ld_sign, term.maf_class].append(point)
    return points


def _series(ax: Axes, points: np.ndarray, maf: str | None, line: dict[str, Any] | None) -> None:
    label, colour, marker = STRATA[maf]
    x, y = points.T
    if line:
        ends = np.array([x.min(), x.max()])
        ax.plot(ends, line["intercept"] + line["slope"] * ends, color=colour, lw=1)
        label += f": slope {_with_error(line)}{' *' if line['significant'] else ''}"
    ax.plot(x, y, marker, color=colour, ms=4, mec="white", mew=0.4, label=label)


def on_scv(result: FitResult) -> Figure:
    """Figure 5. It shows the traits that were not pooled too."""
    traits = result.traits.drop_nulls(["h2", "scv"])
    if traits.is_empty():
        raise NothingToDraw("no trait has both h2 and SCV")
    caption = "Each point is a trait, with 95% confidence intervals."
    figure = canvas("Heritability against SCV", caption, 3.9, 4.2)
    ax = figure.subplots()
    points = traits.select("trait", x="scv", x_se="scv_se", y="h2", y_se="h2_se")
    for pooled, label, colour in ((False, "Not pooled", "#a8a8a8"), (True, "Pooled", "#0072B2")):
        if len(part := points.filter(traits["pooled"] == pooled)):
            shown = "" if traits["pooled"].all() else f"{label} ({len(part):,})"
            trait_points(ax, part, (colour, "o"), len(traits) <= _MOST_NAMED).set_label(shown)
    limits = equality_line(ax, "h² = SCV")
    for line in result.slopes.filter(line=ON_SCV).iter_rows(named=True):
        label = f"Slope {_with_error(line)}"
        ax.plot(limits, line["slope"] * limits, color="#D55E00", lw=1, label=label, zorder=1.5)
    ax.set(xlabel="Sum of causal effect variances (SCV)", ylabel="SNP heritability (h²)")
    ax.legend(loc="upper left")
    return figure


def trait_points(ax: Axes, points: pl.DataFrame, look: tuple[str, str], named: bool) -> Line2D:
    """Draw traits with their 95% intervals, from a table of trait, x, x_se, y and y_se."""
    (colour, marker), (x, x_se, y, y_se) = look, points.drop("trait").to_numpy().T
    ax.errorbar(x, y, Z95 * y_se, Z95 * x_se, "none", color=colour, lw=0.6, alpha=0.5)
    if named:
        for name, *point in points.select("trait", "x", "y").iter_rows():
            ax.annotate(short(name, 20), tuple(point), (4, -8), textcoords="offset points", size=6)
    return ax.plot(x, y, marker, color=colour, ms=4, mec="white", mew=0.4)[0]


def equality_line(ax: Axes, label: str = "") -> np.ndarray:
    """Give both axes one range, which is returned, and draw y = x across it."""
    ends = np.array([0, *ax.get_xlim(), *ax.get_ylim()])
    limits = np.array([ends.min(), 1.05 * ends.max()])
    ax.plot(limits, limits, color=GREY, lw=0.8, ls="--", label=label, zorder=1)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    return limits


def _with_error(line: dict[str, Any]) -> str:
    error = "" if line["slope_se"] is None else f" ± {line['slope_se']:.3f}"
    return f"{line['slope']:.3f}{error}".replace("-", "\N{MINUS SIGN}")
