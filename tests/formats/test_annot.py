import polars as pl
import pytest

from ldscope.errors import InputError
from ldscope.formats import text
from ldscope.formats.snp_table import read_annot


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "a.annot").write_text(content)
        return read_annot(tmp_path / "a.annot")

    return read


@pytest.mark.parametrize(
    "content",
    [
        "CHR\tBP\tSNP\tCM\t^a.*$\t*\nchr1\t5\trs1\t0\t1\t0.5\n1\t6\trs2\tNA\t0\t1\n",
        "chr snp bp cm ^a.*$ *\n1 rs1 5 0 True 0.5\n1 rs2 6 0 False 1\n",
        ",CHR,SNP,BP,^a.*$,*\n0,1,rs1,5,1.0,0.5\n1,1,rs2,6,0.0,1.0\n",
    ],
)
def test_full_files(read, content):
    annotations = read(content)
    assert annotations.snps.to_dict(as_series=False) == {
        "CHR": ["1", "1"],
        "SNP": ["rs1", "rs2"],
        "BP": [5, 6],
    }
    assert annotations.values.schema == {"^a.*$": pl.Boolean, "*": pl.Float64}
    assert annotations.values.rows() == [(True, 0.5), (False, 1.0)]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("ANNOT\n1\n0\n", {"ANNOT": [True, False]}),
        ("my score\n0,5\n2\n", {"my score": [0.5, 2]}),
        ("Two scores\n\na\tb\n1\t2\n0\t3\n", {"a": [True, False], "b": [2, 3]}),
        ("a;b\n1;2,5\n0;3\n", {"a": [True, False], "b": [2.5, 3]}),
        ("a b\n1 2\n0 3\n", {"a": [True, False], "b": [2, 3]}),
    ],
)
def test_thin_files(read, content, columns):
    annotations = read(content)
    assert annotations.snps is None
    assert annotations.values.to_dict(as_series=False) == columns


def test_a_column_that_is_binary_only_at_first_is_float(read, monkeypatch):
    monkeypatch.setattr(text, "BATCH_BYTES", 16)
    values = read("a\n" + "1\n0\n" * 20 + "0.25\n").values["a"]
    assert values.dtype == pl.Float64
    assert values.to_list() == [1, 0] * 20 + [0.25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("SNP\ta\nrs1\t1\nrs2\tNA\n", "no value for a on line 3"),
        ("SNP\ta\nrs1\t1\nrs2\tnan\n", "no value for a on line 3"),
        ("SNP\ta\nrs1\tTrue\nrs2\t\n", "no value for a on line 3"),
        ("SNP\ta\nrs1\tcoding\n", "'coding' for a on line 2"),
        ("a\nNA\n1\n0\n", "no value for a on line 2"),
        ("a\tb\n1\tx\n1\t0\n0\t1\n", "'x' for b on line 2"),
        ("SNP\ta\nrs1\tinf\n", "infinite"),
        ("SNP\ta\ta\nrs1\t1\t0\n", "more than one column named a"),
        ("SNP\t\ta\nrs1\t1\t0\n", "no name for column 2"),
        ("CHR\tBP\tSNP\tCM\n1\t1\trs1\t0\n", "no annotation"),
        ("CHR\tBP\ta\n1\t1\t0\n", "no SNP column"),
        ("1\n0\n1\n", "no header"),
        ("SNP\ta\n", "no rows"),
    ],
)
def test_bad_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Chromosome Position rsid a\n1 5 rs1 1\n", ["a"]),
        ("Unnamed: 0,SNP,a\n7,rs1,1\n", ["a"]),
        ("SNP CHR BP A1 A2 a\nrs1 1 5 A G 1\n", ["a"]),
        ("SNP CHR BP A1 A2\nrs1 1 5 0 1\n", ["A1", "A2"]),
    ],
)
def test_columns_that_identify_a_snp_are_no_annotations(read, content, names):
    assert read(content).values.columns == names
