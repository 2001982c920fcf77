"""What a fit does with loci of large effect.

The reference programs drop each SNP whose z^2 is over a limit. That drops the locus's heritability,
and leaves its shoulders to raise the intercept. Keeping it in one regression has no bias, but lets
a few loci tilt the line. So the intercept comes from the genome without those loci, each left out
whole, and the slopes from every SNP.
"""

import numpy as np

from ldscope.arrays import Mask
from ldscope.engine.context import FitContext
from ldscope.engine.traits import AlignedSumstats, outlier_limit
from ldscope.thresholds import CHISQ_MAX, LARGE_LOCUS_BP, LARGE_LOCUS_RATIO, MOST_IN_LARGE_LOCI


def filtered(trait: AlignedSumstats, context: FitContext, keep_large: bool) -> AlignedSumstats:
    """With `keep_large`, only a z^2 above N goes, at which one SNP explains half of the trait."""
    if keep_large:
        return trait.below(np.maximum(trait.n, CHISQ_MAX), "N")
    return trait.without_outliers(context.options.chisq_max, context.by_ldspec)


def large_loci(trait: AlignedSumstats, context: FitContext) -> Mask | None:
    """The SNPs near a z^2 that is over the programs' limit, and far over its expectation.

    That is 1 + (mean z^2 - 1) l / mean l, from the all-SNP score l and z^2 capped at the limit. If
    such loci cover most of the genome, only the larger ones count.
    """
    chi2, limit = trait.chi2, outlier_limit(trait.max_n)
    peaks = np.flatnonzero(trait.used & (chi2 >= limit))
    if trait.input.intercept is not None or not len(peaks):
        return None
    ld = context.all_snp_score
    slope = max(trait.mean(np.minimum(chi2, limit)) - 1, 0) / max(trait.mean(ld), 1)
    peaks = peaks[chi2[peaks] >= LARGE_LOCUS_RATIO * (1 + slope * ld[peaks])]
    while len(peaks):
        near, bp = np.zeros(len(ld), bool), context.scores.total("BP")
        for rows in context.scores.chromosomes.values():
            centres = bp[peaks[(peaks >= rows.start) & (peaks < rows.stop)]]
            starts = np.searchsorted(bp[rows], centres - LARGE_LOCUS_BP)
            stops = np.searchsorted(bp[rows], centres + LARGE_LOCUS_BP, "right")
            for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
                near[rows][start:stop] = True
        near[peaks] = True
        if np.count_nonzero(near & trait.used) <= MOST_IN_LARGE_LOCI * trait.count:
            return near
        peaks = peaks[chi2[peaks] > np.median(chi2[peaks])]
    return None
