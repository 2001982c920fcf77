"""Each pair term's product moment and its expectation, block by block, from a stream of scores.

The store has T, the expectation of a chunk's sum of A_ij z_i z_j over all of a term's pairs. A
trait may have only some of them, and a block may hold only part of a chunk. So write

    z_i z_j = r_ij (z_i^2 + z_j^2) / 2 + rest_ij

The first part's expectation comes from the scores, exactly, for any set of pairs. So does what the
pair's own covariance adds to the rest: N omega G_ij (1 - r_ij^2). What these leave of T comes from
other SNPs in LD with both, and is shared out as A_ij G_ij |r_ij| (1 - r_ij^2) min(l_i, l_j).
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.design import Design
from ldscope.engine.estimators.products.kernels import (
    COUNT,
    DIRECT,
    LD_CLASSES,
    NOISE,
    PRODUCT,
    SHARE,
    TALLIES,
    add_agreement,
    add_pairs,
)
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats
from ldscope.model.pairset import snp_weights
from ldscope.store.products import ShardProducts, read_products

_CELLS_AT_ONCE = 1 << 19  # SNPs x pair terms, to stay in cache
_MOST_CHECKED = 8  # pairs a SNP, in the check of signs


@dataclass(frozen=True)
class ProductSums:
    """Sums for some blocks, and for the fitted pair terms."""

    equations: NDArray[np.float64]  # (blocks, terms, the design's columns + intercept + moment)
    pairs: NDArray[np.float64]  # (blocks, terms): the sum of G^2 over the ordered pairs in use
    tallies: NDArray[np.float64]  # (blocks, classes of LD, sums), for the checks in `validity`

    @classmethod
    def zeros(cls, blocks: int, terms: int, columns: int) -> "ProductSums":
        shapes = (terms, columns + 2), (terms,), (len(LD_CLASSES) + 1, TALLIES)
        return cls(*(np.zeros((blocks, *shape)) for shape in shapes))

    def add(self, first_block: int, part: "ProductSums") -> None:
        for name, values in vars(part).items():
            getattr(self, name)[first_block : first_block + len(values)] += values


@dataclass(frozen=True)
class _Included:
    aligned: AlignedSumstats
    usable: NDArray[np.bool_]
    n: float
    moments: ProductSums

    def z(self, rows: slice) -> NDArray[np.float64]:
        return self.aligned.z[rows] * self.usable[rows]


class ProductPass:
    """Gathers the moments of all traits that are included, as it is fed the shards."""

    def __init__(self, scores: ScoreSet, design: Design) -> None:
        self._store, self._terms = scores.store, np.array(design.fitted_pair_terms)
        self._columns = np.append(
            design.fitted_snp_terms, self._terms + len(scores.manifest.snp_terms)
        )
        self._shards = (shard for shard in scores.manifest.shards if shard.n_scored)
        self._traits: list[_Included] = []
        self._edges = np.empty(0, np.int64)
        self.stored_pairs = np.zeros(len(self._terms))  # `ProductSums.pairs`, were no SNP absent

    def include(
        self, trait: AlignedSumstats, usable: NDArray[np.bool_], edges: NDArray
    ) -> ProductSums:
        """The trait's moments, which are whole after the pass. All traits have the same `edges`."""
        moments = ProductSums.zeros(len(edges) - 1, len(self._terms), len(self._columns))
        n = float(trait.n.sum(where=usable)) / max(int(np.count_nonzero(usable)), 1)
        self._traits.append(_Included(trait, usable, n, moments))
        self._edges = edges
        return moments

    def add(self, first_row: int, x: NDArray[np.floating], pool: Executor | None = None) -> None:
        """Take in the next shard's scores, as (columns, rows). A `pool` changes no digit."""
        stored = read_products(self._store, next(self._shards))
        of_chunks = partial(self._of_chunks, stored, first_row, x)
        for block, pairs, parts in (pool.map if pool else map)(of_chunks, self._runs(stored)):
            self.stored_pairs += pairs
            for trait, part in zip(self._traits, parts, strict=True):
                trait.moments.add(block, part)

    def _runs(self, stored: ShardProducts) -> Iterator[range]:
        manifest, count = self._store.manifest, len(stored.chunk_rows) - 1
        step = max(1, _CELLS_AT_ONCE // (len(manifest.pair_terms) * manifest.product_chunk))
        for start in range(0, count, step):
            chunks = range(start, min(start + step, count))
            if stored.chunk_rows[chunks.start] < stored.chunk_rows[chunks.stop]:
                yield chunks

    def _of_chunks(
        self, stored: ShardProducts, first_row: int, x: NDArray, chunks: range
    ) -> tuple[int, NDArray, list[ProductSums]]:
        n_terms = len(self._store.manifest.pair_terms)
        run = _ChunkRun(stored, chunks, x, self._edges - first_row, n_terms, self._terms)
        rest, pairs = run.rest(self._columns)
        rows = slice(first_row + run.rows.start, first_row + run.rows.stop)
        parts = [run.moments(t.z(rows), t.usable[rows], t.n, rest) for t in self._traits]
        return run.first_block, pairs, parts


@dataclass(frozen=True)
class _Rest:
    """What is left of T for each chunk's pairs to share.

    In a chunk that no block cuts, the scores' part is still in. It comes off in the product with
    the scores that each trait needs anyway.
    """

    expected: NDArray[np.float32]  # (chunks, terms, columns)
    shares: NDArray[np.float64]  # (pieces, terms): the total of each piece's whole chunk
    tied: NDArray[np.float32]  # (SNPs, terms): the sum of A r over all of a SNP's pairs
    uncut: dict[int, slice]  # the rows of each piece that is a whole chunk


def _own_columns(slopes: NDArray) -> NDArray:
    """A view of each pair term's slope on its own omega, in an array (any, terms, columns)."""
    return np.einsum("akk->ak", slopes[..., -slopes.shape[1] :])


class _ChunkRun:
    """Some of a shard's chunks, cut into pieces that each lie in one chunk and one block."""

    def __init__(
        self,
        stored: ShardProducts,
        chunks: range,
        x: NDArray,
        edges: NDArray,
        n_terms: int,
        terms: NDArray,
    ) -> None:
        """`edges` count from the shard's first row. Of `n_terms`, `terms` are fitted."""
        self._stored, self._chunks, self._n_terms, self._terms = stored, chunks, n_terms, terms
        bounds = stored.chunk_rows[chunks.start : chunks.stop + 1]
        start, stop = int(bounds[0]), int(bounds[-1])
        self.rows = slice(start, stop)
        self._x, self._w = x[:, self.rows], snp_weights(stored.local_ld[self.rows])
        self._chunk_rows = bounds - start
        self.first_block = int(np.searchsorted(edges, start, "right")) - 1
        inner = edges[(edges > start) & (edges < stop)] - start
        self._block_rows = np.concatenate([[0], inner, [stop - start]])
        cuts = np.union1d(self._chunk_rows, inner)
        self._piece = np.repeat(np.arange(len(cuts) - 1, dtype=np.int32), np.diff(cuts))
        self._piece_chunk = np.searchsorted(self._chunk_rows, cuts[:-1], "right") - 1
        self._block_pieces = np.searchsorted(cuts, self._block_rows)
        self._block = np.repeat(np.arange(len(inner) + 1), np.diff(self._block_rows))
        pairs = stored.pairs
        own = slice(*np.searchsorted(pairs.first, np.array([start, stop], np.int32)))
        columns = pairs.term, pairs.first, pairs.second, pairs.weight, pairs.r
        self._pairs = [column[own] for column in columns]
        linked = np.flatnonzero(np.abs(pairs.r[own]) >= LD_CLASSES[0])
        linked = linked[:: 1 + len(linked) // (_MOST_CHECKED * (stop - start))]
        self._linked = [column[own][linked] for column in (pairs.first, pairs.second, pairs.r)]

    def _sums(self, w: NDArray, z: NDArray) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """The two results of `add_pairs`, for the fitted terms."""
        sums = np.zeros((len(self._piece_chunk), self._n_terms, COUNT + 1))
        tied = np.zeros((len(w), self._n_terms), np.float32)
        add_pairs(*self._pairs, self.rows.start, w, z, self._piece, sums, tied)
        if len(self._terms) == self._n_terms:
            return sums, tied
        return sums[:, self._terms], tied[:, self._terms]

    def rest(self, columns: NDArray) -> tuple[_Rest, NDArray[np.float64]]:
        """What the pairs share, and each term's sum of G^2."""
        stored, chunks = self._stored, self._chunks
        sums, tied = self._sums(self._w, np.zeros(len(self._w)))
        own = slice(*np.searchsorted(stored.chunk, [chunks.start, chunks.stop]))
        rest = np.zeros((len(chunks), self._n_terms, len(columns)), np.float32)
        expected = stored.expected[own].take(columns, axis=1)
        rest[stored.chunk[own] - chunks.start, stored.term[own]] = expected
        rest = rest if len(self._terms) == self._n_terms else rest[:, self._terms]
        by_chunk = np.zeros((len(chunks), *sums.shape[1:]))
        np.add.at(by_chunk, self._piece_chunk, sums)
        _own_columns(rest)[...] -= by_chunk[..., DIRECT]
        uncut = {}
        for chunk, rows in enumerate(starmap(slice, pairwise(self._chunk_rows))):
            if len(pieces := np.flatnonzero(self._piece_chunk == chunk)) == 1:
                uncut[int(pieces[0])] = rows
            else:
                rest[chunk] -= tied[rows].T @ self._x[:, rows].T
        shares = by_chunk[self._piece_chunk, :, SHARE]
        whole = _Rest(rest, np.where(shares > 0, shares, 1), tied, uncut)
        return whole, sums[..., COUNT].sum(axis=0)

    def moments(self, z: NDArray, usable: NDArray[np.bool_], n: float, rest: _Rest) -> ProductSums:
        """A trait's sums for the blocks from `first_block` on."""
        w = self._w * usable
        sums, tied = self._sums(w, z)
        found = ProductSums.zeros(len(self._block_rows) - 1, *rest.expected.shape[1:])
        shares = (sums[..., SHARE] / rest.shares).astype(np.float32)
        for piece, rows in rest.uncut.items():
            tied[rows] -= shares[piece] * rest.tied[rows]
        for b, slopes in enumerate(found.equations[..., :-2]):
            rows, pieces = (
                slice(*self._block_rows[b : b + 2]),
                slice(*self._block_pieces[b : b + 2]),
            )
            chunks = self._piece_chunk[pieces]
            slopes += tied[rows].T @ self._x[:, rows].T
            slopes += np.einsum("pk,pkc->kc", shares[pieces], rest.expected[chunks])
        by_block = np.add.reduceat(sums, self._block_pieces[:-1])
        _own_columns(found.equations[..., :-2])[...] += by_block[..., DIRECT]
        found.equations[..., :-2] *= n
        found.equations[..., -2:] = by_block[..., [NOISE, PRODUCT]]
        found.pairs[:] = by_block[..., COUNT]
        add_agreement(*self._linked, self.rows.start, w, z, self._block, found.tallies)
        return found
