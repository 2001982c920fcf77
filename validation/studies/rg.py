"""Genetic correlation and covariance."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import polars as pl

import ldscope
from validation.cohorts import THREADS, Route, replicate
from validation.marks import Cell
from validation.studies._ldsc import cohort, design, external, row
from validation.tier import Tier

ORDER = 40
TITLE = "Genetic correlation"
VERDICT = "rg is calibrated, with and without shared people."
METHOD = """
Two traits of h2 0.5 are studied in the cohort of the [heritability study](h2.md): both in all
10,000 people, or each in its own 5,000. Their noise has a correlation of 0.5, so shared people
inflate every product of z-scores. The true intercept is the traits' correlation times the share of
people in both. The fit has one score, and sums over all SNPs, as the true covariance does.
"""
_DESIGN = "[effects]\nh2 = 0.5\n[second]\nrg = {rg}\noverlap = {overlap}\nnoise_correlation = 0.5"


def run(tier: Tier) -> list[Cell]:
    cells = [*_scenario(tier, "rg 0, same people", 0, 1, 2_000)]
    if not tier.quick:
        cells += _scenario(tier, "rg 0.5, other people", 0.5, 0, 500)
    return [*cells, *_scenario(tier, "rg 0.5, same people", 0.5, 1, 500, panels=True)]


def _scenario(
    tier: Tier, name: str, rg: float, overlap: int, replicates: int, panels: bool = False
) -> Iterator[Cell]:
    people = cohort(tier)
    routes: dict[str, Route] = {name: partial(_each_pair, people.store(model="base"))}
    if panels:
        others = external(tier, lambda size: partial(_each_pair, people.store(size, model="base")))
        routes |= {f"{name}, {panel}": route for panel, route in others.items()}
    plan, count = (
        design(_DESIGN.format(rg=rg, overlap=overlap)),
        tier.pick(quick=40, full=replicates),
    )
    result = replicate(people, plan, routes, replicates=count, seed=tier.seed(name))
    truth = result.truth["rg"]
    for route, tables in result.fits.items():
        yield from row(route, tables["rg"], "rg", truth["rg"], null=not rg)
        yield from row(route, tables["rg"], "gencov", truth["gencov"])
        intercept = truth["phenotypic_correlation"] if overlap else 0
        yield from row(route, tables["rg"], "intercept", intercept)


def _each_pair(scores: Path, sumstats: Mapping[str, pl.DataFrame]) -> SimpleNamespace:
    """A replicate's two traits are fitted with each other alone."""
    traits = list(sumstats.items())
    pairs = (dict(traits[i : i + 2]) for i in range(0, len(traits), 2))
    fits = [ldscope.rg(pair, scores=scores, all_snps=True, threads=THREADS).rg for pair in pairs]
    return SimpleNamespace(tables={"rg": pl.concat(fits, how="diagonal_relaxed")})
