"""Twelve SNPs whose answers come from ldsc's own routines."""

import numpy as np
import polars as pl
import pytest

import ldscope

LD = np.array([5, 10, 20, 40, 8, 16, 32, 64, 3, 12, 24, 48.0])
Z = np.array([1, -1.5, 2, -2.5, 0.5, 2, -1, 6, 1.2, -1, 2.2, 3])
SNPS = pl.DataFrame({"CHR": 1, "SNP": [f"rs{i}" for i in range(12)], "BP": range(1, 13)})
TRAIT = SNPS.select("SNP", Z=Z, N=np.tile([1000.0, 2000.0], 6))


def h2_and_intercept(folder, scores, **options):
    for name, columns in (("ld", scores), ("w", {"L2": LD / 2})):
        SNPS.with_columns(**columns).write_csv(folder / f"{name}.l2.ldscore", separator="\t")
    (folder / "ld.l2.M_5_50").write_text(" ".join(["10000", "0"][: len(scores)]))
    files = {"scores": folder / "ld", "weights": folder / "w"}
    summary = ldscope.h2(TRAIT, **files, blocks=3, original=True, **options).summary
    return summary.select("h2", "intercept", "h2_se", "intercept_se").row(0)


def test_two_step(tmp_path):
    expected = (0.731044, 0.920412, 0.327394, 0.486427)
    assert h2_and_intercept(tmp_path, {"L2": LD}, two_step=30) == pytest.approx(expected, abs=1e-6)


def test_one_fit_with_the_starting_weights(tmp_path):
    """An empty second score brings in the rules for several, and changes nothing else."""
    found = h2_and_intercept(tmp_path, {"oneL2": LD, "noneL2": 0 * LD})
    assert found == pytest.approx((0.735225, 0.888264, 0.365852, 0.640127), abs=1e-6)


@pytest.mark.parametrize(
    ("intercept", "expected"),
    [(None, (0.754995, 0.870365, 0.363405, 0.642043)), (1, (0.693106, 1, 0.022980, None))],
)
def test_reweighting_with_a_free_or_fixed_intercept(tmp_path, intercept, expected):
    found = h2_and_intercept(tmp_path, {"L2": LD}, two_step=0, intercept=intercept)
    assert found == pytest.approx(expected, abs=1e-6)
