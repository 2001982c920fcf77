"""The declared columns, against the tables that release 0.1.0 wrote."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import ldscope
from ldscope.cli.tables import show_result
from ldscope.report.tables import headlines, result_table, shown_names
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


def conformed(result):
    analysis = result.record["analysis"]
    return replace(result, tables={n: conform(analysis, n, t) for n, t in result.tables.items()})


@pytest.mark.parametrize("record", RELEASED, ids=lambda path: path.parent.name)
def test_blank_columns_show_as_absent_ones_do(record, capsys):
    def shown(result):
        show_result(result)
        tables = [result_table(result, name) for name in shown_names(result)]
        columns = [[c for c in table.columns if c.name != "scale"] for table in tables]
        return capsys.readouterr().out, columns, headlines(result), result.reading, result.plots

    result = ldscope.load_result(record.parent)
    assert shown(conformed(result)) == shown(result)


@pytest.mark.parametrize("name", ["h2", "pairs", "interactions", "fit"])
def test_blank_columns_pool_as_absent_ones_do(name):
    result = ldscope.load_result(RELEASED[0].parents[1] / name)
    old, new = ldscope.meta(result), ldscope.meta(conformed(result))
    assert old.notes == new.notes and old.reading == new.reading
    assert all(table.equals(new.tables[name]) for name, table in old.tables.items())


def test_a_tiny_p_is_ranked_and_shown_by_its_logarithm(capsys):
    result = conformed(ldscope.load_result(RELEASED[0].parents[1] / "celltypes"))
    tiny = {"tau_p": 2.3e-308, "tau_log10p": pl.Series([-400.0, -512.5]), "fdr": 2.3e-308}
    result.tables["celltypes"] = result.celltypes.with_columns(**tiny)
    (p,) = (c for c in result_table(result, "celltypes").columns if c.name == "tau_p")
    assert p.cells == ["3.2e-513", "1.0e-400"]
    assert "in other (P = 3.2e-513)" in result.reading[-1]
    show_result(result)
    assert "3.2e-513  <1e-300" in capsys.readouterr().out
