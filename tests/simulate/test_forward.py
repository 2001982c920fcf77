from itertools import combinations

import numpy as np
import pytest

from ldscope.simulate.forward import population as forward
from ldscope.simulate.forward.population import Scenario
from ldscope.simulate.forward.runs import ForwardRun, outcome, outcomes
from ldscope.simulate.forward.truth import diversity_table, ld_table, xi_table

pytest.importorskip("fwdpy11")

BINS = {"0_100bp": (0, 100), "100bp_1kb": (100, 1000), "1_10kb": (1000, 10000)}


def runs(selection, count, size=50):
    return [ForwardRun(Scenario(selection, 0.1, size), 1, number, True) for number in range(count)]


@pytest.mark.parametrize("size", [50, 200, 10_000])
def test_rescaling_keeps_the_papers_products(size):
    scenario = Scenario("strong", 0.1, size)
    assert size * scenario.rate == pytest.approx(1e4 * 1e-8)
    assert size * scenario.selection_coefficient == pytest.approx(1e4 * 0.1**2 / (2 * 2**2))
    assert scenario.generations / size == 100_000 / 10_000


def test_the_engine_follows_the_model():
    scenario = Scenario("moderate", 0.1, 100)
    population = forward.evolved_population(scenario, np.random.SeedSequence(1))
    region, people = forward.polymorphisms(population), np.array(population.diploid_metadata)
    assert (population.N, population.generation) == (100, 1000)
    assert set(region.effects) == {-0.1, 0, 0.1}
    assert np.diff(region.bp).min() > 0
    from_fixed_alleles = people["g"] - region.effects @ region.calls
    assert np.ptp(from_fixed_alleles) < 1e-9 < np.ptp(people["g"])
    assert people["w"] == pytest.approx(np.exp(-(people["g"] ** 2) / (2 * 4**2 / 100)))


def test_without_selection_diversity_is_4_n_mu_and_effects_are_unrelated():
    tallies, regions = zip(*map(outcome, runs("none", 150)), strict=True)
    diversity, se = diversity_table(tallies).row(0)
    assert se < 0.04 * 4e-4
    equilibrium_reached = 1 - np.exp(-10 / 2)  # after 10 N generations
    assert abs(diversity - 4 * 1e4 * 1e-8 * equilibrium_reached) < 3 * se
    effects = np.concatenate([region.effects for region in regions])
    assert np.unique(effects, return_counts=True)[1] / len(effects) == pytest.approx(
        1 / 3, abs=0.02
    )
    table = xi_table(tallies)
    assert (table["xi"] / table["xi_se"]).abs().max() < 3.5


def test_selection_makes_xi_negative_in_positive_ld():
    table = xi_table([outcome(run)[0] for run in runs("moderate", 50)])
    xi, se = table.filter(term="1_10kb_common_pos").select("xi", "xi_se").row(0)
    assert xi < -3 * se


def naive_sums(region):
    products, squares, lds = {}, {"common": [], "lowfreq": []}, {}
    snps = []
    for bp, effect, calls in zip(region.bp, region.effects, region.calls.astype(int), strict=True):
        maf = min(calls.sum(), (2 - calls).sum()) / (2 * len(calls))
        if maf >= 0.005:
            stratum, b = (
                "common" if maf >= 0.05 else "lowfreq",
                effect * (2 * maf * (1 - maf)) ** 0.5,
            )
            snps.append((bp, stratum, b, calls))
            squares[stratum].append(b * b)
    for (bp1, stratum, b1, g1), (bp2, other, b2, g2) in combinations(snps, 2):
        for name, (lower, upper) in BINS.items():
            if lower <= bp2 - bp1 < upper:
                r = np.corrcoef(g1, g2)[0, 1]
                kind = "neutral" if b1 * b2 == 0 else "same" if b1 * b2 > 0 else "opposite"
                lds.setdefault(kind, []).append((np.cov(g1, g2, ddof=0)[0, 1] / 2, r))
                if stratum == other and abs(r) > 1e-12:
                    term = f"{name}_{stratum}_{'pos' if r > 0 else 'neg'}"
                    products.setdefault(term, []).append(b1 * b2)
    return products, squares, lds


def test_tables_equal_a_naive_twin():
    tallies, regions = zip(*map(outcome, runs("moderate", 4, size=120)), strict=True)
    naive = [naive_sums(region) for region in regions]

    def pooled(part, key, without=None):
        return np.array(
            [x for n, run in enumerate(naive) if n != without for x in run[part].get(key, [])]
        )

    for row in xi_table(tallies).iter_rows(named=True):
        term, stratum = row["term"], row["maf_class"]
        xi, *deleted = (
            pooled(0, term, n).mean() / pooled(1, stratum, n).mean() for n in (None, 0, 1, 2, 3)
        )
        products = pooled(0, term)
        assert row["n_pairs"] == 2 * len(products)
        assert row["xi"] == pytest.approx(xi)
        assert row["xi_se"] ** 2 == pytest.approx(3 / 4 * np.sum((deleted - np.mean(deleted)) ** 2))
        assert row["xi_causal"] == pytest.approx(products.sum() / abs(products).sum())
    for kind, d, r in ld_table(tallies).select("pairs", "d", "r").iter_rows():
        assert (d, r) == pytest.approx(tuple(pooled(2, kind).mean(axis=0)))


def test_a_run_is_the_same_whatever_the_count_and_the_workers():
    alone, spread = list(outcomes(runs("strong", 2), 1)), list(outcomes(runs("strong", 5), 2))
    for (_, first), (_, second) in zip(alone, spread[:2], strict=True):
        assert np.array_equal(first.haplotypes, second.haplotypes)
    assert len({tally.diversity for tally, _ in spread}) == 5
