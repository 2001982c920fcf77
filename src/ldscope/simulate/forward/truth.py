"""True effect correlations and LD in evolved populations: sums per run, then ratios over runs.

With b = beta sqrt(2p(1-p)) the effect of a standardised derived allele, and sums over the pairs of
one term in all runs,

    xi        = sum b_i b_j / (pairs x mean of b^2 over the SNPs of the term's MAF class)
    xi_causal = sum b_i b_j / sum |b_i b_j|

xi is what a fit estimates, as it cannot tell which SNPs are neutral. xi_causal leaves those out.
Standard errors are those of the jackknife that deletes one run at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ldscope.arrays import Floats
from ldscope.model.model import PRESETS, PROXIMITY_BINS
from ldscope.model.terms import LOW_FREQUENCY_MAF, MAF_CLASSES, in_maf_class
from ldscope.simulate.forward.population import LENGTH_BP, EvolvedRegion

TERMS = PRESETS["proximity"].pair_rules
PAIR_KINDS = {"opposite": -1, "same": 1, "neutral": 0}  # by the sign of beta_i beta_j
_FARTHEST_BP = max(upper for _, upper in PROXIMITY_BINS.values())


@dataclass(frozen=True)
class Tally:
    """One run's sums."""

    terms: Floats  # (TERMS, 5): pairs, b_i b_j, |b_i b_j|; the MAF class's SNPs, and their b^2
    kinds: Floats  # (PAIR_KINDS, 3): pairs, D, r
    diversity: float  # the chance that two haplotypes differ at a base


def tally(region: EvolvedRegion) -> Tally:
    """Sum a run's pairs. r is the correlation of genotypes, and D half their covariance."""
    p, n = region.frequency, region.haplotypes.shape[1] // 2
    diversity = float(np.sum(2 * p * (1 - p))) * 2 * n / (2 * n - 1) / LENGTH_BP
    region = region.where(region.maf >= LOW_FREQUENCY_MAF)
    p, maf, calls = region.frequency, region.maf, region.calls.astype(np.float64)
    b = region.effects * np.sqrt(2 * p * (1 - p))
    copies = calls.sum(axis=1)
    covariance = (n * (calls @ calls.T) - np.outer(copies, copies)) / n**2  # its sign is exact
    i, j = np.nonzero(np.triu(region.bp - region.bp[:, None] < _FARTHEST_BP, 1))
    apart, product, shared = region.bp[j] - region.bp[i], b[i] * b[j], covariance[i, j]
    r = shared / np.sqrt(covariance[i, i] * covariance[j, j])

    classes = {name: in_maf_class(maf, name) for name in MAF_CLASSES}
    terms = []
    for term in TERMS:
        snps, (lower, upper) = classes[str(term.maf_class)], term.distance
        near = (lower <= apart) & (apart < upper)
        inside = product[near & snps[i] & snps[j] & (np.sign(shared) == term.ld_sign)]
        terms.append((len(inside), inside.sum(), abs(inside).sum(), snps.sum(), b[snps] @ b[snps]))
    masks = (np.sign(product) == sign for sign in PAIR_KINDS.values())
    kinds = [(mask.sum(), shared[mask].sum() / 2, r[mask].sum()) for mask in masks]
    return Tally(np.array(terms, np.float64), np.array(kinds, np.float64), diversity)


def xi_table(tallies: Sequence[Tally]) -> pl.DataFrame:
    sums = np.array([one.terms for one in tallies]).T
    return pl.DataFrame(
        {
            "term": [term.name for term in TERMS],
            "distance_from": [term.distance[0] for term in TERMS],
            "distance_to": [term.distance[1] for term in TERMS],
            "maf_class": [term.maf_class for term in TERMS],
            "ld_sign": [term.ld_sign for term in TERMS],
            "n_pairs": 2 * sums[0].sum(axis=-1).astype(np.int64),  # ordered, as in a fit
            **_estimate("xi", sums, lambda s: s[1] / (s[0] * s[4] / s[3])),
            **_estimate("xi_causal", sums, lambda s: s[1] / s[2]),
        },
        nan_to_null=True,
    )


def ld_table(tallies: Sequence[Tally]) -> pl.DataFrame:
    sums = np.array([one.kinds for one in tallies]).T
    return pl.DataFrame(
        {
            "pairs": list(PAIR_KINDS),
            "n_pairs": 2 * sums[0].sum(axis=-1).astype(np.int64),  # ordered, as in a fit
            **_estimate("d", sums, lambda s: s[1] / s[0]),
            **_estimate("r", sums, lambda s: s[2] / s[0]),
        },
        nan_to_null=True,
    )


def diversity_table(tallies: Sequence[Tally]) -> pl.DataFrame:
    sums = np.array([[(1.0, one.diversity)] for one in tallies]).T
    return pl.DataFrame(_estimate("diversity", sums, lambda s: s[1] / s[0]))


def _estimate(name: str, sums: Floats, ratio: Callable[[Floats], Floats]) -> dict[str, Floats]:
    """A function of the totals of `sums` (quantities, rows, runs), with its standard error."""
    totals = sums.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        se = np.sqrt((sums.shape[-1] - 1) * ratio(totals - sums).var(axis=-1))
        return {name: ratio(totals)[:, 0], f"{name}_se": se}
