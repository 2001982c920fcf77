"""Observed and fitted chi-square against the LD score."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ldscope.engine.chi2_bins import Bins
from ldscope.report.dots import MOST_TRAITS
from ldscope.report.style import BLUE, GREY, ORANGE, Sheet
from ldscope.report.text import short

_TITLE = "χ² against LD score"
_CAPTION = "Each point is the mean of a bin of SNPs, and the line is the fit's mean in each bin."
_MOST_PANELS = 3


def chi_square(traits: Mapping[str, Bins]) -> Figure:
    withheld = any(None in bins["fitted"] for bins in traits.values())
    caption = f"{_CAPTION} A withheld fit has no line." if withheld else _CAPTION
    if len(traits) > _MOST_PANELS:
        return _miniatures(traits, caption)
    named = len(traits) > 1
    title = _TITLE if named else f"{_TITLE} in {short(next(iter(traits)))}"
    sheet = Sheet(title, caption, 1.9 if named else 2.5, top=0.25 if named else 0)
    axes = sheet.across(len(traits), left=0.6, gap=0.45)
    for ax, (name, bins) in zip(axes, traits.items(), strict=True):
        _panel(ax, bins)
        ax.set_title(short(name, 78 // len(traits)) if named else "", y=1, size=8)
    axes[0].set_ylabel("Mean χ²")
    axes[0].legend(loc="upper left")
    return sheet.figure


def _columns(bins: Bins) -> np.ndarray:
    return np.array([bins["ld"], bins["chi2"], bins["fitted"]], np.float64)


def _panel(ax: Axes, bins: Bins) -> None:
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
    sheet = Sheet(_TITLE, caption, down * 5.6 / across, bottom=0.05)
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
