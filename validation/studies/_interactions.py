"""The fits and cells that the studies of interaction scores share."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import ldscope
from validation import marks
from validation.cohorts import THREADS, Cohort, Replicates, Route, replicate
from validation.marks import Cell
from validation.studies._ldsc import first_portions
from validation.tier import Tier

MODEL = ["maf", "interactions"]
PANEL = 500
OWN, EXTERNAL = "own LD", f"panel of {PANEL}"
UNADJUSTED = "If unadjusted"
_UNADJUSTED_PORTIONS = 2


def route(cohort: Cohort, panel: int | None = None, **options: Any) -> Route:
    scores = cohort.store(panel, model=MODEL)
    return partial(ldscope.interactions, scores=scores, threads=THREADS, **options)


def by_window(table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    for (window,), rows in table.group_by("window", maintain_order=True):
        yield window if window == "average" else f"±{window} SNPs", rows


def additive_traits(
    tier: Tier, scenario: str, cohort: Cohort, design: str | Path, replicates: int
) -> Replicates:
    """One set of traits, fitted with the cohort's own LD and with any panel of 500."""
    routes: dict[str, Route] = {}
    for name, panel in ((OWN, None), (EXTERNAL, PANEL)):
        if panel is None or panel in cohort.panels:
            routes[name] = route(cohort, panel)
            unadjusted = route(cohort, panel, unadjusted=True)
            routes[name + UNADJUSTED] = first_portions(_UNADJUSTED_PORTIONS, unadjusted)
    return replicate(cohort, design, routes, replicates=replicates, seed=tier.seed(scenario))


def one_sided_level(scenario: str, window: str, fit: pl.DataFrame) -> Cell:
    """False positives, with no lower target: misfit that lowers theta makes them fewer."""
    return replace(marks.false_positives(scenario, window, fit["theta_p"]), low=0)


def null_cells(scenario: str, done: Replicates) -> Iterator[Cell]:
    """False positives and theta's bias, with the unadjusted model's beside them."""
    h2 = done.truth["summary"]["h2_common"].mean()
    for name in (name for name in (OWN, EXTERNAL) if name in done.fits):
        label = f"{scenario}, {name}"
        unadjusted = dict(by_window(done.fits[name + UNADJUSTED]["interactions"]))
        for window, fit in by_window(done.fits[name]["interactions"]):
            other = unadjusted[window]
            yield one_sided_level(label, window, fit)
            yield marks.power(label, window, fit["misfit_p"], "Misfit: rejected")
            yield marks.measured(label, window, "Tagged / h2", fit["tagged"] / h2)
            yield marks.power(label, window, other["theta_p"], f"{UNADJUSTED}: rejected")
            yield marks.measured(label, window, f"{UNADJUSTED}: tagged / h2", other["tagged"] / h2)
