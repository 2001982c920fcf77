"""Enrichment beside a pair term, most of whose pairs cross the annotation's edge."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import ldscope
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS, text_file
from validation.marks import Cell
from validation.tier import Tier, seed_of

ORDER = 62
TITLE = "Enrichment beside pair terms"
VERDICT = "Correlated effects do not make an annotation look enriched."
METHOD = """
Z-scores are drawn from a panel's own LD, with a mean chi-square near 4. All effects have one
variance, and those of disjoint pairs of neighbours with r above 0.3 have a correlation of -0.8.
The annotation is a random 30% of SNPs, so its true enrichment is 1. In *sparse* traits 5% of SNPs
are causal. The fit has `base`, the annotation and those pairs, and uses `chi2`.
"""
_XI, _LEAST_R, _SHARE = -0.8, 0.3, 0.3


def run(tier: Tier) -> list[Cell]:
    kinds = tier.pick(quick=[("dense", 1.0)], full=[("dense", 1.0), ("sparse", 0.05)])
    return [
        cell
        for genome in genomes(tier)
        for kind, causal in kinds
        for cell in _scenario(tier, genome, f"{genome.name}, {kind}", causal)
    ]


def _scenario(tier: Tier, genome: Genome, name: str, causal: float) -> Iterator[Cell]:
    ids, rng = genome.snps["SNP"], np.random.default_rng(tier.seed(name))
    first = 2 * np.flatnonzero(genome.next_r[::2] > _LEAST_R)
    listed = "".join(f"{a}\t{b}\n" for a, b in zip(ids[first], ids[first + 1], strict=True))
    part = np.random.default_rng(seed_of(genome.name)).random(len(ids)) < _SHARE
    annot = genome.snps.select("CHR", "BP", "SNP", "CM", part=1 * part).write_csv(separator="\t")
    scores = genome.store(
        model="base",
        window="1cM",
        derived="alt",
        annot=text_file("part.annot", annot),
        pair_annot=text_file("neighbours.tsv", f"SNP1\tSNP2\n{listed}"),
    )
    effects = genome.effects(rng, tier.pick(quick=30, full=300))
    effects[first + 1] = _XI * effects[first] + np.sqrt(1 - _XI**2) * effects[first + 1]
    is_causal = rng.random(effects.shape) < causal
    is_causal[first + 1] = is_causal[first]
    traits = genome.sumstats(
        rng, effects * is_causal * np.sqrt(0.5 / causal), genome.size_for(5, 0.5)
    )
    fit = partial(ldscope.pairs, scores=scores, estimator="chi2", ld="in-sample", threads=THREADS)
    ours, theirs = (fit(traits, original=o).snp_terms.filter(term="part") for o in (False, True))
    yield from marks.calibration(
        name, "enrichment", ours["enrichment"], ours["enrichment_se"], 1, ours["enrichment_p"]
    )
    yield marks.measured(name, "enrichment", "Bias with --original", theirs["enrichment"] - 1)
    yield marks.power(name, "enrichment", theirs["enrichment_p"], "With --original, rejected")
