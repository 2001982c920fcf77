"""One chromosome of PolyFun's LD files as a source of LD.

A SNP's home is the file whose centre is nearest, and all its r come from there.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.files import Stamps, digest, for_chromosome
from ldscope.formats.plink_text import allele_frequencies
from ldscope.formats.polyfun import UNPUBLISHED, LdFile
from ldscope.ld.moments import SnpMoments
from ldscope.ld.precomputed import PrecomputedLD, StoredMatrix
from ldscope.ld.source import LDSource
from ldscope.model.chromosome import Chromosome
from ldscope.scoring.inputs import SnpRun

logger = logging.getLogger(__name__)


class PolyfunInput:
    """A `PanelInput` for one chromosome's overlapping LD matrices."""

    declares_ancestral = False
    n_covariates = 0
    usual_window: str | None = "1Mb"

    def __init__(self, files: list[LdFile], n_samples: int, frq: str | None) -> None:
        self.path, self.n_samples, self.has_frequencies = files[0].path, n_samples, frq is not None
        self._files, self._chromosome = files, files[0].chromosome
        self._frq = None if frq is None else for_chromosome(frq, self._chromosome)
        self._tables = [file.table_path for file in files] + ([self._frq] if self._frq else [])
        self.stamps = Stamps([*(file.path for file in files), *self._tables])

    def variants(self) -> Iterator[pl.DataFrame]:
        at_home = []
        for number, file in enumerate(self._files):
            snps = file.snps()
            at_home.append(snps.filter(self._homes(snps["BP"].to_numpy()) == number))
        snps = pl.concat(at_home).sort("BP", maintain_order=True)
        chromosome, start, end = UNPUBLISHED
        centres = np.array([(file.start + file.end) / 2 for file in self._files])
        if self._chromosome == chromosome and not ((centres > start) & (centres < end)).any():
            inside = snps["BP"].is_between(start, end, closed="left")
            if inside.any():
                logger.warning(
                    "UK Biobank's LD files do not serve chr6:29-32 Mb, in the MHC, so its SNPs are "
                    "left out, also from the scores of their neighbours."
                )
            snps = snps.filter(~inside)
        yield snps.with_columns(CHR=pl.lit(self._chromosome), CM=pl.lit(0.0))

    def moments(self, snps: pl.DataFrame, rows: NDArray, threads: int) -> SnpMoments:
        unknown = np.full(len(snps), np.nan)
        frequency = unknown if self._frq is None else allele_frequencies(self._frq, snps)
        return SnpMoments.of_frequencies(self.n_samples, frequency)

    def digests(self) -> dict[Path, str]:
        matrices = {file.path: file.fingerprint() for file in self._files}
        return matrices | {path: digest(path) for path in self._tables}

    def check_windows(self, chromosome: Chromosome, bounds: NDArray) -> None:
        homes = self._homes(position := chromosome["BP"].to_numpy())
        start, end = np.array([(file.start, file.end) for file in self._files])[homes].T
        beyond = np.flatnonzero((position[bounds[0]] < start) | (position[bounds[1] - 1] > end))
        if len(beyond):
            raise InputError(
                f"The windows of {len(beyond):,} SNPs on chromosome {self._chromosome} reach "
                f"beyond their LD file (the first is at {position[beyond[0]]:,}, in "
                f"{self._files[homes[beyond[0]]].path.name}). UK Biobank's files serve "
                "--window 1Mb at most, and for that all are needed: one for each megabase, "
                "including those that end in .npz2."
            )

    def loadings(self, run: SnpRun, threads: int) -> None:
        """LD files have no covariates."""

    def ld(self, run: SnpRun) -> LDSource:
        wanted = _keyed(run.snps)

        def load(number: int) -> StoredMatrix:
            listed = self._files[number].snps()
            offered = _keyed(listed).with_row_index("index")
            found = wanted.join(offered, on=_KEY, how="left", maintain_order="left")
            sign = (found["A1"] == found["A1_right"]).cast(pl.Float64) * 2 - 1
            half = self._files[number].half_matrix(len(listed))
            return StoredMatrix(
                half, found["index"].fill_null(0).to_numpy(), sign.fill_null(0).to_numpy()
            )

        homes = self._homes(run.snps["BP"].to_numpy())
        return PrecomputedLD(load, homes, run.moments, run.scale, run.tile_snps)

    def _homes(self, position: NDArray) -> NDArray[np.int64]:
        centres = np.array([(file.start + file.end) / 2 for file in self._files])
        return np.searchsorted((centres[:-1] + centres[1:]) / 2, position, side="right")


_KEY = ["BP", "first", "second", "repeat"]


def _keyed(snps: pl.DataFrame) -> pl.DataFrame:
    """A variant is its position and alleles: in either order for a SNP, as given for an indel."""
    a1, a2 = pl.col("A1"), pl.col("A2")
    turn = (a1.str.len_bytes() == 1) & (a2.str.len_bytes() == 1) & (a1 > a2)
    keys = snps.select(
        "BP",
        "A1",
        first=pl.when(turn).then(a2).otherwise(a1),
        second=pl.when(turn).then(a1).otherwise(a2),
    )
    return keys.with_columns(repeat=pl.int_range(pl.len()).over(_KEY[:-1]))
