"""The plain reading of a model with terms that are split by MAF."""

from dataclasses import replace

import polars as pl
import pytest
from pooled_study import study

import ldscope
from ldscope.report.reading import findings


@pytest.mark.parametrize(
    ("term", "background"),
    [("enhancer_lowfreq", "that of its MAF class"), ("base", "the average")],
)
def test_an_enrichment_names_its_background(tmp_path_factory, term, background):
    result = ldscope.load_result(study(tmp_path_factory.getbasetemp()).folder / "pairs")
    base = result.snp_terms.filter(term="base").head(1)
    row = base.with_columns(term=pl.lit(term), enrichment=2.0, enrichment_se=0.1, enrichment_p=1e-9)
    assert term in [one["name"] for one in result.record["terms"]["snp_terms"]]
    said = dict(findings(replace(result, tables=result.tables | {"snp_terms": row})))
    assert f"is 2.00 (95% CI 1.80 to 2.20) times {background}." in said["Enrichment"]
