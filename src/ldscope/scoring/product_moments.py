"""Expectations of the pair terms' moments z' A z, a chunk (one tile) at a time.

    T(a, b) = (1 + b) tr(A_a R G_b R) - b tr(A_a R) sum of G_b(k, l) r_kl

with b the convention's bias. G_b runs over the chunk's window: every SNP in the window of one of
its SNPs, and on to the end of a word of 64. T is a sum over the first SNPs k of G_b's entries. The
chunk's own SNPs all count. The others are sampled, with chances that follow their LD with the
chunk, and weighted by the inverse, so T is unbiased.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.ld.source import TILE
from ldscope.model.pairset import R_UNIT, WORD, LocalPairs, entries, ranges
from ldscope.model.terms import COMMON_MAF
from ldscope.scoring import product_kernels as kernels
from ldscope.scoring.cost import SAMPLED_ONE_IN
from ldscope.scoring.pair_signs import SettledPairs
from ldscope.scoring.plan import ShardJob
from ldscope.scoring.product_kernels import GROUP, LANES, PLANE
from ldscope.scoring.tiles import ShardWindows, Strip
from ldscope.simd import aligned
from ldscope.store.products import local_pairs, product_tables

LOCAL_SNPS = 256  # on each side of a chunk, for its SNPs' local LD scores
_NEARBY = 64  # SNPs whose mean LD with the chunk stands for that of a SNP's partners

Sample = tuple[NDArray, NDArray]  # the SNPs that stand for a window, and 1 / each one's chance


@dataclass(frozen=True)
class _Chunk:
    term: NDArray
    intercept: NDArray
    expected: NDArray
    r: NDArray
    local_ld: NDArray


@dataclass(frozen=True)
class _Window:
    """A chunk's window within a strip."""

    squares: NDArray
    rows: NDArray  # where each SNP's r with the chunk starts in the flattened squares
    first_snp: int
    chunk: slice  # of `rows`

    @property
    def n_targets(self) -> int:
        return self.chunk.stop - self.chunk.start


class ProductMoments:
    """The expectations that the products estimator needs. Threads may fold strips at once."""

    def __init__(
        self,
        job: ShardJob,
        snps: pl.DataFrame,
        settled: SettledPairs,
        annotations: list[NDArray],
        weights: NDArray,
        windows: ShardWindows,
    ) -> None:
        self._job, self._windows, self._pairs = job, windows, settled.pairs
        self._bias = job.settings.convention.bias(job.manifest.residual_samples)
        self._n_terms = len(job.manifest.pair_terms)
        self._scored, self._maf = snps["scored"].to_numpy(), snps["MAF"].to_numpy()
        self._annotations, self._weights = _by_snp(annotations), weights
        numbers = np.arange(len(snps) + 1, dtype=np.int32)
        self._starts = np.searchsorted(self._pairs.first, numbers)
        term, _, start, bits = self._pairs.columns
        self._g = (self._starts, term, start, bits, self._pairs.weights, _masses(settled))
        self._chunks: dict[int, _Chunk] = {}
        self._threads = threading.local()

    def span(self, tile: int) -> slice:
        """The chunk's window."""
        targets, bounds = self._windows.targets(tile), self._job.bounds
        stop = -(-int(bounds[1, targets[-1]]) // WORD) * WORD  # no entry of G is cut in two
        return slice(max(int(bounds[0, targets[0]]), 0), min(stop, self._windows.n_snps))

    def choose(self, tile: int, row_ld: NDArray) -> tuple[Sample, Mask]:
        """The sample, given `_row_ld`, and which of the window's rows `fold` reads for it."""
        span, chunk, (_, _, start, bits) = self.span(tile), self._chunk(tile), self._pairs.columns
        sample = self._sample(tile, lambda: row_ld)
        entry = ranges(self._starts[sample[0]], self._starts[sample[0] + 1])[1]
        words = np.zeros(self._windows.n_snps // WORD + 1, np.uint64)
        np.bitwise_or.at(words, start[entry] // WORD, bits[entry])
        used = np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_)[span]
        used[sample[0] - span.start] = True
        used[max(chunk.start - LOCAL_SNPS, 0) : chunk.stop + LOCAL_SNPS] = True
        return sample, used

    def fold(self, tile: int, strip: Strip, sample: Sample | None = None) -> None:
        window = self._window(tile, strip)
        own = slice(window.first_snp + window.chunk.start, window.first_snp + window.chunk.stop)
        scored, local_ld = self._scored[own], self._local_ld(window)
        places = np.where(scored, np.arange(len(scored)), -1).astype(np.int32)
        starting = self._pairs[self._starts[own.start] : self._starts[own.stop]]
        term, first, second, weight = local_pairs(starting, own.start, places, len(places))
        r = window.squares.ravel()[window.rows[window.chunk][first] + second]
        rounded = np.rint(r.clip(-1, 1) / R_UNIT).astype(np.int16)
        pairs = LocalPairs(term, first, second, weight, rounded * R_UNIT)
        a = entries(pairs, local_ld)

        terms = np.flatnonzero(np.bincount(term))
        intercept = np.bincount(term, 2 * r * a)[terms]
        expected = np.empty((0, len(self._job.manifest.snp_terms) + self._n_terms), np.float32)
        if len(terms):
            matrices = _sparse(pairs, a, self._n_terms)
            sample = sample or self._sample(tile, lambda: _row_ld(window, local_ld))
            expected = self._expected(window, matrices, intercept, sample)
        self._chunks[tile] = _Chunk(terms, intercept, expected, rounded, local_ld[scored])

    def tables(self) -> dict[str, pl.DataFrame]:
        chunks = [self._chunks.pop(tile) for tile in self._windows.tiles]
        numbers = np.repeat(np.arange(len(chunks)), [len(chunk.term) for chunk in chunks])
        columns = zip(*(vars(chunk).values() for chunk in chunks), strict=True)
        return product_tables(numbers, *map(np.concatenate, columns))

    def _chunk(self, tile: int) -> slice:
        """The chunk within its window."""
        own = tile * self._windows.tile_snps - self.span(tile).start
        return slice(own, own + len(self._windows.targets(tile)))

    def _window(self, tile: int, strip: Strip) -> _Window:
        span = self.span(tile)
        rows = strip.rows()[span.start - strip.first_snp : span.stop - strip.first_snp]
        return _Window(strip.squares, rows, span.start, self._chunk(tile))

    def _local_ld(self, window: _Window) -> NDArray[np.float32]:
        """Each target's LD score over the chunk and the window's SNPs beside it, at least 1."""
        chunk, sums = window.chunk, np.empty(TILE)
        rows = window.rows[max(chunk.start - LOCAL_SNPS, 0) : chunk.stop + LOCAL_SNPS]
        kernels.column_squares(window.squares, rows, sums)
        adjusted = (1 + self._bias) * sums[: window.n_targets] - self._bias * len(rows)
        return np.maximum(adjusted, 1).astype(np.float32)

    def _sample(self, tile: int, row_ld: Callable[[], NDArray]) -> Sample:
        span, chunk = self.span(tile), self._chunk(tile)
        chances = np.ones(span.stop - span.start)
        size = max(self._job.settings.tuning.product_sample, len(chances) // SAMPLED_ONE_IN)
        if size < len(chances) - (chunk.stop - chunk.start):
            importance = _importance(row_ld())
            importance[chunk] = 0
            chances = _chances(importance, size)
            chances[chunk] = 1
        place = self._job.run.start + span.start + chunk.start
        seed = [crc32(self._job.shard.chromosome.encode()), place]
        steps = np.floor(np.cumsum(chances) + np.random.default_rng(seed).random())
        drawn = np.flatnonzero(np.diff(steps, prepend=0))
        # SNPs of like MAF start pairs of the same terms, and so fill the same vectors.
        drawn = drawn[np.argsort(self._maf[span.start + drawn] < COMMON_MAF, kind="stable")]
        return span.start + drawn, 1 / chances[drawn]

    def _expected(
        self, window: _Window, matrices: tuple, intercept: NDArray, sample: Sample
    ) -> NDArray[np.float32]:
        snps, scale = sample
        forms = aligned((len(intercept), -(-len(snps) // LANES) * LANES), np.float32)
        products = aligned((len(intercept), self._n_terms, LANES), np.float32)
        products.fill(0)
        masses = np.zeros(self._n_terms)
        where = (window.squares, window.rows, window.first_snp, window.n_targets)
        out = (forms, products, masses)
        kernels.fold_sample(where, snps, scale, matrices, self._g, self._workspace(), out)

        annotations = np.empty((len(snps), len(self._job.manifest.snp_terms)))
        for columns, table in self._annotations:
            annotations[:, columns] = table[snps]
        annotations *= (scale * self._weights[snps])[:, None]
        lanes = products @ np.ones(LANES, np.float32)
        traces = np.hstack([forms[:, : len(snps)] @ annotations, 2 * lanes])
        noise = np.outer(intercept, np.append(annotations.sum(axis=0), 2 * masses))
        return ((1 + self._bias) * traces - self._bias * noise).astype(np.float32)

    def _workspace(self) -> tuple:
        if not hasattr(self._threads, "work"):
            x, u = aligned((TILE, LANES), np.float32), aligned((TILE, LANES), np.float32)
            v = aligned((self._n_terms + GROUP, PLANE), np.float32)
            v.fill(0)
            planes, terms, own, seen = np.zeros((4, self._n_terms), np.int64)
            sums = aligned((self._n_terms, TILE), np.float64)
            self._threads.work = (x, u, v, planes, terms, (own, sums, seen))
        return self._threads.work


def _by_snp(annotations: list[NDArray]) -> list[tuple[list[int], NDArray]]:
    """The binary annotations and the others, each as (SNPs, terms) with the terms' numbers."""
    tables = []
    for binary, kind in ((True, np.bool_), (False, np.float32)):
        if columns := [c for c, a in enumerate(annotations) if (a.dtype == np.bool_) == binary]:
            tables.append((columns, np.array([annotations[c] for c in columns], kind).T.copy()))
    return tables


def _masses(settled: SettledPairs) -> NDArray[np.float32]:
    """For each entry, the sum of G(k, l) r_kl over its pairs."""
    parts = [np.empty(0, np.float32)]
    for pairs, r in settled.with_r():
        counts = np.bitwise_count(pairs.bits)
        parts.append(np.add.reduceat(r, np.cumsum(counts, dtype=np.int64) - counts) * pairs.weights)
    return np.concatenate(parts)


def _sparse(pairs: LocalPairs, a: NDArray[np.float32], n_terms: int) -> tuple[NDArray, ...]:
    """The filled rows of the terms' A: by term, their SNPs, their starts, and their entries."""
    ends = np.zeros(n_terms * TILE, np.int64)
    listed = np.empty(2 * len(a), np.uint8), np.empty(2 * len(a), np.float32)
    kernels.sparse_rows(pairs.term, pairs.first, pairs.second, a, ends, listed)
    filled = np.flatnonzero(np.diff(ends, prepend=0))
    terms, snps = np.divmod(filled, TILE)
    term_rows = np.flatnonzero(np.diff(terms, prepend=-1, append=n_terms))
    return term_rows, snps, np.append(0, ends[filled]), *listed


def _row_ld(window: _Window, local_ld: NDArray) -> Floats:
    """Each SNP's LD with the chunk: the sum over the targets of r^2 / local_ld."""
    weights, parts = np.zeros(TILE), np.empty((len(window.rows), 8))
    weights[: len(local_ld)] = 1 / local_ld
    if window.n_targets < TILE:  # the rest of the squares was never written, and 0 x NaN is not 0
        window.squares.reshape(-1, TILE)[window.rows // TILE, window.n_targets :] = 0
    kernels.row_squares(window.squares, window.rows, weights, parts)
    return parts @ np.ones(8)


def _importance(own: Floats) -> Floats:
    """About how much each SNP can add to T: its LD with the chunk, times its own or partners'."""
    nearby = np.add.reduceat(own, np.arange(0, len(own), _NEARBY)) / _NEARBY
    return np.sqrt(own * (own + np.repeat(nearby, _NEARBY)[: len(own)]))


def _chances(importance: NDArray, size: int) -> NDArray:
    """Chances in proportion to importance, up to 1, that add up to nearly `size`.

    >>> _chances(np.array([90.0, 2, 2, 0, 4]), 2).tolist()
    [1.0, 0.25, 0.25, 0.0, 0.5]
    """
    certain = np.zeros(len(importance), np.bool_)
    for _ in range(4):
        rest = importance @ ~certain
        if rest == 0 or certain.sum() >= size:
            return 1.0 * (importance > 0)
        chances = importance * ((size - certain.sum()) / rest)
        certain = chances > 1
    return np.minimum(chances, 1)
