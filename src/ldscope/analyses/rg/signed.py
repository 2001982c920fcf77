"""A trait's signed Z along the rows of the scores, held in 14 bytes a row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.engine.diagnoses import frequency_misfit
from ldscope.engine.mhc import REGION
from ldscope.engine.observed import LARGEST_Z, Observed
from ldscope.engine.options import FitOptions
from ldscope.errors import InputError, remedy
from ldscope.sumstats.keys import KeyIndex
from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.match import EffectAlleles, Links, check_raising_alleles, link
from ldscope.sumstats.reader import Reader
from ldscope.sumstats.sizes import SizeOptions
from ldscope.sumstats.trait import Source, Trait

# A row's kind of alleles. Two traits share a SNP where their kinds are equal and above UNSIGNED.
# BLANK is a SNP that the file lists without a Z or an N, as munging leaves them.
ABSENT, BLANK, UNSIGNED, AS_PANEL, A_C, A_G = range(6)
_UNSIGNED_REASON = "alleles give no sign (A/T, C/G, indel or missing)"
_BASES = "ACGTacgt"
_FREQUENCIES = 20_000  # how many are compared with the panel's
_MIDDLE = 0.01  # the share of a trait's SNPs, on each side of its median, that is kept in order


@dataclass(frozen=True, eq=False)
class Signed:
    """Z is for an allele on which all traits with the same `kinds` agree, and 0 where absent."""

    name: str
    z: NDArray[np.float64]
    root_n: NDArray[np.float32]
    kinds: NDArray[np.uint8]
    alleles: EffectAlleles | None = None
    n_rows: int = 0  # in the source, usable or not
    facts: dict[str, Any] = field(default_factory=dict)  # the fields of `Observed` on reading

    def observed(self) -> Observed:
        """As the other fits hold a trait, which takes more memory."""
        n = np.square(self.root_n, dtype=np.float64)
        return Observed(self.name, self.z**2, n, self.kinds > UNSIGNED, **self.facts)

    def median_chi2(self, used: NDArray[np.bool_]) -> float:
        """Over some of the trait's rows. It is mostly near the median of all, and so at hand."""
        below, middle = self._ranks
        count, skipped = np.count_nonzero(used), np.count_nonzero(used & below)
        inside = middle[used[middle]]
        low, high = (count - 1) // 2 - skipped, count // 2 - skipped
        if low >= 0 and high < len(inside):
            return float(np.mean(self.z[inside[[low, high]]] ** 2))
        return float(np.median(self.z[used] ** 2))

    @cached_property
    def _ranks(self) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which rows lie below the middle values of |Z|, and the rows of those values, in order."""
        size = np.abs(self.z)
        sample = size[self.kinds > UNSIGNED]
        sample = sample[:: len(sample) // 50_000 + 1]
        low, high = np.quantile(sample, [0.5 - _MIDDLE, 0.5 + _MIDDLE])
        middle = np.flatnonzero((size >= low) & (size <= high))
        return size < low, middle[np.argsort(size[middle])]


class Aligner:
    """Reads traits for one set of scores.

    Z is signed for the panel's A1 or, where the scores have no alleles, for the allele that is A or
    T. An unambiguous SNP has one such allele on either strand, so traits agree on it without one of
    them standing as the reference. Without `check_alleles`, signs stay as the files give them.
    """

    def __init__(
        self, snps: pl.DataFrame, mhc: slice, options: FitOptions, check_alleles: bool = True
    ) -> None:
        self._panel = Lookup(snps if check_alleles else snps.drop("A1", "A2"))
        self._ids = KeyIndex(snps["SNP"])
        self._mhc, self._options, self._check_alleles = mhc, options, check_alleles

    def read(self, name: str, source: Source, sizes: SizeOptions) -> Signed:
        options, height = self._options, self._panel.snps.height
        blank_ids: list[pl.Series] = []  # ldsc counts these when it merges two traits
        reader = Reader(
            source, sizes, options.columns or {}, options.filters, on_blank=blank_ids.append
        )
        trait = Trait.of(pl.concat(list(reader)), reader)
        links, kinds_of_links = self._link(trait)
        check_raising_alleles(trait, self._panel, links)
        turned = np.where(kinds_of_links > UNSIGNED, links.turned, np.nan)
        alleles = EffectAlleles.of(trait, links, turned, height) if self._check_alleles else None
        kinds = np.zeros(height, np.uint8)
        z, root_n = np.zeros(height), np.zeros(height, np.float32)
        if blank_ids:
            kinds[self._ids.find(pl.concat(blank_ids))[1]] = BLANK
        kinds[links.snps] = kinds_of_links
        z[links.snps] = links.z.clip(-LARGEST_Z, LARGEST_Z)
        root_n[links.snps] = np.sqrt(links.n)

        lost = {
            _UNSIGNED_REASON: np.count_nonzero(kinds == UNSIGNED),
            f"in the MHC ({REGION})": np.count_nonzero(kinds[self._mhc] > UNSIGNED),
        }
        kinds[self._mhc] = ABSENT
        step = len(links.rows) // _FREQUENCIES + 1
        frequencies = (
            trait.table["FREQ"].gather(links.rows[::step]).to_numpy(),
            self._panel.snps["FREQ"].gather(links.snps[::step]).to_numpy(),
        )
        facts = {
            "file_mean_n": float(trait.table["N"].to_numpy().mean(dtype=np.float64)),
            "losses": trait.losses | links.losses | {why: int(n) for why, n in lost.items() if n},
            "notes": [*trait.notes, *links.notes],
            "n_read": trait.table.height,
            "n_matched": len(links.snps),
            "effective_n": trait.effective_n,
            "case_share": trait.case_share,
            "diagnoses": frequency_misfit(*frequencies),
        }
        return Signed(name, z, root_n, kinds, alleles, reader.n_read, facts)

    def _link(self, trait: Trait) -> tuple[Links, NDArray[np.uint8] | int]:
        """The trait's rows that have scores, with Z turned, and their kinds."""
        panel, table = self._panel, trait.table
        if trait.sign_doubt:
            raise trait.sign_doubt.error(trait.source)
        if not self._check_alleles and (trait.signed or (table["Z"] < 0).any()):
            return link(trait, panel, "keep"), AS_PANEL
        if not trait.signed or table["A1"].null_count() == len(table):
            raise InputError(
                f"{trait.source} does not tell which allele raises the trait, and rg needs signs. "
                + remedy(
                    "Name the alleles and the effect with --column A1=NAME, A2=NAME and BETA=NAME.",
                    "Munge the GWAS again, with its alleles and a signed column.",
                )
            )
        if panel.snps["A1"].null_count() < panel.snps.height:
            return self._link_to_alleles(trait), AS_PANEL
        kinds, signs = _by_own_alleles(table)
        turned = table.with_columns(Z=pl.Series(signs * table["Z"].to_numpy()))
        links = link(replace(trait, table=turned), panel, "keep")
        kinds, links.turned = kinds[links.rows], signs[links.rows] < 0
        if (kinds == UNSIGNED).all():
            raise InputError(
                f"{trait.source} has no SNP whose alleles give Z a sign. The scores have no "
                "alleles, so the file needs both A1 and A2, as single bases other than A/T or C/G. "
                + remedy(
                    "Name their columns with --column A1=NAME and A2=NAME.",
                    "Munge the GWAS again, and name their columns with --a1 and --a2.",
                )
            )
        return links, kinds

    def _link_to_alleles(self, trait: Trait) -> Links:
        """A munged file has no frequency to check and no strand to settle, which takes long."""
        table = trait.table
        if table["FREQ"].null_count() == len(table) and _is_plain(table).all():
            links = link(trait, self._panel, "keep")
            if self._plain_in_panel[links.snps].all():
                return links
        return link(trait, self._panel, "resolve")

    @cached_property
    def _plain_in_panel(self) -> NDArray[np.bool_]:
        return _is_plain(self._panel.snps)


def _is_plain(table: pl.DataFrame) -> NDArray[np.bool_]:
    """Which rows have two single bases, other than A/T or C/G."""
    return _by_own_alleles(table)[0] > UNSIGNED


def _by_own_alleles(table: pl.DataFrame) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
    """Each row's kind, and -1 where its A1 is not the allele that is A or T."""
    width = len(_BASES) + 1
    kinds, signs = np.full((width, width), UNSIGNED, np.uint8), np.ones((width, width), np.int8)
    for kind, pairs in ((A_C, ("AC", "TG")), (A_G, ("AG", "TC"))):
        for pair in pairs:
            weak, strong = ([_BASES.index(base), _BASES.index(base.lower())] for base in pair)
            kinds[np.ix_(weak, strong)] = kinds[np.ix_(strong, weak)] = kind
            signs[np.ix_(strong, weak)] = -1
    a1, a2 = (
        table[name].cast(pl.Enum(list(_BASES)), strict=False).to_physical().fill_null(width - 1)
        for name in ("A1", "A2")
    )
    cells = a1.to_numpy() * width + a2.to_numpy()
    return kinds.take(cells), signs.take(cells)
