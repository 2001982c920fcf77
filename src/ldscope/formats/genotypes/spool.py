"""Formats that are read from start to end: decoded once, into scratch files with random access."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.ancestral import ancestral_allele
from ldscope.formats.genotypes import named
from ldscope.formats.genotypes.packing import pack_calls, pack_if_whole, unpack_calls
from ldscope.formats.spellings import chromosome_names

Site = tuple[str, str | None, int, str, str, str | None]
# A site, with a count of A1 (int8, negative where missing) or a dosage (float32, NaN) a sample.
# A multi-allelic site has neither.
Record = tuple[Site, NDArray | None]

_SITE = dict.fromkeys(("CHR", "SNP", "BP", "A1", "A2", "AA"), pl.String) | {"BP": pl.Int64}
_BATCH_VARIANTS = 16_384
_OFFSET_BYTES = 8


class SpooledFile(ABC):
    """A panel that is decoded into a file of rows, packed or float32, and one of their starts."""

    declares_ancestral = False

    def __init__(self, source: Path, scratch: Path, n_samples: int) -> None:
        name = "genotypes-" + xxhash.xxh3_64_hexdigest(os.fsencode(source.absolute()))
        self._source = source
        self._rows, self._offsets = scratch / f"{name}.rows", scratch / f"{name}.offsets"
        self._n_samples = n_samples
        self._packed_bytes = -(-n_samples // 4)

    @abstractmethod
    def _records(self) -> Iterator[Record]: ...

    def variants(self) -> Iterator[pl.DataFrame]:
        """Store the records' genotypes, and yield their sites a batch at a time."""
        records = self._records()
        try:
            self._rows.parent.mkdir(parents=True, exist_ok=True)
            self._rows.write_bytes(b"")
            self._offsets.write_bytes(bytes(_OFFSET_BYTES))
            while sites := self._append(islice(records, _BATCH_VARIANTS)):
                yield _table(sites, self.declares_ancestral)
        except OSError as error:
            raise InputError(
                f"Cannot decode {self._source} into {self._rows.parent}: {error.strerror}. "
                "Make room there: a hard call takes 2 bits, and a dosage 4 bytes."
            ) from error
        if not self._rows.stat().st_size:
            raise InputError(f"{self._source} lists no variants. Check the file.")

    def read(self, rows: NDArray) -> NDArray:
        first, count = int(rows[0]), int(rows[-1] - rows[0]) + 2
        offsets = np.fromfile(self._offsets, np.int64, count, offset=_OFFSET_BYTES * first)
        starts, ends = offsets[rows - first], offsets[rows - first + 1]
        hard = ends - starts == self._packed_bytes
        if hard.all():
            return self._gather(starts, self._packed_bytes)
        fractional = self._gather(starts[~hard], 4 * self._n_samples).view(np.float32)
        if not hard.any():
            return fractional
        dosages = np.empty((len(rows), self._n_samples), np.float32)
        dosages[~hard] = fractional
        packed = self._gather(starts[hard], self._packed_bytes)
        dosages[hard] = unpack_calls(packed, self._n_samples)
        return dosages

    def _append(self, records: Iterator[Record]) -> list[Site]:
        sites, ends = [], []
        with self._rows.open("ab", buffering=1 << 20) as rows, self._offsets.open("ab") as offsets:
            end = rows.tell()
            for site, genotypes in records:
                end += rows.write(self._encode(genotypes).data)
                sites.append(site)
                ends.append(end)
            offsets.write(np.array(ends, np.int64).data)
        return sites

    def _encode(self, genotypes: NDArray | None) -> NDArray:
        if genotypes is None:
            genotypes = np.full(self._n_samples, -1, np.int8)
        if genotypes.dtype == np.int8:
            return pack_calls(genotypes[None])
        packed = pack_if_whole(genotypes[None])
        return np.ascontiguousarray(genotypes) if packed is None else packed

    def _gather(self, starts: NDArray[np.int64], width: int) -> NDArray[np.uint8]:
        """Rows of one width, with one read for each run of neighbours."""
        rows = np.empty((len(starts), width), np.uint8)
        edges = [0, *(np.flatnonzero(np.diff(starts) != width) + 1).tolist(), len(starts)]
        with self._rows.open("rb") as file:
            for first, end in pairwise(edges):
                file.seek(starts[first])
                if file.readinto(rows[first:end].data) != (end - first) * width:
                    raise InputError(f"{self._rows} was truncated while in use. Run again.")
        return rows


def _table(sites: list[Site], ancestral: bool) -> pl.DataFrame:
    table = pl.DataFrame(sites, _SITE, orient="row")
    columns = [chromosome_names(table["CHR"]), "SNP", pl.lit(0.0).alias("CM"), "BP", "A1", "A2"]
    if ancestral:
        allele = ancestral_allele(pl.col("AA"), ref=pl.col("A2"), alt=pl.col("A1"))
        columns.append(allele.alias("AA"))
    return named(table.select(columns))
