"""Stratified LD score regression: tau and enrichment."""

from collections.abc import Iterator

import polars as pl

from validation.cohorts import Tables, replicate, text_file
from validation.marks import Cell
from validation.studies._ldsc import cohort, design, external, h2_route, row
from validation.tier import Tier

ORDER = 30
TITLE = "Enrichment"
VERDICT = "Enrichment and tau are calibrated."
METHOD = """
On the cohort of the [heritability study](h2.md), an annotation covers 20 kb of every 100 kb. The
trait has h2 0.5. Effects inside the annotation have the same variance as those outside, or four
times as much. The fit has `base` and the annotation. Its true tau is the mean squared effect
inside, less that outside.
"""
_INTERVALS = "".join(f"1\t{start}\t{start + 20_000}\n" for start in range(0, 300_000_000, 100_000))
_DESIGN = """
[[snp]]
name = "part"
bed = '{bed}'

[[snp]]
name = "by_maf"
bed = '{bed}'
split = ["maf"]

[effects]
h2 = 0.5
variance = {{ part = {excess} }}
"""


def run(tier: Tier) -> list[Cell]:
    return [*_scenario(tier, "None", 0, 2_000), *_scenario(tier, "Enriched", 3, 1_000)]


def _scenario(tier: Tier, name: str, excess: float, replicates: int) -> Iterator[Cell]:
    people, bed = cohort(tier), text_file("part.bed", _INTERVALS)
    routes = {"in-sample": h2_route(people.store(annot=bed))}
    routes |= external(tier, lambda size: h2_route(people.store(size, annot=bed)))
    plan, count = (
        design(_DESIGN.format(bed=bed, excess=excess)),
        tier.pick(quick=100, full=replicates),
    )
    result = replicate(people, plan, routes, replicates=count, seed=tier.seed(name))
    n_common = result.fits["in-sample"]["snp_terms"].filter(term="base")["m"][0]
    truth = _truth(result.truth, people.snps, n_common)
    for route, tables in result.fits.items():
        fits = tables["snp_terms"].filter(term="part")
        for quantity in ("tau", "enrichment"):
            yield from row(f"{name}, {route}", fits, quantity, truth[quantity], null=not excess)


def _truth(truth: Tables, n_snps: int, n_common: float) -> dict[str, pl.Series]:
    """Enrichment is among common SNPs, as the fit's is."""
    total = truth["summary"]
    inside, common = (truth["snp_terms"].filter(term=term) for term in ("part", "by_maf_common"))
    outside = (total["scv"] - inside["scv"]) / (n_snps - inside["n_snps"])
    return {
        "tau": inside["scv"] / inside["n_snps"] - outside,
        "enrichment": common["h2"] / common["n_snps"] / (total["h2_common"] / n_common),
    }
