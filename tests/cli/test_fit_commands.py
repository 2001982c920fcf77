import json
import subprocess
import sys

import polars as pl
import pytest
from dense_model import DenseModel


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    model = DenseModel.random(windows=(5, 50))
    model.write(folder / "store")
    model.trait().write_csv(folder / "=height.sumstats", separator="\t")
    model.trait(1).write_csv(folder / "bmi.sumstats", separator="\t")
    others = model.trait().with_columns(SNP="other" + pl.col("SNP"))
    others.write_csv(folder / "others.sumstats", separator="\t")
    model.pairs, model.windows = {}, ()
    model.annotations["copy"] = model.annotations["coding"]
    model.write(folder / "twins")
    return folder


def test_a_new_result_replaces_the_old_and_nothing_else(run, files, tmp_path):
    out = tmp_path / "out"
    common = ["--scores", files / "store", "--out", out, "--no-report"]
    process = run("pairs", files / "=height.sumstats", files / "bmi.sumstats", *common)
    assert "near_pos" in process.stdout
    summary = pl.read_csv(out / "summary.tsv", separator="\t")
    assert summary["trait"].to_list() == ["'=height", "bmi"]
    assert (out / "pair_terms.tsv").exists()

    (out / "mine.txt").write_text("keep")
    run("pairs", files / "bmi.sumstats", *common, "--format", "ldspec")
    assert (out / "bmi.tau.tsv").exists()
    run("pairs", files / "bmi.sumstats", *common, "--terms", "near_pos,coding")
    record = json.loads((out / "result.json").read_text())
    assert {path.name for path in out.iterdir()} == {*record["files"], "mine.txt"}
    assert "bmi.tau.tsv" not in record["files"]
    assert (record["format_version"], list(record["traits"])) == (2, ["bmi"])
    assert record["fitted_scores"] == ["ld:base", "ld:coding", "dld:near_pos"]


def test_a_users_file_is_never_overwritten(run, files, tmp_path):
    (tmp_path / "summary.tsv").write_text("mine")
    arguments = [files / "bmi.sumstats", "--scores", files / "store", "--out", tmp_path]
    assert "summary.tsv" in run("h2", *arguments, status=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("command", "trait", "store", "message"),
    [
        (["h2"], "others", "store", "others"),
        (["h2"], "bmi", "twins", "coding, copy"),
        (["pairs"], "bmi", "twins", "no pair terms"),
        (["interactions"], "bmi", "twins", "no interaction scores"),
        (["h2", "--terms", "codign"], "bmi", "store", "no term 'codign'"),
        (["h2", "--blocks", "1"], "bmi", "store", "at least 2"),
        (["h2", "--blocks", "1000000"], "bmi", "store", "at most 20,000"),
    ],
)
def test_bad_input_leaves_nothing(run, files, tmp_path, command, trait, store, message):
    arguments = [files / f"{trait}.sumstats", "--scores", files / store, "--out", tmp_path / "out"]
    assert message in run(*command, *arguments, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_h2_loads_no_numba_and_for_one_score_no_scipy(files):
    code = (
        "import sys, ldscope; ldscope.h2(sys.argv[1], scores=sys.argv[2], terms='base',"
        "blocks=20);"
        "assert 'scipy' not in sys.modules; ldscope.h2(sys.argv[1], scores=sys.argv[2]);"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", code, files / "bmi.sumstats", files / "store"], check=True
    )


def test_h2_prints_both_sums_and_says_which_is_which(run, files, tmp_path):
    printed = run("h2", files / "bmi.sumstats", "--scores", files / "store", "--out", tmp_path)
    assert "MAF above 5%" in printed.stdout
    for h2_all in pl.read_csv(tmp_path / "snp_terms.tsv", separator="\t")["h2_all"]:
        assert f"{h2_all:.3f} (" in printed.stdout


def test_fits_take_the_filters_of_munge(run, files, tmp_path):
    row = pl.int_range(pl.len())
    rows = pl.read_csv(files / "bmi.sumstats", separator="\t").with_columns(
        INFO=pl.when(row < 7).then(0.8).otherwise(1.0),
        MAF=pl.when(row.is_between(7, 11)).then(0.005).otherwise(0.2),
    )
    rows.write_csv(tmp_path / "bmi.tsv", separator="\t")
    arguments = [tmp_path / "bmi.tsv", "--scores", files / "store", "--out", tmp_path / "out"]
    log = run("h2", *arguments, "--info-min", 0.9, "--maf-min", 0.01).stderr
    assert "7 left out: INFO below 0.9" in log
    assert "5 left out: MAF below 0.01" in log


def test_interactions_and_fit_say_which_test_ran(run, files, tmp_path):
    arguments = [files / "bmi.sumstats", "--scores", files / "store", "--out"]
    assert "The test is adjusted" in run("fit", *arguments, tmp_path / "fit").stdout
    assert (tmp_path / "fit" / "comparison.tsv").exists()
    process = run("interactions", *arguments, tmp_path, "--unadjusted", "--alpha", "-1")
    assert "The test is unadjusted" in process.stdout and "average" in process.stdout
    assert "not adjusted for MAF" in process.stderr
    assert not (tmp_path / "comparison.tsv").exists()
