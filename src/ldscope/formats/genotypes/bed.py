"""PLINK 1 filesets, read in their own packing, and written a batch of SNPs at a time."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.genotypes import companion, counted_variants
from ldscope.formats.outputs import whole
from ldscope.formats.samples import read_samples

MAGIC = b"\x6c\x1b\x01"
_CHEAPER_THAN_A_SEEK = 16_384  # bytes
MISSING = 3


class BedCalls:
    """The calls alone, for one who knows how many individuals there are."""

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
    """A reference panel in a .bed, with its .bim and .fam."""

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


@dataclass(frozen=True)
class SnpBatch:
    """Consecutive SNPs of one chromosome, with the same two alleles."""

    chromosome: str
    bp: NDArray[np.int64]
    cm: NDArray[np.float64]
    calls: NDArray[np.uint8]  # (SNPs, individuals): copies of `a1`, or MISSING
    a1: str = "A"  # column 5 of the .bim
    a2: str = "G"

    @property
    def names(self) -> list[str]:
        return [f"{self.chromosome}:{bp}" for bp in self.bp.tolist()]


def write_bed(path: Path, batches: Iterable[SnpBatch], n_samples: int) -> None:
    """Write `path` and, beside it, the .bim and .fam. One batch is in memory at a time."""
    from ldscope.formats.genotypes.packing import pack_calls  # which loads Numba

    with ExitStack() as stack:  # unwinds in reverse, so the .bed is the last to appear
        drafts = [stack.enter_context(whole(path.with_suffix(s))) for s in (".bed", ".bim", ".fam")]
        bed, bim, fam = (stack.enter_context(draft.open("wb")) for draft in drafts)
        fam.writelines(f"{i}\t{i}\t0\t0\t0\t-9\n".encode() for i in range(1, n_samples + 1))
        bed.write(MAGIC)
        for batch in batches:
            bed.write(
                pack_calls(np.where(batch.calls == MISSING, -1, batch.calls.astype(np.int8))).data
            )
            bim.write(_bim_lines(batch).encode())


def _bim_lines(batch: SnpBatch) -> str:
    return "".join(
        f"{batch.chromosome}\t{name}\t{cm:.6f}\t{bp}\t{batch.a1}\t{batch.a2}\n"
        for name, cm, bp in zip(batch.names, batch.cm.tolist(), batch.bp.tolist(), strict=True)
    )
