"""The options of `h2`, its notices, and batches with a bad trait."""

import json

import numpy as np
import polars as pl
import pytest

import ldscope
from ldscope.engine.checks import near_singular

SNPS, N = 4000, 20_000
RNG = np.random.default_rng(0)
IDS = [f"rs{i}" for i in range(SNPS)]
SCORES = RNG.gamma(3, 10, (2, SNPS)).round(3) + 1
TRAIT = pl.DataFrame({"SNP": IDS, "Z": RNG.normal(0, np.sqrt(1.1 + 0.06 * SCORES[0])), "N": N})


def write_scores(prefix, scores):
    columns = {f"a{i}L2": score for i, score in enumerate(scores)}
    table = pl.DataFrame({"CHR": 1, "SNP": IDS, "BP": range(1, SNPS + 1), **columns})
    table.write_csv(f"{prefix}.l2.ldscore", separator="\t")
    for suffix, size in (("M", "150000 "), ("M_5_50", "100000 ")):
        prefix.with_suffix(f".l2.{suffix}").write_text(size * len(scores))
    return prefix


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    return write_scores(tmp_path_factory.mktemp("h2") / "one", SCORES[:1])


def codes(result):
    return {said.code for trait, said in result.notices if trait and said.level == "warning"}


def test_several_scores_with_a_fixed_intercept_and_a_filter(one, tmp_path):
    two = write_scores(tmp_path / "two", SCORES)
    result = ldscope.h2(TRAIT, scores=two, weights=one, intercept=1.1, chisq_max=15)
    chi2 = TRAIT["Z"].to_numpy() ** 2
    y, x = chi2[chi2 < 15] - 1.1, N * SCORES.T[chi2 < 15]
    root = (N / x[:, 0]) ** 0.5 / (1.1 + y.mean() * x.sum(axis=1) / x.sum(axis=1).mean())
    tau = np.linalg.lstsq(x * root[:, None], y * root)[0]
    row = result.summary.row(0, named=True)
    assert row["h2"] == pytest.approx(1e5 * tau.sum(), rel=1e-9)
    assert (row["n_snps"], row["intercept"]) == (len(y), 1.1)
    assert row["intercept_se"] is row["ratio"] is None


def test_which_snps_h2_counts(one):
    common = ldscope.h2(TRAIT, scores=one).summary["h2"][0]
    assert ldscope.h2(TRAIT, scores=one, all_snps=True).summary["h2"][0] == pytest.approx(
        1.5 * common
    )
    assert ldscope.h2(TRAIT, scores=one, m=50_000).summary["h2"][0] == pytest.approx(common / 2)


def test_the_sample_prevalence_goes_with_the_files_n(one):
    traits = {
        "quantitative": TRAIT,
        "effective": TRAIT.rename({"N": "N_EFF"}),
        "counted": TRAIT.drop("N").with_columns(N_CASES=2000, N_CONTROLS=18_000),
        "unknown": TRAIT,
    }
    result = ldscope.h2(traits, scores=one, population_prevalence=[None, 0.01, 0.01, 0.01])
    factors = (result.summary["h2_liability"] / result.summary["h2"]).to_list()
    assert factors[0] is None
    assert factors[1:] == pytest.approx([0.551907, 0.551907 * 0.25 / 0.09], rel=1e-6)
    assert "--sample-prevalence" in result.failures["unknown"]
    assert {"case": "counts", "prevalence": 0.1} in [said.values for _, said in result.notices]
    with pytest.raises(ldscope.InputError, match="effective"):
        ldscope.h2(
            traits["effective"], scores=one, population_prevalence=0.01, sample_prevalence=0.1
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"intercept": 1, "two_step": 30}, "Do not fix"),
        ({"intercept": [1, 1]}, "2 values for 1"),
        ({"population_prevalence": 5}, "between 0 and 1"),
        ({"sample_prevalence": 0.5}, "--population-prevalence"),
        ({"m": [1, 2]}, "for each"),
        ({"chisq_max": 1e-30}, "too few"),
    ],
)
def test_bad_options(one, options, message):
    with pytest.raises(ldscope.InputError, match=message):
        ldscope.h2(TRAIT, scores=one, **options)


def test_a_misspelt_argument_is_refused(one):
    with pytest.raises(TypeError, match="intercpt"):
        ldscope.h2(TRAIT, scores=one, intercpt=1)


@pytest.mark.parametrize(
    ("slope", "expected"),
    [(0.06, set()), (-0.004, {"negative_h2"}), (0.001, {"weak_signal"}), (0.5, {"h2_above_one"})],
)
def test_notices_of_the_signal(one, slope, expected):
    chi2 = (1 + slope * SCORES[0]) * np.random.default_rng(1).uniform(0.1, 1.9, SNPS)
    result = ldscope.h2(TRAIT.with_columns(Z=np.sqrt(chi2)), scores=one, original=True)
    assert codes(result) == {"few_snps", "short_genome", *expected}


def test_a_nearly_singular_model_names_its_terms():
    x = np.array([SCORES[0], SCORES[1], SCORES[0] + 3e-4 * RNG.normal(size=SNPS)])
    assert near_singular(x @ x.T, "abc")[0].values == {"terms": ["a", "c"]}
    assert not near_singular(x[:2] @ x[:2].T, "ab")


def test_frequencies_of_another_population(reference, tmp_path):
    store = ldscope.score(reference / "inputs/panel.1.bed", out=tmp_path / "s", model=["base"])
    frq = np.loadtxt(reference / "inputs/panel.1.frq.gz", str, skiprows=1, usecols=(1, 2))
    own = pl.DataFrame({"SNP": frq[:, 0], "FRQ": frq[:, 1].astype(float)})
    gwas = pl.read_csv(reference / "ldsc/first.sumstats.gz", separator="\t").join(own, "SNP")
    assert "frequency_misfit" not in codes(ldscope.h2(gwas, scores=store))
    shuffled = gwas.with_columns(pl.col("FRQ").shuffle(0))
    assert "frequency_misfit" in codes(ldscope.h2(shuffled, scores=store))


def test_frequencies_are_checked_against_the_maf_of_published_scores(tmp_path):
    maf = np.random.default_rng(2).uniform(0.01, 0.5, SNPS)
    columns = {"CHR": 1, "SNP": IDS, "BP": range(1, SNPS + 1), "MAF": maf, "L2": SCORES[0]}
    pl.DataFrame(columns).reverse().write_csv(tmp_path / "ld.l2.ldscore", separator="\t")
    for frequencies, misfits in ((1 - maf, False), (maf[::-1], True)):
        result = ldscope.h2(TRAIT.with_columns(FRQ=frequencies), scores=tmp_path / "ld")
        assert ("frequency_misfit" in codes(result)) == misfits


@pytest.mark.parametrize("n_scores", [1, 2])
def test_bad_traits_do_not_lose_the_batch(run, tmp_path, n_scores):
    scores = write_scores(tmp_path / "scores", SCORES[:n_scores])
    TRAIT.write_csv(tmp_path / "good.tsv", separator="\t")
    TRAIT.head(2).write_csv(tmp_path / "short.tsv", separator="\t")
    files = [tmp_path / f"{name}.tsv" for name in ("absent", "short", "good")]
    log = run("h2", *files, "--scores", scores, "--out", tmp_path / "out", status=1).stderr
    assert "Error: absent" in log
    assert "Error: short" in log
    record = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (list(record["traits"]), list(record["failures"])) == (["good"], ["absent", "short"])
    alone = ldscope.h2(TRAIT, scores=scores).summary["h2"].to_list()
    written = pl.read_csv(tmp_path / "out" / "summary.tsv", separator="\t")["h2"].to_list()
    assert written == pytest.approx(alone, rel=1e-6)


def test_without_frequencies_h2_common_is_blank(tmp_path):
    from scipy import sparse

    (folder := tmp_path / "ld").mkdir()
    ld = np.eye(200) / 2 + np.diag(np.random.default_rng(2).uniform(0, 0.6, 199), -1)
    sparse.save_npz(folder / "chr1_1_3000001.npz", sparse.coo_matrix(ld))
    snps = {"rsid": IDS[:200], "chromosome": 1, "position": range(1, 201)}
    table = pl.DataFrame(snps | {"allele1": "A", "allele2": "C"})
    table.write_csv(folder / "chr1_1_3000001.gz", separator="\t", compression="gzip")
    result = ldscope.h2(TRAIT, scores=ldscope.score(folder, out=tmp_path / "s", model=["base"]))
    assert result.summary["h2_common"][0] is None
    assert result.summary["h2"][0] == result.summary["h2_all"][0] > 0
    assert "no_frequencies" in [said.code for _, said in result.notices]
