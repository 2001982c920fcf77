"""From genotypes to estimates, against the outputs of ldsc, LDSPEC and i-LDSC."""

import json

import numpy as np
import polars as pl
import pytest

import ldscope
from ldscope.regression.jackknife import Jackknife


@pytest.fixture(scope="module")
def real(shared):
    return shared / "reference" / "real-chr22"


def fit_height(fit, real, out, **options):
    store = ldscope.score(real / "1000G_eur_chr22.bed", out=out / "store", **options)
    return fit(real / "expected" / "height.sumstats.gz", scores=store, original=True)


def read(file):
    return pl.read_csv(file, separator="\t", null_values="NA")


def check_totals(result, expected):
    names = {"h2": "tot", "h2_se": "tot_se", "intercept": "intercept"}
    for ours, theirs in (names | {"intercept_se": "intercept_se"}).items():
        assert result.summary[ours][0] == pytest.approx(expected[theirs], rel=1e-3)


@pytest.mark.parametrize(("name", "window"), [("h2_kb1000", "1000kb"), ("h2_cm1", "1cM")])
def test_ldsc_one_score(real, tmp_path, name, window):
    result = fit_height(ldscope.h2, real, tmp_path, model=["base"], window=window)
    check_totals(result, json.loads((real / "expected" / f"{name}.json").read_text()))
    assert result.summary["n_snps"][0] == 14_954


def test_ldsc_partitioned(real, tmp_path):
    annot = [real / "annot4.annot.gz"]
    result = fit_height(ldscope.h2, real, tmp_path, annot=annot, window="1000kb")
    check_totals(result, json.loads((real / "expected" / "h2_annot4.json").read_text()))
    ours, theirs = result.snp_terms, read(real / "expected" / "h2_annot4.results")
    se = theirs["Coefficient_std_error"]
    assert ((ours["tau"] - theirs["Coefficient"]).abs() < 0.01 * se).all()
    np.testing.assert_allclose(ours["tau_se"], se, rtol=1e-3)
    np.testing.assert_allclose(ours["h2"] / ours["h2"][0], theirs["Prop._h2"], rtol=1e-3)
    for column, reference in (("", ""), ("_se", "_std_error"), ("_p", "_p")):
        expected = theirs[f"Enrichment{reference}"][1:3]
        np.testing.assert_allclose(ours[f"enrichment{column}"][1:3], expected, rtol=1e-3)
    assert ours["enrichment"][3] is None
    deleted = result.delete_values.filter(pl.col("block") > 0, table="summary", quantity="h2")
    expected = np.loadtxt(real / "expected" / "h2_annot4.delete")
    np.testing.assert_allclose(deleted["value"], expected, rtol=1e-3)


@pytest.mark.parametrize(("win", "alpha"), [(100, 0), (100, 0.45), (10, 0)])
def test_ildsc(real, tmp_path, win, alpha):
    options = {"model": ["interactions"], "window": "1cM", "convention": "ildsc", "alpha": -alpha}
    result = fit_height(ldscope.interactions, real, tmp_path, **options)
    file = real.parent / "ildsc-chr22" / "expected" / f"fixed_win{win}_alpha{alpha}.json"
    expected = json.loads(file.read_text())
    ours = result.interactions.row(by_predicate=pl.col("window") == str(win // 2), named=True)
    assert ours["theta"] == pytest.approx(expected["coef"][1], rel=1e-4)
    assert ours["theta_se"] == pytest.approx(expected["coef_se"][1], rel=1e-4)
    if win == 100:
        assert result.summary["h2"][0] == pytest.approx(expected["cat"][0], rel=1e-4)


def check_ldspec(result, expected, base):
    ours = {row["term"]: row for row in result.snp_terms.to_dicts() + result.pair_terms.to_dicts()}
    ours[base] = ours["base"]
    tables = read(expected / "tau.tsv"), read(expected / "omega.tsv").rename({"pannot": "annot"})
    theirs = {row["annot"]: row for table in tables for row in table.to_dicts()}

    def check(row, name, value, se):
        assert row[name] == pytest.approx(value, abs=0.02 * se), (row, name)
        assert row[f"{name}_se"] == pytest.approx(se, rel=0.01), (row, name)

    *coefficients, (_, intercept, _, se) = read(expected / "coef.tsv").iter_rows()
    check(result.summary.row(0, named=True), "intercept", intercept, se)
    for score, value, _, se in coefficients:
        kind, term = score.split(":", 1)
        check(ours[term], "tau" if kind == "LD" else "omega", value, se)
    names = {"h2_shrink": "shrinkage", "cor": "xi", "ecor": "xi_excess"}
    for term, quantity, value in read(expected / "uncorrected.tsv").iter_rows():
        if quantity != "ecov":
            check(ours[term], names.get(quantity, quantity), value, theirs[term][f"{quantity}_se"])
    # The reference's enrichments exist only after its jackknife correction.
    (record,) = result.record["traits"].values()
    jackknife = Jackknife(np.array(record["block_sizes"]))
    for row in tables[0].drop_nulls("h2_enrich").to_dicts():
        term = row["annot"]
        replicates = result.delete_values.filter(quantity="enrichment", term=term)["value"]
        corrected = ours[term] | {"enrichment": jackknife.corrected(replicates.to_numpy())}
        check(corrected, "enrichment", row["h2_enrich"], row["h2_enrich_se"])
    for row in tables[1].to_dicts():
        assert ours[row["annot"]]["n_pairs"] == row["n_pair"]


@pytest.mark.parametrize(("name", "window"), [("whole-chromosome", "50Mb"), ("window-10mb", "5Mb")])
def test_ldspec_chr22(real, tmp_path, name, window):
    folder = real.parent / "ldspec-chr22"
    store = ldscope.score(
        real / "1000G_eur_chr22.bed",
        out=tmp_path / "store",
        annot=[folder / "model.c22.annot.gz"],
        pair_annot=sorted(folder.glob("*.npz")),
        window=window,
        derived="alt",
        convention="ldspec",
    )
    result = ldscope.pairs(folder / "height.sumstats.gz", scores=store)
    check_ldspec(result, folder / "expected" / name, "AN:all")


def test_ldspec_toy(real, tmp_path):
    folder = real.parent / "ldspec-toy"
    store = ldscope.score(
        folder / "data.geno.c@.pgen",
        out=tmp_path / "store",
        annot=[folder / "data.c@.annot.gz"],
        pair_annot=[folder / "proxy_0_1000.ld_n100_p100.maf_all.c@.pannot_mat.npz"],
        window="500kb",
        derived="alt",
        convention="ldspec",
    )
    result = ldscope.pairs(folder / "simu.seed_0.sumstats.gz", scores=store)
    check_ldspec(result, folder / "expected", "AN:all_common")
