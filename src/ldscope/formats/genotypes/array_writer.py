"""Check an array's calls and write them as a fileset, a few SNPs at a time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import InputError
from ldscope.formats.frames import quote_style
from ldscope.formats.genotypes import companion
from ldscope.formats.genotypes.array import Genotypes
from ldscope.formats.genotypes.bed import MAGIC
from ldscope.formats.plink_text import variant_batches
from ldscope.formats.samples import read_samples

Mapper = Callable[[Callable[[slice], Any], Iterable[slice]], Iterable[Any]]
_CHUNK_CALLS, _FEWEST_SNPS = 1 << 19, 64  # at a time; a row's share fills a cache line
_ROUNDING = 1e-3  # by which a dosage summed from probabilities may leave 0 to 2
_TURNED_PEOPLE = 256  # at a time, so that their rows stay in cache


def write_array(genotypes: Genotypes, stem: Path, map: Mapper = map) -> Path:
    """Write a `.bed` fileset or, unless all are hard calls, a `.dosages` one. Returns its path."""
    from ldscope.formats.genotypes.packing import pack_calls, pack_if_whole

    def counts(snps: slice) -> NDArray:
        return _counts_of_a1(genotypes, snps)

    def packed(snps: slice) -> NDArray | None:
        return pack_calls(part) if (part := counts(snps)).dtype == np.int8 else pack_if_whole(part)

    def written(path: Path, start: bytes, encode: Callable[[slice], NDArray | None]) -> bool:
        with path.open("wb") as file, progress.task("Packing", n_snps, "SNPs") as packing:
            file.write(start)
            for rows in map(encode, chunks):
                if rows is None:
                    return False
                file.write(rows.data)
                packing.advance(len(rows))
        return True

    n_people, n_snps = genotypes.shape
    size = max(_FEWEST_SNPS, _CHUNK_CALLS // n_people)
    chunks = [slice(first, first + size) for first in range(0, n_snps, size)]
    for table, ending in ((genotypes.snps, ".bim"), (genotypes.samples, ".fam")):
        table.write_csv(stem.with_suffix(ending), separator="\t", quote_style=quote_style(table))
    if not written(path := stem.with_suffix(".bed"), MAGIC, packed):
        path.unlink()
        written(path := stem.with_suffix(".dosages"), b"", counts)
    return path


def _counts_of_a1(genotypes: Genotypes, snps: slice) -> NDArray:
    """(SNPs, individuals): int8, negative where missing, or float32 with NaN."""
    block = genotypes.calls[:, snps]
    values, absent = np.array(np.ma.getdata(block)), np.ma.getmask(block)
    if genotypes.missing is not None:
        coded = values == genotypes.missing
        absent = coded if absent is np.ma.nomask else absent | coded
    is_float = values.dtype.kind == "f"
    slack = _ROUNDING if is_float else 0
    wrong = (values < -slack) | (values > 2 + slack)
    if absent is not np.ma.nomask:
        wrong &= ~absent
    if wrong.any():
        person, snp = np.argwhere(wrong)[0]
        raise InputError(
            f"The genotypes have {values[person, snp]:g} for person {person} at "
            f"{genotypes.snps['SNP'][snps.start + int(snp)]}. Give allele counts or dosages from 0 "
            "to 2, not centred or scaled. If this is the code for a missing call, give it as "
            "`missing`."
        )
    if is_float:
        values.clip(0, 2, out=values)
    counts = values.astype(np.float32 if is_float else np.int8, copy=False)
    if genotypes.counts_a2:
        np.subtract(2, counts, out=counts)
    if absent is not np.ma.nomask and absent.any():
        np.copyto(counts, np.nan if is_float else -1, where=absent)
    return _turned(counts)


def _turned(block: NDArray) -> NDArray:
    if block.flags.f_contiguous:
        return block.T
    turned = np.empty(block.shape[::-1], block.dtype)
    for first in range(0, len(block), _TURNED_PEOPLE):
        turned[:, first : first + _TURNED_PEOPLE] = block[first : first + _TURNED_PEOPLE].T
    return turned


class DosageFile:
    """The working copy of an array of dosages: a `.bed` fileset with a float32 for each call."""

    declares_ancestral = False

    def __init__(self, path: Path, scratch: Path) -> None:
        self.paths: tuple[Path, ...] = (path, companion(path, ".bim"), companion(path, ".fam"))
        self.samples = read_samples(self.paths[2])

    def variants(self) -> Iterator[pl.DataFrame]:
        return variant_batches(self.paths[1])

    def read(self, rows: NDArray) -> NDArray:
        from ldscope.formats.genotypes.packing import pack_if_whole  # which loads Numba

        mapped = np.memmap(self.paths[0], np.float32, "r").reshape(-1, len(self.samples))
        dosages = np.asarray(mapped[rows])
        packed = pack_if_whole(dosages)
        return dosages if packed is None else packed


open_file = DosageFile
