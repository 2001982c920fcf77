"""A GWAS file gives the clean file's number, or a refusal that names the cause."""

import numpy as np
import polars as pl
import pytest
from matching import read_trait
from scipy.special import ndtr
from scipy.stats import norm

import ldscope
from ldscope.errors import InputError
from ldscope.formats.text import open_table
from ldscope.sumstats.dialects import KNOWN_NAMES

COUNT, N, M = 40_000, 100_000, 1_000_000
c = pl.col


@pytest.fixture(scope="module")
def truth():
    """Effects are for A1, which is a random one of the two alleles."""
    rng = np.random.default_rng(11)
    ld, frequency = 1 + rng.gamma(2, 20, COUNT), rng.beta(1.5, 3, COUNT).clip(0.02, 0.98)
    scale = np.where(rng.random(COUNT) < 0.05, 10, 0.5 / 0.95)
    z = rng.normal(size=COUNT) * np.sqrt(1 + scale * N * 0.3 * ld / M)
    se = 1 / np.sqrt(2 * frequency * (1 - frequency) * N)
    alleles = np.array(list(map(list, ["AG", "GA", "CT", "TC", "AC", "CA"])))
    a1, a2 = alleles[rng.integers(6, size=COUNT)].T
    places = {"CHR": 1, "SNP": [f"rs{i}" for i in range(COUNT)], "BP": 5000 * np.arange(COUNT) + 1}
    statistics = {"Z": z, "BETA": z * se, "SE": se, "P": 2 * ndtr(-np.abs(z)), "N": N}
    return pl.DataFrame(places | {"L2": ld, "A1": a1, "A2": a2, "FRQ": frequency} | statistics)


@pytest.fixture(scope="module")
def scores(truth, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("scores") / "ld"
    truth.select("CHR", "SNP", "BP", "L2").write_csv(f"{prefix}.l2.ldscore", separator="\t")
    for ending in ("M", "M_5_50"):
        prefix.with_name(f"ld.l2.{ending}").write_text(f"{M}\n")
    return prefix


def gwas(truth, *names, **made):
    return truth.with_columns(**made).select(
        *dict.fromkeys(["SNP", "A1", "A2", "N", *names, *made])
    )


def h2(rows, scores, column="h2", **options):
    return ldscope.h2(rows, scores=scores, **options).summary[column][0]


def rg(truth, rows, scores, **options):
    return ldscope.rg([gwas(truth, "Z", "FRQ"), rows], scores=scores, **options).rg["rg"][0]


def turned(rows, where):
    """The same results with the alleles swapped in some rows."""
    swap = {"A1": c.A2, "A2": c.A1, "BETA": -c.BETA, "Z": -c.Z, "FRQ": 1 - c.FRQ}
    return rows.with_columns(
        **{n: pl.when(where).then(new).otherwise(n) for n, new in swap.items()}
    )


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        (c.P < 0.9, "filtered on P"),
        (c.P < 0.05, "filtered on P"),
        (c.P < 1e-5, "filtered on P"),
        ((c.P < 0.05) | (c.BP % 7 == 0), "thinned by P"),
        (c.P > 5e-8, "removed or capped"),
    ],
)
def test_a_file_filtered_on_p_is_refused(truth, scores, kept, cause):
    rows = gwas(truth.filter(kept), "BETA", "SE").sample(fraction=1, shuffle=True, seed=1)
    with pytest.raises(InputError, match=cause):
        h2(rows, scores)


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        ({"BETA": c.BETA, "P": c.P.round(4)}, "strongest signals"),
        ({"BETA": c.BETA, "P": pl.when(c.P < 1e-4).then(pl.lit("<.0001")).otherwise(c.P)}, "bound"),
        ({"BETA": c.BETA, "P": c.P.clip(1e-6)}, "removed or capped"),
        ({"BETA": c.BETA.round(3), "SE": c.SE.round(3)}, "coarsely rounded"),
        ({"BETA": c.BETA, "SE": c.SE.round(3)}, "coarsely rounded"),
        ({"OR": c.BETA.exp().round(2), "SE": c.SE}, "coarsely rounded"),
        ({"Z": pl.when(c.BP % 7 != 0).then(c.Z).otherwise(0)}, "failed tests"),
    ],
)
def test_rounding_that_would_bias_h2_is_refused(truth, scores, made, cause):
    with pytest.raises(InputError, match=cause):
        h2(gwas(truth, **made), scores)


@pytest.mark.parametrize(
    "made",
    [
        {"BETA": c.BETA.round(4), "SE": c.SE.round(4)},
        {"BETA": c.BETA.round(3), "SE": c.SE.round(3), "P": c.P.round_sig_figs(2)},
        {"OR": c.BETA.exp().round(2), "P": c.P},
        {"Z": c.Z.round(1)},
        {"BETA": c.Z / 100, "SE": pl.lit(0.01)},
        {
            "BETA": c.BETA,
            "SE": c.SE,
            "P": pl.when(c.P < 2e-16).then(pl.lit("<2e-16")).otherwise(c.P),
        },
        {"OR": (c.Z / 10).exp(), "SE": (c.Z / 10).exp() / 10, "P": c.P},  # the SE of the OR itself
    ],
)
def test_harmless_rounding_gives_the_clean_h2(truth, scores, made):
    assert h2(gwas(truth, **made), scores) == pytest.approx(h2(gwas(truth, "Z"), scores), rel=0.01)


def test_sound_files_pass_in_any_order_and_with_the_usual_cutoff(truth, scores):
    clean = h2(gwas(truth, "Z"), scores, chisq_max=80)
    assert h2(gwas(truth.filter(c.Z**2 < 80).sort("P"), "BETA", "P"), scores) == pytest.approx(
        clean
    )


@pytest.mark.parametrize(
    "failed",
    [
        {"BETA": 0, "SE": 0, "P": 1},
        {"BETA": 0, "SE": None, "P": 1},
        {"BETA": 5, "SE": 0.01, "P": None, "ERRCODE": "UNFINISHED"},
    ],
)
def test_failed_tests_are_left_out(truth, failed):
    rows, hit = gwas(truth, "BETA", "SE", "P", "BP", ERRCODE=pl.lit(".")), c.BP % 7 == 0
    rows = rows.with_columns(
        **{n: pl.when(hit).then(pl.lit(v)).otherwise(n) for n, v in failed.items()}
    )
    np.testing.assert_allclose(read_trait(rows).table["Z"], truth.filter(~hit)["Z"])


def test_two_phenotypes_are_refused_or_one_is_chosen(truth):
    other = truth.tail(COUNT // 10).with_columns(c.Z.reverse())
    both = pl.concat([gwas(truth, "Z", pheno=pl.lit("a")), gwas(other, "Z", pheno=pl.lit("b"))])
    with pytest.raises(InputError, match="several results"):
        read_trait(both.drop("pheno"))
    with pytest.raises(InputError, match="TRAIT"):
        read_trait(both)
    assert read_trait(both, columns={"TRAIT": "b"}).table["Z"].equals(other["Z"])
    third_allele = gwas(other, "Z", A1=pl.lit("AT"))
    assert read_trait(pl.concat([gwas(truth, "Z"), third_allele])).losses == {}


@pytest.mark.parametrize(
    ("tests", "read"),
    [
        ("GENO DOM ALLELIC TREND REC", "TREND"),
        ("AGE ADD", "ADD"),
        ("ADD-INT_SNP ADD-CONDTL", "ADD-CONDTL"),
        ("DOM AGE", None),
        ("ADD AGE ADDxAGE", None),
    ],
)
def test_only_the_additive_test_is_read(truth, tests, read):
    few = truth.head(200)
    parts = [gwas(few, Z=c.Z * (1 if t == read else 0.7), TEST=pl.lit(t)) for t in tests.split()]
    if read is None:
        with pytest.raises(InputError, match="additive model"):
            read_trait(pl.concat(parts))
    else:
        assert read_trait(pl.concat(parts)).table["Z"].equals(few["Z"])


def test_an_odds_ratio_of_one_has_no_sign(truth, scores):
    with pytest.raises(InputError, match="no sign"):
        rg(truth, gwas(truth, "P", OR=c.BETA.exp().round(2)), scores)
    rows = gwas(truth, "P", OR=(c.Z / 40).exp().round(2))
    z = ldscope.munge(rows).to_polars()["Z"]
    assert (z * truth["Z"]).min() == 0
    assert (z - truth["Z"]).abs().max() < 0.21


def test_a_harmonised_files_own_z_takes_the_effects_sign(truth, scores):
    swapped = c.BP % 3 == 0
    rows = turned(truth, swapped).with_columns(truth["Z"]).select(
        "Z", "N", "BETA", rsid="SNP", effect_allele="A1", other_allele="A2", standard_error="SE",
        hm_code=swapped + 10,
    )  # fmt: skip
    assert rg(truth, rows, scores) == pytest.approx(rg(truth, gwas(truth, "Z"), scores))
    with pytest.raises(InputError, match="no sign"):
        rg(truth, rows.drop("BETA"), scores)


def test_z_and_beta_that_differ_in_sign_stop_a_signed_fit(truth, scores):
    rows = gwas(turned(truth, c.BP % 11 == 0).with_columns(truth["Z"]), "Z", "BETA", "SE")
    with pytest.raises(InputError, match="opposite signs"):
        rg(truth, rows, scores)
    assert h2(rows, scores) == pytest.approx(h2(gwas(truth, "Z"), scores))


def test_positive_effects_are_sound_only_for_the_raising_allele(truth, scores):
    assert rg(truth, gwas(turned(truth, c.Z < 0), "Z", "FRQ"), scores) == pytest.approx(
        rg(truth, gwas(truth, "Z"), scores)
    )
    panel = truth.select("SNP", "A1", "A2")
    stripped = truth.with_columns(c.Z.abs())
    alphabetical = turned(truth, c.A1 > c.A2).with_columns(c.Z.abs())
    for refused in (
        lambda: rg(truth, gwas(stripped, "Z"), scores),  # A1 is the other trait's
        lambda: ldscope.munge(gwas(stripped, "Z"), panel=panel),
        lambda: ldscope.munge(gwas(stripped, "Z", "FRQ")),  # A1 is mostly the minor allele
        lambda: ldscope.munge(gwas(alphabetical, "Z")),
    ):
        with pytest.raises(InputError, match="one sign"):
            refused()
    assert h2(gwas(stripped, "Z"), scores) == pytest.approx(h2(gwas(truth, "Z"), scores))


def test_mirrored_frequencies_stop_a_signed_fit_and_turn_nothing(truth, scores):
    panel = truth.select("SNP", "A1", "A2", FREQ="FRQ")
    on_a2 = gwas(truth, "Z", "FRQ", A1=c.A2, A2=c.A1)
    with pytest.raises(InputError, match=r"mirror.*--column"):
        rg(truth, on_a2, scores)
    with pytest.raises(InputError, match=r"mirror.*--column"):
        ldscope.munge(on_a2, panel=panel)
    frequency_alone = gwas(truth, "Z", FRQ=1 - c.FRQ)
    minor = gwas(truth, "Z", FRQ=pl.min_horizontal(c.FRQ, 1 - c.FRQ))
    for rows, columns in ((on_a2, {"A1": "A2"}), (frequency_alone, {"MAF": "FRQ"}), (minor, {})):
        z = ldscope.munge(rows, panel=panel, columns=columns).to_polars()["Z"]
        np.testing.assert_allclose(z, truth["Z"], atol=1e-4)


@pytest.mark.parametrize(
    ("sizes", "columns"),
    [
        ({"Nca": 40_000, "Nco": 600_000, "Neff": N / 2}, {}),
        ({"Nca": 40_000, "Nco": 600_000, "Neff": N / 2}, {"N_EFF": "Neff"}),
        ({"Nca": 40_000, "Nco": 600_000, "Neff": N}, {}),  # twice it would exceed 150,000
        ({"FRQ_A_40000": 0.3, "FRQ_U_600000": 0.3, "Neff_half": N / 2}, {}),
        ({"N": 640_000, "N_cases": 40_000, "N_controls": 600_000, "N_eff": N}, {}),
        ({"N": 640_000, "N_cases": 40_000, "N_controls": 600_000, "Neff_total": N}, {}),
        ({"N": N, "N_cases": 31_250, "N_controls": 125_000}, {}),
    ],
)
def test_the_liability_scale_takes_the_effective_n(truth, scores, sizes, columns):
    rows = gwas(truth, "Z").drop("N").with_columns(**sizes)
    found = h2(rows, scores, "h2_liability", population_prevalence=0.01, columns=columns)
    factor = (0.01 * 0.99 / norm.pdf(norm.ppf(0.01))) ** 2 / 0.25
    assert found == pytest.approx(factor * h2(gwas(truth, "Z"), scores))


def test_a_batchs_n_serves_only_the_files_without_one(truth, scores):
    mtag = gwas(truth, "Z", mtag_z=c.Z)
    with pytest.raises(InputError, match="GWAS-equivalent N"):
        h2(mtag, scores)
    own, given = ldscope.h2([gwas(truth, "Z"), mtag], scores=scores, n=2 * N).summary["h2"]
    with_n = (gwas(truth, "Z").with_columns(N=k * N) for k in (1, 2))
    assert (own, given) == pytest.approx([h2(rows, scores) for rows in with_n])
    assert given == pytest.approx(own / 2, rel=0.01)


@pytest.mark.parametrize(
    ("header", "keys", "values", "n", "share"),
    [
        ("##SAMPLE=<ID=t,TotalControls=800.0,TotalCases=200.0>", "ES:SE", "1:0.5", 1000, 0.2),
        ("##SAMPLE=<ID=t,TotalControls=800,TotalCases=200>", "ES:SE:SS", "1:0.5:1000", 1000, 0.2),
        ("##SAMPLE=<ID=t,TotalControls=800>", "ES:SE", "1:0.5", 800, None),
        ('##trait=<ID=t,Type="binary",TotalSamples=1000,TotalCases=200>', "EZ", "2", 1000, 0.2),
        ("##fileformat=VCFv4.2", "NS:NC:ES:SE", "900:90:1:0.5", 900, 0.1),
        ("##fileformat=VCFv4.2", "ES:SE:NE", "1:0.5:640", 640, None),
    ],
)
def test_a_gwas_vcf_gives_its_counts(tmp_path, header, keys, values, n, share):
    lines = (
        f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT t\n1 5 . G A . . RSID=rs1 {keys} {values}"
    )
    (path := tmp_path / "gwas.vcf").write_text(header + "\n" + lines.replace(" ", "\t") + "\n")
    trait = read_trait(path)
    assert trait.table.select("SNP", "A1", "Z", "N").rows() == [("rs1", "A", 2, n)]
    assert trait.cases.case_share == share


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        (c.P > 0.05, "removed or capped"),
        (c.P > 0.5, "removed or capped"),
        (c.BETA.abs() > 0.004, "effect's size"),
        ((c.P < 1e-5) | (c.BP % 47 == 0), "thinned by P"),
    ],
)
def test_filters_with_other_cutoffs_are_refused(truth, scores, kept, cause):
    with pytest.raises(InputError, match=cause):
        h2(gwas(truth.filter(kept), "BETA", "SE"), scores)


@pytest.mark.parametrize(
    ("names", "code"), [(("Z", "P"), -9), (("Z", "SE"), -99), (("BETA", "SE", "P"), -1)]
)
def test_a_negative_code_marks_a_failed_test(truth, names, code):
    hit = c.BP % 7 == 0
    rows = gwas(truth, **{name: pl.when(hit).then(code).otherwise(name) for name in names})
    np.testing.assert_allclose(read_trait(rows).table["Z"], truth.filter(~hit)["Z"])


def test_z_against_an_effect_without_its_se_stops_a_signed_fit(truth, scores):
    with pytest.raises(InputError, match="opposite signs"):
        rg(truth, gwas(truth, "BETA", Z=-c.Z), scores)


def test_an_interval_shows_that_the_se_is_the_odds_ratios(truth):
    ratio, low, high = (((c.Z + step) / 10).exp() for step in (0, -1.959964, 1.959964))
    rows = gwas(truth, OR=ratio, SE=ratio / 10, L95=low, U95=high)
    np.testing.assert_allclose(read_trait(rows).table["Z"], truth["Z"])


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        ({"mtag_beta": c.BETA, "mtag_se": c.SE}, "GWAS-equivalent N"),
        ({"Model": pl.lit("dominant")}, "additive model"),
        ({"outcome": (c.BP % 3).cast(pl.String)}, "TRAIT"),
    ],
)
def test_other_columns_that_tell_which_result_a_row_is(truth, made, cause):
    with pytest.raises(InputError, match=cause):
        read_trait(gwas(truth, "Z", **made))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_numbered_alleles_are_bases_in_any_order_of_rows(truth, dtype):
    rows = gwas(truth, "Z").sort(pl.max_horizontal("A1", "A2"))
    digits = c("A1", "A2").replace_strict({"A": 1, "C": 2, "G": 3, "T": 4}).cast(dtype)
    assert read_trait(rows.with_columns(digits)).table["A1"].equals(rows["A1"])


@pytest.mark.parametrize("label", ["row", "row_nr", "Obs", "_n"])
def test_a_table_from_lm_keeps_the_spaces_in_its_names_and_loses_its_row_numbers(tmp_path, label):
    rows = "".join(f"{i}\trs{i}\tA\tG\t9\t{i}\t0.5\t{2 * i}\n" for i in (1, 2, 3))
    path = tmp_path / "lm.tsv"
    path.write_text(f"{label}\tSNP\tA1\tA2\tN\tEstimate\tStd. Error\tt statistic\n{rows}")
    assert open_table(path, KNOWN_NAMES).names[0] == "SNP"
    assert read_trait(path, columns={"SE": "Std. Error"}).table["Z"].to_list() == [2, 4, 6]


def test_all_top_hits_with_a_tenth_of_the_rest_are_refused(truth, scores):
    rows = gwas(truth.with_columns(c.Z * 1.2).filter((c.Z.abs() > 5.45) | (c.BP % 11 == 0)), "Z")
    with pytest.raises(InputError, match="thinned by P"):
        h2(rows, scores)


def test_p_values_of_one_count_only_at_the_panels_snps(truth, scores):
    clean = gwas(truth, "P", "BETA")
    failed = clean.head(COUNT // 4).with_columns(P=1.0)
    rare = failed.with_columns(SNP=c.SNP.str.replace("rs", "rare"))
    assert h2(pl.concat([clean, rare]), scores) == pytest.approx(h2(clean, scores))
    with pytest.raises(InputError, match="exactly 0"):
        h2(pl.concat([failed, clean.slice(COUNT // 4)]), scores)


def test_multi_allelic_ids_without_alleles_are_left_out(truth, scores):
    rows, twice = truth.select("SNP", "BP", "Z", "N"), c.BP % 13 == 0
    others = rows.filter(twice).with_columns(c.Z + 1)
    sites = pl.concat([rows, others]).sort("BP")
    assert h2(sites, scores) == pytest.approx(h2(rows.filter(~twice), scores))
    two_traits = pl.concat([rows, rows.with_columns(c.Z + 1)]).sort("BP")
    for several in (pl.concat([rows, others]), two_traits):
        with pytest.raises(InputError, match="several results"):
            h2(several, scores)
