"""The test against shifted copies, on independent rows whose null distribution is known."""

import numpy as np
import pytest
from scipy import stats

from ldscope.regression import shifts
from ldscope.regression.jackknife import equal_edges
from ldscope.regression.shifts import Footprints, ShiftedCopies
from ldscope.regression.solve import solve, with_last
from ldscope.regression.sums import BlockSums, Rows

ROWS, BLOCKS = 20_000, 100
ONES = np.ones(ROWS)
LD = 1 + np.arange(ROWS) % 3.0


def grams_of(y, x):
    rows = Rows(y.__getitem__, ONES.__getitem__, ONES.__getitem__, ONES, equal_edges(ROWS, BLOCKS))
    sums = BlockSums(rows, range(len(x)))
    sums.add(0, x)
    return rows, sums.grams


def tails(y, inside):
    """P of the upper and lower tail, for a term beside the all-SNP score."""
    rows, grams = grams_of(y, np.array([LD, inside]))
    extents = np.abs(grams[:, 1, :1])
    footprints = Footprints.of(grams[:, :-1, :-1], 1, np.eye(3)[:, 1:2], np.array([1]), extents)
    copies = ShiftedCopies(rows, LD, BLOCKS)
    taus = solve(grams).coefficients[:, 1:2]
    return 10 ** copies.log10_tails(taus[0], footprints.residuals(taus), footprints)[:, 0]


@pytest.mark.parametrize("share", [0.02, 0.1, 0.9, 0.98])
def test_one_locus_has_the_p_of_its_own_skewed_distribution(share, monkeypatch):
    monkeypatch.setattr(shifts, "WINDOW_OVER_TERM", 1)  # these rows have no LD for a window to cut
    y, inside = np.random.default_rng(1).chisquare(1, ROWS), np.arange(ROWS) // 12 == 420
    means = np.random.default_rng(4).chisquare(1, (50_000, 12)) @ LD[inside] / LD[inside].sum()
    y[inside] = np.quantile(means, share)
    upper, lower = tails(y, inside * LD)
    assert upper + lower == pytest.approx(1, abs=0.01)
    assert min(upper, lower) == pytest.approx(min(share, 1 - share), rel=0.45)


def test_a_scattered_term_has_about_the_p_of_least_squares():
    rng = np.random.default_rng(2)
    inside = rng.random(ROWS) < 0.1
    for effect in (0.03, 0.08, 0.15):
        y = rng.normal(size=ROWS) + effect * inside
        z = stats.ttest_ind(y[inside], y[~inside]).statistic
        assert stats.norm.isf(tails(y, inside)[0]) == pytest.approx(z, rel=0.2, abs=0.1)


def test_a_term_within_one_block_leaves_the_other_estimates_residuals_alone():
    """Its faint score elsewhere makes its delete value wild."""
    rng = np.random.default_rng(5)
    y, locus = rng.chisquare(1, ROWS), (np.arange(ROWS) // 50 == 21) + 1e-4 * rng.random(ROWS)
    _, grams = grams_of(y, np.array([LD, locus]))
    replicates, x = solve(grams).coefficients, np.column_stack([LD, locus, ONES])
    by_row = np.linalg.pinv(x) * (y - x @ replicates[0])
    expected = by_row.reshape(3, BLOCKS, -1).sum(axis=2).T
    moves = replicates[0] - replicates[1:]
    assert np.abs(moves[:, 1]).max() > 100 * np.abs(expected[:, 1]).max()
    found = moves - shifts.overshoots(grams[:, :-1, :-1], replicates)
    assert found == pytest.approx(expected, abs=1e-6)


def test_moving_the_intercept_is_fitting_with_it_fixed():
    rng = np.random.default_rng(3)
    y, x = rng.normal(size=ROWS), rng.random((2, ROWS))
    _, grams = grams_of(y, x)
    moved = with_last(solve(grams), grams[:, :-1, :-1].sum(axis=0), np.full(BLOCKS + 1, 0.4))
    assert moved.coefficients[0] == pytest.approx([*np.linalg.lstsq(x.T, y - 0.4)[0], 0.4])
