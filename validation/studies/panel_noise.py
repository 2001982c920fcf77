"""h2 and SCV from external panels of 500, with and without the correction for their noise."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import ldscope
from ldscope.arrays import Indices
from ldscope.formats.genotypes.bed import SnpBatch, write_bed
from ldscope.model.terms import LOW_FREQUENCY_MAF
from ldscope.simulate.panel import Population
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS, cached, scored, text_file
from validation.marks import Cell
from validation.pair_cohort import PairCohort
from validation.tier import Tier, seed_of

ORDER = 46
TITLE = "Noise in a small panel"
VERDICT = "With 500 other people, the correction removes most of the loss of h2 and SCV."
METHOD = """
Eight disjoint panels of 500 people score a coalescent genome of 30,000 SNPs with MAF from 0.5%, for
a GWAS of 4,000 others. A replicate is a panel, so the ± covers how panels differ. Each panel fits
traits of its own, and its value is 1 plus the mean of its estimate less that from the GWAS's own
LD, over the truth. *Uncorrected* gives `--ld in-sample`, which turns the correction off. *Expected*
fits the mean of z² that the GWAS's own scores predict, which leaves only the panel's error.

On chromosome 22 the real people are the population, and a panel is 500 draws from them with
replacement. Z-scores have the population's LD within 1 cM, and a mean χ² of 2.
"""
FINDINGS = """
Uncorrected, `h2` loses 3% to 10% of the expected h2, and `pairs` about a quarter of h2 and SCV.
The correction leaves 1% or less, and 3%. With 1% of SNPs causal more is left: 2% for MAF bins, 6%
to 7% from `pairs`, give or take 2 or 3 points, and 4% for one score. Half of that last gap goes
with `--two-step 0`.
"""

_PEOPLE, _H2 = 500, 0.5
_COPIES = 24  # of each real person, for scores with hardly any finite-panel term
_TOLERANCES = {"h2": 0.02, "pairs": 0.05}
_WITH_PAIRS = ["maf", "proximity"]
_FITS = {  # the command, the model and the window
    "One score, 100 kb": ("h2", "base", "100kb"),
    "One score, 1 Mb": ("h2", "base", "1Mb"),
    "One score, 5 Mb": ("h2", "base", "5Mb"),
    "MAF bins, 5 Mb": ("h2", _WITH_PAIRS, "5Mb"),
    "`pairs`, 5 Mb": ("pairs", _WITH_PAIRS, "5Mb"),
}
_SPARSE = "1% causal"
Traits = Mapping[str, Any]


def run(tier: Tier) -> list[Cell]:
    cells = list(_coalescent(tier))
    for genome in [] if tier.quick else genomes(tier)[1:]:
        cells += _real(tier, genome)
    return cells


def _coalescent(tier: Tier) -> Iterator[Cell]:
    name, snps = tier.pick(quick=("pairs", 10_000), full=("noise", 30_000))
    population = Population(recombination_rate=4e-8)
    cohort = PairCohort(name, 4_000, snps, population, (4_000,), LOW_FREQUENCY_MAF)
    panels, each = tier.pick(quick=(3, 2), full=(8, 50))
    own = ldscope.load_store(cohort.store(model="base", window="100kb")).to_polars()
    chi2 = 1 + cohort.people * _H2 / snps * pl.col("ld:base")
    expected = {"expected": own.select("SNP", "A1", "A2", N=cohort.people, Z=chi2.sqrt())}
    plan = text_file("design.toml", f"[effects]\nh2 = {_H2}\ncausal = 0.01")
    simulate = partial(ldscope.simulate, cohort.bed(), design=plan, derived="alt", threads=THREADS)
    traits = list(simulate(replicates=panels * each, seed=tier.seed(_SPARSE)).sumstats.items())
    sparse = [dict(traits[number::panels]) for number in range(panels)]
    for label in tier.pick(quick=["One score, 1 Mb"], full=list(_FITS)):
        command, model, window = _FITS[label]
        stores = [
            cohort.store(4_000, model=model, window=window, keep=_people(number))
            for number in range(panels)
        ]
        reference = cohort.store(model=model, window="100kb")  # which holds all LD
        yield from _cells(f"{label}, expected", command, stores, reference, [expected] * panels)
        if window == "5Mb" or tier.quick:
            yield from _cells(f"{label}, {_SPARSE}", command, stores, reference, sparse)


def _people(number: int) -> Path:
    people = range(number * _PEOPLE + 1, (number + 1) * _PEOPLE + 1)
    return text_file("keep.txt", "".join(f"{i} {i}\n" for i in people))


def _real(tier: Tier, genome: Genome) -> Iterator[Cell]:
    rng, n = np.random.default_rng(tier.seed(genome.name)), genome.size_for(2, _H2)
    people, draws = genome.calls.shape[1], np.random.default_rng(seed_of("resampled"))
    beds = [_panel_of(genome, draws.choice(people, _PEOPLE)) for _ in range(8)]
    population = _panel_of(genome, np.tile(np.arange(people), _COPIES))
    for scenario, causal in (("all causal", 1), (_SPARSE, 0.01)):
        traits = [genome.sumstats(rng, genome.effects(rng, 12, causal) * _H2**0.5, n) for _ in beds]
        for label, model in (("one score", "base"), ("MAF bins", "maf")):
            options = {"model": model, "window": "1cM"}
            stores = [scored("resampled", bed, options) for bed in beds]
            name = f"{genome.name}, {label}, {scenario}"
            yield from _cells(name, "h2", stores, scored("resampled", population, options), traits)


def _panel_of(genome: Genome, people: Indices) -> Path:
    def write(folder: Path) -> None:
        bp, cm = (genome.snps[name].to_numpy() for name in ("BP", "CM"))
        calls = genome.calls.take(people, axis=1).view(np.uint8)
        write_bed(folder / "panel.bed", [SnpBatch("22", bp, cm, calls)], len(people))
        shutil.copyfile(genome.bed.with_suffix(".bim"), folder / "panel.bim")

    return cached("resampled", (genome, people.tolist()), write) / "panel.bed"


def _cells(
    scenario: str, command: str, stores: Sequence[Path], reference: Path, traits: Sequence[Traits]
) -> Iterator[Cell]:
    quantities = ["h2", "scv"] if command == "pairs" else ["h2"]
    options = {"estimator": "chi2"} if command == "pairs" else {"all_snps": True}

    def means(sumstats: Traits, store: Path, ld: str) -> Any:
        fit = getattr(ldscope, command)(sumstats, scores=store, ld=ld, threads=THREADS, **options)
        return fit.summary.select(quantities).to_numpy().mean(axis=0)

    own = np.array([means(sumstats, reference, "in-sample") for sumstats in traits])
    for check, ld in (("Corrected", "external"), ("Uncorrected", "in-sample")):
        found = np.array([means(*of_panel, ld) for of_panel in zip(traits, stores, strict=True)])
        for quantity, ratios in zip(quantities, (1 + (found - own) / _H2).T, strict=True):
            low, high = 1 - _TOLERANCES[command], 1 + _TOLERANCES[command]
            cell = marks.in_range(scenario, f"{quantity} / truth", check, ratios, low, high)
            yield cell if ld == "external" else cell.measured()
