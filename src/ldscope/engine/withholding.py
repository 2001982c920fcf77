"""The numbers that a pair analysis leaves blank, as its panel biases them.

Mixed ancestry adds LD between all SNPs, and sets the sign of weak LD: see
docs/scoring/covariates.md.

From an external panel of n people, each r² has a noise of about 1 / n, and a score sums that over
the W SNPs of its window. Noise in a regressor flattens its slope, as far as it is large beside the
regressor's spread. Low-frequency SNPs have the smallest scores, so they suffer first.
The totals are withheld only where `panel_noise` has no sample to correct them by.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ldscope.engine.context import FitContext
from ldscope.engine.quantities import Quantity
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats
from ldscope.engine.weights import ldspec_weights
from ldscope.model.terms import BASE
from ldscope.notices import Notice, notice
from ldscope.store.manifest import ALL, is_mixed
from ldscope.thresholds import FEWEST_PEOPLE, MOST_NOISE


@dataclass(frozen=True)
class Withheld:
    """The estimates that a fit leaves blank, and why."""

    pair_terms: tuple[int, ...] = ()  # by their place in the store
    totals: bool = False  # all that the summary and the single-SNP terms estimate
    notices: list[Notice] = field(default_factory=list)

    def of_totals(self, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
        return {
            name: replace(q, exists=q.exists & (not self.totals)) for name, q in quantities.items()
        }

    def of_pair_terms(self, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
        kept = np.ones(quantities["omega"].values.shape[1], bool)
        kept[list(self.pair_terms)] = False
        return {name: replace(q, exists=q.exists & kept) for name, q in quantities.items()}


def what_to_withhold(trait: AlignedSumstats, context: FitContext) -> Withheld:
    """Mixed ancestry costs a fit all its estimates, and a small external panel some."""
    manifest, pair_terms = context.scores.manifest, context.design.pair_terms
    if not pair_terms:
        return Withheld()
    if is_mixed(manifest.structure):
        return Withheld(tuple(pair_terms), True, [notice("withheld", case="mixed")])
    if context.ld_kind(trait) != "external" or not 0 < manifest.n_samples < FEWEST_PEOPLE:
        return Withheld()
    terms = tuple(k for k in pair_terms if manifest.pair_terms[k].maf_class == "lowfreq")
    uncorrected = manifest.has_base and context.noise_for(trait) is None
    totals = uncorrected and noise_share(context.scores, trait) > MOST_NOISE
    case = ("both" if totals else "terms") if terms else "totals"
    said = [notice("withheld", case=case, people=manifest.n_samples)] if terms or totals else []
    return Withheld(terms, totals, said)


def noise_share(scores: ScoreSet, trait: AlignedSumstats) -> float:
    """The noise that the window adds to the all-SNP score l, over l's variance in this regression.

        noise = 2 u W mean(l) / n^2,    u the mean weight of a SNP in a score

    Each of W unlinked r2 has variance 2 / n^2, and they move together as far as their SNPs are in
    LD. The variance takes the regression's weights, which favour low scores more as N grows.
    """
    ld, people = scores.total(f"ld:{BASE}"), scores.manifest.n_samples
    weights = ldspec_weights(trait, scores)(slice(None))
    centre = np.average(ld, weights=weights)
    variance = np.average((ld - centre) ** 2, weights=weights)
    unit = scores.sums.overlap[ALL, 0, 0] / scores.sums.sizes[ALL, 0]
    noise = 2 * scores.window_snps * ld.mean() / people**2
    return float(unit * noise / variance) if variance else np.inf
