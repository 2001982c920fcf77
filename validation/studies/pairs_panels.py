"""Pair terms from external panels, and across windows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

import ldscope
from validation import marks
from validation.cohorts import PORTION, THREADS, Route, replicate
from validation.marks import Cell
from validation.pair_cells import Estimates, by_pair_term, totals
from validation.pair_cohort import SCENARIOS, PairCohort, pair_cohort
from validation.tier import Tier

ORDER = 61
TITLE = "Pair terms from external panels"
VERDICT = "Uncorrected, small panels bias h2, SCV and, most of all, low-frequency pair terms."
METHOD = """
The cohort and designs of [pair terms](pairs.md), with scores from other people of its population.
Up to four disjoint panels of each size take turns, so a panel's own noise counts as variance and
not only as bias. The ± takes replicates to be independent, so it understates how panels differ. The
window is the default 5 Mb unless a row gives another. The fits pass `--original`, so this is
LDSPEC's own estimator: nothing is [corrected](panel_noise.md) or
[withheld](../methods/pairs.md#what-is-withheld), as it is by default. A row with fewer replicates
than its neighbours had no xi or no error in the rest, as its fitted variances were all negative.
"""
FINDINGS = """
A panel of 500 loses a third of h2 and more of SCV. The cause is noise summed over the window: the
loss is 10% at 1 Mb and 3% at 100 kb, and at 5 Mb it is 8% with 1,000 people and 2% with 2,000. With
500, xi of low-frequency terms is biased by up to 0.7, enough to reverse its sign, and false
positives reach 17%. With 3,000 people, the one such term measured has a bias of 0.017, against
0.012 with in-sample LD. So by default those terms are withheld below 3,000.

Common pair terms are still reported with 500 people, since their errors and false positives meet
the targets. They are not unbiased: xi is off by up to 0.05, and the one large cov is 19% too low.

The default window stays 5 Mb. With in-sample LD or 5,000 people it costs little or nothing. A
window of 100 kb nearly rescues a panel of 500 here, but only as no LD in this cohort reaches that
far. One that cuts LD, here 10 kb, gives false positives.
"""
_FEW = ("1_10kb_common_pos", "1_10kb_lowfreq_pos")


@dataclass(frozen=True)
class Setting:
    people: int | None  # None for in-sample LD
    replicates: int
    window: str | None = None
    panels: int = 2
    all_terms: bool = False

    @property
    def name(self) -> str:
        panel = f"panel of {self.people:,}" if self.people else "in-sample"
        return f"{panel}, {self.window}" if self.window else panel

    def route(self, cohort: PairCohort) -> Route:
        stores = [
            cohort.external(self.people, number, window=self.window)
            if self.people
            else cohort.own(window=self.window)
            for number in range(self.panels)
        ]
        portions = count()

        def fit(sumstats: Mapping[str, Any]) -> object:
            if (portion := next(portions)) * PORTION >= self.replicates:
                return None
            scores = stores[portion % len(stores)]
            return ldscope.pairs(sumstats, scores=scores, original=True, threads=THREADS)

        return fit


_FULL = {
    "Null": [
        Setting(500, 2000, panels=4, all_terms=True),
        Setting(5000, 2000, panels=4, all_terms=True),
        *(Setting(people, 400) for people in (1000, 2000, 3000)),
        *(Setting(500, 400, window) for window in ("1Mb", "100kb")),
        *(Setting(None, 400, window) for window in (None, "100kb", "10kb")),
    ],
    "Correlated": [Setting(people, 800, panels=4, all_terms=True) for people in (500, 5000)],
}


def run(tier: Tier) -> list[Cell]:
    cohort, cells = pair_cohort(tier), []
    plan = tier.pick(quick={"Null": [Setting(500, 20, panels=1)]}, full=_FULL)
    for scenario, settings in plan.items():
        done = replicate(
            cohort,
            cohort.design(SCENARIOS[scenario]),
            {setting.name: setting.route(cohort) for setting in settings},
            replicates=max(setting.replicates for setting in settings),
            seed=tier.seed(scenario),
        )
        for setting in settings:
            fit = done.fits[setting.name]
            rows = [*totals(fit, done.truth), *by_pair_term(fit, done.truth["pair_terms"], "xi")]
            if SCENARIOS[scenario]:
                covs = by_pair_term(fit, done.truth["pair_terms"], "cov")
                rows += [row for row in covs if row.term in SCENARIOS[scenario]]
            for row in rows:
                if setting.all_terms or row.term in ("", *_FEW):
                    cells += _cells(f"{scenario}, {setting.name}", row, not SCENARIOS[scenario])
    return cells


def _cells(scenario: str, row: Estimates, null: bool) -> list[Cell]:
    tested = null and row.quantity in ("shrinkage", "xi")
    kept = np.isfinite(row.value + row.se)  # the table's count of replicates shows the loss
    value, se, truth, p = (x[kept] for x in (row.value, row.se, row.truth, row.p))
    cells = marks.calibration(scenario, row.label, value, se, truth, p if tested else None)
    return [cell.measured() for cell in cells]
