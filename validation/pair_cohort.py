"""The cohort, model and designs on which estimators of pair terms are judged.

The genome is unlinked regions of 100 SNPs. A region is one block of correlated effects, and a
jackknife block holds about five regions, so that neither kind of edge cuts much LD.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msprime
import numpy as np
from numpy.typing import NDArray

from ldscope.formats.genotypes.bed import SnpBatch, write_bed
from ldscope.model.terms import LOW_FREQUENCY_MAF
from ldscope.simulate.panel import Population, minor_frequency
from ldscope.store.reader import ScoreStore
from validation.cohorts import Cohort, text_file
from validation.tier import Tier, seed_of

REGION_SNPS, _STRIDE_BP, _LENGTH_BP = 100, 200_000, 60_000
_HAPLOTYPES = 4_000  # a region's gene pool, from which each person draws two
_CHROMOSOMES = [str(number) for number in range(7, 17)]  # clear of the MHC
_SCV = 0.7

# Both distances share a value, so that the enhancers' doubled covariance is within the model.
CORRELATED = {
    f"{distance}_{stratum}": value
    for distance in ("0_100bp", "100bp_1kb")
    for stratum, value in (("common_pos", -0.08), ("lowfreq_pos", -0.1), ("lowfreq_neg", 0.1))
} | {"enhancer_0_1kb_common_pos": 0.2}
SCENARIOS: dict[str, dict[str, float]] = {"Null": {}, "Correlated": CORRELATED}

_TERMS = """
[[snp]]
name = "enhancer"
bed = '{bed}'

[[pair]]
name = "enhancer_0_1kb"
distance = [0, 1000]
both_in = "enhancer"
split = ["maf", "ld_sign"]
"""


@dataclass(frozen=True)
class PairCohort(Cohort):
    """Its one external panel is a pool of other people, from which `external` takes some."""

    def model(self) -> Path:
        """MAF bins, proximity, and an enhancer that is every third region, with its pairs."""
        return text_file("model.toml", f'include = ["maf", "proximity"]\n{self._terms()}')

    def design(self, correlation: Mapping[str, float]) -> Path:
        """All SNPs are causal, with twice the variance in enhancers."""
        if self._smallest_eigenvalue(correlation) < 0:
            raise ValueError("The simulator would clip these correlations, and break the model.")
        lines = ['include = ["proximity"]', self._terms(), "[effects]", f"scv = {_SCV}"]
        lines += [f"block = {REGION_SNPS}", "variance = { enhancer = 1 }", "[effects.correlation]"]
        lines += [f"{term} = {value}" for term, value in correlation.items()]
        return text_file("design.toml", "\n".join(lines))

    def own(self, **options: Any) -> Path:
        """In-sample scores."""
        return self.store(model=self.model(), **options)

    def external(self, size: int, number: int, **options: Any) -> Path:
        """Scores from other people. Panels of one size and different numbers are disjoint."""
        people = range(number * size, (number + 1) * size)
        keep = text_file("keep.txt", "".join(f"{i + 1} {i + 1}\n" for i in people))
        return self.store(self.panels[0], model=self.model(), keep=keep, **options)

    def _terms(self) -> str:
        rows = (f"{name}\t{start}\t{start + _STRIDE_BP}\n" for name, start in self._places()[::3])
        return _TERMS.format(bed=text_file("enhancers.bed", "".join(rows)))

    def _places(self) -> list[tuple[str, int]]:
        regions = self.snps // REGION_SNPS
        places = (divmod(i, -(-regions // len(_CHROMOSOMES))) for i in range(regions))
        return [(_CHROMOSOMES[chromosome], place * _STRIDE_BP) for chromosome, place in places]

    def _draw(self, folder: Path) -> None:
        rng, (others,) = np.random.default_rng(seed_of(self.name)), self.panels
        regions = [(place, self._region(rng)) for place in self._places()]

        def batches(people: slice) -> Iterator[SnpBatch]:
            for (chromosome, start), (bp, calls) in regions:
                yield SnpBatch(chromosome, start + bp, (start + bp) / 1e6, calls[:, people])

        write_bed(folder / "gwas.bed", batches(slice(self.people)), self.people)
        write_bed(folder / f"{others}.bed", batches(slice(self.people, None)), others)

    def _region(self, rng: np.random.Generator) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
        """Positions, and derived-allele counts as (SNPs, everyone). MAF is the GWAS's own."""
        while True:
            ancestry_seed, mutation_seed = rng.integers(1, 2**32, size=2)
            ancestry = msprime.sim_ancestry(
                **self.population.history(_HAPLOTYPES // 2),
                recombination_rate=self.population.recombination_rate,
                sequence_length=_LENGTH_BP,
                random_seed=ancestry_seed,
            )
            trees = msprime.sim_mutations(
                ancestry, self.population.mutation_rate, model="binary", random_seed=mutation_seed
            )
            pool = trees.genotype_matrix(alleles=("0", "1")).astype(np.uint8)
            sites = np.flatnonzero(minor_frequency(2 * pool) >= self.min_maf / 2)
            haplotypes = np.ascontiguousarray(pool[sites].T)
            one, other = rng.integers(_HAPLOTYPES, size=(2, self.people + self.panels[0]))
            calls = (haplotypes[one] + haplotypes[other]).T
            maf = minor_frequency(calls[:, : self.people])
            if len(kept := np.flatnonzero(maf >= self.min_maf)[:REGION_SNPS]) == REGION_SNPS:
                return trees.sites_position[sites[kept]].astype(np.int64) + 1, calls[kept]

    def _smallest_eigenvalue(self, correlation: Mapping[str, float]) -> float:
        """Of the regions' matrices of effect correlations."""
        store, smallest = ScoreStore.open(self.own()), 1.0
        by_term = np.array([correlation.get(term.name, 0.0) for term in store.manifest.pair_terms])
        for shard in store.manifest.shards:
            term, first, second = store.pairs(shard).unpack()
            lower = np.zeros((-(-shard.stop // REGION_SNPS), REGION_SNPS, REGION_SNPS))
            at = first // REGION_SNPS, second % REGION_SNPS, first % REGION_SNPS
            np.add.at(lower, at, by_term[term])
            smallest = min(smallest, 1 + np.linalg.eigvalsh(lower).min())
        return smallest


def pair_cohort(tier: Tier) -> PairCohort:
    """Recombination is four times the human rate, which gives more independent loci a SNP."""
    people, snps = tier.pick(quick=(4_000, 10_000), full=(20_000, 50_000))
    population = Population(recombination_rate=4e-8)
    return PairCohort("pairs", people, snps, population, (people,), LOW_FREQUENCY_MAF)
