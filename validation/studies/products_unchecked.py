"""What external panels would do to products, if nothing refused them."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ldscope.engine.estimators.products import validity
from validation.cohorts import Route, replicate
from validation.marks import Cell
from validation.pair_cohort import pair_cohort
from validation.studies._products import h2_and_covariances, judged, route, which_ran
from validation.tier import Tier

ORDER = 64
TITLE = "Products from external panels, unchecked"
VERDICT = "Without the check that refuses external panels, products give false positives."
METHOD = """
No option makes `ldscope pairs` use products once the check of signs has refused a panel. This study
switches that check off, to show what it prevents. The traits are null, two panels of each size take
turns, and no estimate has a target.
"""
FINDINGS = """
`1_10kb_lowfreq_pos` would be falsely significant in 99% of traits with a panel of 500, and in 34%
with 5,000. By chi2 those rates are 11% and 4%. So chi2 stays the default with external LD.
"""


def run(tier: Tier) -> list[Cell]:
    cohort, cells = pair_cohort(tier), []
    sizes, estimators = tier.pick(quick=[500], full=[500, 5000]), ("products", "chi2")
    count = tier.pick(quick=10, full=200)
    routes = {
        f"{people} {estimator}": _forced([cohort.external(people, k) for k in range(2)], estimator)
        for people in sizes
        for estimator in estimators
    }
    with patch.object(validity, "why_signs_disagree", return_value=None):
        done = replicate(cohort, cohort.design({}), routes, replicates=count, seed=tier.seed())
    for people in sizes:
        scenario = f"Panel of {people:,}"
        fits = [done.fits[f"{people} {estimator}"] for estimator in estimators]
        ours, paper = (h2_and_covariances(fit, done.truth) for fit in fits)
        cells.append(which_ran(scenario, fits[0], 1))
        cells += [cell.measured() for cell in judged(scenario, ours, paper)]
    return cells


def _forced(stores: list[Path], estimator: str) -> Route:
    turns = cycle(stores)

    def fit(sumstats: Mapping[str, Any]) -> object:
        return route(next(turns), ld="in-sample", estimator=estimator)(sumstats)

    return fit
