"""The two-step cutoff rises for a signal that it would bias, and for no other."""

import numpy as np
import polars as pl
import pytest

import ldscope

SNPS, H2 = 60_000, 0.5


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    prefix, position = tmp_path_factory.mktemp("scores") / "ld", np.arange(1, SNPS + 1)
    ld = 1 + np.random.default_rng(0).gamma(2, 10, SNPS)
    table = pl.DataFrame({"CHR": 1, "SNP": [f"rs{i}" for i in position], "BP": position, "L2": ld})
    table.write_csv(f"{prefix}.l2.ldscore.gz", separator="\t", compression="gzip")
    for suffix in ("M", "M_5_50"):
        prefix.with_suffix(f".l2.{suffix}").write_text(f"{SNPS}\n")
    return str(prefix), table


def gwas(table, n, outliers=0):
    z = np.random.default_rng(1).normal(0, np.sqrt(1 + n * H2 * table["L2"].to_numpy() / SNPS))
    z[:outliers] = 20
    return table.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), Z=z, N=n)


def fit(scores, trait, **options):
    result = ldscope.h2({"trait": trait}, scores=scores[0], weights=scores[0], **options)
    return result.summary.row(0, named=True), result.record["traits"]["trait"]


def test_a_strong_signal_is_unbiased_and_says_what_ran(scores):
    trait = gwas(scores[1], 30_000)  # a mean chi-square above 6
    (ours, record), (ldscs, _) = fit(scores, trait), fit(scores, trait, two_step=30)
    assert abs(ours["h2"] - H2) < 3 * ours["h2_se"]
    assert abs(ours["intercept"] - 1) < 3 * ours["intercept_se"]
    assert ldscs["h2"] < H2 - 5 * ldscs["h2_se"]
    assert record["options"]["two_step"] == np.ceil(30 * ours["mean_chi2"])
    assert "two_step_cutoff" in [said["code"] for said in record["notices"]]


@pytest.mark.parametrize(("intercept", "n"), [(4, 1), (9.6, 1), (9.6, 5_000)])
def test_a_large_intercept_is_not_taken_for_heritability(scores, intercept, n):
    """With an `n` of 1 there is next to no signal."""
    noise = np.random.default_rng(2).normal(0, np.sqrt(intercept - 1), SNPS)
    trait = gwas(scores[1], n).with_columns(pl.col("Z") + noise, N=5_000)
    ours, _ = fit(scores, trait)
    assert abs(ours["h2"] - H2 * n / 5_000) < 3 * ours["h2_se"]
    assert abs(ours["intercept"] - intercept) < 3 * ours["intercept_se"]


@pytest.mark.parametrize(("n", "outliers"), [(5_000, 0), (2_000, 200)])
def test_an_ordinary_signal_keeps_ldscs_cutoff(scores, n, outliers):
    _, record = fit(scores, gwas(scores[1], n, outliers))
    assert record["options"]["two_step"] == 30


def test_ldsc_py_keeps_it_for_a_strong_signal_too(scores, run, tmp_path):
    prefix, table = scores
    gwas(table, 30_000).write_csv(path := tmp_path / "strong.sumstats", separator="\t")
    files = ("--h2", path, "--ref-ld", prefix, "--w-ld", prefix, "--out", tmp_path / "out")
    run(*files, program="ldsc.py")
    assert "cutoff at 30." in (tmp_path / "out.log").read_text()
