"""The filter of large effects that products need.

Dropping a locus's largest z-scores leaves its shoulders, whose products no pair model explains. So
a locus goes whole, or stays whole.
"""

import numpy as np

from ldscope.engine.observed import Observed
from ldscope.engine.scores import ScoreSet
from ldscope.model.terms import BASE

TIMES_EXPECTED = 100  # which no normal z^2 reaches, however strong the signal
REACH_BP = 250_000


def without_large_loci(trait: Observed, scores: ScoreSet) -> Observed:
    """Leave out all SNPs near one whose z^2 is over the usual limit, and far over its expectation.

    That is 1 + (mean z^2 - 1) l / mean l, from the all-SNP score l and z^2 capped at the limit.
    """
    limit = trait.outlier_limit(trait.n)
    large = np.flatnonzero(trait.used & (trait.chi2 >= limit))
    if not len(large):
        return trait
    ld = scores.total(f"ld:{BASE}")
    slope = max(trait.mean(np.minimum(trait.chi2, limit)) - 1, 0) / trait.mean(ld)
    large = large[trait.chi2[large] >= TIMES_EXPECTED * (1 + slope * ld[large])]
    near = np.zeros(len(ld), bool)
    for rows in scores.chromosomes.values():
        if len(own := large[(large >= rows.start) & (large < rows.stop)]):
            bp = scores.total("BP")
            peaks = np.sort(bp[own])
            passed = np.searchsorted(peaks, bp[rows] - REACH_BP)
            near[rows] = np.searchsorted(peaks, bp[rows] + REACH_BP, "right") > passed
    return trait.without(near, f"within {REACH_BP // 1000} kb of a large effect")
