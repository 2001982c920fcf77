import pytest
from xopen import xopen

from ldscope.errors import InputError
from ldscope.formats.plink_text import read_variants
from ldscope.formats.samples import read_samples


def save(path, content):
    with xopen(path, "wt", threads=0) as file:
        file.write(content)
    return path


@pytest.mark.parametrize("gap", ["\t", " ", "   "])
def test_bim(tmp_path, gap):
    content = "chr01 rs1 0.5 100 A G\n\nchrX . 0 1e+05 TA T\n".replace(" ", gap)
    variants = read_variants(save(tmp_path / "a.bim", content))
    assert variants.columns == ["CHR", "SNP", "CM", "BP", "A1", "A2"]
    assert variants.rows() == [("1", "rs1", 0.5, 100, "A", "G"), ("X", ".", 0, 100_000, "TA", "T")]


@pytest.mark.parametrize("name", ["a.pvar", "a.pvar.zst"])
@pytest.mark.parametrize(
    ("content", "cm"),
    [
        ('##x="ID REF"\n#CHROM\tPOS\tID\tREF\tALT\tINFO\n2\t9\trs1\tG\tA\tAF=0.1;B=a b,"c\n', 0),
        ("#CHROM\tPOS\tID\tREF\tALT\tCM\n2\t9\trs1\tG\tA\t1.5\n", 1.5),
        ("2\trs1\t1.5\t9\tA\tG\n", 1.5),
        ("2\trs1\t9\tA\tG\n", 0),
    ],
)
def test_pvar_has_alt_as_a1(tmp_path, name, content, cm):
    assert read_variants(save(tmp_path / name, content)).rows() == [("2", "rs1", cm, 9, "A", "G")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 a 0 1 A G\n1 b 0 2 A G\n1 c 0 3 A", "5 fields on line 3"),
        ("1 a 0 1 A G\n1 b 0 NA A G\n", "no value for BP on line 2"),
        ("1 a 0.1 1 A G\n1 b NA 2 A G\n", r"\(CM\) for b"),
        ("1 a 0\n", "3 columns"),
        ("#CHROM POS ID REF ALT\n", "no variants"),
    ],
)
def test_bad_variants(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_variants(save(tmp_path / "a.bim", content))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("NA 007 0 0 1 -9\nf2 i2\t0\t0\t2\t-9\n", [("NA", "007"), ("f2", "i2")]),
        ("#FID\tIID\tSEX\nf\ti\t1\n", [("f", "i")]),
        ("#IID\tSEX\n01\tNA\n", [("0", "01")]),
        ("#IID\na\nb\n", [("0", "a"), ("0", "b")]),
    ],
)
def test_samples(tmp_path, content, rows):
    samples = read_samples(save(tmp_path / "samples", content))
    assert samples.columns == ["FID", "IID"]
    assert samples.rows() == rows


def test_a_bim_from_a_spreadsheet(tmp_path):
    content = "My panel\t\t\t\t\t\n\n" + "1.0\trs1\t0,5\t100.0\tA\tG\n" * 2
    assert (
        read_variants(save(tmp_path / "a.bim", content)).rows()
        == [("1", "rs1", 0.5, 100, "A", "G")] * 2
    )


@pytest.mark.parametrize(
    ("name", "content", "people"),
    [
        ("a.fam", "f a 0 0 0 -9\nsample b 0 0 0 -9\nf c 0 0 0 -9\n", ["a", "b", "c"]),
        ("a.fam", "FID IID PAT MAT SEX PHENO\nf a 0 0 0 -9\n", ["a"]),
        ("keep.txt", "ID\n0\n1\n", ["0", "1"]),
        ("keep.txt", "ID_1 ID_2 missing sex\n0 0 0 D\n1 1 0 2\n", ["1"]),
        ("a.sample", "ID\n0\n1\n", ["1"]),
    ],
)
def test_no_person_is_taken_for_a_header(tmp_path, name, content, people):
    assert read_samples(save(tmp_path / name, content))["IID"].to_list() == people
