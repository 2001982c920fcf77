"""Where products of z-scores can be trusted. Each check gives the reason why not, or None."""

from typing import NamedTuple, SupportsFloat

import numpy as np

from ldscope import thresholds as limits
from ldscope.arrays import Floats, Mask
from ldscope.engine.context import FitContext
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats
from ldscope.notices import Notice, notice
from ldscope.options.fits import PairOptions
from ldscope.store.reader import HeldStore

_MOST_SAMPLED = 100_000


class Tallies(NamedTuple):
    """Sums over pairs of SNPs in LD, with s the sign of r and v = (z_i^2 + z_j^2) / 2.

    Each is (blocks, classes of |r|). The last class has the first's pairs that lack one SNP, and
    the one before it those in perfect LD.
    """

    pairs: Floats
    squares: Floats  # v
    expected: Floats  # |r| v
    found: Floats  # s z_i z_j
    loose: Floats  # 1 - r^2
    loose_squares: Floats  # (1 - r^2) v
    apart: Floats  # the pairs whose z-scores differ, which in perfect LD they cannot

    @classmethod
    def of(cls, sums: Floats) -> "Tallies":
        return cls(*np.moveaxis(sums, -1, 0))


def no_products(case: str, expected: bool = False, **values: SupportsFloat) -> Notice:
    """The reason for falling back. One that is `expected` with such a panel is no warning."""
    return notice("no_products", "info" if expected else None, case=case, **values)


def _was_asked_for(context: FitContext) -> bool:
    return isinstance(context.options, PairOptions) and context.options.estimator == "products"


def _unfit_scores(scores: ScoreSet) -> str | None:
    if scores.manifest.convention == "ldspec":
        return "convention"
    if scores.manifest.source is not None:
        return "imported"
    if isinstance(scores.store, HeldStore):
        return "joined"
    return None if scores.manifest.product_chunk else "not_stored"


def why_not_trait(trait: AlignedSumstats, context: FitContext) -> Notice | None:
    """What rules products out before any pass."""
    asked, people = _was_asked_for(context), context.scores.manifest.n_samples
    if case := _unfit_scores(context.scores):
        return no_products(case, expected=not asked)
    if context.ld_kind(trait) == "external":
        return no_products("external", expected=not asked)
    if not asked and people < limits.LEAST_PANEL * trait.max_n:
        return no_products("small_panel", expected=True)
    if context.options.chisq_max is not None:
        return no_products("chisq_max", expected=not asked)
    if not (trait.signs and trait.signs.are_relative and trait.signs.known.any(where=trait.used)):
        return no_products("no_signs")
    return None


def usable(trait: AlignedSumstats) -> Mask:
    """The SNPs that may enter a product: those with a sure sign and the trait's usual N."""
    assert trait.signs is not None
    return trait.used & trait.signs.known & _has_usual_n(trait)


def _has_usual_n(trait: AlignedSumstats) -> Mask:
    """Two z-scores from different individuals have a correlation that the panel does not tell."""
    sizes = trait.n[trait.used]
    sizes = sizes[:: 1 + len(sizes) // _MOST_SAMPLED]
    return np.abs(trait.n / np.quantile(sizes, 0.5, method="higher") - 1) <= limits.SAME_N


def why_too_few_snps(trait: AlignedSumstats, snps: Mask) -> Notice | None:
    """Spares a pass where so few SNPs are usable that their pairs will be too few."""
    share = float(snps.mean())
    return _shortage(trait, "few_snps", share) if share < limits.LEAST_USABLE_SNPS else None


def why_too_few_pairs(trait: AlignedSumstats, coverage: float) -> Notice | None:
    """`coverage` is the share of the store's products that the trait has."""
    return _shortage(trait, "few_pairs", coverage) if coverage < limits.LEAST_COVERAGE else None


def _shortage(trait: AlignedSumstats, case: str, share: float) -> Notice:
    assert trait.signs is not None
    return no_products(
        case,
        share=share,
        absent=np.mean(~trait.used),
        unsigned=np.mean(trait.used & ~trait.signs.known),
        uneven=np.mean(trait.used & ~_has_usual_n(trait)),
    )


def why_unconfirmed(sums: Floats, context: FitContext) -> Notice | None:
    """N alone does not show that LD is in-sample: that takes perfect pairs, or the user's word."""
    perfect = Tallies.of(sums).pairs[:, -2].sum()
    if context.options.ld or _was_asked_for(context) or perfect >= limits.FEWEST_CHECKED_PAIRS:
        return None
    return no_products("unconfirmed", expected=True)


def why_peaks_lack(sums: Floats) -> Notice | None:
    """Whether absent SNPs are in LD with large z-scores, as if the file was filtered by P value."""
    total = Tallies.of(sums.sum(axis=0))
    (count, gaps), (squares, beside) = total.pairs[[0, -1]], total.squares[[0, -1]]
    if count < limits.FEWEST_CHECKED_PAIRS:
        return None
    usual = (limits.GAP_RATIO * gaps / count + limits.MOST_BESIDE_GAPS) * squares
    return no_products("peaks_removed") if beside > usual else None


def why_signs_disagree(sums: Floats) -> Notice | None:
    """Whether z-scores agree less than the panel's LD says, by more than any signal explains.

    Noise gives E[s z_i z_j] = |r| E[v], and signal moves that by about (1 - r^2) (E[v] - 1) at
    most.
    """
    by_block, total = Tallies.of(sums[:, :-1]), Tallies.of(sums[:, :-1].sum(axis=0))
    error = np.sqrt(len(sums)) * (by_block.expected - by_block.found).std(axis=0)
    allowed = limits.MOST_SHORTFALL * total.squares
    allowed += np.maximum(total.loose_squares - total.loose, 0)
    allowed += np.minimum(limits.SIGN_CHECK_Z * error, total.loose_squares)
    checked = total.pairs >= limits.FEWEST_CHECKED_PAIRS
    failed = checked & (total.expected - total.found > allowed)
    failed[-1] |= checked[-1] and total.apart[-1] > limits.MOST_APART * total.pairs[-1]
    if not failed[:-1].any():
        return no_products("other_sample") if failed[-1] else None
    agreement = total.found[failed].sum() / total.expected[failed].sum()
    if agreement < 0.5:
        return no_products("signs_lost", agreement=agreement)
    return no_products("signs_flipped", agreement=agreement, flipped=(1 - np.sqrt(agreement)) / 2)
