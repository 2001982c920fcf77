"""P values, kept as logarithms so that none is 0."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ldscope.arrays import Floats

_ERFC_REACH = 37  # beyond this many standard errors, erfc underflows
FAR_TAIL = 1e-300  # a smaller P is known by its logarithm alone


def log10_p(statistic: ArrayLike, degrees: int | Floats | None = None) -> Floats:
    """log10 P(|T| >= |statistic|) for Student's t, or for a standard normal without `degrees`.

    With 0 degrees of freedom there is no test, and the result is NaN.

    The normal's is erfc, and far out its asymptotic series (DLMF 7.12.1): importing SciPy for it
    makes a plain `h2` 1.2 times as slow.

    >>> log10_p([1.959964, 40]).round(3).tolist()
    [-1.301, -349.136]
    """
    size = np.abs(np.asarray(statistic, np.float64))
    with np.errstate(divide="ignore", invalid="ignore"):
        if degrees is not None and not np.isnan(size).all():
            return _log_t_tails(size, degrees) / math.log(10)
        far = np.maximum(size, _ERFC_REACH)
        series = np.polyval([105, -15, 3, -1, 1], far**-2) * math.sqrt(2 / math.pi) / far
        near = np.vectorize(math.erfc, [np.float64])(size / math.sqrt(2))
        return np.where(size > _ERFC_REACH, np.log(series) - far**2 / 2, np.log(near)) / math.log(
            10
        )


def _log_t_tails(size: Floats, degrees: int | Floats) -> Floats:
    """P is I_x(a, 1/2), for a = degrees / 2 and x = degrees / (degrees + t^2).

    Where that underflows, its logarithm comes from the hypergeometric form (DLMF 8.17.8).
    """
    from scipy.special import betaln, hyp2f1, stdtr

    p, a, x = 2 * stdtr(degrees, -size), degrees / 2, degrees / (degrees + size**2)
    x = np.where(p < FAR_TAIL, x, 0)
    far = a * np.log(x) + np.log(np.sqrt(1 - x) * hyp2f1(a + 0.5, 1, a + 1, x) / a) - betaln(a, 0.5)
    return np.where(p < FAR_TAIL, far, np.log(p))


def upper_log10_p(statistic: ArrayLike, degrees: int | Floats | None = None) -> Floats:
    """log10 P(T >= statistic): the one-sided test."""
    half = log10_p(statistic, degrees) - math.log10(2)
    return np.where(np.less(statistic, 0), np.log1p(-(10**half)) / math.log(10), half)


def critical(upper: float, degrees: int | None = None) -> float:
    """The statistic whose upper tail is this. It is NaN with 0 degrees of freedom.

    >>> round(critical(0.025), 2), round(critical(0.025, 7), 2)
    (1.96, 2.36)
    """
    if degrees is None:
        return -NormalDist().inv_cdf(upper)
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, upper))


def p_of(log10: ArrayLike) -> Floats:
    """P from its logarithm, and at least the smallest normal float."""
    return np.maximum(10 ** np.asarray(log10, np.float64), np.finfo(np.float64).tiny)
