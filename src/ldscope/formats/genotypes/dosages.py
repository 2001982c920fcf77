"""ldscope's own scratch format for dosages: a `.bed` fileset with a float32 for each call."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.formats.genotypes import companion
from ldscope.formats.genotypes.packing import pack_if_whole
from ldscope.formats.plink_text import variant_batches
from ldscope.formats.samples import read_samples


class DosageFile:
    declares_ancestral = False

    def __init__(self, path: Path, scratch: Path) -> None:
        self.paths: tuple[Path, ...] = (path, companion(path, ".bim"), companion(path, ".fam"))
        self.samples = read_samples(self.paths[2])

    def variants(self) -> Iterator[pl.DataFrame]:
        return variant_batches(self.paths[1])

    def read(self, rows: NDArray) -> NDArray:
        mapped = np.memmap(self.paths[0], np.float32, "r").reshape(-1, len(self.samples))
        dosages = np.asarray(mapped[rows])
        packed = pack_if_whole(dosages)
        return dosages if packed is None else packed


open_file = DosageFile
