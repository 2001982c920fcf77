"""What a run of `score` is asked for: its convention (see docs/model.md) and other settings."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xxhash

from ldscope.errors import InputError
from ldscope.ld.source import TILE
from ldscope.model.model import PRESETS, Model
from ldscope.model.window import Window
from ldscope.store.manifest import ConventionName


@dataclass(frozen=True)
class Convention:
    """The definitions that one program's scores follow."""

    name: ConventionName
    pearson: bool = True  # else genotypes are scaled by sqrt(2p(1-p)), and constant SNPs are kept
    unbiased: bool = True  # remove what a finite panel adds to each product of correlations
    window_run: int = 1  # consecutive SNPs that share one window
    ildsc_interactions: bool = False  # count the SNP itself, weight by v, take E[V^2] to be 1/n

    def bias(self, n_samples: int) -> float:
        """b in u(r) = r^2 - b (1 - r^2)."""
        return 1 / (n_samples - 2 if n_samples > 2 else n_samples) if self.unbiased else 0.0


CONVENTIONS = {
    "standard": Convention("standard"),
    "ldspec": Convention("ldspec", pearson=False, unbiased=False, window_run=1000),
    "ildsc": Convention("ildsc", ildsc_interactions=True),
}


def convention_named(name: str) -> Convention:
    if name.lower() not in CONVENTIONS:
        raise InputError(f"There is no convention {name!r}. Choose from: {', '.join(CONVENTIONS)}.")
    return CONVENTIONS[name.lower()]


@dataclass(frozen=True)
class Tuning:
    """Sizes that change the time and memory of scoring, and never the scores.

    The product moments take `tile_snps`, if it is whole words, for their chunks.
    """

    tile_snps: int = TILE
    shard_snps: int = 65_536  # a shard costs at most what this many average SNPs do,
    shard_windows: int = 6  # or this many windows of them, as its edges are computed twice
    reach: int = 1 << 30  # in tiles: a square between tiles further apart is computed twice
    cache_bytes: int = 1 << 60  # for the genotypes of partner tiles
    product_sample: int = 320  # the fewest SNPs that stand for the rest of a chunk's window


@dataclass(frozen=True)
class SnpList:
    """The regression SNPs to keep scores for, and where the list came from."""

    source: str
    ids: pl.Series

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.ids.str.join("\n")[0].encode())


@dataclass(frozen=True)
class ScoreSettings:
    """The arguments of `ldscope.score`. None leaves a choice to its default."""

    model: Model | None
    convention: Convention
    window: Window | None = None
    alpha: float = -1.0
    alphas: tuple[float, ...] = ()  # further values, for the all-SNP and interaction scores
    extra: Model = PRESETS["base"]  # what switches add to the model, or to the default one
    derived: str | None = None
    ancestral: str | None = None
    genetic_map: str | None = None
    trust_map: bool = False
    keep: Path | None = None
    covariates: Path | None = None
    measure_structure: bool = False
    extract: Path | None = None
    maf: float | None = None
    scored: SnpList | None = None
    frq: str | None = None
    n_samples: int | None = None
    products: bool = True  # where the model has pair terms and the convention is `standard`
    memory: int | None = None  # bytes for the process; by default, what its limits allow
    tuning: Tuning = Tuning()
    device: str = "cpu"
