"""A trait aligned to the scores, and the response that two such traits make."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats, Indices, Mask
from ldscope.engine.checks import frequency_misfit
from ldscope.engine.inputs import TraitInput, settle_prevalence
from ldscope.engine.scores import ScoreSet
from ldscope.notices import Notice, notice
from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.match import match_batches
from ldscope.sumstats.reader import Filters, Reader
from ldscope.sumstats.signs import Signs
from ldscope.thresholds import CHISQ_MAX, CHISQ_MAX_PER_SAMPLE, MHC_START, MHC_STOP, NULL_MEDIAN

if TYPE_CHECKING:
    from ldscope.engine.estimators import Estimate


_LARGEST_Z = 1e30  # an outlier must not overflow: infinity times a weight of 0 is not 0
_MIDDLE = 0.01  # the share of a trait's SNPs, on each side of its median, that is kept in order
MHC = "chr6:25-34 Mb"
# Autosomes 1 to 22: the longer of GRCh37 and GRCh38, rounded up.
_HUMAN_MB = [250, 244, 199, 192, 182, 172, 160, 147, 142, 136, 136]
_HUMAN_MB += [134, 116, 108, 103, 91, 84, 81, 60, 65, 49, 52]
_LAST_PLINK_CODE = 26  # 23 to 26 stand for X, Y, XY and MT


@dataclass(frozen=True, eq=False)
class AlignedSumstats:
    """Z and N for every scored SNP. Both are finite, and mean something only where `used`."""

    input: TraitInput
    z: Floats
    n: NDArray[np.floating]
    used: Mask
    signs: Signs | None = None
    """Where Z has a known sign, if that was asked for."""
    file_mean_n: float = 0
    """Over all of the file's usable rows, scored or not."""
    counts: dict[str, int] = field(default_factory=dict)
    """The SNPs at each step of reading, under their keys in result.json."""
    losses: dict[str, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    chisq_max: float | None = None
    """The filter that was applied, if all SNPs share one."""

    @property
    def name(self) -> str:
        return self.input.name

    @property
    def chi2(self) -> Floats:
        return np.square(self.z)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.used))

    @cached_property
    def max_n(self) -> float:
        return float(self.n.max(where=self.used, initial=0))

    @cached_property
    def mean_chi2(self) -> float:
        return self.mean(self.chi2)

    def mean(self, values: NDArray[np.floating]) -> float:
        return float(np.einsum("i,i", values, self.used, dtype=np.float64)) / self.count

    def lambda_gc(self, used: Mask | None = None) -> float:
        """The median chi-square of some of the trait's SNPs, over the null's.

        `np.median` for each pair makes `rg` 1.5 times as slow, so the middle ones are kept sorted.
        """
        if used is not None:
            below, middle = self._ranks
            count, skipped = np.count_nonzero(used), np.count_nonzero(used & below)
            inside = middle[used[middle]]
            low, high = (count - 1) // 2 - skipped, count // 2 - skipped
            if low >= 0 and high < len(inside):
                return float(np.mean(self.z[inside[[low, high]]] ** 2)) / NULL_MEDIAN
        chi2 = self.z[self.used if used is None else used] ** 2
        return float(np.median(chi2, overwrite_input=True)) / NULL_MEDIAN

    @cached_property
    def _ranks(self) -> tuple[Mask, Indices]:
        """Which rows lie below the middle values of |Z|, and the rows of those values, in order."""
        size = np.abs(self.z)
        sample = size[self.used][:: self.count // 50_000 + 1]
        low, high = np.quantile(sample, [0.5 - _MIDDLE, 0.5 + _MIDDLE])
        middle = np.flatnonzero((size >= low) & (size <= high))
        return size < low, middle[np.argsort(size[middle])]

    def without(self, rows: Mask | slice, reason: str) -> Self:
        """Leave rows out, and count those that were in use."""
        used = self.used.copy()
        used[rows] = False
        lost = self.count - int(np.count_nonzero(used))
        return replace(self, used=used, losses=self.losses | {reason: lost}) if lost else self

    def below(self, limit: Floats | float, name: str | None = None) -> Self:
        """Keep chi-square below a limit, which needs a name if it differs by SNP."""
        kept = self.without(self.chi2 >= limit, f"chi-square at or above {name or f'{limit:g}'}")
        return kept if isinstance(limit, np.ndarray) else replace(kept, chisq_max=float(limit))

    def without_outliers(self, chisq_max: float | None, by_snp: bool = False) -> Self:
        """Keep chi-square below `chisq_max`, or else below max(80, N / 1000).

        N is the trait's largest, as in ldsc, or `by_snp` each SNP's own, as in LDSPEC.
        """
        if chisq_max is not None:
            return self.below(chisq_max)
        return self.below(outlier_limit(self.n if by_snp else self.max_n), "max(80, N/1000)")


def outlier_limit(n: NDArray[np.floating] | float) -> Floats:
    return np.maximum(CHISQ_MAX, CHISQ_MAX_PER_SAMPLE * n)


def mhc_exclusion(scores: ScoreSet, rule: str) -> tuple[slice, list[Notice]]:
    """The MHC's rows, if they are left out, and what to say of a choice made for the user.

    Its long-range LD and large effects would dominate a regression. Under `auto`, it goes if the
    convention is `standard`, the scores are not imported and the reference panel looks human.
    """
    nothing = slice(0, 0)
    chromosomes = {c.lower().removeprefix("chr"): rows for c, rows in scores.chromosomes.items()}
    published = scores.manifest.convention != "standard" or scores.manifest.source is not None
    as_given = rule == "keep" or (rule == "auto" and published)
    if as_given or "6" not in chromosomes:
        return nothing, []
    sixth = chromosomes["6"]
    positions = scores.column("BP", sixth).to_numpy()
    bounds = sixth.start + np.searchsorted(positions, [MHC_START, MHC_STOP + 1])
    rows = slice(*bounds.tolist())
    if rule == "drop" or rows.start == rows.stop:
        return rows, []
    ends = {c: scores.column("BP", slice(s.stop - 1, s.stop))[0] for c, s in chromosomes.items()}
    if looks_human(ends, scores.column("SNP", rows)):
        return rows, []
    return nothing, [notice("mhc_kept", region=MHC)]


def looks_human(last_positions: dict[str, int], ids_in_region: pl.Series) -> bool:
    """Nothing contradicts a human genome, and chromosome 6's length or its rsIDs point to one."""
    numbered = {int(name): end for name, end in last_positions.items() if name.isdecimal()}
    if max(numbered) > _LAST_PLINK_CODE:
        return False
    if any(numbered.get(c, 0) > length * 1e6 for c, length in enumerate(_HUMAN_MB, start=1)):
        return False
    has_rsids = 2 * ids_in_region.str.contains(r"^(?i)rs\d+").sum() > len(ids_in_region)
    return has_rsids or numbered[6] > 0.95 * _HUMAN_MB[5] * 1e6


def align(
    given: TraitInput, scores: ScoreSet, panel: Lookup, filters: Filters, signs: bool
) -> AlignedSumstats:
    """Read a trait and match it to the scores, whose SNPs `panel` indexes."""
    blank_ids: list[pl.Series] = []  # ldsc counts these when it merges two traits
    on_blank = blank_ids.append if signs else None
    reader = Reader(
        given.source, given.sizes, given.columns, filters, on_blank=on_blank, for_panel=True
    )
    sizes, unshared = [], []

    def batches() -> Iterator[pl.DataFrame]:
        for batch in reader:
            sizes.append(batch["N"].to_numpy().sum())
            unshared.append(scores.unshared(batch["SNP"]))
            yield batch

    matched = match_batches(batches(), panel, reader, signs=signs)
    z, n, unused = matched.z, matched.n, np.isnan(matched.z)
    np.putmask(z, unused, 0)
    np.putmask(n, unused, 0)
    z.clip(-_LARGEST_Z, _LARGEST_Z, out=z)
    if matched.signs and blank_ids:
        matched.signs.mark_blank(panel.ids.find(pl.concat(blank_ids))[1], unused)
    n_read, n_matched = reader.n_read - reader.losses.total(), int(np.count_nonzero(~unused))
    prevalence, of_prevalence = settle_prevalence(
        given.sample_prevalence, given.population_prevalence, reader
    )
    return AlignedSumstats(
        replace(given, sample_prevalence=prevalence),
        z,
        n,
        ~unused,
        matched.signs,
        file_mean_n=float(sum(sizes) / n_read),
        counts={
            "n_rows": reader.n_read,
            "n_read": n_read,
            "n_scored": n_matched + pl.concat(unshared).n_unique(),
            "n_matched": n_matched,
        },
        losses=dict(matched.losses),
        notices=[*matched.notices, *of_prevalence, *frequency_misfit(*matched.frequencies)],
    )


@dataclass(frozen=True, eq=False)
class Response:
    """z1 z2 for two aligned traits. A heritability's is that of a trait with itself."""

    first: AlignedSumstats
    second: AlignedSumstats
    used: Mask
    intercept: float | None = None
    """Its value, if it is fixed."""
    heritabilities: "tuple[Estimate, Estimate] | None" = None
    """Of two traits, as the weights need them."""
    pilot: "Estimate | None" = None
    """An earlier fit to take the weights from, in place of the mean of z1 z2."""

    @classmethod
    def of(cls, trait: AlignedSumstats, used: Mask | None = None) -> "Response":
        """A trait with itself, on all its SNPs or on those `used`."""
        return cls(trait, trait, trait.used if used is None else used, trait.input.intercept)

    @property
    def is_square(self) -> bool:
        return self.first is self.second

    @property
    def name(self) -> str:
        return self.first.name if self.is_square else pair_name(self.first.name, self.second.name)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.used))

    def at(self, rows: Indices) -> "Response":
        """The same response with these rows alone."""

        def part(trait: AlignedSumstats) -> AlignedSumstats:
            return replace(trait, z=trait.z[rows], n=trait.n[rows], used=trait.used[rows])

        first = part(self.first)
        second = first if self.is_square else part(self.second)
        return replace(self, first=first, second=second, used=self.used[rows])

    def y(self, rows: slice) -> Floats:
        return self.first.z[rows] * self.second.z[rows]

    def n(self, rows: slice) -> Floats:
        """sqrt(N1 N2)."""
        if self.is_square:
            return self.first.n[rows].astype(np.float64, copy=False)
        return np.sqrt(np.multiply(self.first.n[rows], self.second.n[rows], dtype=np.float64))

    def means(self, ld: Floats) -> Floats:
        """Of z1 z2, N l and N, over the SNPs that are used."""
        n = self.n(slice(None)) * self.used
        y = np.einsum("i,i,i", self.first.z, self.second.z, self.used)
        return np.array([y, n @ ld, n.sum()]) / self.count


def pair_name(first: str, second: str) -> str:
    return f"{first} with {second}"
