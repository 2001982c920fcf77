"""Genetic correlations, as a heat map and as a forest."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ldscope.report.dots import MOST_TRAITS, Axis, by_trait, distinct, grid
from ldscope.report.parts import bonferroni
from ldscope.report.text import short

_MOST_NUMBERED = 10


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
            text, ink = f"{rg:.2f}{'*' * int(passes[row, column])}", "wk"[int(abs(rg) < 0.6)]
            figure.axes[0].text(column, row, text, color=ink, size=7, ha="center", va="center")
    return figure


def _by_similarity(rg: np.ndarray) -> np.ndarray:
    """The traits by their angle in the plane of the two leading eigenvectors."""
    _, vectors = np.linalg.eigh(np.nan_to_num(rg).clip(-1, 1))
    return np.argsort(np.arctan2(vectors[:, -2], vectors[:, -1]), kind="stable")
