"""The `ldspec` convention gives LDSPEC's scores, and every cell of its tau and omega tables."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri

import ldscope

TOLERANCE = 5e-3  # in standard errors; LDSPEC solves its regression in float32


def table(path):
    return pl.read_csv(path, separator="\t")


@pytest.fixture(scope="module")
def store(reference, tmp_path_factory):
    return ldscope.score(
        reference / "inputs/panel.@.bed",
        tmp_path_factory.mktemp("ldspec") / "store",
        annot=reference / "ldspec/model.c@.annot.gz",
        pair_annot=[
            reference / f"ldspec/proxy_0_10000.{ld}.maf_all_block.c@.pannot_mat.npz"
            for ld in ("ld_p0_p100", "ld_n100_p0")
        ],
        window="100kb",
        derived="alt",
        convention="ldspec",
    )


def test_scores_and_mean_ld_of_pairs(store, tmp_path):
    ldscope.export(store, tmp_path / "model", format="ldspec")
    for file in ("model.c1_score.tsv.gz", "model.c2_score.tsv.gz"):
        ours, theirs = table(tmp_path / file), table(f"ldspec/{file}")
        assert ours[:, :3].equals(theirs[:, :3])
        np.testing.assert_allclose(ours[theirs.columns[3:]], theirs[:, 3:], rtol=1e-5, atol=1e-5)
    ours, theirs = (
        {name: float(r) for name, r in map(str.split, file.read_text().splitlines())}
        for file in (tmp_path / "model.avgr", Path("ldspec/model.avgr"))
    )
    assert ours == pytest.approx(theirs, abs=2e-6)


@pytest.mark.parametrize("source", ["genotypes", "LDSPEC's scores"])
@pytest.mark.parametrize("file", ["first.tau.tsv", "first.omega.tsv"])
def test_tables(store, tmp_path, source, file):
    scores = store if source == "genotypes" else "ldspec/model.c@_score.tsv.gz"
    ldscope.pairs(
        "ldsc/first.sumstats.gz", scores=scores, format="ldspec", out=tmp_path, report=False
    )
    ours, theirs = table(tmp_path / file), table(f"ldspec/{file}")
    assert ours.columns == theirs.columns
    key = theirs.columns[0]
    for got, row in zip(ours.sort(key).to_dicts(), theirs.sort(key).to_dicts(), strict=True):
        for name, value in row.items():
            where = row[key], name
            if value is None or isinstance(value, str | int):
                assert got[name] == value, where
            elif name.endswith("_p"):
                assert ndtri(got[name] / 2) == pytest.approx(ndtri(value / 2), abs=TOLERANCE), where
            elif f"{name}_se" in row:
                assert got[name] == pytest.approx(value, abs=TOLERANCE * row[f"{name}_se"]), where
            else:
                assert got[name] == pytest.approx(value, rel=TOLERANCE), where
