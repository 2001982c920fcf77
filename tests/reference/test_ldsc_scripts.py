"""The calls in ldsc's logs, repeated with ldscope's scripts, give ldsc's log and files."""

import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from ldsc_logs import assert_same_log
from polars.testing import assert_frame_equal


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


@pytest.fixture
def repeat(run, tmp_path):
    """Repeat the call in a log, and compare the logs."""

    def repeat(name):
        log = Path(f"ldsc/{name}.log")
        program, flags = re.search(r"\./(\S+) (.*?)\n\n", log.read_text(), re.S).groups()
        run(*shlex.split(flags.replace("\\\n", "")), "--out", tmp_path / name, program=program)
        assert_same_log(tmp_path / log.name, log)

    return repeat


@pytest.mark.parametrize("name", ["plain.1", "baseline.1", "neuron.2", "chunked"])
def test_ld_scores_and_m(repeat, tmp_path, name):
    repeat(name)
    ours, theirs = (table(f"{folder}/{name}.l2.ldscore.gz") for folder in (tmp_path, "ldsc"))
    assert_frame_equal(ours, theirs, rel_tol=0, abs_tol=1.001e-3)  # the last printed digit
    for m in (f"{name}.l2.M", f"{name}.l2.M_5_50"):
        np.testing.assert_allclose(np.loadtxt(tmp_path / m), np.loadtxt(f"ldsc/{m}"), rtol=1e-6)


@pytest.mark.parametrize("trait", ["first", "second"])
def test_munging(repeat, tmp_path, trait):
    repeat(trait)
    ours, theirs = (Path(folder, f"{trait}.sumstats.gz") for folder in (tmp_path, "ldsc"))
    assert gzip.decompress(ours.read_bytes()) == gzip.decompress(theirs.read_bytes())


@pytest.mark.parametrize("name", ["h2_fixed_intercept", "h2_liability", "rg", "rg_no_intercept"])
def test_estimates_and_standard_errors(repeat, name):
    repeat(name)


def test_two_step_estimator_and_its_delete_values(repeat, tmp_path):
    repeat("h2_two_step")
    for file in ("h2_two_step.delete", "h2_two_step.part_delete"):
        np.testing.assert_allclose(np.loadtxt(tmp_path / file), np.loadtxt(f"ldsc/{file}"), 1e-6)


def test_partitioned_heritability_with_overlap(repeat, tmp_path):
    repeat("h2_partitioned")
    ours, theirs = (table(f"{folder}/h2_partitioned.results") for folder in (tmp_path, "ldsc"))
    assert_frame_equal(ours[1:], theirs[1:], rel_tol=1e-6, abs_tol=0)
    zero = ["Prop._h2_std_error", "Enrichment_std_error"]  # for `base`, but for rounding
    assert_frame_equal(ours[:1].drop(zero), theirs[:1].drop(zero), rel_tol=1e-6, abs_tol=0)
    np.testing.assert_allclose(ours[0, zero], 0, atol=1e-6)


def test_cell_types(repeat, tmp_path):
    repeat("cells")
    ours, theirs = (table(f"{f}/cells.cell_type_results.txt") for f in (tmp_path, "ldsc"))
    assert_frame_equal(ours, theirs, rel_tol=1e-6, abs_tol=0)
