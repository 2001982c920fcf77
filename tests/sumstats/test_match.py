import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matching import match, read_trait

import ldscope
from ldscope.errors import InputError
from ldscope.formats.snp_table import read_snp_list
from ldscope.sumstats.lookup import KeyIndex

NAN = np.nan
OPPOSITE = str.maketrans("ACGT", "TGCA")


def panel(*rows):
    return pl.DataFrame(list(rows), dict.fromkeys(["SNP", "A1", "A2"], pl.String), orient="row")


def trait(*rows):
    return read_trait(pl.DataFrame(list(rows), ["SNP", "A1", "A2", "Z"], orient="row"), n=100)


@given(st.data())
def test_z_is_for_a1_however_rows_are_written(data):
    pairs = data.draw(st.lists(st.sampled_from(["AG", "CA", "TC", "GT"]), min_size=1, max_size=12))
    rows = []
    for i, alleles in enumerate(pairs):
        swap, flip, lower = (data.draw(st.booleans()) for _ in range(3))
        alleles = alleles.translate(OPPOSITE) if flip else alleles
        alleles = alleles.lower() if lower else alleles
        rows.append((f"rs{i}", *alleles[:: -1 if swap else 1], -(i + 1.0) if swap else i + 1.0))
    snps = panel(*((f"rs{i}", *alleles) for i, alleles in enumerate(pairs)))
    matched = match(trait(*data.draw(st.permutations(rows))), snps, signed=True)
    assert matched.z.tolist() == list(range(1, len(pairs) + 1))
    assert matched.losses == {}


@pytest.mark.parametrize(
    ("gwas", "known", "unsigned", "signed"),
    [
        (("T", "A"), ("A", "T"), -2, NAN),
        (("A", "C"), ("A", "G"), NAN, NAN),
        (("A", "AT"), ("AT", "A"), -2, -2),
        (("T", "TA"), ("A", "AT"), NAN, NAN),
        (("G", None), ("A", "G"), -2, -2),
        (("C", None), ("A", "G"), -2, -2),
        (("A", "G"), ("0", "A"), -2, -2),
        ((None, None), ("A", "G"), 2, NAN),
        (("A", "G"), (None, None), 2, NAN),
    ],
)
def test_allele_rules(gwas, known, unsigned, signed):
    both = trait(("a", "A", "G", 1.0), ("b", *gwas, 2.0)), panel(("a", "A", "G"), ("b", *known))
    np.testing.assert_array_equal(match(*both).z, [1, unsigned])
    np.testing.assert_array_equal(match(*both, signed=True).z, [1, signed])


def test_repeats_are_settled_and_every_row_is_counted():
    snps = panel(
        *[("twice", "A", "G"), ("clash", "A", "G"), ("third", "A", "G"), (".", "A", "G")],
        *[("split", "C", "A"), ("split", "G", "A"), ("copy", "A", "G"), ("copy", "A", "G")],
    )
    gwas = trait(
        *[("twice", "A", "G", 1.0), ("twice", "G", "A", -1.0), (".", "A", "G", 9.0)],
        *[("clash", "A", "G", 1.0), ("clash", "A", "G", 2.0), ("absent", "A", "G", 9.0)],
        *[("third", "A", "C", 9.0), ("third", "A", "G", 3.0), ("copy", "A", "G", 9.0)],
        *[("split", "G", "A", 5.0), ("split", "A", "C", 4.0)],
    )
    matched = match(gwas, snps)
    np.testing.assert_array_equal(matched.z, [1, NAN, 3, NAN, -4, 5, NAN, NAN])
    np.testing.assert_array_equal(matched.n, [100, NAN, 100, NAN, 100, 100, NAN, NAN])
    assert matched.losses == {
        "no SNP ID or position": 1,
        "not in the panel": 1,
        "alleles do not fit the panel": 1,
        "fits several SNPs of the panel": 1,
        "duplicates that contradict each other": 2,
        "exact duplicates": 1,
    }


def test_a_placeholder_id_matches_nothing():
    rows = [("a", "A", "G")] + [("novel", "A", "G")] * 1000
    matched = match(trait(*((*row, 1.0) for row in rows)), panel(*rows))
    assert matched.losses == {"not in the panel": 1000}


def test_nothing_shared_gives_the_cause():
    with pytest.raises(InputError, match=r"no SNPs in common.*1:5.*rs1"):
        match(trait(("1:5", "A", "G", 1.0)), panel(("rs1", "A", "G")))
    with pytest.raises(InputError, match="alleles do not fit the panel: 1"):
        match(trait(("rs1", "A", "C", 1.0)), panel(("rs1", "A", "G")))


@pytest.mark.parametrize(
    ("name", "n_read", "n_matched"),  # from the logs of ldsc
    [
        ("genomewide/bmi2015", 41_145, 21_043),
        ("genomewide/SYNTHETIC_quant", 1_160_787, 1_160_787),
        ("real-chr22/expected/height", 14_954, 14_844),
    ],
)
def test_counts_equal_ldscs(shared, name, n_read, n_matched):
    scores = (shared / "reference/genomewide/eur_w_ld_chr").glob("*.l2.ldscore.gz")
    snps = pl.concat(map(read_snp_list, scores)).to_frame()
    gwas = read_trait(shared / f"reference/{name}.sumstats.gz")
    assert (gwas.table.height, np.isfinite(match(gwas, snps).z).sum()) == (n_read, n_matched)


def placed(count=100, **changes):
    index = np.arange(count)
    snps = pl.DataFrame({"SNP": [f"rs{i}" for i in index], "BP": 1000 * index + 1})
    snps = snps.with_columns(CHR=pl.lit("X"), A1=pl.lit("A"), A2=pl.lit("G"), FREQ=0.2)
    return snps.with_columns(**changes)


def gwas(snps):
    return read_trait(snps.with_columns(Z=pl.int_range(pl.len()) + 1.0), n=100)


@pytest.mark.parametrize("alleles", [{}, {"A1": None, "A2": None, "FREQ": None}])
@pytest.mark.parametrize(
    "rows",
    [
        placed(CHR=pl.lit("23")).drop("SNP"),
        placed(SNP=pl.format("chrX:{}_G_A", "BP")).drop("CHR", "BP"),
        placed(SNP=pl.format("rs999999,{}", "SNP")).drop("CHR", "BP"),
        placed(SNP=pl.format("{}:G:A", "SNP")).drop("CHR", "BP"),
    ],
)
def test_snps_are_found_however_they_are_named(rows, alleles):
    assert match(gwas(rows), placed(**alleles)).z.tolist() == list(range(1, 101))


def test_another_build_is_told():
    moved = placed(BP=pl.col("BP") + 1000)
    matched = match(gwas(moved), placed())
    assert matched.z.tolist() == list(range(1, 101))
    assert "another genome build" in str(matched.notices[-1])
    with pytest.raises(InputError, match="another genome build"):
        match(gwas(placed(BP=pl.col("BP") + 7).drop("SNP")), placed())


def test_frequency_settles_strands_where_it_is_clear():
    snps = placed(4, A2=pl.lit("T"), FREQ=pl.Series([0.1, 0.1, 0.45, 0.05]))
    rows = gwas(snps.with_columns(FREQ=pl.Series([0.12, 0.88, 0.45, 0.35])))
    np.testing.assert_array_equal(match(rows, snps, signed=True).z, [1, -2, NAN, NAN])


def test_frequencies_of_the_minor_allele_settle_nothing():
    snps = placed(A2=pl.Series(["T"] + ["G"] * 99), FREQ=pl.Series([0.2, 0.8] * 50))
    matched = match(gwas(snps.with_columns(FREQ=0.2)), snps, signed=True)
    assert np.isnan(matched.z).tolist() == [True] + [False] * 99


@given(*[st.lists(st.none() | st.sampled_from("abcdef"), max_size=12)] * 2)
def test_the_key_index_is_a_join(left, right):
    found = KeyIndex(pl.Series(right, dtype=pl.String)).find(pl.Series(left, dtype=pl.String))
    pairs = [(i, j) for i, a in enumerate(left) for j, b in enumerate(right) if a and a == b]
    assert list(zip(*found, strict=True)) == pairs


@pytest.mark.parametrize(("ours", "theirs"), [("24", "Y"), ("chrY", "24"), ("chrM", "MT")])
def test_other_names_of_y_and_the_mitochondrion(ours, theirs):
    rows = gwas(placed(CHR=pl.lit(ours)).drop("SNP"))
    assert match(rows, placed(CHR=pl.lit(theirs))).z.tolist() == list(range(1, 101))


@pytest.mark.parametrize(("plain", "expected"), [("AG", [1, 2, 3, 4]), ("TC", [1, -2, 4])])
def test_munge_trusts_strands_unless_other_snps_are_flipped(plain, expected):
    snps = placed(4, A2=pl.Series(list("TTTG")), FREQ=pl.Series([0.1, 0.1, 0.45, 0.2]))
    rows = snps.with_columns(
        A1=pl.Series([*"AAA", plain[0]]),
        A2=pl.Series([*"TTT", plain[1]]),
        FREQ=pl.Series([0.12, 0.88, 0.45, 0.2]),
        Z=pl.Series([1.0, 2.0, 3.0, 4.0]),
    )
    assert ldscope.munge(rows, n=100, panel=snps).to_polars()["Z"].to_list() == expected
