import numpy as np
import polars as pl
import pytest

from ldscope.simulate import example


@pytest.mark.parametrize(("name", "xi"), [("trait", example.XI), ("control", 0)])
def test_the_truth_and_the_z_scores_match_the_dense_model(tmp_path, read_bed, name, xi):
    bed, trait, control = (tmp_path / file for file in ("cohort.bed", "trait", "control"))
    truth = example.simulate_example(bed, trait, control, seed=1, n_chromosomes=1)
    _, _, bp, calls = read_bed(bed)
    z = pl.read_csv(tmp_path / name, separator="\t")["Z"].to_numpy()
    tau, region = truth.scv / len(bp), bp // (example.REGION_BP + example.GAP_BP)
    h2, whitened = 0, []
    for inside in (region == number for number in np.unique(region)):
        g, distance = calls[inside].astype(float), np.abs(bp[inside, None] - bp[inside])
        positive = g.shape[1] * g @ g.T > np.outer(g.sum(axis=1), g.sum(axis=1))
        common = np.abs(g.mean(axis=1) - 1) <= 0.9
        pairs = (distance > 0) & (distance < 100) & positive & (common[:, None] == common)
        assert pairs.sum(axis=1).max() <= 1  # so the covariance is positive definite
        covariance, r = tau * (np.eye(len(g)) + xi * pairs), np.corrcoef(g)
        h2 += np.vdot(covariance, r)
        variances, axes = np.linalg.eigh(example.N_GWAS * r @ covariance @ r + r)
        wide = variances > 0.01  # the other axes hold little but the file's rounding
        whitened.extend(z[inside] @ axes[:, wide] / np.sqrt(variances[wide]))
    assert truth.n_snps == len(bp)
    assert h2 == pytest.approx(truth.h2 if xi else truth.scv)
    assert np.mean(np.square(whitened)) == pytest.approx(1, abs=4 * np.sqrt(2 / len(whitened)))
