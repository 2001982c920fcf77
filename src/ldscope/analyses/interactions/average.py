"""Average over windows (Eqs. 32 and 33 of the i-LDSC paper), and test them together.

All windows share their SNPs, weights W and other regressors. Window l has the quasi-likelihood

    L_l = exp( -Q_l / (2 phi) ),    Q_l = sum_j W_j (chi2_j - fitted_j)^2

Adding a window's scores lowers Q by theta' A theta, where A is their weighted sum of squares once
the other regressors are projected out. Independent SNPs would give Var(theta) = phi / A, with phi
the residual variance. SNPs in LD are dependent, so phi is instead the value that fits the
jackknife's variance V: the mean of tr(A V) over all windows' scores (Rao and Scott 1981). Without
interactions, 2 log L then rises by about a chi-square with one degree of freedom a score.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import DEPENDENT
from ldscope.regression.tails import FAR_TAIL, log10_p, upper_log10_p

_DRAWS = 4096


@dataclass(frozen=True)
class Evidence:
    """What one window adds to the fit."""

    gain: NDArray[np.float64]  # the fall in Q, for each replicate
    dispersion: float  # tr(A V)
    inverse: NDArray[np.float64]  # of A

    @classmethod
    def of(cls, grams: NDArray, theta: NDArray, jackknife: Jackknife) -> "Evidence":
        """`grams` are the blocks' X'WX, with the columns of `theta` (replicates, scores) last."""
        total, k = grams.sum(axis=0), theta.shape[1]
        if not k:
            return cls(np.zeros(len(theta)), 0.0, np.zeros((0, 0)))
        norms = np.sqrt(np.diag(total))
        norms[norms == 0] = 1
        sums = np.concatenate([total[None], total - grams]) / np.outer(norms, norms)
        # The ridge stands in for a column that is empty, or is so without some block.
        others = sums[:, :-k, :-k] + DEPENDENT / 100 * np.eye(len(total) - k)
        a = sums[:, -k:, -k:] - sums[:, -k:, :-k] @ np.linalg.solve(others, sums[:, :-k, -k:])
        theta = theta * norms[-k:]
        values, vectors = np.linalg.eigh(a[0])
        dispersion = values @ jackknife.se(theta @ vectors) ** 2
        inverse = np.linalg.inv(a[0]) / np.outer(norms[-k:], norms[-k:])
        return cls(np.einsum("ri,rij,rj->r", theta, a, theta), float(dispersion), inverse)


def window_weights(windows: Sequence[Evidence]) -> NDArray[np.float64]:
    """L_l over the sum of L, as (replicates, windows). Every replicate has the full data's phi."""
    phi = sum(w.dispersion for w in windows) / max(sum(len(w.inverse) for w in windows), 1)
    gains = np.column_stack([w.gain for w in windows])
    if any(fitted := [len(w.inverse) > 0 for w in windows]):
        gains = np.where(fitted, gains, -np.inf)  # an empty score is no model of its own
    likelihoods = np.exp((gains - gains.max(axis=1, keepdims=True)) / (2 * phi if phi > 0 else 1))
    return likelihoods / likelihoods.sum(axis=1, keepdims=True)


def any_window_log10_p(
    replicates: NDArray, allowance: NDArray, jackknife: Jackknife, side: int = 0
) -> float:
    """log10 P(max S_l >= the largest seen), with the jackknife's correlations.

    S is |Z|, or for a one-sided test Z times its `side`, 1 or -1. P is the sum over l of
    P(S_l >= t) E[1 / #{k: S_k >= t} | Z_l >= t] (Owen et al. 2019). Fixed draws give the
    expectations, so the relative error is about 1% however small P is.
    """
    se = jackknife.se(replicates)
    if not (se > 0).any():
        return np.nan
    z = replicates[:, se > 0] / se[se > 0]
    seen = (replicates[0] / np.hypot(se, allowance))[se > 0]
    largest = float((side * seen if side else np.abs(seen)).max())
    log = float((upper_log10_p if side else log10_p)(largest, jackknife.degrees))
    if not (p := 10**log) >= FAR_TAIL:
        return log + float(np.log10(z.shape[1]))
    correlations = np.array([jackknife.se(z + z[:, [k]]) ** 2 / 2 - 1 for k in range(z.shape[1])])
    noise = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(correlations)), correlations, _DRAWS, check_valid="ignore", method="eigh"
    )
    quantile = NormalDist().inv_cdf
    upper = min(p, np.nextafter(1, 0)) if side else p / 2
    largest = -quantile(upper)  # the normal's point with the same P
    tail = -np.array([quantile(upper * (i + 0.5) / _DRAWS) for i in range(_DRAWS)])
    tests = 0.0
    for own, row in zip(noise.T, correlations, strict=True):
        drawn = noise + np.outer(tail - own, row)
        beyond = (drawn if side else np.abs(drawn)) >= largest
        tests += np.mean(1 / np.maximum(beyond.sum(axis=1), 1))
    return min(0.0, log + float(np.log10(tests)))
