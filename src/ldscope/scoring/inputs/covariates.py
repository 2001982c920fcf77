"""From a file of covariates to the uncorrelated columns that LD is adjusted for."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError, some
from ldscope.formats.covariates import Covariates, read_covariates
from ldscope.thresholds import COLLINEAR_COVARIATE, CONSTANT_COVARIATE

log = logging.getLogger(__name__)

_FEWEST_SPARE = 3  # individuals beyond the covariates


@dataclass(frozen=True)
class CovariateBasis:
    """The covariates as uncorrelated columns, and the individuals who have them all."""

    used: Mask  # of the panel's individuals
    basis: Floats  # (individuals in use, k): mean 0, variance 1 and uncorrelated


class CovariateFile:
    """A file of covariates, read once for all chromosomes with the same individuals."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._latest: tuple[pl.DataFrame, CovariateBasis] | None = None

    def for_people(self, samples: pl.DataFrame, wanted: Mask) -> CovariateBasis:
        people = samples.select("FID", "IID", wanted=wanted)
        if self._latest is None or not self._latest[0].equals(people):
            covariates = read_covariates(self._path, samples, wanted)
            self._latest = people, CovariateBasis(covariates.used, _basis(covariates))
        return self._latest[1]


def uncorrelated(values: Floats) -> tuple[Floats, list[int]]:
    """Gram-Schmidt after the constant: the new columns, and the old ones that they stand for."""
    n_people, kept = len(values), list[int]()
    rows = np.empty((values.shape[1], n_people))
    for index, column in enumerate(values.T):
        left, earlier = column - column.mean(), rows[: len(kept)]
        least = max(COLLINEAR_COVARIATE * left.std(), CONSTANT_COVARIATE * np.abs(column).max())
        for _ in range(2):  # the second pass removes the first's rounding
            left -= left.mean() + earlier @ left / n_people @ earlier
        if (sd := left.std()) > least:
            rows[len(kept)] = left / sd
            kept.append(index)
    return rows[: len(kept)].T.copy(), kept


def _basis(covariates: Covariates) -> Floats:
    (basis, kept), names, path = uncorrelated(covariates.values), covariates.names, covariates.path
    if len(basis) < len(kept) + _FEWEST_SPARE:
        raise InputError(
            f"{path} has {len(names):,} covariates for {len(basis):,} of the panel's people, which "
            "leaves no LD to measure. Give fewer covariates, or more people."
        )
    if not kept:
        raise InputError(
            f"Every covariate in {path} ({some(names)}) is the same for all the panel's people. "
            "Check the file, or leave --covariates out."
        )
    if redundant := [name for index, name in enumerate(names) if index not in kept]:
        log.info("Left out, as constant or determined by earlier covariates: %s.", some(redundant))
    log.info("LD is adjusted for %s covariate(s): %s.", len(kept), some(names[i] for i in kept))
    return basis
