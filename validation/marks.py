"""Cells, which hold a measurement with its Monte Carlo error, and their pass marks.

A target is a range for the true value. A cell fails if it lies outside by more than t Monte Carlo
errors, where t is Student's two-sided quantile at FAMILY_ERROR / (marked cells). So a suite whose
true values all meet their targets passes 95% of the time or more, whatever its size and replicates.

A missing value in any replicate makes the cell NaN, which fails: no replicate is dropped unseen.
"""

import math
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

KNOWN_LIMITS = Path(__file__).with_name("known_limits.toml")
FAMILY_ERROR = 0.05
LEVEL = 0.05
SE_RATIOS = (0.9, 1.15)
FALSE_POSITIVE_RATES = (0.03, 0.07)
BIAS, SE_RATIO, FALSE_POSITIVES, POWER = "Bias", "SE / SD", "False positives", "Power"


@dataclass(frozen=True)
class KnownLimit:
    """Why the method itself cannot meet a cell's target, and the values which that explains."""

    reason: str
    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"A known limit needs a finite bound on each side: {self}")


@dataclass(frozen=True)
class Cell:
    """One number. On the page, `scenario` and `quantity` name its row and `check` its column."""

    scenario: str
    quantity: str
    check: str
    value: float
    error: float  # the Monte Carlo standard error of `value`
    replicates: int
    low: float = -math.inf  # the target; with neither end, the cell is only measured
    high: float = math.inf
    truth: float | None = None
    limit: KnownLimit | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.scenario, self.quantity, self.check

    @property
    def marked(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    @property
    def reason(self) -> str:
        """What explains a miss of the target: the known limit's reason, if its bound holds."""
        if self.limit and self.limit.low <= self.value <= self.limit.high:
            return self.limit.reason
        return ""

    def passes(self, family: int) -> bool:
        """Whether the target is within Monte Carlo error, among `family` marked cells."""
        if not self.marked:
            return True
        t = stdtrit(max(self.replicates - 1, 1), 1 - FAMILY_ERROR / (2 * family))
        return bool(self.low - t * self.error <= self.value <= self.high + t * self.error)

    def measured(self) -> "Cell":
        """The same number without a target: for where the model does not hold."""
        return replace(self, low=-math.inf, high=math.inf)

    def known_limit(self, reason: str, low: float, high: float) -> "Cell":
        """The same cell, whose miss does not fail the command while it lies from low to high."""
        return replace(self, limit=KnownLimit(reason, low, high))


def with_known_limits(study: str, cells: Iterable[Cell]) -> list[Cell]:
    """A study's cells, each with the limit that known_limits.toml lists for it."""
    limits = {
        (scenario, quantity, check): (group["reason"], low, high)
        for group in tomllib.loads(KNOWN_LIMITS.read_text("utf-8")).get(study, [])
        for scenario, quantity, check, low, high in group["cells"]
    }
    return [cell.known_limit(*limits[cell.key]) if cell.key in limits else cell for cell in cells]


def family_size(cells: Iterable[Cell]) -> int:
    return max(1, sum(cell.marked for cell in cells))


def in_range(
    scenario: str,
    quantity: str,
    check: str,
    values: ArrayLike,
    low: float = -math.inf,
    high: float = math.inf,
) -> Cell:
    """The mean of one value a replicate, which should lie from `low` to `high`."""
    x = _numbers(values)
    error = x.std(ddof=1) / math.sqrt(len(x))
    return Cell(scenario, quantity, check, float(x.mean()), float(error), len(x), low, high)


def measured(scenario: str, quantity: str, check: str, values: ArrayLike) -> Cell:
    """The mean of one value a replicate, with no target."""
    return in_range(scenario, quantity, check, values)


def bias(scenario: str, quantity: str, estimates: ArrayLike, truths: ArrayLike) -> Cell:
    """The mean of estimate less truth, which should be 0. Give each replicate's realised truth."""
    truth = _numbers(truths)
    cell = in_range(scenario, quantity, BIAS, _numbers(estimates) - truth, 0, 0)
    return replace(cell, truth=float(truth.mean()))


def se_ratio(scenario: str, quantity: str, estimates: ArrayLike, errors: ArrayLike) -> Cell:
    """The mean standard error over the estimates' SD.

    The Monte Carlo error is the delta method's, so it allows for heavy tails: a replicate's
    influence on the ratio's logarithm is se / mean(se) - (x - mean(x))^2 / (2 var(x)).
    """
    x, se = _numbers(estimates), _numbers(errors)
    ratio = se.mean() / x.std(ddof=1)
    influence = se / se.mean() - (x - x.mean()) ** 2 / (2 * x.var())
    error = ratio * influence.std(ddof=1) / math.sqrt(len(x))
    return Cell(scenario, quantity, SE_RATIO, float(ratio), float(error), len(x), *SE_RATIOS)


def false_positives(scenario: str, quantity: str, p_values: ArrayLike) -> Cell:
    """The share of P values below 5%, under the null.

    The error is binomial at the nearest rate within the target, as a test of that target needs.
    """
    cell = power(scenario, quantity, p_values)
    low, high = FALSE_POSITIVE_RATES
    nearest = float(np.clip(cell.value, low, high))
    error = math.sqrt(nearest * (1 - nearest) / cell.replicates)
    return replace(cell, check=FALSE_POSITIVES, error=error, low=low, high=high)


def power(scenario: str, quantity: str, p_values: ArrayLike, check: str = POWER) -> Cell:
    """The share of P values below 5%, with no target. Another `check` should end in "rejected"."""
    p = _numbers(p_values)
    return measured(scenario, quantity, check, np.where(np.isnan(p), np.nan, p < LEVEL))


def calibration(
    scenario: str,
    quantity: str,
    estimates: ArrayLike,
    errors: ArrayLike,
    truths: ArrayLike,
    null_p: ArrayLike | None = None,
) -> list[Cell]:
    """A row: bias, SE / SD and, given the P values of a true null, false positives."""
    cells = [
        bias(scenario, quantity, estimates, truths),
        se_ratio(scenario, quantity, estimates, errors),
    ]
    return cells if null_p is None else [*cells, false_positives(scenario, quantity, null_p)]


def _numbers(values: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(values, np.float64)
