"""The native functions give ldsc's scores and point estimates.

Their jackknife blocks need not be ldsc's, so standard errors are checked through its scripts.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ldscope

PANEL, FIRST, SECOND = "inputs/panel.@.bed", "ldsc/first.sumstats.gz", "ldsc/second.sumstats.gz"
PUBLISHED = {"scores": "ldsc/baseline.", "weights": "ldsc/plain.", "frq": "inputs/panel."}
TERMS = ["base", "genic", "promoter", "score"]


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


def answer(name):
    return json.loads(Path(f"ldsc/{name}.json").read_text())


@pytest.fixture(scope="module")
def store(reference, tmp_path_factory):
    annot, out = reference / "ldsc/baseline.@.annot.gz", tmp_path_factory.mktemp("ldsc") / "store"
    return ldscope.score(reference / PANEL, out, annot=annot, window="100kb")


@pytest.fixture(params=["ldsc's scores", "genotypes"])
def source(request, store):
    """A fit's options for the baseline's scores, and its tolerance: ldsc keeps three decimals."""
    return ({"scores": store}, 1e-3) if request.param == "genotypes" else (PUBLISHED, 1e-6)


def test_ld_scores_and_m(store):
    ours = store.to_polars()
    theirs = pl.concat(table(f"ldsc/baseline.{c}.l2.ldscore.gz") for c in (1, 2))
    assert ours["SNP"].equals(theirs["SNP"])
    for term in TERMS:
        np.testing.assert_allclose(ours[f"ld:{term}"], theirs[f"{term}L2"], rtol=0, atol=5.1e-4)
    for all_snps, suffix in ((False, "M_5_50"), (True, "M")):
        m = sum(np.loadtxt(f"ldsc/baseline.{c}.l2.{suffix}") for c in (1, 2))
        terms = ldscope.h2(FIRST, scores=store, all_snps=all_snps).snp_terms
        np.testing.assert_allclose(terms["m"], m, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("h2_two_step", {"original": True}),
        ("h2_one_step", {"two_step": 0}),
        ("h2_fixed_intercept", {"intercept": 1.1}),
    ],
)
def test_heritability(source, name, options):
    scores, tolerance = source
    ours = ldscope.h2(FIRST, terms="base", **scores, **options).summary.row(0, named=True)
    theirs = answer(name)["hsq1"] if name == "h2_one_step" else answer(name)
    names = {"h2": "tot", "intercept": "intercept", "mean_chi2": "mean_chisq"}
    for column, key in (names | {"lambda_gc": "lambda_gc"}).items():
        assert ours[column] == pytest.approx(theirs[key], rel=tolerance), column


def test_liability_scale():
    prevalences = {"sample_prevalence": 0.4, "population_prevalence": 0.05}
    result = ldscope.h2(FIRST, scores="ldsc/plain.", original=True, **prevalences)
    h2 = result.summary["h2_liability"].item()
    assert (
        f"Total Liability scale h2: {round(h2, 4)} (" in Path("ldsc/h2_liability.log").read_text()
    )


def test_partitioned_heritability_and_enrichment(source):
    scores, tolerance = source
    result = ldscope.h2(FIRST, original=True, **scores)
    theirs = table("ldsc/h2_partitioned.results")
    ours, totals = result.snp_terms, answer("h2_partitioned")
    assert result.summary.select("h2", "intercept").row(0) == pytest.approx(
        (totals["tot"], totals["intercept"]), rel=tolerance
    )
    assert ours["term"].to_list() == TERMS
    names = {"tau": "Coefficient", "prop_snps": "Prop._SNPs", "prop_h2": "Prop._h2"}
    for column, name in names.items():
        np.testing.assert_allclose(ours[column], theirs[name], rtol=tolerance)
    np.testing.assert_allclose(ours["enrichment"][1:3], theirs["Enrichment"][1:3], rtol=tolerance)


@pytest.mark.parametrize(
    ("name", "options"),
    [("rg", {}), ("rg_no_intercept", {"intercept_h2": 1, "intercept_gencov": 0})],
)
def test_genetic_correlation(name, options):
    ours = ldscope.rg([FIRST, SECOND], scores="ldsc/plain.", **options).rg.row(0, named=True)
    theirs = answer(name)
    assert ours["rg"] == pytest.approx(theirs["rg_ratio"], rel=1e-6)
    fits = {
        "gencov": ("gencov", "intercept"),
        "hsq1": ("h2_1", "intercept_1"),
        "hsq2": ("h2_2", "intercept_2"),
    }
    for fit, columns in fits.items():
        expected = [theirs[fit]["tot"], theirs[fit]["intercept"]]
        assert [ours[column] for column in columns] == pytest.approx(expected, rel=1e-6), fit


@pytest.mark.parametrize("exact", [False, True])
def test_cell_types(exact):
    result = ldscope.celltypes(
        FIRST, ldcts="ldsc/cells.ldcts", exact=exact, original=True, **PUBLISHED
    )
    ours = dict(result.celltypes.select("term", "tau").iter_rows())
    for name, tau, se, _ in table("ldsc/cells.cell_type_results.txt").iter_rows():
        assert ours[name] == pytest.approx(tau, abs=(1e-6 if exact else 0.01) * se)
