"""Fake estimators with known faults must fail, and sound ones pass."""

import numpy as np
import pytest
from scipy.special import ndtr

from validation import marks

REPLICATES, FAMILY = 2_000, 100


def failed_checks(shift=0.0, se=1.0, replicates=REPLICATES, family=FAMILY, seed=0):
    estimates = np.random.default_rng(seed).normal(shift, 1, replicates)
    p = 2 * ndtr(-np.abs(estimates) / se)
    cells = marks.calibration("fake", "x", estimates, np.full(replicates, se), 0, p)
    return {cell.check for cell in cells if not cell.passes(family)}


def test_a_bias_of_a_sixth_of_an_sd_fails():
    assert failed_checks() == set()
    assert failed_checks(shift=1 / 6) == failed_checks(shift=-1 / 6) == {marks.BIAS}


@pytest.mark.parametrize("se", [0.8, 1.3])
def test_wrong_errors_fail(se):
    assert failed_checks(se=se) == {marks.SE_RATIO, marks.FALSE_POSITIVES}


@pytest.mark.parametrize("replicates", [10, 200])
def test_sound_suites_seldom_fail(replicates):
    def suite_fails(number):
        seeds = range(5 * number, 5 * number + 5)
        return any(failed_checks(replicates=replicates, family=15, seed=seed) for seed in seeds)

    assert np.mean([suite_fails(number) for number in range(300)]) < marks.FAMILY_ERROR


def test_the_error_of_the_se_ratio_is_its_spread_even_with_heavy_tails():
    rng = np.random.default_rng(1)
    draws = ((rng.laplace(size=1_000), rng.gamma(9, size=1_000)) for _ in range(400))
    cells = [marks.se_ratio("fake", "x", *draw) for draw in draws]
    spread = np.std([cell.value for cell in cells])
    assert np.mean([cell.error for cell in cells]) == pytest.approx(spread, rel=0.1)


def test_bias_is_against_each_replicates_own_truth():
    rng = np.random.default_rng(2)
    truths = rng.normal(size=100)
    assert not marks.bias("fake", "x", truths + rng.normal(0.01, 0.01, 100), truths).passes(1)


def test_a_missing_replicate_fails():
    values = [*np.linspace(0.01, 1, 99), None]
    assert not any(
        cell.passes(1) for cell in marks.calibration("a", "x", values, values, 0, values)
    )


def test_ranges_and_measurements():
    values = np.linspace(0.4, 0.6, 50)
    assert marks.in_range("a", "x", "share", values, 0.3, 0.7).passes(FAMILY)
    outside = marks.in_range("a", "x", "share", values, high=0.3)
    assert not outside.passes(FAMILY)
    assert not outside.known_limit("attenuated", 0.4, 0.6).passes(FAMILY)
    assert outside.measured().passes(FAMILY)
    assert marks.family_size([outside, outside, outside.measured()]) == 2


@pytest.mark.parametrize("bound", [(0, np.inf), (-np.inf, 1), (1, 0), (np.nan, 1)])
def test_a_known_limit_needs_a_bound(bound):
    with pytest.raises(ValueError, match="finite bound"):
        marks.bias("a", "x", [1, 2], 0).known_limit("attenuated", *bound)
