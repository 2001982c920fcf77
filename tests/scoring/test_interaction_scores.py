"""Interaction windows, strata and alphas, against the naive twin."""

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import all_scores, assert_scores_close, random_panel, write_annot, write_bed

import ldscope
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.model.annotations import AnnotFile
from ldscope.model.model import Model
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning
from ldscope.store.alphas import AlphaGrid
from ldscope.store.sources import open_scores

INTERPOLATED = 2e-6  # float32's 1e-6, and as much again for the weights
CASES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "n_people": st.integers(3, 70) | st.sampled_from([600, 4097]),
        "n_snps": st.integers(2, 150),
        "missing": st.sampled_from([0, 0.002, 0.3]),
        "snps": st.integers(1, 200),
        "bp": st.integers(1, 9000),
        "cM": st.sampled_from([0.05, 0.3, 50.0]),
        "convention": st.sampled_from(list(CONVENTIONS)),
        "own_alpha": st.sampled_from([-1.0, -0.4]),
        "alpha": st.floats(-1.2, 0.2),
        "tile": st.sampled_from([1, 3, 17, 64, 256]),
        "shard": st.sampled_from([30, 1000]),
        "threads": st.sampled_from([1, 3]),
    }
)
WIDE = {"seed": 1, "n_people": 333, "n_snps": 1100, "missing": 0.02, "snps": 300, "bp": 40_000}
WIDE |= {"cM": 0.3, "convention": "standard", "own_alpha": -1.0, "alpha": -0.45}
WIDE |= {"tile": 256, "shard": 600, "threads": 2}


@given(CASES)
@example(WIDE)
@settings(max_examples=35)
def test_any_window_stratum_and_alpha_equal_their_formulas(tmp_path_factory, case):
    folder, convention = tmp_path_factory.mktemp("case"), case["convention"]
    panel = random_panel(case["seed"], case["n_people"], case["n_snps"], case["missing"])
    twin = Naive(panel, convention, alpha=case["own_alpha"])
    assume(len(twin.kept) > 1 and np.ptp(twin.cm) > 0 and twin.v.min() > 0)
    other = Naive(panel, convention, alpha=case["alpha"])
    level = np.arange(case["n_snps"]) % 5 - 0.5
    windows = {
        case["snps"]: (case["snps"], "SNPs"),
        f"{case['bp']}bp": (case["bp"], "bp"),
        f"{case['cM']:g}cM": (case["cM"], "cM"),
    }
    model = Model(
        annotations=(AnnotFile(str(write_annot(folder / "a.annot", panel, {"level": level}))),),
        interaction_windows=tuple(windows),
        interaction_strata=("level",),
    )
    tuning = Tuning(case["tile"], case["shard"], shard_windows=0)
    chosen = ScoreSettings(
        model, CONVENTIONS[convention], Window(2000, "bp"), case["own_alpha"], tuning=tuning
    )
    store = score_panel(write_bed(folder / "p", panel), folder / "s", chosen, case["threads"])
    table, scores = all_scores(store), ScoreSet(open_scores(folder / "s"))
    view, level = scores.at_alpha(case["alpha"]), level[twin.kept]

    common = twin.maf >= 0.05 if convention == "ildsc" else twin.maf > 0.05
    m = [other.w.sum(), other.w @ common]
    assert_scores_close(table["ld:base"], twin.ld(1, twin.window(2000, "bp")))
    assert_scores_close(view.total("ld:base"), other.ld(1, twin.window(2000, "bp")), INTERPOLATED)
    assert_scores_close(view.sums.overlap[:, 0, 0], m)
    for label, window in windows.items():
        name, partners = f"int:{label}", twin.partners(*window)
        assert_scores_close(table[name], twin.interaction(*window))
        assert_scores_close(table[f"{name}:level"], twin.interaction(*window, level))
        assert_scores_close(table[f"near:{label}"], twin.ld(1, partners))
        assert_scores_close(view.total(name), other.interaction(*window), INTERPOLATED)
        pairs = np.triu(partners, 1) * np.add.outer(other.w, other.w) / 2
        total = m if convention == "ildsc" else [pairs.sum(), common @ pairs @ common]
        assert_scores_close(view.interaction_total(name), total)


@given(st.floats(-6, -0.31), st.floats(-1.2, 0.2), st.floats(0, 1))
def test_nodes_give_any_weight_to_float32s_precision(log_least, alpha, place):
    grid = AlphaGrid((), -1.2, 0.2, 10**log_least).with_fewest_nodes()
    v = np.array([grid.least_v**place * 0.5 ** (1 - place)])
    assert grid.coefficients(alpha) @ grid.weights(v) == pytest.approx(v ** (1 + alpha), rel=4e-7)


@pytest.fixture
def panel(tmp_path):
    made = random_panel(3, 120, 400)
    write_bed(tmp_path / "p", made)
    write_annot(tmp_path / "a.annot", made, {"coding": np.arange(400) % 3 // 2})
    return made


def score(tmp_path, out="s", **options):
    return ldscope.score(tmp_path / "p.bed", tmp_path / out, window="3kb", **options)


def exported(tmp_path, out="s"):
    return pl.read_csv(ldscope.export(tmp_path / out, tmp_path / "table.tsv"), separator="\t")


def test_only_alphas_asked_for_are_exported(panel, tmp_path, run):
    score(tmp_path, "usual", model="interactions")
    usual = ["ld:base", "int:5", "int:10", "int:25", "int:50"]
    assert exported(tmp_path, "usual").columns[6:] == usual

    options = ["--model", "interactions", "--alpha", "-1:0:0.5", "--alpha", "0.3"]
    run("score", tmp_path / "p.bed", "--out", tmp_path / "s", "--window", "3kb", *options)
    table, alphas = exported(tmp_path), ["-1", "-0.5", "0", "0.3"]
    assert table.columns[6:] == usual + [f"{name}@{a}" for name in usual for a in alphas]
    for alpha in alphas:
        twin = Naive(panel, alpha=float(alpha))
        expected = twin.ld(1, twin.window(3000, "bp"))
        assert_scores_close(table[f"ld:base@{alpha}"], expected, INTERPOLATED)
        assert_scores_close(table[f"int:25@{alpha}"], twin.interaction(25), INTERPOLATED)


def test_views_keep_or_drop_the_other_terms(panel, tmp_path):
    scores, twin = ScoreSet(score(tmp_path)), Naive(panel, alpha=-0.3)
    assert scores.alpha_range == (-1.2, 0.2)
    alone, beside = scores.at_alpha(-0.3), scores.at_alpha(-0.3, interactions_only=True)
    assert alone.manifest.score_columns == ["ld:base", "int:5", "int:10", "int:25", "int:50"]
    assert beside.manifest.score_columns == scores.manifest.score_columns
    [(_, x)] = beside.stream(["ld:base", "int:10"])
    assert_scores_close(x[0], Naive(panel).ld(1, twin.window(3000, "bp")))
    assert_scores_close(x[1], twin.interaction(10), INTERPOLATED)
    nodes, grid = scores.ld_by_alpha()
    expected = twin.ld(1, twin.window(3000, "bp"))
    assert_scores_close(grid.coefficients(-0.3) @ nodes, expected, INTERPOLATED)
    assert scores.at_alpha(-0.3).sums.overlap[0, 0, 0] == pytest.approx(twin.w.sum())
    with pytest.raises(InputError, match=r"from -1\.2 to 0\.2"):
        scores.at_alpha(0.5)
    with pytest.raises(InputError, match=r"in that range\.$"):  # `score` would refuse it too
        scores.at_alpha(-1.5)
    with pytest.raises(InputError, match="alpha -1 alone"):
        ScoreSet(score(tmp_path, "plain", model="base")).at_alpha(-0.3)


def test_model_files_and_options_name_the_same_scores(panel, tmp_path):
    (tmp_path / "m.toml").write_text(
        '[[snp]]\nannot = "a.annot"\n[interactions]\nwindows = ["1 KB", 7]\nby = "coding"\n'
    )
    by_file = score(tmp_path, "a", model=tmp_path / "m.toml")
    by_options = score(
        tmp_path, annot=tmp_path / "a.annot", interaction_window="7,1kb", interaction_by="coding"
    )
    names = ["int:7", "int:1kb", "int:7:coding", "int:1kb:coding"]
    assert by_file.manifest.score_columns[2:] == names
    assert all_scores(by_file).equals(all_scores(by_options))
    assert score(tmp_path, "b", interaction_window=3).manifest.interaction_windows == (3,)


def test_joined_stores_keep_strata_alphas_and_totals(panel, tmp_path):
    first = score(tmp_path, "a", model="maf")
    second = score(tmp_path, "b", annot=tmp_path / "a.annot", interaction_by="coding")
    joined, twin = ScoreSet(open_scores([first, second])), Naive(panel, alpha=-0.3)
    view, coding = joined.at_alpha(-0.3), twin.kept % 3 // 2
    assert_scores_close(view.total("int:5"), twin.interaction(5), INTERPOLATED)
    assert_scores_close(view.total("ld:base"), twin.ld(1, twin.window(3000, "bp")), INTERPOLATED)
    assert_scores_close(joined.total("int:5:coding"), Naive(panel).interaction(5, "SNPs", coding))
    assert_scores_close(joined.total("near:5"), Naive(panel).ld(1, twin.partners(5)))
    pairs = twin.partners(5)
    assert view.interaction_total("int:5")[0] == pytest.approx((pairs @ twin.w).sum() / 2)
    assert joined.interaction_total("int:5:coding")[0] == (pairs @ coding).sum() / 2


@pytest.mark.parametrize(("own", "other"), [("standard", "ildsc"), ("ildsc", "standard")])
def test_joined_interaction_scores_keep_their_convention(panel, tmp_path, own, other):
    store = score(tmp_path, "a", model="interactions", convention=own)
    bins = score(tmp_path, "b", model="maf", convention=other)
    unlike = score(tmp_path, "c", model="base", interaction_window=7, convention=other)
    for parts in ([bins, store], [store, bins], [store, unlike]):
        joined = ScoreSet(open_scores(parts))
        assert joined.manifest.convention == own
        assert joined.manifest.interaction_windows == (5, 10, 25, 50)
        total = ScoreSet(store).interaction_total("int:5")[0]  # the two differ on MAF of just 5%
        assert joined.interaction_total("int:5")[0] == pytest.approx(total)
    assert any("Left out: the interaction scores" in note for note in joined.manifest.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interaction_window": 0}, "above 0"),
        ({"interaction_window": "2.5SNPs"}, "whole number"),
        *(({"interaction_window": w}, "whole number") for w in ("-5", 2.5, "nan", "inf")),
        ({"interaction_window": "wide"}, "Cannot read the window"),
        ({"interaction_by": "mbin0_comon"}, "Did you mean 'mbin0_common'"),
        ({"alpha": "0:-1:0.1"}, "FROM:TO:STEP"),
        ({"alpha": "-1:0:0"}, "FROM:TO:STEP"),
        ({"alpha": "-1:0:1e-9"}, "FROM:TO:STEP"),
        ({"alpha": [-1, 2]}, "must lie from"),
        ({"alpha": "nan"}, "must lie from"),
    ],
)
def test_bad_windows_strata_and_alphas_are_refused(panel, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        score(tmp_path, **options)
    assert not (tmp_path / "s").exists()
