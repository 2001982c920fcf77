"""The products estimator in a structured sample."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ldscope.analyses.heritability import Tabulator
from ldscope.engine.withholding import Withheld
from ldscope.simulate.panel import Population
from validation.ancestry import first_component
from validation.cohorts import Cohort, Route, replicate, text_file
from validation.marks import Cell
from validation.studies._products import h2_and_covariances, judged, route, which_ran
from validation.tier import Tier

ORDER = 65
TITLE = "Products under stratification"
VERDICT = "Mixed ancestry breaks both estimators until the scores are adjusted for it."
METHOD = """
10,000 people come from two demes, and have 30,000 SNPs in unlinked stretches of 40 kb.
Effects are independent, h2 is 0.5, and the first principal component explains a further 0.5% of
the variance. LD is in-sample, and is adjusted for the component only in the rows with "covariates".
The genome is one chromosome, so the fits ask for 100 blocks. The window is the default 5 Mb unless
a row gives another.
"""
FINDINGS = """
At Fst 0.001, products meet every target. At Fst 0.01 neither estimator can be trusted with
unadjusted scores, so ldscope withholds the numbers in those rows. Even when the GWAS adjusts for
the component, products reject a true null for `1_10kb_lowfreq_pos` in 85% of traits, where chi2
does in 7%. For `1_10kb_lowfreq_neg` the rates are 54% and 83%. A short window helps the adjusted
GWAS, and harms the other. With the component in both the GWAS and the
[scores](../scoring/covariates.md), products meet every target again.
"""
_DESIGN = 'include = ["proximity"]\n[effects]\nh2 = 0.5\n[stratification]\nshare = 0.005'
_DESIGNS = {"unadjusted": _DESIGN, "GWAS with the PC": f"{_DESIGN}\n[gwas]\npcs = 1"}
_WINDOWS = {"": None, ", 100 kb": "100kb"}
_ADJUSTED = ", covariates"
_MILD, _STRONG = 0.001, 0.01


def run(tier: Tier) -> list[Cell]:
    if tier.quick:
        return list(_cells(_MILD, "unadjusted", tier))
    differences = _MILD, _STRONG
    return [cell for fst in differences for gwas in _DESIGNS for cell in _cells(fst, gwas, tier)]


def _cells(fst: float, gwas: str, tier: Tier) -> Iterator[Cell]:
    population = Population(recombination_rate=4e-8, fst=fst)
    people, snps, count = tier.pick(quick=(2_000, 8_000, 15), full=(10_000, 30_000, 200))
    cohort = Cohort("dense-demes", people, snps, population, min_maf=0.005, stretch_bp=40_000)
    name, routes = f"Fst {fst}, {gwas}", {}
    windows = dict.fromkeys([""]) if tier.quick else _WINDOWS
    stores: dict[str, dict[str, Any]] = {name + s: {"window": w} for s, w in windows.items()}
    if fst == _STRONG and gwas != "unadjusted":
        stores[name + _ADJUSTED] = {"covariates": first_component(cohort)}
    wrong = [scenario for scenario in stores if fst == _STRONG and _ADJUSTED not in scenario]
    for scenario, options in stores.items():
        scores = cohort.store(model=["maf", "proximity"], **options)
        fit = _unwithheld if scenario in wrong else route
        routes[scenario] = fit(scores, blocks=100)
        routes[f"{scenario}, chi2"] = fit(scores, blocks=100, estimator="chi2")
    design = text_file("design.toml", _DESIGNS[gwas])
    done = replicate(cohort, design, routes, replicates=count, seed=tier.seed(name), portion=count)
    for scenario in stores:
        fits = done.fits[scenario], done.fits[f"{scenario}, chi2"]
        ours, paper = (h2_and_covariances(fit, done.truth) for fit in fits)
        yield which_ran(scenario, fits[0], 1)
        yield from judged(scenario, ours, paper)


def _unwithheld(scores: Path, **options: Any) -> Route:
    """`ldscope.pairs`, with the numbers that it withholds."""
    return patch.object(Tabulator, "withheld", lambda *_: Withheld())(route(scores, **options))
