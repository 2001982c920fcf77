"""The cross-trait interaction coefficient, for purely additive traits."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import polars as pl

import ldscope
from validation import marks
from validation.cohorts import THREADS, replicate
from validation.marks import Cell
from validation.studies._interactions import EXTERNAL, MODEL, OWN, PANEL, by_window
from validation.studies._ldsc import cohort, design
from validation.tier import Tier

ORDER = 84
TITLE = "Shared interactions in additive traits"
VERDICT = "The cross-trait test holds its level."
METHOD = """
`ldscope rg --interactions` on two traits without interactions, in the same people, of the cohort of
[Heritability](h2.md). Each has h2 0.6 and alpha -0.5. Their effects and their noise both
have a correlation of 0.5.
"""
_DESIGN = "[effects]\nh2 = 0.6\nalpha = -0.5\n[second]\nrg = 0.5\nnoise_correlation = 0.5"


def run(tier: Tier) -> list[Cell]:
    people = cohort(tier)
    panels: dict[str, int | None] = {OWN: None} if tier.quick else {OWN: None, EXTERNAL: PANEL}
    routes = {name: partial(_each_pair, people.store(n, model=MODEL)) for name, n in panels.items()}
    replicates = tier.pick(quick=10, full=500)
    done = replicate(people, design(_DESIGN), routes, replicates=replicates, seed=tier.seed())
    return [
        marks.false_positives(name, window, fit["theta_p"])
        for name, tables in done.fits.items()
        for window, fit in by_window(tables["rg_interactions"])
    ]


def _each_pair(scores: Path, sumstats: Mapping[str, pl.DataFrame]) -> SimpleNamespace:
    traits = list(sumstats.items())
    pairs = (dict(traits[i : i + 2]) for i in range(0, len(traits), 2))
    fits = [ldscope.rg(pair, scores=scores, interactions=True, threads=THREADS) for pair in pairs]
    tables = [fit.tables["rg_interactions"] for fit in fits]
    return SimpleNamespace(tables={"rg_interactions": pl.concat(tables, how="diagonal_relaxed")})
