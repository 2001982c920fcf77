import polars as pl
import pytest
from matching import read_trait

from ldscope.errors import InputError
from ldscope.sumstats.sources import trait_names


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "gwas").write_text(content.replace(" ", "\t"))
        return read_trait(tmp_path / "gwas", **options)

    return read


def core(trait):
    return trait.table.select("SNP", "A1", "A2", "Z", "N").rows()


def test_ldsc_rows_and_losses(read):
    trait = read("SNP A1 A2 Z N\na A G 1.5 10\nb    \nc A G inf 10\nd A G 1 0\n. A G 1 10\n")
    assert core(trait) == [("a", "A", "G", 1.5, 10)]
    assert trait.losses == {
        "no usable Z": 2,
        "no usable sample size": 1,
        "no SNP ID or position": 1,
    }


def test_alleles_are_optional(read):
    assert core(read("n z snp\n10 -2 a\n")) == [("a", None, None, -2, 10)]


def test_fastgwa(read):
    trait = read(
        "CHR SNP POS A1 A2 N AF1 BETA SE P\n1 a 5 C T 99 0.2 -0.5 0.25 0.05\n"
        "1 b 6 C T 99 0.2 0.5 0 NA\n1 c 7 C T 99 0.2 0.5 -1 NA\n1 d 8 C T 99 0.2 0.5 inf NA\n"
    )
    assert core(trait) == [("a", "C", "T", -2, 99)]
    assert trait.losses == {"no usable Z": 3}
    assert "fastGWA" in str(trait.notices[0])
    assert {"Z-score: BETA / SE.", "Sample size: column N."} <= set(map(str, trait.notices))


def test_a_given_n_replaces_the_column(read):
    assert read("SNP Z N\na 1 NA\nb 1 7\n", n=50).table["N"].to_list() == [50, 50]


def test_one_file_a_chromosome(tmp_path):
    for chromosome in (10, 2):
        (tmp_path / f"gwas.{chromosome}.txt").write_text(f"SNP Z N\nrs{chromosome} 1 9\n")
    assert read_trait(tmp_path / "gwas.@.txt").table["SNP"].to_list() == ["rs2", "rs10"]


def test_a_frame():
    frame = pl.DataFrame({"^.*$": [0, 0], "rsid": ["a", "b"], "z": ["1.5", "NA"], "N": [9, 9]})
    assert core(read_trait(frame)) == [("a", None, None, 1.5, 9)]
    with pytest.raises(InputError, match="'x' for z"):
        read_trait(frame.with_columns(z=pl.lit("x")))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("SNP Z\na 1\n", {}, "sample-size.*--n"),
        ("SNP Z\na 1\n", {"n": 0}, "above 0"),
        ("SNP BETA N\na 1 9\n", {}, "no Z column"),
        ("label Z N\na 1 9\n", {}, "SNP IDs"),
        ("SNP Z N\na NA 9\n", {}, "no usable Z: 1"),
        ("SNP Z N\n", {}, "header only"),
    ],
)
def test_bad_files(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_names_are_unique():
    sources = ["x/a.sumstats.gz", "y/A.txt", "a_2.gz", pl.DataFrame(), pl.DataFrame()]
    assert trait_names(sources) == ["a", "A_3", "a_2", "trait", "trait_2"]


@pytest.mark.parametrize("n", ["691.061", "50.000", "691,061"])
def test_mixed_decimal_marks_leave_a_grouped_size_ambiguous(read, n):
    text = "SNP A1 A2 BETA SE P N\na A G 0,5 0,25 0.05 {}\n"
    with pytest.raises(InputError, match="mixes decimal commas and points"):
        read(text.format(n))
    assert core(read(text.format(691061))) == [("a", "A", "G", 2, 691061)]


@pytest.mark.parametrize(
    ("names", "cells", "share"),
    [
        ("N N_CASES N_CONTROLS", "1000 200 800", 0.2),
        ("N N_CASES N_CONTROLS", "640 200 800", None),  # an effective N
        ("N N_CASES N_CONTROLS", "1000 NA NA", None),
        ("FRQ_A_200 FRQ_U_800", "0.3 0.3", 0.2),
        ("FRQ_A_200 FRQ_U_800 N", "0.3 0.3 640", None),
    ],
)
def test_share_of_cases_is_known_where_n_is_their_total_with_controls(read, names, cells, share):
    assert read(f"SNP A1 A2 Z {names}\na A G 1.5 {cells}\n").cases.case_share == share
