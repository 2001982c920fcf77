"""Dosages, stored LD, subsets, maps and ancestral alleles, against the naive formulas."""

import gzip
import logging
from dataclasses import replace

import numpy as np
import pgenlib
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import (
    MISSING,
    Panel,
    all_scores,
    assert_scores_close,
    random_panel,
    write_bed,
    write_pgen,
)

import ldscope
from ldscope import InputError
from ldscope.engine.scores import ScoreSet
from ldscope.model.model import PRESETS
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning


def assert_equals_twin(store, twin, size, unit="bp", interactions=True):
    scores, inside = all_scores(store), twin.window(size, unit)
    assert scores["BP"].to_list() == twin.bp.tolist()
    assert_scores_close(scores["ld:base"], twin.ld(1, inside))
    for name, pairs in twin.proximity().items() if store.manifest.pair_terms else ():
        assert_scores_close(scores[f"dld:{name}"], twin.dld(pairs, inside))
    if interactions:
        assert_scores_close(scores["int:10"], twin.interaction(10))


@given(
    seed=st.integers(0, 2**32),
    n_people=st.integers(20, 300),
    tile=st.sampled_from([7, 64, 256]),
    convention=st.sampled_from(list(CONVENTIONS)),
    kept_bytes=st.sampled_from([0, 1 << 30]),
)
@settings(max_examples=15)
def test_dosages_equal_their_formulas(
    tmp_path_factory, seed, n_people, tile, convention, kept_bytes
):
    folder, rng = tmp_path_factory.mktemp("dosages"), np.random.default_rng(seed)
    panel = random_panel(seed, n_people, 140, missing=0.05, constant=0.05)
    path = write_pgen(folder / "panel", panel)
    blur = rng.integers(-3000, 3000, panel.calls.shape) / 16384 * (rng.random((140, 1)) < 0.6)
    panel.calls = np.where(panel.calls < 0, MISSING, (panel.calls + blur).clip(0, 2))
    with pgenlib.PgenWriter(bytes(path), n_people, 140, False, dosage_present=True) as writer:
        writer.append_dosages_batch(panel.calls)
    model, tuning = PRESETS["proximity"] + PRESETS["interactions"], Tuning(tile, 70, 0)
    tuning = replace(tuning, cache_bytes=kept_bytes)
    chosen = ScoreSettings(
        model, CONVENTIONS[convention], Window(3, "kb"), derived="minor", tuning=tuning
    )
    store = score_panel(path, folder / "store", chosen, threads=2)
    assert_equals_twin(store, Naive(panel, convention, "minor"), 3000)


def test_people_snps_and_maf_are_chosen_before_anything_is_measured(tmp_path):
    panel = random_panel(2, 300, 400, missing=0.02)
    bed, people, snps = (
        write_bed(tmp_path / "panel", panel),
        np.arange(1, 300, 3),
        np.arange(0, 400, 2),
    )
    (tmp_path / "people").write_text("".join(f"f{i} p{i}\n" for i in people))
    (tmp_path / "snps").write_text("".join(f"{panel.ids[i]}\n" for i in snps))
    options = {"keep": tmp_path / "people", "extract": tmp_path / "snps", "maf": 0.05}
    store = ldscope.score(bed, tmp_path / "store", derived="minor", window="5kb", **options)

    subset = Naive(Panel(panel.calls[np.ix_(snps, people)], panel.bp[snps]))
    snps = snps[subset.kept[subset.maf > 0.05]]
    twin = Naive(Panel(panel.calls[np.ix_(snps, people)], panel.bp[snps]), derived="minor")
    assert_equals_twin(store, twin, 5000)
    assert store.manifest.snps_removed["not in --extract"] == 200
    assert sum(store.manifest.snps_removed.values()) == 400 - len(snps)


def test_a_genetic_map_sets_the_window(tmp_path):
    panel = replace(random_panel(3, 50, 300), cm=None)
    bed = write_bed(tmp_path / "panel", panel)
    knots = [(1000, 0.0), (5000, 3.1), (9000, 3.3), (15_000, 9.7)]
    rows = "".join(f"{bp} 1.0 {cm}\n" for bp, cm in knots)
    (tmp_path / "chr1.map").write_text("position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n" + rows)
    store = ldscope.score(bed, tmp_path / "store", genetic_map=tmp_path / "chr@.map")
    panel.cm = np.interp(panel.bp, *zip(*knots, strict=True))
    assert_equals_twin(store, Naive(panel), 1, "cM")


def write_fasta(path, panel, bases):
    sequence = np.full(panel.bp.max() + 9, "N")
    sequence[panel.bp - 1] = bases
    path.write_text(">chr1\n" + "".join(sequence) + "\n")
    return path


def test_snps_turn_to_their_derived_alleles(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    panel = replace(random_panel(4, 80, 200), bp=np.arange(1, 201) * 17)
    bases = np.random.default_rng(4).choice(list("AaGgNC"), 200, p=[0.3, 0.1, 0.3, 0.1, 0.15, 0.05])
    bed, fasta = write_bed(tmp_path / "panel", panel), write_fasta(tmp_path / "a.fa", panel, bases)
    store = ldscope.score(bed, tmp_path / "store", ancestral=fasta)

    given, a_is_major = np.isin(bases, list("AaGg")), panel.calls.mean(axis=1) > 1
    turned = np.where(given, np.isin(bases, list("Aa")), a_is_major)
    twin = Naive(replace(panel, calls=np.where(turned[:, None], 2 - panel.calls, panel.calls)))
    assert_equals_twin(store, twin, 5_000_000)
    assert all_scores(store)["A1"].to_list() == np.where(turned, "G", "A")[twin.kept].tolist()
    assert f"{(turned & given)[twin.kept].sum()} SNPs flipped" in caplog.text

    write_fasta(fasta, panel, np.random.default_rng(5).choice(list("ACGT"), 200))
    with pytest.raises(InputError, match="genome build"):
        ldscope.score(bed, tmp_path / "other", ancestral=fasta)


def test_a_real_vcf_gives_its_derived_alleles_and_ldscs_scores(shared, tmp_path):
    folder = shared / "reference/dense-ancestral"
    (vcf,) = folder.glob("*.vcf.gz")
    everything = ldscope.score(vcf, tmp_path / "all", convention="ldspec", window="1kb")
    expected = pl.read_csv(folder / "expected/ancestral.tsv.gz", separator="\t", null_values="NA")
    known = expected["DAF"].is_not_null() & expected["ancestral"].is_in(["REF", "ALT"])
    assert everything.manifest.derived == "AA"
    assert all_scores(everything)["BP"].equals(expected["BP"])
    frequencies = all_scores(everything)["FREQ"].filter(known)
    assert_scores_close(frequencies, expected["DAF"].filter(known).cast(float), tolerance=1e-12)

    store = ldscope.score(vcf, tmp_path / "common", model="base", window="10kb", maf=0.01)
    by_ldsc = pl.read_csv(folder / "expected/kb10_maf01.float64.l2.ldscore.gz", separator="\t")
    assert_scores_close(all_scores(store)["ld:base"], by_ldsc["L2"])
    assert store.sums.sizes[:, 0].tolist() == [741, 437]


@pytest.fixture
def ld_files(tmp_path):
    """A panel as 3 Mb LD files, with either triangle, and some alleles listed the other way."""
    panel = random_panel(6, 200, 700)
    panel.calls = panel.calls[Naive(panel).kept]
    rng = np.random.default_rng(6)
    panel.bp = np.sort(rng.choice(6000, len(panel.calls), replace=False)) * 1000 + 1
    twin, folder = Naive(replace(panel, cm=None)), tmp_path / "ld"
    folder.mkdir()
    for start in range(1, 6_000_000, 1_000_000):
        inside = np.flatnonzero((panel.bp >= start) & (panel.bp < start + 3_000_000))
        at_home = (panel.bp[inside] < start + 2_000_000) & (
            (panel.bp[inside] >= start + 1_000_000) | (start == 1)
        )
        sign = np.where(at_home, 1, rng.choice([1, -1], len(inside)))
        half = (
            np.tril(twin.r[np.ix_(inside, inside)] * np.outer(sign, sign)) - np.eye(len(inside)) / 2
        )
        stem = folder / f"chr1_{start}_{start + 3_000_000}"
        scipy.sparse.save_npz(stem, scipy.sparse.coo_matrix(half.T if start == 1 else half))
        alleles = np.where(sign > 0, "G\tA", "A\tG")
        rows = [
            f"{panel.ids[i]}\t01\t{panel.bp[i]}\t{a}\n"
            for i, a in zip(inside, alleles, strict=True)
        ]
        header = "rsid\tchromosome\tposition\tallele1\tallele2\n"
        stem.with_suffix(".gz").write_bytes(gzip.compress("".join([header, *rows]).encode()))
    frequency = panel.calls.mean(axis=1) / 2
    table = {"#CHROM": 1, "ID": panel.ids, "REF": "A", "ALT": "G", "ALT_FREQS": 1 - frequency}
    pl.DataFrame(table).write_csv(tmp_path / "panel.afreq", separator="\t")
    return folder, replace(panel, cm=None)


def test_ld_files_give_the_scores_of_their_genotypes(ld_files, tmp_path):
    folder, panel = ld_files
    twin, options = Naive(panel), {"n_samples": 200, "threads": 2}
    assert_equals_twin(
        ldscope.score(folder, tmp_path / "a", **options), twin, 10**6, interactions=False
    )

    store = ldscope.score(
        folder, tmp_path / "b", frq=tmp_path / "panel.afreq", derived="alt", **options
    )
    assert_equals_twin(store, twin, 10**6, interactions=False)
    apart = np.abs(np.subtract.outer(*[np.arange(len(twin.v))] * 2))
    by_identity = twin.r**2 * (1 / twin.v - 2)[:, None]
    unbiased = by_identity - twin.b * ((1 / twin.v - 1)[:, None] - by_identity)
    assert_scores_close(
        all_scores(store)["int:5"], (unbiased * (apart <= 5) * (apart > 0)).sum(axis=1)
    )


def test_ld_files_give_distance_windows_strata_and_alphas(ld_files, tmp_path):
    folder, panel = ld_files
    options = {"frq": tmp_path / "panel.afreq", "n_samples": 200, "model": "maf"}
    store = ldscope.score(
        folder, tmp_path / "a", interaction_window="300kb", interaction_by="maf", **options
    )
    twin = Naive(panel, alpha=-0.3)
    by_identity, partners = twin.r**2 * (1 / twin.v - 2)[:, None], twin.partners(300_000, "bp")
    terms = (by_identity - twin.b * ((1 / twin.v - 1)[:, None] - by_identity)) * partners
    scores, in_bin = all_scores(store), store.panel_of("1")["annot:mbin3_common"].to_numpy()
    assert_scores_close(scores["int:300kb:mbin3_common"], terms @ in_bin)
    assert_scores_close(scores["near:300kb"], Naive(panel).ld(1, partners))
    assert_scores_close(ScoreSet(store).total("int:300kb@-0.3"), terms @ twin.w, 2e-6)
    with pytest.raises(InputError, match="beyond their LD file"):
        ldscope.score(folder, tmp_path / "b", interaction_window="2Mb", **options)


def test_ld_files_refuse_what_they_cannot_give(ld_files, tmp_path):
    folder, _ = ld_files
    with pytest.raises(InputError, match="--window 1Mb"):
        ldscope.score(folder, tmp_path / "store", window="2Mb")
    with pytest.raises(InputError, match="--frq"):
        ldscope.score(folder, tmp_path / "store", model="maf")
    damaged = folder / "chr1_1000001_4000001.npz"
    damaged.write_bytes(damaged.read_bytes()[:-99])
    with pytest.raises(InputError, match="truncated"):
        ldscope.score(folder, tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_like_takes_the_snps_and_settings_of_other_scores(tmp_path):
    panel = random_panel(7, 60, 200)
    bed = write_bed(tmp_path / "panel", panel)
    (tmp_path / "list").write_text("\n".join(panel.ids[::4]))
    first = ldscope.score(
        bed, tmp_path / "a", window="2kb", alpha=-0.5, regression_snps=tmp_path / "list"
    )
    second = ldscope.score(bed, tmp_path / "b", model="base", like=tmp_path / "a")
    assert all_scores(second)["SNP"].equals(all_scores(first)["SNP"])
    assert_scores_close(all_scores(second)["ld:base"], all_scores(first)["ld:base"])


def test_npz2_files_are_read_and_a_table_without_its_matrix_is_refused(ld_files, tmp_path):
    folder, panel = ld_files
    for file in folder.glob("chr1_[123]000001_*.npz"):
        file.rename(file.with_suffix(".npz2"))
    store = ldscope.score(folder, tmp_path / "a", n_samples=200)
    assert_equals_twin(store, Naive(panel), 10**6, interactions=False)
    for file in folder.glob("*.npz2"):
        file.unlink()
    with pytest.raises(InputError, match=r"chr1_2000001_5000001.gz has no matrix.*npz2"):
        ldscope.score(folder, tmp_path / "b", window="1kb")


def test_the_unpublished_ld_files_of_the_mhc_do_not_stop_chromosome_6(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    positions = np.arange(26_250_000, 35_000_000, 500_000)
    for start in range(26_000_001, 33_000_000, 1_000_000):
        inside = positions[(positions >= start) & (positions < start + 3_000_000)]
        stem = tmp_path / f"chr6_{start}_{start + 3_000_000}"
        rows = "".join(f"rs{bp} 6 {bp} A G\n" for bp in inside)
        stem.with_suffix(".gz").write_text("rsid chromosome position allele1 allele2\n" + rows)
        if not 28_000_000 < start < 31_000_000:
            with stem.with_suffix(".npz2").open("wb") as file:
                scipy.sparse.save_npz(file, scipy.sparse.coo_matrix(np.eye(len(inside)) / 2))
    scored = all_scores(ldscope.score(tmp_path, tmp_path / "store"))["BP"]
    assert scored.to_list() == [bp for bp in positions if not 29e6 < bp < 32e6]
    assert "chr6:29-32 Mb" in caplog.text
