import numpy as np
import pytest

from ldscope.regression.solve import solve


def block_sums(z):
    return np.einsum("bri,brj->bij", z, z)


@pytest.mark.parametrize("most_cells", [0, 1_000], ids=["block by block", "at once"])
@pytest.mark.parametrize("last", [None, 0.7])
def test_each_deletion_is_least_squares_on_the_other_blocks(last, most_cells, monkeypatch):
    monkeypatch.setattr("ldscope.regression.solve._MOST_CELLS", most_cells)
    z = np.random.default_rng(0).normal(size=(6, 10, 4))
    found = solve(block_sums(z), last).coefficients
    for row, kept in zip(found, [z, *(np.delete(z, b, 0) for b in range(6))], strict=True):
        x, y = kept.reshape(-1, 4)[:, :3], kept.reshape(-1, 4)[:, 3]
        if last is None:
            expected = np.linalg.lstsq(x, y)[0]
        else:
            expected = [*np.linalg.lstsq(x[:, :2], y - last * x[:, 2])[0], last]
        np.testing.assert_allclose(row, expected, rtol=1e-10)


def test_a_column_within_one_block_is_fragile():
    z = np.random.default_rng(0).normal(size=(6, 10, 4))
    z[1:, :, 0] = 0
    assert solve(block_sums(z)).fragile.tolist() == [True, False, False]
