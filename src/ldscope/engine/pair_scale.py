"""The denominator of xi, for every jackknife replicate, in one pass over annotations and pairs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ldscope import progress
from ldscope.engine.scores import ScoreSet
from ldscope.jit import kernel
from ldscope.model.pairset import WORD
from ldscope.shared_settings import blas_threads
from ldscope.simd import aligned, cast, load, lowest_bit, store, zeros
from ldscope.store.manifest import Shard

_SNPS_AT_ONCE = 1024
_LANES = 128  # replicates at a time, as one vector: enough for the default blocks
_MOST_SHARDS = 16  # held at once, each by a thread


def pair_scales(
    scores: ScoreSet, taus: Sequence[NDArray], threads: int, signed: bool = False
) -> list[NDArray]:
    """D_k = sum of |G_k(i,j)| s_i s_j over ordered pairs, with s_i^2 = max(w_i a(i) . tau, 0).

    Each trait's tau is (replicates, all single-SNP terms), and its D (replicates, all pair terms).

    Counting a negative variance as 0 makes a noisy D too large on average, and hides its noise. If
    `signed`, a pair whose fitted variances are both negative counts against D instead.
    """
    totals = [np.zeros((len(tau), len(scores.manifest.pair_terms))) for tau in taus]
    of_shard = partial(_shard_sums, scores, list(map(_Replicates.of, taus)), signed)
    with blas_threads(1), ThreadPoolExecutor(min(threads, _MOST_SHARDS)) as pool:
        shards = scores.manifest.shards
        for parts in progress.track(pool.map(of_shard, shards), "Pair sums", "shards", len(shards)):
            for total, part in zip(totals, parts, strict=True):
                total += 2 * part.T[: len(total)]
    return totals


@dataclass(frozen=True)
class _Replicates:
    """Tau, and each replicate's shift from it.

    A variance is a difference of larger terms, so tau's own is formed in float64. The shifts are
    small, and float32 keeps seven digits of them.
    """

    tau: NDArray[np.float64]
    shifts: NDArray[np.float32]  # (terms, padded replicates)

    @classmethod
    def of(cls, tau: NDArray[np.float64]) -> "_Replicates":
        shifts = np.pad((tau - tau[0]).T, ((0, 0), (0, -len(tau) % _LANES)))
        return cls(tau[0].copy(), np.ascontiguousarray(shifts, np.float32))

    @property
    def width(self) -> int:
        return self.shifts.shape[1]

    def negated(self) -> "_Replicates":
        return _Replicates(-self.tau, -self.shifts)

    def deviations(self, annotations: NDArray, weights: NDArray, start: int = 0) -> NDArray:
        """s for the SNPs from `start` on, as (SNPs, replicates)."""
        found = aligned((len(weights) - start, self.width), np.float32)
        variances = np.zeros(len(weights) - start)
        _add_variances(annotations.T, start, self.tau, variances)
        for first in range(0, len(variances), _SNPS_AT_ONCE):
            part = slice(first, first + _SNPS_AT_ONCE)
            out = np.matmul(annotations[start:][part], self.shifts, out=found[part])
            _take_roots(variances[part], weights[start:][part], out)
        return found


def _shard_sums(
    scores: ScoreSet, traits: Sequence[_Replicates], signed: bool, shard: Shard
) -> list[NDArray]:
    """Sums over the pairs that start in a shard. It and one other shard are held at a time."""
    sums = [aligned((len(scores.manifest.pair_terms), t.width), np.float64) for t in traits]
    for total in sums:
        total[:] = 0
    pairs = scores.pairs(shard)
    if not len(pairs):
        return sums
    # By word of partners, which then stay in the nearest cache. 16 bits sort in linear time.
    pairs = pairs[np.argsort((pairs.start // WORD).astype(np.uint16), kind="stable")]
    own, reach = scores.variance_terms(shard, shard.stop - shard.start), pairs.start.max() + WORD
    for other in scores.manifest.shards[shard.number - 1 :]:
        if other.chromosome != shard.chromosome or other.start >= reach:
            break
        entries, theirs, lowest = pairs, own, 0
        if other is not shard:
            entries = pairs[(pairs.start > other.start - WORD) & (pairs.start < other.stop)]
            if not len(entries):
                continue
            theirs = scores.variance_terms(other, int(entries.start.max()) + WORD - other.start)
            lowest = int(entries.first.min()) - shard.start
        for trait, total in zip(traits, sums, strict=True):
            kept = entries
            for fitted in (trait, trait.negated()):
                partners = fitted.deviations(*theirs)
                firsts = partners if other is shard else fitted.deviations(*own, lowest)
                rows, starts = kept.first - (shard.start + lowest), kept.start - other.start
                sign = 1.0 if fitted is trait else -1.0
                _add_products(
                    kept.term, rows, starts, kept.bits, kept.weight, sign, firsts, partners, total
                )
                if not (signed and fitted is trait and (floored := firsts.min(axis=1) == 0).any()):
                    break
                kept = kept[floored[rows]]  # the others' first SNP has no negative variance
    return sums


@kernel
def _add_variances(annotations: NDArray, start: int, tau: NDArray, variances: NDArray) -> None:
    """`annotations` is (terms, SNPs)."""
    for c in range(len(tau)):
        values, coefficient = annotations[c, start:], tau[c]
        for i in range(len(variances)):
            variances[i] += coefficient * values[i]


@kernel
def _take_roots(variances: NDArray, weights: NDArray, shifts: NDArray) -> None:
    """Turn each replicate's shift of a SNP's variance into its s."""
    for i in range(len(variances)):
        variance, weight, row = np.float32(variances[i]), np.float32(weights[i]), shifts[i]
        for r in range(len(row)):
            row[r] = np.sqrt(max(weight * (variance + row[r]), np.float32(0)))


@kernel
def _add_products(
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    weight: NDArray | None,
    sign: float,
    firsts: NDArray,
    partners: NDArray,
    totals: NDArray,
) -> None:
    """Add sign |weight| s_i s_j for each set bit whose partner is among `partners`."""
    count, width = partners.shape
    one = np.uint64(1)
    for lane in range(0, width, _LANES):
        for entry in range(len(bits)):
            word, base = bits[entry], np.int64(start[entry])
            if base >= count or base <= -WORD:
                continue
            if base < 0:
                word, base = word >> np.uint64(-base), np.int64(0)
            if count - base < WORD:
                word &= (one << np.uint64(count - base)) - one
            if word:
                summed = zeros(np.float32, _LANES)
                while word:
                    summed += load(partners, (base + lowest_bit(word)) * width + lane, _LANES)
                    word &= word - one
                product = cast(
                    summed * load(firsts, first[entry] * width + lane, _LANES), np.float64
                )
                if weight is not None:
                    product = product * np.float64(abs(weight[entry]))
                at = term[entry] * width + lane
                store(totals, at, load(totals, at, _LANES) + product * sign)
