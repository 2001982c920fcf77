import numpy as np
import polars as pl
import pytest
from interaction_study import study
from scipy import stats

import ldscope
from ldscope import InputError


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return study(tmp_path_factory.getbasetemp())


def total_variances(x, se):
    """DerSimonian and Laird's, for two traits."""
    return se**2 + max(0, ((x[0] - x[1]) ** 2 - (se**2).sum()) / 2)


def test_every_column_and_the_average_are_pooled(data, tmp_path):
    fit = ldscope.interactions(data.traits(0), scores=data.scores, blocks=20, out=tmp_path)
    pooled = ldscope.meta(tmp_path).interactions
    assert pooled["window"].to_list() == ["5", "10", "25", "50", "average"]
    last = pooled.row(-1, named=True)
    for name in ("theta", "tagged", "change", "h2_additive", "h2_total", "h2_ldsc"):
        scale = 1 if name.startswith("h2") else fit.summary["h2"].to_numpy()
        x, se = (
            fit.interactions[n].to_numpy().reshape(2, 5).T / scale for n in (name, f"{name}_se")
        )
        variances = np.array(list(map(total_variances, x, se)))
        shares = 1 / variances / (1 / variances).sum(axis=1, keepdims=True)
        shares[4] = shares[:4].mean(axis=0)
        expected = (shares * x).sum(axis=1), np.sqrt((shares**2 * variances).sum(axis=1))
        np.testing.assert_allclose([pooled[name], pooled[f"{name}_se"]], expected, 1e-4)
    assert last["theta_p"] == pytest.approx(min(1, 4 * pooled["theta_p"][:4].min()), rel=1e-12)


@pytest.mark.parametrize("original", [False, True])
@pytest.mark.parametrize("z", [-4, 2.1, 2.4, 2.6])
def test_pooled_theta_has_a_fits_sides_and_the_interval_of_its_test(data, z, original):
    fit = ldscope.interactions(data.traits(0), scores=data.scores, blocks=20, original=original)
    fit.tables["summary"] = fit.summary.with_columns(h2=0.5)
    theta = pl.when(window="5").then(z).otherwise(0.1) / 2**0.5
    fit.tables["interactions"] = fit.interactions.with_columns(theta=theta, theta_se=1.0)
    pooled = ldscope.meta(fit)
    first, last = (pooled.interactions.row(i, named=True) for i in (0, -1))
    p = 2 * stats.norm.sf(abs(z)) if original else stats.norm.sf(z)
    assert first["theta_p"] == pytest.approx(p)
    assert first["misfit_p"] == pytest.approx(stats.norm.cdf(z))
    assert (last["theta_p"] < 0.05) == (4 * p < 0.05)
    assert (last["theta_low"] > 0 or last["theta_high"] < 0) == (4 * p < 0.05)
    assert ("negative_theta" in [said.code for _, said in pooled.notices]) == (z < 0)


def test_joint_fits_are_pooled(data):
    fit = ldscope.fit(data.traits(0), scores=data.scores, blocks=20, ld="in-sample")
    pooled = ldscope.meta(fit)
    x, se = fit.interactions.select("theta", "theta_se").to_numpy().T / fit.summary["h2"].to_numpy()
    expected = np.average(x, weights=1 / total_variances(x, se))
    assert pooled.interactions["theta"].item() == pytest.approx(expected)
    assert len(pooled.pair_terms) == 12


@pytest.mark.parametrize(
    ("options", "cause"), [({"unadjusted": True}, "adjusted, unadjusted"), ({"alpha": 0}, "alpha")]
)
def test_different_tests_are_refused(data, options, cause):
    a, b = ({name: trait} for name, trait in data.traits(0).items())
    shared = {"scores": data.scores, "blocks": 20, "terms": "base"}
    fits = [ldscope.interactions(a, **shared), ldscope.interactions(b, **shared, **options)]
    with pytest.raises(InputError, match=cause):
        ldscope.meta(fits)


def test_theta_is_not_pooled_over_different_alphas(data):
    fit = ldscope.interactions(data.traits(0), scores=data.scores, blocks=20)
    fit.tables["summary"] = fit.summary.with_columns(alpha_fitted=np.array([-1, -0.4]))
    pooled = ldscope.meta(fit).interactions
    assert (pooled["theta"].count(), pooled["tagged"].count()) == (0, 5)
