import csv
import io

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from ldscope.formats.outputs import write_tsv


def rows(table, **options):
    file = io.BytesIO()
    write_tsv(table, file, **options)
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline=""), delimiter="\t"))


@given(st.lists(st.floats(-1e300, 1e300), min_size=1))
def test_floats_keep_seven_digits_and_no_more(values):
    for (text,), value in zip(rows(pl.DataFrame({"x": values}), header=False), values, strict=True):
        assert abs(float(text) - value) <= 5.0001e-7 * abs(value)
        assert len(text.split("e")[0].replace(".", "").strip("-0")) <= 7


def test_text_stays_text():
    names = ["=1+1", "+a", "-a", "@a", " =a", "a\tb", 'a"b', "-", "rs1"]
    table = pl.DataFrame({"=name": names, "^a.*$": [-1.5] * len(names)})
    header, *body = rows(table)
    assert header == ["'=name", "^a.*$"]
    assert [row[0] for row in body] == ["'" + name for name in names[:5]] + names[5:]
    assert {row[1] for row in body} == {"-1.5"}


def test_missing_values_and_paths(tmp_path):
    table = pl.DataFrame({"x": [float("nan"), None, 0.1]}, schema={"x": pl.Float32})
    write_tsv(table, tmp_path / "[a]*.tsv")
    assert (tmp_path / "[a]*.tsv").read_text() == "x\nNA\nNA\n0.1\n"


def test_large_floats_have_no_tail_of_digits():
    table = pl.DataFrame({"x": [1e11, -445413312008.3229, 12.015625]})
    assert rows(table, header=False) == [["100000000000.0"], ["-445413300000.0"], ["12.01563"]]
