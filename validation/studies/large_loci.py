"""Sparse traits, much of whose heritability lies in a few loci."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

import ldscope
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS, text_file
from validation.marks import Cell
from validation.tier import Tier

ORDER = 32
TITLE = "Loci of large effect"
VERDICT = "With 0.1% to 1% of SNPs causal, h2, tau and enrichment are within about a tenth."
METHOD = """
Z-scores are drawn from a panel's own LD within 1 cM: a coalescent genome of 100 Mb, and chromosome
22 of 378 Europeans of the 1000 Genomes Project. Mean chi-square is about 3. An annotation covers
20 kb of every 100 kb, and its SNPs' effects have four times the others' variance. `h2` fits it
beside `base`, `celltypes` tests it, and `pairs` also fits two proximity terms. Each
[keeps large loci](../methods/fitting.md#loci-of-large-effect), and rows marked "original" have the
reference programs' filter. All is relative to the mean of the replicates' truths. The RMSE of h2
may be no larger than with the filter.
"""
FINDINGS = """
On the coalescent genome, the filter loses up to two fifths of h2 and nearly all of tau. One score
keeps ldsc's two steps, and loses up to 9% of h2.

Chromosome 22 is short for such traits. Its mean tau is 0.82 to 1.19 of the truth, give or take up
to 0.12, and `pairs` finds 6% to 12% too much h2. Its enrichment there divides by an h2 that can be
near 0, so the mean says little. Where the filter shrinks tau, its RMSE can be the lower.
"""
H2, MEAN_CHI2, FOLD, PERIOD, LENGTH = 0.05, 3, 4, 100_000, 20_000
_MODEL = """
[[snp]]
name = "part"
bed = '{bed}'

[[pair]]
name = "near"
distance = [0, 2000]

[[pair]]
name = "further"
distance = [2000, 10000]
"""


def run(tier: Tier) -> list[Cell]:
    shares = tier.pick(quick=[0.01], full=[0.001, 0.005, 0.01])
    return [cell for g in genomes(tier) for share in shares for cell in _scenario(tier, g, share)]


def _scenario(tier: Tier, genome: Genome, causal: float) -> Iterator[Cell]:
    name, count = f"{genome.name}, {causal:.1%} causal", tier.pick(quick=10, full=200)
    rng, snps = np.random.default_rng(tier.seed(name)), genome.snps
    inside = (snps["BP"].to_numpy() - 1) % PERIOD < LENGTH
    effects = genome.effects(rng, count, causal, np.where(inside, FOLD, 1)) * np.sqrt(H2)
    gwas = genome.sumstats(rng, effects, genome.size_for(MEAN_CHI2, H2))
    squares = effects**2
    truth = {
        "h2": squares.sum(axis=0),
        "tau": squares[inside].mean(axis=0) - squares[~inside].mean(axis=0),
        "enrichment": squares[inside].mean(axis=0) / squares.mean(axis=0),
    }
    starts = range(0, int(snps["BP"][-1]), PERIOD)
    bed = text_file("part.bed", "".join(f"{snps['CHR'][0]} {s} {s + LENGTH}\n" for s in starts))
    store = genome.store(
        model=text_file("model.toml", _MODEL.format(bed=bed)), window="1cM", derived="alt"
    )
    routes: dict[str, Callable] = {
        "h2": ldscope.h2,
        "h2 --terms base": partial(ldscope.h2, terms="base"),
        "celltypes": partial(ldscope.celltypes, terms="part"),
        "pairs --estimator chi2": partial(ldscope.pairs, estimator="chi2"),
        "pairs --estimator products": partial(ldscope.pairs, estimator="products"),
    }
    for verb, route in routes.items():
        fit = partial(route, gwas, scores=store, all_snps=True, ld="in-sample", threads=THREADS)
        ours = _estimates(fit().tables)
        if "products" not in verb:  # which is set beside the program's fit before it
            theirs = _estimates(fit(original=True).tables)
        for quantity, values in ours.items():
            true, original = truth[quantity], theirs[quantity]
            scenario, most = f"{name}, `{verb}`", _rmse(original, true).value
            yield marks.in_range(scenario, quantity, "Share found", _share(values, true), 0.9, 1.1)
            yield _rmse(values, true, scenario, quantity, most if quantity == "h2" else np.inf)
            scenario += ", original"
            yield marks.measured(scenario, quantity, "Share found", _share(original, true))
            yield _rmse(original, true, scenario, quantity)


def _estimates(tables: dict[str, pl.DataFrame]) -> dict[str, np.ndarray]:
    if "celltypes" in tables:
        return {"tau": tables["celltypes"]["tau"].to_numpy()}
    part = tables["snp_terms"].filter(term="part")
    columns = {"h2": tables["summary"]["h2"], "tau": part["tau"], "enrichment": part["enrichment"]}
    return {name: column.to_numpy() for name, column in columns.items() if len(column)}


def _share(values: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return 1 + (values - truths) / truths.mean()


def _rmse(
    values: np.ndarray, truths: np.ndarray, scenario: str = "", of: str = "", most: float = np.inf
) -> Cell:
    mse = marks.measured(scenario, of, "RMSE", (_share(values, truths) - 1) ** 2)
    root = np.sqrt(mse.value)
    return Cell(scenario, of, "RMSE", root, mse.error / (2 * root), mse.replicates, high=most)
