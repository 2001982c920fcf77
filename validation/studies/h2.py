"""Heritability and the intercept."""

from collections.abc import Iterator

from validation import marks
from validation.cohorts import Cohort, replicate
from validation.marks import Cell
from validation.studies._ldsc import LARGE, cohort, design, external, h2_route, row
from validation.tier import Tier

ORDER = 10
TITLE = "Heritability"
VERDICT = "h2 is unbiased with the GWAS's own LD, and its standard errors are honest."
METHOD = """
The cohort has 10,000 people and 36,000 SNPs of MAF ≥ 1% over 200 cM, in independent stretches of
5 cM. Its population grew from 10,000 to 550,000 in 200 generations, much as Europe's did. Every SNP
has an effect, all of one variance. The truth is the variance due to common SNPs. LD is in-sample,
but for the rows with a panel of other people. "MAF bins" is a store's default model, and "one
score" is that of published LD scores. The heritability of all SNPs names each scenario.
The strong signal, h2 0.7, is in 40,000 people from a population of constant size, in stretches of
1 cM.
"""
FINDINGS = """
With a [strong signal](../methods/heritability.md#strong-signals), ldsc's two-step cutoff lowers h2
by a tenth, and the default does not. Standard errors there are on the large side.
"""


def run(tier: Tier) -> list[Cell]:
    return [*_ordinary(tier), *_null(tier), *_strong(tier)]


def _ordinary(tier: Tier) -> Iterator[Cell]:
    people = cohort(tier)
    routes = {"one score": h2_route(people.store(model="base"))}
    routes |= {"MAF bins": h2_route(people.store(model="maf"))}
    routes |= external(tier, lambda size: h2_route(people.store(size, model="base")))
    yield from _scenario(tier, people, 0.5, routes, tier.pick(quick=100, full=2_000))


def _null(tier: Tier) -> Iterator[Cell]:
    routes = {"one score": h2_route(cohort(tier).store(model="base"))}
    yield from _scenario(tier, cohort(tier), 0, routes, tier.pick(quick=100, full=2_000))


def _strong(tier: Tier) -> Iterator[Cell]:
    if tier.quick:
        return
    one, bins = (LARGE.store(model=model) for model in ("base", "maf"))
    routes = {"one score": h2_route(one), "ldsc's `--two-step 30`": h2_route(one, two_step=30)}
    yield from _scenario(tier, LARGE, 0.7, routes | {"MAF bins": h2_route(bins)}, 500)


def _scenario(
    tier: Tier, people: Cohort, h2: float, routes: dict, replicates: int
) -> Iterator[Cell]:
    plan, seed = design(f"[effects]\nh2 = {h2}"), tier.seed(f"h2 {h2}")
    result = replicate(people, plan, routes, replicates=replicates, seed=seed)
    for route, tables in result.fits.items():
        name, fits = f"{h2}, {route}", tables["summary"]
        cells = row(name, fits, "h2", result.truth["summary"]["h2_common"], null=not h2)
        cells += row(name, fits, "intercept", 1)
        yield from (cell.measured() if "--two-step" in route else cell for cell in cells)
        yield marks.measured(name, "h2", "Mean χ²", fits["mean_chi2"])
