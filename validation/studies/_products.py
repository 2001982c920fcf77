"""Set the products estimator beside the paper's, on the same traits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import ldscope
from validation import marks
from validation.cohorts import THREADS, Route, Tables
from validation.marks import Cell
from validation.pair_cells import Estimates, beside

GAIN, RAN = "SD of chi2 / SD", "Share by products"
_RESAMPLES = 400


def route(scores: Path, **options: Any) -> Route:
    """Without options, it is what a user gets."""
    return partial(ldscope.pairs, scores=scores, threads=THREADS, **options)


def resampled(
    scenario: str,
    quantity: str,
    check: str,
    statistic: Callable[..., Any],
    arrays: Sequence[NDArray[np.float64]],
) -> Cell:
    """A statistic of arrays with a row for each replicate. Its error is the paired bootstrap's."""
    count = len(arrays[0])
    draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    error = np.std([statistic(*(x[rows] for x in arrays)) for rows in draws], ddof=1)
    return Cell(scenario, quantity, check, float(statistic(*arrays)), float(error), count)


def gain(scenario: str, label: str, ours: Sequence[Estimates], paper: Sequence[Estimates]) -> Cell:
    """The median, over these quantities, of chi2's SD over ours."""
    arrays = [np.column_stack([row.value for row in rows]) for rows in (ours, paper)]
    return resampled(scenario, label, GAIN, lambda x, y: np.median(y.std(0) / x.std(0)), arrays)


def which_ran(scenario: str, fit: Tables, expected: float | None) -> Cell:
    """The share of fits by products. A target is judged with no allowance for chance."""
    ran = (fit["summary"]["estimator"] == "products").to_numpy()
    cell = Cell(scenario, "Estimator", RAN, float(ran.mean()), 0, len(ran))
    if expected is None:
        return cell
    return replace(cell, low=expected, high=expected)


def covariances(fit: Tables, truth: pl.DataFrame, quantity: str = "cov") -> list[Estimates]:
    terms = truth["term"].unique(maintain_order=True)
    return [beside(fit["pair_terms"], truth, quantity, term) for term in terms]


def h2_and_covariances(fit: Tables, truth: Tables) -> list[Estimates]:
    return [beside(fit["summary"], truth["summary"], "h2"), *covariances(fit, truth["pair_terms"])]


def proximity(rows: Sequence[Estimates]) -> list[Estimates]:
    return [row for row in rows if row.term[0].isdigit()]


def judged(
    scenario: str, ours: Sequence[Estimates], paper: Sequence[Estimates], null: bool = True
) -> Iterator[Cell]:
    """For each quantity, our calibration, then chi2's bias and false positives, and the gain."""
    for row, other in zip(ours, paper, strict=True):
        tested = null and row.quantity in ("omega", "cov")
        p = row.p if tested else None
        yield from marks.calibration(scenario, row.label, row.value, row.se, row.truth, p)
        yield gain(scenario, row.label, [row], [other])
        yield marks.measured(scenario, row.label, "Bias of chi2", other.value - other.truth)
        if tested:
            yield marks.power(scenario, row.label, other.p, "By chi2, rejected")
