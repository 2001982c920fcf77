"""Fieller's interval, against a search over the ratios that its test does not reject."""

import numpy as np
import pytest

import ldscope
from ldscope.regression.intervals import NoisyRatio


@pytest.mark.parametrize(
    ("top", "bottom"),
    [(3, 10), (3, 1), (-3, 1), (1.9, 1), (3, -1)],
)
def test_the_ends_are_the_last_ratios_that_the_test_accepts(top, bottom):
    ratios = np.linspace(-50, 50, 100_001)
    accepted = ratios[np.abs(top - ratios * bottom) <= 1.959964 * np.hypot(1, ratios)]
    accepted = accepted[accepted * top > 0] if abs(top) > 1.96 else accepted
    found = NoisyRatio(*np.array([top, bottom, 1, 1, 0], float)).interval()
    np.testing.assert_allclose(np.clip(found, -50, 50), accepted[[0, -1]], atol=1e-3)


@pytest.mark.parametrize("bottom", [0.1, 1, 3, 10])
@pytest.mark.parametrize("ratio", [-0.8, 0, 0.3])
def test_the_interval_holds_its_level_however_weak_the_denominator(ratio, bottom):
    covariance = [[1, -0.6], [-0.6, 1]]
    x = np.random.default_rng(0).multivariate_normal([ratio * bottom, bottom], covariance, 20_000)
    low, high = NoisyRatio(*x.T, *np.array([1, 1, -0.6])).interval()
    assert 0.945 < np.mean((low <= ratio) & (ratio <= high)) < 0.985
    assert ((low >= 0) | (high <= 0)).tolist() == (np.abs(x[:, 0]) > 1.959964).tolist()


@pytest.mark.parametrize("top", [-3, -1.5, 1.5, 3])
@pytest.mark.parametrize("p", [0.001, 0.049, 0.051, 0.9])
def test_the_interval_follows_a_better_test_of_the_numerator(top, p):
    low, high = NoisyRatio(*np.array([top, 10, 1, 1, 0], float)).interval_given(np.array(p), None)
    assert low < top / 10 < high
    assert (low < 0 < high) == (p > 0.05)


def test_every_tested_xi_has_an_interval_that_survives_saving(tmp_path):
    run = ldscope.simulate(people=400, snps=1500, replicates=2, out=tmp_path / "run", threads=1)
    store = ldscope.score(run.panel, tmp_path / "scores", derived="alt", window="20kb", threads=1)
    ldscope.pairs(run.sumstats, scores=store, estimator="chi2", blocks=20, out=tmp_path / "fit")
    rows = ldscope.load_result(tmp_path / "fit").pair_terms.drop_nulls("cov_p")
    low, high, xi, bottom = rows["xi_low", "xi_high", "xi", "xi_denominator"].to_numpy().T
    clear = np.abs(bottom) > 1.959964 * rows["xi_denominator_se"].to_numpy()
    assert 0 < clear.sum() < len(rows)
    assert np.isinf(high - low)[~clear].all() and np.isfinite(high - low).any()
    assert np.isfinite(xi).tolist() == (bottom > 0).tolist()
    assert ((low <= xi) & (xi <= high))[bottom > 0].all()
    assert ((low >= 0) | (high <= 0)).tolist() == (rows["xi_p"] < 0.05).to_list()
