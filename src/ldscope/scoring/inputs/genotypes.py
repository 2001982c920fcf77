"""A genotype file as a source of LD."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from ldscope import progress
from ldscope.formats.files import Stamps, digest
from ldscope.formats.genotypes import GenotypeFile, open_genotypes
from ldscope.formats.genotypes.bed import BedCalls
from ldscope.formats.samples import select_samples
from ldscope.ld.adjusted import CallCovariances, Loadings, dosage_covariances
from ldscope.ld.dosages import DosageLD
from ldscope.ld.hardcalls import HardCallLD, count_moments
from ldscope.ld.moments import SnpMoments
from ldscope.ld.source import LDSource
from ldscope.ld.threads import ordered_map
from ldscope.model.chromosome import Chromosome
from ldscope.scoring.inputs import SnpRun
from ldscope.scoring.inputs.covariates import CovariateFile

_CHUNK_CALLS = 1 << 21  # counted at a time
_PACKED_GAIN = 16  # calls in the room of one float32
_Read = Callable[[NDArray], NDArray]


class GenotypeInput:
    """A `PanelInput` for one genotype file, restricted to the individuals in use."""

    has_frequencies = True
    usual_window: str | None = None

    def __init__(
        self, path: Path, keep: Path | None, scratch: Path, covariates: CovariateFile | None = None
    ) -> None:
        self.path, self._scratch = path, scratch
        file = self._open()
        self.declares_ancestral, self._companions = file.declares_ancestral, file.paths[1:]
        self.stamps = Stamps(file.paths)
        everyone = np.ones(len(file.samples), np.bool_)
        self._used = everyone if keep is None else select_samples(keep, file.samples)
        self.basis = np.empty((self._used.sum(), 0))  # the covariates of the individuals in use
        if covariates is not None:
            adjustment = covariates.for_people(file.samples, self._used)
            self._used, self.basis = adjustment.used, adjustment.basis
        self.n_samples, self.n_covariates = self.basis.shape
        self._chunk_digests: list[bytes] = []

    def variants(self) -> Iterator[pl.DataFrame]:
        self._file = self._open()
        listing = xxhash.xxh3_128(self._used.tobytes())
        for batch in self._file.variants():
            if self.path.suffix.lower() not in (".bed", ".pgen"):  # no companion lists them
                listing.update(batch.write_csv(include_header=False).encode())
            yield batch
        listing.update(b"".join(self._chunk_digests))
        self._chunk_digests = [listing.digest()]
        del self._file

    def moments(self, snps: pl.DataFrame, rows: NDArray, threads: int) -> SnpMoments:
        read = self._file.read if hasattr(self, "_file") else self._reader()

        def measure(chunk: NDArray) -> tuple[bytes, SnpMoments]:
            calls = np.ascontiguousarray(read(chunk))
            fingerprint = xxhash.xxh3_128_digest(calls.data)  # now, to spare a pass over the file
            if calls.dtype == np.uint8:
                return fingerprint, count_moments(calls, self._used)
            return fingerprint, SnpMoments.of_dosages(self._in_use(calls))

        size = max(1, _CHUNK_CALLS // len(self._used))
        chunks = (rows[first : first + size] for first in range(0, len(rows), size))
        results, count = ordered_map(measure, chunks, threads), -(-len(rows) // size)
        measured = list(progress.track(results, "Checking genotypes", "chunks", count))
        self._chunk_digests += [fingerprint for fingerprint, _ in measured]
        self._chunk_digests = [xxhash.xxh3_128_digest(b"".join(self._chunk_digests))]
        return SnpMoments.concatenate(self.n_samples, [moments for _, moments in measured])

    def digests(self) -> dict[Path, str]:
        calls = {self.path: f"calls:{b''.join(self._chunk_digests).hex()}"}
        return calls | {path: digest(path) for path in self._companions}

    def check_windows(self, chromosome: Chromosome, bounds: NDArray) -> None:
        """Genotypes serve any window."""

    def ld(self, run: SnpRun) -> LDSource:
        read, sizes = self._reader(), (run.tile_snps, run.cache_bytes)
        if np.isnan(run.moments.heterozygotes).any():
            dosages = partial(self._dosages, read)
            return DosageLD(dosages, run.rows, run.moments, run.scale, *sizes)
        return HardCallLD(read, run.rows, self._used, run.moments, run.scale, *sizes)

    def tile_bytes(self, tiles: list[NDArray]) -> float:
        """The mean size in the cache of the tiles of hard calls at these rows."""
        read, sizes = self._reader(), []
        for rows in tiles:
            if (calls := read(rows)).dtype != np.uint8:
                return 8.0 * calls.size
            moments = count_moments(calls, self._used)
            source = HardCallLD(read, rows, self._used, moments, np.ones(len(rows)), len(rows))
            sizes.append(source.tile_bytes(0))
        return float(np.mean(sizes))

    def loadings(self, run: SnpRun, threads: int) -> Loadings | None:
        if not self.n_covariates:
            return None
        read, of_calls = self._reader(), CallCovariances(self._used, self.basis)
        frequency = run.moments.frequency

        def measure(snps: slice) -> NDArray:
            calls = read(run.rows[snps])
            if calls.dtype == np.uint8:
                return of_calls(calls, frequency[snps])
            return dosage_covariances(self._in_use(calls), self.basis)

        hard = not np.isnan(run.moments.heterozygotes).any()
        size = max(1, _CHUNK_CALLS * (_PACKED_GAIN if hard else 1) // len(self._used))
        chunks = (slice(first, first + size) for first in range(0, len(run.rows), size))
        measured = np.concatenate(list(ordered_map(measure, chunks, threads)), axis=1)
        return Loadings.of(measured, run.moments, run.scale)

    def some_dosages(self, rows: NDArray, people: NDArray) -> NDArray[np.float32]:
        """Read some individuals' dosages as (rows, individuals), with NaN where missing."""
        return self.reader_of(people)(rows)

    def reader_of(self, people: NDArray) -> _Read:
        """`some_dosages` as a function of the rows, with the file opened once."""
        from ldscope.formats.genotypes.packing import some_calls

        read, columns = self._reader(), np.flatnonzero(self._used)[people]
        size = max(1, _CHUNK_CALLS // len(self._used))

        def dosages(rows: NDArray) -> NDArray[np.float32]:
            chunks = (read(rows[first : first + size]) for first in range(0, len(rows), size))
            parts = [
                some_calls(c, columns) if c.dtype == np.uint8 else c.take(columns, axis=1)
                for c in chunks
            ]
            return np.concatenate(parts) if len(parts) > 1 else parts[0]

        return dosages

    def _open(self) -> GenotypeFile:
        return open_genotypes(self.path, self._scratch)

    def _reader(self) -> _Read:
        """Open the genotypes for reading. A .bed's .fam is not parsed again for each shard."""
        if self.path.suffix.lower() == ".bed":
            return BedCalls(self.path, len(self._used)).read
        return self._open().read

    def _dosages(self, read: _Read, rows: NDArray) -> NDArray[np.float32]:
        from ldscope.formats.genotypes.packing import unpack_calls

        calls = read(rows)
        return self._in_use(
            unpack_calls(calls, len(self._used)) if calls.dtype == np.uint8 else calls
        )

    def _in_use(self, dosages: NDArray) -> NDArray[np.float32]:
        return dosages if self._used.all() else dosages.compress(self._used, axis=1)
