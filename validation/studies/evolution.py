"""Figure 6 of the LDSPEC paper."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

import polars as pl
from matplotlib.figure import Figure

import ldscope
from ldscope.report.forests import true_xi
from ldscope.report.text import Z95
from validation import page
from validation.cohorts import THREADS
from validation.marks import Cell
from validation.tier import Tier

ORDER = 63
TITLE = "The LDSPEC paper's Figure 6"
VERDICT = "Stabilizing selection gives common pairs in positive LD a negative xi."
METHOD = """
The true xi in populations from [`ldscope evolve`](../methods/evolve.md), with the short preset's
200 diploids. Without selection every term should be 0. With it, common pairs in positive LD should
be clearly negative at 1 to 10 kb, the bin with enough pairs to resolve, and no positive-LD term
should be above 0. Without fwdpy11 the study is skipped, and keeps its saved cells.
"""
_XI, _RESOLVED = "xi", "1_10kb_common_pos"
_DISTANCES = {"0_100bp": (0, 100), "100bp_1kb": (100, 1000), "1_10kb": (1000, 10_000)}


def run(tier: Tier) -> list[Cell]:
    if find_spec("fwdpy11") is None:
        logging.getLogger(__name__).warning("Skipped: evolution needs `uv sync --extra evolve`.")
        return [] if tier.quick or tier.explore else page.saved().get(tier.study, [])
    size, runs = tier.pick(quick=(50, 30), full=(200, 150))
    evolved = ldscope.evolve(size=size, runs=runs, effects=[], seed=tier.seed(), threads=THREADS)
    cells = []
    for row in evolved.xi.iter_rows(named=True):
        cell = Cell(row["selection"], f"`{row['term']}`", _XI, row["xi"], row["xi_se"], runs)
        if row["selection"] == "none":
            cells.append(replace(cell, low=0, high=0))
            continue
        cells.append(replace(cell, high=0) if row["ld_sign"] > 0 else cell)
        if row["term"] == _RESOLVED:
            bound = cell.value + Z95 * cell.error
            cells.append(replace(cell, check="Upper 95% bound", value=bound, error=0, high=0))
    return cells


def figure(cells: Sequence[Cell]) -> Figure:
    rows = []
    for cell in (cell for cell in cells if cell.check == _XI):
        distance, maf_class, sign = cell.quantity.strip("`").rsplit("_", 2)
        place = cell.scenario, *_DISTANCES[distance], maf_class, 1 if sign == "pos" else -1
        rows.append((*place, cell.value, cell.error))
    names = ["selection", "distance_from", "distance_to", "maf_class", "ld_sign", "xi", "xi_se"]
    caption = "Bars are 95% confidence intervals over runs."
    return true_xi(pl.DataFrame(rows, names, orient="row"), caption)
