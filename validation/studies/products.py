"""The products estimator's precision and calibration, with complete statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from validation.cohorts import Replicates, replicate, text_file
from validation.marks import Cell
from validation.pair_cells import Estimates, beside, true_pair_terms, true_tau
from validation.pair_cohort import CORRELATED, REGION_SNPS, PairCohort, pair_cohort
from validation.studies._products import (
    GAIN,
    covariances,
    gain,
    judged,
    proximity,
    route,
    which_ran,
)
from validation.tier import Tier

ORDER = 63
TITLE = "Products against the paper's estimator"
VERDICT = "Products are more precise, though the median gain misses its target of 2."
METHOD = """
The cohort and designs of [pair terms](pairs.md), fitted by default and
with `--estimator chi2`. *Sparse* is the null with 1% of SNPs causal. The ratio of SDs should be at
least 2 in the median over the 12 proximity terms, 4 for low-frequency terms in negative LD, and 1
for tau and h2. Its error is a bootstrap's over replicates. The median is judged as it stands, with
no allowance for that error.
"""
FINDINGS = """
The median gain is 1.77, which misses the target of 2. Terms in positive LD gain 1.4 to 1.9, common
ones in negative LD 1.7 to 2.2, and low-frequency ones in negative LD 5.2 to 8.4. tau gains 1.2 and
h2 1.08. With all SNPs causal, bias, errors and false positives meet their targets.

With sparse effects, both estimators find the whole trait's h2. The median gain is then 2.5, and tau
and h2 gain 1.1 to 1.2.
"""
_MEDIAN_GAIN, _NEGATIVE_LD_GAIN = 2, 4


def run(tier: Tier) -> list[Cell]:
    cohort, cells = pair_cohort(tier), []
    routes = {"default": route(cohort.own()), "chi2": route(cohort.own(), estimator="chi2")}
    plan = {"Null": (cohort.design({}), tier.pick(quick=30, full=2000))}
    if not tier.quick:
        plan |= {"Correlated": (cohort.design(CORRELATED), 500), "Sparse": (_sparse(cohort), 300)}
    for scenario, (design, count) in plan.items():
        done = replicate(cohort, design, routes, replicates=count, seed=tier.seed(scenario))
        ours, paper = (_rows(cohort, done, name) for name in routes)
        cells.append(which_ran(scenario, done.fits["default"], 1))
        targeted = scenario != "Sparse" and not tier.quick
        for cell in judged(scenario, ours, paper, null=scenario != "Correlated"):
            cells.append(_with_target(cell) if targeted and cell.check == GAIN else cell)
        for quantity in ("omega", "cov"):
            own, other = ([r for r in rows if r.quantity == quantity] for rows in (ours, paper))
            cells += _median(scenario, own, other, targeted)
    return cells


def _sparse(cohort: PairCohort) -> Path:
    text = cohort.design({}).read_text()
    return text_file("design.toml", text.replace(f"block = {REGION_SNPS}", "causal = 0.01"))


def _rows(cohort: PairCohort, done: Replicates, name: str) -> list[Estimates]:
    fit, pairs = done.fits[name], true_pair_terms(done.truth, cohort.own())
    tau = true_tau(done.truth, cohort.snps)
    rows = [beside(fit["summary"], done.truth["summary"], total) for total in ("h2", "scv")]
    rows += [beside(fit["snp_terms"], tau, "tau", term) for term in ("base", "enhancer")]
    return rows + covariances(fit, pairs, "omega") + covariances(fit, pairs)


def _with_target(cell: Cell) -> Cell:
    if "lowfreq_neg" in cell.quantity:
        return replace(cell, low=_NEGATIVE_LD_GAIN)
    return replace(cell, low=1) if cell.quantity.startswith(("tau", "h2")) else cell


def _median(
    scenario: str, ours: Sequence[Estimates], paper: Sequence[Estimates], targeted: bool
) -> Iterator[Cell]:
    label = f"{ours[0].quantity}, median of proximity terms"
    cell = gain(scenario, label, proximity(ours), proximity(paper))
    yield cell
    if targeted:
        yield replace(cell, quantity=f"{label}, judged", error=0, low=_MEDIAN_GAIN)
