import gzip

import pytest

from ldscope.errors import InputError
from ldscope.formats.genes import read_gene_list, read_gene_model
from ldscope.formats.intervals import read_intervals

BED = "chr1\t10\t20\tend\t0.5\nchrX\t0\t7\tb\t2\n"
TRACK = 'browser position chr1:1-9\nbrowser hide all\ntrack name="a b" useScore=1\n'
GTF = '1\tx\t{}\t{}\t{}\t.\t+\t.\tgene_id "ENSG1"; transcript_id "t"; gene_name "Abc";\n'


def written(folder, text):
    (folder / "file.gz").write_bytes(gzip.compress(text.encode()))
    return folder / "file.gz"


@pytest.mark.parametrize(
    "text",
    [
        BED,
        TRACK + BED,
        TRACK + BED.replace("\t", " "),
        BED.replace("chrX", 'track name="second one"\nchrX'),
        "#chrom\tchromStart\tchromEnd\tname\tscore\n" + BED,
        "chr,start,end,name,score\r\n" + BED.replace("\t", ",").replace("\n", "\r\n\r\n"),
    ],
)
def test_a_bed_file_in_any_dress(tmp_path, text):
    rows = read_intervals(written(tmp_path, text), value=5, named=True).rows()
    assert rows == [("1", 10, 20, "end", 0.5), ("X", 0, 7, "b", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t20\t10\n", "1, 20, 10"),
        ("1\t5\t5\n1\t9\t9\n", "cover nothing"),
        ("rs1\nrs2\n", "not an interval BED"),
        (BED + "chr1\t5", "truncated"),
        (BED + "chr1", "truncated"),
    ],
)
def test_a_bad_bed_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_intervals(written(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "#!genome-build x\n" + GTF.format("gene", 11, 50) + GTF.format("exon", 11, 20),
        GTF.format("exon", 11, 20) + GTF.format("exon", 40, 50),
        "##gff-version 3\nchr1\tx\tgene\t11\t50\t.\t-\t.\tID=gene:ENSG1;Name=Abc\n"
        "chr1\tx\tmRNA\t11\t90\t.\t-\t.\tID=t;Name=Abc-201\n##FASTA\n>chr1\nACGT\n",
        "GENE\tCHR\tSTART\tEND\nENSG1\t1\t11\t50\nAbc\tchr1\t11\t50\n",
    ],
)
def test_gene_models_agree(tmp_path, text):
    rows = read_gene_model(written(tmp_path, text)).rows()
    assert sorted(rows) == [("Abc", "1", 10, 50), ("ENSG1", "1", 10, 50)]


@pytest.mark.parametrize("keep", [8, -4])
def test_a_cut_gtf_is_refused(tmp_path, keep):
    line = GTF.format("gene", 11, 50)
    with pytest.raises(InputError, match="truncated"):
        read_gene_model(written(tmp_path, line + line[:keep]))


@pytest.mark.parametrize(
    "text", ["A1\nB2\nA1", "Gene\nA1\n\nB2 \n", "p,symbol\n1,A1\n2,B2", "A1, B2"]
)
def test_gene_lists_agree(tmp_path, text):
    assert read_gene_list(written(tmp_path, text)) == ["A1", "B2"]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_spaces_inside_a_bed_files_cells(tmp_path, separator):
    text = separator.join(["chr1", "16 256", "17 000", "weak enhancer 2"]) + "\n"
    rows = read_intervals(written(tmp_path, text * 2), named=True).rows()
    assert rows == [("1", 16256, 17000, "weak enhancer 2")] * 2


@pytest.mark.parametrize("above", ["\f\n", "# one\u2028# two\n"])
def test_only_line_feeds_count_above_the_intervals(tmp_path, above):
    (file := tmp_path / "a.bed").write_text(above + "chr1\t1\t5\nchr1\t7\t9\n", "utf-8")
    assert read_intervals(file).rows() == [("1", 1, 5), ("1", 7, 9)]


@pytest.mark.parametrize("mark", ",.")
def test_millions_show_which_mark_sets_off_thousands(tmp_path, mark):
    rows = "A\t1\t69,091\t70,000\nB\t19\t45,409,011\t45,412,650\n".replace(",", mark)
    (file := tmp_path / "a.tsv").write_text("GENE\tCHR\tSTART\tEND\n" + rows)
    assert read_gene_model(file)["END"].to_list() == [70_000, 45_412_650]


def test_a_gene_row_in_any_letter_case(tmp_path):
    (file := tmp_path / "a.gff3").write_text("1\tx\tGene\t1\t9\t.\t+\t.\tID=g1\n")
    assert read_gene_model(file).rows() == [("g1", "1", 0, 9)]
