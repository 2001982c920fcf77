"""The numbers that a pair analysis leaves blank, as a small external panel biases them.

From n people, each r² has a noise of about 1 / n, and a score sums that over the W SNPs of its
window. Noise in a regressor flattens its slope, by a share that grows as W / n². Low-frequency SNPs
have the smallest scores, so they suffer first. The limits come from docs/validation.md.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from ldscope.methods.derived import Quantity
from ldscope.methods.design import Design
from ldscope.methods.diagnoses import Diagnosis
from ldscope.methods.scores import ScoreSet

FEWEST_PEOPLE = 3_000  # who carry 30 copies of the rarest low-frequency allele
MOST_NOISE = 0.002  # W / n², at which h2 and SCV are about 5% too low
_BASE_PAIRS = {"Mb": 1e6, "cM": 1e6, "kb": 1e3, "bp": 1}  # a cM at the human average
_MOST_SAMPLED = 10_000


@dataclass(frozen=True)
class Withheld:
    """By default, nothing."""

    pair_terms: tuple[int, ...] = ()  # by their place in the store
    totals: bool = False  # all that the summary and the single-SNP terms estimate
    reason: str = ""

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


def withheld_if_external(scores: ScoreSet, design: Design) -> Withheld:
    """What to withhold from a trait for which these scores are external."""
    manifest, people = scores.manifest, scores.manifest.n_samples
    if not (design.pair_terms and manifest.convention == "standard" and 0 < people < FEWEST_PEOPLE):
        return Withheld()
    terms = tuple(k for k in design.pair_terms if manifest.pair_terms[k].maf_class == "lowfreq")
    totals = bool(_window_snps(scores) > MOST_NOISE * people**2)
    what = ["the low-frequency pair terms"] * bool(terms)
    what += ["h2, SCV, shrinkage, the intercept and the single-SNP terms"] * totals
    if not what:
        return Withheld()
    reason = (
        f"Withheld: {'; '.join(what)}. An external panel of {people:,} people biases them. Score "
        f"the GWAS's own people, or at least {FEWEST_PEOPLE:,} others. If these are its own, give "
        "--ld in-sample."
    )
    return Withheld(terms, totals, reason + " For h2 alone, run `ldscope h2`." * totals)


def _window_snps(scores: ScoreSet) -> float:
    """W: the mean number of panel SNPs in a scored SNP's window, or 0 if that is not known."""
    manifest = scores.manifest
    if not (window := re.fullmatch(r"(.+?)(Mb|cM|kb|bp|SNPs)", manifest.window)):
        return 0
    size, total = float(window[1]), 0.0
    for chromosome, rows in scores.chromosomes.items():
        bp, snps = scores.column("BP", rows).to_numpy(), manifest.chromosome_sizes[chromosome]
        if window[2] == "SNPs":
            total += len(bp) * min(2 * size + 1, snps)
            continue
        centres, reach = bp[:: 1 + len(bp) // _MOST_SAMPLED], size * _BASE_PAIRS[window[2]]
        inside = np.searchsorted(bp, centres + reach, "right") - np.searchsorted(
            bp, centres - reach
        )
        total += snps * inside.mean()  # unscored SNPs are taken to be spread like the scored
    return total / manifest.n_scored
