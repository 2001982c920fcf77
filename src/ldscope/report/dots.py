"""Estimates with their intervals, and heat maps of tests and of correlations.

A table here has `label`, `x`, its interval in `low` and `high`, and `passes`; one of several panels
also has `panel` and `p`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ldscope.report.parts import bonferroni
from ldscope.report.style import (
    BLUE,
    GREY,
    WIDTH,
    NothingToDraw,
    Sheet,
    canvas,
    diverging,
    label_rows,
    label_width,
    power_of_ten,
)
from ldscope.report.text import short
from ldscope.results.cells import interval_ends

MOST_ROWS, MOST_TRAITS = 32, 80
UNBOUNDED = "A bar that reaches the edge may have no end."
_MOST_PANELS = 3
_KEY_HEIGHT = 1.5
_MOST_EVIDENCE = 6  # -log10 P at the end of the colours
_MOST_NUMBERED = 10
_MOST_NAMED = 70
_KINDS = {"ld": "LD scores", "dld": "Directional LD scores", "int": "Interaction scores"}


@dataclass(frozen=True)
class Axis:
    """The axis along which a quantity is drawn."""

    label: str
    null: float = 0
    widest: float = np.inf  # how far from the null it may reach


def distinct(labels: Sequence[str]) -> pl.Series:
    """Labels that shortening has made alike gain their row's number."""
    counts = Counter(labels)
    return pl.Series([f"{x} ({row})" if counts[x] > 1 else x for row, x in enumerate(labels, 1)])


def forest(
    title: str, caption: str, labels: Sequence[str], panels: Mapping[str, tuple[Axis, pl.DataFrame]]
) -> Figure:
    """Panels side by side, each with a row for each label. Those with one `Axis` share a scale."""
    row_height = 0.19 if len(labels) <= MOST_ROWS else 0.125
    top = 0.25 if any(map(str.strip, panels)) else 0
    sheet = Sheet(title, caption, row_height * max(len(labels), 3), top)
    axes = sheet.across(len(panels), left=label_width(labels))
    places = {label: place for place, label in enumerate(labels)}
    for ax, (name, (axis, rows)) in zip(axes, panels.items(), strict=True):
        sharing = pl.concat(other for scale, other in panels.values() if scale == axis)
        limits = _limits(sharing.filter(pl.col("label").is_in(list(labels))), axis)
        _panel(ax, rows.filter(pl.col("label").is_in(list(labels))), places, axis, limits)
        ax.set_title(short(name, 72 // len(panels)), y=1, size=8)
    label_rows(axes[0], labels)
    return sheet.figure


def _limits(rows: pl.DataFrame, axis: Axis) -> tuple[float, float]:
    """All estimates and most intervals, so that one wild interval hides no other."""
    x, low, high = rows.drop_nulls("x").select("x", "low", "high").to_numpy().T
    reach = np.array([low - x, high - x])
    finite = np.abs(reach[np.isfinite(reach)])
    usual = np.median(finite) if len(finite) else 0
    reached = x + np.nan_to_num(reach, posinf=usual, neginf=-usual).clip(-5 * usual, 5 * usual)
    ends = np.clip(np.r_[axis.null, x, reached.ravel()] - axis.null, -axis.widest, axis.widest)
    margin = 0.05 * np.ptp(ends) or 1
    return axis.null + ends.min() - margin, axis.null + ends.max() + margin


def _panel(
    ax: Axes, rows: pl.DataFrame, places: dict[str, int], axis: Axis, limits: tuple[float, float]
) -> None:
    unit, suffix = power_of_ten(max(map(abs, limits)))
    ax.set(xlim=np.divide(limits, unit), ylim=(len(places) - 0.5, -0.5), yticks=[])
    ax.set_xlabel(axis.label + suffix)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.hlines(range(len(places)), *ax.get_xlim(), color="#e8e8e8", lw=0.5, zorder=0)
    ax.axvline(axis.null / unit, color=GREY, lw=0.6, zorder=1)
    rows = rows.drop_nulls("x")
    y = np.array([places[label] for label in rows["label"]])
    x, *ends = rows.select("x", "low", "high").to_numpy().T / unit
    ax.hlines(y, *np.clip(ends, *ax.get_xlim()), color=BLUE, lw=1)
    shown = np.clip(x, (axis.null - axis.widest) / unit, (axis.null + axis.widest) / unit)
    passes = rows["passes"].fill_null(False).to_numpy()
    for marker, which in (("o", shown == x), ("<", shown > x), (">", shown < x)):
        for face, chosen in ((BLUE, which & passes), ("white", which & ~passes)):
            if chosen.any():
                ax.plot(shown[chosen], y[chosen], marker, color=BLUE, mfc=face, ms=4, mew=0.9)
    for blank in set(places.values()) - set(y.tolist()):
        ax.text(axis.null / unit, blank, " blank", color=GREY, size=6, va="center")


def by_trait(title: str, rule: str, axis: Axis, rows: pl.DataFrame, noun: str = "terms") -> Figure:
    """A forest for each of a few traits, or a map of many. `rule` says which tests pass."""
    labels, cut = _strongest(rows, "label", MOST_ROWS, noun)
    traits = rows.partition_by("panel", as_dict=True)
    if len(traits) > _MOST_PANELS:
        return _map(title, f"A dot marks {rule}.{cut}", axis, rows, labels)
    caption = f"Bars are 95% confidence intervals. A filled point marks {rule}.{cut}"
    if (rows["high"] - rows["low"]).is_infinite().any():
        caption += f" {UNBOUNDED}"
    if ((rows["x"] - axis.null).abs() > axis.widest).any():
        caption += " An arrowhead is an estimate off the scale."
    named = len(traits) > 1
    panels = {str(name) if named else "": (axis, part) for (name,), part in traits.items()}
    return forest(title, caption, labels, panels)


def _strongest(rows: pl.DataFrame, key: str, most: int, noun: str) -> tuple[list[str], str]:
    """The values of `key` with the smallest P, in the table's order, and a note if any are cut."""
    best = rows.group_by(key, maintain_order=True).agg(pl.col("p").min().fill_null(2))
    kept = best.filter(pl.col("p").rank("ordinal") <= most)[key].to_list()
    cut = f" These are the {most} of {len(best):,} {noun} with the smallest P."
    return kept, cut if len(best) > most else ""


def _map(title: str, caption: str, axis: Axis, rows: pl.DataFrame, labels: list[str]) -> Figure:
    traits, cut = _strongest(rows, "panel", MOST_TRAITS, "traits")
    rows = rows.filter(pl.col("label").is_in(labels), pl.col("panel").is_in(traits))
    y = rows["label"].replace_strict(labels, range(len(labels))).to_numpy()
    x = rows["panel"].replace_strict(traits, range(len(traits))).to_numpy()
    evidence, passes = np.full((2, len(labels), len(traits)), np.nan)
    evidence[y, x] = (-rows["p"].clip(1e-300).log10() * rows["side"].sign()).to_numpy()
    passes[y, x] = rows["passes"].fill_null(False).to_numpy()
    key = "Signed \N{MINUS SIGN}log₁₀ P"
    caption = f"Red is above {axis.null:g} and blue below, deeper for stronger evidence. {caption}"
    return grid(title, caption + cut, evidence, passes == 1, labels, traits, key, _MOST_EVIDENCE)


def grid(
    title: str,
    caption: str,
    values: np.ndarray,
    marked: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    key: str,
    limit: float,
    square: bool = False,
) -> Figure:
    """A heat map from -`limit` to `limit`, with dots on the `marked` cells."""
    caption += " Grey is blank." if np.isnan(values).any() else ""
    size = 7 if len(columns) <= 40 else 5.5
    row_size = size if square else 7
    left, below = label_width(rows, row_size), label_width(columns, size, 30)
    cell = np.clip((WIDTH - left - 0.8) / len(columns), 1.15 * size / 72, 0.5)
    wide = max(WIDTH, left + 0.8 + cell * len(columns))
    height = len(rows) * (cell if square else 0.15)
    sheet = Sheet(title, caption, max(height, _KEY_HEIGHT), bottom=below, wide=wide)
    left += (wide - left - 0.8 - cell * len(columns)) / 2
    ax = sheet.axes(left, cell * len(columns))
    image = ax.imshow(
        values, diverging(), Normalize(-limit, limit), aspect="auto", interpolation="none"
    )
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    y, x = np.nonzero(marked)
    dot = min(3.5, 40 * cell)
    ax.plot(x, y, "o", ms=dot, color="white", mec="black", mew=dot / 8, scalex=False, scaley=False)
    label_rows(ax, rows, row_size)
    for place, name in enumerate(columns):
        text, edge = short(name, 30) + " ", len(rows) - 0.5
        ax.text(place, edge, text, size=size, rotation=90, ha="center", va="top")
    bar = sheet.figure.colorbar(
        image, sheet.axes(left + cell * len(columns) + 0.12, 0.1, _KEY_HEIGHT)
    )
    bar.set_label(key, size=7)
    bar.outline.set_visible(False)
    return sheet.figure


def rg_forest(table: pl.DataFrame) -> Figure:
    passes, rule = bonferroni(table["rg_p"])
    labels = [f"{short(a, 22)}, {short(b, 22)}" for a, b in table["trait1", "trait2"].iter_rows()]
    title = "Genetic correlations"
    if table["trait1"].n_unique() == 1 < len(table):
        labels = table["trait2"].to_list()
        title += f" with {short(table['trait1'][0])}"
    table = table.with_columns(label=distinct(labels), passes=passes, panel=pl.lit(""))
    low, high = interval_ends(table, "rg")
    rows = table.with_columns(x="rg", low=low, high=high, p="rg_p").sort(
        "x", descending=True, nulls_last=True
    )
    return by_trait(title, rule, Axis("Genetic correlation", widest=1.5), rows, "pairs")


def rg_map(table: pl.DataFrame) -> Figure:
    passing, rule = bonferroni(table["rg_p"])
    table = table.with_columns(passes=passing.fill_null(False))
    names = list(dict.fromkeys([*table["trait1"], *table["trait2"]]))
    caption = f"A dot marks {rule}. Similar traits are placed together."
    if len(names) > MOST_TRAITS:
        caption += f" These are the first {MOST_TRAITS} of {len(names):,} traits."
    names = names[:MOST_TRAITS]
    table = table.filter(pl.col("trait1").is_in(names), pl.col("trait2").is_in(names))
    i, j = (table[c].replace_strict(names, range(len(names))) for c in ("trait1", "trait2"))
    values = np.where(np.eye(len(names)), 1, np.nan)
    passes = np.zeros(values.shape, bool)
    values[i, j] = values[j, i] = table["rg"].to_numpy()
    passes[i, j] = passes[j, i] = table["passes"].to_numpy()
    order = _by_similarity(values)
    values, passes = (matrix[np.ix_(order, order)] for matrix in (values, passes))
    names, numbered = [names[k] for k in order], len(names) <= _MOST_NUMBERED
    if numbered:
        caption = caption.replace("A dot", "A star")
    title, key = "Genetic correlations", "Genetic correlation"
    figure = grid(title, caption, values, passes & (not numbered), names, names, key, 1, True)
    for (row, column), rg in np.ndenumerate(values if numbered else np.empty((0, 0))):
        if row != column and not np.isnan(rg):
            text = f"{rg:.2f}*" if passes[row, column] else f"{rg:.2f}"
            ink = "black" if abs(rg) < 0.6 else "white"
            figure.axes[0].text(column, row, text, color=ink, size=7, ha="center", va="center")
    return figure


def _by_similarity(rg: np.ndarray) -> np.ndarray:
    """The traits by their angle in the plane of the two leading eigenvectors."""
    _, vectors = np.linalg.eigh(np.nan_to_num(rg).clip(-1, 1))
    return np.argsort(np.arctan2(vectors[:, -2], vectors[:, -1]), kind="stable")


def correlation_map(table: pl.DataFrame) -> Figure:
    """Scores are named if they fit, and else only their kinds are."""
    names = table.columns[1:]
    if len(names) < 2:
        raise NothingToDraw("there is only one score")
    values = np.array([column.to_numpy() for column in table.get_columns()[1:]])
    caption = "Pearson's r over the scored SNPs."
    caption += " Grey marks a constant score." if np.isnan(values).any() else ""
    figure = canvas("Correlations between scores", caption, WIDTH, 6.6)
    ax = figure.subplots()
    image = ax.imshow(values, cmap=diverging(), vmin=-1, vmax=1, interpolation="none")
    figure.colorbar(image, shrink=0.5, label="r")
    kinds = [(kind, len(list(run))) for kind, run in groupby(n.partition(":")[0] for n in names)]
    edges = np.cumsum([0, *(count for _, count in kinds)]) - 0.5
    for edge in edges[1:-1]:
        ax.axhline(edge, color="black", lw=0.5)
        ax.axvline(edge, color="black", lw=0.5)
    if len(names) <= _MOST_NAMED:
        labels, size = [short(name) for name in names], min(7, 260 / len(names))
        ax.set_xticks(range(len(names)), labels, rotation=90, size=size, parse_math=False)
        ax.set_yticks(range(len(names)), labels, size=size, parse_math=False)
    else:
        labels = [f"{_KINDS[kind]} ({count:,})" for kind, count in kinds]
        middles = (edges[:-1] + edges[1:]) / 2
        ax.set_xticks(middles, labels)
        ax.set_yticks(middles, labels, rotation=90, va="center")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(True)
    return figure
