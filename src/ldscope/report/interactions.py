"""The i-LDSC paper's Figure 4: LDSC against i-LDSC, and one result against another."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from string import ascii_uppercase

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ldscope.analyses.interactions.tables import AVERAGE
from ldscope.report.parts import overall_windows
from ldscope.report.scatters import equality_line, trait_points
from ldscope.report.style import BLUE, GREY, ORANGE, WIDTH, NothingToDraw, canvas
from ldscope.report.text import short
from ldscope.results.result import FitResult

_LOOKS = (("#009E73", "o"), ("#CC79A7", "s"), ("#E69F00", "^"), ("#56B4E9", "D"), ("#333333", "v"))
_MOST_NAMED = 6
_MOST_COMPARED = 4
_FEWEST_RANKED = 4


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
    named = sum(len(series.points) for series in drawn) <= _MOST_NAMED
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
