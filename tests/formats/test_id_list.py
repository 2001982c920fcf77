import polars as pl
import pytest

from ldscope.errors import InputError
from ldscope.formats.samples import select_samples
from ldscope.formats.snp_table import read_snp_list


@pytest.mark.parametrize(
    "content",
    [
        "rs1\nrs2\n",
        "\ufeffrs1 \r\n\r\nrs2",
        "snp\nrs1\nrs2\n",
        "# chosen SNP list\nrs1\nrs2\n",
        "rs1,\nrs2,\n",
        "SNP\tA1\tA2\nrs1\tA\tG\nrs2\tC\tT\n",
        "The SNP list\nchr,rsid\n1,rs1\n1,rs2\n",
    ],
)
def test_ids(tmp_path, content):
    (tmp_path / "list").write_text(content)
    assert read_snp_list(tmp_path / "list").to_list() == ["rs1", "rs2"]


@pytest.mark.parametrize(
    ("content", "message"), [("1 rs1\n1 rs2\n", "none is named SNP"), ("SNP\n", "no SNPs")]
)
def test_bad_lists(tmp_path, content, message):
    (tmp_path / "list").write_text(content)
    with pytest.raises(InputError, match=message):
        read_snp_list(tmp_path / "list")


@pytest.mark.parametrize(
    "content",
    [
        "a\nc\n",
        "f a\ng c\n",
        "0 c\n0 a\n0 a\n",
        "g c 0 0 1 -9\nf a 0 0 2 -9\n",
        "#FID\tIID\tSEX\nf\ta\t1\ng\tc\t2\n",
        "#IID\tSEX\na\t1\nc\t2\n",
        "ID_1 ID_2 missing\n0 0 0\nf a 0\ng c 0\n",
    ],
)
@pytest.mark.parametrize("families", ["ffg", "000"])
def test_people(tmp_path, caplog, content, families):
    (tmp_path / "keep").write_text(content)
    samples = pl.DataFrame({"FID": list(families), "IID": list("abc")})
    assert select_samples(tmp_path / "keep", samples).tolist() == [True, False, True]
    assert not caplog.records


@pytest.mark.parametrize(
    ("content", "people"),
    [
        ("f_a\n", [("f", "a"), ("g", "a")]),
        ("f a\n", [("f", "a"), ("g", "a")]),
        ("f a\n", [("0", "f_a"), ("0", "g_a")]),
    ],
)
def test_families_tell_namesakes_apart(tmp_path, content, people):
    (tmp_path / "keep").write_text(content)
    samples = pl.DataFrame(people, ["FID", "IID"], orient="row")
    assert select_samples(tmp_path / "keep", samples).tolist() == [True, False]


def test_people_who_are_not_in_the_panel(tmp_path, caplog):
    (tmp_path / "keep").write_text("a\nx\ny\n")
    assert select_samples(tmp_path / "keep", pl.DataFrame({"FID": "0", "IID": ["a"]})).all()
    assert "2 of the 3 people" in caplog.text
    with pytest.raises(InputError, match="lists a, x, y, and the panel has b"):
        select_samples(tmp_path / "keep", pl.DataFrame({"FID": "0", "IID": ["b"]}))


def test_a_header_amid_a_list_loses_nothing_above_it(tmp_path):
    (file := tmp_path / "a.txt").write_text("rs1\nrs2\nSNP\nrs3\n")
    assert {"rs1", "rs2", "rs3"} <= set(read_snp_list(file))
    file.write_text("My list\nMade today\nSNP\nrs3\n")
    assert read_snp_list(file).to_list() == ["rs3"]


def test_a_tilde_that_names_no_user_is_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~ids.txt").write_text("rs1\n")
    assert read_snp_list("~ids.txt").to_list() == ["rs1"]
    with pytest.raises(InputError, match="does not exist"):
        read_snp_list("~no-such-user/ids.txt")
