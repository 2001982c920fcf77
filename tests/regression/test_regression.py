import numpy as np
import pytest
from dense_model import refit_without_each_block
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from ldscope.regression.jackknife import Jackknife, equal_edges, run_edges
from ldscope.regression.solve import CollinearError, solve
from ldscope.regression.sums import BlockSums, Rows
from ldscope.regression.tails import log10_p, p_of


def test_ldspec_blocks():
    assert run_edges([13, 7], 5).tolist() == [0, 5, 10, 13, 18, 20]


def test_unequal_jackknife():
    jackknife, replicates = Jackknife(np.array([5, 3, 2])), np.array([1, 0.9, 1.2, 1.05])
    assert jackknife.corrected(replicates) == pytest.approx(0.87, abs=1e-6)
    assert jackknife.se(replicates) ** 2 == pytest.approx(0.034234, abs=1e-6)


@given(st.floats(-30, 30), st.sampled_from([None, 2, 3, 10, 200, 5000]))
def test_tails_equal_scipy(statistic, degrees):
    distribution = stats.norm if degrees is None else stats.t(degrees)
    expected = 2 * distribution.sf(abs(statistic))
    assert p_of(log10_p(statistic, degrees)) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(("statistic", "degrees"), [(1e3, 200), (60, 5000), (1e9, 50)])
def test_a_tail_of_t_that_underflows_keeps_its_logarithm(statistic, degrees):
    density = stats.t(degrees).logpdf
    beyond, _ = integrate.quad(lambda u: np.exp(density(statistic * u) - density(statistic)), 1, 3)
    expected = np.log10(2 * statistic * beyond) + density(statistic) / np.log(10)
    assert expected < -308
    assert log10_p([statistic, 0], degrees) == pytest.approx([expected, 0], abs=1e-6)


@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 12), st.integers(1, 700))
def test_streamed_sums_equal_dense_refits(seed, width, blocks, stretch):
    rng, n = np.random.default_rng(seed), 400
    x = (rng.normal(size=(width, n)) * 10.0 ** rng.integers(-4, 5, (width, 1))).astype(np.float32)
    y, scale, offset = rng.uniform(0.5, 2, (3, n))
    weight = rng.random(n) * (rng.random(n) < 0.8)
    edges = equal_edges(n, blocks)
    sums = BlockSums(
        Rows(*(v.__getitem__ for v in (y, weight, scale)), offset, edges), range(width)
    )
    for start in range(0, n, stretch):
        sums.add(start, x[:, start : start + stretch])
    block = np.repeat(np.arange(blocks), np.diff(edges))
    expected = refit_without_each_block(np.column_stack([*(x * scale), offset]), y, weight, block)
    np.testing.assert_allclose(solve(sums.grams).coefficients, expected, rtol=1e-6)


def solved(*columns):
    ones = np.ones(40)
    y = np.random.default_rng(1).normal(size=40)
    rows = Rows(y.__getitem__, ones.__getitem__, ones.__getitem__, ones, equal_edges(40, 4))
    sums = BlockSums(rows, range(len(columns)))
    sums.add(0, np.array(columns))
    return solve(sums.grams)


def test_empty_fragile_and_collinear_columns():
    a, b, c = np.random.default_rng(0).normal(size=(3, 40))
    first_block = np.arange(40) < 10
    solution = solved(a, 0 * a, b * first_block, c, np.where(np.arange(40) < 30, c, a))
    assert solution.empty.tolist() == [False, True, False, False, False, False]
    assert solution.fragile.tolist() == [False, False, True, True, True, False]
    assert np.isfinite(solution.coefficients).all()
    with pytest.raises(CollinearError) as error:
        solved(a, b, c, (a - 3 * c).astype(np.float32))
    assert error.value.columns == [0, 2, 3]
