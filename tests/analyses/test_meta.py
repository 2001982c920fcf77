"""Pooled tables against plain loops over the fits' own tables and delete values."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pooled_study import FEATURES, TRAITS, study
from scipy import stats

import ldscope
from ldscope import InputError
from ldscope.analyses.meta.comparisons import _corrected_line
from ldscope.analyses.meta.pooling import pool
from ldscope.results.result import FitResult


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return study(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def fit(data):
    return FitResult.read(data.folder / "pairs")


@pytest.fixture(scope="module")
def pooled(fit):
    return ldscope.meta(fit)


def dersimonian_laird(x, se, noise=None):
    """The estimate, its error, its P value and the traits' weights."""
    x, w = np.asarray(x), 1 / np.asarray(se) ** 2
    q = sum(w * (x - np.average(x, weights=w)) ** 2)
    between = max(0, (q - len(x) + 1) / (sum(w) - sum(w**2) / sum(w)))
    total = 1 / w + between
    w = 1 / (total if noise is None else noise * np.mean(1 / w / noise) + between)
    mean, error = np.average(x, weights=w), np.sqrt(w**2 @ total) / sum(w)
    return mean, error, 2 * stats.norm.sf(abs(mean) / error), w / sum(w)


def naive(fit, table, name, per_h2=False, **row):
    rows = fit.tables[table].filter(**row) if row else fit.tables[table]
    scale = fit.summary["h2"] if per_h2 else 1
    noise = noise_of(fit.summary) if table.endswith("_terms") and not is_original(fit) else None
    return dersimonian_laird(rows[name] / scale, rows[f"{name}_se"] / scale, noise)


def is_original(fit):
    return fit.record["options"]["original"]


def noise_of(summary):
    return (summary["h2_se"] / summary["h2"]).to_numpy() ** 2


def cells(table, name, **row):
    return (table.filter(**row) if row else table).select(name, f"{name}_se", f"{name}_p").row(0)


@pytest.mark.parametrize(
    ("table", "term", "name", "contrast"),
    [
        ("snp_terms", "enhancer_common", "tau", None),
        ("snp_terms", "enhancer_common", "h2", None),
        ("snp_terms", "enhancer_common", "enrichment", "enrichment_contrast"),
        ("snp_terms", "enhancer_common", "shrinkage", "shrinkage_contrast"),
        ("pair_terms", "0_100bp_common_pos", "omega", None),
    ],
)
def test_sums_are_pooled_per_h2_and_ratios_are_tested_by_them(
    fit, pooled, table, term, name, contrast
):
    estimate, se, *_ = naive(fit, table, name, per_h2=contrast is None, term=term)
    p = max(naive(fit, table, contrast or name, per_h2=True, term=term)[2], np.finfo(float).tiny)
    np.testing.assert_allclose(cells(pooled.tables[table], name, term=term), [estimate, se, p])


def as_original(fit):
    options = fit.record["options"] | {"original": True}
    return replace(fit, record=fit.record | {"options": options})


@pytest.mark.parametrize(
    ("term", "name", "top"),
    [("0_100bp_common_pos", "xi", "cov"), ("promoter_1000_common_neg", "xi_excess", "cov_excess")],
)
def test_xi_is_a_ratio_of_means_with_fiellers_interval(fit, pooled, term, name, top):
    mean, error, p, shares = naive(fit, "pair_terms", top, per_h2=True, term=term)
    weights, parts = shares / fit.summary["h2"].to_numpy(), (top, "xi_denominator")
    both = [np.hstack([fit.replicates(t, "pair_terms", q, [term]) for q in parts]) for t in TRAITS]
    bottom = weights @ [own[0, 1] for own in both]
    v = sum(w**2 * np.cov(own[1:].T, ddof=0) * 19 for w, own in zip(weights, both, strict=True))
    row = pooled.pair_terms.filter(term=term).row(0, named=True)
    assert row[name] == pytest.approx(mean / bottom)
    assert row[f"{name}_p"] == pytest.approx(p)
    for end, z in (("_low", 1.959964), ("_high", -1.959964)):
        r = row[name + end]
        spread = np.sqrt(error**2 - 2 * r * v[0, 1] + r**2 * v[1, 1])
        assert (mean - r * bottom) / spread == pytest.approx(z, rel=1e-4)
    ratios = ldscope.meta(fit := as_original(fit)).pair_terms
    np.testing.assert_allclose(
        cells(ratios, name, term=term)[:2], naive(fit, "pair_terms", name, term=term)[:2]
    )


def test_a_weak_denominator_enters_pooled_xi_but_no_difference(fit, pooled):
    term = "0_100bp_common_pos"
    weak = pl.when(trait="bmi", term=term).then("xi_denominator").otherwise("xi_denominator_se")
    table = fit.pair_terms.with_columns(xi_denominator_se=weak)
    result = ldscope.meta(replace(fit, tables=fit.tables | {"pair_terms": table}))
    assert result.pair_terms["xi"].equals(pooled.pair_terms["xi"])
    assert result.differences.filter(term1=term)["difference"].null_count() > 0


def test_errors_that_move_with_their_estimates_do_not_bias_the_mean():
    """Each estimate is exponential, with a mean of 1 and an error equal to itself."""
    x = np.random.default_rng(0).exponential(size=(10, 2000))
    assert pool(x, x).estimate.mean() < 0.5
    assert pool(x, x, np.ones((10, 1))).estimate.mean() == pytest.approx(1, abs=0.02)


def test_values_that_hold_by_definition_are_no_tests(pooled):
    assert pooled.snp_terms.filter(term="base")["enrichment"].item() is None
    assert pooled.pair_terms["xi_tests"][0] == 40
    assert pooled.pair_terms["xi_excess_tests"][0] == 40 - 12


@pytest.mark.parametrize(
    ("comparison", "quantity", "term1", "term2"),
    [
        ("maf", "xi", "same_gene_common_pos", "same_gene_lowfreq_pos"),
        ("ld_sign", "xi", "0_100bp_common_pos", "0_100bp_common_neg"),
        ("distance", "xi_excess", "enhancer_100_common_pos", "enhancer_1000_common_pos"),
    ],
)
def test_differences_are_jackknifed_within_traits(fit, pooled, comparison, quantity, term1, term2):
    x, se = [], []
    for trait in TRAITS:
        rows = fit.delete_values.filter(trait=trait, quantity=quantity).sort("block")
        gaps = (rows.filter(term=term1)["value"] - rows.filter(term=term2)["value"]).to_numpy()
        x.append(gaps[0])
        se.append(fit.jackknife(trait).se(gaps))
    row = {"comparison": comparison, "quantity": quantity, "term1": term1, "term2": term2}
    np.testing.assert_allclose(
        cells(pooled.differences, "difference", **row), dersimonian_laird(x, se)[:3]
    )


@pytest.mark.parametrize("original", [False, True])
def test_slope_on_enrichment(fit, original):
    pooled = ldscope.meta(fit := as_original(fit) if original else fit)
    axes = [
        ("snp_terms", "enrichment", [f"{name}_common" for name in FEATURES]),
        ("pair_terms", "xi_excess", [f"{name}_1000_common_pos" for name in FEATURES]),
    ]
    if not original:
        axes[1:] = [("pair_terms", part, axes[1][2]) for part in ("cov_excess", "xi_denominator")]

    def slope(trait=None, block=0):
        points = np.ones((3, len(FEATURES)))
        for axis, (_, name, _) in enumerate(axes):
            shares = weights[axis]
            values = np.array([saved[t, name][block * (t == trait)] for t in TRAITS])
            points[axis] = (shares.T * values).sum(axis=0)
        return np.polyfit(points[0], points[1] / points[2], 1)[0]

    weights = [np.array([naive(fit, a, b, term=term)[3] for term in c]) for a, b, c in axes]
    if not original:
        shares = [naive(fit, *axes[1][:2], per_h2=True, term=term)[3] for term in axes[1][2]]
        weights[1:] = [np.array(shares) / fit.summary["h2"].to_numpy()] * 2
    saved = {(t, axis[1]): fit.replicates(t, *axis) for t in TRAITS for axis in axes}
    for (trait, name), values in saved.items():  # the tables' estimates have fewer digits
        table, _, terms = next(axis for axis in axes if axis[1] == name)
        values += [fit.tables[table].filter(trait=trait, term=t)[name][0] for t in terms] - values[
            0
        ]
    blocks = range(1 + len(fit.jackknife("bmi").sizes))
    errors = [fit.jackknife(t).se(np.array([slope(t, b) for b in blocks])) for t in TRAITS]
    found = cells(pooled.slopes, "slope", distance="0-1 kb", maf_class="common", ld_sign=1)
    np.testing.assert_allclose(found[:2], [slope(), np.linalg.norm(errors)], rtol=1e-4)


def test_a_weak_trait_is_named(fit):
    errors = pl.col("h2") / pl.when(trait="bmi").then(2).otherwise(10)
    tables = fit.tables | {"summary": fit.summary.with_columns(h2_se=errors)}
    notes = ldscope.meta(replace(fit, tables=tables)).notes
    assert any("standard errors above 0 for bmi." in note for note in notes)


def test_h2_against_scv_equals_r(fit):
    # summary(lm(h2 ~ 0 + scv)), and 2 * pt(-abs(slope - 1) / se, 4)
    summary = fit.summary.with_columns(
        h2=pl.Series([0.1, 0.17, 0.28, 0.33, 0.46]), scv=pl.Series([0.1, 0.2, 0.3, 0.4, 0.5])
    )
    pooled = ldscope.meta(as_original(replace(fit, tables=fit.tables | {"summary": summary})))
    found = cells(pooled.slopes, "slope", line="h2_on_scv")
    np.testing.assert_allclose(found, [0.8909090909, 0.02387986461, 0.01027383751], rtol=1e-8)


@pytest.mark.parametrize("truth", [0.7, 1])
def test_noise_in_scv_does_not_flatten_the_slope(truth):
    """Least squares would give 0.82 of the truth."""
    rng, scv, noise = np.random.default_rng(0), np.linspace(0.1, 0.5, 20), (0.0225, 0.0016, 0.003)
    vx, vy, c = noise
    errors = rng.multivariate_normal([0, 0], [[vx, c], [c, vy]], (1000, len(scv)))
    variances = [np.full(len(scv), v) for v in noise]
    lines = pl.DataFrame(
        _corrected_line(scv + e[:, 0], truth * scv + e[:, 1], *variances) for e in errors
    )
    assert lines["slope"].mean() == pytest.approx(truth, rel=0.015)
    assert 0.93 < ((lines["slope_low"] < truth) & (truth < lines["slope_high"])).mean() < 0.98
    holds_one = (lines["slope_low"] < 1) & (lines["slope_high"] > 1)
    assert (holds_one == (lines["slope_p"] > 0.05)).all()


def test_the_slope_takes_its_errors_from_the_delete_values(fit, pooled):
    both = [np.hstack([fit.replicates(t, "summary", q) for q in ("scv", "h2")]) for t in TRAITS]
    v = np.array([np.cov(own[1:].T, ddof=0) * 19 for own in both])
    x, y = np.array([own[0] for own in both]).T
    line = _corrected_line(x, y, v[:, 0, 0], v[:, 1, 1], v[:, 0, 1])
    found = cells(pooled.slopes, "slope", line="h2_on_scv")
    np.testing.assert_allclose(found[:2], [line["slope"], line["slope_se"]], rtol=1e-4)


def test_separate_fits_pool_as_one_and_negative_h2_is_left_out(data, pooled):
    parts = [TRAITS[:2], [*TRAITS[2:], "null"]]
    fits = [
        ldscope.pairs(
            {t: data.gwas[t] for t in part}, scores=data.scores, blocks=20, ld="in-sample"
        )
        for part in parts
    ]
    result = ldscope.meta(fits)
    np.testing.assert_allclose(result.pair_terms["xi"], pooled.pair_terms["xi"], atol=1e-5)
    assert result.traits.filter(pooled=False)["trait"].to_list() == ["null"]
    assert any(note.startswith("Left out null: its h2 is -") for note in result.notes)


def test_a_blank_leaves_a_trait_out_of_that_cell_alone(fit, pooled):
    term = "0_100bp_common_pos"
    kept = (pl.col("trait") != "bmi") | (pl.col("term") != term)
    table = fit.pair_terms.with_columns(pl.when(kept).then("cov_se"))
    result = ldscope.meta(replace(fit, tables=fit.tables | {"pair_terms": table}))
    rest = table.filter(kept, term=term)
    row = result.pair_terms.filter(term=term).row(0, named=True)
    others = fit.summary.filter(pl.col("trait") != "bmi")
    x, se = rest["cov"] / others["h2"], rest["cov_se"] / others["h2"]
    assert row["cov"] == pytest.approx(dersimonian_laird(x, se, noise_of(others))[0])
    assert (row["xi_n"], row["omega_n"]) == (4, 5)
    assert any("bmi has blanks in pair_terms" in note for note in result.notes)


def test_noisy_scvs_do_not_pull_pooled_shrinkage_down(fit):
    """Five SCVs scatter evenly about h2. The ratios' own weights would give about 0.6."""
    scv = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    columns = {
        "h2": (0.5, 0.03),
        "scv": (scv, 0.4),
        "shrinkage": (0.5 / scv, 0.5 * 0.4 / scv**2),
        "shrinkage_contrast": (0.5 - scv, np.hypot(0.03, 0.4)),
    }
    summary = fit.summary
    for name, (x, se) in columns.items():
        summary = summary.with_columns(**{name: x, f"{name}_se": se})
    result = ldscope.meta(replace(fit, tables=fit.tables | {"summary": summary}))
    expected = [1, np.hypot(0.03, 0.4) / np.sqrt(5) / 0.5, 1]
    np.testing.assert_allclose(cells(result.summary, "shrinkage"), expected)


def test_h2_and_interactions_and_rg_results(data, run, tmp_path):
    scores, gwas = tmp_path / "scores", {name: data.gwas[name] for name in TRAITS}
    ldscope.score(data.folder / "panel.bed", out=scores, model="interactions", window="12kb")
    fit = ldscope.interactions(gwas, scores=scores, blocks=20)
    theta, se, *_ = naive(fit, "interactions", "theta", per_h2=True, window="5")
    expected = theta, se, stats.norm.sf(theta / se)
    np.testing.assert_allclose(cells(ldscope.meta(fit).interactions, "theta", window="5"), expected)
    fit = ldscope.h2(gwas, scores=scores, blocks=20, out=tmp_path / "h2")
    expected = naive(fit, "summary", "h2")[:3]
    np.testing.assert_allclose(cells(ldscope.meta(fit).summary, "h2"), expected)

    ldscope.rg(gwas, scores=scores, out=tmp_path / "rg")  # all z are positive, so rg is near 1
    run("meta", tmp_path / "h2", "--rg", tmp_path / "rg", "--out", tmp_path / "meta")
    strongest = fit.summary.sort(pl.col("h2") / pl.col("h2_se"))["trait"][-1]
    chosen = FitResult.read(tmp_path / "meta").traits.filter("pooled")
    assert chosen["trait"].to_list() == [strongest]
    with pytest.raises(InputError, match="goes to --rg"):
        ldscope.meta(tmp_path / "rg")


def test_what_cannot_be_pooled_is_refused(data, fit):
    def refit(name, source="height", verb=ldscope.pairs, **options):
        return verb({name: data.gwas[source]}, scores=data.scores, blocks=20, **options)

    for results, message in [
        ([fit, fit], "same name"),
        ([fit, refit("stature")], "same summary statistics as height"),
        ([fit, refit("x", terms=["0_100bp*"])], "differ in their terms"),
        ([fit, refit("x", verb=ldscope.h2)], "differ in their command"),
        (refit("x", "null"), "No trait has h2 above 0"),
        (data.scores, "no result.json"),
    ]:
        with pytest.raises(InputError, match=message):
            ldscope.meta(results)


def test_the_command_never_replaces_a_fit(data, run, tmp_path):
    folder = shutil.copytree(data.folder / "pairs", tmp_path / "pairs")
    assert "folder of its own" in run("meta", folder, "--out", folder, status=1).stderr
    assert len(FitResult.read(folder).summary) == len(TRAITS)
    assert "P < 0.05/40" in run("meta", folder, "--out", tmp_path / "meta").stdout
