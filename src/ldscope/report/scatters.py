"""Scatter plots: chi-square on LD score, LDSPEC's Figures 4 and 5, and i-LDSC's Figure 4."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from string import ascii_uppercase
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ldscope.analyses.interactions.inference import AVERAGE
from ldscope.analyses.meta.classes import distance_name
from ldscope.analyses.meta.comparisons import ON_ENRICHMENT, ON_SCV, enrichment_terms
from ldscope.analyses.meta.traits import pair_terms
from ldscope.engine.chi2_bins import Bins
from ldscope.report.dots import MOST_TRAITS
from ldscope.report.parts import overall_windows
from ldscope.report.style import (
    BLUE,
    GREY,
    ORANGE,
    SIGNS,
    STRATA,
    WIDTH,
    NothingToDraw,
    Sheet,
    canvas,
    subject,
)
from ldscope.report.text import Z95, own_estimate, short
from ldscope.results.result import FitResult

_CHI2_TITLE = "χ² against LD score"
_CHI2_CAPTION = (
    "Each point is the mean of a bin of SNPs, and the line is the fit's mean in each bin."
)
_MOST_PANELS = 3
_MOST_NAMED = 10  # more traits' names than this would cover the points
_LOOKS = (("#009E73", "o"), ("#CC79A7", "s"), ("#E69F00", "^"), ("#56B4E9", "D"), ("#333333", "v"))
_MOST_NAMED_IN_PANEL = 6
_MOST_COMPARED = 4
_FEWEST_RANKED = 4


def chi_square(traits: Mapping[str, Bins]) -> Figure:
    withheld = any(None in bins["fitted"] for bins in traits.values())
    caption = f"{_CHI2_CAPTION} A withheld fit has no line." if withheld else _CHI2_CAPTION
    if len(traits) > _MOST_PANELS:
        return _miniatures(traits, caption)
    named = len(traits) > 1
    title = _CHI2_TITLE if named else f"{_CHI2_TITLE} in {short(next(iter(traits)))}"
    sheet = Sheet(title, caption, 1.9 if named else 2.5, top=0.25 if named else 0)
    axes = sheet.across(len(traits), left=0.6, gap=0.45)
    for ax, (name, bins) in zip(axes, traits.items(), strict=True):
        _bins_panel(ax, bins)
        ax.set_title(short(name, 78 // len(traits)) if named else "", y=1, size=8)
    axes[0].set_ylabel("Mean χ²")
    axes[0].legend(loc="upper left")
    return sheet.figure


def _columns(bins: Bins) -> np.ndarray:
    return np.array([bins["ld"], bins["chi2"], bins["fitted"]], np.float64)


def _bins_panel(ax: Axes, bins: Bins) -> None:
    ld, observed, fitted = _columns(bins)
    ax.plot(ld, observed, "o", color=BLUE, ms=4.5, mec="white", mew=0.4, label="Observed", zorder=3)
    if not np.isnan(fitted).all():
        ax.plot(ld, fitted, color=ORANGE, lw=1.3, label="Fitted")
    ax.axhline(1, color=GREY, lw=0.6, ls="--", label="No signal")
    ax.set_xlabel("LD score")
    ax.set_xlim(left=min(0, ax.get_xlim()[0]))
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])


def _miniatures(traits: Mapping[str, Bins], caption: str) -> Figure:
    """All in one Axes, as Matplotlib takes tens of milliseconds for each."""
    caption += " Each panel has its own scale, whose range is under its name. Dashes mark χ² = 1."
    if len(traits) > MOST_TRAITS:
        caption += f" These are the first {MOST_TRAITS} of {len(traits):,} traits."
    shown = list(traits.items())[:MOST_TRAITS]
    across = 4 if len(shown) <= 16 else 7
    down = -(-len(shown) // across)
    sheet = Sheet(_CHI2_TITLE, caption, down * 5.6 / across, bottom=0.05)
    (ax,) = sheet.across(1, left=0.15)
    ax.set(xlim=(0, across), ylim=(-down, 0))
    ax.set_axis_off()
    points, fits, frames, nulls = [], [], [], []
    for place, (name, bins) in enumerate(shown):
        left, bottom = place % across, -(place // across) - 0.9
        ld, *means = _columns(bins)
        low, high = np.nanmin([*np.ravel(means), 1]), np.nanmax([*np.ravel(means), 1])
        x = left + 0.02 + 0.84 * (ld - min(0, ld.min())) / (np.ptp([0, *ld]) or 1)
        observed, fitted, null = (
            bottom + 0.04 + 0.64 * (y - low) / (high - low or 1) for y in (*means, 1)
        )
        points.append(np.column_stack([x, observed]))
        fits.append(np.column_stack([x, fitted]))
        frames.append([(left, bottom + 0.72), (left, bottom), (left + 0.9, bottom)])
        nulls.append([(left, null), (left + 0.9, null)])
        size = 7 if across == 4 else 5.5
        ax.text(left, bottom + 0.77, short(name, 26 if across == 4 else 18), size=size)
        ax.text(left + 0.03, bottom + 0.6, f"{low:.3g} to {high:.3g}", size=size - 1, color=GREY)
    ax.add_collection(LineCollection(frames, colors=GREY, linewidths=0.5))
    ax.add_collection(LineCollection(nulls, colors=GREY, linewidths=0.4, linestyles="--"))
    ax.add_collection(LineCollection(fits, colors=ORANGE, linewidths=0.9))
    ax.plot(*np.vstack(points).T, "o", color=BLUE, ms=11 / across, mew=0)
    return sheet.figure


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
    for pooled, label, colour in ((False, "Not pooled", "#a8a8a8"), (True, "Pooled", BLUE)):
        if len(part := points.filter(traits["pooled"] == pooled)):
            shown = "" if traits["pooled"].all() else f"{label} ({len(part):,})"
            trait_points(ax, part, (colour, "o"), len(traits) <= _MOST_NAMED).set_label(shown)
    limits = equality_line(ax, "h² = SCV")
    for line in result.slopes.filter(line=ON_SCV).iter_rows(named=True):
        label = f"Slope {own_estimate(line, 'slope')}"
        ax.plot(limits, line["slope"] * limits, color=ORANGE, lw=1, label=label, zorder=1.5)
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


@dataclass(frozen=True)
class _Series:
    label: str
    look: tuple[str, str]
    points: pl.DataFrame  # trait, x, x_se, y, y_se


@dataclass(frozen=True)
class _Panel:
    title: str
    x: str
    y: str
    series: list[_Series]


def comparisons(results: Mapping[str, FitResult]) -> Figure:
    """Each result's totals by both methods, then the first against those that share its traits."""
    rows = {name: _headline(result) for name, result in results.items()}
    series = [
        _Series(_label(name, table), look, _points(table, "h2_ldsc", table, "h2_total"))
        for (name, table), look in zip(rows.items(), cycle(_LOOKS))
    ]
    panels = [_Panel("Heritability by each method", "LDSC", "i-LDSC, with tagged signal", series)]
    first, *others = rows
    sharing = [name for name in others if set(rows[name]["trait"]) & set(rows[first]["trait"])]
    for other in sharing[:_MOST_COMPARED]:
        panels += _between(short(first, 28), rows[first], short(other, 28), rows[other])
    panels = [panel for panel in panels if any(len(s.points) for s in panel.series)]
    if not panels:
        raise NothingToDraw("no trait has both h2_ldsc and h2_total")

    across = min(len(panels), 3)
    down = -(-len(panels) // across)
    figure = canvas(
        "Heritability and tagged non-additive signal",
        "Each point is a trait, with 95% confidence intervals.\n"
        "Dashes mark equality, and r is Spearman's correlation.",
        WIDTH if across > 1 else 3.9,
        0.7 + down * (3.5 if across == 1 else 0.25 + WIDTH / across),
    )
    for place, (panel, letter) in enumerate(zip(panels, ascii_uppercase, strict=False), 1):
        _draw(figure.add_subplot(down, across, place), panel, f"{letter}  " if across > 1 else "")
    return figure


def _headline(result: FitResult) -> pl.DataFrame:
    """Each trait's average over the windows, or its only window."""
    return overall_windows(result.interactions).unique("trait", keep="last", maintain_order=True)


def _label(name: str, rows: pl.DataFrame) -> str:
    window = rows["window"][0]
    reach = (
        "all windows" if window == AVERAGE else f"±{window}{' SNPs' if window.isdigit() else ''}"
    )
    return f"{short(name, 20)}: {rows['test'][0]}, {reach}"


def _points(xs: pl.DataFrame, x: str, ys: pl.DataFrame, y: str) -> pl.DataFrame:
    left = xs.select("trait", x=x, x_se=f"{x}_se")
    both = left.join(ys.select("trait", y=y, y_se=f"{y}_se"), "trait", maintain_order="left")
    return both.drop_nulls(["x", "y"])


def _between(x: str, xs: pl.DataFrame, y: str, ys: pl.DataFrame) -> list[_Panel]:
    plain, total, tagged = (
        _Series(label, look, _points(xs, column, ys, column))
        for label, column, look in (
            ("LDSC", "h2_ldsc", (ORANGE, "s")),
            ("i-LDSC", "h2_total", (BLUE, "o")),
            ("i-LDSC", "tagged", (BLUE, "o")),
        )
    )
    return [
        _Panel("Heritability in each result", x, y, [plain, total]),
        _Panel("Tagged non-additive signal", x, y, [tagged]),
    ]


def _draw(ax: Axes, panel: _Panel, letter: str) -> None:
    drawn = [series for series in panel.series if len(series.points)]
    named = sum(len(series.points) for series in drawn) <= _MOST_NAMED_IN_PANEL
    marks = [trait_points(ax, series.points, series.look, named) for series in drawn]
    labels = [series.label + _rank_correlation(series.points) for series in drawn]
    if equality_line(ax)[0] < 0:
        ax.axhline(0, color=GREY, lw=0.4, zorder=1)
        ax.axvline(0, color=GREY, lw=0.4, zorder=1)
    ax.set(xlabel=panel.x, ylabel=panel.y, anchor="N")
    ax.locator_params(nbins=5)
    ax.set_title(letter + panel.title)
    below = (0.5, -0.2)
    ax.legend(marks, labels, loc="upper center", bbox_to_anchor=below, fontsize=6, handletextpad=0)


def _rank_correlation(points: pl.DataFrame) -> str:
    if len(points) < _FEWEST_RANKED:
        return ""
    r = points.select(pl.corr("x", "y", method="spearman")).item()
    return f" (r = {r:.2f})".replace("-", "\N{MINUS SIGN}") if np.isfinite(r) else ""
