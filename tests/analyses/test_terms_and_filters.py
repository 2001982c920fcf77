import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel

import ldscope
from ldscope.engine.traits import looks_human


def row(table, term):
    return table.row(by_predicate=pl.col("term") == term, named=True)


def said(result, code):
    """The values of each notice with this code."""
    return [notice.values for _, notice in result.notices if notice.code == code]


def test_empty_and_implied_terms_are_left_out_and_still_reported(tmp_path):
    model = DenseModel.random()
    plain = ldscope.pairs(model.trait(), scores=model.write(tmp_path / "plain"))
    coding, pairs = model.annotations["coding"], model.pairs
    model.annotations |= {"none": coding & False, "^non.*$": ~coding}
    pairs |= {"no_pairs": pairs["gene"] & False, "both": pairs["near_pos"] | pairs["near_neg"]}
    result = ldscope.pairs(model.trait(), scores=model.write(tmp_path / "more"))

    assert result.summary["h2"][0] == pytest.approx(plain.summary["h2"][0], rel=1e-9)
    implied = row(result.snp_terms, "^non.*$")
    assert implied["tau"] is None
    assert implied["scv"] == pytest.approx(plain.snp_terms["scv"][0] - plain.snp_terms["scv"][1])
    assert row(result.pair_terms, "both")["cov"] == pytest.approx(plain.pair_terms["cov"][:2].sum())
    assert row(result.pair_terms, "no_pairs")["xi"] is None
    left_out = [(values["case"], *values["terms"]) for values in said(result, "terms_left_out")]
    cases, terms = ["empty", "implied"] * 2, ["none", "^non.*$", "no_pairs", "both"]
    assert left_out == list(zip(cases, terms, strict=True))


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        (lambda a: {"copy": a["coding"]}, "coding, copy"),
        (lambda a: {"shifted": 2 * a["age"] + 1}, "base, age, shifted"),
        (lambda a: {"rest": ~a["coding"], "again": ~a["coding"]}, "rest, again"),
    ],
)
def test_other_collinear_terms_are_named(tmp_path, extra, named):
    model = DenseModel.random()
    model.annotations |= extra(model.annotations)
    store = model.write(tmp_path / "store")
    with pytest.raises(ldscope.InputError, match=f"collinear.*: {named}\\."):
        ldscope.h2(model.trait(), scores=store)
    assert ldscope.h2(model.trait(), scores=store, terms="cod*").snp_terms["term"].to_list() == [
        "base",
        "coding",
    ]


def test_a_term_seen_in_one_block_or_none(tmp_path):
    only_first = np.arange(300) < 3
    model = DenseModel.random(overrides={"dld:gene": 1.0 * only_first})
    store = model.write(tmp_path / "store")
    result = ldscope.pairs(model.trait(), scores=store, blocks=20)
    gene = row(result.pair_terms, "gene")
    assert gene["omega"] is not None
    assert gene["omega_se"] is None and 0 < gene["xi_p"] <= 1
    assert row(result.pair_terms, "near_pos")["omega_se"] > 0
    assert said(result, "one_block") == [{"terms": ["dld:gene"], "case": "model"}]

    result = ldscope.pairs(model.trait()[3:], scores=store)
    assert row(result.pair_terms, "gene")["omega"] is None
    assert said(result, "empty_term") == [{"terms": ["dld:gene"], "case": "totals"}]


def test_xi_without_variance_is_explained(tmp_path):
    model = DenseModel.random()
    z = np.sqrt(50 - model.scores()["ld:base"].astype(float))
    trait = model.trait().with_columns(Z=z, N=1000.0)
    model.overrides["self_ld"] = np.ones(300)
    result = ldscope.pairs(trait, scores=model.write(tmp_path / "store"))
    assert result.pair_terms["xi"].null_count() == 3
    assert any(
        v["case"] == "variance" and "near_pos" in v["terms"] for v in said(result, "no_estimate")
    )
    assert said(result, "negative_h2")


@pytest.mark.parametrize(
    ("convention", "rule", "lost"),
    [
        ("standard", "auto", 37),
        ("standard", "keep", 0),
        ("ildsc", "auto", 0),
        ("ildsc", "drop", 37),
    ],
)
def test_mhc(tmp_path, convention, rule, lost):
    model = DenseModel.random(sizes={"5": 150, "6": 150}, step=250_000, convention=convention)
    result = ldscope.h2(model.trait(), scores=model.write(tmp_path / "store"), mhc=rule)
    (record,) = result.record["traits"].values()
    assert record["snps_lost"].get("in the MHC (chr6:25-34 Mb)", 0) == lost
    assert result.summary["n_snps"][0] == 300 - lost


@pytest.mark.parametrize(
    ("ends", "snp", "human"),
    [
        ({"6": 171_050_000, "17": 81_100_000}, "6:3", True),  # GRCh37
        ({"6": 170_740_000, "17": 83_200_000, "x": 156e6}, "6:3", True),  # GRCh38
        ({"6": 40e6}, "rs1", True),
        ({"6": 149e6, "14": 124e6}, "rs1", False),  # mouse
        ({"6": 117e6, "29": 51e6}, "rs1", False),  # cattle
        ({"6": 170.8e6, "1": 274e6}, "rs1", False),  # pig
        ({"6": 31e6, "1": 43e6}, "snp1", False),  # rice
    ],
)
def test_what_looks_human(ends, snp, human):
    assert looks_human(ends, pl.Series([snp])) == human


def test_ld_kind(tmp_path):
    model = DenseModel.random()
    store = model.write(tmp_path / "store")
    traits = {"large": model.trait(), "small": model.trait().with_columns(N=500.0)}
    assert ldscope.h2(traits, scores=store).summary["ld"].to_list() == ["external", "in-sample"]
    assert set(ldscope.h2(traits, scores=store, ld="external").summary["ld"]) == {"external"}


@pytest.mark.parametrize("fit", [ldscope.h2, ldscope.pairs])
def test_an_outlier_of_any_size_is_left_out(tmp_path, fit):
    model = DenseModel.random()
    store, trait = model.write(tmp_path / "store"), model.trait()
    result = fit(trait.with_columns(trait["Z"].scatter(0, 1e200)), scores=store)
    assert result.summary["h2"][0] == pytest.approx(fit(trait[1:], scores=store).summary["h2"][0])


def test_a_term_without_common_snps_has_only_h2_all(tmp_path):
    model = DenseModel.random()
    model.annotations["rare"] = rare = model.snps["MAF"].to_numpy() <= 0.05
    result = ldscope.h2(model.trait(), scores=model.write(tmp_path / "store"))
    term = row(result.snp_terms, "rare")
    assert term["h2"] is term["h2_se"] is None
    variances = model.a @ result.snp_terms["tau"].to_numpy()
    assert term["h2_all"] == pytest.approx(variances[rare].sum(), rel=1e-5)
    assert result.summary["h2"][0] == pytest.approx(variances[~rare].sum(), rel=1e-5)


def test_a_panel_without_common_snps_has_only_h2_all(tmp_path):
    model = DenseModel.random()
    model.snps = model.snps.with_columns(MAF=0.02)
    result = ldscope.h2(model.trait(), scores=model.write(tmp_path / "store"))
    summary = result.summary.row(0, named=True)
    assert summary["h2"] is summary["h2_se"] is summary["h2_common"] is None
    assert summary["h2_all_se"] > 0
    assert said(result, "no_common_snps")


def test_totals_over_a_missing_chromosome_are_flagged(tmp_path):
    model = DenseModel.random(sizes={"1": 150, "2": 150})
    traits = {"whole": model.trait(), "half": model.trait()[:150]}
    result = ldscope.h2(traits, scores=model.write(tmp_path / "store"))
    found = [(name, n.values) for name, n in result.notices if n.code == "absent_chromosomes"]
    assert found == [("half", {"terms": ["2"]})]
