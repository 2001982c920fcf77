"""A trait's rows, set against a panel's SNPs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats
from ldscope.errors import InputError, some
from ldscope.sumstats.alleles import AlleleFit, is_on_other_strand, is_strand_ambiguous
from ldscope.sumstats.lookup import CandidateLinks, Lookup, Search, joined
from ldscope.sumstats.plausibility import SignDoubt, check_along_genome
from ldscope.sumstats.reader import Reader, describe_losses
from ldscope.sumstats.signs import (
    ABSENT,
    AS_PANEL,
    UNSIGNED,
    Signs,
    by_own_alleles,
    doubt_from_panel,
    strands_by_frequency,
)

NOT_IN_PANEL = "not in the panel"
CONTRADICTING, REPEATED = "duplicates that contradict each other", "exact duplicates"
_SAMPLE = 20_000
_ROWS_AT_ONCE = 1 << 19
_NO_FIT = "alleles do not fit the panel"
_NO_SIGNS = SignDoubt(
    "has no SNP whose alleles tell which of them raises the trait, and this fit needs signs",
    "Name the alleles and the effect with --column A1=NAME, A2=NAME and BETA=NAME.",
)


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
    signs: Signs | None = None
    """If asked for. Z is then turned to the allele that they name."""


def match_batches(
    batches: Iterable[pl.DataFrame], panel: Lookup, reader: Reader, *, signs: bool = False
) -> Matched:
    """Match a reader's batches by ID, or else by position; alleles settle repeats.

    Only numbers are kept, and only of the rows that are linked. Asking for `signs` loses no row.
    """
    search, ids, listed = Search(panel), list[str](), None  # the frequencies of the file's A1
    z, n, own_kinds = list[NDArray](), list[NDArray](), list[NDArray]()
    for table in (part for batch in batches for part in batch.iter_slices(_ROWS_AT_ONCE)):
        rows, snps, fits = search.add(table)
        z.append(table["Z"].to_numpy().take(rows))
        n.append(table["N"].to_numpy().take(rows))
        ids += table["SNP"].head(3 - len(ids)).to_list()
        if signs and panel.lacks_alleles:
            own_kinds.append(by_own_alleles(table))
        if table["FREQ"].count():
            listed = np.full(panel.height, np.nan) if listed is None else listed
            fitting = fits != AlleleFit.NEITHER
            listed[snps[fitting]] = table["FREQ"].to_numpy()[rows[fitting]]
    found, kept = search.finish(reader.label)
    links = Links(found, joined(z)[kept], joined(n)[kept], search.n_rows)
    tests = {_NO_FIT: found.fits != AlleleFit.NEITHER}
    unknown = found.snps[found.fits == AlleleFit.UNKNOWN] if signs else None
    del found
    links.settle(tests, reader.label, ids, panel)
    sample = links.snps[:: len(links.rows) // _SAMPLE + 1]
    ours = np.full(len(sample), np.nan) if listed is None else listed[sample]
    theirs = ours if np.isnan(ours).all() else panel.column("FREQ").gather(sample).to_numpy()
    z_by_snp, n_by_snp = links.by_snp(panel)
    known = None
    if unknown is not None:
        own = joined(own_kinds)[links.rows] if own_kinds else None
        known = _signs(z_by_snp, links, panel, reader, own, unknown, listed)
    losses = dict(reader.losses) | links.losses
    return Matched(z_by_snp, n_by_snp, losses, links.notes, (ours, theirs), known)


def _signs(
    z: Floats,
    links: "Links",
    panel: Lookup,
    reader: Reader,
    own: NDArray[np.int8] | None,
    unknown: NDArray,
    listed: Floats | None,
) -> Signs:
    """Settle each SNP's sign, and turn `z` to fit.

    `own` has each link's kind where the panel has no alleles. `unknown` lists the SNPs whose rows
    have none.
    """
    kinds, turned = np.zeros(panel.height, np.uint8), np.zeros(panel.height, bool)
    kinds[links.snps], turned[links.snps], doubt = AS_PANEL, links.turned, reader.sign_doubt
    sample, is_signed = slice(None, None, panel.height // _SAMPLE + 1), reader.signed
    frequency = np.full(len(kinds[sample]), np.nan) if listed is None else listed[sample].copy()
    if own is not None:
        kinds[links.snps], turned[links.snps] = np.abs(own), own < 0
        z *= 1 - 2 * turned.view(np.int8)
    elif panel.has_alleles:
        kinds[unknown] = ABSENT
        ambiguous = panel.strand_ambiguous & (kinds > UNSIGNED)
        plain, theirs = (kinds > UNSIGNED) & ~ambiguous, panel.column("FREQ").to_numpy()
        evidence = turned[sample], frequency, theirs[sample], plain[sample]
        doubt = doubt or doubt_from_panel(*evidence, reader.one_signed)
        if listed is not None and ambiguous.any():
            ours = np.where(turned, 1 - listed, listed)
            clear, opposite = strands_by_frequency(ours, theirs, plain, links.notes)
            opposite &= ambiguous & clear
            z[opposite], turned[opposite] = -z[opposite], ~turned[opposite]
            ambiguous &= ~clear
        kinds[ambiguous] = ABSENT
    else:  # signs are taken as they stand, so a negative Z shows that there are any
        is_signed, frequency[:] = is_signed or bool((z < 0).any()), np.nan
    if not (is_signed and (kinds > UNSIGNED).any()):
        doubt = _NO_SIGNS
    choice = np.where(kinds[sample] > UNSIGNED, turned[sample], np.nan)
    if own is None and not panel.has_alleles:
        choice[:] = np.nan
    are_relative = reader.signed and not reader.sign_doubt
    return Signs(reader.label, kinds, doubt, are_relative, reader.one_signed, choice, frequency)


def link(table: pl.DataFrame, reader: Reader, panel: Lookup, extent: pl.DataFrame) -> "Links":
    """One of a reader's rows for each SNP that has one. See `Lookup.candidates` for `extent`."""
    found = panel.candidates(table, reader.label, extent)
    z, n = (table[name].to_numpy()[found.rows] for name in ("Z", "N"))
    links = Links(found, z, n, table.height)
    tests = {_NO_FIT: found.fits != AlleleFit.NEITHER}
    if reader.signed:
        sure = _settle_strands(table, reader, panel, links, found)
        tests["strand is ambiguous (A/T or C/G)"] = sure
    links.settle(tests, reader.label, table["SNP"].head(3), panel)
    return links


def _settle_strands(
    table: pl.DataFrame, reader: Reader, panel: Lookup, links: "Links", found: CandidateLinks
) -> NDArray[np.bool_]:
    """Which links have a known strand: all, if hardly any other SNP is on the opposite one.

    Otherwise frequency decides, and those that it puts on the opposite strand are turned.
    """
    alleles = panel.alleles(table, links.rows, links.snps)
    ambiguous = is_strand_ambiguous(alleles)
    plain = ~ambiguous & (found.fits <= AlleleFit.A2)
    if n_flipped := np.count_nonzero(is_on_other_strand(alleles) & plain):
        links.notes.append(f"{n_flipped:,} SNPs are on the other strand from the panel's.")
    listed = table["FREQ"].to_numpy()[links.rows]
    theirs = panel.column("FREQ").to_numpy()[links.snps]
    if doubt := doubt_from_panel(links.turned, listed, theirs, plain, reader.one_signed):
        raise doubt.error(reader.label)
    ours = np.where(links.turned, 1 - listed, listed)
    clear, opposite = strands_by_frequency(ours, theirs, plain, links.notes)
    if n_flipped <= 0.01 * np.count_nonzero(plain):
        return np.ones(len(ambiguous), bool)
    settled = ambiguous & clear
    links.turned ^= settled & opposite
    if settled.any():
        links.notes.append(f"Frequency gave the strand of {settled.sum():,} A/T and C/G SNPs.")
    return ~ambiguous | settled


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
