"""A trait's rows, set against a panel's SNPs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import thresholds as limits
from ldscope.arrays import Floats, Indices, Mask
from ldscope.errors import InputError, some
from ldscope.notices import Notice, notice
from ldscope.sumstats.alleles import AlleleFit
from ldscope.sumstats.lookup import Lookup, other_rows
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
    notices: list[Notice]
    """How the trait was read, and what matching found, such as another genome build."""
    frequencies: tuple[NDArray[np.float64], NDArray[np.float64]]
    """The trait's and the panel's, of either allele, for a sample of the matched SNPs."""
    signs: Signs | None = None
    """If asked for. Z is then turned to the allele that they name."""


def _panel_frequencies(panel: Lookup, snps: NDArray) -> NDArray[np.float64]:
    """Of either allele. Published scores name no alleles, but some have the MAF."""
    frequencies = panel.column("FREQ").gather(snps).to_numpy()
    return (
        panel.column("MAF").gather(snps).to_numpy() if np.isnan(frequencies).all() else frequencies
    )


def match_batches(
    batches: Iterable[pl.DataFrame], panel: Lookup, reader: Reader, *, signs: bool = False
) -> Matched:
    """Match a reader's batches by ID, or else by position; alleles settle repeats.

    Only numbers are kept, and only of the rows that are linked. Asking for `signs` loses no row.
    """
    search, own_kinds = Search(panel), list[NDArray]()
    listed = None  # the frequencies of the file's A1
    for table in (part for batch in batches for part in batch.iter_slices(_ROWS_AT_ONCE)):
        rows, snps, fits = search.add(table)
        if signs and panel.lacks_alleles:
            own_kinds.append(by_own_alleles(table))
        if table["FREQ"].count():
            listed = np.full(panel.height, np.nan) if listed is None else listed
            fitting = fits != AlleleFit.NEITHER
            listed[snps[fitting]] = table["FREQ"].to_numpy()[rows[fitting]]
    links = search.finish(reader.label)
    links.settle(reader.label, search.first_ids, panel)
    sample = links.snps[:: len(links.rows) // _SAMPLE + 1]
    ours = np.full(len(sample), np.nan) if listed is None else listed[sample]
    theirs = ours if np.isnan(ours).all() else _panel_frequencies(panel, sample)
    z_by_snp, n_by_snp = links.by_snp(panel)
    known = None
    if signs:
        own = _joined(own_kinds)[links.rows] if own_kinds else None
        known = _signs(z_by_snp, links, panel, reader, own, listed)
    losses, notices = dict(reader.losses) | links.losses, reader.notices + links.notices
    return Matched(z_by_snp, n_by_snp, losses, notices, (ours, theirs), known)


def _signs(
    z: Floats,
    links: "Links",
    panel: Lookup,
    reader: Reader,
    own: NDArray[np.int8] | None,
    listed: Floats | None,
) -> Signs:
    """Settle each SNP's sign, and turn `z` to fit.

    `own` has each link's kind where the panel has no alleles.
    """
    kinds, turned = np.zeros(panel.height, np.uint8), np.zeros(panel.height, bool)
    kinds[links.snps], turned[links.snps], doubt = AS_PANEL, links.turned, reader.sign_doubt
    sample, is_signed = slice(None, None, panel.height // _SAMPLE + 1), reader.signed
    frequency = np.full(len(kinds[sample]), np.nan) if listed is None else listed[sample].copy()
    if own is not None:
        kinds[links.snps], turned[links.snps] = np.abs(own), own < 0
        z *= 1 - 2 * turned.view(np.int8)
    elif panel.has_alleles:
        kinds[links.snps[links.fits == AlleleFit.UNKNOWN]] = ABSENT
        ambiguous = panel.strand_ambiguous & (kinds > UNSIGNED)
        plain, theirs = (kinds > UNSIGNED) & ~ambiguous, panel.column("FREQ").to_numpy()
        evidence = turned[sample], frequency, theirs[sample], plain[sample]
        doubt = doubt or doubt_from_panel(*evidence, reader.one_signed)
        if listed is not None and ambiguous.any():
            ours = np.where(turned, 1 - listed, listed)
            clear, opposite = strands_by_frequency(ours, theirs, plain, links.notices)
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


class Search:
    """Links a GWAS's rows a batch at a time. What depends on all of them waits for `finish`."""

    def __init__(self, panel: Lookup) -> None:
        self.n_rows, self.first_ids, self._panel = 0, list[str](), panel
        self._placed: list[Mask] = []  # which links are by position
        self._links: tuple[list[NDArray], ...] = ([], [], [], [], [])  # rows, SNPs, fits, Z and N
        self._agreement: list[Mask] = []
        self._extents: list[pl.DataFrame] = []
        self._n_named = 0  # links by ID that fit

    def add(self, table: pl.DataFrame) -> tuple[Indices, Indices, NDArray[np.int8]]:
        """The batch's links: by ID, and then by position for the rows that have no fit."""
        panel = self._panel
        rows, snps = panel.by_id(table["SNP"])
        fits = panel.fits(table, rows, snps)
        self._agreement.append(panel.agreement(table, rows, snps))
        fitting, n_by_id = rows[fits != AlleleFit.NEITHER], len(rows)
        self._n_named += len(fitting)
        if self._doubts_build(self._n_named):
            self._extents.append(panel.extent(table))
        rest = other_rows(fitting, table.height)
        at, more = panel.by_place(table.select("SNP", "CHR", "BP")[rest])
        if len(at):
            rows, snps = np.r_[rows, rest[at]], np.r_[snps, more]
            fits = np.r_[fits, panel.fits(table, rest[at], more)]
        self._placed.append(np.arange(len(rows)) >= n_by_id)
        z, n = (table[name].to_numpy().take(rows) for name in ("Z", "N"))
        links: list[NDArray] = [rows + self.n_rows, snps, fits, z, n]
        for parts, part in zip(self._links, links, strict=True):
            parts.append(part)
        self.first_ids += table["SNP"].head(3 - len(self.first_ids)).to_list()
        self.n_rows += table.height
        return rows, snps, fits

    def finish(self, source: str) -> "Links":
        """The links that stand, once the genome build is known."""
        rows, snps, fits, z, n = map(_joined, self._links)
        named, placed, notices = np.concatenate(self._agreement), _joined(self._placed), []
        kept: Mask | slice = slice(None)
        if len(named) >= limits.FEWEST_COMPARED and named.mean() < 0.5:
            kept = ~placed
            notices.append(notice("other_build", share=1 - named.mean()))
        elif placed.any():  # a position counts only at a SNP that IDs left without a fit
            fitting, free = fits != AlleleFit.NEITHER, np.ones(self._panel.height, bool)
            free[snps[fitting & ~placed]] = False
            kept = ~placed | free[snps]
            if count := np.count_nonzero(placed & kept & fitting):
                notices.append(notice("matched_by_position", count=count))
        links = Links(rows[kept], snps[kept], fits[kept], z[kept], n[kept], notices, self.n_rows)
        if self._doubts_build(n_fit := int(np.count_nonzero(links.fits != AlleleFit.NEITHER))):
            self._panel.check_build(pl.concat(self._extents), n_fit, source)
        return links

    def _doubts_build(self, n_fit: int) -> bool:
        """Whether neither IDs nor the number of fits have yet settled the genome build."""
        few_named = sum(map(len, self._agreement)) < limits.FEWEST_COMPARED
        few_fit = n_fit < limits.LEAST_BUILD_OVERLAP * self._panel.height
        return self._panel.has_places and few_named and few_fit


@dataclass
class Links:
    """Pairs of a trait row and a panel SNP that may be the same variant."""

    rows: Indices
    snps: Indices
    fits: NDArray[np.int8]
    z: Floats
    n: Floats
    notices: list[Notice]
    n_rows_left: int

    def __post_init__(self) -> None:
        self.turned = self.fits == AlleleFit.A2
        self.losses: dict[str, int] = {}
        self.count_lost(NOT_IN_PANEL)

    def settle(
        self, source: str, ids: Iterable[str], panel: Lookup, has_strand: Mask | None = None
    ) -> None:
        """Turn Z to the panel's A1, and keep the single links that fit. `ids` are examples."""
        self.z *= 1 - 2 * self.turned.view(np.int8)
        tests = {_NO_FIT: self.fits != AlleleFit.NEITHER}
        if has_strand is not None:
            tests["strand is ambiguous (A/T or C/G)"] = has_strand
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
        z, n = (np.full(panel.height, np.nan) for _ in range(2))  # apart, so each can be freed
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
            self.rows, self.snps, self.fits = self.rows[kept], self.snps[kept], self.fits[kept]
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


def _joined(parts: list[NDArray]) -> NDArray:
    """The parts as one array. The list is emptied, to free them."""
    whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
    parts.clear()
    return whole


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
