"""The numbers that a pair analysis leaves blank, as its panel biases them.

Mixed ancestry adds LD between all SNPs, and sets the sign of weak LD: see
docs/scoring/covariates.md.

From an external panel of n people, each r² has a noise of about 1 / n, and a score sums that over
the W SNPs of its window. Noise in a regressor flattens its slope, as far as it is large beside the
regressor's spread. Low-frequency SNPs have the smallest scores, so they suffer first.
docs/methods/pairs.md has the evidence.
"""

from dataclasses import dataclass, replace

import numpy as np

from ldscope.engine.derived import Quantity
from ldscope.engine.design import Design
from ldscope.engine.diagnoses import Diagnosis
from ldscope.engine.ldspec import ldspec_rows
from ldscope.engine.observed import Observed
from ldscope.engine.scores import ScoreSet
from ldscope.model.terms import BASE
from ldscope.store.manifest import ALL, is_mixed

FEWEST_PEOPLE = 3_000  # who carry 30 copies of the rarest low-frequency allele
MOST_NOISE = 0.025  # of the scores' variance, at which h2 and SCV are up to about a tenth too low
_TOTALS = "h2, SCV, shrinkage, the intercept and the single-SNP terms"


@dataclass(frozen=True)
class Withheld:
    """By default, nothing."""

    pair_terms: tuple[int, ...] = ()  # by their place in the store
    totals: bool = False  # all that the summary and the single-SNP terms estimate
    reason: str = ""
    unclear_xi: bool = False  # with any panel: xi whose denominator cannot be told from 0

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [Diagnosis("withheld", self.reason)] if self.reason else []

    def of_totals(self, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
        return {
            name: replace(q, exists=q.exists & (not self.totals)) for name, q in quantities.items()
        }

    def of_pair_terms(self, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
        kept = np.ones(quantities["omega"].values.shape[1], bool)
        kept[list(self.pair_terms)] = False
        return {name: replace(q, exists=q.exists & kept) for name, q in quantities.items()}


def withheld_if_mixed(scores: ScoreSet, design: Design) -> Withheld:
    """A fit with pair terms loses all its estimates, whoever the GWAS's people are."""
    if not (design.pair_terms and is_mixed(scores.manifest.structure)):
        return Withheld()
    reason = (
        f"Withheld: the pair terms; {_TOTALS}. The panel's mixed ancestry biases them, even if "
        "the GWAS adjusts for it. Score with the GWAS's principal components as --covariates."
    )
    return Withheld(tuple(design.pair_terms), True, reason)


def withheld_if_external(scores: ScoreSet, design: Design, trait: Observed) -> Withheld:
    """What to withhold from a trait for which these scores are external."""
    manifest, people = scores.manifest, scores.manifest.n_samples
    if not (design.pair_terms and 0 < people < FEWEST_PEOPLE):
        return Withheld()
    terms = tuple(k for k in design.pair_terms if manifest.pair_terms[k].maf_class == "lowfreq")
    totals = manifest.has_base and noise_share(scores, trait) > MOST_NOISE
    what = ["the low-frequency pair terms"] * bool(terms)
    what += [_TOTALS] * totals
    if not what:
        return Withheld()
    reason = (
        f"Withheld: {'; '.join(what)}. An external panel of {people:,} people biases them. Score "
        f"the GWAS's own people, or at least {FEWEST_PEOPLE:,} others. If these are its own, give "
        "--ld in-sample. "
    )
    rest = "For h2 alone, run `ldscope h2`." if totals else "h2 and SCV may be a tenth too low."
    return Withheld(terms, totals, reason + rest)


def noise_share(scores: ScoreSet, trait: Observed) -> float:
    """The noise that the window adds to the all-SNP score l, over l's variance in this regression.

        noise = 2 u W mean(l) / n^2,    u the mean weight of a SNP in a score

    Each of W unlinked r2 has variance 2 / n^2, and they move together as far as their SNPs are in
    LD. The variance takes the regression's weights, which favour low scores more as N grows.
    """
    ld, people = scores.total(f"ld:{BASE}"), scores.manifest.n_samples
    weights = ldspec_rows(trait, scores, None).weight(slice(None))
    centre = np.average(ld, weights=weights)
    variance = np.average((ld - centre) ** 2, weights=weights)
    unit = scores.sums.overlap[ALL, 0, 0] / scores.sums.sizes[ALL, 0]
    noise = 2 * scores.window_snps * ld.mean() / people**2
    return float(unit * noise / variance) if variance else np.inf
