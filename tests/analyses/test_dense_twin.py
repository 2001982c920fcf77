"""Whole fits against the formulas, evaluated on dense matrices."""

import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel, jackknife_se, refit_without_each_block
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_rg import equal_blocks

import ldscope

cases = given(
    seed=st.integers(0, 9999),
    shard_size=st.sampled_from([30, 64, 101, 1000]),
    alpha=st.sampled_from([-1.0, -0.4]),
    scored_share=st.sampled_from([1.0, 0.8]),
    missing=st.sampled_from([0.0, 0.2]),
    intercept=st.sampled_from([None, None, 1.1]),
)


def aligned(model, trait):
    rows = model.snps.join(trait, on="SNP", how="left", maintain_order="left")
    chi2, n = rows["Z"].to_numpy() ** 2, rows["N"].to_numpy()
    used = model.scored & (chi2 < 80)
    scores = {name: x[used].astype(float) for name, x in model.scores().items()}
    return chi2[used], n[used], scores, used


def check(table, row, name, replicates, sizes):
    value, se = table[name][row], table[f"{name}_se"][row]
    if not np.isfinite(replicates).all():
        assert se is None
        return
    expected_se = jackknife_se(replicates, sizes)
    assert value == pytest.approx(replicates[0], abs=1e-5 * expected_se + 1e-14), name
    assert se == pytest.approx(expected_se, rel=1e-4, abs=1e-14), name


@settings(max_examples=12)
@cases
def test_pairs(tmp_path_factory, seed, shard_size, alpha, scored_share, missing, intercept):
    model = DenseModel.random(seed, scored_share=scored_share, alpha=alpha)
    trait = model.trait(seed, missing)
    store = model.write(tmp_path_factory.mktemp("store"), shard_size)
    result = ldscope.pairs(trait, scores=store, threads=1 + seed % 2, intercept=intercept)

    chi2, n, scores, used = aligned(model, trait)
    ld, own = np.maximum(scores["ld:base"], 0.1), scores["self_ld"]
    signal = n * ld / len(n)
    weight = 1 / (ld * ((signal + 1) ** 2 + (signal + own) ** 2))
    block = equal_blocks(model.scored.sum(), 20)[used[model.scored]]
    x = np.column_stack([*(n * v for name, v in scores.items() if ":" in name), own])
    fits = refit_without_each_block(x, chi2, weight, block, intercept)
    sizes = np.ones(20)

    graphs = list(model.pairs.values())
    variance = fits[:, :3] @ model.a.T * model.w
    covariance = np.tensordot(fits[:, 3:6], graphs, 1)

    def h2(members):
        return variance @ members + (covariance * model.r) @ members @ members

    everyone, coding = np.ones(len(used)), model.a[:, 1]
    check(result.summary, 0, "h2", h2(everyone), sizes)
    check(result.summary, 0, "h2_common", h2(model.snps["MAF"].to_numpy() > 0.05), sizes)
    check(result.summary, 0, "shrinkage", h2(everyone) / variance.sum(1), sizes)
    if intercept is None:
        check(result.summary, 0, "intercept", fits[:, -1], sizes)
    else:
        assert result.summary["intercept", "intercept_se"].row(0) == (intercept, None)
    check(result.snp_terms, 1, "scv", variance @ coding, sizes)
    # Near pairs may join any SNPs, and the gene's are all coding.
    near = model.w @ coding / model.w.sum()
    share = variance @ coding + fits[:, 3:6] @ ((graphs * model.r).sum((1, 2)) * [near, near, 1])
    check(result.snp_terms, 1, "enrichment", share / h2(everyone) / coding.mean(), sizes)
    check(result.snp_terms, 2, "tau", fits[:, 2], sizes)
    assert result.snp_terms["enrichment"][2] is None

    s, below = (np.sqrt(np.maximum(sign * variance, 0)) for sign in (1, -1))
    for k, graph in enumerate(graphs):
        cov, scale = covariance[:, graph].sum(1), ((s @ graph) * s - (below @ graph) * below).sum(1)
        expected = sum(covariance[:, q].mean(1) * (q & graph).sum() for q in graphs[:2])
        assert result.pair_terms["n_pairs"][k] == graph.sum()
        check(result.pair_terms, k, "omega", fits[:, 3 + k], sizes)
        check(result.pair_terms, k, "cov", cov, sizes)
        if not scale[0] > 0:
            assert result.pair_terms.select("xi", "xi_excess").row(k) == (None, None)
            continue
        with np.errstate(all="ignore"):
            check(result.pair_terms, k, "xi", cov / scale, sizes)
            check(result.pair_terms, k, "xi_excess", (cov - expected) / scale, sizes)


@pytest.mark.parametrize("budget", [1, 1 << 29])
def test_traits_in_a_batch_equal_traits_alone(tmp_path, monkeypatch, budget):
    monkeypatch.setattr("ldscope.engine.context._BATCH_BYTES", budget)
    model = DenseModel.random()
    store = model.write(tmp_path / "store", 100)
    traits = {name: model.trait(seed, 0.1) for seed, name in enumerate("abc")}
    together = ldscope.pairs(traits, scores=store)
    alone = [ldscope.pairs({name: trait}, scores=store) for name, trait in traits.items()]
    assert together.pair_terms.equals(pl.concat(result.pair_terms for result in alone))
