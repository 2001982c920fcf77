"""Where a panel's LD comes from: genotypes, or stored matrices."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import polars as pl
from numpy.typing import NDArray

from ldscope.formats.files import Stamps
from ldscope.ld.adjusted import Loadings
from ldscope.ld.moments import SnpMoments
from ldscope.ld.source import LDSource
from ldscope.model.chromosome import Chromosome


@dataclass(frozen=True)
class SnpRun:
    """Consecutive SNPs in use, as their input lists them."""

    snps: pl.DataFrame  # BP A1 A2
    rows: NDArray  # in the input's list of variants
    moments: SnpMoments
    scale: NDArray  # r_jk = scale_j scale_k cov(g_j, g_k); negative to count A2
    tile_snps: int
    cache_bytes: int = 2 << 30  # for the genotypes of partner tiles


class PanelInput(Protocol):
    """One genotype file, or one chromosome's LD files."""

    path: Path
    stamps: Stamps  # of its files, from before the first pass
    n_samples: int
    n_covariates: int
    declares_ancestral: bool
    has_frequencies: bool
    usual_window: str | None  # if the input calls for one

    def variants(self) -> Iterator[pl.DataFrame]:
        """Batches of `CHR SNP CM BP A1 A2`, and `AA` if the ancestral allele is declared."""

    def moments(self, snps: pl.DataFrame, rows: NDArray, threads: int) -> SnpMoments:
        """Measure the moments of some variants of the latest batch."""

    def digests(self) -> dict[Path, str]:
        """Fingerprints of all that was read, once the variants are through."""

    def check_windows(self, chromosome: Chromosome, bounds: NDArray) -> None:
        """Refuse windows whose LD the input does not hold."""

    def loadings(self, run: SnpRun, threads: int) -> Loadings | None:
        """What adjusts the run's LD for the covariates, if there are any."""

    def ld(self, run: SnpRun) -> LDSource: ...
