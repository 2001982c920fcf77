"""A small external panel's noise is measured while scoring, and no longer flattens a fit."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from panels import Panel, random_panel, write_bed
from polars.testing import assert_frame_equal

import ldscope
from ldscope.engine.scores import ScoreSet
from ldscope.store.halves import ROW

PEOPLE, GWAS_PEOPLE, H2 = 400, 5_000, 0.5
MODEL = 'include = ["maf"]\n[[pair]]\nname = "near"\ndistance = [0, 300]\n'


def standardised(calls, covariates):
    design = np.column_stack([np.ones(len(covariates)), covariates])
    x = calls - calls @ np.linalg.pinv(design).T @ design.T
    lengths = np.linalg.norm(x, axis=1, keepdims=True)
    return np.where(lengths > 1e-6, x / np.maximum(lengths, 1e-6), 0)


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_half_scores_equal_their_formulas(tmp_path, n_covariates):
    panel, rng = random_panel(4, 121, 1_300), np.random.default_rng(1)
    common = np.abs(panel.calls.mean(axis=1) - 1) < 0.7
    panel = Panel(panel.calls[common], panel.bp[common])
    panel.calls[rng.random(panel.calls.shape) < 0.01] = -9
    covariates, options = rng.normal(size=(121, n_covariates)), {}
    if n_covariates:
        table = pl.DataFrame(covariates).insert_column(
            0, pl.Series("IID", [f"p{i}" for i in range(121)])
        )
        table.write_csv(options.setdefault("covariates", tmp_path / "pcs.tsv"), separator="\t")
    (model := tmp_path / "model.toml").write_text(MODEL)
    bed = write_bed(tmp_path / "panel", panel)
    store = ldscope.score(bed, tmp_path / "s", model=model, window="5kb", derived="alt", **options)
    names = [f"{part}:{score}" for part in ("half1", "half2") for score in ("ld:base", "dld:near")]
    found = ScoreSet(store).halves(names)
    rows, apart = found[ROW].to_numpy(), np.abs(panel.bp[:, None] - panel.bp)
    assert len(rows) == pytest.approx(len(panel.bp) / 4, abs=3)

    calls = np.ma.masked_less(panel.calls, 0).astype(float)
    calls = np.where(calls.mask, calls.mean(axis=1)[:, None], calls.data)
    inside, near = apart[rows] <= 5_000, (apart < 300) & ~np.eye(len(apart), dtype=bool)
    whole, order = standardised(calls, covariates), np.random.default_rng(0).permutation(121)
    offset = np.vecdot(inside @ (near * (whole @ whole.T)), inside)
    for name, people in (("half1", order[:60]), ("half2", order[60:])):
        x, b = (
            standardised(calls[:, people], covariates[people]),
            1 / (len(people) - n_covariates - 2),
        )
        r = x[rows] @ x.T * inside
        single = ((1 + b) * r**2 - b * inside).sum(axis=1)
        assert found[f"{name}:ld:base"].to_numpy() == pytest.approx(single, abs=1e-3)
        paired = (1 + b) * np.vecdot(r @ near, r) - b * offset
        assert found[f"{name}:dld:near"].to_numpy() == pytest.approx(paired, abs=5e-3)


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    """In unlinked blocks of identical SNPs, a true score is the size of its block."""
    folder, rng = tmp_path_factory.mktemp("blocks"), np.random.default_rng(0)
    sizes = rng.integers(1, 6, 2_700)
    frequencies = rng.choice([0.05, 0.3], (len(sizes), 1))
    calls = np.repeat(rng.binomial(2, frequencies, (len(sizes), PEOPLE)), sizes, axis=0)
    calls = np.where(rng.random((len(calls), 1)) < 0.5, calls, 2 - calls)
    panel = Panel(calls, np.arange(1, len(calls) + 1) * 1_000)
    (model := folder / "model.toml").write_text('[[pair]]\nname = "near"\ndistance = [0, 1500]\n')
    bed = write_bed(folder / "panel", panel)
    options = {"model": ["maf", model], "window": "3Mb", "derived": "alt", "threads": 1}
    chi2 = 1 + GWAS_PEOPLE * H2 / len(calls) * np.repeat(sizes, sizes)
    z = np.sqrt(chi2) * rng.choice([-1, 1], len(chi2))
    trait = pl.DataFrame({"SNP": panel.ids, "A1": "A", "A2": "G", "Z": z})
    return ldscope.score(bed, folder / "scores", **options), trait.with_columns(N=GWAS_PEOPLE)


def summary(verb, blocks, **options):
    store, trait = blocks
    return verb({"trait": trait}, scores=store, all_snps=True, threads=1, **options).summary


@pytest.mark.parametrize("options", [{"terms": "base"}, {"terms": "base", "two_step": 0}, {}])
def test_h2_and_the_intercept_are_recovered(blocks, options):
    fit, plain = (summary(ldscope.h2, blocks, ld=ld, **options) for ld in (None, "in-sample"))
    assert plain["h2"][0] < 0.9 * H2 and plain["intercept"][0] > 1.1
    assert fit["h2"][0] == pytest.approx(H2, rel=0.04)
    assert fit["intercept"][0] == pytest.approx(1, abs=0.05)


def test_a_fixed_intercept_stays(blocks):
    fit = summary(ldscope.h2, blocks, intercept=1)
    assert (fit["intercept"][0], fit["h2"][0]) == (1, pytest.approx(H2, rel=0.02))


def test_pairs_reports_its_totals(blocks):
    fit, plain = (
        summary(ldscope.pairs, blocks, ld=ld, estimator="chi2") for ld in (None, "in-sample")
    )
    assert plain["h2"][0] < 0.9 * H2
    assert fit.select("h2", "scv").row(0) == pytest.approx((H2, H2), rel=0.05)


def test_rg_corrects_all_three_regressions_alike(blocks):
    store, trait = blocks
    twins = {"one": trait, "other": trait}
    row = ldscope.rg(twins, scores=store, terms="base", all_snps=True, threads=1).rg.row(
        0, named=True
    )
    assert (row["rg"], row["gencov"]) == (pytest.approx(1, abs=1e-3), pytest.approx(H2, rel=0.04))


def test_the_original_rules_and_a_store_without_the_sample_give_ldscs_estimate(blocks):
    store, trait = blocks
    bare = replace(store)
    object.__setattr__(bare, "halves", lambda shard, columns: None)
    plain = summary(ldscope.h2, blocks, terms="base", ld="in-sample").select("h2", "intercept")
    original = summary(ldscope.h2, blocks, terms="base", original=True)
    for fit in (original, summary(ldscope.h2, (bare, trait), terms="base")):
        assert_frame_equal(fit.select("h2", "intercept"), plain)
