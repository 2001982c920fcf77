"""The one place through which fits read scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import InputError, some
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE
from ldscope.model.window import Window
from ldscope.store.alphas import AlphaGrid, at_alpha
from ldscope.store.halves import ROW
from ldscope.store.manifest import ALL, COMMON, Shard, Sums
from ldscope.store.reader import LD_TOTAL, HeldStore, ScoreStore
from ldscope.sumstats.lookup import Lookup

_COLUMNS_AT_ONCE = 32  # few enough for Polars to reuse its memory, and not ask the system for more
_BASE_PAIRS_IN_A_CM = 1e6  # the human average
_MOST_SAMPLED = 10_000


def _one_ahead(items: Iterator[tuple]) -> Iterator[tuple]:
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, ())
        while item := coming.result():
            coming = pool.submit(next, items, ())
            yield item


class ScoreSet:
    """Scores as a fit sees them: a row for each scored SNP, in genome order."""

    def __init__(self, store: ScoreStore) -> None:
        self.store = store
        self._scored = [shard for shard in store.manifest.shards if shard.n_scored]
        self._vectors: dict[tuple[str, ...], NDArray[np.float64]] = {}  # shared with all views
        self._moved_vectors: dict[tuple[str, ...], NDArray[np.float64]] = {}  # a view's own
        self._nodes: list[NDArray[np.float32]] = []  # filled once, for all views
        self.name = str(store.path)
        self.manifest = store.manifest
        self.sums = store.sums
        self.known_overlaps = store.known_overlaps()
        self.interaction_alpha = store.manifest.alpha
        self._read_as: dict[str, str] = {}  # in a view, the scores that are at another alpha

    @cached_property
    def snps(self) -> pl.DataFrame:
        """`SNP BP A1 A2 FREQ`, and `CHR` as an Enum."""
        return pl.concat(self.pieces(["SNP", "BP", "A1", "A2", "FREQ", "CHR"]))

    @cached_property
    def panel(self) -> Lookup:
        """The same SNPs, indexed for all traits, without their text."""
        return Lookup(self.pieces)

    def pieces(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        names = pl.Enum(list(self.chromosomes))
        for shard in progress.track(self._scored, "Reading the scored SNPs", "shards"):
            table = self.store.scores(shard, [name for name in columns if name != "CHR"])
            if "CHR" in columns:
                table = table.with_columns(CHR=pl.lit(shard.chromosome, names))
            yield table

    def column(self, name: str, rows: slice) -> pl.Series:
        """One column's values in a stretch of at least one row."""
        first, parts = 0, []
        for shard in self._scored:
            if first < rows.stop and rows.start < first + shard.n_scored:
                values = self._table(shard, [name]).to_series()
                parts.append(values[max(rows.start - first, 0) : rows.stop - first])
            first += shard.n_scored
        return pl.concat(parts)

    @cached_property
    def lacks_frequencies(self) -> bool:
        """Whether the panel was LD files without frequencies, so that all SNPs pass for common."""
        same = self.sums.sizes[ALL, 0] == self.sums.sizes[COMMON, 0]
        return bool(same) and self.store.lacks_frequencies()

    @cached_property
    def chromosomes(self) -> dict[str, slice]:
        """Each chromosome's rows."""
        sizes: Counter[str] = Counter()
        for shard in self._scored:
            sizes[shard.chromosome] += shard.n_scored
        stops = np.cumsum(list(sizes.values())).tolist()
        return {c: slice(stop - sizes[c], stop) for c, stop in zip(sizes, stops, strict=True)}

    @cached_property
    def megabase_edges(self) -> NDArray[np.int64] | None:
        """The rows that part the genome into megabases; None without positions."""
        starts, has_positions = [], False
        for rows in self.chromosomes.values():
            bp = self.column("BP", rows).fill_null(0).to_numpy()
            has_positions |= bool(bp[0] != bp[-1])
            starts.append(rows.start + np.flatnonzero(np.diff(bp // 1_000_000, prepend=-1)))
        return np.concatenate([*starts, [self.manifest.n_scored]]) if has_positions else None

    @cached_property
    def window_snps(self) -> float:
        """The mean number of panel SNPs in a scored SNP's window, or 0 if that is not known."""
        if not self.manifest.window:
            return 0
        window, total = Window.parse(self.manifest.window), 0.0
        reach = window.reach * (_BASE_PAIRS_IN_A_CM if window.unit == "cM" else 1)
        for chromosome, rows in self.chromosomes.items():
            bp = self.column("BP", rows).to_numpy()
            snps = self.manifest.chromosome_sizes[chromosome]
            if window.unit == "SNPs":
                total += len(bp) * min(2 * reach + 1, snps)
                continue
            centres = bp[:: 1 + len(bp) // _MOST_SAMPLED]
            stops = np.searchsorted(bp, centres + reach, "right")
            inside = stops - np.searchsorted(bp, centres - reach)
            total += snps * inside.mean()  # unscored SNPs are taken to be spread like the scored
        return total / self.manifest.n_scored

    def unshared(self, ids: pl.Series) -> pl.Series:
        """Hashes of those SNPs that the first source has, but the weights or another one lack."""
        if not len(self._unshared):
            return self._unshared
        hashes = ids.hash()
        return hashes.filter(hashes.is_in(self._unshared.implode()))

    @cached_property
    def _unshared(self) -> pl.Series:
        first = self.store.sources[0] if isinstance(self.store, HeldStore) else None
        if not isinstance(first, ScoreStore) or first.manifest.n_scored == self.manifest.n_scored:
            return pl.Series(dtype=pl.UInt64)
        shared = np.sort(self.panel.ids.hashes)
        own = np.sort(first.scored_ids().hash().to_numpy())
        return pl.Series(own[shared.take(np.searchsorted(shared, own), mode="clip") != own])

    def with_sizes(self, m: Sequence[float], snps: int) -> "ScoreSet":
        """The same scores, with these sizes of the single-SNP terms over `ALL` or `COMMON` SNPs."""
        scored = slice(int(not self.manifest.has_base), None)
        names = [term.name for term in self.manifest.snp_terms[scored]]
        if len(m) != len(names) or not np.isfinite(m).all() or not sum(m) > 0:
            raise InputError(
                f"--m needs a number of SNPs for each of the {len(names)} scores ({some(names)})."
            )
        sizes, overlap = self.sums.sizes.copy(), self.sums.overlap.copy()
        sizes[snps, scored] = overlap[snps, 0, scored] = overlap[snps, scored, 0] = m
        resized = copy(self)
        resized.sums = replace(self.sums, sizes=sizes, overlap=overlap)
        return resized

    @property
    def alpha_range(self) -> tuple[float, float] | None:
        """The alphas that `at_alpha` can give, beside the scores' own."""
        grid = self.store.manifest.alpha_grid
        return (grid.low, grid.high) if grid else None

    def at_alpha(self, alpha: float, *, interactions_only: bool = False) -> "ScoreSet":
        """`ld:base`, the interaction scores and their totals, with partners weighted by `alpha`.

        Other single-SNP terms and pair terms exist at one alpha, so they are left out. With
        `interactions_only` they stay, and `ld:base` stays as it is too.
        """
        view, stored = copy(self), self.store.manifest
        view.interaction_alpha, view._moved_vectors, view._read_as = alpha, {}, {}
        view.manifest, view.sums = stored, self.store.sums
        view.known_overlaps = self.store.known_overlaps()
        size = view.sums.overlap[:, 0, 0]
        if alpha != stored.alpha:
            grid = self._grid(alpha)
            moved = [s for s in grid.scores if s.startswith("int:") or not interactions_only]
            view._read_as = {score: at_alpha(score, alpha) for score in moved}
            view.manifest = replace(stored, interaction_strata=())
            size = self.store.weighted_total(f"ld:{BASE}", alpha)
        if not interactions_only:
            view.manifest = replace(
                view.manifest, alpha=alpha, snp_terms=stored.snp_terms[:1], pair_terms=()
            )
            view.sums = Sums.unknown(1, 0)
            view.sums.sizes[:], view.sums.overlap[:, 0, 0] = self.store.sums.sizes[:, :1], size
            view.known_overlaps = [([0], view.sums.overlap[ALL])] if size[ALL] > 0 else []
        return view

    def ld_by_alpha(self) -> tuple[NDArray[np.float32], AlphaGrid]:
        """The all-SNP score at the nodes, (nodes, SNPs), and the grid that combines them.

        The score at any alpha is `grid.coefficients(alpha) @ nodes`, in float64.
        """
        grid = self._grid()
        if not self._nodes:
            columns = grid.node_columns(f"ld:{BASE}")
            self._nodes.append(np.empty((len(columns), self.manifest.n_scored), np.float32))
            for first, table in self._read(columns):
                rows = self._nodes[0][:, first : first + table.height]
                np.stack([column.to_numpy() for column in table], out=rows)
        return self._nodes[0], grid

    def interaction_total(self, score: str) -> NDArray[np.float64]:
        """What turns the theta of a score such as `int:50` into variance, for `ALL` and `COMMON`.

        That is the window's unordered pairs, each with the mean of its two weights: a pair has
        one effect, which enters the scores of both SNPs. i-LDSC uses the all-SNP score's M.
        """
        if self.manifest.convention == "ildsc" and score.count(":") == 1:
            return self.sums.overlap[:, 0, 0]
        alpha = self.interaction_alpha if score in self._read_as else None
        return self.store.weighted_total(score, alpha) / 2

    def _grid(self, alpha: float | None = None) -> AlphaGrid:
        stored = self.store.manifest
        if stored.alpha_grid is None:
            option = "--model interactions" if alpha is None else f"--alpha {alpha:g}"
            raise InputError(
                f"{self.name} has scores for alpha {stored.alpha:g} alone. Score with {option}."
            )
        return stored.alpha_grid

    def _table(self, shard: Shard, columns: Sequence[str]) -> pl.DataFrame:
        return self.store.scores_at_alphas(shard, [self._read_as.get(n, n) for n in columns])

    def stream(
        self, columns: Sequence[str], ahead: bool = False
    ) -> Iterator[tuple[int, NDArray[np.floating]]]:
        """Yield the number of a shard's first row, and its scores as (columns, rows).

        Each shard's array overwrites the last. With `ahead`, a thread reads the next meanwhile.
        """
        # Scores read from text would lose digits as float32.
        dtype = np.float64 if self.manifest.source in ("ldsc", "ildsc") else np.float32
        shape = 1 + ahead, len(columns), max(shard.n_scored for shard in self._scored)
        shards = self._fill(columns, np.empty(shape, dtype))
        return _one_ahead(shards) if ahead else shards

    def _fill(self, columns: Sequence[str], buffers: NDArray) -> Iterator[tuple[int, NDArray]]:
        first, step = 0, _COLUMNS_AT_ONCE if self.store.is_saved else len(columns)
        shards = progress.track(self._scored, "Regressing", "shards")
        for shard, buffer in zip(shards, cycle(buffers)):
            x = buffer[:, : shard.n_scored]
            for start in range(0, len(columns), step):
                table = self._table(shard, columns[start : start + step])
                np.stack([column.to_numpy() for column in table], out=x[start : start + step])
            yield first, x
            first += shard.n_scored

    def total(self, *columns: str) -> NDArray[np.float64]:
        """One column, or the sum of several. It is kept, for the other traits."""
        if columns not in (held := self._held(columns)):
            held[columns] = self._sum(columns)
        return held[columns]

    def _held(self, columns: Sequence[str]) -> dict[tuple[str, ...], NDArray[np.float64]]:
        return self._vectors if self._read_as.keys().isdisjoint(columns) else self._moved_vectors

    def sample(self, columns: Sequence[str], step: int) -> NDArray[np.float64]:
        """Every so many rows of `total`, which need not be held whole for that."""
        if (total := self._held(columns).get(tuple(columns))) is not None:
            return total[::step]
        parts = (
            np.sum([c.to_numpy()[-first % step :: step] for c in x], axis=0, dtype=np.float64)
            for first, x in self._read(columns)
        )
        return np.concatenate(list(parts))

    def _sum(self, columns: Sequence[str]) -> NDArray[np.float64]:
        single = {name for name in self.manifest.score_columns if name.startswith("ld:")}
        rest = sorted(single.difference(columns))
        if (
            single.issuperset(columns)
            and len(rest) + 1 < len(columns)
            and self.store.has_ld_total()
        ):
            return self._sum([LD_TOTAL]) - (self._sum(rest) if rest else 0)
        total = np.zeros(self.manifest.n_scored)
        for first, x in self._read(columns):
            for column in x:
                total[first : first + len(column)] += column.to_numpy()
        return total

    def _read(self, columns: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame]]:
        first = 0
        for shard in self._scored:
            yield first, self._table(shard, columns)
            first += shard.n_scored

    def halves(self, columns: Sequence[str]) -> pl.DataFrame | None:
        """The store's half-panel sample, with `ROW` counted over all shards, if it has one."""
        first, parts = 0, []
        for shard in self._scored if self._read_as.keys().isdisjoint(columns) else ():
            if (table := self.store.halves(shard, [ROW, *columns])) is not None and len(table):
                parts.append(table.with_columns(pl.col(ROW).cast(pl.Int64) + first))
            first += shard.n_scored
        return pl.concat(parts) if parts else None

    def variance_terms(self, shard: Shard, count: int) -> tuple[NDArray, NDArray[np.float64]]:
        """For a shard's first `count` SNPs, scored or not: a_c as (SNPs, terms), and w."""
        names = [f"annot:{term.name}" for term in self.manifest.snp_terms]
        maf, *annotations = self.store.snps(shard, ["MAF", *names]).head(count)
        p = maf.to_numpy().astype(np.float64)
        values = np.array([column.to_numpy() for column in annotations], np.float32)
        return values.T, (2 * p * (1 - p)) ** (1 + self.manifest.alpha)

    def pairs(self, shard: Shard) -> PairSet:
        return self.store.pairs(shard)

    def record(self) -> dict[str, Any]:
        """What a result says of its scores."""
        settings: tuple[str, ...]
        settings = ("convention", "window", "alpha", "derived", "n_samples", "n_snps", "n_scored")
        settings += ("n_covariates", "structure")
        return {
            "path": self.name,
            "source": self.manifest.source,
            "digest": self.store.digest(),
            **{name: getattr(self.manifest, name) for name in settings},
        }
