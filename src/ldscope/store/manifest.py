"""A store's record: how it was made, its terms and its shards. See docs/formats/store.md."""

import re
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

import msgspec
import numpy as np

from ldscope.arrays import Floats
from ldscope.model.terms import PairTerm, SnpTerm
from ldscope.notices import Notice, notice
from ldscope.store.alphas import AlphaGrid, at_alpha
from ldscope.thresholds import MOST_STRUCTURE

FORMAT = "ldscope-store"
FORMAT_VERSION = 2
DISTANCE_EDGES = (0, 10, 100, 1_000, 10_000, 100_000, 1_000_000)  # bp; the last bin is open
ALL, COMMON = 0, 1  # the first axis of the arrays in `Sums`

ConventionName = Literal["standard", "ldspec", "ildsc"]
_ON_TOTALS = re.compile(" (is|are) blank|taken not to overlap")  # as release 0.1.0 worded them


@dataclass(frozen=True)
class Shard:
    """SNPs `start` to `stop` of a chromosome, of which `n_scored` have scores."""

    number: int  # from 1
    chromosome: str
    start: int
    stop: int
    n_scored: int

    @property
    def folder(self) -> str:
        return f"shard-{self.number:05}"


@dataclass(frozen=True)
class Manifest:
    """All that is settled before the first score is computed."""

    ldscope_version: str
    convention: ConventionName
    window: str  # on each side, such as "1cM" or "5Mb"; empty if it is not known
    alpha: float  # SNP k counts with weight w_k = (2 p_k (1 - p_k))^(1 + alpha)
    derived: str | None  # how the derived allele was chosen; None if it is not known
    n_samples: int  # 0 if it is not known
    snp_terms: tuple[SnpTerm, ...]  # `base` first
    pair_terms: tuple[PairTerm, ...]
    interaction_windows: tuple[int | str, ...]  # on each side: SNPs, or a distance such as "10kb"
    shards: tuple[Shard, ...]  # in genome order
    snps_removed: dict[str, int]  # panel SNPs left out, by reason
    options: dict[str, Any]  # the other resolved options
    inputs: dict[str, str]  # file name to digest
    source: str | None = None  # the program whose files were imported: ldsc, ldspec or ildsc
    has_base: bool = True  # if not, `base` has no score, and only stands for the totals
    has_weights: bool = True  # if not, `weight_ld` is a stand-in
    has_annotations: bool = True  # whether the SNP tables are the whole panel's, annotated
    has_pairs: bool = True  # whether the pairs of the pair terms are known
    notes: tuple[str, ...] = ()  # what the source lacked, for every fit to repeat
    notes_on_totals: tuple[str, ...] = ()  # likewise, but only for fits that give h2 or enrichment
    interaction_strata: tuple[str, ...] = ()  # single-SNP terms that weigh the partners
    has_local_ld: bool = False  # whether each interaction window has its `near:` score
    alpha_grid: AlphaGrid | None = None
    product_chunk: int = 0  # SNPs in a chunk of the product moments; 0 if the store has none
    n_covariates: int = 0  # that LD is adjusted for, less the constant and any that are redundant
    covariates: str | None = None  # the digest of their file
    structure: float | None = None  # the share of variance on one axis of ancestry, if measured

    @property
    def residual_samples(self) -> int:
        """The individuals, less the degrees of freedom that covariates take."""
        return self.n_samples - self.n_covariates

    @property
    def chromosome_sizes(self) -> dict[str, int]:
        return {shard.chromosome: shard.stop for shard in self.shards}

    @property
    def scored_columns(self) -> list[str]:
        """All columns of a shard's table of scored SNPs."""
        leading = ["CHR", "SNP", "BP", "A1", "A2", "FREQ", "MAF", "self_ld", "weight_ld"]
        return leading + self.score_columns + self.local_columns + self.node_columns

    @property
    def n_snps(self) -> int:
        return sum(shard.stop - shard.start for shard in self.shards)

    @property
    def n_scored(self) -> int:
        return sum(shard.n_scored for shard in self.shards)

    @property
    def score_columns(self) -> list[str]:
        return [
            *(f"ld:{term.name}" for term in self.snp_terms[not self.has_base :]),
            *(f"dld:{term.name}" for term in self.pair_terms),
            *self.interaction_columns,
        ]

    @property
    def interaction_columns(self) -> list[str]:
        """Each window's score over all partners, then those by the partner's annotation."""
        strata = ["", *(f":{name}" for name in self.interaction_strata)]
        return [f"int:{w}{stratum}" for stratum in strata for w in self.interaction_windows]

    @property
    def local_columns(self) -> list[str]:
        """The LD score over each interaction window's partners."""
        return [f"near:{window}" for window in self.interaction_windows if self.has_local_ld]

    @property
    def node_columns(self) -> list[str]:
        grid = self.alpha_grid
        return [name for score in grid.scores for name in grid.node_columns(score)] if grid else []

    @property
    def requested_columns(self) -> list[str]:
        """The scores at each alpha that was asked for by name."""
        grid = self.alpha_grid
        return [at_alpha(s, alpha) for s in grid.scores for alpha in grid.requested] if grid else []

    @property
    def weighted_columns(self) -> list[str]:
        """The scores that have a total in `Sums.weighted`."""
        return self.interaction_columns + self.node_columns

    def to_json(self) -> dict[str, Any]:
        """The record on disk, where `notes` lists both kinds, as format 1 has it."""
        record = asdict(self) | {"notes": self.notes + self.notes_on_totals}
        if not record["notes"]:
            del record["notes_on_totals"]
        return {"format": FORMAT, "format_version": FORMAT_VERSION, **record}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Manifest":
        """The manifest in a record. Keys that a later release has added are passed over."""
        read = msgspec.convert(record, cls)
        on_totals = read.notes_on_totals
        if "notes_on_totals" not in record:
            on_totals = tuple(filter(_ON_TOTALS.search, read.notes))
        notes = tuple(note for note in read.notes if note not in on_totals)
        return replace(read, notes=notes, notes_on_totals=on_totals)


@dataclass(frozen=True)
class Sums:
    """Totals over the panel's SNPs, scored or not, for C single-SNP and K pair terms.

    A first axis of length 2 is indexed by `ALL` or `COMMON` (MAF above 5%, for both SNPs of a
    pair). Pairs are ordered: each counts twice. Term 0 is `base`, so `sizes[ALL, 0]` is the
    number of SNPs and `pair_counts[ALL, 0]` the number of pairs. NaN marks a total that imported
    files do not give.
    """

    sizes: Floats  # (2, C): sum of a_c
    overlap: Floats  # (2, C, C): sum of a_c a_c' w; row 0 is LDSC's M
    pair_counts: Floats  # (2, C, K): pairs of G_k with a_c != 0 at both SNPs
    pair_r: Floats  # (2, C, K): the sum of G_k r over those pairs
    pair_overlap: Floats  # (K, K): sum of G_k G_k'; if binary, the pairs in both
    pair_distances: Floats  # (K, bins): pairs by DISTANCE_EDGES
    pair_distance_sum: Floats  # (K,): bp
    # (2, `Manifest.weighted_columns`), or empty: the sum of w over SNPs, or over ordered pairs
    weighted: Floats = field(default_factory=lambda: np.empty((2, 0)))

    @classmethod
    def unknown(cls, c: int, k: int) -> "Sums":
        shapes = [(2, c), (2, c, c), (2, c, k), (2, c, k), (k, k), (k, len(DISTANCE_EDGES)), (k,)]
        return cls(*(np.full(shape, np.nan) for shape in shapes))

    @property
    def mean_r(self) -> Floats:
        """Each pair term's mean r, over `ALL` and over `COMMON` SNPs. 0 if it has no pairs."""
        return self.pair_r[:, 0] / np.maximum(self.pair_counts[:, 0], 1)

    def n_pairs(self, terms: tuple[PairTerm, ...]) -> Floats:
        """Each term's ordered pairs, whatever their weights."""
        weighted = [term.weighted for term in terms]
        return np.where(weighted, self.pair_counts[ALL, 0], np.diag(self.pair_overlap))

    def of_terms(self, terms: list[int]) -> "Sums":
        """The totals of these single-SNP terms, in this order."""
        return replace(
            self,
            sizes=self.sizes[:, terms],
            overlap=self.overlap[:, terms][:, :, terms],
            pair_counts=self.pair_counts[:, terms],
            pair_r=self.pair_r[:, terms],
        )

    def place(self, other: "Sums", terms: list[int], pair_terms: list[int]) -> None:
        """Copy in what is known of another model, whose terms have these numbers here."""
        c, k, sides = np.array(terms, np.intp), np.array(pair_terms, np.intp), np.arange(2)
        bins = np.arange(len(DISTANCE_EDGES))
        axes = [(sides, c), (sides, c, c), (sides, c, k), (sides, c, k), (k, k), (k, bins), (k,)]
        for total, indices in zip(fields(self)[: len(axes)], axes, strict=True):
            ours, theirs = getattr(self, total.name), getattr(other, total.name)
            cells = np.ix_(*indices)
            ours[cells] = np.where(np.isnan(theirs), ours[cells], theirs)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def to_json(self) -> dict[str, Any]:
        return {n: np.where(np.isnan(a), np.array(None), a).tolist() for n, a in vars(self).items()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Sums":
        shaped = vars(cls.unknown(len(record["sizes"][0]), len(record["pair_overlap"])))
        del shaped["weighted"]
        totals = {n: np.array(record[n], np.float64).reshape(a.shape) for n, a in shaped.items()}
        return cls(**totals, weighted=np.array(record["weighted"], np.float64))


def is_mixed(structure: float | None) -> bool:
    """Whether a reference panel's ancestry is too mixed. See docs/scoring/covariates.md."""
    return structure is not None and structure > MOST_STRUCTURE


def mixed_ancestry(structure: float | None, n_covariates: int) -> list[Notice]:
    """The warning about a reference panel of mixed ancestry. Any other panel has none."""
    case = "adjusted" if n_covariates else "unadjusted"
    return [notice("mixed_ancestry", case=case, share=structure)] if is_mixed(structure) else []
