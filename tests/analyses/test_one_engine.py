"""What all fits have in common: a trait's row, the blocks, the options and the columns."""

import json
import math
from pathlib import Path

import naive_rg
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rg_world import World, frame, write_scores
from scipy import stats

import ldscope

FITS = ("h2", "rg", "celltypes", "pairs", "interactions", "fit")
RELEASED = Path(__file__).parents[1] / "releases" / "result-1"
PREVALENCES = {"population_prevalence": [0.05, None], "sample_prevalence": [0.3, None]}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("engine"), 3000)


def same_summaries(traits, **options):
    alone, paired = (fit(traits, threads=1, **options).summary for fit in (ldscope.h2, ldscope.rg))
    assert_frame_equal(paired, alone, rel_tol=1e-9, abs_tol=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        PREVALENCES,
        {"two_step": 0},
        {"two_step": 12},
        {"intercept": [None, 1.1], "chisq_max": 20},
        {"no_intercept": True, "m": 5000},
        {"all_snps": True, "original": True, "blocks": 30},
    ],
)
def test_a_trait_has_one_summary_on_published_scores(world, options):
    a, b, _ = world.traits().values()
    unsigned = a.with_columns(A2=a["A2"].clone().scatter(range(200), "T"))  # A/T SNPs join no pair
    same_summaries({"a": unsigned, "b": b}, **world.files, **options)


@pytest.mark.parametrize("options", [{}, {"terms": "base"}, {"chisq_max": 20, **PREVALENCES}])
def test_a_trait_has_one_summary_on_a_store(every_fit, options):
    same_summaries(every_fit.traits, scores=every_fit.data.scores, **options)


def test_rgs_summary_is_ldscs_h2(reference):
    home = reference / "ldsc"
    files = [home / f"{name}.sumstats.gz" for name in ("first", "second")]
    result = ldscope.rg(files, scores=f"{home}/plain.", original=True)
    expected = json.loads((home / "h2_two_step.json").read_text())
    found = result.summary["h2", "h2_se"].row(0)
    assert found == pytest.approx((expected["tot"], expected["tot_se"]), rel=1e-6)


def test_options_of_h2_have_their_meaning_in_a_pair(world):
    a, b, _ = world.traits().values()
    data, rows = world.data(a, b)
    labels, half = naive_rg.equal_blocks(3000, 20)[rows], np.array([world.m / 2])
    halved = naive_rg.Data(**vars(data) | {"m": half})
    for options, twin in (
        ({"two_step": 0}, naive_rg.pair(data, 20, labels=labels)),
        ({"m": half[0]}, naive_rg.pair(halved, 20, labels=labels)),
        ({"no_intercept": True}, naive_rg.pair(data, 20, (1, 1, 0), labels=labels)),
    ):
        result = world.rg({"a": a, "b": b}, **options)
        for name, (totals, _) in zip(("h2_1", "h2_2", "gencov"), twin, strict=True):
            assert result.replicates(("a", "b"), "rg", name)[:, 0] == pytest.approx(totals, 1e-6)


def test_contrasts_have_their_true_errors_though_a_trait_lacks_snps(world):
    """`b` is `a` less its first SNPs, which would shift every block of its own."""
    found = []
    for seed in range(40):
        a, c, _ = world.traits(seed, missing=0).values()
        result = world.rg({"a": a, "b": a[240:], "c": c}, blocks=50, two_step=0)
        h2 = result.replicates("a", "summary", "h2") - result.replicates("b", "summary", "h2")
        rg = np.diff(result.replicates("c", "rg", "rg", ["a", "b"]))
        both = np.hstack([h2, rg])
        found.append([both[0], result.jackknife("a", "b", ("a", "c"), ("c", "b")).se(both)])
    contrasts, errors = np.moveaxis(np.array(found), 1, 0)
    ratios = np.sqrt((errors**2).mean(axis=0) / (contrasts**2).mean(axis=0))
    assert ratios == pytest.approx([1, 1], abs=0.3)


@pytest.mark.parametrize(
    ("name", "subject", "table", "quantity"),
    [
        ("h2", "a", "summary", "h2"),
        ("rg", "a", "summary", "intercept"),
        ("rg", ("b", "a"), "rg", "gencov"),
        ("celltypes", "a", "celltypes", "tau"),
        ("pairs", "a", "pair_terms", "omega"),
        ("interactions", "a", "interactions", "h2_ldsc"),
        ("fit", "a", "snp_terms", "tau"),
    ],
)
def test_block_k_is_the_same_snps_in_every_fit(every_fit, tmp_path, name, subject, table, quantity):
    """Without the SNPs of the third of 40 blocks, deleting that block alone changes nothing."""
    third = naive_rg.equal_blocks(len(every_fit.data.snps), 40) == 2
    traits = every_fit.traits | {"a": every_fit.traits["a"].filter(~third)}
    fitted = every_fit.by_name[name](traits, blocks=40, out=tmp_path)
    for result in (fitted, ldscope.load_result(tmp_path)):
        values = result.replicates(subject, table, quantity)
        rows = result.tables[table]
        rows = rows.filter(trait="a") if "trait" in rows else rows
        np.testing.assert_allclose(values[0], rows[quantity], rtol=1e-6)
        se = result.jackknife(subject, "b").se(values)
        np.testing.assert_allclose(se, rows[f"{quantity}_se"], rtol=1e-6)
        moves = np.nanmax(np.abs(values[1:] - values[0]) / se, axis=1)
        assert np.flatnonzero(moves < 1e-6).tolist() == [2]


def test_a_trait_in_under_30_blocks_has_its_own_and_no_contrasts(world):
    a, b, _ = world.traits(missing=0).values()
    traits = {"whole": a, "in30": b[:900], "in29": b[:870]}
    result = world.rg(traits, blocks=100, two_step=0)
    assert [name for name, said in result.notices if said.code == "own_blocks"] == ["in29"]
    assert len(result.jackknife("whole", "in30", ("whole", "in30")).sizes) == 100
    totals, _ = naive_rg.regress(world.data(b[:870], b[:870])[0], 100)
    assert result.summary["h2_se"][2] == pytest.approx(naive_rg.se(totals), rel=1e-6)
    for other in ("in29", ("whole", "in29")):
        with pytest.raises(ldscope.InputError, match="blocks of its own"):
            result.jackknife("whole", other)
    with pytest.raises(ldscope.InputError, match="blocks of its own"):
        result.replicates("whole", "rg", "rg")


def test_the_extra_blocks_of_sem_v_change_nothing_else(world):
    traits = {f"{name}{seed}": t for seed in range(3) for name, t in world.traits(seed).items()}
    many, two = world.rg(traits), world.rg({name: traits[name] for name in ("a0", "b0")})
    assert np.linalg.matrix_rank(many.sem_V[:, 1:].to_numpy()) == 45
    assert len(many.jackknife("a0", ("a0", "b0")).sizes) == 20
    assert_frame_equal(many.rg[:1], two.rg, rel_tol=1e-9, abs_tol=0)
    assert_frame_equal(many.summary[:2], two.summary, rel_tol=1e-9, abs_tol=0)


def test_meta_keeps_its_traits_replicates_and_claims_none_for_pooled_rows(every_fit, tmp_path):
    a, b = every_fit.traits.values()
    fits = [every_fit.h2({"a": a}), every_fit.h2({"b": b})]
    pooled = ldscope.meta(fits, out=tmp_path, report=False)
    for result in (pooled, ldscope.load_result(tmp_path)):
        values = np.hstack([result.replicates(trait, "traits", "h2") for trait in "ab"])
        se = result.jackknife("a", "b").se(values)
        assert se == pytest.approx([fit.summary["h2_se"][0] for fit in fits])
        with pytest.raises(ldscope.InputError, match="in: traits"):
            result.replicates("a", "summary", "h2")
    with pytest.raises(ldscope.InputError, match="blocks of its own"):
        ldscope.meta([fits[0], every_fit.h2({"b": b}, blocks=7)]).jackknife("a", "b")


@pytest.mark.parametrize(
    "asked", [("c", "summary", "h2"), ("a", "sumary", "h2"), ("a", "summary", "mean_chi2")]
)
def test_replicates_that_are_not_kept_are_refused(every_fit, asked):
    with pytest.raises(ldscope.InputError, match="This result"):
        every_fit.h2(every_fit.traits).replicates(*asked)


@pytest.mark.parametrize(
    ("name", "subject", "table", "quantity"),
    [
        ("h2", "one", "summary", "h2"),
        ("pairs", "one", "pair_terms", "omega"),
        ("interactions", "one", "interactions", "theta"),
        ("fit", "one", "snp_terms", "tau"),
        ("celltypes", "one", "celltypes", "tau"),
        ("rg", ("one", "other"), "rg", "gencov"),
    ],
)
def test_results_of_format_1_give_their_errors_but_no_contrasts(name, subject, table, quantity):
    result = ldscope.load_result(RELEASED / name)
    rows = result.tables[table]
    rows = rows.filter(trait="one") if "trait" in rows else rows
    se = result.jackknife(subject).se(result.replicates(subject, table, quantity))
    np.testing.assert_allclose(se, rows[f"{quantity}_se"], rtol=1e-6)
    with pytest.raises(ldscope.InputError, match="blocks"):
        result.jackknife(subject, "other")


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.mark.parametrize("name", FITS)
def test_shared_options_change_no_column_and_all_is_said_once(every_fit, tmp_path, name):
    fit, (a, b) = every_fit.by_name[name], every_fit.traits.values()
    options = {"no_intercept": True, "chisq_max": 12, "all_snps": True, "ld": "external"}
    plain = fit({"a": a, "b": b}, chisq_max=math.inf, out=tmp_path / "plain")
    other = fit({"a": a, "b": b}, original=True, out=tmp_path / "other", **options, **PREVALENCES)
    assert not (plain.failures or other.failures)
    assert other.record["traits"]["a"]["n_snps"] == (a["Z"] ** 2 < 12).sum()
    if name != "celltypes":
        liability = (0.05 * 0.95 / stats.norm.pdf(stats.norm.isf(0.05))) ** 2 / (0.3 * 0.7)
        row = other.summary.row(0, named=True)
        assert row["withheld"] if row["h2"] is None else row["intercept"] == 1
        assert row["h2"] is None or row["h2_liability"] == pytest.approx(liability * row["h2"])
    for table in plain.tables:
        assert plain.tables[table].schema == other.tables[table].schema, table
    for result, folder in ((plain, "plain"), (other, "other")):
        json.loads((tmp_path / folder / "result.json").read_text(), parse_constant=refuse)
        assert ldscope.load_result(tmp_path / folder).notices == result.notices
        assert len(set(result.notes)) == len(result.notes) > 0


@pytest.mark.parametrize("name", FITS)
def test_a_filter_that_leaves_no_snps_is_refused(every_fit, name):
    with pytest.raises(ldscope.InputError, match="too few"):
        every_fit.by_name[name](every_fit.traits, chisq_max=1e-30)


def test_a_p_value_too_small_for_a_float_keeps_its_logarithm(tmp_path):
    rng = np.random.default_rng(0)
    ld = rng.gamma(1.5, 15, 3000) + 1
    z = rng.choice([-1, 1], 3000) * np.sqrt((1 + 0.05 * ld) * rng.lognormal(0, 0.05, 3000))
    traits = {"a": frame(z, 5000), "b": frame(z * rng.lognormal(0, 0.02, 3000), 5000)}
    result = ldscope.rg(traits, blocks=20, **write_scores(tmp_path, ld, ld, 20_000))
    for table, name in ((result.rg, "rg"), (result.summary, "h2")):
        value, se, p, log = table.select(pl.col(f"^{name}(_se|_p|_log10p)?$")).row(0)
        assert p > 0 and log < -330
        assert log == pytest.approx((stats.norm.logsf(value / se) + np.log(2)) / np.log(10))
