"""The correlations between a store's scores."""

from itertools import groupby

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ldscope.report.style import WIDTH, NothingToDraw, canvas, diverging
from ldscope.report.text import short

_MOST_NAMED = 70
_KINDS = {"ld": "LD scores", "dld": "Directional LD scores", "int": "Interaction scores"}


def correlation_map(table: pl.DataFrame) -> Figure:
    """Scores are named if they fit, and else only their kinds are."""
    names = table.columns[1:]
    if len(names) < 2:
        raise NothingToDraw("there is only one score")
    values = np.array([column.to_numpy() for column in table.get_columns()[1:]])
    caption = "Pearson's r over the scored SNPs."
    caption += " Grey marks a constant score." * bool(np.isnan(values).any())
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
