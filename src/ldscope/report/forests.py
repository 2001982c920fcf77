"""Effect correlations by MAF class and LD sign: LDSPEC's Figures 2, 3 and 6, and curves."""

import textwrap
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ldscope.analyses.meta.classes import distance_name, length_name, pair_classes
from ldscope.analyses.meta.traits import pair_terms
from ldscope.model.pairs import LD_SIGNS
from ldscope.model.terms import PairTerm
from ldscope.report.dots import UNBOUNDED
from ldscope.report.parts import bonferroni, pair_table
from ldscope.report.style import (
    CAPTION_LETTERS,
    GREY,
    SIGNS,
    STRATA,
    WIDTH,
    NothingToDraw,
    canvas,
    subject,
)
from ldscope.report.text import Z95, short
from ldscope.results.cells import interval_ends
from ldscope.results.result import FitResult

_BIN = "pairs_from_"  # then the lower edge in bp: the columns of Table 1 that count by distance
_WIDEST = 1.5  # a correlation's axis stops here, so that one wild estimate hides no other
_TICKS = (10, 100, 1_000, 10_000)
_GENE_NAMES = {
    "exon": "Same exon",
    "exonic_gene": "Same gene, exonic",
    "cS2G_promoter": "Same gene, promoter",
    "protein_domain": "Same protein domain",
    "gene": "Same gene",
}

Rows = list[tuple[str, list[PairTerm]]]  # each row's label and terms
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


def proximity_and_genes(result: FitResult, sizes: pl.DataFrame | None) -> Figure:
    """Figure 2. `sizes` is Table 1, for a panel of the pairs' distances."""
    classes = pair_classes(
        term for term in pair_terms(result) if term.group != "functional" and term.basis is None
    )
    if not classes:
        raise NothingToDraw("the model has no proximity or gene-based pair terms")
    rows = [(_GENE_NAMES.get(name, name), terms) for name, terms in classes.items()]
    title = f"SNP-pair effect correlation {subject(result)}"
    figure, axes = _forest(result, "xi", title, {"": rows}, 0.42, spare=sizes is not None)
    if sizes is not None:
        _distances(axes[0, -1], list(classes), sizes)
    return figure


def functional(result: FitResult) -> Figure:
    """Figure 3."""
    panels: dict[str, Rows] = defaultdict(list)
    classes = pair_classes(t for t in pair_terms(result) if t.group == "functional")
    for name, terms in classes.items():
        label = name if terms[0].weighted else str(terms[0].feature)
        panels[distance_name(terms[0].distance)].append((label, terms))
    if not panels:
        raise NothingToDraw("the model has no functional pair terms")
    title = f"Excess SNP-pair effect correlation {subject(result)}"
    return _forest(result, "xi_excess", title, panels, 0.25)[0]


def _forest(
    result: FitResult,
    quantity: str,
    title: str,
    panels: dict[str, Rows],
    row_height: float,
    spare: bool = False,
) -> tuple[Figure, np.ndarray]:
    """A row of axes for each of `panels`, a column for each LD sign, and perhaps a spare column."""
    terms = [term for rows in panels.values() for _, members in rows for term in members]
    table = pair_table(result)
    passes, rule = bonferroni(table[f"{quantity}_p"])
    low, high = interval_ends(table, quantity)
    table = table.with_columns(passes=passes, low=low, high=high).filter(
        pl.col("term").is_in([term.name for term in terms])
    )
    if table[quantity].is_null().all():
        raise NothingToDraw(f"{quantity} is blank for all its terms")
    cells = {row["term"]: row for row in table.iter_rows(named=True)}
    signs = [sign for sign in SIGNS if any(term.ld_sign == sign for term in terms)]
    strata = [name for name in STRATA if any(term.maf_class == name for term in terms)]

    caption = f"Bars are 95% confidence intervals. * {rule}."
    if (table["high"] - table["low"]).is_infinite().any():
        caption += f" {UNBOUNDED}"
    if (table[quantity].abs() > _WIDEST).any():
        caption += " An arrowhead is an estimate off the scale."
    if "withheld" in table and table["withheld"].any():
        caption += " Withheld terms need a larger reference panel, or covariates."
    heights = [len(rows) for rows in panels.values()]
    height = 1.5 + 0.35 * len(panels) + row_height * sum(heights)
    figure = canvas(title, "", WIDTH, height)
    axes = figure.subplots(
        len(panels), len(signs) + spare, sharey="row", squeeze=False, height_ratios=heights
    )
    limits = _limits(table.drop_nulls(quantity).select(quantity, "low", "high").to_numpy())
    for across, (name, rows) in zip(axes, panels.items(), strict=True):
        for ax, sign in zip(across, signs, strict=False):
            _frame(ax, rows, limits)
            ax.set_title(", ".join(filter(None, [SIGNS[sign], name])))
            for place, (_, members) in enumerate(rows):
                for term in (term for term in members if term.ld_sign == sign):
                    y = place + 0.8 * ((strata.index(term.maf_class) + 0.5) / len(strata) - 0.5)
                    _estimate(ax, y, cells[term.name], quantity, term.maf_class)
    for ax in axes[-1, : len(signs)]:
        ax.set_xlabel("ξ" if quantity == "xi" else "ξ*")
    styles = [STRATA[name] for name in strata]
    keys = [Line2D([], [], label=text, color=c, marker=m, ms=4, lw=1) for text, c, m in styles]
    caption = textwrap.fill(caption, CAPTION_LETTERS)
    legend = figure.legend(handles=keys, loc="outside lower center", ncols=3, title=caption)
    legend.get_title().set(color=GREY, size=7)
    return figure, axes


def _limits(values: np.ndarray) -> tuple[float, float]:
    ends = np.clip([0, np.nanmin(values), np.nanmax(values)], -_WIDEST, _WIDEST)
    margin = 0.1 * np.ptp(ends)
    return ends.min() - margin, ends.max() + margin


def _frame(ax: Axes, rows: Rows, limits: tuple[float, float]) -> None:
    ax.set(xlim=limits, ylim=(len(rows) - 0.5, -0.5))
    ax.set_yticks(range(len(rows)), [short(label) for label, _ in rows], parse_math=False)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.axvline(0, color=GREY, lw=0.6, zorder=1)
    for place in range(len(rows)):
        if place % 2 == 0:
            ax.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", lw=0, zorder=0)
        if place and rows[place][1][0].group != rows[place - 1][1][0].group:
            ax.axhline(place - 0.5, color=GREY, lw=0.6, ls=":")


def _estimate(ax: Axes, y: float, row: dict[str, Any], quantity: str, maf: str | None) -> None:
    _, colour, marker = STRATA[maf]
    x = row[quantity]
    if x is None:
        text = "withheld" if row.get("withheld") else "NA"
        ax.annotate(text, (0, y), (3, 0), textcoords="offset points", va="center", c=colour, size=6)
        return
    ends = [x, x] if row["low"] is None else np.clip([row["low"], row["high"]], *ax.get_xlim())
    ax.plot(ends, [y, y], color=colour, lw=1)
    low, high = np.clip(ends, -_WIDEST, _WIDEST)
    if abs(x) > _WIDEST:
        marker = ">" if x > 0 else "<"
    ax.plot(np.clip(x, -_WIDEST, _WIDEST), y, color=colour, marker=marker, ms=3.5)
    if row["passes"]:
        end, offset = (high, (6, -2.5)) if x > 0 else (low, (-6, -2.5))
        place = {"textcoords": "offset points", "ha": "center", "va": "center"}
        ax.annotate("*", (end, y), offset, color=colour, size=11, **place)  # type: ignore[arg-type]


def _distances(ax: Axes, classes: list[str], sizes: pl.DataFrame) -> None:
    """The share of each class's pairs in each bin of distance."""
    bins = sizes.select(pl.selectors.starts_with(_BIN))
    by_class, blank = dict(zip(sizes["class"], bins.rows(), strict=True)), [None] * bins.width
    counts = np.array([by_class.get(name, blank) for name in classes], np.float64)
    shares = np.nan_to_num(100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    for (row, column), share in np.ndenumerate(shares):
        if share > 0:
            colour = colormaps["Greys"](0.12 + 0.6 * share / 100)
            ax.barh(row, 0.96, 0.7, column + 0.02, color=colour)
            label, ink = f"{share:.0f}" if share >= 1 else "<1", "white" if share > 70 else "black"
            ax.text(column + 0.5, row, label, ha="center", va="center", size=6.5, color=ink)
    edges = [length_name(int(name.removeprefix(_BIN))) for name in bins.columns]
    ax.set_xticks(range(len(edges)), edges, rotation=45, ha="right", rotation_mode="anchor", size=7)
    ax.set(xlim=(0, len(edges)), title="Pairs by distance (%)")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def distance_curves(table: pl.DataFrame, most: int = 8) -> Figure:
    """A row of panels for each of the first traits of `xi_curve.tsv`, and a column an LD sign."""
    if table["xi"].is_null().all():
        raise NothingToDraw("xi is blank at every distance")
    traits = table.partition_by("trait")
    caption = "Bands are pointwise 95% intervals, cut at ±1.5. A gap is a blank xi."
    if len(traits) > most:
        caption += f" These are the first {most} of {len(traits):,} traits."
    traits = traits[:most]
    figure = canvas("SNP-pair effect correlation by distance", caption, WIDTH, 1 + 2 * len(traits))
    grid = figure.subplots(len(traits), len(LD_SIGNS), sharex=True, sharey="row", squeeze=False)
    for row, curves in zip(grid, traits, strict=True):
        for axes, (label, sign) in zip(row, LD_SIGNS.items(), strict=True):
            _curve_panel(axes, curves.filter(ld_sign=label))
            axes.set_title(f"{short(curves['trait'][0], 30)}: {SIGNS[sign]}")
        low, high = row[0].get_ylim()
        row[0].set(ylim=(max(low, -1), min(high, 1)) if low < 1 and high > -1 else (low, high))
        row[0].set_ylabel("Correlation, ξ")
    for axes in grid[-1]:
        axes.set_xlabel("Distance between the SNPs")
    max(grid[0], key=lambda axes: len(axes.lines)).legend()
    return figure


def _curve_panel(axes: Axes, curves: pl.DataFrame) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6)
    for (maf_class,), curve in curves.partition_by("maf_class", as_dict=True).items():
        label, colour, _ = STRATA[maf_class]
        label += "" if curve["xi"].count() else " (blank)"
        bp, xi, low, high = (curve[c].to_numpy() for c in ("distance", "xi", "xi_low", "xi_high"))
        axes.fill_between(
            bp, *np.clip([low, high], -_WIDEST, _WIDEST), color=colour, alpha=0.18, linewidth=0
        )
        axes.plot(
            bp, xi, color=colour, label=label, linestyle="-" if maf_class == "common" else "--"
        )
    axes.set(xscale="log", xlim=(_TICKS[0], _TICKS[-1]))
    axes.set_xticks(_TICKS, [length_name(bp) for bp in _TICKS])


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
