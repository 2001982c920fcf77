"""How much of xi each estimator recovers in the LDSPEC paper's causal design."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ldscope.arrays import Floats
from validation import marks
from validation.cohorts import Replicates, replicate
from validation.marks import Cell
from validation.pair_cells import Estimates, beside
from validation.pair_cohort import pair_cohort
from validation.studies._products import covariances, resampled, route, which_ran
from validation.studies.pairs_paper import _stand_ins
from validation.tier import Tier

ORDER = 66
TITLE = "Crowding terms"
VERDICT = "With products, they recover the size of xi for common SNPs, and most of it for others."
METHOD = """
The design `ldspec-causal`, as in [Figure 1](pairs_paper.md), scored with `--crowding`. *Paper* is
`--estimator chi2 --no-crowding`. With products and crowding, the default for such a store, each
term that was given a correlation should recover 85% to 115% of its true xi, with a smaller RMSE
than the paper's estimator. xi's share is that of mean cov over the mean denominator, as
[`meta`](../methods/meta.md#xi) pools it. One trait's xi has an RMSE only in common terms, as the
others' denominators are mostly noise. cov has the same targets. The last rows are from
`ldspec-null`.
"""
FINDINGS = """
Common terms recover 94% to 99% of xi, where the paper's estimator has 73% to 79%, with 0.44 to 0.51
of its RMSE. Products alone give 81% to 87%. Crowding alone gives 91% to 97%, with up to five times
the paper's RMSE. With both, cov is 81% to 96% of the truth, so the super-enhancers' falls short,
and h2 is 8% too high, where the paper's is 4% too high.

Low-frequency terms recover 69% to 92% of xi and 78% to 105% of cov, give or take 5 to 10 points.
"""
_NULL, _CAUSAL = "ldspec-null", "ldspec-causal"
_BOTH, _PAPER = "Products and crowding", "Paper"
_RECOVERED, _RMSE = "Share recovered", "RMSE / the paper's"
_SHARES = (0.85, 1.15)


def run(tier: Tier) -> list[Cell]:
    cohort = pair_cohort(tier)
    scores = cohort.store(model=["maf", _stand_ins(cohort)], crowding=True)
    routes = {_BOTH: route(scores)}
    count = tier.pick(quick=20, full=200)
    null = replicate(cohort, _NULL, routes, replicates=count, seed=tier.seed(_NULL))
    if tier.quick:  # whose genome is too short for a ratio, or for power
        return list(_null(null))
    routes |= {
        "Products alone": route(scores, crowding=False),
        "Crowding alone": route(scores, estimator="chi2"),
        _PAPER: route(scores, estimator="chi2", crowding=False),
    }
    done = replicate(cohort, _CAUSAL, routes, replicates=500, seed=tier.seed(_CAUSAL))
    cells = [which_ran(_BOTH, done.fits[_BOTH], 1)]
    for name in routes:
        cells += [cell if name == _BOTH else cell.measured() for cell in _causal(done, name)]
    return [*cells, *_null(null)]


def _null(done: Replicates) -> Iterator[Cell]:
    yield which_ran("Null", done.fits[_BOTH], 1)
    for row in covariances(done.fits[_BOTH], done.truth["pair_terms"]):
        yield from marks.calibration("Null", row.label, row.value, row.se, row.truth, row.p)


def _causal(done: Replicates, name: str) -> Iterator[Cell]:
    for total in ("h2", "scv"):
        row = beside(done.fits[name]["summary"], done.truth["summary"], total)
        yield _recovered(name, row).measured()
    for quantity in ("xi", "cov"):
        ours, paper = (
            covariances(done.fits[fit], done.truth["pair_terms"], quantity)
            for fit in (name, _PAPER)
        )
        for row, other in zip(ours, paper, strict=True):
            if not row.term.endswith("_pos") or row.term.startswith("1_10kb"):
                continue
            if quantity == "xi":
                own = done.fits[name]["pair_terms"].filter(term=row.term)
                top, bottom = own["cov", "xi_denominator"].to_numpy().T
                yield _recovered(name, replace(row, value=top), bottom)
            else:
                yield _recovered(name, row)
            if name != _PAPER and (quantity == "cov" or "common" in row.term):
                yield _rmse(name, row, other)


def _recovered(name: str, row: Estimates, bottom: Floats | None = None) -> Cell:
    """The mean estimate, over that of any denominator, as a share of the truth."""
    arrays = row.value, np.ones(len(row.value)) if bottom is None else bottom, row.truth
    cell = resampled(
        name, row.label, _RECOVERED, lambda x, d, y: x.mean() / d.mean() / y.mean(), arrays
    )
    return replace(cell, low=_SHARES[0], high=_SHARES[1], truth=float(row.truth.mean()))


def _rmse(name: str, row: Estimates, paper: Estimates) -> Cell:
    given = np.isfinite(row.value + paper.value)
    squares = [(fit.value - fit.truth)[given] ** 2 for fit in (row, paper)]
    cell = resampled(name, row.label, _RMSE, lambda x, y: np.sqrt(x.mean() / y.mean()), squares)
    return replace(cell, high=1)
