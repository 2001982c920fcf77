import json
import sys
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest
from pgenlib import PgenReader

import ldscope
from ldscope import progress

needs_engine = pytest.mark.skipif(find_spec("fwdpy11") is None, reason="fwdpy11 is not installed")
PEOPLE = 1000


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


@pytest.fixture(scope="module")
def evolved(run, tmp_path_factory):
    out = tmp_path_factory.mktemp("evolve") / "out"
    small = ("--size", 50, "--runs", 42, "--effect", 0.1, "--threads", 1)
    process = run("evolve", "--out", out, *small, "--panel", "none", "--people", PEOPLE, "--h2", 1)
    assert "1_10kb_common_pos" in process.stdout
    return out


@needs_engine
def test_the_folder_holds_what_its_record_lists(evolved):
    files = json.loads((evolved / "evolve.json").read_text())["files"]
    assert sorted(files) == sorted(path.name for path in evolved.iterdir())
    assert {"figure6.png", "figure6.svg", "figure6.pdf"} < set(files)
    assert read(evolved / "xi.tsv").height == 36


@needs_engine
def test_the_gwas_follows_from_the_panel_and_the_true_effects(evolved):
    effects, gwas = read(evolved / "effects.tsv"), read(evolved / "trait.sumstats")
    calls = np.empty((effects.height, PEOPLE), np.int8)
    with PgenReader(bytes(evolved / "panel.bed"), raw_sample_ct=PEOPLE) as reader:
        reader.read_range(0, effects.height, calls)
    assert calls.mean(axis=1) / 2 == pytest.approx(effects["FREQ"].to_numpy())
    assert effects["FREQ"].median() < 0.25  # derived alleles are mostly rare
    trait = effects["BETA"].to_numpy() @ calls
    assert trait.var() == pytest.approx(1, rel=1e-5)
    z = [np.corrcoef(row, trait)[0, 1] * PEOPLE**0.5 for row in calls[::50]]
    assert gwas["Z"].to_numpy()[::50] == pytest.approx(z, abs=1e-5)


@needs_engine
def test_score_and_pairs_take_the_panel_as_it_is(evolved, tmp_path):
    store = ldscope.score(evolved / "panel.bed", tmp_path / "scores", derived="alt", threads=1)
    fit = ldscope.pairs(evolved / "trait.sumstats", scores=store, threads=1)
    both = read(evolved / "panel_xi.tsv").join(fit.pair_terms, on="term", suffix="_fit")
    assert both.height == 12
    assert both["n_pairs"].to_list() == both["n_pairs_fit"].to_list()
    h2, se = fit.summary.select("h2", "h2_se").row(0)
    assert abs(h2 - 1) < 3 * se


@needs_engine
def test_an_interrupted_run_leaves_nothing(tmp_path):
    def interrupt(task):
        if (task.label, task.done) == ("Evolving", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        ldscope.evolve(tmp_path / "out", size=50, panel="strong", threads=1)
    assert not list(tmp_path.iterdir())


@needs_engine
def test_a_users_file_is_refused_before_any_run(tmp_path):
    (tmp_path / "xi.tsv").write_text("mine")
    with pytest.raises(ldscope.InputError, match=r"xi\.tsv"):
        ldscope.evolve(tmp_path, preset="paper")
    assert (tmp_path / "xi.tsv").read_text() == "mine"


def test_without_the_engine_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "fwdpy11", None)
    with pytest.raises(ldscope.InputError, match="`evolve` extra"):
        ldscope.evolve()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "long"}, "short or paper"),
        ({"runs": 1}, "--runs"),
        ({"size": 10}, "--size"),
        ({"seed": -1}, "--seed"),
        ({"h2": float("nan")}, "--h2"),
        ({"effects": [0]}, "above 0"),
        ({"effects": [1]}, "larger --size"),
        ({"panel": "strong"}, "needs --out"),
    ],
)
def test_bad_options_are_named(arguments, message):
    with pytest.raises(ldscope.InputError, match=message):
        ldscope.evolve(**arguments)
