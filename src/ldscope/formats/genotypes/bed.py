"""PLINK 1 `.bed`, read in its own packing: the kernel never needs a byte a call."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.genotypes import companion, counted_variants
from ldscope.formats.samples import read_samples

MAGIC = b"\x6c\x1b\x01"
_CHEAPER_THAN_A_SEEK = 16_384  # bytes


class BedCalls:
    """The calls alone, for one who knows how many people there are."""

    def __init__(self, path: Path, n_people: int) -> None:
        self._path, self._row_bytes = path, -(-n_people // 4)

    def read(self, rows: NDArray) -> NDArray[np.uint8]:
        if (rows[-1] - rows[0] + 1 - len(rows)) * self._row_bytes <= _CHEAPER_THAN_A_SEEK:
            return self._read_span(rows)
        gaps = np.flatnonzero((np.diff(rows) - 1) * self._row_bytes > _CHEAPER_THAN_A_SEEK)
        return np.concatenate([self._read_span(run) for run in np.split(rows, gaps + 1)])

    def _read_span(self, rows: NDArray) -> NDArray[np.uint8]:
        span = np.empty((rows[-1] - rows[0] + 1, self._row_bytes), np.uint8)
        with self._path.open("rb") as file:
            file.seek(len(MAGIC) + int(rows[0]) * self._row_bytes)
            if file.readinto(span.data) != span.size:
                raise InputError(f"{self._path} was truncated while in use. Copy it again.")
        return span if len(span) == len(rows) else span[rows - rows[0]]


class BedFile(BedCalls):
    declares_ancestral = False

    def __init__(self, path: Path, scratch: Path) -> None:
        self.paths: tuple[Path, ...] = (path, companion(path, ".bim"), companion(path, ".fam"))
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise InputError(
                    f"{path} is not a variant-major PLINK .bed file. Make one with "
                    "`plink --make-bed`; intervals in BED format are not genotypes."
                )
        self.samples = read_samples(self.paths[2])
        super().__init__(path, len(self.samples))

    def variants(self) -> Iterator[pl.DataFrame]:
        bed, bim, fam = self.paths
        size = bed.stat().st_size

        def mismatch(n_snps: int) -> str:
            expected = len(MAGIC) + n_snps * self._row_bytes
            cause = "is truncated, or does not match" if size < expected else "does not match"
            return (
                f"{bed} {cause} its .bim and .fam: the {n_snps:,} SNPs of {bim.name} and the "
                f"{len(self.samples):,} people of {fam.name} need {expected:,} bytes, and it has "
                f"{size:,}. Copy all three files again, or remake them with `plink --make-bed`."
            )

        n_rows, left_over = divmod(size - len(MAGIC), self._row_bytes)
        return counted_variants(bim, None if left_over else n_rows, mismatch)


open_file = BedFile
