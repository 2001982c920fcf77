"""A panel as the simulator sees it, and the two products with its standardised genotypes X.

Replicates go through X in batches of `WIDTH` columns, padded if need be. Every product then has
the same shape and order of sums whatever the number of replicates or threads, so the same bits.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.model.pairset import PairSet
from ldscope.model.terms import PairTerm
from ldscope.simulate.genotypes import WIDTH, Matrix, StandardisedCalls

TILE_SNPS, TASK_SNPS = 512, 4_096

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # `map`, on threads


@dataclass(frozen=True)
class CohortChromosome:
    """One chromosome's SNPs among the cohort's, and the reader of its file."""

    snps: slice
    read: Callable[[NDArray], NDArray]


@dataclass(frozen=True)
class Cohort:
    """Individuals, and SNPs in genome order. X counts A1, with missing calls at the mean."""

    people: pl.DataFrame  # FID IID
    snps: pl.DataFrame  # CHR SNP BP A1 A2 MAF
    chromosomes: tuple[CohortChromosome, ...]
    rows: NDArray[np.int64]  # in each SNP's file
    mean: Floats  # of the file's counts
    scale: Floats  # 1 / SD; negative where the file counts A2
    annotations: dict[str, NDArray]  # Boolean where binary; without `base`
    pair_terms: tuple[PairTerm, ...]
    pairs: PairSet  # in order of `first`, numbered along the genome; `start` may be any SNP
    map: Mapper
    universal: tuple[str, ...] = ()  # the names of annotations that are 1 for every SNP

    @property
    def n_people(self) -> int:
        return len(self.people)

    @property
    def n_snps(self) -> int:
        return len(self.snps)

    @cached_property
    def maf(self) -> Floats:
        return self.snps["MAF"].to_numpy()

    @cached_property
    def bp(self) -> NDArray[np.int64]:
        return self.snps["BP"].cast(pl.Int64).to_numpy()

    def spans(self, size: int) -> Iterator[tuple[CohortChromosome, slice]]:
        """Runs of at most `size` SNPs, each within one chromosome."""
        for chromosome in self.chromosomes:
            for start in range(chromosome.snps.start, chromosome.snps.stop, size):
                yield chromosome, slice(start, min(start + size, chromosome.snps.stop))

    def calls(self, chromosome: CohortChromosome, snps: NDArray) -> StandardisedCalls:
        raw = chromosome.read(self.rows[snps])
        return StandardisedCalls(raw, self.mean[snps], self.scale[snps], self.n_people)

    def values(self, effects: Callable[[slice], Matrix], among: Mask | None = None) -> Floats:
        """X b, (samples, WIDTH), over the SNPs `among`. `effects` gives a run's (SNPs, WIDTH)."""

        def task(item: tuple[CohortChromosome, slice]) -> Matrix:
            chromosome, span = item
            snps, b = np.arange(span.start, span.stop), effects(span)
            if among is not None:
                snps, b = snps[among[span]], b[among[span]]
            total = np.zeros((self.n_people, WIDTH), np.float32)
            for part in _tiles(len(snps)):
                self.calls(chromosome, snps[part]).add_values(b[part], total)
            return total

        spans = (item for item in self.spans(TASK_SNPS) if among is None or among[item[1]].any())
        return self.summed(task, spans)

    def summed(self, task: Callable[[Any], Matrix], items: Iterable) -> Floats:
        """The sum of tasks' (individuals, WIDTH) values, in a fixed order."""
        total = np.zeros((self.n_people, WIDTH))
        for part in self.map(task, items):
            total += part
        return total

    def products(self, y: NDArray, *, squared: bool = False) -> Iterator[tuple[slice, Matrix]]:
        """X'y for each run of SNPs, or the same with the squares of X."""
        columns = np.zeros((self.n_people, WIDTH), np.float32)
        columns[:, : y.shape[1]] = y
        sums = columns.sum(axis=0, dtype=np.float64).astype(np.float32)

        def task(item: tuple[CohortChromosome, slice]) -> tuple[slice, Matrix]:
            chromosome, span = item
            snps = np.arange(span.start, span.stop)
            parts = (self.calls(chromosome, snps[part]) for part in _tiles(len(snps)))
            products = np.vstack([calls.products(columns, sums, squared) for calls in parts])
            return span, products[:, : y.shape[1]]

        return self.map(task, self.spans(TASK_SNPS))


def _tiles(n_snps: int) -> Iterator[slice]:
    return (slice(start, start + TILE_SNPS) for start in range(0, n_snps, TILE_SNPS))


class ReplicateMatrix:
    """A (SNPs, WIDTH) matrix of float32 that starts as zeros. Threads may share it."""

    def __init__(self, n_snps: int, scratch: Path) -> None:
        self._n_snps = n_snps
        self._file = tempfile.TemporaryFile(dir=scratch, buffering=0)  # noqa: SIM115
        self._file.truncate(4 * n_snps * WIDTH)

    def __del__(self) -> None:
        self._file.close()

    def write(self, column: int, values: NDArray, start: int = 0) -> None:
        data, at = values.astype(np.float32).tobytes(), 4 * (column * self._n_snps + start)
        while data:  # a short write is followed by one that says why
            written = os.pwrite(self._file.fileno(), data, at)
            data, at = data[written:], at + written

    def column(self, column: int, span: slice = slice(None)) -> Matrix:
        start, stop, _ = span.indices(self._n_snps)
        at = 4 * (column * self._n_snps + start)
        return np.frombuffer(os.pread(self._file.fileno(), 4 * (stop - start), at), np.float32)

    def rows(self, span: slice) -> Matrix:
        return np.ascontiguousarray(np.array([self.column(i, span) for i in range(WIDTH)]).T)

    def write_rows(self, span: slice, values: NDArray) -> None:
        for column, numbers in enumerate(values.T):
            self.write(column, numbers, span.start)
