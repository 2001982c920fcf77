"""The interaction test and the estimate of alpha, for purely additive traits."""

from collections.abc import Iterator
from dataclasses import replace

from validation import marks
from validation.cohorts import Replicates
from validation.marks import Cell
from validation.studies._interactions import EXTERNAL, OWN, additive_traits, null_cells
from validation.studies._ldsc import cohort, design
from validation.tier import Tier

ORDER = 80
TITLE = "Interactions and alpha in additive traits"
VERDICT = "The adjusted test holds its level at every alpha. The unadjusted theta is biased."
METHOD = """
Traits have h2 0.6 and no interactions, in the cohort of [Heritability](h2.md).
`ldscope interactions` is not told alpha. The same traits are fitted with their own LD and with a
panel of 500 other people, and the first 200 also with `--unadjusted`. "Tagged / h2" is the variance
that theta tags over the true h2, so it should be 0. The mean estimate of alpha should be within
0.1 of the truth. It leaves out any trait whose alpha is blank, so its row may show fewer than 2,000
replicates. Coverage is that of the 95% interval, over all traits.
"""
FINDINGS = """
The default test holds its level at every alpha, and is a little conservative with a panel of 500.
The unadjusted theta is far below 0 unless alpha is -1. A panel of 500 raises the estimate of alpha
by up to 0.1, and its interval then covers less.
"""
_ALPHA_TOLERANCE = 0.1


def run(tier: Tier) -> list[Cell]:
    cells: list[Cell] = []
    for alpha in tier.pick(quick=(-0.5,), full=(-1, -0.5, 0)):
        scenario, plan = f"alpha {alpha}", design(f"[effects]\nh2 = 0.6\nalpha = {alpha}")
        done = additive_traits(tier, scenario, cohort(tier), plan, tier.pick(quick=20, full=2_000))
        cells += [*null_cells(scenario, done), *_alpha_cells(scenario, done, alpha)]
    return cells


def _alpha_cells(scenario: str, done: Replicates, alpha: float) -> Iterator[Cell]:
    for name in (OWN, EXTERNAL):
        label, fit = f"{scenario}, {name}", done.fits[name]["summary"]
        bias = marks.bias(label, "alpha", fit["alpha"].fill_nan(None).drop_nulls(), [alpha])
        yield replace(bias, low=-_ALPHA_TOLERANCE, high=_ALPHA_TOLERANCE)
        covered = (fit["alpha_low"] <= alpha) & (alpha <= fit["alpha_high"])
        yield marks.measured(label, "alpha", "Coverage", covered)
