"""Figure 1 of the LDSPEC paper."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ldscope
from ldscope.report.style import GREY, STRATA, WIDTH, canvas
from ldscope.report.text import Z95
from validation import marks
from validation.cohorts import THREADS, cached, replicate
from validation.marks import Cell
from validation.pair_cells import Estimates, by_pair_term, totals
from validation.pair_cohort import PairCohort, pair_cohort
from validation.tier import Tier

ORDER = 62
TITLE = "The LDSPEC paper's Figure 1"
VERDICT = "The paper's estimator finds the sign of xi, and understates its size."
METHOD = """
The presets `ldspec-null` and `ldspec-causal` on the cohort of [pair terms](pairs.md), fitted with
MAF bins and the presets' stand-in annotations. Under the null, xi should be unbiased. In the causal
design the model does not hold: correlations are clipped, and more so where pairs crowd. There the
mean xi of each term that was given a correlation should be negative, and the share of the truth
that it recovers is measured. `cov / D` divides by xi's true denominator, in place of the fitted
one. xi is [unbounded](../methods/pairs.md#when-xi-is-too-noisy-to-read) where the fitted one cannot
be told from 0. Unless every replicate bounds a term's xi, that term is judged on `cov / D` alone.
"""
FINDINGS = """
Common terms have a bounded xi in 81% of replicates or more, and recover 59% to 72% of cov.
Low-frequency terms recover 85% to 97% of cov, give or take 7 to 13 points. Their xi is bounded in
only 10% to 27% of replicates, and those are no fair sample: under the null, their mean xi in
positive LD is as low as -0.19. Read the interval of xi, or `cov`.
"""
_NULL, _CAUSAL = "ldspec-null", "ldspec-causal"
_UPPER, _RECOVERED = "Mean, upper 95% bound", "Share recovered"
_SCALED, _GIVEN = "cov / D", "Share bounded"


def run(tier: Tier) -> list[Cell]:
    cohort, cells = pair_cohort(tier), []
    scores = cohort.store(model=["maf", _stand_ins(cohort)])
    for design in tier.pick(quick=[_NULL], full=[_NULL, _CAUSAL]):
        done = replicate(
            cohort,
            design,
            {"own": partial(ldscope.pairs, scores=scores, estimator="chi2", threads=THREADS)},
            replicates=tier.pick(quick=20, full=500),
            seed=tier.seed(design),
        )
        fit = done.fits["own"]
        for row in totals(fit, done.truth):
            cells.append(marks.bias(design, row.label, row.value, row.truth).measured())
        truth, judge = done.truth["pair_terms"], _null if design == _NULL else _causal
        for cov, xi in zip(*(by_pair_term(fit, truth, q) for q in ("cov", "xi")), strict=True):
            scale = cov.truth / xi.truth
            scaled = replace(cov, quantity=_SCALED, value=cov.value / scale, truth=xi.truth)
            if tier.quick:  # whose genome is too short for a ratio, or for power
                cells += _null(scaled)
                continue
            own = fit["pair_terms"].filter(term=xi.term)
            given = np.isfinite((own["xi_high"] - own["xi_low"]).to_numpy())
            cells.append(marks.measured(design, xi.label, _GIVEN, given))
            if given.all():  # otherwise its mean is of the replicates with a large denominator
                cells += judge(xi)
            else:
                errors = (xi.value - xi.truth)[given]
                cells.append(marks.measured(design, xi.label, "Bias where bounded", errors))
            cells += judge(scaled)
    return cells


def _stand_ins(cohort: PairCohort) -> Path:
    def write(folder: Path) -> None:
        ldscope.simulate(cohort.bed(), design=_NULL, derived="alt", out=folder, threads=THREADS)

    return cached("pairs-stand-ins", cohort.bed(), write) / "stand-ins.toml"


def _null(row: Estimates) -> list[Cell]:
    return [
        marks.bias(_NULL, row.label, row.value, row.truth),
        marks.false_positives(_NULL, row.label, row.p),
    ]


def _causal(row: Estimates) -> list[Cell]:
    cells = [marks.bias(_CAUSAL, row.label, row.value, row.truth).measured()]
    if row.term.endswith("_pos") and not row.term.startswith("1_10kb"):
        mean = marks.in_range(_CAUSAL, row.label, _UPPER, row.value, high=0)
        cells.append(replace(mean, value=mean.value + Z95 * mean.error, error=0))
        cells.append(marks.measured(_CAUSAL, row.label, _RECOVERED, row.value / row.truth.mean()))
    return cells


def figure(cells: Sequence[Cell]) -> Figure:
    caption = "Points are mean estimates with 95% intervals, and black bars the true ξ."
    drawn = canvas("Estimated and true effect correlation", caption, WIDTH, 4.2)
    for ax, design in zip(drawn.subplots(1, 2, sharey=True), (_NULL, _CAUSAL), strict=True):
        rows = [c for c in cells if (c.scenario, c.check) == (design, marks.BIAS)]
        rows = [cell for cell in rows if cell.quantity.startswith(_SCALED)]
        for y, cell in enumerate(rows):
            _, colour, marker = STRATA["common" if "common" in cell.quantity else "lowfreq"]
            mean = cell.value + (cell.truth or 0)
            ax.errorbar(mean, y, xerr=Z95 * cell.error, fmt=marker, color=colour, ms=4, lw=1)
        ax.plot([cell.truth for cell in rows], np.arange(len(rows)), "k|", ms=9)
        ax.axvline(0, color=GREY, lw=0.6)
        ax.set_yticks(range(len(rows)), [cell.quantity.split("`")[1] for cell in rows])
        ax.set(title=design, xlabel="cov / D", ylim=(len(rows) - 0.5, -0.5))
    return drawn
