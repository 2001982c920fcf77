"""`interactions` and `fit` against the formulas, evaluated by refitting dense matrices."""

import json
import math

import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel, jackknife_se, refit_without_each_block
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_rg import equal_blocks
from panels import random_panel, write_bed
from reference.make_inputs import write_chromosome_study

import ldscope
from ldscope.analyses.interactions.average import any_window_log10_p
from ldscope.regression.jackknife import Jackknife
from ldscope.store.manifest import COMMON

BLOCKS = 17
WINDOWS = (5, 10, 25, 50)


class Twin:
    """A trait's regression rows, from the scores as the store holds them."""

    def __init__(self, store, trait, intercept=None):
        stored = pl.concat(store.scores(shard, names(store)) for shard in store.manifest.shards)
        stored = stored.with_columns(block=equal_blocks(len(stored), BLOCKS))
        rows = stored.join(trait, on="SNP", maintain_order="left")
        rows = rows.filter(pl.col("Z") ** 2 < max(80, rows["N"].max() / 1000))
        self.x = {c.name: c.to_numpy().astype(float) for c in rows if c.dtype.is_numeric()}
        self.chi2, self.n, self.people = self.x["Z"] ** 2, self.x["N"], store.manifest.n_samples
        self.block, self.intercept = rows["block"].to_numpy(), intercept
        self.y = self.chi2 - (intercept or 0)
        self.v = 2 * self.x["MAF"] * (1 - self.x["MAF"])

    def weights(self, ld, m):
        a = self.intercept or 1
        h2 = np.clip(m * (self.chi2.mean() - a) / (self.n * ld).mean(), 0, 1)
        return (a + h2 * self.n * np.maximum(ld, 1) / m) ** -2 / np.maximum(self.x["weight_ld"], 1)

    def design(self, *scores):
        """A fixed intercept has no column."""
        ones = [] if self.intercept else [np.ones(len(self.n))]
        return np.column_stack([*(self.n * score for score in scores), *ones])

    def refit(self, x, weight, y=None):
        return refit_without_each_block(x, self.y if y is None else y, weight, self.block)

    def keeps(self):
        return [self.block >= 0, *(self.block != b for b in np.unique(self.block))]

    def nuisance(self):
        v, ld, near = self.v, np.maximum(self.x["ld:base"], 1), self.x["near:25"]
        log = np.log(ld)
        return [v, np.log(v), v * ld, log, v * log, ld * log, v * ld * log, near, v * near]

    def allowance(self, x, weight, contrast):
        """For a contrast of the first columns of x."""
        root, k = np.sqrt(weight)[:, None], len(contrast)
        lengths = np.linalg.norm(x * root, axis=0)
        inverse = np.linalg.pinv(x * root / lengths)[:k] / lengths[:k, None]
        base = self.n * self.x["ld:base"]
        signal = (self.chi2.mean() - 1) / base.mean() * np.sqrt(weight @ base**2)
        return np.hypot(0.003, 2 / self.people) * signal * np.linalg.norm(contrast @ inverse)


def names(store):
    manifest = store.manifest
    return ["SNP", "MAF", "weight_ld", *manifest.score_columns, *manifest.local_columns]


def codes(result, trait):
    return [said.code for name, said in result.notices if name == trait]


def se(replicates):
    return jackknife_se(replicates, np.ones(BLOCKS))


def check(row, name, replicates, allowance=0.0):
    error = np.hypot(se(replicates), allowance)
    assert row[name] == pytest.approx(replicates[0], abs=1e-3 * error + 1e-14), name
    assert row[f"{name}_se"] == pytest.approx(error, rel=1e-3, abs=1e-14), name


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return write_chromosome_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def height(simulated):
    return pl.read_csv(simulated / "trait.sumstats.gz", separator="\t")


def scored(simulated, folder, **options):
    options = {"window": "300kb", "derived": "alt"} | options
    return ldscope.score(simulated / "panel.bed", out=folder / "store", **options)


@pytest.fixture(scope="module")
def store(simulated, tmp_path_factory):
    model = ["interactions", "proximity"]
    return scored(
        simulated, tmp_path_factory.mktemp("all"), model=model, annot=simulated / "panel.annot.gz"
    )


@pytest.mark.parametrize("intercept", [None, 1.1])
def test_the_adjusted_test_and_its_average(store, height, intercept):
    options = {"scores": store, "blocks": BLOCKS, "intercept": intercept}
    limit = max(80, height["N"].max() / 1000)
    result = ldscope.interactions(height, chisq_max=limit, ld="in-sample", **options)
    *rows, average = result.interactions.to_dicts()
    assert [row["window"] for row in (*rows, average)] == ["5", "10", "25", "50", "average"]
    assert {row["test"] for row in rows} == {"adjusted"}

    twin, m = Twin(store, height, intercept), store.sums.overlap[COMMON, 0]
    single = [twin.x[f"ld:{term.name}"] for term in store.manifest.snp_terms]
    ordinary = twin.weights(sum(single), m.sum())
    adjusted = twin.weights(twin.x["ld:base"], m[0]) * twin.v
    plain = twin.refit(twin.design(*single), ordinary)[:, : len(m)] @ m
    found, squares, dispersions = [], [], []
    for window, row in zip(WINDOWS, rows, strict=True):
        f = twin.x[f"int:{window}"]
        x = twin.design(f, *single, *twin.nuisance())
        fits = twin.refit(x, adjusted)
        theta, pairs = fits[:, 0], store.weighted_total(f"int:{window}")[COMMON] / 2
        held = [
            twin.refit(twin.design(*single), ordinary, twin.y - twin.n * f * value)[r, : len(m)] @ m
            for r, value in enumerate(theta)
        ]
        taken = twin.refit(twin.design(*single), ordinary, twin.n * f)[0, : len(m)] @ m
        a, total = twin.allowance(x, adjusted, np.ones(1)), held + theta * pairs
        found.append(
            {
                "theta": (theta, a),
                "tagged": (theta * pairs, a * pairs),
                "h2_additive": (np.array(held), a * abs(taken)),
                "h2_total": (total, a * abs(pairs - taken)),
                "h2_ldsc": (plain, 0),
                "change": (total - plain, a * abs(pairs - taken)),
            }
        )
        for name, expected in found[-1].items():
            check(row, name, *expected)
        assert row["theta_p"] == pytest.approx(
            math.erfc(row["theta"] / row["theta_se"] / 2**0.5) / 2
        )
        assert row["misfit_p"] == pytest.approx(1 - row["theta_p"])
        assert row["theta_low"] == pytest.approx(row["theta"] - 1.6448536 * row["theta_se"])
        assert row["theta_high"] == math.inf
        residuals = adjusted * (twin.y - fits @ x.T) ** 2
        squares.append((residuals * twin.keeps()).sum(axis=1))
        unique = x[:, 0] - x[:, 1:] @ twin.refit(x[:, 1:], adjusted, x[:, 0])[0]
        dispersions.append(adjusted @ unique**2 * se(theta) ** 2)

    likelihoods = np.exp((squares[0] - np.array(squares)) / (2 * np.mean(dispersions)))
    weights = likelihoods / likelihoods.sum(axis=0)
    np.testing.assert_allclose([row["weight"] for row in rows], weights[:, 0], rtol=1e-3)
    for name in found[0]:
        values, allowances = (np.array([of[name][i] for of in found]) for i in (0, 1))
        check(average, name, (weights * values).sum(axis=0), weights[:, 0] @ allowances)
    least = min(row["theta_p"] for row in rows)
    assert least < average["theta_p"] < 4 * least

    assert result.summary["h2"][0] == pytest.approx(rows[-1]["h2_additive"])
    if intercept:
        assert result.summary["intercept", "intercept_se"].row(0) == (intercept, None)

    # By default theta is the same, and the rest is fitted as in `h2`, with its large loci.
    default = ldscope.interactions(height, **options).interactions
    np.testing.assert_allclose(default["theta"], result.interactions["theta"])
    assert default["h2_ldsc"][0] == pytest.approx(ldscope.h2(height, **options).summary["h2"][0])
    assert default["h2_ldsc"][0] != pytest.approx(average["h2_ldsc"], rel=0.01)


@settings(max_examples=6)
@given(
    seed=st.integers(0, 9999),
    shard_size=st.sampled_from([30, 101, 1000]),
    alpha=st.sampled_from([-1.0, -0.4]),
    missing=st.sampled_from([0.0, 0.2]),
    intercept=st.sampled_from([None, 1.1]),
)
def test_the_papers_two_scores(tmp_path_factory, seed, shard_size, alpha, missing, intercept):
    model = DenseModel.random(seed, scored_share=0.8, alpha=alpha, windows=(5, 50))
    trait, store = model.trait(seed, missing), model.write(tmp_path_factory.mktemp("s"), shard_size)
    result = ldscope.interactions(
        trait, scores=store, blocks=BLOCKS, unadjusted=True, intercept=intercept
    )

    twin, m = Twin(store, trait, intercept), model.w[model.snps["MAF"].to_numpy() > 0.05].sum()
    for window, row in zip(model.windows, result.interactions.to_dicts(), strict=False):
        ld, f = twin.x["ld:base"], twin.x[f"int:{window}"]
        fits = twin.refit(twin.design(f, ld), twin.weights(ld + f, 2 * m))
        check(row, "theta", fits[:, 0])
        check(row, "h2_additive", fits[:, 1] * m)
        assert row["test"] == "unadjusted"
    assert "unadjusted_test" in codes(result, None)


@pytest.mark.parametrize(("win", "alpha"), [(100, 0), (10, 0), (100, 0.45)])
def test_the_authors_files_give_their_components(shared, win, alpha):
    folder = shared / "reference" / "ildsc-chr22"
    result = ldscope.interactions(
        shared / "reference" / "real-chr22" / "expected" / "height.sumstats.gz",
        scores=folder / "fixed" / f"win{win}_alpha{alpha}",
        weights=folder / "fixed" / f"weights_alpha{alpha}",
    )
    expected = json.loads((folder / "expected" / f"fixed_win{win}_alpha{alpha}.json").read_text())
    (row,) = result.interactions.to_dicts()
    assert (row["test"], row["weight"], result.summary["alpha"][0]) == ("unadjusted", 1, None)
    for end in ("", "_se"):
        ours = [row[name + end] for name in ("h2_additive", "tagged", "h2_total")]
        assert ours == pytest.approx([*expected["cat" + end], expected["tot" + end]], rel=1e-6)


def test_an_alpha_equals_scoring_with_it(simulated, store, height, tmp_path):
    direct = scored(simulated, tmp_path, model=["interactions"], alpha=-0.45)
    twin, m = Twin(direct, height), direct.sums.overlap[COMMON, 0, 0]
    twin.x["weight_ld"] = Twin(store, height).x["weight_ld"]
    ours = ldscope.interactions(height, scores=store, unadjusted=True, alpha=-0.45, blocks=BLOCKS)
    ld, f = twin.x["ld:base"], twin.x["int:50"]
    fits = twin.refit(twin.design(f, ld), twin.weights(ld + f, 2 * m))
    row = ours.interactions.row(3, named=True)
    check(row, "tagged", fits[:, 0] * direct.weighted_total("int:50")[COMMON] / 2)
    check(row, "h2_additive", fits[:, 1] * m)


def test_an_alpha_moves_the_additive_score_of_an_ildsc_store_or_is_refused(simulated, tmp_path):
    height = simulated / "trait.sumstats.gz"
    store = scored(simulated, tmp_path / "a", model=["interactions"], convention="ildsc")
    own, moved, named = (
        ldscope.interactions(height, scores=store, **options).interactions
        for options in ({}, {"alpha": -0.45}, {"alpha": -0.45, "unadjusted": True})
    )
    assert moved.equals(named)
    assert not moved.equals(own)
    bins = scored(simulated, tmp_path / "b", model=["maf"], convention="ildsc")
    for alpha in (-0.45, "estimate"):
        with pytest.raises(ldscope.InputError, match="would change nothing"):
            ldscope.interactions(height, scores=[store, bins], alpha=alpha)


def test_each_trait_is_fitted_at_its_own_estimate(simulated, store, tmp_path):
    snps = pl.concat(store.scores(s, ["SNP", "A1", "A2"]) for s in store.manifest.shards)
    rng, traits = np.random.default_rng(0), {}
    for alpha in (-0.8, -0.2):
        direct = scored(simulated, tmp_path / str(alpha), model=["base"], alpha=alpha)
        ld = direct.scores_of("22", ["ld:base"])["ld:base"].to_numpy().clip(0)
        z = rng.normal(size=len(ld)) * np.sqrt(1 + 3 * ld / ld.mean())
        traits[str(alpha)] = snps.with_columns(Z=z, N=100_000)
    traits["null"] = snps.with_columns(Z=rng.normal(size=len(snps)), N=100_000)
    result = ldscope.interactions(traits, scores=store, alpha="estimate")
    *strong, null = result.summary.to_dicts()
    for row in strong:
        assert row["alpha_low"] < row["alpha"] == row["alpha_fitted"] < row["alpha_high"]
        assert row["alpha"] == pytest.approx(float(row["trait"]), abs=0.2)
        name = row["trait"]
        given = ldscope.interactions({name: traits[name]}, scores=store, alpha=row["alpha"])
        assert given.interactions.equals(result.interactions.filter(trait=name))
    assert (null["alpha"], null["alpha_fitted"]) == (None, -1)
    assert "alpha_weak" in codes(result, "null")


def test_strata_are_fitted_together(simulated, height, tmp_path):
    annot = simulated / "panel.annot.gz"
    stratum = pl.read_csv(annot, separator="\t", n_rows=1).columns[5]
    store = scored(
        simulated, tmp_path, annot=annot, interaction_window="25,20kb", interaction_by=stratum
    )
    result = ldscope.interactions(height, scores=store, blocks=BLOCKS, out=tmp_path / "out")
    assert result.interactions["window"].to_list() == ["25", "20kb", "average"]

    twin, columns = Twin(store, height), [f"int:20kb:{stratum}", "int:20kb"]
    single = [twin.x[f"ld:{term.name}"] for term in store.manifest.snp_terms]
    weight = twin.weights(twin.x["ld:base"], store.sums.overlap[COMMON, 0, 0]) * twin.v
    x = twin.design(*(twin.x[name] for name in columns), *single, *twin.nuisance())
    theta = twin.refit(x, weight)[:, :2]
    pairs = np.array([store.weighted_total(name)[COMMON] / 2 for name in columns])
    rows = ldscope.load_result(tmp_path / "out").partner_terms.filter(window="20kb").to_dicts()
    assert [row["partners"] for row in rows] == [stratum, "base"]
    for row, own in zip(rows, np.diag(pairs), strict=True):
        check(row, "tagged", theta @ own, twin.allowance(x, weight, own))
    for row, own in zip(rows, np.array([[1, 1], [0, 1]]), strict=True):
        check(row, "with_base", theta @ own, twin.allowance(x, weight, own))
    total = result.interactions.row(1, named=True)
    check(total, "tagged", theta @ pairs, twin.allowance(x, weight, pairs))


@pytest.mark.parametrize("intercept", [None, 1.1])
def test_fit_sets_each_kind_of_term_beside_the_other(store, height, intercept):
    arguments = {"scores": store, "ld": "in-sample", "blocks": BLOCKS, "intercept": intercept}
    result, pairs = (
        ldscope.fit(height, **arguments),
        ldscope.pairs(height, estimator="chi2", **arguments),
    )
    assert result.interactions["window"].to_list() == ["50"]
    *xi, theta = result.comparison.to_dicts()
    for name, table in (("apart", pairs.pair_terms), ("joint", result.pair_terms)):
        for end in ("", "_se", "_p"):
            expected = table["xi" + end].to_numpy()
            np.testing.assert_allclose(np.array([r[name + end] for r in xi], float), expected, 1e-4)

    twin = Twin(store, height, intercept)
    ld = np.maximum(twin.x["ld:base"], 0.1)
    ordinary = 1 / (ld * (twin.n * ld / len(ld) + 1) ** 2)
    fitted, f = result.record["fitted_scores"], twin.x["int:50"]
    for name, kinds in (("apart", "ld:"), ("joint", ("ld:", "dld:"))):
        scores = [twin.x[column] for column in fitted if column.startswith(kinds)]
        expected = twin.refit(twin.design(f, *scores, *twin.nuisance()), ordinary * twin.v)[0, 0]
        assert theta[name] == pytest.approx(expected, abs=1e-3 * theta[f"{name}_se"])
    held = twin.refit(twin.design(*scores), ordinary, twin.y - twin.n * f * expected)[0]
    omega = result.pair_terms.drop_nulls("omega")["omega"].to_numpy()
    np.testing.assert_allclose(omega, held[len(scores) - len(omega) : len(scores)], rtol=1e-3)


@pytest.mark.parametrize("z", [1.0, 2.5, 7.0])
def test_the_p_value_over_windows(z):
    jackknife, blocks = Jackknife(np.ones(8, int)), np.arange(8)
    signs = np.column_stack([(-1.0) ** (blocks >> bit) for bit in range(3)])  # uncorrelated
    replicates = np.vstack([np.zeros(3), signs / 7**0.5]) + np.array([z, 0.1, -0.3])
    p = math.erfc(z / 2**0.5)
    independent = 10 ** any_window_log10_p(replicates, np.zeros(3), jackknife)
    assert independent == pytest.approx(-math.expm1(3 * math.log1p(-p)), rel=0.02)
    same = 10 ** any_window_log10_p(replicates[:, [0, 0]], np.zeros(2), jackknife)
    assert same == pytest.approx(p)
    for side, single in ((1, p / 2), (-1, math.erfc(0.3 / 2**0.5) / 2)):
        one_sided = 10 ** any_window_log10_p(replicates, np.zeros(3), jackknife, side)
        assert one_sided == pytest.approx(-math.expm1(3 * math.log1p(-single)), rel=0.02)
    far_below = any_window_log10_p(replicates - z - 40, np.zeros(3), jackknife, 1)
    assert 10**far_below == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": "estimate"}, "cannot be estimated"),
        ({"alpha": -0.5}, "alpha -1 alone"),
        ({"alpha": "high"}, "a number or"),
        ({"alpha": math.nan}, "a number or"),
        ({"unadjusted": True, "terms": "coding"}, "`base` alone"),
    ],
)
def test_bad_options(tmp_path, options, message):
    model = DenseModel.random(windows=(5,))
    with pytest.raises(ldscope.InputError, match=message):
        ldscope.interactions(model.trait(), scores=model.write(tmp_path), **options)


@pytest.mark.parametrize("convention", ["standard", "ldspec", "ildsc"])
def test_an_empty_window_is_blank_and_spoils_no_other(tmp_path, convention):
    model = DenseModel.random(windows=(5, 50), convention=convention)
    model.overrides["int:5"] = np.zeros(len(model.r))
    store = model.write(tmp_path)
    result = ldscope.interactions(model.trait(), scores=store)
    empty, other, average = result.interactions.to_dicts()
    alone = ldscope.interactions(model.trait(), scores=store, terms="int:50").interactions
    assert (empty["theta"], empty["weight"], other["weight"]) == (None, 0, 1)
    for name in ("theta", "theta_se", "theta_p"):
        assert [other[name], average[name]] == pytest.approx([alone[name][0]] * 2)
    assert {"terms": ["int:5"], "case": "window"} in [said.values for _, said in result.notices]


def test_fit_withholds_what_pairs_does(store, height):
    result, pairs = ldscope.fit(height, scores=store), ldscope.pairs(height, scores=store)
    withheld = pairs.pair_terms["withheld"]
    assert withheld.any() and result.pair_terms["withheld"].equals(withheld)
    assert result.comparison[:-1].filter(withheld)["joint_p"].count() == 0
    assert result.interactions["h2_ldsc"][0] == pytest.approx(pairs.summary["h2"][0])


@pytest.mark.parametrize(("spacing", "blocks"), [(100, 20), (20_000, None), (1_000_000, 200)])
def test_either_test_keeps_its_blocks_longer_than_ld(tmp_path, spacing, blocks):
    panel = random_panel(3, 120, 1500, spacing=spacing)
    store = ldscope.score(write_bed(tmp_path / "p", panel), tmp_path / "s", window="20SNPs")
    snps = pl.concat(store.scores(shard, ["SNP", "A1", "A2"]) for shard in store.manifest.shards)
    trait = {"t": snps.with_columns(Z=np.random.default_rng(1).normal(size=len(snps)), N=5000)}

    def count(**options):
        return len(ldscope.interactions(trait, scores=store, **options).jackknife("t").sizes)

    assert count() == (blocks or round(np.ptp(panel.bp) / 2e6))
    assert (count(unadjusted=True), count(original=True), count(blocks=7)) == (count(), 200, 7)


@pytest.mark.parametrize("sign", [-1, 1])
def test_only_a_negative_theta_is_diagnosed_as_misfit(tmp_path, monkeypatch, sign):
    # These chi-squares have no noise, so |Z| has a ceiling, for which a GWAS is rightly refused.
    monkeypatch.setattr("ldscope.sumstats.match.check_along_genome", lambda *_: None)
    bed = write_bed(tmp_path / "p", random_panel(3, 120, 1500))
    store = ldscope.score(bed, tmp_path / "s", window="20SNPs", interaction_window=5)
    snps = pl.concat(store.scores(shard, ["SNP", "int:5"]) for shard in store.manifest.shards)
    score = snps["int:5"].to_numpy()
    chi2 = 1 + sign * 0.9 * score / np.abs(score).max()
    trait = snps.select("SNP", Z=np.sqrt(chi2), N=5000)
    result = ldscope.interactions({"t": trait}, scores=store, blocks=20)
    assert np.sign(result.interactions["theta"][0]) == sign
    row = result.interactions.row(0, named=True)
    assert (row["theta_p"] < 0.05, row["theta_low"] > 0) == (sign > 0, sign > 0)
    assert (row["misfit_p"] < 0.05) == (sign < 0)
    original = ldscope.interactions({"t": trait}, scores=store, original=True)
    row = original.interactions.row(0, named=True)
    z = row["theta"] / row["theta_se"]
    assert row["theta_p"] == pytest.approx(math.erfc(abs(z) / 2**0.5))
    assert row["theta_high"] == pytest.approx(row["theta"] + 1.959964 * row["theta_se"])
    assert ("negative_theta" in codes(result, "t")) == (sign < 0)
