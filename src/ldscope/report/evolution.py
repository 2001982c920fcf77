"""Figure 6, the true effect correlations of evolved populations, and their LD by effect size."""

from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ldscope.analyses.meta.classes import distance_name
from ldscope.report.style import FORMATS, GREY, SIGNS, STRATA, UNDATED, WIDTH, canvas, styled
from ldscope.report.text import Z95

_STEMS = ("figure6", "ld_by_effect")
FILES = tuple(f"{stem}.{kind}" for stem in _STEMS for kind in FORMATS)
_SELECTION = {
    "strong": "Strong selection",
    "moderate": "Moderate selection",
    "none": "No selection",
}
_PAIRS = {
    "opposite": ("Opposite effects", "#009E73", "o"),
    "same": ("Effects of one sign", "#CC79A7", "s"),
    "neutral": ("Either SNP neutral", GREY, "D"),
}


def caption_of(design: str) -> str:
    """`design` says what was simulated."""
    return f"{design} Bars are 95% confidence intervals over runs."


def write_figures(folder: Path, xi: pl.DataFrame, ld: pl.DataFrame, design: str) -> None:
    """Write FILES."""
    caption = caption_of(design)
    with styled():
        for stem, figure in zip(
            _STEMS, (true_xi(xi, caption), ld_by_effect(ld, caption)), strict=True
        ):
            for kind in FORMATS:
                figure.savefig(folder / f"{stem}.{kind}", metadata=UNDATED[kind])


def true_xi(xi: pl.DataFrame, caption: str) -> Figure:
    """The top row is the paper's panels a and b."""
    figure = canvas("True SNP-pair effect correlation in evolved populations", caption, WIDTH, 6.4)
    axes = figure.subplots(len(_SELECTION), 2, sharex=True, sharey=True)
    bins = xi.select("distance_from", "distance_to").unique().sort("distance_from").rows()
    letters = iter("abcdef")
    for row, (selection, title) in zip(axes, _SELECTION.items(), strict=True):
        row[0].set_ylabel("Effect correlation, ξ")
        for panel, sign in zip(row, (1, -1), strict=True):
            panel.set_title(f"{next(letters)}  {title}: {SIGNS[sign]}", loc="left")
            panel.axhline(0, color=GREY, linewidth=0.6)
            for shift, stratum in ((-0.1, "common"), (0.1, "lowfreq")):
                cells = xi.filter(selection=selection, ld_sign=sign, maf_class=stratum)
                x = np.arange(len(bins)) + shift
                _points(panel, x, cells.sort("distance_from"), "xi", STRATA[stratum], "")
            panel.set_xticks(range(len(bins)), [distance_name(edges) for edges in bins])
            panel.set_xlim(-0.5, len(bins) - 0.5)
    axes[0, 1].legend(loc="lower right")
    return figure


def ld_by_effect(ld: pl.DataFrame, caption: str) -> Figure:
    figure = canvas("LD of derived alleles within 10 kb, at strong selection", caption, WIDTH, 3)
    for panel, (column, label) in zip(figure.subplots(1, 2), (("d", "D"), ("r", "r")), strict=True):
        panel.axhline(0, color=GREY, linewidth=0.6)
        for kind, look in _PAIRS.items():
            cells = ld.filter(selection="strong", pairs=kind).sort("effect")
            _points(panel, cells["effect"].to_numpy(), cells, column, look, "-")
        panel.set(xscale="log", xlabel="Effect size, β", ylabel=f"Mean {label}")
        effects = ld.filter(selection="strong")["effect"].unique().sort()
        panel.set_xticks(effects.to_list(), [f"{effect:g}" for effect in effects])
        panel.minorticks_off()
    figure.axes[0].legend()
    return figure


def _points(
    panel: Axes,
    x: np.ndarray,
    cells: pl.DataFrame,
    column: str,
    look: tuple[str, str, str],
    line: str,
) -> None:
    label, colour, marker = look
    y, bar = cells[column].to_numpy(), Z95 * cells[f"{column}_se"].to_numpy()
    panel.errorbar(x, y, bar, fmt=marker + line, color=colour, label=label, ms=4, linewidth=1)
