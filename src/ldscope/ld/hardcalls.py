"""LD from hard calls, through the integer kernel."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.ld import bitplanes, gram
from ldscope.ld.bitplanes import LANES, PER_WORD, DecodedCalls
from ldscope.ld.deltas import Deltas
from ldscope.ld.moments import SnpMoments, reciprocal
from ldscope.ld.source import TILE, Squares, Tiling
from ldscope.ld.threads import TileCache
from ldscope.simd import aligned

SLICE_SAMPLES = 4096  # 256 KiB of a plane, for the L2 cache. Lists can address up to 8191.

ReadCalls = Callable[[NDArray], NDArray[np.uint8]]  # file rows to calls in PLINK's packing


def count_moments(packed: NDArray[np.uint8], used: Mask) -> SnpMoments:
    """The moments of some SNPs' calls, over the samples in use."""
    mask = bitplanes.sample_mask(used)
    counts = np.empty((3, len(packed)), np.int64)
    bitplanes.count_calls(bitplanes.to_plane(packed, mask), mask, counts)
    return SnpMoments.of_counts(int(np.count_nonzero(used)), counts)


@dataclass(frozen=True)
class _Partners:
    """A tile's arrays, kept alive for the addresses in its row of the kernel's table."""

    arrays: list[NDArray]
    table_row: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)


class HardCallLD:
    """An `LDSource` for the given rows of a genotype file.

    r_jk = scale_j scale_k cov(g_j, g_k), with g the count of A1 and missing calls at the mean. The
    scale is 1/SD for Pearson's r; a negative one counts the other allele. A constant SNP has r = 1
    with itself and 0 with the rest.
    """

    def __init__(
        self,
        read: ReadCalls,
        rows: NDArray,
        used: Mask,
        moments: SnpMoments,
        scale: Floats,
        tile_snps: int = TILE,
        cache_bytes: float = np.inf,
    ) -> None:
        self.read: Callable[[slice], NDArray[np.uint8]] = lambda snps: read(rows[snps])
        self.tiling = Tiling(len(rows), tile_snps)
        self.mask = bitplanes.sample_mask(used)
        self._slice_words = min(SLICE_SAMPLES // PER_WORD, len(self.mask))
        self._partners = TileCache[_Partners](cache_bytes)
        self._local = threading.local()

        self.constant = moments.variance == 0
        self.a1_is_minor = moments.frequency <= 0.5
        called = moments.called
        total = np.where(self.a1_is_minor, moments.total, 2 * called - moments.total)
        homozygous = (total - moments.heterozygotes) / 2
        self.missing = moments.n_samples - called
        self._decoded = DecodedCalls(
            self.read, self.mask, self.a1_is_minor, self.missing, self.tiling
        )
        signed = np.where(self.a1_is_minor, scale, -scale) * reciprocal(called)
        pearson = np.copysign(reciprocal(np.sqrt(moments.variance) * called), signed)

        # A target's centred column is (c g + s m) / c, and its square is
        # (1 - 2 mean) g + 2 [g = 2] - mean^2 m, each up to a constant that centred partners ignore.
        mean = total * reciprocal(called)
        self.linear = _Coefficients(
            rows=np.column_stack((called, total, signed / moments.n_samples)),
            planes={"dosage": (total, called), "missing": (self.missing, total)},
            scale=signed,
        )
        self.quadratic = _Coefficients(
            rows=np.column_stack((called, total, pearson / moments.n_samples)),
            planes={
                "dosage": (total, 1 - 2 * mean),
                "missing": (self.missing, -(mean**2)),
                "homozygous": (homozygous, np.full(len(mean), 2.0)),
            },
            scale=reciprocal(moments.variance),
        )

    def targets(self, tile: int) -> "_CallTargets":
        return _CallTargets(self, tile)

    def pair_correlations(self, tile: int, targets: NDArray, partners: NDArray) -> NDArray:
        """r for pairs of different SNPs, whose targets are in one tile. Quick if they are few."""
        r, size, terms = np.empty(len(targets)), self.tiling.size, self.linear
        own, by_snp = (tile * size, *self._decoded[tile]), (terms.rows, terms.scale, self.missing)
        for other in np.flatnonzero(np.bincount(partners // size)).tolist():
            theirs = own if other == tile else (other * size, *self._decoded[other])
            gram.correlate(own, theirs, targets, partners, *by_snp, r)
        return r

    def release(self, tile: int) -> None:
        self._partners.release(tile)

    def tile_bytes(self, tile: int) -> int:
        """What a tile takes in the cache."""
        return self._prepare_partners(tile).nbytes

    def _prepare_partners(self, tile: int) -> _Partners:
        calls, missing = self._decoded[tile]
        deltas = Deltas.of(calls, self._slice_words, find_parents=True)
        arrays: list[NDArray] = [deltas.lineage, deltas.starts, deltas.samples]
        if len(missing):
            gaps = Deltas.of(missing, self._slice_words, find_parents=False)
            arrays += [gaps.starts, gaps.samples]
        addresses = [array.__array_interface__["data"][0] for array in arrays]
        return _Partners(arrays, (self.tiling.span(tile).start, len(calls), *addresses, 0, 0)[:7])

    def _scratch(self) -> NDArray[np.int32]:
        if not hasattr(self._local, "sums"):
            self._local.sums = aligned((3, 2, TILE, TILE), np.int32)
        return self._local.sums


@dataclass(frozen=True, eq=False)
class _Coefficients:
    """The per-SNP arguments of `gram.products` for one kind of product."""

    rows: Floats
    planes: dict[str, tuple[NDArray, NDArray]]  # each plane's sum and weight
    scale: Floats


class _CallTargets:
    """One tile's sample-major planes, each made when first needed."""

    def __init__(self, source: HardCallLD, tile: int) -> None:
        self._source, self._tile, self._snps = source, tile, source.tiling.span(tile)
        calls, missing = source._decoded[tile]
        self._plane_sources = {"dosage": (calls, 1, 1)}
        if len(missing):
            self._plane_sources["missing"] = (missing, 1, 0)
        self._plane_sources["homozygous"] = (calls, 0, 1)
        n_slices = -(-calls.shape[1] // source._slice_words)
        shape = (len(self._plane_sources), n_slices, source._slice_words * PER_WORD + 1, LANES)
        self._planes, self._n_made = aligned(shape, np.uint64), 0
        self._operands: dict[_Coefficients, tuple[NDArray, NDArray]] = {}

    def correlations(self, partners: Sequence[int], squares: Squares, slots: NDArray) -> None:
        self._fill(self._source.linear, partners, squares, slots)
        constant = np.flatnonzero(self._source.constant[self._snps])
        if len(constant) and self._tile in partners:
            squares[slots[partners.index(self._tile)], constant, constant] = 1

    def with_coskewness(self, partner: int, squares: Squares, slots: NDArray) -> None:
        self.correlations([partner], squares, slots[:1])
        summed = (
            len(self._plane_sources) - 1
        )  # r has left all but the last plane's sums in the scratch
        self._fill(self._source.quadratic, [partner], squares, slots[1:], summed)

    def _prepare(self, terms: _Coefficients) -> tuple[NDArray, NDArray]:
        """The planes and the columns that `gram.products` takes."""
        names = [name for name in self._plane_sources if name in terms.planes]
        for name in names[self._n_made :]:
            bitplanes.transpose(*self._plane_sources[name], self._planes[self._n_made])
            self._n_made += 1
        values = [*(value for name in names for value in terms.planes[name]), terms.scale]
        columns = aligned((len(values), TILE), np.float64)
        columns.fill(0)
        columns[:, : self._snps.stop - self._snps.start] = [value[self._snps] for value in values]
        return self._planes[: len(names)].view(np.int8), columns

    def _fill(
        self,
        terms: _Coefficients,
        partners: Sequence[int],
        out: Squares,
        slots: NDArray,
        summed: int = 0,
    ) -> None:
        if terms not in self._operands:
            self._operands[terms] = self._prepare(terms)
        planes, columns = self._operands[terms]
        tiles = self._source._partners.get(partners, self._source._prepare_partners)
        table = np.array([tile.table_row for tile in tiles], np.int64)
        sums = self._source._scratch()
        gram.products(planes, columns, table, terms.rows, sums, summed, out, slots)
