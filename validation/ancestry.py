"""Admixed cohorts, and the principal component that a simulated GWAS adjusts for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import msprime
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.api.simulate import open_cohort
from ldscope.formats.genotypes.bed import SnpBatch, write_bed
from ldscope.model.model import PRESETS
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings
from ldscope.simulate.association import principal_components
from ldscope.simulate.panel import minor_frequency
from validation.cohorts import THREADS, Cohort, cached
from validation.tier import seed_of


@dataclass(frozen=True)
class Admixed(Cohort):
    """Each person's share of the first deme is uniform from 0 to 1.

    A haplotype takes each stretch from one deme. It draws its ancestry afresh, by its owner's
    share, at the crossovers of `generations` meioses.
    """

    generations: float = np.inf
    spacing: int = 1  # a stretch starts every so many of its lengths, for a long genome of few SNPs

    def _draw(self, folder: Path) -> None:
        write_bed(folder / "gwas.bed", self._batches(), self.people)

    def _batches(self) -> Iterator[SnpBatch]:
        rng, left = np.random.default_rng(seed_of(self.name)), self.snps
        share = np.repeat(rng.random(self.people), 2)
        step = self.spacing * self.stretch_bp
        morgans = self.population.recombination_rate * step
        first = rng.random(len(share)) < share
        for start in count(0, step):
            afresh = rng.random(len(share)) > np.exp(-self.generations * morgans)
            first = np.where(afresh, rng.random(len(share)) < share, first)
            bp, calls = self._stretch(first, rng)
            kept = np.flatnonzero(minor_frequency(calls) >= self.min_maf)[:left]
            bp = start + bp[kept]
            yield SnpBatch("1", bp, self.population.centimorgans(bp), calls[kept])
            if not (left := left - len(kept)):
                return

    def _stretch(self, first: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Positions and calls, given which haplotypes come from the first deme."""
        seeds, sizes = rng.integers(1, 2**32, size=2), {"one": first.sum(), "other": (~first).sum()}
        ancestry = msprime.sim_ancestry(
            [msprime.SampleSet(size, deme, ploidy=1) for deme, size in sizes.items()],
            demography=self.population.history(self.people)["demography"],
            recombination_rate=self.population.recombination_rate,
            sequence_length=self.stretch_bp,
            random_seed=seeds[0],
        )
        trees = msprime.sim_mutations(
            ancestry, rate=self.population.mutation_rate, model="binary", random_seed=seeds[1]
        )
        haplotypes = np.empty((trees.num_sites, len(first)), np.uint8)
        haplotypes[:, np.argsort(~first)] = trees.genotype_matrix(alleles=("0", "1"))
        return trees.sites_position.astype(np.int64) + 1, haplotypes[:, ::2] + haplotypes[:, 1::2]


def first_component(cohort: Cohort) -> Path:
    """An .eigenvec with the covariate of a design's `pcs = 1`."""
    return _component_files(cohort) / "pc.eigenvec"


def explained_by_component(cohort: Cohort) -> pl.DataFrame:
    """Each SNP's `MAF`, and its `r2` with the first component."""
    return pl.read_csv(_component_files(cohort) / "explained.csv")


def _component_files(cohort: Cohort) -> Path:
    def write(folder: Path) -> None:
        settings = ScoreSettings(PRESETS["base"], CONVENTIONS["standard"], derived="alt")
        with TemporaryDirectory() as scratch:
            opened = open_cohort(cohort.bed(), settings, Path(scratch), THREADS)
            component = principal_components(opened, 1, Path(scratch))
            r = np.concatenate([sums[:, 0] for _, sums in opened.products(component)])
        opened.people.with_columns(PC1=component[:, 0]).write_csv(
            folder / "pc.eigenvec", separator="\t"
        )
        table = pl.DataFrame({"MAF": opened.maf, "r2": (r / cohort.people) ** 2})
        table.write_csv(folder / "explained.csv")

    return cached(f"{cohort.name}-component", str(cohort.bed()), write)
