"""The tests and intervals of theta and of the variance that it tags, in a fit or pooled.

One trait's theta is a variance, so only a positive one is evidence of interactions. A negative one
is evidence that the additive model misfits, which has a test of its own.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from ldscope.arrays import Floats, Mask
from ldscope.engine.tables import with_interval
from ldscope.notices import Notice, notice
from ldscope.regression.intervals import WaldTest
from ldscope.regression.tails import p_of
from ldscope.thresholds import LEVEL

AVERAGE = "average"
AnyWindow = Callable[[int], float]
"""log10 P of the most extreme window: above 0 (1), below it (-1), or on either side (0)."""


def with_test(
    table: pl.DataFrame, name: str, one_sided: Mask | bool, degrees: int | None
) -> pl.DataFrame:
    """A table with the P values and intervals of the estimates in a column, each by itself."""
    test = _test_of(table, name, one_sided, degrees)
    return with_interval(_with_p(table, name, test.log10_p), name, *test.interval())


def with_window_tests(
    table: pl.DataFrame,
    name: str,
    one_sided: bool,
    weights: Floats,
    any_window: AnyWindow,
    degrees: int | None = None,
) -> pl.DataFrame:
    """As `with_test`, for windows with these `weights` and perhaps, last, their average.

    The average leans to the best window, so it is not normal, and its test is that of any window.
    """
    test = _test_of(table, name, one_sided, degrees)
    logs, (low, high) = test.log10_p, test.interval()
    if table["window"][-1] == AVERAGE:
        windows = replace(test, estimate=test.estimate[:-1], se=test.se[:-1])
        logs[-1] = any_window(int(one_sided))
        low[-1], high[-1] = _average_interval(windows, weights, logs[-1])
    return with_interval(_with_p(table, name, logs), name, low, high)


def with_misfit(
    table: pl.DataFrame, name: str, any_window: AnyWindow, degrees: int | None = None
) -> pl.DataFrame:
    """A table of windows with `misfit_p`, the one-sided test that its estimates are below 0."""
    test = _test_of(table, name, True, degrees)
    logs = replace(test, estimate=-test.estimate).log10_p
    if table["window"][-1] == AVERAGE:
        logs[-1] = any_window(-1)
    return _with_p(table, "misfit", logs)


def misfit_notices(table: pl.DataFrame) -> list[Notice]:
    """The warning on a table of windows whose average, or only window, shows misfit."""
    p = table["misfit_p"][-1]
    return [notice("negative_theta", p=p)] if p is not None and p < LEVEL else []


def smallest_of_windows(table: pl.DataFrame, name: str, degrees: int | None) -> AnyWindow:
    """The test of any window where their correlations are not known: Bonferroni's."""
    windows = _test_of(table.filter(pl.col("window") != AVERAGE), name, True)

    def any_window(side: int) -> float:
        logs = WaldTest((side or 1) * windows.estimate, windows.se, side != 0, degrees).log10_p
        logs = logs[~np.isnan(logs)]
        return min(0, logs.min() + np.log10(len(logs))) if len(logs) else np.nan

    return any_window


def _average_interval(windows: WaldTest, weights: Floats, log10_p: float) -> tuple[float, float]:
    """The weighted mean of intervals that hold for all windows at once, and so for any weights.

    They allow for as many tests as the average's P does, so one leaves out 0 just when that passes.
    The windows are nested, so the others' true values then have the same sign, or are 0.
    """
    tested = ~np.isnan(logs := windows.log10_p)
    if np.isnan(log10_p) or not tested.any() or np.any(weights[~tested] > 0):
        return np.nan, np.nan
    best = np.nanargmin(logs)
    ends = np.array(windows.interval(max(1, 10 ** (log10_p - logs[best]))))
    if ends[0, best] > 0:
        ends = ends.clip(min=0)
    elif ends[1, best] < 0:
        ends = ends.clip(max=0)
    low, high = ends[:, weights > 0] @ weights[weights > 0]
    return low, high


def _test_of(
    table: pl.DataFrame, name: str, one_sided: Mask | bool, degrees: int | None = None
) -> WaldTest:
    return WaldTest(table[name].to_numpy(), table[f"{name}_se"].to_numpy(), one_sided, degrees)


def _with_p(table: pl.DataFrame, name: str, logs: Floats) -> pl.DataFrame:
    columns = {f"{name}_p": p_of(logs), f"{name}_log10p": np.where(np.isinf(logs), np.nan, logs)}
    return table.with_columns(pl.DataFrame(columns, nan_to_null=True))
