"""Compute the scores of one shard of a store, or one chromosome's LD scores in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.ld.adjusted import AdjustedLD
from ldscope.ld.moments import SnpMoments, reciprocal
from ldscope.ld.source import LDSource
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE
from ldscope.model.window import Bounds, Window
from ldscope.scoring.device import using
from ldscope.scoring.halves import HalfScores
from ldscope.scoring.inputs import SnpRun
from ldscope.scoring.interaction_scores import InteractionScores
from ldscope.scoring.pair_scores import PairScores
from ldscope.scoring.pair_signs import settle_terms
from ldscope.scoring.panel import SNP_COLUMNS, Origin, turn_flipped
from ldscope.scoring.plan import ShardJob
from ldscope.scoring.product_moments import ProductMoments
from ldscope.scoring.selection import VariantSelection
from ldscope.scoring.settings import CONVENTIONS, Tuning
from ldscope.scoring.snp_scores import SnpScores
from ldscope.scoring.strips import Folds, Walk
from ldscope.scoring.sums import shard_sums
from ldscope.scoring.tiles import ShardWindows
from ldscope.store.manifest import Manifest
from ldscope.store.totals import common_when_scored
from ldscope.store.writer import ShardContents

if TYPE_CHECKING:
    from ldscope.scoring.device.tensors import Device

_SLAB_TILES = 8  # annotations are made dense this many tiles at a time


def score_shard(job: ShardJob, threads: int, advance: Callable[[int], None]) -> ShardContents:
    """Compute all of a shard's scores in one walk. `advance` is told each tile's SNP count."""
    with using(job.settings.device) as device:
        return _score(job, device, threads, advance)


def _score(
    job: ShardJob, device: "Device | None", threads: int, advance: Callable[[int], None]
) -> ShardContents:
    manifest, convention, tuning = job.manifest, job.settings.convention, job.settings.tuning
    snps, own = job.snps.collect(), job.own
    source, self_ld, moments = open_source(job, snps, threads)
    on_device = None
    if device:
        from ldscope.scoring.device.source import DeviceLD
        from ldscope.scoring.device.walk import DeviceWalk

        on_device = DeviceLD(device, source, tuning.tile_snps)
    settled, crowding = None, list[pl.Series]()
    if manifest.pair_terms:
        settled, crowding = settle_terms(job, on_device or source, snps, threads)
    listed, snps = snps, snps.select(SNP_COLUMNS).hstack(job.annotations()).hstack(crowding)
    windows = ShardWindows(job.bounds, own, len(snps), tuning.tile_snps)
    bias = convention.bias(manifest.residual_samples)
    weights = moments.heterozygosity ** (1 + manifest.alpha)
    annotations = [snps[f"annot:{term.name}"].to_numpy() for term in manifest.snp_terms]
    # Where only some SNPs are scored, one more annotation gives the LD score over those alone.
    scored = [snps["scored"].to_numpy()] if manifest.n_scored < manifest.n_snps else []

    grid = manifest.alpha_grid
    at_nodes = grid.weights(moments.heterozygosity) if grid else np.empty((0, len(snps)))
    slabs = partial(_weighted_slabs, annotations + scored, weights, tuning.tile_snps, at_nodes)

    n_pair_terms = len(manifest.pair_terms)
    products = None
    if settled and manifest.product_chunk:
        products = ProductMoments(job, snps, settled, annotations, weights, windows)
    folds = Folds(
        SnpScores(slabs(), windows, bias),
        PairScores(settled, n_pair_terms, windows, bias) if settled else None,
        _interactions(job, snps, moments, weights, at_nodes, windows),
        products,
    )
    listed = listed.with_columns(snps["scored"])
    halves = HalfScores(job, listed, folds.pairs.values if folds.pairs else None)
    pairs = settled.pairs if settled else None
    if on_device:
        walk = DeviceWalk(on_device, windows, folds, bias).run(slabs(), pairs, job.bounds, threads)
    else:
        walk = Walk(source, windows, folds, tuning).run(threads)
    for done in walk:
        advance(done)

    common = common_when_scored(moments.maf, manifest.convention)
    own_pairs, position = settled.starting_in(own) if settled else None, snps["BP"].to_numpy()
    continuous = [f"annot:{term.name}" for term in manifest.snp_terms if not term.binary]
    columns, totals = _by_name(manifest, folds, common)
    columns["self_ld"] = self_ld[own]
    columns["weight_ld"] = folds.singles.values[len(annotations) if scored else 0]
    node_sizes = at_nodes[:, own] @ np.column_stack((np.ones(windows.n_targets), common[own]))
    totals |= zip(grid.node_columns(f"ld:{BASE}") if grid else (), node_sizes, strict=True)
    weighted = np.reshape([totals[name] for name in manifest.weighted_columns], (-1, 2)).T
    sums = shard_sums(annotations, weights, common, position, own, own_pairs, n_pair_terms)
    scores = _score_table(job, snps[own], columns)
    partners = annotations + (scored or annotations[:1])
    further = halves.tables(scores, partners, weights, pairs or PairSet.concatenate([]), threads)
    return ShardContents(
        scores=scores,
        snps=snps[own].cast(dict.fromkeys(continuous, pl.Float32)),
        pairs=own_pairs.pairs.shifted(job.run.start) if own_pairs else PairSet.concatenate([]),
        sums=replace(sums, weighted=weighted),
        further=further | (products.tables() if products else {}),
    )


def _weighted_slabs(
    annotations: list[NDArray], weights: NDArray, tile_snps: int, others: Iterable[NDArray] = ()
) -> Iterator[NDArray]:
    """The weighted annotations, then `others` as they are, a few tiles of SNPs at a time."""
    size, rows = _SLAB_TILES * tile_snps, [*annotations, *others]
    for first in range(0, len(weights), size):
        slab = np.array([values[first : first + size] for values in rows], np.float64)
        slab[: len(annotations)] *= weights[first : first + size]
        yield slab


def _interactions(
    job: ShardJob,
    snps: pl.DataFrame,
    moments: SnpMoments,
    weights: NDArray,
    at_nodes: NDArray,
    shard: ShardWindows,
) -> InteractionScores | None:
    """Prepare the interaction scores: with the store's weights, by stratum and by alpha."""
    manifest, convention = job.manifest, job.settings.convention
    if not manifest.interaction_windows:
        return None
    bounds = [Window.of_interactions(label).within(snps) for label in manifest.interaction_windows]
    own = moments.heterozygosity if convention.ildsc_interactions else weights
    sets = [own, *(own * snps[f"annot:{name}"].to_numpy() for name in manifest.interaction_strata)]
    if not convention.ildsc_interactions:
        sets.extend(at_nodes)
    return InteractionScores(bounds, np.array(sets), weights[None], moments, shard, convention)


def _by_name(
    manifest: Manifest, folds: Folds, common: NDArray
) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
    """The folds' scores, and the totals of the interaction scores."""
    singles, grid = folds.singles.values, manifest.alpha_grid
    columns = {f"ld:{term.name}": singles[c] for c, term in enumerate(manifest.snp_terms)}
    if grid:
        columns |= zip(grid.node_columns(f"ld:{BASE}"), singles[-len(grid.nodes) :], strict=True)
    if folds.pairs:
        columns |= {
            f"dld:{t.name}": folds.pairs.values[k] for k, t in enumerate(manifest.pair_terms)
        }
    if (fold := folds.interactions) is None:
        return columns, {}
    by_window = [grid.node_columns(score) for score in grid.scores[1:]] if grid else []
    names = manifest.interaction_columns + [
        n for node in zip(*by_window, strict=True) for n in node
    ]
    columns |= zip(names, fold.values.reshape(len(names), -1), strict=True)
    columns |= zip(manifest.local_columns, fold.local[0], strict=True)
    return columns, dict(zip(names, fold.totals(common).reshape(2, -1).T, strict=True))


def open_source(
    job: ShardJob, snps: pl.DataFrame, threads: int
) -> tuple[LDSource, NDArray[np.float64], SnpMoments]:
    """The run's LD for derived alleles, each SNP's r with itself, and what covariates leave."""
    moments = SnpMoments.from_frame(job.manifest.n_samples, snps)
    by_sd = job.settings.convention.pearson or not job.origin.input.has_frequencies
    unit = moments.variance if by_sd else moments.heterozygosity
    scale = reciprocal(np.sqrt(unit)) * np.where(snps["flipped"].to_numpy(), -1, 1)
    sizes = job.settings.tuning.tile_snps, job.settings.tuning.cache_bytes
    run = SnpRun(turn_flipped(snps), job.origin.rows(snps), moments, scale, *sizes)
    self_ld = np.where(moments.variance > 0, moments.variance * reciprocal(unit), 1)
    source = job.origin.input.ld(run)
    if loadings := job.origin.input.loadings(run, threads):
        return AdjustedLD(source, loadings, run.tile_snps), self_ld, loadings.residual(moments)
    return source, self_ld, moments


def _score_table(job: ShardJob, snps: pl.DataFrame, columns: dict[str, NDArray]) -> pl.DataFrame:
    names = [name for name in job.manifest.scored_columns if name in columns]
    scores = [pl.Series(name, np.asarray(columns[name], np.float32)) for name in names]
    chromosome = pl.lit(job.shard.chromosome).alias("CHR")
    table = snps.select(chromosome, "SNP", "BP", "A1", "A2", "FREQ", "MAF")
    table = table.hstack(scores)
    return table if snps["scored"].all() else table.filter(snps["scored"])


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
    scores = SnpScores(_weighted_slabs(annotations, weights, tile), windows, bias, np.float64)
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
