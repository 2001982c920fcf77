"""Scores adjusted for covariates against dense residuals, and the measure of mixed ancestry."""

import numpy as np
import polars as pl
import pytest
from genotype_files import blur, write_panel
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import Panel, all_scores, assert_scores_close, random_panel, write_bed

import ldscope
from ldscope.errors import InputError
from ldscope.model.model import PRESETS
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning


class NaiveAdjusted(Naive):
    """Regresses the covariates out of every column, by least squares."""

    def __init__(self, panel, covariates, convention="standard", derived="alt"):
        super().__init__(panel, convention, derived)
        self.design = np.column_stack([np.ones(self.n), covariates])
        left, own = self.residual(self.x), np.diag(self.r).copy()
        self.varies = left.var(axis=1) > 1e-8
        self.left = left / np.where(self.varies, left.std(axis=1), np.inf)[:, None]
        self.r = self.left @ self.left.T / self.n * np.sqrt(np.outer(own, own))
        self.r[np.abs(self.r) < 1e-12] = 0
        np.fill_diagonal(self.r, own)
        self.b = self.b and 1 / (self.n - 1 - np.linalg.matrix_rank(self.design))

    def residual(self, rows):
        return rows - (self.design @ np.linalg.lstsq(self.design, rows.T)[0]).T

    def interaction(self, size):
        squares = ((self.x**2 * self.varies[:, None]) @ self.left.T / self.n) ** 2
        null, w = self.residual(self.x**2).var(axis=1)[:, None], self.w
        if self.convention == "ildsc":
            null, w = 1, self.v
        return ((squares - self.b * (null - squares)) * self.partners(size)) @ w


def write_covariates(path, values, people=None):
    people = range(len(values)) if people is None else people
    table = pl.DataFrame(np.asarray(values, float)[people], orient="row")
    table.select(pl.Series("IID", [f"p{i}" for i in people]), pl.all()).write_csv(path)
    return path


CASES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "n_people": st.integers(40, 70) | st.sampled_from([257, 4200]),
        "n_snps": st.integers(1, 90),
        "k": st.sampled_from([1, 3, 8, 9, 17]),
        "missing": st.sampled_from([0, 0.2]),
        "unlisted": st.sampled_from([0, 5]),
        "dosages": st.booleans(),
        "convention": st.sampled_from(list(CONVENTIONS)),
        "derived": st.sampled_from(["alt", "minor"]),
        "tile": st.sampled_from([7, 64, 256]),
        "threads": st.sampled_from([1, 3]),
    }
)
WIDE = {"seed": 1, "n_people": 300, "n_snps": 600, "k": 10, "missing": 0.02, "unlisted": 5}
WIDE |= {"dosages": False, "convention": "standard", "derived": "minor", "tile": 256, "threads": 2}


@given(CASES)
@example(WIDE)
@settings(max_examples=30)
def test_adjusted_scores_equal_those_of_dense_residuals(tmp_path_factory, case):
    folder, rng = tmp_path_factory.mktemp("case"), np.random.default_rng(case["seed"])
    panel = random_panel(case["seed"], case["n_people"], case["n_snps"], case["missing"], 0.05)
    dosages = blur(panel, 0) if case["dosages"] else None
    path = write_panel(folder / ("p.pgen" if case["dosages"] else "p.bed"), panel, dosages)
    calls = panel.calls if dosages is None else np.nan_to_num(dosages, nan=-9)

    values = rng.normal(50, 3, (case["n_people"], case["k"])) + np.maximum(calls[0], 0)[:, None]
    redundant = values[:, 0] - 2 * values[:, -1], np.full(len(values), 0.1)
    a_snp = np.maximum(calls[-1], 0)  # which the covariates then determine, if it is complete
    values = np.column_stack([values, *redundant, a_snp])
    listed = rng.permutation(len(values))[case["unlisted"] :]
    used = np.sort(listed)
    of_used = Panel(calls[:, used], panel.bp)
    assume(len(Naive(of_used).kept))
    twin = NaiveAdjusted(of_used, values[used], case["convention"], case["derived"])
    chosen = ScoreSettings(
        model=PRESETS["proximity"] + PRESETS["interactions"],
        convention=CONVENTIONS[case["convention"]],
        window=Window(9_000, "bp"),
        derived=case["derived"],
        covariates=write_covariates(folder / "c.csv", values, listed),
        tuning=Tuning(tile_snps=case["tile"], shard_snps=300, shard_windows=0),
    )
    store = score_panel(path, folder / "store", chosen, case["threads"])
    scores, inside = all_scores(store), twin.window(9_000, "bp")

    assert store.manifest.n_samples == len(used)
    assert store.manifest.n_covariates == np.linalg.matrix_rank(twin.design) - 1
    assert_scores_close(scores["self_ld"], np.diag(twin.r))
    assert_scores_close(scores["ld:base"], twin.ld(1, inside))
    for name, matrix in twin.proximity().items():
        assert_scores_close(scores[f"dld:{name}"], twin.dld(matrix, inside))
    for each_side in (5, 50):
        assert_scores_close(scores[f"int:{each_side}"], twin.interaction(each_side))


@pytest.fixture(scope="module")
def demes(tmp_path_factory):
    """Unlinked SNPs in two demes with Fst 0.03, over 12 Mb, in clusters of ten."""
    folder, rng = tmp_path_factory.mktemp("demes"), np.random.default_rng(3)
    deme, p = np.arange(600) % 2, rng.uniform(0.2, 0.8, (1200, 1))
    by_deme = rng.beta(p * 0.97 / 0.03, (1 - p) * 0.97 / 0.03, (1200, 2))
    calls = rng.binomial(2, by_deme[:, deme]).astype(np.int8)
    snp = np.arange(1200)
    panel = Panel(calls, 1 + snp // 10 * 100_000 + (snp % 10) ** 2 * 30)
    write_covariates(folder / "deme.csv", np.column_stack([deme, rng.normal(size=(600, 60))]))
    write_covariates(folder / "noise.csv", rng.normal(size=(600, 2)))
    (folder / "one.txt").write_text("".join(f"p{i}\n" for i in range(0, 600, 2)))
    gwas = {"SNP": panel.ids, "A1": "A", "A2": "G", "N": 600, "Z": rng.normal(0, 1.2, 1200)}
    return write_bed(folder / "demes", panel), pl.DataFrame(gwas)


def codes(result):
    return [said.code for trait, said in result.notices if trait is not None]


def test_unlinked_snps_add_nothing_after_covariates(demes, tmp_path, caplog):
    bed, options = demes[0], {"window": "20Mb", "model": "interactions"}
    store = ldscope.score(bed, tmp_path / "a", covariates=bed.with_name("deme.csv"), **options)
    scores = all_scores(store)
    assert scores["ld:base"].mean() == pytest.approx(1, abs=0.02)  # 1.23 with b = 1 / (n - 2)
    assert scores["int:50"].mean() == pytest.approx(0, abs=0.005)
    assert (store.manifest.n_covariates, len(store.manifest.covariates) > 8) == (61, True)
    assert store.manifest.structure < 0.001
    assert "mixed ancestry" not in caplog.text

    plain = ldscope.score(bed, tmp_path / "b", **options)
    assert all_scores(plain)["ld:base"].mean() == pytest.approx(1 + 1200 * 0.03**2, rel=0.15)
    assert plain.manifest.structure == pytest.approx(0.03, rel=0.2)
    assert "Score it with --covariates" in caplog.text
    with pytest.raises(InputError, match="same --covariates"):
        ldscope.h2(demes[1], scores=[tmp_path / "a", tmp_path / "b"])
    with pytest.raises(InputError):
        ldscope.score(bed, tmp_path / "a", covariates=bed.with_name("noise.csv"), **options)


@pytest.mark.parametrize(
    ("options", "mixed", "withheld"),
    [
        ({}, True, True),
        ({"covariates": "noise.csv"}, True, True),
        ({"covariates": "deme.csv"}, False, False),
        ({"keep": "one.txt"}, False, False),
        ({"convention": "ldspec"}, True, False),
        ({"convention": "ildsc"}, True, False),
    ],
)
def test_fits_withhold_pair_terms_of_a_mixed_panel(demes, tmp_path, options, mixed, withheld):
    bed, gwas = demes
    options = {k: v if k == "convention" else bed.with_name(v) for k, v in options.items()}
    ldscope.score(bed, tmp_path / "s", model="proximity", derived="alt", window="1Mb", **options)
    fit = {"scores": tmp_path / "s", "blocks": 20, "ld": "in-sample"}
    pairs, h2 = ldscope.pairs(gwas, estimator="chi2", **fit), ldscope.h2(gwas, **fit)

    assert ("mixed_ancestry" in codes(pairs), "mixed_ancestry" in codes(h2)) == (mixed, mixed)
    assert ("withheld" in codes(pairs)) == withheld
    assert pairs.tables["pair_terms"]["cov"].is_null().all() == withheld
    assert (pairs.tables["summary"]["h2"][0] is None) == withheld
    assert h2.tables["summary"]["h2"][0] is not None


@pytest.mark.parametrize("ending", [".pgen", ".vcf.gz", ".bgen"])
def test_mixed_ancestry_is_found_in_dosages(tmp_path, ending):
    rng = np.random.default_rng(0)
    p = 0.5 + rng.choice([-0.1, 0.1], (600, 1)) * np.resize([-1, 1], 200)
    panel = Panel(rng.binomial(2, p).astype(np.int8), np.arange(1, 601) * 20_000, np.zeros(600))
    path = write_panel(tmp_path / f"p{ending}", panel, blur(panel, 0))
    store = ldscope.score(path, tmp_path / "s", model="base", window="1kb")
    assert store.manifest.structure == pytest.approx(0.04 / 0.52, rel=0.2)


def test_recent_admixture_widens_the_default_window(demes, tmp_path, caplog):
    rng, share = np.random.default_rng(0), np.linspace(0, 1, 400)
    tracts = (rng.random((6, 2, 400)) < share).repeat(200, axis=0)  # of 20 Mb
    p = np.where(tracts, *rng.uniform(0.1, 0.9, (2, 1200, 1, 1)))
    panel = Panel(rng.binomial(1, p).sum(axis=1).astype(np.int8), np.arange(1, 1201) * 100_000)
    bed = write_bed(tmp_path / "p", panel)
    options = {"model": "base", "covariates": write_covariates(tmp_path / "c", share[:, None])}
    assert ldscope.score(bed, tmp_path / "a", **options).manifest.window == "20Mb"
    assert ldscope.score(bed, tmp_path / "b", window="1Mb", **options).manifest.window == "1Mb"
    assert "can inflate h2" in caplog.text

    options["covariates"] = demes[0].with_name("deme.csv")
    assert ldscope.score(demes[0], tmp_path / "c2", **options).manifest.window == "1Mb"


def test_europeans_do_not_count_as_mixed(shared, tmp_path, caplog):
    panel = shared / "reference/real-chr22/1000G_eur_chr22.bed"
    store = ldscope.score(panel, tmp_path / "s", model="base", window="10kb")
    assert store.manifest.structure is not None
    assert "mixed ancestry" not in caplog.text


@pytest.mark.parametrize(
    ("values", "problem"), [(np.ones((8, 2)), "the same for all"), (np.eye(8), "leaves no LD")]
)
def test_useless_covariates_are_refused(tmp_path, values, problem):
    bed = write_bed(tmp_path / "p", random_panel(0, 8, 20))
    with pytest.raises(InputError, match=problem):
        ldscope.score(bed, tmp_path / "s", covariates=write_covariates(tmp_path / "c", values))


def test_ld_files_refuse_covariates(tmp_path):
    for ending in ("npz", "gz"):
        (tmp_path / f"chr1_1_3000001.{ending}").touch()
    with pytest.raises(InputError, match="--covariates needs genotypes"):
        ldscope.score(tmp_path, tmp_path / "s", covariates=tmp_path / "c")
