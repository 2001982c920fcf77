"""Totals that are counted later, for a join or an export, follow the rules of the scorer's."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import random_panel, write_bed
from scipy import sparse

import ldscope
from ldscope.store.manifest import ALL, COMMON
from ldscope.store.sources import open_scores
from ldscope.store.totals import overlaps

N_SNPS = 60
MAF = np.tile([0.01, 0.2, 0.3], N_SNPS // 3)


def model(folder, name, start, stop):
    (folder / f"{name}.bed").write_text(f"1\t{start}\t{stop}\n")
    (folder / f"{name}.toml").write_text(f'[[snp]]\nname = "{name}"\nbed = "{name}.bed"\n')
    return folder / f"{name}.toml"


@pytest.fixture
def ld_files(tmp_path):
    """SNPs at 10, 20, ... bp, and the models of the first 40 and the last 40."""
    (folder := tmp_path / "ld").mkdir()
    sparse.save_npz(folder / "chr1_1_3000001.npz", sparse.coo_matrix(np.eye(N_SNPS) / 2))
    rows = "".join(f"rs{i} 1 {10 * (i + 1)} A C\n" for i in range(N_SNPS))
    header = "rsid chromosome position allele1 allele2\n"
    (folder / "chr1_1_3000001.gz").write_bytes(gzip.compress((header + rows).encode()))
    return folder, model(tmp_path, "a", 0, 405), model(tmp_path, "b", 205, 700)


def test_a_store_without_frequencies_exports_its_own_m(ld_files, tmp_path):
    store = ldscope.score(ld_files[0], out=tmp_path / "s", model=[ld_files[1]])
    ldscope.export(store, tmp_path / "x", format="ldsc")
    assert np.loadtxt(tmp_path / "x.1.l2.M_5_50").tolist() == [60, 40]


def test_stores_without_frequencies_join_over_all_snps(ld_files, tmp_path):
    ld, *models = ld_files
    joined = open_scores([ldscope.score(ld, out=tmp_path / m.stem, model=[m]) for m in models])
    assert joined.sums.overlap[:, 1, 2].tolist() == [20, 20]


@pytest.mark.parametrize("order", [1, -1])
def test_one_store_lends_the_other_its_frequencies(ld_files, tmp_path, order):
    ld, a, b = ld_files
    rows = "".join(f"rs{i} A C {maf}\n" for i, maf in enumerate(MAF))
    (frq := tmp_path / "p.frq").write_text("SNP A1 A2 MAF\n" + rows)
    without = ldscope.score(ld, out=tmp_path / "a", model=[a])
    known = ldscope.score(ld, out=tmp_path / "b", model=[b], frq=frq)
    snp = np.arange(N_SNPS)
    values = np.array([snp >= 0, *[snp < 40, snp >= 20][::order]], float)[:, MAF > 0.05]
    joined = open_scores([without, known][::order])
    assert (joined.sums.overlap[COMMON] == values @ values.T).all()


@pytest.mark.parametrize("convention", ["standard", "ildsc"])
def test_a_join_counts_snps_at_five_percent_as_the_scorer_does(tmp_path, convention):
    panel = random_panel(1, 40, N_SNPS)
    panel.bp = 10 * np.arange(1, N_SNPS + 1)
    panel.calls[25:30] = np.arange(40) < 4
    bed = write_bed(tmp_path / "panel", panel)
    a, b = model(tmp_path, "a", 0, 405), model(tmp_path, "b", 205, 700)
    whole, *parts = (
        ldscope.score(bed, tmp_path / f"s{i}", model=models, convention=convention)
        for i, models in enumerate([[a, b], [a], [b]])
    )
    assert (open_scores(parts).sums.overlap == whole.sums.overlap).all()


@given(st.integers(0, 999), st.lists(st.booleans(), min_size=1, max_size=5), st.booleans())
def test_overlaps_are_the_weighted_products(seed, binary, weighted):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 9_000)
    columns = [rng.random(n) < 0.3 if flag else rng.normal(size=n) for flag in binary]
    common, w = rng.random(n) < 0.7, rng.random(n) if weighted else np.ones(n)
    found, a = overlaps(columns, common, w if weighted else None), np.array(columns, float)
    np.testing.assert_allclose(found[ALL], a * w @ a.T, atol=1e-9)
    np.testing.assert_allclose(found[COMMON], a * w * common @ a.T, atol=1e-9)
