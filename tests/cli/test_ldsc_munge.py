import gzip
from math import erfc

import numpy as np
import polars as pl
import pytest
from ldsc_logs import assert_same_log

from ldscope import InputError
from ldscope.sumstats.ldsc.columns import Naming, locate
from ldscope.sumstats.ldsc.munge import Limits, munge_as_ldsc

NAMED = "--a1 Tested_Allele --a2 Other_Allele --frq Freq_Tested_Allele_in_HRS"


def lines(path):
    with gzip.open(path, "rt") as file:
        return file.read().splitlines()


@pytest.fixture
def munge(run, tmp_path):
    """Munge some text, and return the output's rows with commas, or else the error."""

    def munge(text, *flags, status=0):
        (tmp_path / "gwas").write_text(text)
        paths = ("--sumstats", tmp_path / "gwas", "--out", tmp_path / "out")
        process = run(*paths, *flags, program="munge_sumstats.py", status=status)
        if status:
            return process.stderr
        return [line.replace("\t", ",") for line in lines(tmp_path / "out.sumstats.gz")]

    return munge


@pytest.mark.parametrize(
    ("source", "flags", "munged"),
    [
        ("real-chr22/ukb_height_chr22.fastGWA.gz", "", "expected/height"),
        ("genomewide/giant_bmi2015_50k.tsv.gz", "--signed-sumstats b,0", "bmi2015"),
        ("genomewide/giant_ukb_bmi2018_10k.tsv.gz", NAMED, "bmi2018"),
    ],
)
def test_file_and_log_are_ldscs(run, shared, tmp_path, source, flags, munged):
    source, name = shared / "reference" / source, munged.split("/")[-1]
    run("--sumstats", source, "--out", tmp_path / name, *flags.split(), program="munge_sumstats.py")
    assert lines(tmp_path / f"{name}.sumstats.gz") == lines(source.parent / f"{munged}.sumstats.gz")
    assert_same_log(tmp_path / f"{name}.log", source.parent / f"expected/{name}.munge.log")


def test_each_filter_counts_its_own_rows(munge, tmp_path):
    text = """rsid a1 a2 OR SE P-value i1 i2 EAF Ncase Ncontrol
    kept a g 0.95 0.1 0.05 1 0.85 0.3 100 300
    missing A G NA 0.1 0.05 1 1 0.3 100 300
    info A G 1 0.1 0.05 0.95 0.8 0.3 100 300
    rare A G 1 0.1 0.05 1 1 0.995 100 300
    p A G 1 0.1 1.5 1 1 0.3 100 300
    ambiguous A T 1 0.1 0.05 1 1 0.3 100 300
    kept A G 1 0.1 0.5 1 1 0.3 100 300
    small A G 1 0.1 0.05 1 1 0.3 10 30
    tiny C T 1.01 0.1 1e-400 1 1 0.3 90 200
    zero C T 1.0512711 0.001 0 1 1 0.3 100 300
    """
    assert munge(text, "--info-list", "i1,i2", "--keep-maf") == [
        "SNP,A1,A2,Z,N,FRQ",
        "kept,A,G,-1.960,400.000,0.300",
        "tiny,C,T,42.826,360.000,0.300",
        "zero,C,T,50.000,400.000,0.300",
    ]
    assert (tmp_path / "out.log").read_text().count("Removed 1 ") == 7


def test_merged_alleles_are_checked_and_not_turned(munge, tmp_path):
    (tmp_path / "list").write_text("SNP A1 A2\nd A G\nc A C\nb C T\na G A\n")
    rows = "".join(f"10 {name} A G 0.01 0.05\n" for name in "abcx")
    assert munge("N SNP A1 A2 Z P\n" + rows, "--merge", tmp_path / "list") == [
        "SNP,N,A1,A2,Z",
        "d,,,,",
        "c,,,,",
        "b,10.000,A,G,1.960",
        "a,10.000,A,G,1.960",
    ]


def test_sample_sizes_from_flags_and_daner_headers(munge):
    daner = "SNP A1 A2 FRQ_A_10 FRQ_U_30 OR P Nca Nco\na A G 0.2 0.2 1 0.05 7 8\n"
    daner += "b A G 0.2 0.001 1 0.05 7 8\n"
    assert munge(daner, "--daner")[1:] == ["a,A,G,1.960,40.000"]
    assert munge(daner, "--daner-n")[1:] == ["a,A,G,1.960,15.000"]
    flags = ("--N-cas", 2, "--N-con", 3, "--no-alleles", "--a1-inc")
    assert munge("SNP P NSTUDY\na 0.05 3\nb 0.05 2\n", *flags) == ["SNP,Z,N", "a,1.960,5.000"]


def test_a_mislabelled_effect_writes_only_the_log(munge, tmp_path):
    assert "median of BETA" in munge("SNP A1 A2 BETA P N\na A G 1.01 0.5 9\n", status=1)
    assert "median of BETA" in (tmp_path / "out.log").read_text()
    assert not (tmp_path / "out.sumstats.gz").exists()


def test_flags_beat_aliases_and_ignore_settles_rivals():
    header = ["SNP", "ID", "A1", "A2", "P", "Z-score", "BETA"]
    with pytest.raises(InputError, match="Z-score and BETA"):
        locate(header, Naming(), "file")
    fields = locate(header, Naming({"SNP": "id"}, ignore=["beta"]), "file")
    assert fields == {"SNP": 1, "A1": 2, "A2": 3, "P": 4, "Z": 5}


Z = np.random.default_rng(5).normal(0, 1.2, 3000)
SE = np.random.default_rng(6).uniform(0.005, 0.02, 3000)
GWAS = pl.DataFrame(
    {
        "SNP": [f"rs{i}" for i in range(len(Z))],
        **{"A1": "A", "A2": "G", "BETA": Z * SE, "SE": SE, "N": 50_000},
        "P": [erfc(abs(z) / 2**0.5) for z in Z],
    }
)


@pytest.fixture
def munged(tmp_path):
    """Munge a frame in this process, and return the table."""

    def munged(frame, naming=None, **options):
        frame.write_csv(path := tmp_path / "gwas.tsv", separator="\t")
        return munge_as_ldsc(str(path), naming or Naming(), Limits(), **options).table

    return munged


def test_a_stated_sample_size_beats_the_counts(munged):
    counted = GWAS.with_columns(Neff=32_000, N_cases=10_000, N_controls=40_000)
    assert set(munged(counted)["N"]) == {50_000}
    assert set(munged(counted, Naming({"N": "Neff"}))["N"]) == {32_000}
    assert set(munged(counted, n=31_000)["N"]) == {31_000}


@pytest.mark.parametrize("unit", [1e-4, 1e6])
def test_the_signed_column_is_judged_in_any_units(munged, unit):
    scaled = GWAS.with_columns(pl.col("BETA", "SE") * unit)
    np.testing.assert_allclose(munged(scaled)["Z"], Z, 0, 1e-9)
    for wrong in (("SE", 0), ("BETA", 0.03 * unit)):
        with pytest.raises(InputError, match=f"median of {wrong[0]}"):
            munged(scaled, Naming(signed=wrong))


def test_a1_inc_must_agree_with_a_signed_column(munged):
    with pytest.raises(InputError, match=f"BETA .* below 0 at {(Z < 0).sum():,} SNPs"):
        munged(GWAS, Naming(a1_increases=True))
    for frame, naming in (
        (GWAS.with_columns(pl.col("BETA").abs()), Naming(a1_increases=True)),
        (GWAS.with_columns(pl.col("BETA").abs()), Naming()),
        (GWAS, Naming(a1_increases=True, ignore=["BETA"])),
        (GWAS, Naming(a1_increases=True, no_alleles=True)),
    ):
        np.testing.assert_allclose(munged(frame, naming)["Z"], abs(Z), 0, 1e-9)


def test_a_list_that_hardly_matches_is_refused(munged, tmp_path):
    GWAS.select("SNP", "A1", "A2").write_csv(listed := tmp_path / "list", separator="\t")
    renamed = GWAS.with_columns(pl.col("SNP").str.replace(r"rs(\d\d)", "1:$1"))
    with pytest.raises(InputError, match=r"Only 10 of the IDs .* --panel"):
        munged(renamed, merge_alleles=str(listed))
    with pytest.raises(InputError, match="at 3,000 of 3,000 SNPs"):
        munged(GWAS.with_columns(A2=pl.lit("C")), merge_alleles=str(listed))


@pytest.mark.parametrize(
    ("flags", "status", "advice"),
    [("--N size", 2, "--N-col size"), ("--signed-sumstats BETA,4", 1, "Give BETA,0")],
)
def test_flags_given_the_wrong_kind_of_value(munge, flags, status, advice):
    assert advice in munge("SNP A1 A2 BETA P size\n", *flags.split(), status=status)


COUNTS = {"FRQ_A_10000": 0.3, "FRQ_U_40000": 0.3, "Nca": 10_000, "Nco": 40_000}
SWAPPED = GWAS.with_columns(A1="A2", A2="A1")
FAILED = GWAS.head(300).with_columns(pl.col("SNP") + "x", BETA=0.0, SE=0.0, P=1.0)
AS_OR = GWAS.with_columns(odds=pl.col("BETA").exp()).drop("BETA")
BOUNDED = pl.when(pl.col("P") < 0.01).then(pl.lit("<0.01")).otherwise(pl.col("P").cast(str))


@pytest.mark.parametrize(
    ("frame", "naming"),
    [
        (SWAPPED.rename({"P": "PVAL"}).with_columns(AF=0.3, converged=True), None),
        (SWAPPED.rename({"A1": "Allele1", "A2": "Allele2"}).with_columns(AF_Allele2=0.3), None),
        (GWAS.with_columns(A1=1, A2=3), None),
        (
            pl.concat(
                GWAS.with_columns(TEST=pl.lit(t), P=p) for t, p in (("DOM", 0.5), ("ADD", "P"))
            ),
            None,
        ),
        (pl.concat([GWAS, FAILED]), None),
        (
            pl.concat([GWAS, FAILED.with_columns(SE=9.0)]).with_columns(
                ERRCODE=pl.Series(["."] * 3000 + ["UNFINISHED"] * 300)
            ),
            None,
        ),
        (GWAS.with_columns(P=BOUNDED), None),
        (AS_OR.with_columns(P=BOUNDED), Naming(signed=("odds", 1))),
        (
            GWAS.with_columns(Neff=25_000, N=1, **COUNTS | {"Nca": 25_000, "Nco": 25_000}),
            Naming({"N": "Neff"}),
        ),
    ],
    ids=["GMMAT", "SAIGE", "digits", "DOM", "failed", "ERRCODE", "bound", "bound-OR", "daner"],
)
def test_producers_quirks_give_the_true_z(munged, frame, naming):
    rows = munged(frame, naming)
    assert rows.select("A1", "A2", "N").unique().rows() == [("A", "G", 50_000)]
    np.testing.assert_allclose(rows["Z"], Z, 0, 1e-6)


@pytest.mark.parametrize(
    ("frame", "naming", "cause"),
    [
        (GWAS.filter(pl.col("P") < 0.5), None, "filtered on P"),
        (GWAS.drop("SE").with_columns(P=BOUNDED), None, "rounded to 0"),
        (pl.concat([GWAS, GWAS.with_columns(pl.col("P").reverse())]), None, "several results"),
        (GWAS.with_columns(pl.col("BETA").exp().round(2)).rename({"BETA": "OR"}), None, "no sign"),
        (
            GWAS.rename({"BETA": "z", "A1": "effect_allele"}).with_columns(hm_code=11),
            None,
            "need not go",
        ),
        (
            GWAS.rename({"BETA": "mtag_z", "P": "mtag_pval"}),
            Naming({"P": "mtag_pval"}, ("mtag_z", 0)),
            "GWAS-equivalent N",
        ),
    ],
)
def test_numbers_that_cannot_be_the_gwass_are_refused(munged, frame, naming, cause):
    with pytest.raises(InputError, match=cause):
        munged(frame, naming)
