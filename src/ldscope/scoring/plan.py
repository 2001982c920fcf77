"""Plan a store: evaluate the model on the panel and cut the genome into shards."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import lcm
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import __version__, progress
from ldscope.errors import InputError, nearest, some
from ldscope.formats.files import digest
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.model.model import Model
from ldscope.model.overlap import require_overlap
from ldscope.model.pairset import WORD, PairSet
from ldscope.model.terms import BASE, MAF_CLASSES, SnpTerm
from ldscope.model.window import Bounds, Window
from ldscope.scoring import cost
from ldscope.scoring.cost import Work
from ldscope.scoring.model_values import ModelValues, evaluate
from ldscope.scoring.panel import Origin, Panel
from ldscope.scoring.settings import ScoreSettings, SnpList
from ldscope.scoring.structure import measure_structure
from ldscope.scoring.tiles import tile_windows
from ldscope.store.alphas import AlphaGrid
from ldscope.store.manifest import Manifest, Shard

log = logging.getLogger(__name__)

# Interaction scores come with these alphas: -1 to 0, and room for an estimate to err.
USUAL_ALPHAS = (-1.2, 0.2)


@dataclass(frozen=True)
class ShardJob:
    """All that one shard needs. Its run of SNPs is the shard and a margin on each side."""

    shard: Shard
    manifest: Manifest
    settings: ScoreSettings
    run: slice  # of the chromosome
    snps: pl.LazyFrame  # the run's rows of the panel's SNP table
    origin: Origin
    bounds: Bounds  # of the shard's SNPs, numbered within the run
    values: ModelValues
    pair_loads: NDArray[np.int64]  # of the run's tiles

    @property
    def tile_windows(self) -> NDArray[np.int64]:
        n_snps = self.run.stop - self.run.start
        return tile_windows(self.bounds, n_snps, self.settings.tuning.tile_snps)

    @cached_property
    def call_means(self) -> tuple[float, float, float]:
        """The run's mean MAF, samples called, and heterozygotes (NaN if any SNP has dosages)."""
        snps = self.snps.select("MAF", "called", "heterozygotes").collect()
        maf, called, heterozygotes = (float(column.to_numpy().mean()) for column in snps)
        return maf, called, heterozygotes

    @property
    def work(self) -> Work:
        tuning, size = self.settings.tuning, self.settings.tuning.tile_snps
        first = self.own.start // size
        return cost.count_work(
            self.tile_windows, first, self.pair_loads, size, tuning.product_sample, tuning.reach
        )

    @property
    def cost(self) -> float:
        """Predicted CPU seconds on a nominal core: the same on every machine."""
        manifest = self.manifest
        n_terms = len(manifest.snp_terms), len(manifest.pair_terms)
        return self.work.at(cost.nominal_prices(manifest.n_samples, *n_terms)) / 1e9

    @property
    def own(self) -> slice:
        """The shard within its run."""
        return slice(self.shard.start - self.run.start, self.shard.stop - self.run.start)

    def annotations(self) -> pl.DataFrame:
        """The run's `scored` and `annot:` columns, as `Store.snps` has them but in float64."""
        return self.values.annotations(self.run)

    def candidate_pairs(self, snps: pl.DataFrame) -> tuple[PairSet, NDArray[np.int64]]:
        """The run's pairs whatever their LD, and the sign of LD that each term asks for."""
        return self.values.candidate_pairs(self.run, snps)


def plan(
    panel: Panel, model: Model, settings: ScoreSettings, paths: list[Path], scratch: Path
) -> list[ShardJob]:
    """Plan a job for each shard. `paths` are the files read so far, beside the panel's."""
    genome, pair_terms, usual = panel.genome, model.pair_terms, panel.origins[0].input.usual_window
    window = settings.window or (
        Window.parse(usual) if usual else Window.default(genome, has_pair_terms=bool(pair_terms))
    )
    bounds = [window.bounds(c, settings.convention.window_run) for c in genome.chromosomes]
    for chromosome, origin, limits in zip(genome.chromosomes, panel.origins, bounds, strict=True):
        origin.input.check_windows(chromosome, limits)
    scored = _scored(panel, settings.scored)
    values = evaluate(model, genome, scored, scratch)

    tuning, tile = settings.tuning, settings.tuning.tile_snps
    spans, loads, widths = [], [], 0
    for index, chromosome in enumerate(progress.track(genome.chromosomes, "Planning")):
        widest = _widest(bounds[index], model, chromosome, panel.origins[index])
        rule_stops = values[index].rule_stops(chromosome)
        needs = values[index].needs(chromosome, widest, rule_stops)
        spans.append(_tile_spans(needs, tile))
        loads.append(cost.pair_loads(rule_stops, tile))
        widths += int((needs[1] - needs[0]).sum())
    n_terms = len(values[0].snp_terms), len(values[0].model.pair_terms)
    prices = cost.nominal_prices(panel.n_samples, *n_terms)
    costs = [
        cost.tile_costs(tile_windows(limits, limits.shape[1], tile), load, prices)
        for limits, load in zip(bounds, loads, strict=True)
    ]
    size = max(tuning.shard_snps, tuning.shard_windows * widths / sum(map(len, scored)))

    pieces: list[tuple[Shard, int, slice]] = []
    for index, edges in enumerate(cost.balanced_edges(costs, size / tile)):
        chromosome = genome.chromosomes[index]
        for start, stop, run in _cut(spans[index], edges, len(chromosome), tile):
            n_scored = int(scored[index][start:stop].sum())
            pieces.append(
                (Shard(len(pieces) + 1, chromosome.name, start, stop, n_scored), index, run)
            )

    products = settings.products and settings.convention.name == "standard"
    products &= bool(values[0].model.pair_terms) and settings.tuning.tile_snps % WORD == 0
    weighted = {name for of_chromosome in values for name in of_chromosome.weighted_lists()}
    manifest = Manifest(
        ldscope_version=__version__,
        convention=settings.convention.name,
        window=str(window),
        alpha=settings.alpha,
        derived=settings.derived,
        n_samples=panel.n_samples,
        n_covariates=panel.origins[0].input.n_covariates,
        covariates=digest(settings.covariates) if settings.covariates else None,
        structure=measure_structure(panel) if settings.measure_structure else None,
        snp_terms=values[0].snp_terms,
        pair_terms=tuple(
            replace(term, weighted=True) if term.name in weighted else term
            for term in values[0].model.pair_terms
        ),
        interaction_windows=model.interaction_windows,
        interaction_strata=_strata(model.interaction_strata, values[0].snp_terms),
        has_local_ld=bool(model.interaction_windows),
        alpha_grid=_alpha_grid(model, settings, genome),
        product_chunk=settings.tuning.tile_snps if products else 0,
        shards=tuple(shard for shard, _, _ in pieces),
        snps_removed=panel.removed,
        options={
            "maf": settings.maf,
            "regression_snps": settings.scored and settings.scored.digest(),
        },
        inputs=_named(panel.digests | {path: digest(path) for path in paths + model.paths}),
    )
    return [
        ShardJob(
            shard,
            manifest,
            settings,
            run,
            genome.chromosomes[index].snps[run],
            panel.origins[index],
            bounds[index][:, shard.start : shard.stop] - np.int32(run.start),
            values[index],
            loads[index][run.start // tile : -(-run.stop // tile)],
        )
        for shard, index, run in pieces
    ]


def _widest(bounds: Bounds, model: Model, chromosome: Chromosome, origin: Origin) -> Bounds:
    """The union of each SNP's window and its interaction windows."""
    widest = bounds.copy()
    for window in map(Window.of_interactions, model.interaction_windows):
        first, stop = limits = window.bounds(chromosome)
        if window.unit != "SNPs":  # a count may span a gap that LD files do not
            origin.input.check_windows(chromosome, limits)
        np.minimum(widest[0], first, out=widest[0])
        np.maximum(widest[1], stop, out=widest[1])
    if model.crowding:  # the product moments' windows end on whole words
        widest[1] += -widest[1] % WORD
    return widest


def _strata(names: tuple[str, ...], terms: tuple[SnpTerm, ...]) -> tuple[str, ...]:
    """The terms that each name stands for: itself, its split by MAF or, for `maf`, the bins."""
    known, found = [term.name for term in terms if not term.crowding], []
    for name in names:
        split = [f"{name}_{maf_class}" for maf_class in MAF_CLASSES]
        parts = [n for n in known if n in split or (name == "maf" and n.startswith("mbin"))]
        if name not in known and not parts:
            raise InputError(
                f"Interaction scores cannot be split by {name!r}, as the model has no such "
                f"annotation. {nearest(name, known)}"
            )
        found += [name] if name in known else parts
    return tuple(name for name in dict.fromkeys(found) if name != BASE)


def _alpha_grid(model: Model, settings: ScoreSettings, genome: Genome) -> AlphaGrid | None:
    alphas = settings.alphas + (USUAL_ALPHAS if model.interaction_windows else ())
    if not alphas:
        return None
    windows = () if settings.convention.ildsc_interactions else model.interaction_windows
    scores = (f"ld:{BASE}", *(f"int:{window}" for window in windows))
    mafs = (chromosome["MAF"].to_numpy() for chromosome in genome.chromosomes)
    p = float(min(maf.min(where=maf > 0, initial=0.5) for maf in mafs))
    grid = AlphaGrid(scores, min(alphas), max(alphas), 2 * p * (1 - p), requested=settings.alphas)
    return grid.with_fewest_nodes()


def _named(digests: dict[Path, str]) -> dict[str, str]:
    """Digests by file name, so that a store's inputs may move. A repeated name gains a mark."""
    named: dict[str, str] = {}
    for path, value in digests.items():
        name = path.name
        while named.setdefault(name, value) != value:
            name += "'"
    return named


def _scored(panel: Panel, wanted: SnpList | None) -> list[NDArray[np.bool_]]:
    chromosomes = panel.genome.chromosomes
    if wanted is None:
        return [np.ones(len(chromosome), np.bool_) for chromosome in chromosomes]
    require_overlap(wanted.source, wanted.ids.to_frame("SNP"), chromosomes)
    scored = [c["SNP"].is_in(wanted.ids.implode()).to_numpy() for c in chromosomes]
    if not (found := sum(int(flags.sum()) for flags in scored)):
        raise InputError(
            f"{wanted.source} and the panel have no SNPs in common: it has "
            f"{some(wanted.ids.head(2))} and the panel {some(chromosomes[0]['SNP'].head(2))}. "
            "List the SNPs by the panel's IDs."
        )
    log.info(
        "The panel has %s of the %s SNPs in %s.",
        f"{found:,}",
        f"{len(wanted.ids):,}",
        wanted.source,
    )
    return scored


def _tile_spans(needs: NDArray, tile: int) -> NDArray:
    """(2, tiles): the range of SNPs that each tile needs."""
    firsts = np.arange(0, needs.shape[1], tile)
    return np.array([np.minimum.reduceat(needs[0], firsts), np.maximum.reduceat(needs[1], firsts)])


def _cut(spans: NDArray, edges: list[int], n_snps: int, tile: int) -> list[tuple[int, int, slice]]:
    """The shards between `edges`, which count tiles, each with the run of SNPs that it needs."""
    unit = lcm(tile, WORD)  # runs start and end on whole tiles and whole words of pairs
    return [
        (
            start * tile,
            min(n_snps, stop * tile),
            slice(
                int(spans[0, start:stop].min()) // unit * unit,
                min(n_snps, -(-int(spans[1, start:stop].max()) // unit) * unit),
            ),
        )
        for start, stop in pairwise(edges)
    ]
