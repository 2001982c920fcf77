"""Seeded genotype panels with real LD, from the coalescent with recombination."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msprime
import numpy as np
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import InputError
from ldscope.formats.genotypes.bed import MISSING, SnpBatch, write_bed

# The coalescent's cost is quadratic in length, so a chromosome joins independent stretches.
STRETCH_BP = 5_000_000
BATCH_CALLS = 1 << 22
GROWTH_GENERATIONS = 200


@dataclass(frozen=True)
class Population:
    """Diploids that mate at random. Rates are per base and generation."""

    size: float = 10_000
    recombination_rate: float = 1e-8
    mutation_rate: float = 1.25e-8
    fst: float = 0  # above 0: two demes of this size, which split long enough ago for Hudson's Fst
    growth: float = 0  # above 0: growth from `size` at this rate, in the last GROWTH_GENERATIONS

    def history(self, n_samples: int) -> dict[str, object]:
        """msprime's arguments for the individuals and their past. The demes have half each."""
        if not (self.fst or self.growth):
            return {"samples": n_samples, "population_size": self.size}
        demography, present = msprime.Demography(), self.size
        samples = {"one": n_samples // 2, "other": n_samples - n_samples // 2}
        samples = samples if self.fst else {"one": n_samples}
        present *= np.exp(self.growth * GROWTH_GENERATIONS)
        for name in samples:
            demography.add_population(name=name, initial_size=present, growth_rate=self.growth)
            if self.growth:
                demography.add_population_parameters_change(
                    GROWTH_GENERATIONS, population=name, growth_rate=0
                )
        if self.fst:
            demography.add_population(name="ancestral", initial_size=self.size)
            time = 2 * self.size * self.fst / (1 - self.fst)
            time += GROWTH_GENERATIONS if self.growth else 0  # growing demes hardly drift
            demography.add_population_split(time, derived=list(samples), ancestral="ancestral")
        return {"samples": samples, "demography": demography}

    def centimorgans(self, bp: NDArray[np.int64]) -> NDArray[np.float64]:
        return 100 * self.recombination_rate * bp.astype(np.float64)


HUMAN_LIKE = Population()


def simulate_panel(
    path: Path,
    *,
    n_samples: int,
    n_snps: int,
    seed: int,
    min_maf: float = 0.001,
    redraw_rate: float = 0.0,
    missing_rate: float = 0.0,
    population: Population = HUMAN_LIKE,
    stretch_bp: int = STRETCH_BP,
) -> None:
    """Write one chromosome to the .bed `path`, with the derived allele in column 5 of the .bim.

    A share `redraw_rate` of the calls is drawn afresh from the SNP's frequency, which blurs LD as
    wrong calls do. SNPs are then held to `min_maf`, and a share `missing_rate` of the calls is
    hidden. Panels that differ only in `missing_rate` have the same SNPs and the same other calls,
    and a panel with more SNPs continues one with fewer.
    """
    if n_samples < 2 or n_snps < 1:
        raise InputError("A simulated panel needs at least 2 people and 1 SNP.")
    if not (0 <= redraw_rate <= 1 and 0 <= missing_rate <= 1 and 0 < min_maf < 0.5):
        raise InputError("Give rates from 0 to 1, and a smallest MAF above 0 and below 0.5.")
    ancestry_rng, redraw_rng, missing_rng = np.random.default_rng(seed).spawn(3)

    def batches() -> Iterator[SnpBatch]:
        left = n_snps
        for start in count(0, stretch_bp):
            for bp, calls in stretch(population, n_samples, stretch_bp, min_maf, ancestry_rng):
                _redraw(calls, redraw_rate, redraw_rng)
                kept = np.flatnonzero(minor_frequency(calls) >= min_maf)[:left]
                bp, calls = start + bp[kept], calls[kept]
                calls.ravel()[_some_calls(calls, missing_rate, missing_rng)] = MISSING
                yield SnpBatch("1", bp, population.centimorgans(bp), calls)
                simulating.advance(len(kept))
                if not (left := left - len(kept)):
                    return

    with progress.task("Simulating a panel", n_snps, "SNPs") as simulating:
        write_bed(path, batches(), n_samples)


def stretch(
    population: Population, n_samples: int, length: int, min_maf: float, rng: np.random.Generator
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.uint8]]]:
    """Batches of positions (from 1) and derived-allele counts (SNPs, samples) along `length` bp."""
    ancestry_seed, mutation_seed = rng.integers(1, 2**32, size=2)
    ancestry = msprime.sim_ancestry(
        **population.history(n_samples),
        recombination_rate=population.recombination_rate,
        sequence_length=length,
        random_seed=ancestry_seed,
        record_provenance=False,
    )
    trees = msprime.sim_mutations(
        ancestry,
        rate=population.mutation_rate,
        model="binary",  # the ancestral state is 0
        random_seed=mutation_seed,
        record_provenance=False,
    )
    variants = trees.variants(alleles=("0", "1"), copy=False)
    positions = trees.sites_position.astype(np.int64) + 1
    batch_snps = max(1, BATCH_CALLS // n_samples)
    for first in range(0, len(positions), batch_snps):
        bp = positions[first : first + batch_snps]
        haplotypes = np.empty((len(bp), 2 * n_samples), np.uint8)
        for row in haplotypes:
            row[:] = next(variants).genotypes
        calls = haplotypes[:, ::2] + haplotypes[:, 1::2]
        kept = minor_frequency(calls) >= min_maf
        yield bp[kept], calls[kept]


def minor_frequency(calls: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Each SNP's MAF. No call may be missing."""
    copies, total = calls.sum(axis=1, dtype=np.int32), 2 * calls.shape[1]
    return np.minimum(copies, total - copies) / total


def _redraw(calls: NDArray[np.uint8], rate: float, rng: np.random.Generator) -> None:
    chosen = _some_calls(calls, rate, rng)
    frequency = calls.mean(axis=1) / 2
    calls.ravel()[chosen] = rng.binomial(2, frequency[chosen // calls.shape[1]])


def _some_calls(
    calls: NDArray[np.uint8], rate: float, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Flat indices that take in each call with probability `rate`."""
    return rng.choice(calls.size, rng.binomial(calls.size, rate), replace=False, shuffle=False)
