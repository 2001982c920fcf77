"""BGEN, through the bgen library. The first allele is taken for REF, and the second is A1."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import bgen.index
import bgen.reader
import numpy as np
import polars as pl
from bgen.reader import BgenReader, BgenVar
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.genotypes.spool import Record, SpooledFile
from ldscope.formats.samples import read_samples


class _StrictLog:
    """Stands in for `logging` in the library, which sets up the root logger as it opens a file,
    and only warns of probabilities that sum to over 1."""

    def debug(self, message: str) -> None:
        pass

    def warning(self, message: str) -> None:
        raise ValueError(message.partition(", so this")[0])


for _module in (bgen.reader, bgen.index):
    vars(_module)["logging"] = _StrictLog()


class BgenFile(SpooledFile):
    """A reference panel in a BGEN file, with any .sample beside it."""

    def __init__(self, path: Path, scratch: Path) -> None:
        sample_file = path.with_suffix(".sample")
        self.paths: tuple[Path, ...] = (path, sample_file) if sample_file.is_file() else (path,)
        with self._open() as reader:
            n_samples = reader.header.nsamples
            if sample_file in self.paths:
                self.samples = read_samples(sample_file)
            else:
                prefix = "" if reader.header.has_sample_ids else "unnamed_"
                names = [prefix + name for name in reader.samples]
                self.samples = pl.DataFrame({"FID": "0", "IID": names})
        if len(self.samples) != n_samples:
            raise InputError(
                f"{path} has {n_samples:,} people and {sample_file.name} has "
                f"{len(self.samples):,}. Put the .sample file that came with it beside it."
            )
        super().__init__(path, scratch, n_samples)

    def _records(self) -> Iterator[Record]:
        with self._open() as reader:
            end = size = self.paths[0].stat().st_size
            for variant in islice(reader, reader.header.nvariants):
                ref, *alt = variant.alleles
                site = (variant.chrom, variant.rsid, variant.pos, ",".join(alt) or ".", ref, None)
                if not variant.chrom:
                    raise InputError(
                        f"{self.paths[0]} gives no chromosome for {variant.rsid}. "
                        "Add one with `plink2 --oxford-single-chr`."
                    )
                yield site, _dosages(variant) if len(alt) == 1 else None
                end = variant.next_variant_offset
            if end != size:
                raise ValueError("its size does not match its count of variants")

    @contextmanager
    def _open(self) -> Iterator[BgenReader]:
        try:
            with BgenReader(self.paths[0].absolute(), delay_parsing=True) as reader:
                yield reader
        except InputError:
            raise
        except Exception as error:  # C++ exceptions come as many kinds
            raise InputError(
                f"{self.paths[0]} is truncated, damaged or not a BGEN file ({error}). "
                "Download or copy it again."
            ) from error


def _dosages(variant: BgenVar) -> NDArray[np.float32]:
    dosages, ploidy = variant.alt_dosage, variant.ploidy
    if ploidy.max() > 2:
        raise InputError(f"{variant.rsid} has a polyploid call. Give haploid or diploid calls.")
    if ploidy.min() < 2:
        dosages *= np.array([np.nan, 2, 1], np.float32)[ploidy]
    return dosages


open_file = BgenFile
