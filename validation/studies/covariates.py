"""h2 in admixed cohorts, with and without LD adjusted for ancestry."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ldscope.model.terms import COMMON_MAF
from ldscope.simulate.panel import Population
from validation import marks
from validation.ancestry import Admixed, explained_by_component, first_component
from validation.cohorts import replicate
from validation.marks import Cell
from validation.studies._ldsc import design, h2_route, row
from validation.tier import Tier

ORDER = 25
TITLE = "Admixed cohorts"
VERDICT = "Scores adjusted for covariates recover h2 within ancestry, in old and recent admixture."
METHOD = """
4,000 people descend from two demes with Fst 0.15, each in a share that is uniform from 0 to 1. They
have 18,000 SNPs, in stretches of 0.25 cM. In old admixture, each stretch of a haplotype draws its
ancestry afresh. In recent admixture, ancestry runs on for 10 cM on average, as after 10
generations. The stretches are then 2.5 cM apart, or adjacent in the short genome. h2 is 0.5, the
first principal component explains a further 0.5% of the variance, and the GWAS adjusts for it. The
truth is [h2 within ancestry](../scoring/covariates.md#what-the-estimates-mean). LD is in-sample,
and all fits have one score and 50 blocks. Only rows with covariates and the default window have a
target.
"""
FINDINGS = """
In old admixture, unadjusted scores lose two fifths of h2, and adjusted scores none. In recent
admixture it also takes the 20 cM window that `score` then chooses: at 1 cM, h2 is 15% too high, or
87% where the SNPs are ten times as dense. On that short genome it stays about a tenth too high.
"""
_H2, _STRATIFIED = 0.5, 0.005
_DESIGN = f"[effects]\nh2 = {_H2}\n[stratification]\nshare = {_STRATIFIED}\n[gwas]\npcs = 1"
_DEMES = Population(mutation_rate=1e-9, fst=0.15)
_OLD = Admixed("admixed", 4_000, 18_000, _DEMES, stretch_bp=250_000)
_SHORT = replace(_OLD, name="admixed-recently", generations=10)
_COHORTS = {"Old": _OLD, "Recent": replace(_SHORT, spacing=10), "Recent, short genome": _SHORT}
_ADJUSTED = "covariates"


def run(tier: Tier) -> list[Cell]:
    cohorts = tier.pick(quick={"Old": replace(_OLD, people=800, snps=3_000)}, full=_COHORTS)
    return [cell for age, cohort in cohorts.items() for cell in _cells(age, cohort, tier)]


def _cells(age: str, cohort: Admixed, tier: Tier) -> Iterator[Cell]:
    adjusted = {"covariates": first_component(cohort)}
    stores: dict[str, dict[str, Any]] = {"unadjusted": {}, _ADJUSTED: adjusted}
    if cohort != _OLD and not tier.quick:
        stores[f"{_ADJUSTED}, 1 cM"] = adjusted | {"window": "1cM"}
    routes = {
        f"{age}, {kind}": h2_route(cohort.store(model="base", **options), blocks=50)
        for kind, options in stores.items()
    }
    count = tier.pick(quick=30, full=400)
    done = replicate(
        cohort, design(_DESIGN), routes, replicates=count, seed=tier.seed(age), portion=count
    )
    truth = done.truth["summary"]["h2_common"].to_numpy() * _within_ancestry(cohort)
    for name, tables in done.fits.items():
        for cell in row(name, tables["summary"], "h2", truth):
            yield cell if name.endswith(_ADJUSTED) else cell.measured()
        yield marks.measured(name, "h2", "Intercept", tables["summary"]["intercept"])


def _within_ancestry(cohort: Admixed) -> float:
    """The expected share of common SNPs' variance that the component leaves, over the trait's."""
    snps = explained_by_component(cohort)
    of_common = np.mean(snps.filter(pl.col("MAF") > COMMON_MAF)["r2"].to_numpy())
    return float((1 - of_common) / (1 - _H2 * np.mean(snps["r2"].to_numpy()) - _STRATIFIED))
