"""xi over distance, with its band."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ldscope.analyses.meta.classes import length_name
from ldscope.model.pairs import LD_SIGNS
from ldscope.report.style import GREY, SIGNS, STRATA, WIDTH, NothingToDraw, canvas
from ldscope.report.text import short

_TICKS = (10, 100, 1_000, 10_000)


def distance_curves(table: pl.DataFrame, most: int = 8) -> Figure:
    """A row of panels for each of the first traits of `xi_curve.tsv`, and a column an LD sign."""
    if table["xi"].is_null().all():
        raise NothingToDraw("xi is blank at every distance")
    traits = table.partition_by("trait")
    caption = "Bands are pointwise 95% intervals from the jackknife. A gap is a blank xi."
    if len(traits) > most:
        caption += f" These are the first {most} of {len(traits):,} traits."
    traits = traits[:most]
    figure = canvas("SNP-pair effect correlation by distance", caption, WIDTH, 1 + 2 * len(traits))
    grid = figure.subplots(len(traits), len(LD_SIGNS), sharex=True, sharey="row", squeeze=False)
    for row, curves in zip(grid, traits, strict=True):
        for axes, (label, sign) in zip(row, LD_SIGNS.items(), strict=True):
            _panel(axes, curves.filter(ld_sign=label))
            axes.set_title(f"{short(curves['trait'][0], 30)}: {SIGNS[sign]}")
        low, high = row[0].get_ylim()
        row[0].set(ylim=(max(low, -1), min(high, 1)) if low < 1 and high > -1 else (low, high))
        row[0].set_ylabel("Correlation, ξ")
    for axes in grid[-1]:
        axes.set_xlabel("Distance between the SNPs")
    max(grid[0], key=lambda axes: len(axes.lines)).legend()
    return figure


def _panel(axes: Axes, curves: pl.DataFrame) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6)
    for (maf_class,), curve in curves.partition_by("maf_class", as_dict=True).items():
        label, colour, _ = STRATA[maf_class]
        label += " (blank)" * curve["xi"].is_null().all()
        bp, xi, low, high = (curve[c].to_numpy() for c in ("distance", "xi", "xi_low", "xi_high"))
        axes.fill_between(bp, low, high, color=colour, alpha=0.18, linewidth=0)
        axes.plot(
            bp, xi, color=colour, label=label, linestyle="-" if maf_class == "common" else "--"
        )
    axes.set(xscale="log", xlim=(_TICKS[0], _TICKS[-1]))
    axes.set_xticks(_TICKS, [length_name(bp) for bp in _TICKS])
