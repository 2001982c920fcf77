"""Every kind of score, and every stored total, against its naive formula."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import all_scores, assert_scores_close, random_panel, write_annot, write_bed, write_pgen

from ldscope.model.annotations import AnnotFile
from ldscope.model.model import PRESETS, Model
from ldscope.model.pairs import PairFile
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning

CASES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "n_people": st.integers(2, 70) | st.sampled_from([255, 256, 257, 600, 4097, 9000]),
        "n_snps": st.integers(1, 150),
        "missing": st.sampled_from([0, 0, 0.002, 0.3]),
        "constant": st.sampled_from([0, 0.1]),
        "window": st.tuples(st.integers(0, 20_000), st.just("bp"))
        | st.tuples(st.sampled_from([0.1, 0.3, 1.0, 50.0]), st.just("cM"))
        | st.tuples(st.integers(0, 40), st.just("SNPs")),
        "convention": st.sampled_from(list(CONVENTIONS)),
        "derived": st.sampled_from(["alt", "minor"]),
        "alpha": st.sampled_from([-1.0, -0.4]),
        "tuning": st.builds(
            Tuning,
            tile_snps=st.sampled_from([1, 3, 16, 63, 64, 65, 256]),
            shard_snps=st.sampled_from([30, 70, 1000]),
            shard_windows=st.just(0),
            reach=st.sampled_from([0, 2, 16, 1 << 30]),
            cache_bytes=st.sampled_from([0, 1 << 15, 1 << 30]),
        ),
        "threads": st.sampled_from([1, 2, 5]),
        "write": st.sampled_from([write_bed, write_pgen]),
    }
)
WIDE = {
    "seed": 1,
    "n_people": 333,
    "n_snps": 1300,
    "missing": 0.02,
    "constant": 0.02,
    "window": (40_000, "bp"),
    "convention": "standard",
    "derived": "minor",
    "alpha": -1.0,
    "tuning": Tuning(shard_snps=700, shard_windows=0),
    "threads": 2,
    "write": write_bed,
}


def score_case(case, folder):
    """Returns the store, its twin, and the twin's annotations and pair matrices by term."""
    n_snps, (size, unit) = case["n_snps"], case["window"]
    panel = random_panel(case["seed"], case["n_people"], n_snps, case["missing"], case["constant"])
    twin = Naive(panel, case["convention"], case["derived"], case["alpha"])
    assume(len(twin.kept) > 0 and (unit != "cM" or np.ptp(twin.cm) > 0))

    rng = np.random.default_rng(case["seed"])
    columns = {"flag": rng.integers(0, 2, n_snps), "level": rng.integers(-99, 99, n_snps) / 8}
    columns["flag"][twin.kept[0]], columns["level"][twin.kept[0]] = 0, 0.5
    columns |= {f"dense{i}": rng.normal(2, 9, n_snps) for i in range(5)}
    if case["seed"] % 2:  # annotations in runs are summed another way
        columns |= {f"run{i}": (np.arange(n_snps) - twin.kept[0]) // (20 + i) % 2 for i in range(9)}
    listed = np.triu(rng.random((n_snps, n_snps)) < 3 / n_snps, 1)
    listed |= listed.T
    scipy.sparse.save_npz(folder / "far.pannot_mat.npz", scipy.sparse.csr_matrix(listed))
    files = Model(
        annotations=(AnnotFile(str(write_annot(folder / "a.annot", panel, columns))),),
        pair_files=(PairFile(str(folder / "far.pannot_mat.npz")),),
    )
    chosen = ScoreSettings(
        model=PRESETS["proximity"] + PRESETS["interactions"] + files,
        convention=CONVENTIONS[case["convention"]],
        window=Window(size, unit),
        alpha=case["alpha"],
        derived=case["derived"],
        tuning=case["tuning"],
    )
    path = case["write"](folder / "panel", panel)
    store = score_panel(path, folder / "store", chosen, case["threads"])
    annotations = {"base": np.ones(n_snps)} | columns
    pairs = twin.proximity() | {"pAN:far": listed[np.ix_(twin.kept, twin.kept)]}
    return store, twin, {name: a[twin.kept] for name, a in annotations.items()}, pairs


@given(CASES)
@example(WIDE)
@example(WIDE | {"convention": "ldspec", "missing": 0, "window": (9_000, "bp")})
@settings(max_examples=70)
def test_scores_equal_their_formulas(tmp_path_factory, case):
    store, twin, annotations, pairs = score_case(case, tmp_path_factory.mktemp("case"))
    scores, inside = all_scores(store), twin.window(*case["window"])

    assert scores["BP"].to_list() == twin.bp.tolist()
    assert_scores_close(scores["self_ld"], np.diag(twin.r))
    for name, values in annotations.items():
        assert_scores_close(scores[f"ld:{name}"], twin.ld(values, inside))
    for name, matrix in pairs.items():
        assert_scores_close(scores[f"dld:{name}"], twin.dld(matrix, inside))
    for each_side in (5, 10, 25, 50):
        assert_scores_close(scores[f"int:{each_side}"], twin.interaction(each_side))


@given(CASES)
@example(WIDE)
@settings(max_examples=30)
def test_stored_pairs_and_totals_equal_their_formulas(tmp_path_factory, case):
    store, twin, annotations, pairs = score_case(case, tmp_path_factory.mktemp("case"))
    a, g = np.array(list(annotations.values()), float), np.array(list(pairs.values()))

    stored = np.zeros_like(g)
    for shard in store.manifest.shards:
        term, first, second = store.pairs(shard).unpack()
        stored[term, first, second] = stored[term, second, first] = True
    assert (stored == g).all()

    sums, apart = store.sums, np.abs(twin.bp[:, None] - twin.bp)
    common = twin.maf >= 0.05 if case["convention"] == "ildsc" else twin.maf > 0.05
    for side, among in enumerate((np.ones(len(twin.bp), bool), common)):
        assert sums.sizes[side] == pytest.approx(a @ among)
        assert sums.overlap[side] == pytest.approx((a * among * twin.w) @ a.T, abs=1e-9)
        member = 1.0 * ((a != 0) & among)
        assert (sums.pair_counts[side] == ((member @ g) * member).sum(axis=2).T).all()
        assert_scores_close(sums.pair_r[side], ((member @ (g * twin.r)) * member).sum(axis=2).T)
    flat = g.reshape(len(g), -1).astype(np.float32)
    assert (sums.pair_overlap == flat @ flat.T).all()
    edges = [0, 10, 100, 1e3, 1e4, 1e5, 1e6, np.inf]
    assert (sums.pair_distances == [np.histogram(apart[m], edges)[0] for m in g]).all()
    assert (sums.pair_distance_sum == [apart[m].sum() for m in g]).all()
