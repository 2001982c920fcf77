"""The stored expectations of z-score products, against dense matrices."""

import gzip
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import random_panel, write_annot, write_bed

import ldscope
from ldscope.errors import InputError
from ldscope.model.annotations import AnnotFile
from ldscope.model.model import PRESETS, Model
from ldscope.model.pairset import entries
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, SnpList, Tuning
from ldscope.simulate.panel import simulate_panel
from ldscope.store.products import read_products
from ldscope.store.reader import MOMENTS, ScoreStore

EXACT = 10**9
STANDARD = ScoreSettings(
    PRESETS["maf"] + PRESETS["proximity"], CONVENTIONS["standard"], derived="alt"
)
CASES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "n_people": st.integers(3, 300),
        "n_snps": st.integers(2, 300),
        "window": st.integers(0, 30_000),
        "alpha": st.sampled_from([-1.0, -0.4]),
        "share_scored": st.sampled_from([1, 0.5]),
        "crowding": st.booleans(),
        "tile": st.sampled_from([64, 128, 256]),
        "shard": st.sampled_from([30, 70, 1000]),
        "threads": st.sampled_from([1, 3]),
    }
)
WIDE = {"seed": 1, "n_people": 200, "n_snps": 700, "window": 40_000, "alpha": -0.4}
WIDE |= {"share_scored": 0.8, "crowding": True, "tile": 256, "shard": 300, "threads": 2}


def pair_matrices(store):
    g = np.zeros((len(store.manifest.pair_terms), store.manifest.n_snps, store.manifest.n_snps))
    for pairs in map(store.pairs, store.manifest.shards):
        term, first, second = pairs.unpack()
        g[term, first, second] = g[term, second, first] = pairs.pair_weights()
    return g


def all_expected(store):
    return np.vstack([read_products(store, shard).expected for shard in store.manifest.shards])


def score_case(case, folder):
    panel = random_panel(case["seed"], case["n_people"], case["n_snps"], 0.01, 0.02)
    twin, rng = Naive(panel, "standard", "minor", case["alpha"]), np.random.default_rng(0)
    assume(len(twin.kept) > 1)
    columns = {"flag": np.arange(case["n_snps"]) % 3 // 2, "level": rng.normal(size=case["n_snps"])}
    model = PRESETS["proximity"] + Model(
        annotations=(AnnotFile(str(write_annot(folder / "a.annot", panel, columns))),)
    )
    bed = write_bed(folder / "panel", panel)
    ids = pl.Series([line.split()[1] for line in bed.with_suffix(".bim").read_text().splitlines()])
    listed = rng.random(len(ids)) < case["share_scored"]
    listed[twin.kept[0]] = True
    chosen = replace(
        STANDARD,
        model=model + PRESETS["crowding"] if case["crowding"] else model,
        window=Window(case["window"], "bp"),
        alpha=case["alpha"],
        derived="minor",
        scored=SnpList("list", ids.filter(listed)),
        tuning=Tuning(case["tile"], case["shard"], 0, product_sample=EXACT),
    )
    return score_panel(bed, folder / "store", chosen, case["threads"]), twin, listed[twin.kept]


@given(CASES)
@example(WIDE)
@settings(max_examples=20)
def test_expectations_equal_their_formula(tmp_path_factory, case):
    store, twin, scored = score_case(case, tmp_path_factory.mktemp("case"))
    r, g, b, size = twin.r, pair_matrices(store), 1 / (case["n_people"] - 2), case["tile"]
    panel = pl.concat(map(store.snps, store.manifest.shards))
    singles = panel.select("^annot:.*$").cast(pl.Float64).to_numpy().T * twin.w
    inside, snp = twin.window(case["window"], "bp"), np.arange(len(r))

    for shard in store.manifest.shards:
        found = read_products(store, shard)
        snps = shard.start + np.flatnonzero(scored[shard.start : shard.stop])
        first, second = snps[found.pairs.first], snps[found.pairs.second]
        assert found.pairs.r == pytest.approx(r[first, second], abs=2e-5)
        listed = np.zeros_like(g)
        listed[found.pairs.term, first, second] = entries(found.pairs, found.local_ld)
        for chunk, start in enumerate(range(shard.start, shard.stop, size)):
            own = snp[start : start + size]
            window, used = inside[own].any(axis=0), own[scored[own]]
            last = snp[window][-1]
            window[last : (last | 63) + 1] = True
            assert snps[slice(*found.chunk_rows[chunk : chunk + 2])].tolist() == used.tolist()
            near = window & (snp >= start - 256) & (snp <= own[-1] + 256)
            ld = ((1 + b) * r[used][:, near] ** 2 - b).sum(axis=1).clip(1)
            a = g[:, used][:, :, used] / np.sqrt(np.outer(ld, ld))
            np.testing.assert_allclose(listed[:, used][:, :, used], np.triu(a), rtol=1e-5)

            rows = found.chunk == chunk
            assert found.term[rows].tolist() == np.flatnonzero(a.any(axis=(1, 2))).tolist()
            a, strip = a[found.term[rows]], r[used] * window
            intercept = (a * r[np.ix_(used, used)]).sum(axis=(1, 2))
            seen = (1 + b) * strip.T @ a @ strip
            seen -= b * intercept[:, None, None] * r * np.outer(window, window)
            expected = np.hstack(
                [np.einsum("aii->ai", seen) @ singles.T, np.tensordot(seen, g, ((1, 2), (1, 2)))]
            )
            np.testing.assert_allclose(found.intercept[rows], intercept, rtol=1e-5, atol=1e-5)
            margin = 1e-5 * np.abs(expected).max(initial=1)
            np.testing.assert_allclose(found.expected[rows], expected, rtol=1e-5, atol=margin)


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    path = tmp_path_factory.mktemp("coalescent") / "panel.bed"
    simulate_panel(path, n_samples=500, n_snps=3_000, seed=3)
    return path


def test_threads_and_shards_leave_the_sample_alone(bed, tmp_path):
    chosen = replace(STANDARD, model=PRESETS["crowding"], window=Window(150_000, "bp"))
    whole = score_panel(bed, tmp_path / "whole", chosen, 1)
    cut = replace(chosen, tuning=Tuning(shard_snps=600, shard_windows=0))
    pieces = score_panel(bed, tmp_path / "pieces", cut, 3)
    assert len(pieces.manifest.shards) > 3
    np.testing.assert_array_equal(all_expected(whole), all_expected(pieces))


def test_sampling_is_unbiased_and_far_below_the_moments_noise(bed, tmp_path, monkeypatch):
    def expected(name, **tuning):
        chosen = replace(STANDARD, window=Window(1_000_000, "bp"), tuning=Tuning(**tuning))
        store = score_panel(bed, tmp_path / name, chosen, 1)
        return store, read_products(store, store.manifest.shards[0])

    store, exact = expected("exact", product_sample=EXACT)
    errors = []
    for seed in range(16):
        monkeypatch.setattr("ldscope.scoring.product_moments.crc32", lambda _, seed=seed: seed)
        errors.append(expected(f"seed{seed}")[1].expected - exact.expected)
    errors = np.array(errors, np.float64)
    totals = errors.sum(axis=1)
    assert (np.abs(totals.mean(axis=0)) < 4.5 * totals.std(axis=0, ddof=1) / 4).all()

    # z ~ N(0, V) with N tau = 0.13, as in UK Biobank's array SNPs, so var(z'Az) = 2 tr(AVAV).
    r, signal = correlations(bed), 0.13
    v, a, pairs = r + signal * r @ r, entries(exact.pairs, exact.local_ld), exact.pairs
    variance = np.empty(len(exact.term))
    for row, (chunk, term) in enumerate(zip(exact.chunk, exact.term, strict=True)):
        own, members = slice(256 * chunk, 256 * chunk + 256), pairs.first // 256 == chunk
        members &= pairs.term == term
        form = np.zeros_like(v[own, own])
        form[pairs.first[members] % 256, pairs.second[members] % 256] = a[members]
        product = (form + form.T) @ v[own, own]
        variance[row] = 2 * np.sum(product * product.T)
    coefficients = np.zeros(exact.expected.shape[1])
    coefficients[0] = signal
    for k, term in enumerate(store.manifest.pair_terms, len(store.manifest.snp_terms)):
        coefficients[k] = -signal * {100: 0.6, 1_000: 0.2, 10_000: 0.01}[term.distance[1]]
    added = np.bincount(exact.term, ((errors @ coefficients) ** 2).mean(axis=0))
    assert (added < 0.01 * np.bincount(exact.term, variance)).all()


def correlations(bed):
    n_people = len(bed.with_suffix(".fam").read_text().splitlines())
    packed = np.fromfile(bed, np.uint8, offset=3).reshape(-1, n_people // 4, 1)
    calls = packed >> np.array([0, 2, 4, 6], np.uint8) & 3
    return np.corrcoef(np.array([2, 0, 1, 0])[calls].reshape(len(packed), -1))


def test_ld_files_give_the_expectations_of_their_genotypes(tmp_path):
    panel, stem = random_panel(5, 200, 300), tmp_path / "ld" / "chr1_1_3000001"
    twin = Naive(panel)
    stem.parent.mkdir()
    scipy.sparse.save_npz(stem, scipy.sparse.coo_matrix(np.tril(twin.r) - np.eye(len(twin.r)) / 2))
    rows = "".join(f"{panel.ids[i]} 1 {panel.bp[i]} G A\n" for i in twin.kept)
    header = "rsid chromosome position allele1 allele2\n"
    stem.with_suffix(".gz").write_bytes(gzip.compress((header + rows).encode()))
    (model := tmp_path / "near.toml").write_text('[[pair]]\nname = "near"\ndistance = [0, 2000]\n')
    options = {"model": model, "derived": "alt", "window": "20kb"}
    table = {"#CHROM": 1, "ID": panel.ids, "REF": "A", "ALT": "G"}
    frq, frequency = tmp_path / "panel.afreq", panel.calls.mean(axis=1) / 2
    pl.DataFrame(table | {"ALT_FREQS": frequency}).write_csv(frq, separator="\t")
    ours = ldscope.score(stem.parent, tmp_path / "a", frq=frq, n_samples=200, **options)
    theirs = ldscope.score(write_bed(tmp_path / "panel", panel), tmp_path / "b", **options)
    assert all_expected(ours).shape == (2, 2)
    np.testing.assert_allclose(all_expected(ours), all_expected(theirs), rtol=1e-4)


@pytest.mark.parametrize(
    "options", [{"products": False}, {"convention": "ldspec"}, {"model": "maf"}]
)
def test_products_are_stored_only_where_they_serve(bed, tmp_path, options):
    chosen = {"model": "proximity", "derived": "alt", "window": "20kb"} | options
    store = ldscope.score(bed, tmp_path / "store", **chosen)
    assert store.manifest.product_chunk == 0
    assert not list(store.path.glob(f"*/{MOMENTS}"))


def test_a_lost_table_is_refused_and_made_again(bed, tmp_path):
    options = {"model": "proximity", "derived": "alt", "window": "20kb"}
    before = all_expected(ldscope.score(bed, tmp_path / "store", **options))
    next(tmp_path.glob(f"store/*/{MOMENTS}")).unlink()
    with pytest.raises(InputError, match="damaged"):
        ScoreStore.open(tmp_path / "store")
    assert (all_expected(ldscope.score(bed, tmp_path / "store", **options)) == before).all()
