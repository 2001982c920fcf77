"""Pair terms with in-sample LD, where the model holds."""

from functools import partial

from validation import marks
from validation.cohorts import replicate
from validation.marks import Cell
from validation.pair_cells import (
    beside,
    by_pair_term,
    fit_pairs,
    totals,
    true_pair_terms,
    true_tau,
)
from validation.pair_cohort import SCENARIOS, pair_cohort
from validation.tier import Tier

ORDER = 60
TITLE = "Pair terms where the model holds"
VERDICT = "With in-sample LD, linear quantities are unbiased, and ratios nearly so."
METHOD = """
`ldscope pairs` with in-sample LD, on 20,000 people and 500 unlinked regions of 100 SNPs with MAF of
0.5% or more. SCV is 0.7, and every third region is an enhancer with twice the variance. In
*Correlated*, effects within 1 kb have correlations of -0.08 (common, positive LD; 0.2 more in
enhancers), -0.1 (low-frequency, positive LD) and 0.1 (low-frequency, negative LD). Those are weak
enough that no eigenvalue is clipped. `xi_p` tests `cov`, so it stands in xi's row.
"""
FINDINGS = """
No linear quantity has a bias beyond Monte Carlo error. A few ratios are off by up to 0.01, about an
eighth of their SD. The jackknife's correction, which `--format ldspec` applies, brings xi within
Monte Carlo error.
"""


def run(tier: Tier) -> list[Cell]:
    cohort, cells = pair_cohort(tier), []
    for scenario, correlation in SCENARIOS.items():
        done = replicate(
            cohort,
            cohort.design(correlation),
            {"own": partial(fit_pairs, scores=cohort.own())},
            replicates=tier.pick(quick=60, full=2000),
            seed=tier.seed(scenario),
        )
        fit, pairs = done.fits["own"], true_pair_terms(done.truth, cohort.own())
        tau = true_tau(done.truth, cohort.snps)
        rows = [*totals(fit, done.truth)]
        rows += [beside(fit["snp_terms"], tau, "tau", term) for term in ("base", "enhancer")]
        rows += [row for name in ("omega", "cov") for row in by_pair_term(fit, pairs, name)]
        if not tier.quick:  # whose genome is too short for a ratio
            rows += by_pair_term(fit, pairs, "xi")
            rows += [r for r in by_pair_term(fit, pairs, "xi_excess") if "enhancer" in r.term]
        for row in rows:
            is_ratio = row.quantity in ("shrinkage", "xi", "xi_excess")
            if is_ratio and tier.quick:
                continue
            tested = not correlation and (is_ratio or (tier.quick and row.quantity == "cov"))
            cells += marks.calibration(
                scenario, row.label, row.value, row.se, row.truth, row.p if tested else None
            )
            if row.quantity == "xi":
                corrected = fit["pair_terms"].filter(term=row.term)["xi_corrected"].to_numpy()
                check = "Bias if jackknife-corrected"
                cells.append(marks.measured(scenario, row.label, check, corrected - row.truth))
    return cells
