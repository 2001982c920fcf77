"""The sweep's three kinds of panel, with GWAS and annotations, made once from fixed seeds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr

from benchmarks.harness import LDSCOPE, Bench, note, run
from benchmarks.panels import snp_table
from ldscope.formats.genotypes.bed import MISSING, SnpBatch, write_bed
from ldscope.formats.outputs import whole
from ldscope.simulate.panel import HUMAN_LIKE, Population, simulate_panel, stretch

SEED = 10
TRAITS, GWAS_PEOPLE, CELL_TYPES = 3, 200_000, 10
_STRETCH_BP, _STRETCHES, _FOUNDERS = 4_000_000, 8, 1_000


@dataclass(frozen=True)
class Kind:
    """A panel. With a `spacing`, it is thinned to common SNPs that are so many bases apart."""

    name: str
    n_samples: int
    n_snps: int
    chromosomes: int = 1
    spacing: int | None = None
    missing_rate: float = 0.0

    @property
    def label(self) -> str:
        return f"{self.name}-{self.n_samples}x{self.n_snps}"

    def times(self, scale: float) -> "Kind":
        return replace(self, n_snps=int(scale * self.n_snps))

    def folder(self, bench: Bench) -> Path:
        """Holds panel.bed, trait1.txt and so on, cells.annot.gz and regions.bed."""
        folder = bench.work / "sweep" / self.label
        if not folder.exists():
            note(f"simulating {folder.name}")
            with whole(folder) as draft:
                draft.mkdir()
                self._write_panel(draft / "panel.bed")
                _write_companions(draft, bench.output("sweep-inputs") / folder.name)
        return folder

    def _write_panel(self, bed: Path) -> None:
        if self.spacing:
            write_bed(bed, self._mosaic(_STRETCH_BP // self.spacing), self.n_samples)
            return
        simulate_panel(
            bed,
            n_samples=self.n_samples,
            n_snps=self.n_snps,
            seed=SEED,
            min_maf=0.5 / self.n_samples,
            population=Population(growth=0.01),
            stretch_bp=_STRETCH_BP,
        )

    def _mosaic(self, per_stretch: int) -> Iterator[SnpBatch]:
        """In each stretch, a person is a fresh draw of one of the coalescent's founders."""
        rng = np.random.default_rng(SEED)
        for chromosome, snps in enumerate(np.array_split(range(self.n_snps), self.chromosomes), 1):
            for index, first in enumerate(range(0, len(snps), per_stretch)):
                bp, founders = _founders(int(rng.integers(_STRETCHES)))
                kept = np.sort(rng.choice(len(bp), per_stretch, replace=False))[: len(snps) - first]
                people = rng.choice(_FOUNDERS, self.n_samples, replace=self.n_samples > _FOUNDERS)
                calls = founders[kept].take(people, axis=1)
                gaps = rng.integers(calls.size, size=int(self.missing_rate * calls.size))
                calls.ravel()[gaps] = MISSING
                bp = bp[kept] + index * _STRETCH_BP
                yield SnpBatch(str(chromosome), bp, HUMAN_LIKE.centimorgans(bp), calls)


# Ten times the first two is a whole genome.
KINDS = (
    Kind("array", 10_000, 50_000, chromosomes=2, spacing=6_000, missing_rate=0.01),
    Kind("hapmap3", 500, 120_000, chromosomes=22, spacing=2_500),
    Kind("sequence", 5_000, 20_000),
)


@cache
def _founders(index: int) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    rng = np.random.default_rng([SEED, index])
    batches = stretch(HUMAN_LIKE, _FOUNDERS, _STRETCH_BP, 0.02, rng)
    bp, calls = map(np.concatenate, zip(*batches, strict=True))
    return bp, calls


def _write_companions(folder: Path, scratch: Path) -> None:
    rng, bed = np.random.default_rng(SEED), folder / "panel.bed"
    run([LDSCOPE, "score", bed, "--model", "base", "--out", scratch / "store", "--threads", 1])
    run([LDSCOPE, "export", scratch / "store", "--out", scratch / "scores.tsv"])
    scores = pl.read_csv(scratch / "scores.tsv", separator="\t", glob=False)
    shared = rng.normal(size=len(scores))
    for trait in range(1, TRAITS + 1):
        _gwas(scores, shared, rng).write_csv(folder / f"trait{trait}.txt", separator="\t")

    snps = snp_table(bed).select("CHR", "BP", "SNP", "CM")
    runs = rng.random((CELL_TYPES, len(snps) // 20 + 1)) < 0.1
    cells = {f"cell{i}": row.repeat(20)[: len(snps)].astype(np.int8) for i, row in enumerate(runs)}
    snps.with_columns(**cells).write_csv(
        folder / "cells.annot.gz", separator="\t", compression="gzip", check_extension=False
    )
    regions = snps.gather_every(50).select(pl.format("chr{}", "CHR"), "BP", end=pl.col("BP") + 2000)
    regions.write_csv(folder / "regions.bed", separator="\t", include_header=False)


def _gwas(scores: pl.DataFrame, shared: NDArray, rng: np.random.Generator) -> pl.DataFrame:
    """Independent z-scores with LD score regression's variance: mean chi-square 2, and rg 0.5."""
    ld = scores["ld:base"].to_numpy().clip(0)
    own, noise = rng.normal(size=(2, len(ld)))
    z = np.sqrt(ld / ld.mean() / 2) * (shared + own) + noise
    numbers = {"BETA": z / GWAS_PEOPLE**0.5, "SE": np.full(len(z), GWAS_PEOPLE**-0.5)}
    numbers["P"] = 2 * ndtr(-np.abs(z))
    columns = {name: pl.Series(values).round_sig_figs(6) for name, values in numbers.items()}
    return scores.select("CHR", "SNP", "BP", "A1", "A2").with_columns(**columns, N=GWAS_PEOPLE)
