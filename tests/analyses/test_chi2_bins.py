"""The saved bins of chi-square equal the plain means of a per-SNP prediction."""

import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel
from interaction_study import study
from numpy.testing import assert_allclose

import ldscope
from ldscope.engine import chi2_bins


def check(bins, ld, chi2, fitted):
    """Bins are runs of SNPs in order of LD score, so their counts say who is in each."""
    assert sum(bins["count"]) == len(ld) and len(bins["count"]) >= 15
    assert max(bins["count"]) < 2.5 * len(ld) / len(bins["count"])
    members = np.split(np.argsort(ld), np.cumsum(bins["count"])[:-1])
    for name, values in (("ld", ld), ("chi2", chi2), ("fitted", fitted)):
        assert_allclose(bins[name], [values[rows].mean() for rows in members], rtol=1e-4)


def predicted(result, name, snps, offset=1):
    """From the tables' coefficients, SNP by SNP."""
    total = 0
    for table, kind, column in (("snp_terms", "ld", "tau"), ("pair_terms", "dld", "omega")):
        if table in result.tables:
            for term, value in result.tables[table].filter(trait=name)["term", column].rows():
                total += (value or 0) * snps[f"{kind}:{term}"].to_numpy()
    intercept = result.summary.filter(trait=name)["intercept"].item()
    return intercept * offset + snps["N"].to_numpy() * total


@pytest.mark.parametrize("shard_size", [37, 1000])
@pytest.mark.parametrize(
    ("verb", "options"),
    [("h2", {"terms": "base"}), ("h2", {}), ("h2", {"intercept": 1.1}), ("pairs", {})],
)
def test_bins_equal_the_naive_means(tmp_path, monkeypatch, verb, options, shard_size):
    monkeypatch.setattr(chi2_bins, "_ROWS_AT_ONCE", 50)
    model = DenseModel.random()
    store = model.write(tmp_path / "store", shard_size)
    traits = {"a": model.trait(0), "b": model.trait(1, missing=0.2)}
    result = getattr(ldscope, verb)(traits, scores=store, threads=2, **options)
    scores = model.snps.hstack(pl.DataFrame(model.scores()).cast(pl.Float64))
    for name, trait in traits.items():
        snps = trait.join(scores, "SNP")
        offset = snps["self_ld"].to_numpy() if verb == "pairs" else 1
        ld, chi2 = snps["ld:base"].to_numpy(), snps["Z"].to_numpy() ** 2
        bins = result.record["traits"][name]["chi2_bins"]
        check(bins, ld, chi2, predicted(result, name, snps, offset))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return study(tmp_path_factory.getbasetemp())


def test_an_interaction_fit_includes_its_main_window(data):
    trait = data.traits(0)["a"].filter(pl.col("Z") ** 2 < 80)
    result = ldscope.interactions({"a": trait}, scores=data.scores, threads=1)
    snps = trait.join(data.snps, "SNP")
    theta = result.interactions.filter(window="50")["theta"].item()
    fitted = predicted(result, "a", snps) + theta * (snps["N"] * snps["int:50"]).to_numpy()
    bins = result.record["traits"]["a"]["chi2_bins"]
    check(bins, snps["ld:base"].to_numpy(), snps["Z"].to_numpy() ** 2, fitted)


def test_rg_has_each_traits_own_fit(tmp_path):
    model = DenseModel.random()
    traits = {"a": model.trait(0), "b": model.trait(1, missing=0.2)}
    result = ldscope.rg(traits, scores=model.write(tmp_path / "store"), terms="base")
    scores = model.snps.hstack(pl.DataFrame(model.scores()).cast(pl.Float64))
    for name, h2, intercept in result.summary["trait", "h2", "intercept"].rows():
        ld, z, n = traits[name].join(scores, "SNP")["ld:base", "Z", "N"].to_numpy().T
        fitted = intercept + n * ld * h2 / (model.snps["MAF"] > 0.05).sum()
        check(result.record["traits"][name]["chi2_bins"], ld, z**2, fitted)


def test_bins_are_saved_without_a_report_and_a_withheld_fit_stays_blank(reference, tmp_path):
    panel, gwas = reference / "inputs/panel.1.bed", reference / "ldsc/first.sumstats.gz"
    store = ldscope.score(panel, tmp_path / "s", model="proximity", derived="alt", window="1Mb")
    result = ldscope.pairs(gwas, scores=store, out=tmp_path / "out", report=False)
    (trait,) = ldscope.load_result(tmp_path / "out").record["traits"].values()
    bins = trait["chi2_bins"]
    assert result.summary["withheld"].item() and set(bins["fitted"]) == {None}
    assert_allclose(np.average(bins["chi2"], weights=bins["count"]), trait["mean_chi2"], rtol=1e-4)
