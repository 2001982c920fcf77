from itertools import combinations_with_replacement

import naive_rg
import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel
from hypothesis import given, settings
from hypothesis import strategies as st
from rg_world import World, frame, rows_of, write_scores

import ldscope

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("rg"), 3000)


def matrix(table):
    return table[:, 1:].to_numpy()


def check_against_twin(pair, twin, data):
    for fit, (totals, intercepts) in zip((pair.h2_1, pair.h2_2, pair.gencov), twin, strict=True):
        assert fit.totals == pytest.approx(totals, rel=1e-6, abs=1e-7)
        assert fit.intercepts == pytest.approx(intercepts, rel=1e-6, abs=1e-6)
        assert fit.total_se == pytest.approx(naive_rg.se(totals), rel=1e-6)
    assert pair.counts["n_snps"] == len(data.z1)
    assert pair.lambda_gc[1] == pytest.approx(np.median(data.z2**2) / 0.4549)
    assert pair.gencov.mean_product == pytest.approx(np.mean(data.z1 * data.z2))


def test_the_twelve_snp_vector(tmp_path):
    ld = np.array([5.0, 10, 20, 40, 8, 16, 32, 64, 3, 12, 24, 48])
    z1 = [1.0, -1.5, 2, -2.5, 0.5, 2, -1, 6, 1.2, -1, 2.2, 3]
    z2 = [0.8, -1.0, 1, -2, 1, 1.5, 0.5, 3, -1, -1.3, 1.8, 2.5]
    traits = {"a": frame(z1, [1000.0, 2000.0] * 6), "b": frame(z2, [1000.0, 2000.0] * 6)}
    files = write_scores(tmp_path, ld, ld / 2, 10_000)

    def fitted(*names, **options):
        return (
            ldscope.rg(traits, **files, blocks=3, original=True, **options).rg.select(names).row(0)
        )

    h2 = ("h2_1", "h2_1_se", "intercept_1", "intercept_1_se")
    close = {"abs": 1e-6}
    assert fitted("gencov", "gencov_se", "rg", "rg_se") == pytest.approx(
        (1.294009, 0.558311, 2.398844, 1.236307), **close
    )
    assert fitted(*h2) == pytest.approx((0.754995, 0.363405, 0.870365, 0.642043), **close)
    assert fitted(*h2, two_step=30) == pytest.approx(
        (0.731044, 0.327394, 0.920412, 0.486427), **close
    )
    assert fitted(*h2, intercept_h2=1) == pytest.approx((0.693106, 0.022980, 1, None), **close)
    assert fitted("diagnosis")[0].startswith("rg_out_of_range")


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10_000),
    missing=st.sampled_from([0, 0.1, 0.7]),
    blocks=st.integers(2, 12),
    own=st.booleans(),
    chisq_max=st.sampled_from([None, 15]),
    fit=st.sampled_from([None, 9.0]) | st.tuples(*[st.sampled_from([None, 0.2, 1.1])] * 3),
)
def test_a_pair_equals_its_naive_twin(world, seed, missing, blocks, own, chisq_max, fit):
    intercepts, two_step = (fit, None) if isinstance(fit, tuple) else ((None,) * 3, fit)
    a, b, _ = world.traits(seed, missing).values()
    result = world.rg(
        {"a": a, "b": b.sample(fraction=1, shuffle=True, seed=seed)},
        blocks=blocks,
        original=own,
        chisq_max=chisq_max,
        two_step=two_step,
        intercept=intercepts[:2],
        intercept_gencov=intercepts[2],
    )
    data, rows = world.data(a, b, chisq_max)
    labels = None if own else naive_rg.equal_blocks(len(world.ld), blocks)[rows]
    twin = naive_rg.pair(data, blocks, intercepts, two_step, labels)
    check_against_twin(result.pairs["a", "b"], twin, data)


@pytest.mark.parametrize("held", [True, False])
def test_several_scores_are_reweighted_by_their_total(tmp_path, monkeypatch, held):
    if not held:
        monkeypatch.setattr("ldscope.engine.estimators.least_squares._MOST_HELD_BYTES", 0)
    model = DenseModel.random()
    a, b, store = model.trait(0), model.trait(1, missing=0.2), model.write(tmp_path / "store", 64)
    scores, rows = model.scores(), rows_of(b)
    data = naive_rg.Data(
        *(a["Z"].to_numpy()[rows], b["Z"].to_numpy(), a["N"].to_numpy()[rows], b["N"].to_numpy()),
        np.column_stack([scores[f"ld:{name}"][rows] for name in model.annotations]).astype(float),
        scores["weight_ld"][rows].astype(float),
        model.sums().overlap[1, 0],
    )
    result = ldscope.rg({"a": a, "b": b}, scores=store, blocks=10)
    twin = naive_rg.pair(data, 10, labels=rows // 30)
    check_against_twin(result.pairs["a", "b"], twin, data)
    with pytest.raises(ldscope.InputError, match="--terms base"):
        ldscope.rg([a, b], scores=store, two_step=30)


def test_v_is_the_jackknife_over_shared_blocks(world):
    traits = world.traits(missing=0.3)
    traits["c"] = traits["c"].head(900)  # so that some blocks hold none of its SNPs
    labels = naive_rg.equal_blocks(len(world.ld), 20)
    replicates, intercepts = [], []
    for first, second in combinations_with_replacement("abc", 2):  # a, b and c with a; then b...
        data, rows = world.data(traits[first], traits[second])
        totals, intercept = naive_rg.pair(data, 20, labels=labels[rows])[2 * (first != second)]
        replicates.append(totals)
        intercepts.append(intercept[0])
    replicates = np.array(replicates)
    pseudo = 20 * replicates[:, :1] - 19 * replicates[:, 1:]

    result, triangle = world.rg(traits, blocks=20), np.triu_indices(3)
    assert matrix(result.sem_V) == pytest.approx(np.cov(pseudo) / 20, rel=1e-5, abs=1e-10)
    assert matrix(result.sem_S)[triangle] == pytest.approx(replicates[:, 0], rel=1e-6)
    assert matrix(result.sem_I).T[triangle] == pytest.approx(intercepts, abs=1e-6)
    assert result.sem_N["entry"].to_list() == ["1_1", "2_1", "3_1", "2_2", "3_2", "3_3"]
    assert result.sem_N.row(0)[3:] == pytest.approx((traits["a"]["N"].mean(), world.m))


def test_v_is_blank_for_a_trait_inside_one_block(world):
    a, b, _ = world.traits().values()
    v = matrix(world.rg({"a": a, "b": b[:100]}, blocks=10).sem_V)
    assert np.isnan(np.diag(v)).tolist() == [False, True, True]


def test_s_and_v_match_a_simulations_truth(world):
    results = [world.rg(world.traits(seed), blocks=50) for seed in range(60)]
    s = np.array([matrix(result.sem_S)[np.triu_indices(3)] for result in results])
    v = np.mean([matrix(result.sem_V) for result in results], axis=0)
    errors = s - world.S[np.triu_indices(3)]
    whitened = errors @ np.linalg.inv(np.linalg.cholesky(v)).T
    assert np.abs(whitened.mean(axis=0)).max() < 3.5 / np.sqrt(60)
    assert np.mean(whitened**2) == pytest.approx(1, abs=3 * np.sqrt(2 / whitened.size))


def recoded(table, seed):
    """The same GWAS with alleles swapped, on the other strand or in lower case, at random."""
    swap, flip, lower = map(pl.Series, np.random.default_rng(seed).random((3, len(table))) < 0.4)
    a1, a2 = table["A2"].zip_with(swap, table["A1"]), table["A1"].zip_with(swap, table["A2"])
    a1, a2 = (a.replace(COMPLEMENT).zip_with(flip, a) for a in (a1, a2))
    a1, a2 = (a.str.to_lowercase().zip_with(lower, a) for a in (a1, a2))
    return table.with_columns(A1=a1, A2=a2, Z=(-table["Z"]).zip_with(swap, table["Z"]))


@pytest.mark.parametrize("other", ["C", "G"])
def test_neither_allele_coding_nor_order_nor_threads_matter(world, other):
    traits = {name: t.with_columns(A2=pl.lit(other)) for name, t in world.traits().items()}
    plain = world.rg(traits)
    changed = {name: recoded(traits[name], ord(name)) for name in "cba"}
    again = world.rg(changed, threads=2)
    for name in ("rg_matrix", "sem_S", "sem_I"):
        assert matrix(again.tables[name])[::-1, ::-1] == pytest.approx(matrix(plain.tables[name]))
    assert again.rg["rg_se"].reverse().to_list() == pytest.approx(plain.rg["rg_se"].to_list())
    against = world.rg(changed, against="a")
    assert against.rg["trait2"].to_list() == ["c", "b"]
    assert against.rg["rg"].to_list() == pytest.approx(plain.rg["rg"][[1, 0]].to_list())
    unchecked = world.rg(
        {name: t.drop("A1", "A2") for name, t in traits.items()}, check_alleles=False
    )
    assert matrix(unchecked.rg_matrix) == pytest.approx(matrix(plain.rg_matrix))


def test_doubtful_alleles_are_left_out_and_counted(world):
    a, b, _ = world.traits(missing=0).values()
    others = ["T"] * 100 + ["C"] * 200 + ["AG"] * 50 + [None] * 10 + ["G"] * 2640
    result = world.rg({"a": a, "b": b.with_columns(A2=pl.Series(others))})
    row = result.rg.row(0, named=True)
    assert (row["n_shared"], row["n_mismatched"], row["n_snps"]) == (3000, 200, 2640)
    assert row["rg"] == pytest.approx(world.rg({"a": a, "b": b[360:]}).rg["rg"][0])
    assert "allele_mismatch" in row["diagnosis"]
    unsigned = [
        (name, n.values["count"]) for name, n in result.notices if n.code == "unsigned_snps"
    ]
    assert unsigned == [("b", 160)]


def test_a_panels_alleles_and_frequencies_settle_signs(tmp_path):
    model = DenseModel.random()
    plain = {"a": model.trait(0), "b": model.trait(1)}
    ambiguous = (model.snps["FREQ"] < 0.3) & (pl.int_range(300, eager=True) % 3 == 0)
    other = pl.Series(np.where(ambiguous, "T", "G"))
    expected = ldscope.rg(plain, scores=model.write(tmp_path / "plain"), terms="base").rg
    munged = {name: recoded(table, ord(name)) for name, table in plain.items()}
    assert ldscope.rg(munged, scores=tmp_path / "plain", terms="base").rg.equals(expected)
    model.snps = model.snps.with_columns(A2=other)
    store, traits = model.write(tmp_path / "store"), {}
    for name, table in plain.items():
        changed = recoded(table.with_columns(A2=other), ord(name))
        frequency = model.snps["FREQ"].zip_with(changed["Z"] == table["Z"], 1 - model.snps["FREQ"])
        traits[name] = changed.with_columns(EAF=frequency)
    result = ldscope.rg(traits, scores=store, terms="base").rg
    assert result["gencov", "n_snps"].row(0) == pytest.approx((expected["gencov"][0], 300))
    traits["b"] = traits["b"].drop("EAF")
    assert ldscope.rg(traits, scores=store, terms="base").rg["n_snps"][0] == 300 - ambiguous.sum()


def test_prevalences_and_all_snps_rescale_all_but_rg(world):
    traits = world.traits()
    plain = world.rg(traits)
    scaled = world.rg(
        traits,
        sample_prevalence={"b": 0.5},
        population_prevalence=[None, 0.01, None],
        all_snps=True,
    )
    roots = np.sqrt([2, 2 * 0.551907, 2])
    factors = np.outer(roots, roots)
    entries = factors[np.triu_indices(3)]
    assert matrix(scaled.sem_S) == pytest.approx(matrix(plain.sem_S) * factors, rel=1e-6)
    assert matrix(scaled.sem_V) == pytest.approx(
        matrix(plain.sem_V) * np.outer(entries, entries), rel=1e-5
    )
    columns = ["rg", "rg_se", "intercept", "gencov_se", "h2_1", "h2_2"]
    ratios = np.divide(scaled.rg[columns].row(0), plain.rg[columns].row(0))
    assert ratios == pytest.approx([1, 1, 1, factors[0, 1], 2, factors[1, 1]], rel=1e-6)
    assert scaled.summary["h2_liability"].is_null().to_list() == [True, False, True]


def test_diagnoses_stand_in_for_missing_numbers(world):
    a = world.traits(missing=0)["a"]
    noise = np.random.default_rng(0).normal(size=len(a))
    flat = np.ones(len(a))
    flat[np.argmax(world.ld)] = 10  # one SNP makes all of h2
    traits = {
        "a": a,
        "negative": a.with_columns(Z=noise * np.sqrt(1 + 20 / (1 + world.ld))),
        "one_hit": a.with_columns(Z=np.sign(noise) * flat * np.sqrt(1 - world.ld / 1e5)),
        "zero": a.with_columns(Z=0.0),
    }
    result = world.rg(traits, against="a")
    negative, one_hit, zero = result.rg.iter_rows(named=True)
    for row in (negative, zero):
        assert (row["rg"], row["rg_se"], row["rg_p"]) == (None, None, None)
        assert row["diagnosis"] == "rg_undefined,short_genome,no_p_values,few_snps"
        assert np.isfinite(row["gencov"])
    assert one_hit["rg_se"] is None
    assert "rg_se_undefined" in one_hit["diagnosis"]
    assert ("a with negative", "rg_undefined") in [
        (name, said.code) for name, said in result.notices
    ]
    assert not result.failures


def test_a_bad_trait_or_pair_loses_only_itself(world):
    a, b, c = world.traits().values()
    good = world.rg({"a": a, "b": b[:1000]})
    result = world.rg({"bare": c.drop("A1", "A2"), "a": a, "b": b[:1000], "c": c[-1000:]})
    assert list(result.failures) == ["bare", "b with c"]
    assert "allele" in result.failures["bare"]
    assert result.rg["diagnosis"].eq("failed").to_list() == [True] * 3 + [False] * 2 + [True]
    assert result.rg.row(3) == pytest.approx(good.rg.row(0))
    assert np.isnan(matrix(result.sem_S)).sum() == 2
    with pytest.raises(ldscope.InputError, match="no SNP whose alleles tell which of them raises"):
        world.rg({"a": a, "b": b.with_columns(A2=pl.lit("T"))})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "d"}, "the traits are a, b, c"),
        ({"intercept": [1, 1]}, "2 values for 3 traits"),
        ({"intercept": -1}, "at least 0"),
        ({"intercept_gencov": [0, 0.1, None]}, "a and b different values"),
        ({"intercept_gencov": 0, "two_step": 30}, "Do not fix"),
        ({"chisq_max": 1e-12}, "too few"),
        ({"two_step": 1e-12}, "raise --two-step"),
        ({"population_prevalence": 5}, "between 0 and 1"),
        ({"population_prevalence": 0.1}, "--sample-prevalence"),
    ],
)
def test_bad_options_are_named(world, options, message):
    with pytest.raises(ldscope.InputError, match=message):
        world.rg(world.traits(), **options)
