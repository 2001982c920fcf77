"""The weights of each program's regression.

**LDSC** (Bulik-Sullivan et al. 2015). With l the sum of a SNP's scores, L = max(l, 1), w its LD
score over regression SNPs and M the sum of the terms' sizes, z1 z2 weighs

    W = 1 / [(|A1 A2| + C^2) max(w, 1)]
    A_t = a_t + clip(h2_t, 0, 1) N_t L / M,    C = a + clip(gencov, -1, 1) sqrt(N1 N2) L / M

For a trait with itself A1 = A2 = C, and W is 1 / [A^2 max(w, 1)] but for a constant.

**LDSPEC** (Zhang et al. 2023). With l the all-SNP score, at least 0.1, and M the number of
regression SNPs, a chi-square weighs

    W = 1 / (l [(N l / M + 1)^2 + (N l / M + r_ii)^2])
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats, Response
from ldscope.errors import InputError
from ldscope.model.terms import BASE

Weights = Callable[[slice], Floats]  # of a stretch of rows, and 0 for a row that is not used


class Expected(NamedTuple):
    """The model behind LDSC's weights. A slope is an h2 or a genetic covariance, over M."""

    slope1: float
    intercept1: float
    slope2: float
    intercept2: float
    slope: float
    intercept: float
    mean_n: float = 0.0
    """If given, l sqrt(N1 N2) / mean_n stands for l, as in ldsc's first of two steps."""
    ld_margin: float = 0.0
    weight_margin: float = 0.0
    """Added to L and to max(w, 1), so that a small panel's noise hardly moves the weights."""

    @classmethod
    def of(cls, response: Response, m: float, total: float, intercept: float) -> "Expected":
        """The model with this h2 or genetic covariance."""

        def of_trait(h2: float, intercept: float) -> tuple[float, float]:
            # An intercept of exactly 0, as when every Z is 0, would give infinite weights.
            return float(min(max(h2, 0), 1) / m), float(intercept or 1)

        if response.heritabilities is None:
            own = of_trait(total, intercept)
            return cls(*own, *own, *own)
        first, second = (of_trait(h2.total, h2.intercept) for h2 in response.heritabilities)
        return cls(*first, *second, float(min(max(total, -1), 1) / m), float(intercept))

    @classmethod
    def starting(cls, response: Response, m: float, means: Floats) -> "Expected":
        """The model that explains the mean of z1 z2. `means` are as `Response.means` gives them."""
        if response.pilot:
            return cls.of(response, m, response.pilot.total, response.pilot.intercept)
        intercept = float(response.is_square) if response.intercept is None else response.intercept
        slope = (means[0] - intercept) / means[1] if means[1] else 0.0
        return cls.of(response, m, slope * m, intercept)


def ldsc_weights(response: Response, ld: Floats, weight_ld: Floats, model: Expected) -> Weights:
    def weight(rows: slice) -> Floats:
        n = response.n(rows)
        precision = response.used[rows] / (np.maximum(weight_ld[rows], 1) + model.weight_margin)
        own = ld[rows] * (n / model.mean_n) if model.mean_n else ld[rows]
        own = np.maximum(own, 1) + model.ld_margin
        if response.is_square:
            return chi2_weights(own, n, model.slope, model.intercept, precision)
        first = model.intercept1 + model.slope1 * own * response.first.n[rows]
        second = model.intercept2 + model.slope2 * own * response.second.n[rows]
        cross = model.intercept + model.slope * own * n
        return precision / (np.abs(first * second) + cross * cross)

    return weight


def chi2_weights(
    ld: Floats, n: NDArray, slope: Floats | float, intercept: float, precision: Floats
) -> Floats:
    """LDSC's W for one trait, given 1 / max(w, 1). `ld` and `slope` may have a row a model."""
    expected = np.maximum(ld, 1)
    expected *= n
    expected *= slope
    expected += intercept or 1
    expected *= expected
    return np.divide(precision, expected, out=expected)


def ldspec_weights(trait: AlignedSumstats, scores: ScoreSet, margin: float = 0) -> Weights:
    """`margin` is as in `Expected`."""
    base, self_ld, m = scores.total(*_all_snp_scores(scores)), scores.total("self_ld"), trait.count

    def weight(rows: slice) -> Floats:
        variance = ldspec_variance(base[rows], trait.n[rows], m, self_ld[rows], margin)
        return trait.used[rows] / variance

    return weight


def ldspec_variance(ld: Floats, n: NDArray, m: int, self_ld: Floats, margin: float) -> Floats:
    """1 / W under LDSPEC's rules."""
    ld = np.maximum(ld, 0.1) + margin
    signal = n * ld / m
    return ld * ((signal + 1) ** 2 + (signal + self_ld) ** 2)


def _all_snp_scores(scores: ScoreSet) -> list[str]:
    """`base`, or failing that the bins that the LDSPEC program adds up in its place."""
    if scores.manifest.has_base:
        return [f"ld:{BASE}"]
    columns = scores.manifest.score_columns
    if bins := [name for name in columns if name.startswith(("ld:AN:all", "ld:AN:mbin"))]:
        return bins
    raise InputError(
        f"{scores.name} has no all-SNP score (AN:all, or bins named AN:all_* or AN:mbin*) to "
        "weight the regression by. Add one with --scores."
    )
