"""The declared columns, against the tables that release 0.1.0 wrote."""

from pathlib import Path

import polars as pl
import pytest

import ldscope
from ldscope.results.schema import conform

RELEASED = sorted((Path(__file__).parents[1] / "releases" / "result-1").glob("*/result.json"))


@pytest.mark.parametrize("record", RELEASED, ids=lambda path: path.parent.name)
def test_released_columns_keep_their_order_types_and_values(record):
    result = ldscope.load_result(record.parent)
    analysis = result.record["analysis"]
    for name, table in result.tables.items():
        conformed = conform(analysis, name, table)
        if (analysis, name) == ("rg", "summary"):  # it has become the summary of `h2`
            assert set(table.columns) - set(conformed.columns) == {"scale"}
            continue
        assert [column for column in conformed.columns if column in table] == table.columns
        assert conformed.select(table.columns).schema == table.schema
        assert conformed.select(table.columns).equals(table)


def test_absent_columns_are_blank_and_every_p_has_its_logarithm():
    table = conform("pairs", "summary", pl.DataFrame({"h2": [0.5], "trait": ["bmi"]}))
    assert table.columns[:6] == ["trait", "n_snps", "h2", "h2_se", "h2_p", "h2_log10p"]
    assert table.select("h2", "h2_liability", "withheld").rows() == [(0.5, None, False)]
    assert table.schema["n_snps"] == pl.Int64
