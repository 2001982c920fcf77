"""The cohort, model and designs on which estimators of pair terms are judged.

The genome is unlinked regions of 100 SNPs. A region is one block of correlated effects and lies
inside one jackknife block, or nearly so: neither kind of edge cuts LD or a pair.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import msprime
import numpy as np
from numpy.typing import NDArray

import ldscope
from ldscope.formats.bed_writer import SnpBatch, write_bed
from ldscope.model.terms import LOW_FREQUENCY_MAF
from ldscope.simulate.panel import HUMAN_LIKE, minor_frequency
from ldscope.store.reader import Store

REGION_SNPS, _STRIDE_BP, _LENGTH_BP = 100, 200_000, 60_000
_HAPLOTYPES = 4_000  # a region's gene pool, from which each person draws two
_RECOMBINATION = 4e-8  # four times the human rate, for more independent loci a SNP
_CHROMOSOMES = [str(number) for number in range(7, 17)]  # clear of the MHC

_MODEL = """include = ["maf", "proximity"]

[[snp]]
name = "enhancer"
bed = "enhancers.bed"

[[pair]]
name = "enhancer_0_1kb"
distance = [0, 1000]
both_in = "enhancer"
split = ["maf", "ld_sign"]
"""


@dataclass(frozen=True)
class PairCohort:
    """A GWAS cohort, and other people of the same population for external panels."""

    folder: Path

    @classmethod
    def make(cls, folder: Path, regions: int, people: int, others: int, seed: int) -> "PairCohort":
        """Every third region is an enhancer, whole. SNPs have MAF of 0.5% or more in the cohort."""
        folder.mkdir(parents=True, exist_ok=True)
        cohort, rng = cls(folder), np.random.default_rng(seed)
        per_chromosome = -(-regions // len(_CHROMOSOMES))
        places = [
            (_CHROMOSOMES[i // per_chromosome], i % per_chromosome * _STRIDE_BP)
            for i in range(regions)
        ]
        drawn = [_region(people, others, rng) for _ in places]

        def batches(columns: slice) -> Iterator[SnpBatch]:
            for (chromosome, start), (bp, calls) in zip(places, drawn, strict=True):
                yield SnpBatch(
                    chromosome, start + bp, HUMAN_LIKE.centimorgans(start + bp), calls[:, columns]
                )

        write_bed(cohort.panel, batches(slice(people)), people)
        write_bed(folder / "others.bed", batches(slice(people, None)), others)
        (folder / "enhancers.bed").write_text(
            "".join(f"{name}\t{start}\t{start + _STRIDE_BP}\n" for name, start in places[::3])
        )
        cohort.model.write_text(_MODEL)
        return cohort

    @property
    def panel(self) -> Path:
        return self.folder / "cohort.bed"

    @property
    def model(self) -> Path:
        return self.folder / "model.toml"

    def design(self, name: str, scv: float, correlation: Mapping[str, float]) -> Path:
        """All SNPs are causal, with twice the variance in enhancers."""
        path = self.folder / f"{name}.toml"
        lines = ['include = ["proximity"]', _MODEL.partition("\n")[2], "[effects]", f"scv = {scv}"]
        lines += [f"block = {REGION_SNPS}", "variance = { enhancer = 1 }", "[effects.correlation]"]
        path.write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in correlation.items()), ""]))
        return path

    def scores(self, others: range | None = None, window: str | None = None) -> Store:
        """A store from the cohort itself, or from these of the other people."""
        panel, keep, name = self.panel, None, "own"
        if others is not None:
            name = f"{others.start}-{others.stop}"
            panel, keep = self.folder / "others.bed", self.folder / f"{name}.txt"
            keep.write_text("".join(f"{i + 1} {i + 1}\n" for i in others))
        out = self.folder / f"scores-{name}-{window or 'default'}"
        return ldscope.score(
            panel, out, model=self.model, derived="alt", keep=keep, window=window, threads=1
        )


def smallest_eigenvalue(store: Store, correlation: Mapping[str, float]) -> float:
    """Of the regions' correlation matrices. Above 0, the simulator clips nothing."""
    by_term = np.array([correlation.get(term.name, 0) for term in store.manifest.pair_terms])
    smallest = 1.0
    for shard in store.manifest.shards:
        term, first, second = store.pairs(shard).unpack()
        lower = np.zeros((-(-shard.stop // REGION_SNPS), REGION_SNPS, REGION_SNPS))
        np.add.at(
            lower, (first // REGION_SNPS, second % REGION_SNPS, first % REGION_SNPS), by_term[term]
        )
        smallest = min(smallest, 1 + np.linalg.eigvalsh(lower).min())
    return smallest


def _region(
    people: int, others: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Positions, and derived-allele counts as (SNPs, people + others)."""
    while True:
        ancestry_seed, mutation_seed = rng.integers(1, 2**32, size=2)
        ancestry = msprime.sim_ancestry(
            _HAPLOTYPES // 2,
            population_size=HUMAN_LIKE.size,
            recombination_rate=_RECOMBINATION,
            sequence_length=_LENGTH_BP,
            random_seed=ancestry_seed,
        )
        trees = msprime.sim_mutations(
            ancestry, rate=HUMAN_LIKE.mutation_rate, model="binary", random_seed=mutation_seed
        )
        pool = trees.genotype_matrix(alleles=("0", "1")).astype(np.uint8)
        drawn = rng.integers(_HAPLOTYPES, size=(2, people + others))
        sites = np.flatnonzero(minor_frequency(2 * pool) >= LOW_FREQUENCY_MAF / 2)
        by_haplotype = np.ascontiguousarray(pool[sites].T)
        calls = (by_haplotype[drawn[0]] + by_haplotype[drawn[1]]).T
        kept = np.flatnonzero(minor_frequency(calls[:, :people]) >= LOW_FREQUENCY_MAF)[:REGION_SNPS]
        if len(kept) == REGION_SNPS:
            return trees.sites_position[sites[kept]].astype(np.int64) + 1, calls[kept]
