"""PLINK 2 `.pgen`, through pgenlib."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.genotypes import companion, counted_variants
from ldscope.formats.genotypes.packing import pack_calls, pack_if_whole
from ldscope.formats.plink_text import declares_ancestral
from ldscope.formats.samples import read_samples

_BATCH_BYTES = 1 << 19  # unpacked calls are packed while they are still in cache


class PgenFile:
    """A reference panel in a .pgen, with its .pvar and .psam."""

    def __init__(self, path: Path, scratch: Path) -> None:
        variants = companion(path, ".pvar", ".pvar.zst", ".bim")
        self.paths: tuple[Path, ...] = (path, variants, companion(path, ".psam", ".fam"))
        self.samples = read_samples(self.paths[2])
        self._may_have_dosages = _may_have_dosages(path)
        self._local = threading.local()

    @cached_property
    def declares_ancestral(self) -> bool:
        return declares_ancestral(self.paths[1])

    def variants(self) -> Iterator[pl.DataFrame]:
        pgen, pvar, _ = self.paths
        with self._reader() as reader:
            n_variants = reader.get_variant_ct()
            reader.read(n_variants - 1, np.empty(len(self.samples), np.int8))  # is the end there?

        def mismatch(n_listed: int) -> str:
            return (
                f"{pgen} does not match {pvar.name}: they hold {n_variants:,} and {n_listed:,} "
                "variants. Remake the files with `plink2 --make-pgen`."
            )

        return counted_variants(pvar, n_variants, mismatch)

    def read(self, rows: NDArray) -> NDArray:
        return self._read_dosages(rows) if self._may_have_dosages else self._read_calls(rows)

    def _read_dosages(self, rows: NDArray) -> NDArray:
        dosages = np.empty((len(rows), len(self.samples)), np.float32)
        with self._reader() as reader:
            reader.read_dosages_list(rows.astype(np.uint32), dosages)
        if (packed := pack_if_whole(dosages)) is not None:
            return packed
        dosages[dosages < 0] = np.nan
        return dosages

    def _read_calls(self, rows: NDArray) -> NDArray[np.uint8]:
        batch = max(1, _BATCH_BYTES // len(self.samples))
        calls = np.empty((batch, len(self.samples)), np.int8)
        packed = []
        with self._reader() as reader:
            for first in range(0, len(rows), batch):
                some = rows[first : first + batch].astype(np.uint32)
                reader.read_list(some, calls[: len(some)])
                packed.append(pack_calls(calls[: len(some)]))
        return np.concatenate(packed)

    @contextmanager
    def _reader(self) -> Iterator[pgenlib.PgenReader]:
        """This thread's reader."""
        pgen, _, psam = self.paths
        try:
            if not hasattr(self._local, "reader"):
                self._local.reader = self._open()
            yield self._local.reader
        except RuntimeError as error:
            raise InputError(
                f"{pgen} is truncated, damaged or does not match {psam.name} "
                f"({str(error).strip()}). Copy it again, or remake it with `plink2 --make-pgen`."
            ) from error

    def _open(self) -> pgenlib.PgenReader:
        pgen, pvar, _ = map(os.fsencode, self.paths)
        try:
            return pgenlib.PgenReader(pgen, len(self.samples))
        except RuntimeError as error:
            if "multiallelic" not in str(error):
                raise
        with pgenlib.PvarReader(pvar) as alleles:  # loaded whole, so only where it is needed
            return pgenlib.PgenReader(pgen, len(self.samples), pvar=alleles)


def _may_have_dosages(path: Path) -> bool:
    """By the storage mode and, where records vary, whether their types take more than 4 bits."""
    with path.open("rb") as file:
        header = file.read(12).ljust(12, b"\0")
    mode, record_layout = header[2], header[11] & 0xF
    if mode in (0x10, 0x11):
        return record_layout >= 4
    return mode not in (0x01, 0x02)


open_file = PgenFile
