"""The cohorts and fits that the studies of LD score regression share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

import ldscope
from ldscope.simulate.panel import Population
from validation import marks
from validation.cohorts import THREADS, Cohort, Route, text_file
from validation.marks import Cell
from validation.tier import Tier

EXTERNAL = "panel of"  # in the name of a scenario whose cells are only measured

# Few mutations give a long genome for few SNPs: 180 a Mb, so that LD hardly links blocks.
_SPARSE = Population(mutation_rate=1e-9)
GROWING = Cohort("growing", 10_000, 36_000, replace(_SPARSE, growth=0.02), panels=(500, 5_000))
CONSTANT = replace(GROWING, name="constant", population=_SPARSE)
TWO_DEMES = Cohort("demes", 10_000, 36_000, replace(_SPARSE, fst=0.01), stretch_bp=1_000_000)
LARGE = Cohort("large", 40_000, 36_000, _SPARSE, stretch_bp=1_000_000)
SMALL = Cohort("small", 3_000, 10_000, _SPARSE, panels=(500,), stretch_bp=250_000)


def cohort(tier: Tier) -> Cohort:
    return tier.pick(quick=SMALL, full=GROWING)


def design(text: str) -> Path:
    return text_file("design.toml", text)


def h2_route(scores: Path, **options: Any) -> Route:
    return partial(ldscope.h2, scores=scores, threads=THREADS, **options)


def first_portions(count: int, route: Route) -> Route:
    """A route that fits only so many portions."""
    turns = iter(range(count))
    return lambda sumstats: None if next(turns, None) is None else route(sumstats)


def external(tier: Tier, route_for: Callable[[int], Route]) -> dict[str, Route]:
    """A route for each external panel, over the first 500 replicates."""
    sizes = tier.pick(quick=(), full=GROWING.panels)
    return {f"{EXTERNAL} {size:,}": first_portions(5, route_for(size)) for size in sizes}


def row(
    scenario: str, table: pl.DataFrame, column: str, truth: ArrayLike, *, null: bool = False
) -> list[Cell]:
    """The checks of one estimate. `truth` may go on past the replicates that were fitted."""
    truths = np.resize(np.asarray(truth, np.float64), len(table))
    p = table[f"{column}_p"] if null else None
    cells = marks.calibration(scenario, column, table[column], table[f"{column}_se"], truths, p)
    return [cell.measured() for cell in cells] if EXTERNAL in scenario else cells
