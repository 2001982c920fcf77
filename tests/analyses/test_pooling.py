"""Expected values are metafor 3.8's, from `rma(x, sei = se, method = "DL")` on the same numbers."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldscope import InputError
from ldscope.analyses.meta.classes import pair_classes
from ldscope.analyses.meta.comparisons import compared_terms, enrichment_terms
from ldscope.analyses.meta.pooling import marks, pool
from ldscope.analyses.meta.traits import dependent_traits
from ldscope.model.terms import PairTerm


def seeded():
    rng = np.random.default_rng(5)
    se = rng.uniform(0.02, 0.3, 29)
    return rng.normal(-0.2, np.hypot(se, 0.1)), se


def pooled(x, se):
    result = pool(np.array(x, float)[:, None], np.array(se, float)[:, None])
    tests = [10 ** result.log10_p(None), result.between_variance, result.q, 10**result.q_log10_p]
    return [values[0] for values in (result.estimate, result.se, *tests, result.excess_variance)]


def test_tiny_p_values_keep_their_logarithms():
    """The chi-square tail is exp(-Q / 2) on 2 degrees, and (1 + Q / 2) times that on 4."""
    x = np.array([[-100, 0, 100, np.nan, np.nan], [-100, 0, 0, 0, 100], [20, 20, 20, 20, np.nan]]).T
    result = pool(x, np.ones_like(x))
    expected = np.array([-10_000, -10_000 + np.log(10_001), 0]) / np.log(10)
    np.testing.assert_allclose(result.q_log10_p, expected, rtol=1e-12)
    assert result.log10_p(None)[2] == pytest.approx(-349.136, abs=1e-3)  # z = 40, by Mills's ratio


@pytest.mark.parametrize(
    ("inputs", "expected"),  # b, se, pval, tau2, QE, QEp
    [
        (
            ([-0.4, -0.1, -0.25], [0.1, 0.05, 0.2]),
            [-0.2363954392, 0.1147638526, 0.03941361832, 0.02696428571, 7.392857143, 0.02481198264],
        ),
        (
            ([0.11, 0.09, 0.1, 0.12], [0.05, 0.04, 0.06, 0.1]),
            [0.09982178218, 0.02669964957, 0.0001849797506, 0, 0.1424554455, 0.9862958278],
        ),
        (
            seeded(),
            [-0.2431424616, 0.0263527293, 2.7971796e-20, 0.005844369837, 53.82027616, 0.0023509095],
        ),
    ],
)
def test_pooling_equals_metafor(inputs, expected):
    np.testing.assert_allclose(pooled(*inputs)[:6], expected, rtol=1e-8)


def test_excess_variance_by_hand():
    # The deviations from -0.25 are 0.15, 0.15 and 0, and the squared errors sum to 0.0525.
    expected = (0.045 / 3 - 2 * 0.0525 / 9) / (0.0525 / 3)
    assert pooled([-0.4, -0.1, -0.25], [0.1, 0.05, 0.2])[6] == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([1e-12, 1.0, 1e6]))
def test_units_order_and_blanks_change_nothing(seed, count, unit):
    rng = np.random.default_rng(seed)
    x, se = rng.normal(size=count), rng.uniform(0.1, 2, count)
    padded = np.append(x, [np.nan, 3, 1]) * unit, np.append(se, [1, np.nan, 0]) * unit
    order = rng.permutation(count + 3)
    expected = np.array(pooled(x, se)) * [unit, unit, 1, unit**2, 1, 1, 1]
    np.testing.assert_allclose(pooled(padded[0][order], padded[1][order]), expected, rtol=1e-8)


def test_one_trait_is_itself_and_none_is_blank():
    np.testing.assert_allclose(pooled([2], [0.5])[:2], [2, 0.5])
    assert np.isnan(pooled([2], [0.5])[3:]).all()
    assert np.isnan(pooled([np.nan], [np.nan])).all()


def test_marks_count_only_the_tests_made():
    table = pl.DataFrame({"p": [0.02, 0.03, None, None]}).with_columns(marks("p"))
    assert table["tests"].to_list() == [2] * 4
    assert table["significant"].to_list() == [True, False, None, None]


def test_the_stronger_of_two_correlated_traits_stays():
    rows = [("a", "b", -0.4), ("b", "c", 0.9), ("a", "c", 0.3)]
    rows += [("d", "a", None), ("d", "b", 0.0), ("d", "c", 0.0)]
    rg = pl.DataFrame(rows, ["trait1", "trait2", "rg"], orient="row")
    strength = {"d": 1, "c": 5, "b": 8, "a": 9}
    expected = {"b": "rg with a is -0.40", "d": "rg with a is blank"}
    assert dependent_traits(strength, rg, 0.1) == expected
    assert set(dependent_traits(strength, rg, 0.2)) == {"c", "d"}
    with pytest.raises(InputError, match="no row for b with a"):
        dependent_traits(strength, rg[1:], 0.1)


def test_the_published_model_has_the_papers_classes_and_comparisons():
    stems = ["proxy_0_100", "proxy_100_1000", "proxy_1000_10000"]
    stems += ["gene", "exon", "exonic_gene", "protein_domain", "cS2G_promoter"]
    stems += [f"f{i}_proxy_0_{upper}" for upper, n in ((100, 7), (1000, 19)) for i in range(n)]
    terms = [
        PairTerm.from_ldspec(f"pAN:{stem}_ld_{sign}_maf_{maf}_block")
        for stem in stems
        for sign in ("p0_p100", "n100_p0")
        for maf in ("common", "lf")
    ]
    assert [len(strata) for strata in pair_classes(terms).values()] == [4] * 34
    kinds = [kind for kind, _, _ in compared_terms(terms)]
    assert [kinds.count(kind) for kind in ("maf", "ld_sign", "distance")] == [68, 68, 4 * (2 + 7)]
    partners = enrichment_terms(terms, ["AN:f3_common", "AN:f3_lf"])
    assert partners["pAN:f3_proxy_0_100_ld_n100_p0_maf_lf_block"] == "AN:f3_lf"
