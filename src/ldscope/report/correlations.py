"""Figures of correlations: the genetic ones between traits, and those between a store's scores."""

from itertools import groupby

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ldscope.report.dots import MOST_TRAITS, Axis, by_trait, distinct, grid
from ldscope.report.parts import bonferroni
from ldscope.report.style import WIDTH, NothingToDraw, canvas, diverging
from ldscope.report.text import short

_MOST_NUMBERED = 10
_MOST_NAMED = 70
_KINDS = {"ld": "LD scores", "dld": "Directional LD scores", "int": "Interaction scores"}


def rg_forest(table: pl.DataFrame) -> Figure:
    passes, rule = bonferroni(table["rg_p"])
    labels = [f"{short(a, 22)}, {short(b, 22)}" for a, b in table["trait1", "trait2"].iter_rows()]
    title = "Genetic correlations"
    if table["trait1"].n_unique() == 1 < len(table):
        labels = table["trait2"].to_list()
        title += f" with {short(table['trait1'][0])}"
    table = table.with_columns(label=distinct(labels), passes=passes, panel=pl.lit(""))
    rows = table.with_columns(x="rg", se="rg_se", p="rg_p").sort(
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
