"""95% intervals that hold exactly the values which their test does not reject.

An end that the data cannot bound is infinite, and both ends are NaN where there is no test.
"""

from dataclasses import dataclass

import numpy as np

from ldscope.arrays import Floats, Mask
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.tails import critical, log10_p, upper_log10_p
from ldscope.thresholds import LEVEL, Z95


@dataclass(frozen=True)
class WaldTest:
    """The test of estimates against 0, by their errors. For a variance it is one-sided."""

    estimate: Floats
    se: Floats
    one_sided: Mask | bool
    degrees: int | None = None  # as in `Jackknife`

    @property
    @np.errstate(divide="ignore", invalid="ignore")
    def log10_p(self) -> Floats:
        z = np.where((self.estimate == 0) & (self.se == 0), 0, self.estimate / self.se)
        return np.where(self.one_sided, upper_log10_p(z, self.degrees), log10_p(z, self.degrees))

    def interval(self, tests: float = 1) -> tuple[Floats, Floats]:
        """The ends, which hold for all of so many `tests` at once."""
        one, two = (critical(LEVEL / tests / sides, self.degrees) for sides in (1, 2))
        low = self.estimate - np.where(self.one_sided, one, two) * self.se
        return low, self.estimate + two * self.se + np.where(self.one_sided, np.inf, 0)


@dataclass(frozen=True)
class NoisyRatio:
    """Two normal estimates, of which the denominator's true value is above 0."""

    top: Floats
    bottom: Floats
    top_variance: Floats
    bottom_variance: Floats
    covariance: Floats

    @classmethod
    def of(cls, top: Floats, bottom: Floats, jackknife: Jackknife) -> "NoisyRatio":
        """From the replicates of both."""
        first, second, of_sum = (jackknife.se(x) ** 2 for x in (top, bottom, top + bottom))
        return cls(top[0], bottom[0], first, second, (of_sum - first - second) / 2)

    def error(self, r: Floats | float) -> Floats:
        """The standard error of top - r bottom."""
        variance = self.top_variance - 2 * r * self.covariance + r**2 * self.bottom_variance
        return np.sqrt(np.maximum(variance, 0))

    @np.errstate(divide="ignore", invalid="ignore")
    def interval(self, reach: Floats | float = Z95) -> tuple[Floats, Floats]:
        """Fieller's (1954): the r at which top - r bottom is within `reach` errors of 0.

        That is where a r^2 - 2 b r + c <= 0. If the denominator cannot be told from 0, it is two
        rays or the whole line. A numerator that can be told from 0 then gives the ratio's sign, and
        so picks a ray. Otherwise neither end is bounded.
        """
        a = self.bottom**2 - reach**2 * self.bottom_variance
        b = self.top * self.bottom - reach**2 * self.covariance
        c = self.top**2 - reach**2 * self.top_variance
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        # The rays' ends. A denominator that rules out that whole side leaves the sign alone.
        above, below = (np.where(side * b + root > 0, c / (b + side * root), 0) for side in (1, -1))
        bounded = (a > 0) & (self.bottom > 0)
        low = np.where(bounded, (b - root) / a, np.where((c > 0) & (self.top > 0), above, -np.inf))
        high = np.where(bounded, (b + root) / a, np.where((c > 0) & (self.top < 0), below, np.inf))
        blank = np.isnan(a + b + c)
        return np.where(blank, np.nan, low), np.where(blank, np.nan, high)

    @np.errstate(divide="ignore", invalid="ignore")
    def interval_given(self, p: Floats, degrees: int | None) -> tuple[Floats, Floats]:
        """The interval that agrees with `p`, from a better test of the numerator than Wald's.

        Where only Wald's rejects 0, the errors are too small, and grow by the two tests' ratio.
        Where only the better test does, the interval is cut at 0.
        """
        from scipy.special import ndtri

        z, passes = np.abs(self.top) / np.sqrt(self.top_variance), p < LEVEL
        usual = critical(LEVEL / 2, degrees)
        reach = np.where(~passes & (z > usual), Z95 * z / np.maximum(-ndtri(p / 2), 1), usual)
        low, high = self.interval(np.where(np.isnan(p), np.nan, reach))
        low = np.where(passes & (self.top > 0), np.maximum(low, 0), low)
        return low, np.where(passes & (self.top < 0), np.minimum(high, 0), high)
