"""The intervals of xi, and the pooled slope of h2 on SCV, where denominators are noisy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ldscope
from ldscope.arrays import Floats
from ldscope.model.terms import COMMON_MAF
from ldscope.results.result import FitResult
from ldscope.thresholds import Z95
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS, text_file
from validation.marks import Cell
from validation.tier import Tier

ORDER = 67
TITLE = "Ratios with a noisy denominator"
VERDICT = "The intervals of xi hold their level, and the slope of h2 on SCV is not flattened."
METHOD = """
`ldscope pairs --estimator chi2` on z-scores drawn from a panel's own LD, and `ldscope meta` on each
ten traits, whose SCVs run from 0.3 to 0.6. Separate pairs of neighbouring SNPs in positive LD have
an xi of -0.8, and a term of their own in each MAF class. The fit of xi
also has a variance of their own for the low-frequency pairs, whose denominator is then mostly
noise. The mean χ² is about 3 in *strong* traits and 1.3 in *weak* ones. In *sparse* ones it is
about 2, and 5% of SNPs have effects. At least 93% of intervals should hold the truth. "If ± 1.96
SE" is the coverage of that interval, among the traits that have one. The slope should be within
0.05 of the true shrinkage on average. "If least squares" is the slope that `--original` gives.
"""
_XI, _REACH_BP, _LEAST_R = -0.8, 2_000, 0.3
_SCVS = np.linspace(0.3, 0.6, 10)
_DESIGNS = {"strong": (3, 1.0), "weak": (1.3, 1.0), "sparse": (2, 0.05)}
_LEAST_COVERAGE, _SLOPE_TOLERANCE = 0.93, 0.05
_MODEL = """
[[snp]]
name = "linked"
bed = '{bed}'

[[snp]]
name = "linked_rare"
bed = '{rare}'

[[pair]]
name = "near"
distance = [0, {reach}]
both_in = "linked"
split = ["maf"]
"""


@dataclass(frozen=True)
class _Pairs:
    """Neighbouring SNPs of one MAF class, each pair out of the others' reach."""

    genome: Genome
    first: list[int]
    r: Floats

    @classmethod
    def of(cls, genome: Genome) -> "_Pairs":
        bp, common, r = genome.snps["BP"].to_numpy(), genome.maf >= COMMON_MAF, genome.next_r
        suits = (r > _LEAST_R) & (np.diff(bp) < _REACH_BP) & (common[1:] == common[:-1])
        first: list[int] = []
        for i in np.flatnonzero(suits).tolist():
            if not first or bp[i] > bp[first[-1] + 1] + _REACH_BP:
                first.append(i)
        return cls(genome, first, r[first])

    @property
    def shrinkage(self) -> float:
        return float(1 + 2 * _XI * self.r.sum() / len(self.genome.snps))

    def store(self) -> Path:
        members = np.add.outer(self.first, [0, 1]).ravel()
        beds = {"bed": members, "rare": members[self.genome.maf[members] < COMMON_MAF]}
        files = {}
        for name, rows in beds.items():
            spans = self.genome.snps[rows].select("CHR", start=pl.col("BP") - 1, end="BP")
            files[name] = text_file(
                "snps.bed", spans.write_csv(separator="\t", include_header=False)
            )
        model = text_file("model.toml", _MODEL.format(reach=_REACH_BP, **files))
        return self.genome.store(model=model, derived="alt")

    def effects(self, rng: np.random.Generator, causal: float) -> Floats:
        """A column for each of `_SCVS`. The two SNPs of a pair have effects or not together."""
        first, second = np.array(self.first), np.array(self.first) + 1
        b = self.genome.effects(rng, len(_SCVS))
        b[second] = _XI * b[first] + np.sqrt(1 - _XI**2) * b[second]
        has_effect = rng.random(b.shape) < causal
        has_effect[second] = has_effect[first]
        return b * has_effect * np.sqrt(_SCVS / causal)


def run(tier: Tier) -> list[Cell]:
    designs = tier.pick(quick=["strong"], full=list(_DESIGNS))
    every = map(_Pairs.of, genomes(tier))
    return [cell for pairs in every for name in designs for cell in _scenario(tier, pairs, name)]


def _scenario(tier: Tier, pairs: _Pairs, design: str) -> Iterator[Cell]:
    genome, scores, (mean_chi2, causal) = pairs.genome, pairs.store(), _DESIGNS[design]
    scenario, n = f"{genome.name}, {design}", genome.size_for(mean_chi2, _SCVS.mean())
    rng = np.random.default_rng(tier.seed(scenario))
    groups = [
        genome.sumstats(rng, pairs.effects(rng, causal), n)
        for _ in range(tier.pick(quick=3, full=25))
    ]
    fit = partial(ldscope.pairs, scores=scores, estimator="chi2", ld="in-sample", threads=THREADS)
    fits = [fit(traits, terms=["base", "linked_rare", "near*"]) for traits in groups]
    pooled = [ldscope.meta(result) for result in fits]
    for label, results in (("xi", fits), ("pooled xi", pooled)):
        table = pl.concat(result.pair_terms for result in results).filter(pl.col("n_pairs") > 0)
        for (term,), rows in table.group_by("term", maintain_order=True):
            yield from _interval_cells(scenario, f"{label} `{term}`", rows, "xi", _XI)
    if not tier.quick:
        fits = [fit(traits, terms=["base", "near*"]) for traits in groups]
        yield from _slope_cells(scenario, fits, pairs.shrinkage)


def _slope_cells(scenario: str, fits: Sequence[FitResult], truth: float) -> Iterator[Cell]:
    lines = pl.concat(ldscope.meta(fit).slopes.filter(line="h2_on_scv") for fit in fits)
    yield from _interval_cells(scenario, "h2 on SCV", lines, "slope", truth)
    bias = marks.bias(scenario, "h2 on SCV", lines["slope"], [truth])
    yield replace(bias, low=-_SLOPE_TOLERANCE, high=_SLOPE_TOLERANCE)
    points = (fit.summary.select("scv", "h2").to_numpy().T for fit in fits)
    flattened = [x @ y / (x @ x) - truth for x, y in points]
    yield marks.measured(scenario, "h2 on SCV", "If least squares: bias", flattened)


def _interval_cells(
    scenario: str, quantity: str, rows: pl.DataFrame, name: str, truth: float
) -> Iterator[Cell]:
    value, se, low, high = (
        rows.select(name + end for end in ("", "_se", "_low", "_high")).to_numpy().T
    )
    covered = np.where(np.isnan(low), np.nan, (low <= truth) & (high >= truth))
    cell = marks.in_range(scenario, quantity, "Coverage", covered, _LEAST_COVERAGE)
    yield replace(cell, error=np.sqrt(_LEAST_COVERAGE * (1 - _LEAST_COVERAGE) / len(rows)))
    yield marks.measured(scenario, quantity, "Share bounded", np.isfinite(high - low))
    if (given := np.isfinite(se)).sum() > 1:
        symmetric = np.abs(value - truth)[given] <= Z95 * se[given]
        yield marks.measured(scenario, quantity, "If ± 1.96 SE", symmetric)
