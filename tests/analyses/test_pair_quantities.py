"""Excess covariance, enrichment in MAF classes and sub-models, against dense matrices."""

from dataclasses import replace

import dense_model
import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel
from polars.testing import assert_frame_equal

import ldscope
from ldscope.engine.checks import noisy_xi
from ldscope.model.terms import PairTerm

GROUPS = {"near": "proximity", "gene": "gene", "coding": "functional"}


@pytest.fixture(autouse=True)
def terms_have_groups(monkeypatch):
    monkeypatch.setattr(
        dense_model, "PairTerm", lambda name, *_: PairTerm(name, GROUPS[name.split("_")[0]])
    )


def full_model(overlapping=False, **settings):
    model = DenseModel.random(5, **settings)
    coding, common = model.annotations["coding"], model.snps["MAF"].to_numpy() >= 0.05
    gap = np.abs(np.subtract.outer(*[np.arange(len(coding))] * 2))
    model.annotations |= {"coding_common": coding & common, "late_common": model.a[:, 2] > 0.7}
    model.annotations["late_common"] &= common
    model.pairs["coding_pos"] = np.outer(coding, coding) & (gap > 0) & (gap < 9) & (model.r > 0)
    if overlapping:
        model.pairs["near_wide"] = (gap > 1) & (gap < 7) & (np.abs(model.r) > 0.1)
    return model


def fit(model, folder, **options):
    scores = model.write(folder, 101)
    return ldscope.pairs({"t": model.trait()}, scores=scores, blocks=20, **options)


@pytest.mark.parametrize("overlapping", [False, True])
def test_excess_is_over_disjoint_cells(tmp_path, overlapping):
    model = full_model(overlapping)
    result, graphs = fit(model, tmp_path), list(model.pairs.values())
    covariance = np.tensordot(result.replicates("t", "pair_terms", "omega"), graphs, 1)
    cell = sum(2**k * g for k, (name, g) in enumerate(model.pairs.items()) if "near" in name)
    for q in np.unique(cell)[1:]:
        covariance[:, cell == q] -= covariance[:, cell == q].mean(1, keepdims=True)
    expected = np.column_stack([covariance[:, graph].sum(1) for graph in graphs])
    excess = result.replicates("t", "pair_terms", "cov_excess")
    np.testing.assert_allclose(excess, expected, atol=1e-10)
    assert np.abs(excess[0, 2:4]).min() > 1e-4
    assert result.pair_terms["cov_excess_p"][0] == 1


@pytest.mark.parametrize(
    ("convention", "alpha"), [("standard", -1), ("standard", -0.4), ("ldspec", -1)]
)
def test_ldspecs_enrichment_is_within_the_maf_class(tmp_path, convention, alpha):
    model = full_model(convention=convention, alpha=alpha)
    result, graphs = fit(model, tmp_path, original=True), list(model.pairs.values())
    variance = result.replicates("t", "snp_terms", "tau") @ model.a.T * model.w
    omega, term = result.replicates("t", "pair_terms", "omega"), model.annotations["coding_common"]
    background, r = model.snps["MAF"].to_numpy() >= 0.05, [g * model.r for g in graphs]
    if convention == "ldspec":
        background = term | model.annotations["late_common"]
        r = [g * model.r[g].mean() for g in graphs]
    for name, pairs in (("enrichment", np.tensordot(omega, r, 1)), ("scv_enrichment", 0 * model.r)):
        inside, whole = (variance @ m + pairs @ m @ m for m in (term, background))
        each = inside / term.sum()
        expected = {
            name: each / (whole / background.sum()),
            f"{name}_contrast": each - (whole - inside) / (background & ~term).sum(),
        }
        for quantity, values in expected.items():
            ours = result.replicates("t", "snp_terms", quantity, ["coding_common"])
            np.testing.assert_allclose(ours[:, 0], values, rtol=1e-5)


def test_pairs_that_cross_a_terms_edge_count_in_its_enrichment(tmp_path):
    model = full_model()
    result, graphs = fit(model, tmp_path), list(model.pairs.values())
    variance = result.replicates("t", "snp_terms", "tau") @ model.a.T
    totals = result.replicates("t", "pair_terms", "omega") * (graphs * model.r).sum((1, 2))
    coding, common = model.annotations["coding"], model.snps["MAF"].to_numpy() >= 0.05
    eligible = np.array([np.ones(len(coding)), np.ones(len(coding)), coding, coding])
    by_snp = variance + totals @ (eligible / eligible.sum(axis=1, keepdims=True))
    for name, background in (("coding", np.ones_like(common)), ("late_common", common)):
        inside = model.annotations[name]
        each, rest, mean = (
            by_snp[:, m].mean(1) for m in (inside, background & ~inside, background)
        )
        for quantity, values in {
            "enrichment": each / mean,
            "enrichment_contrast": each - rest,
        }.items():
            ours = result.replicates("t", "snp_terms", quantity, [name])
            np.testing.assert_allclose(ours[:, 0], values, rtol=1e-5)


@pytest.mark.parametrize("prefix", GROUPS)
def test_a_submodel_equals_a_store_of_its_terms(tmp_path, prefix):
    model = full_model()
    alone = replace(model, pairs={k: g for k, g in model.pairs.items() if k.startswith(prefix)})
    selected = fit(model, tmp_path / "all", submodel=GROUPS[prefix])
    for name, table in fit(alone, tmp_path / "alone").tables.items():
        assert_frame_equal(selected.tables[name], table, abs_tol=1e-12)
    with pytest.raises(ldscope.InputError, match="Choose from: baseline"):
        fit(alone, tmp_path / "again", submodel="gene" if prefix != "gene" else "functional")


def test_baseline_keeps_ldspecs_weights_and_blocks(tmp_path):
    model = full_model()
    result = fit(model, tmp_path / "all", submodel="baseline")
    trait, scores = model.trait(), {k: x.astype(float) for k, x in model.scores().items()}
    n, ld, own = trait["N"].to_numpy(), np.maximum(scores["ld:base"], 0.1), scores["self_ld"]
    weight = 1 / (ld * ((n * ld / len(n) + 1) ** 2 + (n * ld / len(n) + own) ** 2))
    x = np.column_stack([*(n * v for name, v in scores.items() if name.startswith("ld:")), own])
    block = np.arange(300) // 15
    fits = dense_model.refit_without_each_block(x, trait["Z"].to_numpy() ** 2, weight, block)
    np.testing.assert_allclose(result.replicates("t", "snp_terms", "tau"), fits[:, :-1], atol=1e-8)
    assert "pair_terms" not in result.tables
    assert result.summary["h2"][0] == result.summary["h2_all"][0] == result.summary["scv"][0]


def test_noisy_xi():
    ends = {"xi_low": [-0.6, -0.1, -1.8, None], "xi_high": [-0.2, np.inf, -0.6, None]}
    table = pl.DataFrame({"term": list("abcd"), "xi": [-0.4, 0.1, -1.2, None]} | ends)
    (said,) = noisy_xi(table)
    assert said.values == {"count": 2, "total": 4, "terms": ["b", "c"]}
    assert not noisy_xi(table[:1])
