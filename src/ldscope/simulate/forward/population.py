"""One population, evolved forward in time under stabilizing selection by fwdpy11.

A new mutation has effect -beta, 0 or +beta with equal chances. A sample's trait g is the sum of
the effects of all their derived alleles, and their fitness is exp(-g^2 / (2 sigma^2)). At the
optimum, one copy of an allele thus costs s = beta^2 / (2 sigma^2).

In the diffusion limit, the population depends on N only through N mu, N r and N s, with time in
units of N generations. A population Q times smaller therefore stands for the paper's if it has
Q mu, Q r and sigma / sqrt(Q), and evolves for a Qth of the generations. Effects keep their values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask

PAPER_SIZE = 10_000
LENGTH_BP = 100_000
RATE = 1e-8  # of mutation and of recombination, per base and generation
GENERATIONS_PER_PERSON = 10
EFFECT = 0.1
WIDTHS = {"strong": 2.0, "moderate": 4.0, "none": 1e6}


@dataclass(frozen=True)
class Scenario:
    """A strength of selection and an effect size, on the paper's scale, in `size` diploids."""

    selection: str  # a key of WIDTHS
    effect: float
    size: int

    @property
    def rescaling(self) -> float:
        return PAPER_SIZE / self.size

    @property
    def rate(self) -> float:
        return RATE * self.rescaling

    @property
    def width(self) -> float:
        return WIDTHS[self.selection] / self.rescaling**0.5

    @property
    def generations(self) -> int:
        return GENERATIONS_PER_PERSON * self.size

    @property
    def selection_coefficient(self) -> float:
        return (self.effect / self.width) * (self.effect / self.width) / 2

    def seeds(self, seed: int, run: int) -> list[np.random.SeedSequence]:
        """Return the seeds of a run's evolution and its cohort, which depend on no other run."""
        identity = np.array([WIDTHS[self.selection], self.effect], "<f8").view("<u4").tolist()
        return np.random.SeedSequence(seed, spawn_key=(*identity, run)).spawn(2)


@dataclass(frozen=True)
class EvolvedRegion:
    """A population's polymorphic SNPs, in order of position."""

    bp: NDArray[np.int64]  # from 1
    effects: Floats  # per derived allele
    haplotypes: NDArray[np.uint8]  # (SNPs, 2 x samples), 1 if derived; a sample's two are adjacent

    @property
    def calls(self) -> NDArray[np.uint8]:
        return self.haplotypes[:, ::2] + self.haplotypes[:, 1::2]

    @property
    def frequency(self) -> Floats:
        return self.haplotypes.mean(axis=1)

    @property
    def maf(self) -> Floats:
        copies, total = self.haplotypes.sum(axis=1), self.haplotypes.shape[1]
        return np.minimum(copies, total - copies) / total

    def where(self, kept: Mask) -> "EvolvedRegion":
        return EvolvedRegion(self.bp[kept], self.effects[kept], self.haplotypes[kept])


def evolved_population(scenario: Scenario, seed: np.random.SeedSequence) -> Any:
    """fwdpy11's population at the end of a run that starts without variation.

    In fwdpy11, genotypes are worth 0, h s and scaling x s, and fitness is exp(-g^2 / (2 VS)).
    Its rates are per haplotype. Fixed mutations stay, as they still count towards the trait.
    """
    import fwdpy11 as fp

    per_haplotype = scenario.rate * LENGTH_BP
    optimum = fp.Optimum(optimum=0.0, VS=scenario.width**2, when=0)
    parameters = fp.ModelParams(
        nregions=[fp.Region(0, LENGTH_BP, 1)],
        sregions=[fp.ConstantS(0, LENGTH_BP, 1, sign * scenario.effect, h=1) for sign in (-1, 1)],
        recregions=[fp.PoissonInterval(0, LENGTH_BP, per_haplotype, discrete=True)],
        rates=(per_haplotype / 3, 2 * per_haplotype / 3, None),
        gvalue=fp.Additive(2, fp.GaussianStabilizingSelection.single_trait([optimum])),
        demography=fp.ForwardDemesGraph.tubes([scenario.size], burnin=GENERATIONS_PER_PERSON),
        simlen=scenario.generations,
        prune_selected=False,
    )
    population = fp.DiploidPopulation(scenario.size, LENGTH_BP)
    rng = fp.GSLrng(int(seed.generate_state(1)[0]))
    # The idle recorder returns to Python each generation, where Ctrl-C can be heard.
    fp.evolvets(rng, population, parameters, simplification_interval=100, recorder=lambda *_: None)
    return population


def polymorphisms(population: Any) -> EvolvedRegion:
    """Extract the polymorphic SNPs. A mutation on an occupied base moves to the next."""
    import fwdpy11 as fp

    matrix = fp.data_matrix_from_tables(
        population.tables, population.alive_nodes, record_neutral=True, record_selected=True
    )
    mutations = [population.mutations[key] for key in (*matrix.neutral_keys, *matrix.selected_keys)]
    parts = (matrix.neutral, matrix.selected)
    haplotypes = np.vstack([np.array(p, np.uint8).reshape(-1, 2 * population.N) for p in parts])
    positions = np.array([mutation.pos for mutation in mutations])
    effects = np.array([mutation.s for mutation in mutations])
    order = np.argsort(positions)
    order = order[np.ptp(haplotypes, axis=1)[order] > 0]
    rank = np.arange(len(order))
    bp = np.maximum.accumulate(positions[order].astype(np.int64) + 1 - rank) + rank
    return EvolvedRegion(bp, effects[order], haplotypes[order])


def cohort(region: EvolvedRegion, people: int, seed: np.random.SeedSequence) -> EvolvedRegion:
    """The population itself if it has that size, or else random unions of its haplotypes."""
    available = region.haplotypes.shape[1]
    if 2 * people == available:
        return region
    drawn = np.random.default_rng(seed).integers(available, size=2 * people)
    return EvolvedRegion(region.bp, region.effects, region.haplotypes.take(drawn, axis=1))
