"""The fast route for wide tables reads what Python's own parser reads, or stands aside."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldscope import InputError
from ldscope.formats import text
from ldscope.formats.wide import split_wide

PLAIN = st.from_regex(r"-?[0-9]{1,6}(\.[0-9]{0,8})?(e-0[0-9])?", fullmatch=True)


@given(st.lists(st.lists(PLAIN, min_size=3, max_size=3), min_size=1, max_size=5))
@settings(max_examples=300)
def test_plain_numbers_are_read_exactly(rows):
    chunk = "".join(f"rs{i}\tx\t" + "\t".join(row) + "\n" for i, row in enumerate(rows)).encode()
    leading, numbers = split_wide(chunk, 2, 3)
    assert leading == "".join(f"rs{i}\tx\n" for i in range(len(rows))).encode()
    assert numbers.T.tolist() == [[float(cell) for cell in row] for row in rows]


@given(st.text("0123456789-+.eE \t\n,/:é", max_size=20))
@settings(max_examples=300)
def test_no_cell_is_misread(cell):
    chunk = f"1\t{cell}\t2\n"
    if parts := split_wide(chunk.encode(), 0, 3):
        expected = [[float(x) for x in line.split("\t")] for line in chunk.splitlines()]
        assert parts[1].T.tolist() == expected


@pytest.mark.parametrize(
    "oddity", ["", "\n", "#a\t" + "1\t" * 19 + "1\n", "rs9" + "\tNA" * 20 + "\n"]
)
def test_untidy_files_read_as_they_would_without_it(tmp_path, monkeypatch, oddity):
    values = np.random.default_rng(0).normal(size=(50, 20)).round(3)
    lines = [f"rs{i}\t" + "\t".join(map(str, row)) + "\n" for i, row in enumerate(values)]
    header = "SNP\t" + "\t".join(f"a{i}" for i in range(20)) + "\n"
    (path := tmp_path / "wide.tsv").write_text("".join([header, *lines[:30], oddity, *lines[30:]]))
    numbers = [text.Column(i + 1, pl.Float64) for i in range(20)]

    def read():
        batches = list(
            text.open_table(path, ["SNP"]).number_batches({"SNP": text.Column(0)}, numbers)
        )
        return [snp for frame, _ in batches for snp in frame["SNP"]], np.hstack(
            [v for _, v in batches]
        )

    usual = read()
    monkeypatch.setattr(text, "WIDE_FROM_BYTES", 0)
    monkeypatch.setattr(text, "BATCH_BYTES", 1000)
    np.testing.assert_equal(read(), usual)
    assert (usual[1].T[~np.isnan(usual[1][0])] == values).all()

    path.write_text("".join([header, *lines[:40], lines[40].replace("\t", "\tx", 1)]))
    with pytest.raises(InputError, match="line 42"):
        read()
