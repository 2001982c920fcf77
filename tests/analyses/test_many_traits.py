"""Sharing a pass, a thread or a batch of rows changes no result."""

import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel

import ldscope
from ldscope.engine.pair_scale import pair_scales
from ldscope.engine.scores import ScoreSet


@pytest.mark.parametrize("threads", [1, 3])
def test_traits_with_their_own_n_and_missing_snps_equal_each_alone(tmp_path, threads):
    model = DenseModel.random()
    store = model.write(tmp_path / "store", 100)
    traits = {
        f"trait{seed}": model.trait(seed, missing).with_columns(N=pl.col("N") * factor)
        for seed, (missing, factor) in enumerate([(0, 1), (0.1, 7), (0.3, 0.5)])
    }
    together = ldscope.pairs(traits, scores=store, threads=threads)
    alone = [ldscope.pairs({name: t}, scores=store, threads=1) for name, t in traits.items()]
    assert together.summary["n_snps"].n_unique() == 3
    for name, table in together.tables.items():
        assert table.equals(pl.concat(result.tables[name] for result in alone)), name
    assert together.delete_values.equals(pl.concat(result.delete_values for result in alone))


@pytest.mark.parametrize("replicates", [3, 128, 201])
@pytest.mark.parametrize("shard_size", [37, 1000])
def test_xis_denominator_equals_the_dense_sum(tmp_path, replicates, shard_size):
    model = DenseModel.random(alpha=-0.4)
    scores = ScoreSet(model.write(tmp_path / "store", shard_size))
    tau = [1, -0.5, 0.6] + 0.1 * np.random.default_rng(0).normal(size=(replicates, 3))
    s = np.sqrt(np.maximum(tau @ model.a.T * model.w, 0))
    expected = np.array([((s @ graph) * s).sum(1) for graph in model.pairs.values()]).T
    np.testing.assert_allclose(pair_scales(scores, [tau], 2)[0], expected, rtol=1e-6)
    tau[:, 1] -= 1  # so that many variances are negative
    roots = (np.sqrt(np.maximum(sign * tau @ model.a.T * model.w, 0)) for sign in (1, -1))
    up, down = (np.array([((s @ g) * s).sum(1) for g in model.pairs.values()]).T for s in roots)
    assert down.any()
    found = pair_scales(scores, [tau], 2, signed=True)[0]
    np.testing.assert_allclose(found, up - down, atol=1e-6 * up.max())
