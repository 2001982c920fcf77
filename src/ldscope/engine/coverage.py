"""Whether a model has a base annotation: a term for all SNPs, or terms that add up to one.

Without it, the SNPs that the terms leave out are held to have no effect. Their heritability goes to
whichever terms are in LD with them, so that even a random annotation is enriched.
"""

from collections.abc import Sequence

import numpy as np

from ldscope.arrays import Floats
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.notices import notice
from ldscope.store.manifest import ALL, COMMON
from ldscope.thresholds import MOST_UNCOVERED, SAME_PANEL_RATIO


def spans_all_snps(overlap: Floats) -> bool:
    """Whether some combination of annotations is 1 at every SNP.

    `overlap` is A'A, with a first column of ones. Here two bins cover 10 SNPs, and one does not:

    >>> bins = np.array([[10.0, 4, 6], [4, 4, 0], [6, 0, 6]])
    >>> spans_all_snps(bins), spans_all_snps(bins[:2, :2])
    (True, False)
    """
    norms = np.sqrt(overlap.diagonal())
    norms[norms == 0] = 1
    cosines = overlap / np.outer(norms, norms)
    explained = cosines[0, 1:] @ np.linalg.lstsq(cosines[1:, 1:], cosines[0, 1:])[0]
    return bool(cosines[0, 0] - explained <= MOST_UNCOVERED)


def lacks_base(scores: ScoreSet, terms: Sequence[int]) -> bool:
    """Whether these fitted single-SNP terms are known to leave some SNPs out."""
    manifest = scores.manifest
    if 0 in terms and (manifest.has_annotations or len(manifest.snp_terms) > 1):
        return False
    for snps in (ALL, COMMON) if manifest.has_annotations else ():
        overlap = scores.sums.overlap[snps][np.ix_([0, *terms], [0, *terms])]
        if not np.isnan(overlap).any():
            binary = [manifest.snp_terms[c].binary for c in (0, *terms)]
            overlap[0] = np.where(binary, overlap.diagonal(), overlap[0])  # M may lack a few SNPs
            return not spans_all_snps(overlap)
    return _fall_short_of_weights(scores, terms)


def _fall_short_of_weights(scores: ScoreSet, terms: Sequence[int]) -> bool:
    """Without annotations: scores of sets that cover all SNPs sum to at least the weights' score.

    That holds for counts of SNPs, and not for annotations on some other scale.
    """
    manifest, sizes = scores.manifest, scores.sums.overlap[COMMON, 0, terms]
    if not manifest.has_weights or manifest.alpha != -1 or (sizes != sizes.round()).any():
        return False
    total = scores.total(*(f"ld:{manifest.snp_terms[c].name}" for c in terms))
    return bool(total.mean() < SAME_PANEL_RATIO * scores.total("weight_ld").mean())


def no_base_error(scores: ScoreSet) -> InputError:
    """The refusal of a model that lacks a base annotation."""
    return InputError(str(notice("no_base", scores=scores.name)))
