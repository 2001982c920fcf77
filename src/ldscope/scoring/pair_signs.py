"""Settle which candidate pairs belong to their terms, by the sign of their LD, and weigh them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.jit import kernel
from ldscope.ld.hardcalls import HardCallLD
from ldscope.ld.source import TILE, LDSource, Squares
from ldscope.ld.threads import ordered_map
from ldscope.model.pair_weights import Crowding, Ends
from ldscope.model.pairs import PairRule
from ldscope.model.pairset import WORD, PairSet
from ldscope.scoring.plan import ShardJob
from ldscope.simd import aligned, lowest_bit

_BATCH = 16  # partner tiles held at a time
_FEW_PAIRS = 4096  # in a tile: these are quicker one by one than from whole squares
HELD_BYTES = 64 << 20  # of pairs' r. Beyond it, r is computed again when it is wanted
MOST_WEIGHTED = 100_000_000  # pairs in a run, at 24 bytes each


class PairSource(ABC):
    """LD that is held elsewhere, and gives the r of chosen pairs in place of whole squares."""

    batch_snps: int  # whole tiles of first SNPs to ask about at a time

    @abstractmethod
    def pair_r(self, pairs: PairSet) -> NDArray[np.float32]:
        """The r of each pair, in the order of its bit. The pairs are in order of `first`."""


@dataclass(frozen=True)
class _PairMeter:
    """Measures the r of pairs whose first SNPs are in one tile."""

    source: LDSource | PairSource
    size: int
    threads: int

    def by_tile(self, first: NDArray) -> Iterator[tuple[int, slice]]:
        """Each tile that the sorted SNPs touch, with its stretch of them."""
        tiles = range(first[0] // self.size, first[-1] // self.size + 2) if len(first) else range(0)
        edges = np.searchsorted(first, np.array(tiles, first.dtype) * self.size)
        for tile, begin, end in zip(tiles, edges, edges[1:], strict=False):
            if begin < end:
                yield tile, slice(begin, end)

    def measure(self, tile: int, pairs: PairSet) -> NDArray[np.float32]:
        """The r of each pair, in the order of its bit."""
        if isinstance(self.source, PairSource):
            return self.source.pair_r(pairs)
        offsets = np.append(0, np.cumsum(np.bitwise_count(pairs.bits), dtype=np.int64))
        if offsets[-1] <= _FEW_PAIRS and isinstance(self.source, HardCallLD):
            return self.source.pair_correlations(tile, *pairs.unpack()[1:]).astype(np.float32)
        r = np.empty(offsets[-1], np.float32)
        partners = _covered(*(snp // self.size for snp in pairs.partner_span()))
        targets = self.source.targets(tile)
        squares = aligned((min(_BATCH, len(partners)), TILE, TILE), np.float64)
        for batch in np.split(partners, range(_BATCH, len(partners), _BATCH)):
            targets.correlations(batch.tolist(), squares, np.arange(len(batch)))
            slots = np.full(batch[-1] - batch[0] + 1, -1)
            slots[batch - batch[0]] = np.arange(len(batch))
            _look_up(squares, slots, batch[0], self.size, *pairs.columns[1:], offsets, r)
        return r

    def walk(self, step: "_Step", first: NDArray) -> Iterator["_Measured"]:
        """Run a step on each tile, on threads, and free the LD of the tiles that are passed."""
        released = 0
        for result in ordered_map(lambda item: step(*item), self.by_tile(first), self.threads):
            for earlier in range(released, result[0] + 1):
                if not isinstance(self.source, PairSource):
                    self.source.release(earlier)
            released = result[0] + 1
            yield result


_Measured = tuple[int, PairSet, NDArray[np.float32]]  # a tile, its pairs and their r
_Step = Callable[[int, slice], _Measured]


@dataclass(frozen=True)
class SettledPairs:
    """A run's pairs in order of (first, start)."""

    pairs: PairSet
    _meter: _PairMeter
    _held: dict[int, NDArray[np.float32]]  # r, for the tiles that there was room for

    def starting_in(self, snps: slice) -> "SettledPairs":
        """The pairs whose first SNP is in a stretch of whole tiles."""
        begin, end = np.searchsorted(self.pairs.first, np.array([snps.start, snps.stop], np.int32))
        left_out = (*self.pairs.first[:begin][-1:], *self.pairs.first[end:][:1])
        cut = {snp // self._meter.size for snp in left_out}  # a batch may straddle an end
        held = {tile: r for tile, r in self._held.items() if tile not in cut}
        return replace(self, pairs=self.pairs[begin:end], _held=held)

    def with_r(self) -> Iterator[tuple[PairSet, NDArray[np.float32]]]:
        """A tile's pairs at a time, with the r of each in the order of its bit."""

        def step(tile: int, entries: slice) -> _Measured:
            pairs, r = self.pairs[entries], self._held.get(tile)
            return tile, pairs, self._meter.measure(tile, pairs) if r is None else r

        return ((pairs, r) for _, pairs, r in self._meter.walk(step, self.pairs.first))


def settle(
    source: LDSource | PairSource,
    candidates: PairSet,
    signs: NDArray[np.int64],
    size: int,
    threads: int,
) -> SettledPairs:
    """Keep the pairs with r > 0 for a term of sign 1, r < 0 for -1, and all for 0."""
    size = source.batch_snps if isinstance(source, PairSource) else size
    meter, order = _PairMeter(source, size, threads), np.argsort(candidates.first, kind="stable")

    def step(tile: int, entries: slice) -> _Measured:
        pairs = candidates[order[entries]]
        pairs = pairs[np.argsort(pairs.first.astype(np.int64) << 32 | pairs.start, kind="stable")]
        r = meter.measure(tile, pairs)
        n_kept = _keep_by_sign(pairs.term, pairs.bits, signs, r)
        return tile, pairs[pairs.bits != 0], r[:n_kept]

    kept, held, room = [], {}, HELD_BYTES
    for tile, pairs, r in meter.walk(step, candidates.first[order]):
        kept.append(pairs)
        if r.nbytes <= room:
            held[tile], room = r.copy(), room - r.nbytes
    return SettledPairs(PairSet.concatenate(kept), meter, held)


def _covered(low: NDArray, high: NDArray) -> NDArray[np.int64]:
    """The tiles that lie in any of the ranges from `low` to `high`."""
    first, length = low.min(), high.max() - low.min() + 2
    steps = np.bincount(low - first, minlength=length) - np.bincount(
        high + 1 - first, minlength=length
    )
    return first + np.flatnonzero(np.cumsum(steps))


@kernel
def _look_up(
    squares: Squares,
    slots: NDArray,
    first_tile: int,
    size: int,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    offsets: NDArray,
    r: NDArray,
) -> None:
    """Copy out the r of each pair whose partner's tile is among the squares."""
    for e in range(len(bits)):
        word, at, target = bits[e], offsets[e], first[e] % size
        tile, row = start[e] // size - first_tile, start[e] % size
        if tile >= len(slots) or tile + (row + WORD - 1) // size < 0:
            continue
        while word:
            partner_tile, partner_row = tile, row + lowest_bit(word)
            while partner_row >= size:
                partner_tile, partner_row = partner_tile + 1, partner_row - size
            if 0 <= partner_tile < len(slots):
                r[at] = squares[slots[partner_tile], partner_row, target]
            word, at = word & word - np.uint64(1), at + 1


@kernel
def _keep_by_sign(term: NDArray, bits: NDArray, signs: NDArray, r: NDArray) -> int:
    """Clear the bits of pairs with the wrong sign, close up `r`, and return its new length."""
    read = kept = 0
    for e in range(len(bits)):
        word, sign, keep = bits[e], signs[term[e]], np.uint64(0)
        while word:
            rest, value = word & word - np.uint64(1), r[read]
            belongs = (sign == 0) | (sign * value > 0)
            keep |= (word ^ rest) * np.uint64(belongs)
            r[kept] = value
            word, read, kept = rest, read + 1, kept + belongs
        bits[e] = keep
    return kept


def settle_terms(
    job: ShardJob, source: LDSource | PairSource, snps: pl.DataFrame, threads: int
) -> tuple[SettledPairs, list[pl.Series]]:
    """The run's weighted pairs, and the `annot:` columns of the crowding terms."""
    candidates, signs = job.candidate_pairs(snps)
    size = job.settings.tuning.tile_snps
    rules = {k: rule for k, rule in enumerate(job.values.model.pair_rules) if rule.factors}
    _check_size(candidates, rules)
    settled = settle(source, candidates, signs, size, threads)
    if not rules:
        return settled, []
    pairs = settled.pairs
    partners = {
        rule.name: _partners(pairs[pairs.term == k], len(snps))
        for k, rule in rules.items()
        if Crowding(rule.name) in rule.factors
    }
    position, annotations = snps["BP"].cast(pl.Int64).to_numpy(), job.values.factor_values(job.run)
    parts = [pairs[~np.isin(pairs.term, list(rules))]]
    for k, rule in rules.items():
        own = pairs[pairs.term == k]
        _, first, second = own.unpack()
        ends = Ends(first, second, position, annotations, partners)
        weight = own.pair_weights().astype(np.float64)
        for factor in rule.factors:
            weight *= factor(ends)
        parts.append(PairSet.weighted(k, first, second, weight, rule.name))
    names = [term.name for term in job.manifest.snp_terms if term.crowding]
    columns = [pl.Series(f"annot:{name}", np.sqrt(partners[name])) for name in names]
    return settle(source, PairSet.concatenate(parts), 0 * signs, size, threads), columns


def _partners(pairs: PairSet, n_snps: int) -> NDArray[np.float64]:
    return np.bincount(np.concatenate(pairs.unpack()[1:]), minlength=n_snps).astype(np.float64)


def _check_size(candidates: PairSet, rules: dict[int, PairRule]) -> None:
    if not rules:
        return
    counts = np.bincount(candidates.term, np.bitwise_count(candidates.bits), max(rules) + 1)
    total = sum(counts[k] / (2 if rule.ld_sign else 1) for k, rule in rules.items())
    if total > MOST_WEIGHTED:
        largest = sorted(rules, key=lambda k: -counts[k])
        raise InputError(
            f"The weighted terms ({some(rules[k].name for k in largest)}) have about {total:,.0f} "
            f"pairs in one shard, and the limit is {MOST_WEIGHTED:,}. Shorten their `distance`."
        )
