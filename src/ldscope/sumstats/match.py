"""A trait's rows, set against a panel's SNPs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.sumstats.alleles import AlleleFit, is_on_other_strand, is_strand_ambiguous
from ldscope.sumstats.lookup import CandidateLinks, Lookup, Search, joined
from ldscope.sumstats.plausibility import check_along_genome, mirrored_frequencies, unsigned_effects
from ldscope.sumstats.trait import Trait, describe_losses

NOT_IN_PANEL = "not in the panel"
CONTRADICTING, REPEATED = "duplicates that contradict each other", "exact duplicates"
_CLEAR_MAF, _NEAR_FREQUENCY = 0.4, 0.2
_MIN_SNPS, _SAMPLE = 20, 20_000
_ROWS_AT_ONCE = 1 << 19
_NO_FIT = "alleles do not fit the panel"

Palindromes = Literal["keep", "keep on one strand", "resolve"]


@dataclass(frozen=True)
class Matched:
    """Z and N for each SNP of a panel; NaN where the trait has nothing usable."""

    z: NDArray[np.float64]
    """For the panel's A1, wherever the alleles tell."""
    n: NDArray[np.float64]
    losses: dict[str, int]
    """The trait's rows that were left out, by reason: in reading, then in matching."""
    notes: list[str]
    """What matching found, such as another genome build."""
    frequencies: tuple[NDArray[np.float64], NDArray[np.float64]]
    """The trait's and the panel's, of either allele, for a sample of the matched SNPs."""
    signs: NDArray[np.int8] | None = None
    """If asked for, the sign of each Z with strands resolved, or 0 where it is in doubt."""


def match_batches(
    batches: Iterable[pl.DataFrame],
    panel: Lookup,
    source: str,
    losses: dict[str, int],
    *,
    signs: bool = False,
) -> Matched:
    """Match rows by ID, or else by position; alleles settle repeats.

    Only numbers are kept, and only of the rows that are linked.
    `losses` are those in reading, and need be whole only once the batches have ended. Asking for
    `signs` loses no row.
    """
    search, ids, frequencies = Search(panel), list[str](), None  # those of the panel's A1
    z, n = list[NDArray](), list[NDArray]()
    for table in (part for batch in batches for part in batch.iter_slices(_ROWS_AT_ONCE)):
        rows, snps, fits = search.add(table)
        z.append(table["Z"].to_numpy().take(rows))
        n.append(table["N"].to_numpy().take(rows))
        ids += table["SNP"].head(3 - len(ids)).to_list()
        if table["FREQ"].count():
            frequencies = np.full(panel.height, np.nan) if frequencies is None else frequencies
            fitting = fits != AlleleFit.NEITHER
            listed = table["FREQ"].to_numpy()[rows[fitting]]
            frequencies[snps[fitting]] = np.where(fits[fitting] == AlleleFit.A2, 1 - listed, listed)
    found, kept = search.finish(source)
    links = Links(found, joined(z)[kept], joined(n)[kept], search.n_rows)
    tests = {_NO_FIT: found.fits != AlleleFit.NEITHER}
    unknown = found.snps[found.fits == AlleleFit.UNKNOWN] if signs else None
    del found
    links.settle(tests, source, ids, panel)
    sample = links.snps[:: len(links.rows) // _SAMPLE + 1]
    ours = np.full(len(sample), np.nan) if frequencies is None else frequencies[sample]
    theirs = ours if np.isnan(ours).all() else panel.column("FREQ").gather(sample).to_numpy()
    matched = Matched(
        *links.by_snp(panel), dict(losses) | links.losses, links.notes, (ours, theirs)
    )
    if unknown is None:
        return matched
    return replace(matched, signs=_signs(matched, panel, unknown, frequencies))


def _signs(
    matched: Matched, panel: Lookup, unknown: NDArray, frequencies: NDArray | None
) -> NDArray[np.int8]:
    """`unknown` lists the SNPs whose rows have no alleles."""
    signs = (matched.z >= 0).view(np.int8) - (matched.z < 0).view(np.int8)
    signs[unknown] = 0
    ambiguous = panel.strand_ambiguous & (signs != 0)
    if frequencies is None or not ambiguous.any():
        return signs * ~ambiguous
    theirs, plain = panel.column("FREQ").to_numpy(), (signs != 0) & ~ambiguous
    clear, opposite = _compare_frequencies(frequencies, theirs, plain, matched.notes)
    return signs * np.where(ambiguous, clear * (1 - 2 * opposite.view(np.int8)), 1)


def link(
    trait: Trait, panel: Lookup, palindromes: Palindromes, extent: pl.DataFrame | None = None
) -> "Links":
    """One row of the trait for each SNP that has one. See `Lookup.candidates` for `extent`."""
    found = panel.candidates(trait.table, trait.source, extent)
    z, n = (trait.table[name].to_numpy()[found.rows] for name in ("Z", "N"))
    links = Links(found, z, n, trait.table.height)
    tests = {_NO_FIT: found.fits != AlleleFit.NEITHER}
    if palindromes == "resolve":
        tests["no alleles to give Z a sign"] = found.fits != AlleleFit.UNKNOWN
    if palindromes != "keep":
        sure = _settle_strands(trait, panel, links, found, palindromes)
        tests["strand is ambiguous (A/T or C/G)"] = sure
    links.settle(tests, trait.source, trait.table["SNP"].head(3), panel)
    return links


@dataclass(frozen=True)
class EffectAlleles:
    """A trait's choice of A1 at a sample of the panel's SNPs, to compare with another trait's."""

    source: str
    turned: NDArray[np.float64]
    """1 where A1 is not the allele that Z was turned to, 0 where it is, and NaN if unknown."""
    frequency: NDArray[np.float64]
    """Of the trait's A1."""
    one_signed: bool

    @classmethod
    def of(cls, trait: Trait, links: "Links", turned: NDArray, height: int) -> "EffectAlleles":
        """`turned` has a value for each link."""
        step = height // _SAMPLE + 1
        at = np.flatnonzero(links.snps % step == 0)
        sample = np.full((2, height // step + 1), np.nan)
        frequency = trait.table["FREQ"].gather(links.rows[at]).to_numpy()
        sample[:, links.snps[at] // step] = turned[at], frequency
        return cls(trait.source, sample[0], sample[1], trait.one_signed)

    def check_against(self, other: "EffectAlleles") -> None:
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


def check_raising_alleles(trait: Trait, panel: Lookup, links: "Links") -> None:
    """Refuse effects of one sign whose A1 follows the panel's A1, or its minor allele."""
    if not trait.one_signed:
        return
    known = panel.column("A1").is_not_null().to_numpy()[links.snps]
    frequency = panel.column("FREQ").to_numpy()[links.snps]
    is_minor = (frequency < 0.5) != links.turned
    if doubt := unsigned_effects([links.turned[known], is_minor[known & np.isfinite(frequency)]]):
        raise doubt.error(trait.source)


def _settle_strands(
    trait: Trait, panel: Lookup, links: "Links", found: CandidateLinks, palindromes: Palindromes
) -> NDArray[np.bool_]:
    """Which links have a known strand. Turns those that frequency puts on the other one."""
    alleles = panel.alleles(trait.table, links.rows, links.snps)
    ambiguous = is_strand_ambiguous(alleles)
    plain = ~ambiguous & (found.fits <= AlleleFit.A2)
    if n_flipped := np.count_nonzero(is_on_other_strand(alleles) & plain):
        links.notes.append(f"{n_flipped:,} SNPs are on the other strand from the panel's.")

    listed = trait.table["FREQ"].to_numpy()[links.rows]
    ours = np.where(links.turned, 1 - listed, listed)
    theirs = panel.column("FREQ").to_numpy()[links.snps]
    may_be_maf = not (listed > 0.5).any()
    if doubt := mirrored_frequencies(ours[plain], theirs[plain], may_be_maf, "the panel's"):
        raise doubt.error(trait.source)
    clear, opposite = _compare_frequencies(ours, theirs, plain, links.notes)
    if palindromes == "keep on one strand" and n_flipped <= 0.01 * np.count_nonzero(plain):
        return np.ones(len(ambiguous), bool)
    settled = ambiguous & clear
    links.turned ^= settled & opposite
    if settled.any():
        links.notes.append(f"Frequency gave the strand of {settled.sum():,} A/T and C/G SNPs.")
    return ~ambiguous | settled


def _compare_frequencies(
    ours: NDArray, theirs: NDArray, plain: NDArray[np.bool_], notes: list[str]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where frequency tells the strand, and where it tells the opposite one.

    It tells nothing if it contradicts the alleles of the `plain` SNPs, whose strand is known.
    """
    clear = np.minimum(np.abs(ours - 0.5), np.abs(theirs - 0.5)) > 0.5 - _CLEAR_MAF
    opposite = (ours > 0.5) != (theirs > 0.5)
    if len(controls := opposite[clear & plain]) >= _MIN_SNPS and controls.mean() > 0.1:
        notes.append(
            f"The common allele is not the panel's at {controls.mean():.0%} of SNPs. Check that "
            "the frequency and the effect are for the allele that was taken as the effect allele."
        )
        clear[:] = False
    near = np.abs(np.where(opposite, 1 - ours, ours) - theirs) < _NEAR_FREQUENCY
    return clear & near, opposite


class Links:
    """Pairs of a trait row and a panel SNP that may be the same variant."""

    def __init__(self, found: CandidateLinks, z: NDArray, n: NDArray, n_rows: int) -> None:
        """`z` and `n` have a value a link, and `n_rows` is the number of the trait's rows."""
        self.rows, self.snps, self.notes = found.rows, found.snps, found.notes
        self.z, self.n, self.turned = z, n, found.fits == AlleleFit.A2
        self.n_rows_left = n_rows
        self.losses: dict[str, int] = {}
        self.count_lost(NOT_IN_PANEL)

    def settle(
        self, tests: dict[str, NDArray[np.bool_]], source: str, ids: Iterable[str], panel: Lookup
    ) -> None:
        """Turn Z to the panel's A1, and keep the single links that pass. `ids` are examples."""
        self.z *= 1 - 2 * self.turned.view(np.int8)
        self.keep_passing(tests)
        self.drop_repeats()
        if not len(self.rows):
            raise _nothing_shared(source, ids, panel, self.losses)
        in_order = self.z if (self.snps[1:] > self.snps[:-1]).all() else self.by_snp(panel)[0]
        check_along_genome(
            in_order if in_order is self.z else in_order[~np.isnan(in_order)], source
        )

    def by_snp(self, panel: Lookup) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Z and N for each SNP of the panel, NaN where it has no link."""
        z, n = np.full((2, panel.height), np.nan)
        z[self.snps], n[self.snps] = self.z, self.n
        return z, n

    def count_lost(self, reason: str) -> None:
        """Put down to `reason` the rows that have newly lost their last link."""
        left = _n_distinct(self.rows)
        if left < self.n_rows_left:
            self.losses[reason] = self.n_rows_left - left
        self.n_rows_left = left

    def keep(self, kept: NDArray[np.bool_], reason: str) -> None:
        if not kept.all():
            self.rows, self.snps = self.rows[kept], self.snps[kept]
            self.z, self.n, self.turned = self.z[kept], self.n[kept], self.turned[kept]
            self.count_lost(reason)

    def keep_passing(self, tests: dict[str, NDArray[np.bool_]]) -> None:
        """Apply in turn tests that were all made on the present links."""
        alive = np.ones(len(self.rows), bool)
        for reason, passes in tests.items():
            self.keep(passes if alive.all() else passes[alive], reason)
            alive &= passes

    def drop_repeats(self) -> None:
        """Leave one row for a SNP and one SNP for a row."""
        if self.n_rows_left < len(self.rows):
            self.keep(np.bincount(self.rows)[self.rows] == 1, "fits several SNPs of the panel")
        if _n_distinct(self.snps) == len(self.snps):
            return
        shared = np.flatnonzero((np.bincount(self.snps) > 1)[self.snps])
        _, firsts, groups = np.unique(self.snps[shared], return_index=True, return_inverse=True)
        chosen = shared[firsts[groups]]  # the link that stands for all those to its SNP
        differs = (self.z[shared] != self.z[chosen]) | (self.n[shared] != self.n[chosen])
        agreed, single = np.ones((2, len(self.snps)), bool)
        agreed[shared], single[shared] = np.bincount(groups, differs)[groups] == 0, chosen == shared
        self.keep_passing({CONTRADICTING: agreed, REPEATED: single})


def _n_distinct(indices: NDArray[np.intp]) -> int:
    seen = np.zeros(indices.max(initial=0) + 1, bool)
    seen[indices] = True
    return int(np.count_nonzero(seen))


def _nothing_shared(
    source: str, ids: Iterable[str], panel: Lookup, losses: dict[str, int]
) -> InputError:
    if list(losses) == [NOT_IN_PANEL]:
        return InputError(
            f"{source} has no SNPs in common with the scores. Its IDs look like "
            f"{some(ids)}, and theirs like {some(panel.first_ids(3))}. "
            "Use the same kind of ID in both, or positions of one genome build, and scores that "
            "cover the same chromosomes."
        )
    return InputError(
        f"{source} has no usable SNPs in common with the scores "
        f"({describe_losses(losses)}). Check that both have the right alleles in A1 and A2, "
        "and that the file holds one result a SNP."
    )
