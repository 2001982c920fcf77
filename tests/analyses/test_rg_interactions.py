import naive_rg
import numpy as np
import polars as pl
import pytest
from interaction_study import study
from matching import with_raising_alleles

import ldscope

BLOCKS = 20


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return study(tmp_path_factory.getbasetemp())


def cross(data, traits, **options):
    return ldscope.rg(traits, scores=data.scores, interactions=True, blocks=BLOCKS, **options)


def naive(snps, traits, pair, unadjusted, intercept):
    """Theta at +-10 SNPs and its error, with each replicate refitted from the dense matrix."""
    (z1, n1), (z2, n2) = (t.select("Z", "N").to_numpy().T for t in traits.values())
    maf, ld, near = snps.select("MAF", "ld:base", "near:25").to_numpy().T
    v, floor, n, m = 2 * maf * (1 - maf), np.maximum(ld, 1), np.sqrt(n1 * n2), (maf > 0.05).sum()
    first = pair["intercept_1"] + n1 * floor * np.clip(pair["h2_1"], 0, 1) / m
    second = pair["intercept_2"] + n2 * floor * np.clip(pair["h2_2"], 0, 1) / m
    both = pair["intercept"] + n * floor * np.clip(pair["gencov"], -1, 1) / m
    w = 1 / (np.abs(first * second) + both**2) / np.maximum(snps["weight_ld"].to_numpy(), 1)
    columns = [snps["int:10"].to_numpy(), ld]
    if not unadjusted:
        by_ld = np.array([np.log(floor), floor * np.log(floor), near])
        columns, w = [*columns, v, np.log(v), v * floor, *by_ld, *(v * by_ld)], w * v
    x = np.column_stack([n * column for column in columns] + [n * 0 + 1] * (intercept is None))
    kept = np.maximum(z1**2, z2**2) < 80
    x, y, w = x[kept], (z1 * z2)[kept] - (intercept or 0), w[kept]
    labels = naive_rg.equal_blocks(len(snps), BLOCKS)[kept]
    theta = [naive_rg.least_squares(x, y, w * (labels != b))[0] for b in range(-1, BLOCKS)]
    slopes = [
        (np.mean(z[z**2 < 80] ** 2) - 1) / np.mean((size * ld)[z**2 < 80])
        for z, size in ((z1, n1), (z2, n2))
    ]
    gram = (x.T * w) @ x
    allowance = np.hypot(0.003, 2 / 300) * np.sqrt(np.prod(slopes) * gram[1, 1])
    allowance *= np.sqrt(np.linalg.inv(gram)[0, 0]) * (not unadjusted)
    return theta[0], np.hypot(naive_rg.se(np.array(theta)), allowance)


@pytest.mark.parametrize("intercept", [None, 0.2])
@pytest.mark.parametrize("unadjusted", [False, True])
def test_theta_equals_a_dense_twin(data, unadjusted, intercept):
    traits = data.traits(0)
    traits["a"] = traits["a"].with_columns(traits["a"]["Z"].scatter([7, 900], 30.0))
    result = cross(data, traits, terms="base", unadjusted=unadjusted, intercept_gencov=intercept)
    row = result.rg_interactions.filter(window="10").row(0, named=True)
    expected = naive(data.snps, traits, result.rg.row(0, named=True), unadjusted, intercept)
    assert (row["theta"], row["theta_se"]) == pytest.approx(expected, rel=1e-4)
    assert row["test"] == ("unadjusted" if unadjusted else "adjusted")


def test_a_given_m_leaves_theta_as_it_is(data):
    traits = data.traits(2)
    halves = ldscope.h2(traits, scores=data.scores).snp_terms.filter(trait="a")["m"].to_numpy() / 2
    own, halved = (cross(data, traits, terms="base", m=m) for m in (None, halves))
    assert halved.rg["gencov"][0] == pytest.approx(own.rg["gencov"][0] / 2)
    np.testing.assert_allclose(halved.rg_interactions["theta"], own.rg_interactions["theta"], 1e-6)


def both_ways(data, trait, **options):
    own = ldscope.interactions(trait, scores=data.scores, blocks=BLOCKS, **options).interactions
    return cross(data, {"a": trait, "b": trait}, **options).rg_interactions, own


def test_a_trait_against_itself_has_about_its_own_theta(data):
    both, own = both_ways(data, data.traits(1)["a"])
    assert both["window"].to_list() == own["window"].to_list()
    for name in ("theta", "tagged"):
        assert ((both[name] - own[name]).abs() < 0.5 * own[f"{name}_se"]).all()


@pytest.mark.parametrize("unadjusted", [False, True])
def test_without_noise_it_has_exactly_its_own(data, unadjusted):
    """The two fits differ only in their weights, which then do not matter."""
    z = (1 + 0.3 * pl.col("ld:base") + 0.06 * pl.col("int:10")).sqrt()
    trait = with_raising_alleles(data.snps.select("SNP", "A1", "A2", Z=z, N=10_000))
    both, own = both_ways(data, trait, unadjusted=unadjusted, terms="10")
    assert both["theta"].item() == pytest.approx(6e-6, rel=1e-4)
    assert both["tagged"].item() == pytest.approx(own["tagged"].item(), rel=1e-4)


@pytest.mark.parametrize("shared", [-0.9, 0, 0.9])
def test_the_true_theta_is_recovered(data, shared):
    fits = [cross(data, data.traits(seed, shared), terms="10") for seed in range(4)]
    theta, se = np.mean([fit.rg_interactions.select("theta", "theta_se").row(0) for fit in fits], 0)
    assert abs(theta - shared * 1e-5) < 3 * se / np.sqrt(len(fits)) < 0.9e-5


def test_all_pairs_are_fitted_whatever_the_order_and_alleles_and_rg_is_unchanged(data):
    traits = data.traits(3)
    traits["swapped"] = traits["a"].with_columns(A1="A2", A2="A1", Z=-pl.col("Z"))
    result = cross(data, traits)
    rows = result.rg_interactions.filter((pl.col("trait1") == "b") | (pl.col("trait2") == "b"))
    np.testing.assert_allclose(*rows.select("theta", "tagged_se").to_numpy().reshape(2, -1), 1e-6)
    assert len(result.rg_interactions) == 15
    assert result.rg.equals(ldscope.rg(traits, scores=data.scores, blocks=BLOCKS).rg)


def test_the_command_writes_the_table(data, run, tmp_path):
    for name, trait in data.traits(4).items():
        trait.write_csv(tmp_path / f"{name}.tsv", separator="\t")
    files = [
        tmp_path / "a.tsv",
        tmp_path / "b.tsv",
        "--scores",
        data.scores,
        "--out",
        tmp_path / "o",
    ]
    assert "--interactions" in run("rg", *files, "--unadjusted", status=1).stderr
    assert "average" in run("rg", *files, "--interactions").stdout
    assert len(ldscope.load_result(tmp_path / "o").rg_interactions) == 5
