"""The scores of a sample of SNPs from each half of a small panel's individuals.

From these, `engine/panel_noise.py` finds the noise of the whole panel's scores. Each half is scored
as a panel of its own, but with the whole panel's weights, annotations and pairs.

A rare allele's score also moves with how many other rare alleles its few carriers have. A SNP's
`lone` score measures that. It is the score of an allele that one individual carries, times the
length of the SNP's centred x^2, for genotypes x of length 1.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats, Indices
from ldscope.jit import kernel
from ldscope.ld.threads import ordered_map
from ldscope.model.pairset import WORD, PairSet
from ldscope.scoring.inputs.covariates import uncorrelated
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.plan import ShardJob
from ldscope.simd import lowest_bit
from ldscope.store.halves import ROW, SAMPLE_PREFIXES, is_sampled, sampling_step
from ldscope.store.reader import HALVES
from ldscope.thresholds import FEWEST_HALVED_PEOPLE, MOST_HALVED_PEOPLE

Singles = NDArray[np.float32]

_BLOCK = 1024  # partners at a time, so that their dosages stay in cache
_CONSTANT = 1e-4  # a SNP whose variance in a half is below this does not vary there


@dataclass(frozen=True)
class _Group:
    """Half of the individuals, or all, as a stretch of the columns that are read."""

    columns: slice
    basis: Singles  # the constant and the covariates, orthonormal
    bias: float

    def scale(self, x: Singles, explained: Singles) -> Singles:
        """The reciprocal of each SNP's length after the covariates, or 0 if it has none."""
        squares = np.vecdot(x, x) - np.vecdot(explained, explained)
        varies = squares > _CONSTANT * x.shape[1]
        return (varies / np.sqrt(np.where(varies, squares, 1))).astype(np.float32)

    def standardised(self, everyone: Singles) -> Singles:
        x = everyone[:, self.columns]
        explained = x @ self.basis
        return (x - explained @ self.basis.T) * self.scale(x, explained)[:, None]

    def products(self, everyone: Singles, targets: Singles) -> tuple[Singles, Singles]:
        """Each SNP's products with standardised targets, and the scale that turns them into r.

        The products with the basis follow those with the targets.
        """
        x = everyone[:, self.columns]
        products = x @ np.vstack([targets, self.basis.T]).T
        return products, self.scale(x, products[:, len(targets) :])

    def with_singletons(self, x: Singles, carriers: Indices) -> tuple[Singles, Singles]:
        """As `products`, with an allele that each carrier alone has."""
        explained, own = x @ self.basis, self.basis[carriers]
        products = x.take(carriers, axis=1)
        products -= np.dot(explained, own.T)
        products *= np.maximum(1 - np.vecdot(own, own), _CONSTANT) ** -0.5
        return products, self.scale(x, explained)


def _filled(dosages: Singles) -> Singles:
    """The dosages, with each SNP's mean put in place of its missing ones."""
    if len(gappy := np.flatnonzero(np.isnan(dosages @ np.ones_like(dosages[0])))):
        missing = np.isnan(rows := dosages[gappy])
        rows[missing], counts = 0, missing.sum(axis=1)
        rows[missing] = np.repeat(rows.sum(axis=1) / (rows.shape[1] - counts).clip(1), counts)
        dosages[gappy] = rows
    return dosages


class HalfScores:
    """A shard's sample. A panel that is large, tiny or not of genotypes has an empty one."""

    def __init__(self, job: ShardJob, snps: pl.DataFrame, pair_offsets: Floats | None) -> None:
        """`pair_offsets` is the finite-panel term of each pair term's score, as (terms, SNPs)."""
        self._job, self._snps, manifest = job, snps, job.manifest
        applies = (
            manifest.convention == "standard"
            and isinstance(job.origin.input, GenotypeInput)
            and manifest.n_samples - 2 * manifest.n_covariates >= FEWEST_HALVED_PEOPLE
            and manifest.n_samples <= MOST_HALVED_PEOPLE
        )
        self._scored = np.flatnonzero(snps["scored"].to_numpy()[job.own] & applies)
        step = sampling_step(manifest.n_scored)
        self._rows = np.flatnonzero(is_sampled(job.shard.start + self._scored, step))
        self._targets = self._scored[self._rows]
        self._pair_offsets = None if pair_offsets is None else pair_offsets[:, self._targets]

    def tables(
        self,
        scores: pl.DataFrame,
        annotations: list[NDArray],
        weights: Floats,
        pairs: PairSet,
        threads: int,
    ) -> dict[str, pl.DataFrame]:
        """The shard's file of half scores. `annotations` end with that of `weight_ld`."""
        if not len(self._targets):
            return {}
        manifest = self._job.manifest
        names = [f"ld:{term.name}" for term in manifest.snp_terms] + ["weight_ld"]
        names += [f"dld:{term.name}" for term in manifest.pair_terms]
        values, varies = self._score(annotations, weights, pairs, threads)
        columns = [pl.Series(ROW, self._rows, pl.UInt32)]
        columns += [scores.get_column(name).gather(self._rows) for name in names]
        for prefix, half in zip(SAMPLE_PREFIXES, values.astype(np.float32), strict=True):
            columns += [pl.Series(prefix + n, v) for n, v in zip(names, half, strict=True)]
        return {HALVES: pl.DataFrame(columns).filter(varies)}

    def _score(
        self, annotations: list[NDArray], weights: Floats, pairs: PairSet, threads: int
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Scores as (`SAMPLE_PREFIXES`, scores, targets), and which vary in both halves."""
        job, source, n_snps = self._job, self._job.origin.input, len(self._snps)
        assert isinstance(source, GenotypeInput)
        people, groups = _split(source, job)
        rows, targets = job.origin.rows(self._snps), job.own.start + self._targets
        signs = np.where(self._snps["flipped"].to_numpy(), -1, 1).astype(np.float32)
        read, carriers = source.reader_of(people), (job.shard.start + self._targets) % len(people)
        own = _filled(read(rows[targets]))
        one, other, whole = (group.standardised(own) for group in groups)
        begins, ends = job.bounds[:, self._targets]
        n_singles, n_scores = len(annotations), len(annotations) + len(job.manifest.pair_terms)

        def fold(first: int) -> tuple[slice, Floats]:
            """What a block of partners, and the pairs that begin in it, add to their targets."""
            stop = min(first + _BLOCK, n_snps)
            held = slice(np.searchsorted(ends, first, "right"), np.searchsorted(begins, stop))
            sums = np.zeros((n_scores, len(groups) * len(targets[held])))
            if sums.size:
                near = pairs[slice(*np.searchsorted(pairs.first, np.array([first, stop], "i4")))]
                reach = near.partner_span()[1].max(initial=0) + 1 if len(near) else 0
                partners = slice(first, max(stop, min(reach, ends[held][-1])))
                x, count = _filled(read(rows[partners])), stop - first
                parts = [
                    groups[0].products(x, one[held]),
                    groups[1].products(x, other[held]),
                    groups[2].with_singletons(x, carriers[held]),
                ]
                windows = begins[held] - first, ends[held] - first
                loads = np.array([a[first:stop] * weights[first:stop] for a in annotations], "f4")
                r2 = np.empty((len(x), len(targets[held])), np.float32)
                by_group = np.hsplit(sums[:n_singles], len(groups))
                for group, part, out in zip(groups, parts, by_group, strict=True):
                    _correlate(*part, *windows, np.float32(group.bias), r2)
                    out[:] = loads @ r2[:count]
                if len(near):
                    r = np.hstack([part[:, : r2.shape[1]] for part, _ in parts])
                    r *= signs[partners, None]
                    total = np.empty_like(r[0])
                    _fold_pairs(r, first, *near.columns, near.weights, total, sums[n_singles:])
            return held, sums.reshape(n_scores, len(groups), -1).swapaxes(0, 1)

        values = np.zeros((len(groups), n_scores, len(targets)))
        for held, sums in ordered_map(fold, range(0, n_snps, _BLOCK), threads):
            values[:, :, held] += sums
        for group, out in zip(groups, values, strict=True):
            out[n_singles:] *= 2 * (1 + group.bias)
            if self._pair_offsets is not None:
                out[n_singles:] += group.bias / groups[2].bias * self._pair_offsets
        values[2] *= np.linalg.norm(np.square(whole) - 1 / len(people), axis=1)
        return values, np.logical_and(one.any(axis=1), other.any(axis=1))


def _split(source: GenotypeInput, job: ShardJob) -> tuple[Indices, list[_Group]]:
    """The individuals in an order that all shards share; and each half of it, then the whole."""
    count, groups = source.n_samples, []
    people = np.random.default_rng(0).permutation(count)
    for columns in (slice(0, count // 2), slice(count // 2, count), slice(0, count)):
        covariates = uncorrelated(source.basis[people[columns]])[0]
        size = len(covariates)
        basis = np.column_stack([np.ones(size), covariates]) / np.sqrt(size)
        bias = job.settings.convention.bias(size - covariates.shape[1])
        groups.append(_Group(columns, basis.astype(np.float32), float(bias)))
    return people, groups


@kernel
def _correlate(
    products: Singles, scale: Singles, begins: NDArray, ends: NDArray, bias: np.float32, r2: Singles
) -> None:
    """Turn products into r, and fill r2 with r^2 - bias (1 - r^2). Both are 0 outside a window."""
    low, high, n_targets = 0, 0, len(begins)  # the targets from low to high hold the SNP
    for snp in range(len(products)):
        while low < n_targets and ends[low] <= snp:
            low += 1
        while high < n_targets and begins[high] <= snp:
            high += 1
        r, squared, factor = products[snp], r2[snp], scale[snp]
        offset = bias if factor > 0 else np.float32(0)
        for target in range(n_targets):
            r[target] = value = r[target] * factor
            squared[target] = value * value * (np.float32(1) + bias) - offset
        r[:low] = r[high:] = squared[:low] = squared[high:] = 0


@kernel
def _fold_pairs(
    r: Singles,
    first_snp: int,
    term: NDArray,
    first: NDArray,
    start: NDArray,
    bits: NDArray,
    weight: NDArray,
    total: Singles,
    sums: NDArray,
) -> None:
    """sums[term] += weight x r[first] x r[partner], for r as (SNPs from `first_snp`, targets)."""
    for e in range(len(bits)):
        word, base = bits[e], start[e] - first_snp
        if base + WORD > len(r):  # no target's window holds the partners beyond r
            word &= (np.uint64(1) << np.uint64(max(len(r) - base, 0))) - np.uint64(1)
        if not word:
            continue
        total[:] = 0
        while word:
            partner = r[base + lowest_bit(word)]
            for target in range(len(total)):
                total[target] += partner[target]
            word &= word - np.uint64(1)
        own, out = r[first[e] - first_snp], sums[term[e]]
        for target in range(len(total)):
            out[target] += weight[e] * own[target] * total[target]
