"""Random-effects pooling (DerSimonian and Laird 1986), and marks for multiple testing."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.regression.tails import FAR_TAIL, log10_p, p_of
from ldscope.thresholds import LEVEL

_ROUNDING = 1e-12  # an error this small, relative to its estimate, is that of a constant


@dataclass(frozen=True)
class Pooled:
    """A value for each column of a (traits, columns) array. NaN where too few traits inform it."""

    estimate: Floats
    se: Floats
    n_traits: NDArray[np.int64]
    between_variance: Floats
    q: Floats
    excess_variance: Floats
    shares: Floats  # (traits, columns): each trait's weight, 0 if it is left out

    def log10_p(self, degrees: int | None) -> Floats:
        """The two-sided test of the estimate against 0."""
        return log10_p(self.estimate / self.se, degrees)

    @property
    def q_log10_p(self) -> Floats:
        """The test of Cochran's Q. With a = (t - 1) / 2 and x = Q / 2, a tail that underflows is

        P = x^a exp(-x) U(1, 1 + a, x) / Gamma(a)
        """
        from scipy.special import gammaincc, gammaln, hyperu

        a, x = (self.n_traits - 1) / 2, self.q / 2
        p = gammaincc(a, x)
        log_p, far = np.log(p.clip(FAR_TAIL)), p < FAR_TAIL
        a, x = a[far], x[far]
        log_p[far] = a * np.log(x) - x + np.log(hyperu(1, 1 + a, x)) - gammaln(a)
        return log_p / np.log(10)


def p_columns(name: str, log10: Floats) -> dict[str, Floats]:
    """The columns of a quantity's P value and its logarithm, which is blank if it is infinite."""
    return {f"{name}_p": p_of(log10), f"{name}_log10p": np.where(np.isinf(log10), np.nan, log10)}


def informative(x: Floats, se: Floats) -> Mask:
    """False for a blank, and for a value that holds by definition, such as base's enrichment."""
    return np.isfinite(x) & np.isfinite(se) & (se > _ROUNDING * np.abs(x))


@np.errstate(divide="ignore", invalid="ignore")  # columns with under two traits
def pool(x: Floats, se: Floats, noise: Floats | None = None) -> Pooled:
    """Pool each column over its t informative traits. With w = 1 / se^2,

        Q = sum w (x - weighted mean)^2
        T = max(0, (Q - (t - 1)) / (sum w - sum w^2 / sum w))

    The estimate is the mean with weights 1 / (se^2 + T), and its variance is 1 over their sum.
    The relative excess variance is [var(x) - mean(se^2) (t - 1) / t] / mean(se^2), where var
    divides by t and nothing is weighted.

    A skewed estimate moves with its own error, so those weights would bias the mean. Given each
    trait's `noise`, the se^2 in its weight is instead that times the column's mean of se^2 / noise.
    """
    used = informative(x, se)
    t = used.sum(axis=0)
    x, variance = np.where(used, x, 0), np.where(used, se**2, 0)
    w = np.where(used, 1 / variance, 0)
    total = w.sum(axis=0)
    q = (w * (x - (w * x).sum(axis=0) / total) ** 2).sum(axis=0)
    between = np.where(t > 1, np.maximum(0, (q - (t - 1)) / (total - (w**2).sum(0) / total)), 0)
    expected = variance if noise is None else noise * (variance / noise).sum(axis=0) / t
    weights = np.where(used, 1 / (expected + between), 0)
    shares = np.where(used, weights / weights.sum(axis=0), 0)
    spread = (used * (x - x.sum(axis=0) / t) ** 2).sum(axis=0) / t
    excess = spread / (variance.sum(axis=0) / t) - (t - 1) / t
    return Pooled(
        estimate=np.where(t > 0, (shares * x).sum(axis=0), np.nan),
        se=np.where(t > 0, np.sqrt((shares**2 * (variance + between)).sum(axis=0)), np.nan),
        n_traits=t,
        between_variance=np.where(t > 1, between, np.nan),
        q=np.where(t > 1, q, np.nan),
        excess_variance=np.where(t > 1, excess, np.nan),
        shares=shares,
    )


def marks(p: str, prefix: str = "", family: tuple[str, ...] = ()) -> list[pl.Expr]:
    """Bonferroni's rule: the tests made in each `family` of rows, and whether P < 0.05 / tests."""
    values = pl.col(p).fill_nan(None)
    tests = values.count().over(family) if family else values.count()
    return [
        tests.cast(pl.Int64).alias(f"{prefix}tests"),
        (values < LEVEL / tests).alias(f"{prefix}significant"),
    ]
