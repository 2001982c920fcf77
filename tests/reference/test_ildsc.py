"""The `ildsc` convention gives i-LDSC's scores, and the fit of them with its standard errors."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ldscope

FIRST = "ldsc/first.sumstats.gz"
pytestmark = pytest.mark.parametrize(("chromosome", "win", "alpha"), [(1, 100, 0.45), (2, 10, 0)])


@pytest.fixture
def prefix(chromosome, win):
    return f"ildsc/MELD.win_{win}.{chromosome}"


@pytest.fixture
def their_scores(prefix):
    """The last two columns are the additive score and the interaction score."""
    return pl.read_csv(f"{prefix}.l2.ldscore.gz", separator="\t")


@pytest.fixture
def store(chromosome, alpha, tmp_path):
    options = {"model": "interactions", "window": "1cM", "alpha": -alpha, "convention": "ildsc"}
    return ldscope.score(f"inputs/panel.{chromosome}.bed", tmp_path / "store", **options)


def check_fit(result, win, tolerance):
    theirs = json.loads(Path(f"ildsc/win_{win}.json").read_text())
    ours = result.interactions.row(by_predicate=pl.col("window") == str(win // 2), named=True)
    for end in ("", "_se"):
        assert ours[f"theta{end}"] == pytest.approx(theirs[f"coef{end}"][1], rel=tolerance)
        assert ours[f"h2_additive{end}"] == pytest.approx(theirs[f"cat{end}"][0], rel=tolerance)
    return ours, theirs


def test_scores(store, their_scores, win):
    ours = store.to_polars()
    assert ours["SNP"].equals(their_scores["SNP"])
    ours = ours.select("ld:base", f"int:{win // 2}")
    np.testing.assert_allclose(ours, their_scores[:, -2:], rtol=1e-6, atol=1e-6)


def test_fit_from_genotypes(store, win):
    check_fit(ldscope.interactions(FIRST, scores=store), win, 3e-4)  # i-LDSC rounds M to 0.1


def test_fit_from_their_scores(prefix, their_scores, win, alpha, tmp_path):
    their_scores[:, :-1].write_csv(tmp_path / "weights.l2.ldscore", separator="\t")
    result = ldscope.interactions(FIRST, scores=prefix, weights=tmp_path / "weights")
    assert result.record["scores"]["alpha"] == -alpha
    ours, theirs = check_fit(result, win, 1e-6)
    for end in ("", "_se"):
        assert ours[f"tagged{end}"] == pytest.approx(theirs[f"cat{end}"][1], rel=1e-6)
        assert ours[f"h2_total{end}"] == pytest.approx(theirs[f"tot{end}"], rel=1e-6)
