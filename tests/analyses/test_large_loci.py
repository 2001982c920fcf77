"""Loci of large effect count in h2, and stay out of the intercept."""

import numpy as np
import polars as pl
import pytest

import ldscope

SNPS, N, H2 = 60_000, 10_000, 0.2
LOCI, TAGS = 50, 20  # a locus is one causal SNP and those in perfect LD with it
IN_LOCI = np.arange(SNPS) % (SNPS // LOCI) < TAGS


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("scores"), np.random.default_rng(0)
    ld = np.where(IN_LOCI, TAGS, 1 + rng.gamma(4, 5, SNPS))
    snps = pl.DataFrame({"CHR": 1, "SNP": [f"rs{i}" for i in range(SNPS)]})
    snps = snps.with_columns(BP=1 + 10_000 * pl.int_range(SNPS))
    models = {"one": {"L2": ld}, "two": {"baseL2": ld, "halfL2": ld * rng.random(SNPS)}}
    for name, columns in models.items():
        snps.with_columns(**columns).write_csv(folder / f"{name}.l2.ldscore", separator="\t")
        sizes = " ".join(map(str, [SNPS, SNPS // 2][: len(columns)]))
        (folder / f"{name}.l2.M_5_50").write_text(sizes)
    return folder, snps, ld


def fit(scores, model, added, **options):
    """A polygenic trait, with `added` to its chi-squares."""
    folder, snps, ld = scores
    chi2 = np.random.default_rng(1).chisquare(1, SNPS) * (1 + N * H2 * ld / SNPS) + added
    trait = snps.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), Z=np.sqrt(chi2), N=N)
    return ldscope.h2({"t": trait}, scores=folder / model, weights=folder / "one", **options)


def test_several_scores_keep_the_heritability_that_ldscs_filter_drops(scores):
    added = IN_LOCI * N * H2 * 2.5 / LOCI  # a chi-square of 100
    ours, ldscs = (fit(scores, "two", added, original=flag).summary for flag in (False, True))
    assert ours["h2"][0] == pytest.approx(3.5 * H2, rel=0.1)
    assert ours["intercept"][0] == pytest.approx(1, abs=3 * ours["intercept_se"][0])
    assert ldscs["h2"][0] == pytest.approx(H2, abs=3 * ldscs["h2_se"][0])


def test_the_shoulders_of_large_loci_stay_out_of_one_scores_intercept(scores):
    place = np.arange(SNPS) % (SNPS // LOCI)
    added = 100 * IN_LOCI + 15 * ((place >= TAGS) & (place < TAGS + 8))
    ours, ldscs = (fit(scores, "one", added, original=flag) for flag in (False, True))
    intercept, se = ours.summary.select("intercept", "intercept_se").row(0)
    assert intercept == pytest.approx(1, abs=2 * se)
    assert ldscs.summary["intercept"][0] > intercept + 2 * se
    assert "intercept_without_large_loci" in [said.code for _, said in ours.notices]
