"""The one-sided test of theta, and the test of misfit beside it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import ldscope
from ldscope.store.reader import ScoreStore
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS, replicate
from validation.marks import Cell
from validation.studies._interactions import MODEL, by_window, one_sided_level, route
from validation.studies._ldsc import cohort
from validation.tier import Tier

ORDER = 85
TITLE = "The sign of theta"
VERDICT = "Misfit that makes theta negative is reported as misfit, and is no finding."
METHOD = """
`ldscope interactions` on additive traits. *The paper's design* gives effects only to the tenth of
SNPs with the lowest LD scores, in the cohort of [Heritability](h2.md). In the other rows z-scores
are drawn from a panel's own LD, with a mean χ² of about 2, and all SNPs have effects, or 1% of
them, or that tenth. At most 7% of traits should have a `theta_p` below 5%, and the interval should
leave out 0 in just those. "Two-sided" is the test that `--original` gives a window.
"""
_H2, _MEAN_CHI2 = 0.5, 2


def run(tier: Tier) -> list[Cell]:
    cells = [cell for genome in genomes(tier) for cell in _on(genome, tier)]
    if tier.quick:
        return cells
    people, scenario = cohort(tier), "The paper's design"
    routes = {scenario: route(people)}
    done = replicate(people, "ildsc-low-ld", routes, replicates=100, seed=tier.seed(scenario))
    windows = by_window(done.fits[scenario]["interactions"])
    return [cell for window, rows in windows for cell in _cells(scenario, window, rows)] + cells


def _on(genome: Genome, tier: Tier) -> Iterator[Cell]:
    scores = genome.store(model=MODEL)
    store = ScoreStore.open(scores)
    ld = np.concatenate([store.scores(s, ["ld:base"])["ld:base"] for s in store.manifest.shards])
    designs = {"low LD": (1.0, ld <= np.quantile(ld, 0.1))}
    if not tier.quick:
        designs |= {"all causal": (1.0, ld > -np.inf), "1% causal": (0.01, ld > -np.inf)}
    for design, (causal, has_effect) in designs.items():
        scenario = f"{genome.name}, {design}"
        rng = np.random.default_rng(tier.seed(scenario))
        effects = genome.effects(rng, tier.pick(quick=12, full=150), causal, 1.0 * has_effect)
        n = round(genome.size_for(_MEAN_CHI2, _H2) * ld.mean() / ld[has_effect].mean())
        traits = genome.sumstats(rng, effects * np.sqrt(_H2), n)
        fit = ldscope.interactions(traits, scores=scores, threads=THREADS)
        for window, rows in by_window(fit.interactions):
            yield from _cells(scenario, window, rows)


def _cells(scenario: str, window: str, rows: pl.DataFrame) -> Iterator[Cell]:
    yield one_sided_level(scenario, window, rows)
    agrees = (rows["theta_low"] > 0) == (rows["theta_p"] < marks.LEVEL)
    yield marks.in_range(scenario, window, "Interval agrees", agrees, 1, 1)
    yield marks.power(scenario, window, rows["misfit_p"], "Misfit: rejected")
    if window != "average":
        both = 2 * np.minimum(rows["theta_p"], rows["misfit_p"])
        yield marks.power(scenario, window, both, "Two-sided: rejected")
