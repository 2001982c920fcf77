"""The interaction test where additive effects follow LD, and in other cohorts."""

from pathlib import Path

import polars as pl

from ldscope.simulate.panel import Population
from ldscope.store.reader import ScoreStore
from validation.cohorts import Cohort, text_file
from validation.marks import Cell
from validation.studies._interactions import PANEL, additive_traits, null_cells
from validation.studies._ldsc import LARGE, cohort, design
from validation.tier import Tier

ORDER = 81
TITLE = "Interactions when additive effects follow LD"
VERDICT = "The adjusted test holds its level, and reports misfit if only low-LD SNPs have effects."
METHOD = """
As for [additive traits](interactions.md), with no interactions, but an effect's variance also falls
by 30% for each standard deviation of its SNP's LD level: the LD score over 100 kb, as normal
quantiles within MAF bins. *Dense* is 4,000 people and 30,000 SNPs of MAF ≥ 0.2%, at ten times the
density, from a population of constant size. *Strong* is the 40,000 people of [Heritability](h2.md),
who did not serve to choose the test. *High LD* and *Low LD* are the i-LDSC paper's designs in which
only the tenth of SNPs with the highest or lowest LD scores have effects.
"""
FINDINGS = """
The default test holds its level where effects follow LD smoothly. The dense genome has under 10 Mb,
so it gets 20 jackknife blocks, a rule chosen after 200 had rejected up to 10% of these traits. With
a small panel it is a little conservative. *Low LD* makes the default theta negative, which counts
as misfit. *High LD* with a small panel does so mildly.
"""
DENSE = Cohort("dense", 4_000, 30_000, Population(), (PANEL,), 0.002, 500_000)
_SHARP_DESIGNS = {"High LD": "ildsc-high-ld", "Low LD": "ildsc-low-ld"}


def run(tier: Tier) -> list[Cell]:
    usual = cohort(tier)
    scenarios: list[tuple[str, Cohort, Path | str, int]] = [
        ("alpha -1", usual, _by_ld_level(usual, -1), tier.pick(quick=20, full=2_000))
    ]
    if not tier.quick:
        scenarios += [
            ("alpha -0.5", usual, _by_ld_level(usual, -0.5), 2_000),
            ("Dense, alpha -0.5", DENSE, _by_ld_level(DENSE, -0.5), 500),
            ("Strong, alpha -0.5", LARGE, _by_ld_level(LARGE, -0.5), 500),
            *((name, usual, preset, 200) for name, preset in _SHARP_DESIGNS.items()),
        ]
    return [
        cell
        for name, people, plan, replicates in scenarios
        for cell in null_cells(name, additive_traits(tier, name, people, plan, replicates))
    ]


def _by_ld_level(people: Cohort, alpha: float) -> Path:
    store = ScoreStore.open(people.store(model="base", window="100kb"))
    scores = pl.concat(store.scores(s, ["CHR", "BP", "ld:base"]) for s in store.manifest.shards)
    rows = scores.select("CHR", start=pl.col("BP") - 1, end="BP", value="ld:base")
    bed = text_file("ld.bed", rows.write_csv(separator="\t", include_header=False))
    term = f"[[snp]]\nname = 'ld_level'\nbed = '{bed}'\nvalue = 4\nquantiles = 'all'"
    return design(f"{term}\n[effects]\nh2 = 0.6\nalpha = {alpha}\nvariance = {{ ld_level = -0.3 }}")
