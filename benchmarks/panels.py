"""The benchmark's genotype panels and annotations, made once from fixed seeds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pgenlib import PgenReader

from benchmarks.harness import Bench, note
from ldscope.formats.outputs import whole
from ldscope.simulate.panel import simulate_panel

SEED = 1
REDRAW_RATE = 0.02
N_MAF_BINS, N_INTERVAL_SETS, N_CONTINUOUS = 10, 71, 15  # with `base`, baseline-LD's 97


@dataclass(frozen=True)
class Panel:
    """One coalescent chromosome with MAF >= 0.1% (a SNP in about 280 bp) and some wrong calls."""

    n_samples: int
    n_snps: int
    missing_rate: float = 0.0

    def bed(self, bench: Bench) -> Path:
        """The panel's file. For a quick run it has a tenth of the SNPs and at most 2,000 people."""
        n_samples = min(self.n_samples, 2_000) if bench.quick else self.n_samples
        n_snps = self.n_snps // 10 if bench.quick else self.n_snps
        missing = f"-missing{100 * self.missing_rate:g}" if self.missing_rate else ""
        path = bench.work / "panels" / f"{n_samples}x{n_snps}{missing}.bed"
        if not path.exists():
            note(f"simulating {path.name}")
            simulate_panel(
                path,
                n_samples=n_samples,
                n_snps=n_snps,
                seed=SEED,
                redraw_rate=REDRAW_RATE,
                missing_rate=self.missing_rate,
            )
        return path


def snp_table(bed: Path) -> pl.DataFrame:
    columns = ["CHR", "SNP", "CM", "BP", "A1", "A2"]
    bim = bed.with_suffix(".bim").read_bytes()
    return pl.read_csv(bim, separator="\t", has_header=False, new_columns=columns)


def sample_count(bed: Path) -> int:
    return bed.with_suffix(".fam").read_bytes().count(b"\n")


def pair_count(bp: NDArray[np.int64], window_bp: int) -> int:
    """Unordered pairs of different SNPs at most `window_bp` apart."""
    return int(np.sum(np.arange(len(bp)) - np.searchsorted(bp, bp - window_bp)))


def baseline_like_annot(bed: Path) -> Path:
    """An .annot.gz shaped like baseline-LD: base, MAF bins, intervals and continuous values."""
    path = bed.with_suffix(".annot.gz")
    if not path.exists():
        rng = np.random.default_rng(SEED)
        snps = snp_table(bed).select("CHR", "BP", "SNP", "CM")
        bp = snps["BP"].to_numpy()
        coverages = np.geomspace(0.01, 0.5, N_INTERVAL_SETS)
        columns = {
            "base": np.ones(len(bp), np.int8),
            **_maf_bins(panel_maf(bed)),
            **{f"region{i + 1}": _in_intervals(bp, c, rng) for i, c in enumerate(coverages)},
            **{f"level{i + 1}": _continuous(bp, rng) for i in range(N_CONTINUOUS)},
        }
        with whole(path) as draft:
            table = snps.hstack(pl.DataFrame(columns))
            table.write_csv(draft, separator="\t", compression="gzip", check_extension=False)
    return path


def panel_maf(bed: Path) -> NDArray[np.float64]:
    with PgenReader(bytes(bed), raw_sample_ct=sample_count(bed)) as reader:
        counts = np.empty((reader.get_variant_ct(), 4), np.uint32)  # 0, 1, 2 copies, missing
        for snp, row in enumerate(counts):
            reader.count(snp, row)
    frequency = (counts[:, 1] / 2 + counts[:, 2]) / counts[:, :3].sum(axis=1)
    return np.minimum(frequency, 1 - frequency)


def _maf_bins(maf: NDArray[np.float64]) -> dict[str, NDArray[np.int8]]:
    """Deciles of the common SNPs; the others are in no bin."""
    edges = np.quantile(maf[maf >= 0.05], np.arange(N_MAF_BINS) / N_MAF_BINS)
    bins = np.digitize(maf, edges)
    return {f"MAFbin{i}": (bins == i).astype(np.int8) for i in range(1, N_MAF_BINS + 1)}


def _in_intervals(
    bp: NDArray[np.int64], coverage: float, rng: np.random.Generator
) -> NDArray[np.int8]:
    """Gaps and intervals in turn, of exponential lengths; intervals average 300 bp to 5 kb."""
    interval = np.exp(rng.uniform(np.log(300), np.log(5_000)))
    n_intervals = int(2 * bp[-1] * coverage / interval) + 20
    lengths = rng.exponential([interval * (1 / coverage - 1), interval], (n_intervals, 2))
    return (np.searchsorted(lengths.cumsum(), bp) % 2).astype(np.int8)


def _continuous(bp: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.float64]:
    """A value for every SNP: a trend over 10 kb, plus noise."""
    knots = np.arange(0, bp[-1] + 10_000, 10_000)
    trend = np.interp(bp, knots, rng.normal(size=len(knots)))
    return np.round(trend + rng.normal(scale=0.5, size=len(bp)), 4)
