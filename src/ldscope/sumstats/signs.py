"""Where a trait's z-scores have a known sign, and for which allele.

Z is signed for the reference panel's A1 or, where the scores have no alleles, for the allele that
is A or T. An unambiguous SNP has one such allele on either strand, so traits agree on it without
one of them standing as the reference.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import thresholds as limits
from ldscope.arrays import Floats, Indices, Mask
from ldscope.notices import Notice, notice
from ldscope.sumstats.plausibility import SignDoubt, mirrored_frequencies, unsigned_effects

# A SNP's kind of alleles. Two traits share a SNP where their kinds are equal and above UNSIGNED.
# BLANK is a SNP that the file lists without a Z or an N, as munging leaves them.
ABSENT, BLANK, UNSIGNED, AS_PANEL, A_C, A_G = range(6)
_BASES = "ACGTacgt"


@dataclass(frozen=True, eq=False)
class Signs:
    """One trait's signs, along the SNPs of a reference panel."""

    source: str
    kinds: NDArray[np.uint8]
    doubt: SignDoubt | None
    """Why a signed fit must stop."""
    are_relative: bool
    """Whether the signs of different SNPs can be compared, even if all may be reversed."""
    one_signed: bool
    turned: Floats
    """At a sample of SNPs: 1 where the file's A1 is not the allele of Z, 0 where it is, or NaN."""
    frequency: Floats
    """Of the file's A1, at that sample."""

    @property
    def known(self) -> Mask:
        return self.kinds > UNSIGNED

    def mark_blank(self, snps: Indices, unused: Mask) -> None:
        self.kinds[snps[unused[snps]]] = BLANK

    def check_against(self, other: "Signs") -> None:
        """Where the scores have no alleles or frequencies, only the other trait can show these."""
        shared = np.isfinite(self.turned + other.turned)
        same = (self.turned == other.turned)[shared]
        if self.one_signed != other.one_signed and (doubt := unsigned_effects([same])):
            raise doubt.error(self.source if self.one_signed else other.source)
        ours, theirs = self.frequency[shared], other.frequency[shared]
        may_be_maf = not ((ours > 0.5).any() and (theirs > 0.5).any())
        theirs = np.where(same, theirs, 1 - theirs)
        if doubt := mirrored_frequencies(ours, theirs, may_be_maf, "each other"):
            raise doubt.error(f"{self.source} with {other.source}")


def by_own_alleles(table: pl.DataFrame) -> NDArray[np.int8]:
    """Each row's kind, negated where its A1 is not the allele that is A or T."""
    width = len(_BASES) + 1
    kinds = np.full((width, width), UNSIGNED, np.int8)
    for kind, pairs in ((A_C, ("AC", "TG")), (A_G, ("AG", "TC"))):
        for pair in pairs:
            weak, strong = ([_BASES.index(base), _BASES.index(base.lower())] for base in pair)
            kinds[np.ix_(weak, strong)], kinds[np.ix_(strong, weak)] = kind, -kind
    a1, a2 = (
        table[name].cast(pl.Enum(list(_BASES)), strict=False).to_physical().fill_null(width - 1)
        for name in ("A1", "A2")
    )
    return kinds.take(a1.to_numpy() * width + a2.to_numpy())


def doubt_from_panel(
    turned: Mask, listed: Floats, theirs: Floats, plain: Mask, one_signed: bool
) -> SignDoubt | None:
    """Judge a trait's effect alleles by the reference panel, at the `plain` SNPs of known strand.

    `turned` says where A1 is the panel's A2, `listed` is its frequency in the file, and `theirs` is
    that of the panel's A1.
    """
    may_be_maf = not (listed > 0.5).any()
    turned, listed, theirs = turned[plain], listed[plain], theirs[plain]
    is_minor = ((theirs < 0.5) != turned)[np.isfinite(theirs)]
    if one_signed and (doubt := unsigned_effects([turned, is_minor])):
        return doubt
    ours = np.where(turned, 1 - listed, listed)
    return mirrored_frequencies(ours, theirs, may_be_maf, "the panel's")


def strands_by_frequency(
    ours: Floats, theirs: Floats, plain: Mask, notices: list[Notice]
) -> tuple[Mask, Mask]:
    """Where frequency tells the strand, and where it tells the opposite one.

    It tells nothing if it contradicts the alleles of the `plain` SNPs, whose strand is known.
    """
    clear = np.minimum(np.abs(ours - 0.5), np.abs(theirs - 0.5)) > 0.5 - limits.CLEAR_MAF
    opposite = (ours > 0.5) != (theirs > 0.5)
    controls = opposite[clear & plain]
    if len(controls) >= limits.FEWEST_COMPARED and controls.mean() > limits.MOST_CONTRARY:
        notices.append(notice("other_common_allele", share=controls.mean()))
        clear[:] = False
    near = np.abs(np.where(opposite, 1 - ours, ours) - theirs) < limits.NEAR_FREQUENCY
    return clear & near, opposite
