"""The integer kernel at the sizes where a narrow accumulator would overflow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldscope.formats.genotypes.packing import pack_calls
from ldscope.ld.hardcalls import HardCallLD, count_moments
from ldscope.ld.source import TILE


@pytest.mark.parametrize("n_people", [63, 64, 127, 4096, 8193, 70_001, 400_003])
def test_dense_runs_of_homozygotes_are_summed_exactly(n_people):
    rng = np.random.default_rng(n_people)
    half = np.where(np.arange(n_people) < n_people // 2, 2, 0)
    gaps = np.where(np.arange(n_people) % 3, half, -9)
    noise = rng.integers(-1, 3, (2, n_people))
    calls = np.vstack([half, 2 - half, half, gaps, np.roll(half, 7), noise]).astype(np.int8)
    packed, rows, used = pack_calls(calls), np.arange(len(calls)), rng.random(n_people) < 0.99

    moments = count_moments(packed, used)
    source = HardCallLD(packed.__getitem__, rows, used, moments, moments.variance**-0.5)
    squares = np.empty((2, TILE, TILE))
    source.targets(0).with_coskewness(0, squares, np.array([0, 1]))

    x = np.where(calls < 0, np.nan, calls)[:, used]
    x = np.nan_to_num(x - np.nanmean(x, axis=1, keepdims=True))
    x /= x.std(axis=1, keepdims=True)
    r, v = squares[:, : len(x), : len(x)]
    np.testing.assert_allclose(r, x @ x.T / used.sum(), atol=1e-11)
    targets, partners = np.triu_indices(len(x), 1)
    one_by_one = source.pair_correlations(0, targets, partners)
    np.testing.assert_allclose(one_by_one, (x @ x.T)[targets, partners] / used.sum(), atol=1e-11)
    np.testing.assert_allclose(v, x @ (x**2).T / used.sum(), atol=1e-11)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(4, 12), st.sampled_from([0, 0.2]))
def test_single_pairs_have_the_sign_of_the_exact_covariance(seed, n_people, missing_rate):
    rng, n_snps, size = np.random.default_rng(seed), 30, 8
    calls = rng.integers(3, size=(n_snps, n_people), dtype=np.int8)
    calls[rng.random(calls.shape) < missing_rate] = -1
    packed, used = pack_calls(calls), np.ones(n_people, bool)
    moments, scale = count_moments(packed, used), rng.choice([-1.0, 1.0], n_snps)
    source = HardCallLD(packed.__getitem__, np.arange(n_snps), used, moments, scale, size)

    called = calls >= 0
    centred = called * (called.sum(1)[:, None] * calls - (calls * called).sum(1)[:, None])
    expected = np.sign(centred @ centred.T) * np.outer(scale, scale)
    targets, partners = np.triu_indices(n_snps, 1)
    for tile in range(-(-(n_snps - 1) // size)):
        own = targets // size == tile
        found = source.pair_correlations(tile, targets[own], partners[own])
        np.testing.assert_array_equal(np.sign(found), expected[targets[own], partners[own]])
