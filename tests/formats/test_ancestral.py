import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from ldscope.errors import InputError
from ldscope.formats.ancestral import Ancestral


def snps(*rows):
    return pl.DataFrame(rows, ["SNP", "BP", "A1", "A2"], orient="row")


def save(path, content):
    with xopen(path, "wb", threads=0) as file:
        file.write(content.encode())
    return path


@settings(max_examples=40)
@given(
    sequence=st.text("ACGTacgtN.-", min_size=1, max_size=90),
    width=st.integers(1, 100),
    name=st.sampled_from(["2", "chr2 notes", "ANCESTOR_for_chromosome:GRCh37:2:1:90:1"]),
    ending=st.sampled_from(["fa", "fa.gz", "fa.bz2"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    data=st.data(),
)
def test_fasta(tmp_path_factory, sequence, width, name, ending, newline, data):
    lines = [sequence[i : i + width] for i in range(0, len(sequence), width)]
    path = tmp_path_factory.mktemp("fasta") / f"a.{ending}"
    save(path, newline.join([">1", "TTT", f">{name}", *lines, ""]))
    positions = sorted(data.draw(st.lists(st.integers(0, len(sequence)), min_size=1)))
    found = Ancestral(path).alleles("2", snps(*(("x", bp, "A", "G") for bp in positions)))
    bases = [f"N{sequence}"[bp].upper() for bp in positions]
    assert found.to_list() == [base if base in "ACGT" else None for base in bases]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "content", ["AC\nGTA\nC\n", "AC\n\nGT\nAC", "AC \nGT \nAC\n", "ACGT\nA\nC\n", "A\nCGTAC\n"]
)
def test_untidy_fasta_lines(tmp_path, content):
    ancestral = Ancestral(save(tmp_path / "a.fa", ">1\n" + content))
    found = [ancestral.alleles("1", snps(("x", bp, "A", "G")))[0] for bp in range(1, 7)]
    assert found == list("ACGTAC")


def test_a_file_for_each_chromosome_and_indels(tmp_path):
    save(tmp_path / "a1.fa", ">1\nACGT\n")
    save(tmp_path / "aX.fa", ">chrX\nTTTT\n")
    ancestral = Ancestral(tmp_path / "a@.fa")
    assert len(ancestral.paths) == 2
    wanted = snps(("a", 1, "AT", "A"), ("b", 2, "C", "T"), ("c", 3, "I", "D"))
    assert ancestral.alleles("1", wanted).to_list() == [None, "C", None]
    assert ancestral.alleles("23", wanted).to_list() == [None, "T", None]


@pytest.mark.parametrize(
    "content",
    [
        "CHR BP SNP AA\nchr1 9 q t\n1 5 q a|||\n2 7 q C\n1 7 q .\n1 9 q TA\n1 11 q A\n1 11 q T\n",
        "My alleles\nrsid;Ancestral allele\nc;T\na;a\nb;N\n",
    ],
)
def test_table(tmp_path, content):
    wanted = snps(*((snp, bp, "A", "T") for snp, bp in zip("abcde", range(5, 14, 2), strict=True)))
    found = Ancestral(save(tmp_path / "a.txt", content)).alleles("1", wanted)
    assert found.to_list() == ["A", None, "T", None, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">2\nACGTACGT\n", "no sequence for chromosome 1"),
        (">1\nACG\n", "truncated or of another genome build"),
        ("CHR BP AA\n2 5 A\n", "no rows for chromosome 1"),
        ("CHR BP X\n1 5 A\n", "no AA column"),
        ("BP AA\n5 A\n", "neither CHR and BP nor SNP"),
        ("SNP ancestral\na REF\n", "no alleles"),
    ],
)
def test_bad_files(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        Ancestral(save(tmp_path / "a", content)).alleles("1", snps(("a", 5, "A", "G")))


def test_a_cut_fasta(tmp_path):
    path = save(tmp_path / "a.fa.gz", ">1\n" + "ACGT\n" * 9999)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated"):
        Ancestral(path).alleles("1", snps(("a", 5, "A", "G")))


def test_1000_genomes_table(shared):
    path = shared / "reference/dense-ancestral/expected/ancestral.tsv.gz"
    table = pl.read_csv(path, separator="\t", null_values="NA")
    found = Ancestral(path).alleles("1", table.select("SNP", "BP", A1="ALT", A2="REF"))
    for name in ("REF", "ALT"):
        assert found.eq_missing(table[name]).equals(table["ancestral"] == name)


def test_x_is_23_only_where_the_fasta_has_no_23(tmp_path):
    one = snps(("a", 1, "A", "G"))
    cattle = save(tmp_path / "cattle.fa", ">X\nAA\n>23\nGG\n")
    assert Ancestral(cattle).alleles("23", one).to_list() == ["G"]
    human = save(tmp_path / "human.fa", ">X\nAA\n>Y\nGG\n")
    assert Ancestral(human).alleles("23", one).to_list() == ["A"]


def test_a_dot_in_a_table_names_no_snp(tmp_path):
    table = Ancestral(save(tmp_path / "a.tsv", "SNP AA\nrs1 A\n. G\n"))
    assert table.alleles("1", snps((".", 1, "A", "G"), ("rs1", 2, "A", "G"))).to_list() == [
        None,
        "A",
    ]
