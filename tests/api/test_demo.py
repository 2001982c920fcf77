import logging
import tempfile

import polars as pl
import pytest
from click.testing import CliRunner

import ldscope
from ldscope.cli.commands import app


def test_the_demo_recovers_the_truth_and_leaves_nothing_behind(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    results, demo = [], ldscope.demo
    monkeypatch.setattr(
        ldscope, "demo", lambda *a, **k: results.append(demo(*a, **k)) or results[0]
    )
    caplog.set_level(logging.INFO, "ldscope")
    printed = CliRunner().invoke(app, ["demo"], catch_exceptions=False).stdout
    (result,) = results
    assert [message.split()[0] for message in caplog.messages] == ["Simulating", "Scoring"]
    assert not list(tmp_path.iterdir())

    assert result.pairs.summary["estimator"][0] == "products"
    table = result.comparison
    assert len(table) == 3 + 12 + 4
    assert ((table["estimate"] - table["truth"]).abs() < 4 * table["se"]).all()
    causal = table.filter(pl.col("truth") < 0)
    assert len(causal) == 2 and (causal["estimate"] < -4 * causal["se"]).all()

    (line,) = (line for line in printed.splitlines() if "0_100bp_common_pos" in line)
    assert line.split()[2:5] == [f"{value:.3f}" for value in causal.row(0)[2:]]


def test_the_demo_overwrites_nothing(tmp_path):
    (mine := tmp_path / "cohort.bim").write_text("mine")
    with pytest.raises(ldscope.InputError, match=r"already holds cohort\.bim"):
        ldscope.demo(tmp_path)
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "mine"
