"""Every number of ldsc's heritability logs and tables, from the same score files."""

import json
import re

import numpy as np
import polars as pl
import pytest

import ldscope
from ldscope.regression.jackknife import Jackknife
from ldscope.store.sources import open_scores

HEIGHT = "../real-chr22/expected/height"
NAMES = {"tot": "h2", "tot_liability": "h2_liability", "mean_chisq": "mean_chi2"}
COUNTS = {
    "n_read": r"Read summary statistics for (\d+)",
    "n_scored": r"reference panel LD, (\d+)",
    "n_matched": r"regression SNP LD, (\d+)",
}


@pytest.fixture(scope="module")
def real(shared):
    return shared / "reference" / "real-chr22" / "expected"


@pytest.fixture(scope="module")
def european(shared):
    return open_scores(f"{shared}/reference/genomewide/eur_w_ld_chr/")


def check(summary, record, prefix):
    expected = json.loads(prefix.with_suffix(".json").read_text())
    for name, value in expected.items():
        stem = name.removesuffix("_se")
        if not isinstance(value, list):
            ours = summary[NAMES.get(stem, stem) + name[len(stem) :]][0]
            assert ours == (None if value == "NA" else pytest.approx(value, rel=1e-6)), name
    (trait,) = record["traits"].values()
    log = prefix.with_suffix(".log").read_text()
    for name, pattern in COUNTS.items():
        assert trait[name] == int(re.search(pattern, log)[1]), name
    codes = [said["code"] for said in trait["notices"]]
    assert ("few_snps" in codes) == ("less than 200k" in log)
    return expected


@pytest.mark.parametrize(
    ("name", "trait", "options"),
    [
        ("bmi2015", "bmi2015", {}),
        ("bmi2015_nointercept", "bmi2015", {"intercept": 1}),
        ("bmi2015_liability", "bmi2015", {"sample_prevalence": 0.3, "population_prevalence": 0.05}),
        ("bmi2018", "bmi2018", {}),
        ("height_chr22", HEIGHT, {}),
        ("quant", "SYNTHETIC_quant", {}),
        (
            "casecontrol_liability",
            "SYNTHETIC_casecontrol",
            {"sample_prevalence": 0.4, "population_prevalence": 0.01},
        ),
    ],
)
def test_genome_wide(shared, european, name, trait, options):
    folder = shared / "reference" / "genomewide"
    result = ldscope.h2(folder / f"{trait}.sumstats.gz", scores=european, original=True, **options)
    check(result.summary, result.record, folder / "expected" / f"h2_{name}")


@pytest.mark.parametrize(
    ("name", "flags"), [("kb1000", []), ("cm1", []), ("kb1000_nointercept", ["--no-intercept"])]
)
def test_one_chromosome_through_the_command(run, real, tmp_path, name, flags):
    scores = real / name.split("_")[0]
    run(
        "h2",
        real / "height.sumstats.gz",
        "--scores",
        scores,
        "--original",
        "--out",
        tmp_path,
        *flags,
    )
    summary = pl.read_csv(tmp_path / "summary.tsv", separator="\t", null_values="NA")
    check(summary, json.loads((tmp_path / "result.json").read_text()), real / f"h2_{name}")


def test_partitioned(real):
    files = {"weights": real / "kb1000", "frq": real.parent / "1000G_eur_chr22"}
    result = ldscope.h2(real / "height.sumstats.gz", scores=real / "annot4", original=True, **files)
    expected, terms = check(result.summary, result.record, real / "h2_annot4"), result.snp_terms
    assert result.record["traits"]["height"]["chisq_max"] == pytest.approx(455.332)

    def close(ours, theirs):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)

    def replicates(quantity):
        values = result.delete_values.filter(table="snp_terms", quantity=quantity)["value"]
        return values.to_numpy().reshape(4, -1).T

    close(terms["m"], expected["M"])
    for ours, theirs in (("tau", "coef"), ("m_tau", "cat")):
        close(terms[ours], expected[theirs])
        close(terms[f"{ours}_se"], expected[f"{theirs}_se"])
    shares = replicates("m_tau") / replicates("h2")[:, :1]
    close(shares[0], expected["prop"])
    close(Jackknife(np.ones(200)).se(shares), expected["prop_se"])
    close(replicates("h2")[1:, 0], np.loadtxt(real / "h2_annot4.delete"))
    close(replicates("tau")[1:], np.loadtxt(real / "h2_annot4.part_delete"))

    table = pl.read_csv(real / "h2_annot4.results", separator="\t", null_values="NA")
    close(terms["prop_snps"], table["Prop._SNPs"])
    close(terms["prop_h2"], table["Prop._h2"])
    close(terms["prop_h2_se"][1:], table["Prop._h2_std_error"][1:])
    close(terms["tau_z"], table["Coefficient_z-score"])
    for ours, theirs in (("", ""), ("_se", "_std_error"), ("_p", "_p")):
        close(terms[f"enrichment{ours}"][1:3], table[f"Enrichment{theirs}"][1:3])
    assert terms["enrichment"][3] is None

    annot = pl.read_csv(real / "annot4.annot.gz", separator="\t")
    frq = np.loadtxt(real.parent / "1000G_eur_chr22.frq.gz", skiprows=1, usecols=4)
    common = annot.select("genic", "tss_5kb", "het").to_numpy()[frq > 0.05]
    scale = common.std(axis=0) * len(common) / expected["tot"]
    close(terms["tau_star"][1:], scale * expected["coef"][1:])
    close(terms["tau_star_se"][1:], scale * expected["coef_se"][1:])
    assert terms["tau_star"][0] is None


def test_counts_before_and_after_the_weights(real, tmp_path):
    weights = pl.read_csv(real / "kb1000.l2.ldscore.gz", separator="\t")[::2]
    weights.write_csv(tmp_path / "half.l2.ldscore", separator="\t")
    height = pl.read_csv(real / "height.sumstats.gz", separator="\t")
    result = ldscope.h2(height, scores=real / "kb1000", weights=tmp_path / "half")
    record, both = result.record["traits"]["trait"], set(height["SNP"]) & set(weights["SNP"])
    assert (record["n_scored"], record["n_matched"]) == (len(height), len(both))
