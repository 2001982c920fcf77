"""Errors and tests of traits whose SNPs fill only a few megabases."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

import ldscope
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS
from validation.marks import Cell
from validation.tier import Tier

ORDER = 42
TITLE = "Short genomes"
VERDICT = "Under 8 Mb there is no P value. From there on, tests are slightly liberal."
METHOD = """
Z-scores of unrelated traits are drawn from a panel's own LD, with a mean chi-square of 3, and cut
to a stretch of the genome that moves from one group of traits to the next. Every pair in a group
is fitted, so the true rg is 0. In *sparse* traits 2% of SNPs are causal. An rg that is undefined
counts as not rejected. The ± takes pairs to be independent, though they share traits.
"""
FINDINGS = """
Some LD crosses the edges of blocks of 2 Mb, so errors are about a tenth too small, and 2% to 9% of
tests pass 5%. With ldsc's 200 blocks, 12% to 24% do at the same lengths.
"""
_TESTED_FROM = 10


def run(tier: Tier) -> list[Cell]:
    return [
        cell
        for genome in genomes(tier)
        for span in tier.pick(quick=(1, 20), full=(1, 3, 6, 10, 20, 35))
        for kind, causal in tier.pick(
            quick=[("sparse", 0.02)], full=[("dense", 1), ("sparse", 0.02)]
        )
        for cell in _scenario(tier, genome, f"{genome.name}, {span} Mb, {kind}", span, causal)
    ]


def _scenario(tier: Tier, genome: Genome, name: str, span: int, causal: float) -> Iterator[Cell]:
    rng, bp = np.random.default_rng(tier.seed(name)), genome.snps["BP"].to_numpy()
    scores, is_tested = genome.store(model="base", window="1cM"), span >= _TESTED_FROM
    groups = tier.pick(quick=1, full=8 if is_tested else 2)
    ours: list[pl.DataFrame] = []
    original: list[pl.DataFrame] = []
    for start in np.linspace(bp[0], max(bp[0], bp[-1] - span * 1e6), groups + 2)[1:-1]:
        effects = genome.effects(rng, tier.pick(quick=10, full=12), causal) * np.sqrt(0.5)
        whole = genome.sumstats(rng, effects, genome.size_for(3, 0.5))
        inside = (bp >= start) & (bp < start + span * 1e6)
        traits = {trait: table.filter(inside) for trait, table in whole.items()}
        ours.append(ldscope.rg(traits, scores=scores, threads=THREADS).rg)
        if len(original) < 2:
            original.append(ldscope.rg(traits, scores=scores, original=True, threads=THREADS).rg)
    fits, theirs = (pl.concat(parts) for parts in (ours, original))
    ratio = marks.se_ratio(name, "rg", fits["gencov"], fits["gencov_se"])
    yield replace(ratio if is_tested else ratio.measured(), check="SE / SD of gencov")
    if is_tested:
        yield marks.false_positives(name, "rg", fits["rg_p"].fill_null(1))
    given = fits["rg_p"].is_not_null()
    yield marks.in_range(name, "rg", "Share with a P", given, high=np.inf if is_tested else 0)
    yield marks.power(name, "rg", theirs["rg_p"].fill_null(1), "With --original, rejected")
