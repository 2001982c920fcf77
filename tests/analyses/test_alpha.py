from types import SimpleNamespace

import numpy as np
import pytest

from ldscope import InputError
from ldscope.analyses.interactions.alpha import AlphaProfile
from ldscope.engine.blocks import Blocks
from ldscope.engine.inputs import TraitInput
from ldscope.engine.traits import AlignedSumstats
from ldscope.store.alphas import AlphaGrid

GRID = AlphaGrid((), -1, 0, least_v=0.01).with_fewest_nodes()


class Genome:
    """Independent groups of ten SNPs in strong LD, which have like frequencies."""

    def __init__(self, groups=1500):
        rng = np.random.default_rng(0)
        maf = np.exp(rng.uniform(np.log(0.01), np.log(0.4), (groups, 1)))
        maf = maf * rng.uniform(0.8, 1.2, (groups, 10))
        self.v = 2 * maf * (1 - maf)
        shared = rng.uniform(0, 0.95, (groups, 1, 1))
        self.r = shared + (1 - shared) * np.eye(10)
        self.root = np.linalg.cholesky(self.r)
        nodes = np.array([self.score(alpha) for alpha in GRID.nodes], np.float32)
        self.profile = AlphaProfile(nodes, GRID, self.score(-1))

    def estimate(self, trait, blocks=200):
        rule = SimpleNamespace(of=lambda used: Blocks.own(used, blocks))
        return self.profile.estimate(trait, rule)

    def score(self, alpha):
        return np.einsum("gjk,gk->gj", self.r**2, self.v ** (1 + alpha)).ravel()

    def trait(self, seed, alpha, signal=1.0):
        rng, variance = np.random.default_rng(seed), self.v ** (1 + alpha)
        b = rng.standard_normal(self.v.shape) * np.sqrt(signal * variance / variance.mean())
        z = self.r @ b[..., None] + self.root @ rng.standard_normal((*b.shape, 1))
        return observed(z.ravel() ** 2)


def observed(chi2):
    n = np.full(len(chi2), 1e4)
    return AlignedSumstats(TraitInput("t", "t", {}), np.sqrt(chi2), n, n > 0)


@pytest.fixture(scope="module")
def genome():
    return Genome()


@pytest.mark.parametrize("alpha", [-1, -0.83, -0.38, 0])
def test_exact_means_give_alpha(genome, alpha):
    trait = observed(1.2 + 2 * genome.score(alpha))
    assert genome.estimate(trait).alpha == pytest.approx(alpha)


@pytest.mark.parametrize("alpha", [-1, -0.5, 0])
def test_estimates_centre_on_the_truth_and_intervals_cover_it_despite_ld(genome, alpha):
    fits = [genome.estimate(genome.trait(seed, alpha), 50) for seed in range(60)]
    assert np.mean([fit.alpha for fit in fits]) == pytest.approx(alpha, abs=0.05)
    assert sum(fit.lower <= alpha <= fit.upper for fit in fits) >= 53
    assert np.mean([fit.upper - fit.lower for fit in fits]) < 0.25


def test_large_loci_and_unused_snps_do_not_count(genome):
    chi2 = 1 + genome.score(-0.4)
    chi2[:30], chi2[5000:6000] = 1e5, 60
    trait = observed(chi2).without(slice(5000, 6000), "unused")
    assert genome.estimate(trait).alpha == pytest.approx(-0.4)


def test_an_edge_and_a_weak_trait_are_named(genome):
    beyond = genome.estimate(genome.trait(1, 0.6))
    assert (beyond.alpha, *beyond.doubt.kind[:2]) == (0, "alpha_edge", "wider")
    for trait in (genome.trait(1, -0.5, signal=0), observed(np.zeros(genome.v.size))):
        weak = genome.estimate(trait)
        assert (weak.lower, weak.upper, weak.doubt.code) == (-1, 0, "alpha_weak")


def test_too_few_snps_are_refused(genome):
    with pytest.raises(InputError, match="too few"):
        genome.estimate(genome.trait(0, 0).without(slice(3, None), "unused"))
