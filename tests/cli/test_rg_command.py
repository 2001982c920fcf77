import json
import math
import re
import sys

import polars as pl
import pytest
from dense_model import DenseModel
from scipy.stats import norm

CHR22, GENOME = "real-chr22/expected/kb1000", "genomewide/eur_w_ld_chr/"
HEIGHT, BMI = "real-chr22/expected/height", "genomewide/bmi2015"
CASES, QUANTITY = "genomewide/SYNTHETIC_casecontrol", "genomewide/SYNTHETIC_quant"
FIXED = ["--intercept-h2", "1", "--intercept-gencov", "0"]
RUNS = {
    "real-chr22/expected/rg_synthetic": (CHR22, [HEIGHT, "real-chr22/SYNTHETIC_trait2"], []),
    "real-chr22/expected/rg_bmi2015": (CHR22, [HEIGHT, BMI], []),
    "genomewide/expected/rg_synthetic": (GENOME, [CASES, QUANTITY], []),
    "genomewide/expected/rg_synthetic_nointercept": (GENOME, [CASES, QUANTITY], FIXED),
    "genomewide/expected/rg_bmi2015": (
        GENOME,
        [BMI, "genomewide/bmi2018", CASES],
        ["--against", "bmi2015"],
    ),
}
OF_PAIR = {"rg_ratio": "rg", "rg_se": "rg_se", "z": "rg_z", "p": "rg_p"}
OF_GENCOV = {"tot": "gencov", "tot_se": "gencov_se"}


def as_our_columns(expected):
    row = {ours: expected.pop(theirs) for theirs, ours in OF_PAIR.items()}
    row |= {OF_GENCOV.get(key, key): value for key, value in expected.pop("gencov").items()}
    for trait in "12":
        for key, value in expected.pop(f"hsq{trait}").items():
            name = key.removesuffix("_se").replace("tot", "h2").replace("chisq", "chi2")
            row[f"{name}_{trait}" + "_se" * key.endswith("_se")] = value
    assert not expected
    return {name: None if value == "NA" else value for name, value in row.items()}


def read(file):
    return pl.read_csv(file, separator="\t", null_values="NA")


@pytest.mark.parametrize("name", RUNS)
def test_every_number_is_ldscs(run, shared, tmp_path, name):
    (scores, traits, options), folder = RUNS[name], shared / "reference"
    files = [folder / f"{trait}.sumstats.gz" for trait in traits]
    run("rg", *files, "--scores", f"{folder}/{scores}", "--out", tmp_path, "--original", *options)

    table, record = read(tmp_path / "rg.tsv"), json.loads((tmp_path / "result.json").read_text())
    pairs = json.loads((folder / f"{name}.json").read_text())
    for row, expected in zip(table.iter_rows(named=True), map(as_our_columns, pairs), strict=True):
        if expected["rg_p"] == 0:  # ldsc's underflows, and ours is kept as a logarithm
            log10_p = (norm.logsf(expected["rg_z"]) + math.log(2)) / math.log(10)
            expected |= {"rg_p": sys.float_info.min, "rg_log10p": log10_p}
        for key, value in expected.items():
            assert row[key] == (value and pytest.approx(value, rel=1e-6, abs=0)), key

    def logged(pattern):
        return [int(count) for count in re.findall(pattern, (folder / f"{name}.log").read_text())]

    first, *others = record["traits"].values()
    assert table["n_snps"].to_list() == logged(r"(\d+) SNPs with valid alleles")
    assert [pair["n_listed"] for pair in record["pairs"]] == logged(r"summary statistics, (\d+)")
    assert [first["n_matched"]] == logged(r"regression SNP LD, (\d+)")
    assert [first["n_read"], *(other["n_rows"] for other in others)] == logged(
        r"summary statistics for (\d+)"
    )


def test_a_bad_file_loses_its_own_pairs_and_the_status_tells(run, tmp_path):
    model, out = DenseModel.random(), tmp_path / "out"
    files = [tmp_path / f"{name}.tsv" for name in ("=a", "name", "^b$", "absent")]
    for seed, file in enumerate(files[:3]):
        model.trait(seed).write_csv(file, separator="\t")
    common = ["--scores", model.write(tmp_path / "store").path, "--terms", "base", "--out", out]

    process = run("rg", *files, *common, "--intercept-gencov", "NA,-0.1,NA,NA", status=1)
    assert "absent is left out" in process.stderr
    table = read(out / "rg.tsv")
    assert table["intercept"].eq(-0.1).to_list() == [True, False, None, True, None, None]
    assert read(out / "rg_matrix.tsv").columns == ["name_", "'=a", "name", "^b$"]

    run("rg", *files[:3], *common, "--against", files[1])
    assert read(out / "rg.tsv")["trait1"].to_list() == ["name", "name"]
    assert not (out / "sem_V.tsv").exists()
    assert "at least two traits" in run("rg", files[0], *common, status=1).stderr
