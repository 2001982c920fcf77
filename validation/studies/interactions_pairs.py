"""Whether pair correlations pass for interactions, or interactions for pair correlations."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import ldscope
from validation import marks
from validation.cohorts import THREADS, Replicates, replicate
from validation.marks import Cell
from validation.pair_cohort import REGION_SNPS, pair_cohort
from validation.studies._ldsc import design
from validation.tier import Tier

ORDER = 83
TITLE = "Pair terms and interactions, apart and jointly"
VERDICT = "Interactions can pass for pair correlations, even in a joint fit."
METHOD = """
`ldscope fit` with MAF bins, the proximity terms and the interaction score over ±50 SNPs, in the
cohort of [Pair terms where the model holds](pairs.md). In *Correlated
pairs*, SCV is 0.6, no SNPs interact, and effects within 1 kb in positive LD are drawn with a
correlation of -0.5, of which less is realised. In *Interactions*, effects are independent with h2
0.3, and a tenth of the SNPs interact with all others within 1 kb, for another 0.3. "Apart" leaves
the other kind of term out. Theta is in units of 1 / SNPs. Of 100 replicates, all count towards the
shares rejected, and those in which xi is not blank towards its mean. Nothing here has a target.
"""
FINDINGS = """
Pair correlations leave theta near 0, and theta leaves their xi as it was. Interactions do pass for
pair correlations, most of all among low-frequency SNPs, and the joint fit does not prevent that.
Their variance is then often estimated near 0, which makes the mean of their xi erratic.
"""
_PROXIMITY = 'include = ["proximity"]\n[effects]\n'
_CORRELATIONS = "".join(
    f"{distance}_{frequency}_pos = -0.5\n"
    for distance in ("0_100bp", "100bp_1kb")
    for frequency in ("common", "lowfreq")
)
_DESIGNS = {
    "Correlated pairs": f"scv = 0.6\nblock = {REGION_SNPS}\n[effects.correlation]\n{_CORRELATIONS}",
    "Interactions": 'h2 = 0.3\n[interactions]\nshare = 0.3\nwindow = "1kb"',
}


def run(tier: Tier) -> list[Cell]:
    cohort = pair_cohort(tier)
    cells: list[Cell] = []
    scores = cohort.store(model=["maf", "proximity", "interactions"])
    routes = {"fit": partial(ldscope.fit, scores=scores, threads=THREADS)}
    for name in tier.pick(quick=["Correlated pairs"], full=list(_DESIGNS)):
        plan, replicates = design(_PROXIMITY + _DESIGNS[name]), tier.pick(quick=10, full=100)
        done = replicate(cohort, plan, routes, replicates=replicates, seed=tier.seed(name))
        cells += _compared(name, done, cohort.snps)
    return cells


def _compared(scenario: str, done: Replicates, n_snps: int) -> Iterator[Cell]:
    table = done.fits["fit"]["comparison"]
    for (quantity, term), fit in table.group_by("quantity", "term", maintain_order=True):
        label, scale, truth = "theta", n_snps, None
        if quantity == "xi":
            label, scale = f"xi `{term}`", 1
            truth = float(done.truth["pair_terms"].filter(term=term)["xi"].to_numpy().mean())
        for way in ("apart", "joint"):
            check, given = way.capitalize(), fit[way].fill_nan(None).drop_nulls() * scale
            if len(given) > 1:
                yield replace(marks.measured(scenario, label, check, given), truth=truth)
            yield marks.power(scenario, label, fit[f"{way}_p"], f"{check}: rejected")
