"""A small cohort, and a GWAS of a trait whose nearby effects are negatively correlated.

Effects of standardised derived alleles are normal, with variance SCV / M at each of M SNPs. Two
SNPs have correlation XI if they are under 100 bp apart, in positive LD, and both common or both
low-frequency; all other effects are independent. SNPs are thinned until none has two neighbours
that close. The covariance is then made of 2 x 2 blocks, positive definite for any |XI| < 1, and
the pair model holds exactly:

    h2 = E[b' R b] = SCV * (1 + 2 XI * (sum of r over the correlated pairs) / M)

The genome is many short unlinked regions, as in an exome. In each, with R the cohort's LD, the
z-scores are those of N_GWAS samples who have that LD: z = sqrt(N_GWAS) R b + e, e ~ Normal(0, R).

A control trait has XI = 0. Nothing here shares code with the scores or the fits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.formats.genotypes.bed import SnpBatch, write_bed
from ldscope.formats.outputs import whole
from ldscope.simulate.panel import Population, minor_frequency, stretch

N_SAMPLES = 1_024  # no MAF can fall on the edge of a class
N_GWAS = 1_000_000
SCV, XI = 0.5, -0.7
CAUSAL_TERMS = ("0_100bp_common_pos", "0_100bp_lowfreq_pos")
CLOSE_BP, MIN_MAF, COMMON_MAF = 100, 0.005, 0.05
N_CHROMOSOMES, REGIONS_PER_CHROMOSOME, REGION_BP = 20, 340, 3_000
_REGIONS_PER_STRETCH = 20
GAP_BP = 11_000  # beyond the longest pair term
# Ten times the human effective size: LD is short, so a small genome holds many independent tests.
POPULATION = Population(size=100_000, recombination_rate=1e-8, mutation_rate=1e-8)


@dataclass(frozen=True)
class ExampleTruth:
    """The trait's expected values, given the cohort's genotypes."""

    n_snps: int
    h2: float
    scv: float
    xi: dict[str, float]  # by pair term; it is 0 for every other term


@dataclass(frozen=True)
class _Region:
    """A region's z-scores, for effects of variance 1: z = sqrt(N tau) * signal + noise."""

    names: list[str]
    signal: NDArray[np.float64]  # (2, SNPs): the trait and its control
    noise: NDArray[np.float64]
    pair_r: float  # the sum of r over its correlated pairs


def simulate_example(
    bed: Path, trait: Path, control: Path, seed: int, n_chromosomes: int = N_CHROMOSOMES
) -> ExampleTruth:
    """Write the cohort to `bed` and the two GWAS to .sumstats.gz files."""
    cohort_rng, trait_rng = np.random.default_rng(seed).spawn(2)
    regions: list[_Region] = []

    def batches() -> Iterator[SnpBatch]:
        for batch in _cohort(n_chromosomes, cohort_rng):
            regions.append(_associations(batch, trait_rng))
            yield batch

    write_bed(bed, batches(), N_SAMPLES)
    names = [name for region in regions for name in region.names]
    tau = SCV / len(names)
    z = np.hstack([np.sqrt(N_GWAS * tau) * region.signal + region.noise for region in regions])
    for path, scores in zip((trait, control), z, strict=True):
        gwas = {"SNP": names, "A1": SnpBatch.a1, "A2": SnpBatch.a2, "Z": scores, "N": N_GWAS}
        with whole(path) as draft:
            pl.DataFrame(gwas).write_csv(
                draft, separator="\t", float_precision=4, compression="gzip", check_extension=False
            )
    h2 = SCV + 2 * XI * tau * sum(region.pair_r for region in regions)
    return ExampleTruth(len(names), h2, SCV, dict.fromkeys(CAUSAL_TERMS, XI))


def _cohort(n_chromosomes: int, rng: np.random.Generator) -> Iterator[SnpBatch]:
    """A batch a region. No window or pair spans a gap, across which the z-scores have no LD."""
    for chromosome in range(1, n_chromosomes + 1):
        for number, (offsets, calls) in enumerate(islice(_regions(rng), REGIONS_PER_CHROMOSOME)):
            bp = (REGION_BP + GAP_BP) * number + offsets + 1
            yield SnpBatch(str(chromosome), bp, POPULATION.centimorgans(bp), calls)


def _regions(rng: np.random.Generator) -> Iterator[tuple[NDArray[np.int64], NDArray[np.uint8]]]:
    """Unlinked regions without end: pieces of longer stretches, each with its samples shuffled."""
    while True:
        parts = stretch(POPULATION, N_SAMPLES, _REGIONS_PER_STRETCH * REGION_BP, MIN_MAF, rng)
        bp, calls = map(np.concatenate, zip(*parts, strict=True))
        kept = _with_one_close_neighbour_at_most(bp)
        (pieces, offsets), calls = np.divmod(bp[kept] - 1, REGION_BP), calls[kept]
        for inside in (pieces == piece for piece in np.unique(pieces)):
            yield offsets[inside], calls[inside].take(rng.permutation(N_SAMPLES), axis=1)


def _with_one_close_neighbour_at_most(bp: NDArray[np.int64]) -> list[int]:
    """Indices of the SNPs to keep, chosen from left to right."""
    kept, last, last_is_paired = [], -CLOSE_BP, False
    for index, position in enumerate(bp.tolist()):
        close = position - last < CLOSE_BP
        if not (close and last_is_paired):
            kept.append(index)
            last, last_is_paired = position, close
    return kept


def _associations(batch: SnpBatch, rng: np.random.Generator) -> _Region:
    """Draw a region's effects b and noise. With x of unit rows, R = x x', so R is never formed."""
    x = batch.calls - batch.calls.mean(axis=1, keepdims=True)  # exact, so r = 0 is never positive
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
    r_next = np.einsum("ij,ij->i", x[:-1], x[1:]) / (lengths[:-1] * lengths[1:])
    x /= lengths[:, None]

    common = minor_frequency(batch.calls) >= COMMON_MAF
    close = np.diff(batch.bp) < CLOSE_BP
    first = np.flatnonzero(close & (r_next > 0) & (common[:-1] == common[1:]))
    effects = rng.standard_normal((2, len(x)))
    trait = effects[0]
    trait[first + 1] = XI * trait[first] + np.sqrt(1 - XI**2) * trait[first + 1]

    noise = rng.standard_normal((2, N_SAMPLES)) @ x.T
    return _Region(batch.names, effects @ x @ x.T, noise, float(r_next[first].sum()))
