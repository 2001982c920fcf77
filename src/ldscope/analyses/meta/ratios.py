"""xi over several traits: their mean covariance over their mean denominator.

A mean of the traits' own ratios, with weights from their errors, would favour the traits whose
denominator came out high, and so be too small.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldscope.analyses.meta.pooling import Pooled, pool
from ldscope.analyses.meta.traits import TraitResult, estimates, term_noise
from ldscope.arrays import Floats
from ldscope.regression.intervals import NoisyRatio

NUMERATORS = {"xi": "cov", "xi_excess": "cov_excess"}


@dataclass(frozen=True)
class PooledXi:
    """Both means are per unit of h2, and have the weights of the pooled numerator."""

    top: Pooled
    ratio: NoisyRatio
    shifts: list[Floats]  # by trait: how its replicates move the two, as (2, replicates, terms)

    @classmethod
    def of(cls, traits: Sequence[TraitResult], name: str, terms: Sequence[str]) -> "PooledXi":
        """`name` is xi or xi_excess."""
        parts, h2 = (NUMERATORS[name], "xi_denominator"), np.array([[t.scale] for t in traits])
        (x, se), (bottom, bottom_se) = (
            np.array(estimates(traits, "pair_terms", part, terms)) / h2 for part in parts
        )
        top = pool(np.where(np.isnan(bottom_se), np.nan, x), se, term_noise(traits))
        shifts, variance, covariance = [], np.zeros(len(terms)), np.zeros(len(terms))
        for trait, share in zip(traits, top.shares, strict=True):
            both = np.array([trait.replicates("pair_terms", part, terms) for part in parts])
            shifts.append(np.where(share > 0, share * (both - both[:, :1]) / trait.scale, 0))
            own = NoisyRatio.of(shifts[-1][0], shifts[-1][1], trait.jackknife)
            variance, covariance = variance + own.bottom_variance, covariance + own.covariance
        mean = np.nansum(top.shares * bottom, axis=0)
        return cls(top, NoisyRatio(top.estimate, mean, top.se**2, variance, covariance), shifts)

    @property
    def estimate(self) -> Floats:
        return self.ratio.top / self._bottom

    @property
    def se(self) -> Floats:
        """The delta method's."""
        return self.ratio.error(self.estimate) / self._bottom

    @np.errstate(divide="ignore", invalid="ignore")
    def moved(self, trait: int) -> Floats:
        """The estimate under each of one trait's replicates."""
        top, bottom = self.shifts[trait]
        return (self.ratio.top + top) / (self._bottom + bottom)

    @property
    def _bottom(self) -> Floats:
        return np.where(self.ratio.bottom > 0, self.ratio.bottom, np.nan)
