"""What a store holds for the products estimator. See docs/formats/store.md."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.jit import inline, kernel
from ldscope.model.pairset import R_UNIT, WORD, LocalPairs, PairSet
from ldscope.simd import lowest_bit, popcount
from ldscope.store.manifest import Shard
from ldscope.store.reader import LOCAL_LD, MOMENTS, PAIR_R, ScoreStore


@dataclass(frozen=True)
class ShardProducts:
    """A shard's moments, one for each chunk and each pair term with a pair in it.

        E[z' A z] = N expected . coefficients + intercept x `intercept`

    SNPs are numbered by their rows in `ScoreStore.scores`, and chunks from the shard's first.
    """

    chunk: NDArray[np.int32]  # (moments,), ascending
    term: NDArray[np.int32]  # (moments,)
    intercept: NDArray[np.float64]  # (moments,): tr(A R)
    expected: NDArray[np.float32]  # (moments, single-SNP terms and then pair terms)
    chunk_rows: NDArray[np.int64]  # (chunks + 1,): where each chunk's SNPs start
    local_ld: NDArray[np.float32]  # (scored SNPs,)
    pairs: LocalPairs


def read_products(store: ScoreStore, shard: Shard, pairs: PairSet | None = None) -> ShardProducts:
    """For a store with a `product_chunk`. `pairs` saves reading `store.pairs(shard)` again."""
    size, scored = store.manifest.product_chunk, store.snps(shard, ["scored"])["scored"].to_numpy()
    before = np.append(0, np.cumsum(scored))
    rows = np.where(scored, before[:-1], -1).astype(np.int32)
    r = store.table(shard, PAIR_R)["r"].to_numpy() * R_UNIT
    listed = local_pairs(store.pairs(shard) if pairs is None else pairs, shard.start, rows, size)
    moments = store.table(shard, MOMENTS)
    return ShardProducts(
        chunk=moments["chunk"].to_numpy(),
        term=moments["term"].to_numpy(),
        intercept=moments["intercept"].to_numpy(),
        expected=moments["expected"].to_numpy(),
        chunk_rows=np.append(before[:-1:size], before[-1]),
        local_ld=store.table(shard, LOCAL_LD)["local_ld"].to_numpy(),
        pairs=LocalPairs(*listed, r),
    )


def product_tables(
    chunk: NDArray, term: NDArray, intercept: NDArray, expected: NDArray, r: NDArray, ld: NDArray
) -> dict[str, pl.DataFrame]:
    """The files that `read_products` reads, by name. `r` is in multiples of R_UNIT."""
    moments: dict[str, NDArray] = {
        "chunk": np.asarray(chunk, np.int32),
        "term": np.asarray(term, np.int32),
        "intercept": np.asarray(intercept, np.float64),
        "expected": np.asarray(expected, np.float32),
    }
    return {
        MOMENTS: pl.DataFrame([pl.Series(name, values) for name, values in moments.items()]),
        PAIR_R: pl.DataFrame({"r": np.asarray(r, np.int16)}),
        LOCAL_LD: pl.DataFrame({"local_ld": np.asarray(ld, np.float32)}),
    }


def local_pairs(
    pairs: PairSet, origin: int, rows: NDArray[np.int32], size: int
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The term, the two rows and the weight of each pair that enters a moment.

    Chunks of `size` SNPs start at SNP `origin`. `rows` has the row of each SNP from there on, or
    -1 if it is not scored.
    """
    bits = np.empty_like(pairs.bits)
    most = _within_chunks(*pairs.columns[1:], origin, len(rows), size, bits)
    listed, weight = np.empty((3, most), np.int32), np.empty(most, np.float32)
    used = _unpack(*pairs.columns[:3], bits, pairs.weights, origin, rows, listed, weight)
    return listed[0, :used], listed[1, :used], listed[2, :used], weight[:used]


@kernel
def _within_chunks(
    first: NDArray, start: NDArray, bits: NDArray, origin: int, n: int, size: int, kept: NDArray
) -> int:
    """Keep the partners in each first SNP's own chunk, and count them."""
    count = stop = 0
    for e in range(len(bits)):
        if not stop - size <= first[e] - origin < stop:
            stop = ((first[e] - origin) // size + 1) * size
        word = _below(bits[e], min(stop, n) + origin - start[e])
        kept[e] = word
        count += popcount(word)
    return count


@kernel
def _unpack(
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    weights: NDArray,
    origin: int,
    rows: NDArray,
    listed: NDArray,
    weight: NDArray,
) -> int:
    used = 0
    for e in range(len(bits)):
        word, row = bits[e], rows[first[e] - origin]
        while word and row >= 0:
            partner = rows[np.uint64(start[e] - origin + lowest_bit(word))]
            at = np.uint64(used)
            listed[0, at], listed[1, at], listed[2, at] = term[e], row, partner
            weight[at] = weights[e]
            word, used = word & word - np.uint64(1), used + (partner >= 0)
    return used


@inline
def _below(word: np.uint64, bit: int) -> np.uint64:
    """The word's bits below `bit`, which may be any number."""
    if bit >= WORD:
        return word
    return word & (np.uint64(1) << np.uint64(max(bit, 0))) - np.uint64(1)
