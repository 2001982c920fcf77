"""Z-scores drawn from a panel's own LD, for a GWAS of any size on few people's genotypes.

With R the panel's correlations within 1 cM, and X its standardised genotypes over sqrt(n),

    z = sqrt(N) R b + X e,    e standard normal

The panel's chance correlations then count as real. They add the same to each SNP's z², which a fit
takes for intercept.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pgenlib import PgenReader

from ldscope.arrays import Floats
from ldscope.simulate.panel import Population
from validation.cohorts import Cohort, scored
from validation.tier import Tier

REAL = Path(__file__).parents[2] / "shared/reference/real-chr22/1000G_eur_chr22.bed"
_COALESCENT = Cohort("banded", 1_000, 40_000, Population(mutation_rate=2.5e-9), (), 0.02, 2_000_000)
_SHORT = Cohort("banded-short", 500, 12_000, Population(mutation_rate=2.5e-9), (), 0.02, 500_000)
_TILE, _NOISE_ROWS, _WINDOW_CM = 256, 2_048, 1


@dataclass(frozen=True)
class Genome:
    """One chromosome of a panel without missing calls."""

    name: str
    bed: Path

    @cached_property
    def snps(self) -> pl.DataFrame:
        names = ["CHR", "SNP", "CM", "BP", "A1", "A2"]
        bim = self.bed.with_suffix(".bim")
        return pl.read_csv(bim, separator="\t", has_header=False, new_columns=names)

    def store(self, **options: Any) -> Path:
        """Scores, given `ldscope.score`'s options. Give files as `Path`s: their bytes are keyed."""
        return scored(self.bed.stem, self.bed, options)

    @cached_property
    def maf(self) -> Floats:
        frequency = self.calls.mean(axis=1) / 2
        return np.minimum(frequency, 1 - frequency)

    @cached_property
    def next_r(self) -> Floats:
        """The correlation of each SNP but the last with the next."""
        return np.einsum("ij,ij->i", self._standardised[:-1], self._standardised[1:])

    def effects(
        self, rng: np.random.Generator, traits: int, causal: float = 1, variance: Floats | float = 1
    ) -> Floats:
        """(SNPs, traits), whose squares sum to 1 on average. `variance` may differ by SNP."""
        shape, variance = (len(self.snps), traits), np.broadcast_to(variance, len(self.snps))
        scale = np.sqrt(variance / variance.sum() / causal)[:, None]
        return rng.normal(size=shape) * (rng.random(shape) < causal) * scale

    def size_for(self, mean_chi2: float, h2: float) -> int:
        """The N at which a trait has about this mean chi-square."""
        return round(
            (mean_chi2 - 1) * len(self.snps) ** 2 / h2 / sum((r**2).sum() for _, r in self._band)
        )

    def sumstats(
        self, rng: np.random.Generator, effects: Floats, n: int
    ) -> dict[str, pl.DataFrame]:
        """A GWAS of `n` people for each column of `effects`."""
        x, b = self._standardised, effects.astype(np.float32)
        z = np.sqrt(n) * np.vstack([r @ b[near] for near, r in self._band])
        for start in range(0, len(x), _NOISE_ROWS):
            rows = slice(start, start + _NOISE_ROWS)
            z[rows] += x[rows] @ rng.standard_normal((x.shape[1], b.shape[1]), np.float32)
        ids = self.snps.select("SNP", "A1", "A2", N=n)
        return {f"t{t}": ids.with_columns(Z=column) for t, column in enumerate(z.T)}

    @cached_property
    def calls(self) -> NDArray[np.int8]:
        people = len(self.bed.with_suffix(".fam").read_text().splitlines())
        calls = np.empty((len(self.snps), people), np.int8)
        with PgenReader(bytes(self.bed), raw_sample_ct=people) as reader:
            reader.read_range(0, len(calls), calls)
        return calls

    @cached_property
    def _standardised(self) -> NDArray[np.float32]:
        x = self.calls - self.calls.mean(axis=1, keepdims=True, dtype=np.float32)
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    @cached_property
    def _band(self) -> list[tuple[slice, NDArray[np.float32]]]:
        """R for each tile of SNPs, with the SNPs that it reaches."""
        x, cm, band = self._standardised, self.snps["CM"].to_numpy(), []
        for start in range(0, len(x), _TILE):
            own = cm[start : start + _TILE]
            near = slice(*np.searchsorted(cm, [own[0] - _WINDOW_CM, own[-1] + _WINDOW_CM]))
            inside = np.abs(own[:, None] - cm[near]) <= _WINDOW_CM
            band.append((near, x[start : start + _TILE] @ x[near].T * inside))
        return band


@cache
def _genome(name: str, bed: Path) -> Genome:
    return Genome(name, bed)


def genomes(tier: Tier) -> list[Genome]:
    """A coalescent genome and, in the full tier, real chromosome 22 where its files are at hand."""
    found = [_genome("Coalescent", tier.pick(quick=_SHORT, full=_COALESCENT).bed())]
    if REAL.exists() and not tier.quick:
        found.append(_genome("Chromosome 22", REAL))
    return found
