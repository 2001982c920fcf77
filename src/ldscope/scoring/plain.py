"""Single-SNP LD scores in float64 and in memory, for any windows, with no store."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.ld.moments import SnpMoments, reciprocal
from ldscope.model.window import Bounds
from ldscope.scoring.inputs import SnpRun
from ldscope.scoring.panel import Origin
from ldscope.scoring.selection import VariantSelection
from ldscope.scoring.settings import CONVENTIONS, Tuning
from ldscope.scoring.shard import weighted_slabs
from ldscope.scoring.snp_scores import SnpScores
from ldscope.scoring.strips import Folds, Walk
from ldscope.scoring.tiles import ShardWindows


@dataclass
class AnyVariant(VariantSelection):
    """A selection by `extract` and the genotypes alone, whatever the alleles or position."""

    def by_listing(self, snps: pl.DataFrame, removed: Counter[str]) -> pl.DataFrame:
        return snps if self.extract is None else snps.filter(pl.col("SNP").is_in(self._extracted))


def plain_scores(
    origin: Origin,
    snps: pl.DataFrame,
    bounds: Bounds,
    annotations: list[NDArray],
    weights: NDArray,
    threads: int,
) -> NDArray[np.float64]:
    """Compute one chromosome's LD scores as (annotations, SNPs), with alleles as listed."""
    tuning, n_samples = Tuning(), origin.input.n_samples
    moments, tile = SnpMoments.from_frame(n_samples, snps), tuning.tile_snps
    run = SnpRun(snps, origin.rows(snps), moments, reciprocal(np.sqrt(moments.variance)), tile)
    windows = ShardWindows(bounds, slice(0, len(snps)), len(snps), tile)
    bias = CONVENTIONS["standard"].bias(n_samples)
    scores = SnpScores(weighted_slabs(annotations, weights, tile), windows, bias, np.float64)
    walk = Walk(origin.input.ld(run), windows, Folds(scores, None, None), tuning)
    with progress.task("Scoring", len(snps), "SNPs") as scoring:
        for n_snps in walk.run(threads):
            scoring.advance(n_snps)
    return scores.values


def chunk_rounded(bounds: Bounds, chunk: int) -> Bounds:
    """The wider windows of ldsc, which works through `chunk` SNPs at a time.

    A chunk reaches back to the start of the chunk in which its first SNP's window begins, and a
    pair that counts for the later SNP counts for the earlier one too.
    """
    snp = np.arange(bounds.shape[1])
    first = bounds[0, snp // chunk * chunk].astype(np.int64) // chunk * chunk
    return np.array([first, np.cumsum(np.bincount(first, minlength=len(snp)))], np.int32)
