"""Seeded inputs for the regression rows, as ldsc's text files and as stores.

The scores are moving sums of the annotations. They have the size and shape of real ones, and the
traits follow the regression's own model, but no genotypes stand behind them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xopen import xopen

from benchmarks.harness import Bench, note
from ldscope import __version__
from ldscope.formats.outputs import whole
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE, COMMON_MAF, SnpTerm
from ldscope.store import writer
from ldscope.store.alphas import AlphaGrid
from ldscope.store.manifest import Manifest, Shard, Sums
from ldscope.store.totals import overlaps

SNPS, QUICK_SNPS, SHARD_SNPS = 1_200_000, 22_000, 65_536
TRAITS, CELL_TYPES = 30, 200
CONTROL = "all_genes"
CELLS = tuple(f"cell{number:03}" for number in range(CELL_TYPES))
_BINARY = tuple(f"region{number:02}" for number in range(72))
_MAF_BINS = tuple(f"MAFbin{number}" for number in range(1, 11))
_CONTINUOUS = tuple(f"level{number:02}" for number in range(14))
SETS = {
    "single": (BASE,),
    "baselineLD": (BASE, *_BINARY, *_MAF_BINS, *_CONTINUOUS),  # 97
    "baseline": (BASE, *_BINARY[:52]),  # 53
    "cells": (BASE, CONTROL, *CELLS),
    "interactions": (BASE, *_MAF_BINS, *_BINARY[:5]),  # as many as the default model has
}
WINDOWS = (5, 10, 25, 50)
_NAMES = list(dict.fromkeys(name for names in SETS.values() for name in names))
_MEGABASES = (
    *(249, 243, 198, 191, 181, 171, 159, 146, 141, 136, 135),
    *(134, 115, 107, 103, 90, 81, 78, 59, 63, 48, 51),
)
_REACH = 40  # SNPs on each side that are in LD
_ENRICHED = {BASE: 1.0, _BINARY[40]: 4.0, _BINARY[5]: 6.0, CELLS[0]: 3.0}  # relative tau


@dataclass(frozen=True)
class Chromosome:
    number: int
    first: int  # SNPs on the chromosomes before it
    size: int

    def rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.number, *keys])

    @cached_property
    def snps(self) -> pl.DataFrame:
        """No SNP is A/T or C/G, or in the MHC, so every program keeps the same ones."""
        rng, bases, index = self.rng(0), pl.Series(list("ACGT")), np.arange(self.size)
        position = (index + 1) * (_MEGABASES[self.number - 1] * 1_000_000 // self.size)
        if self.number == 6:
            position[position >= 24_000_000] += 12_000_000
        first, maf = rng.integers(4, size=self.size), rng.uniform(0.01, 0.5, self.size).round(4)
        maf[maf == COMMON_MAF] += 1e-4
        ids = pl.Series((index + self.first) * 48_271 % 99_999_989 + 1).cast(pl.String)
        columns = {"SNP": "rs" + ids, "BP": position, "CM": position / 1e6}
        other = first ^ rng.choice([2, 1], self.size, p=[0.8, 0.2])
        alleles = {"A1": bases.gather(first), "A2": bases.gather(other), "FREQ": maf, "MAF": maf}
        table = pl.DataFrame(columns | alleles)
        return table.select(pl.lit(str(self.number)).alias("CHR"), pl.all())

    @cached_property
    def _mean_r2(self) -> NDArray:
        rng = self.rng(1)
        local = np.repeat(rng.gamma(2.5, 0.1, self.size // 30 + 1), 30)[: self.size]
        return local * rng.gamma(6, 1 / 6, self.size) * (0.5 + 2 * self.snps["MAF"].to_numpy())

    def annotation(self, name: str) -> NDArray:
        rng, maf = self.rng(2, _NAMES.index(name)), self.snps["MAF"].to_numpy()
        if name == BASE:
            return np.ones(self.size, np.bool_)
        if name in _MAF_BINS:
            return np.minimum(np.ceil((maf - COMMON_MAF) / 0.045), 10) == _MAF_BINS.index(name) + 1
        if name in _CONTINUOUS:
            return rng.normal(size=self.size).round(3)
        if name == CONTROL or name in CELLS:
            genes = self.rng(3).random(self.size // 25 + 1) < 0.7
            chosen = genes if name == CONTROL else genes & (rng.random(len(genes)) < 0.2)
            return np.repeat(chosen, 25)[: self.size]
        share, run = 0.01 * 1.055 ** _BINARY.index(name), 1 + _BINARY.index(name) % 6
        return np.repeat(rng.random(self.size // run + 1) < share, run)[: self.size]

    def score(self, name: str) -> NDArray:
        own = self.annotation(name).astype(np.float64)
        return (own + self._nearby(own, _REACH) + self._noise(name)).round(3)

    def interaction_scores(self, grid: AlphaGrid) -> dict[str, NDArray]:
        """Each window's interaction and LD scores, and all scores at the nodes of alpha."""
        maf = self.snps["MAF"].to_numpy()
        v, ones = 2 * maf * (1 - maf), np.ones(self.size)
        at_nodes = {f"ld:{BASE}": [w + self._nearby(w, _REACH) for w in grid.weights(v)]}
        scores = {}
        for window in WINDOWS:
            factor = (1 / v - 2) * self.rng(6, window).gamma(20, 1 / 20, self.size)
            scores[f"near:{window}"] = self._nearby(ones, window)
            scores[f"int:{window}"] = factor * scores[f"near:{window}"]
            at_nodes[f"int:{window}"] = [factor * self._nearby(w, window) for w in grid.weights(v)]
        for name, values in at_nodes.items():
            scores |= zip(grid.node_columns(name), values, strict=True)
        return scores

    def _nearby(self, values: NDArray, reach: int) -> NDArray:
        running = np.cumsum(np.pad(values, (reach + 1, reach)))
        return self._mean_r2 * (running[2 * reach + 1 :] - running[: self.size] - values)

    def _noise(self, name: str) -> NDArray:
        """What the bias correction leaves, so that few scores are exactly 0."""
        return (self.rng(4, _NAMES.index(name)).random(self.size) - 0.5) * 0.1

    def weights(self) -> NDArray:
        return (1 + (self.score(BASE) - 1) * self.rng(5).uniform(0.2, 0.4, self.size)).round(3)


class Inputs:
    """Each file is made when it is first asked for."""

    def __init__(self, bench: Bench) -> None:
        count = QUICK_SNPS if bench.quick else SNPS
        self.home = bench.work / "regression" / str(count)
        edges = np.cumsum([0, *_MEGABASES]) * count // sum(_MEGABASES)
        self.chromosomes = [
            Chromosome(c, int(edges[c - 1]), int(edges[c] - edges[c - 1])) for c in range(1, 23)
        ]

    def text(self, name: str) -> str:
        """The prefix of one of `SETS`, with its .annot files if it has several terms."""
        return f"{self._made(name, lambda folder: self._write_set(folder, name))}/{name}."

    def joined(self, name: str) -> str:
        """The prefix of `weights`, a cell type or one of `SETS` as one file, as pyldsc needs."""

        def write(folder: Path) -> None:
            if name == "weights":
                tables = [_score_rows(c, {"L2": c.weights()}) for c in self.chromosomes]
                _write(pl.concat(tables), folder / f"{name}.l2.ldscore.gz")
            else:
                names = SETS.get(name, (name,))
                _write_scores(self.chromosomes, names, folder / name)
                if name == "baselineLD":
                    tables = [_annot_rows(c, names) for c in self.chromosomes]
                    _write(pl.concat(tables), folder / f"{name}.annot.gz")
                    _write(
                        pl.concat(map(_frq_rows, self.chromosomes)), folder / f"{name}.frq.gz", 4
                    )

        return f"{self._made(f'{name}-joined', write)}/{name}"

    def weights(self) -> str:
        def write(folder: Path) -> None:
            for c in self.chromosomes:
                table = _score_rows(c, {"L2": c.weights()})
                _write(table, folder / f"weights.{c.number}.l2.ldscore.gz")

        return f"{self._made('weights', write)}/weights."

    def frq(self) -> str:
        def write(folder: Path) -> None:
            for c in self.chromosomes:
                _frq_rows(c).write_csv(folder / f"panel.{c.number}.frq", separator=" ")

        return f"{self._made('frq', write)}/panel."

    def ldcts(self, count: int, joined: bool = False) -> Path:
        """The first `count` cell types: a prefix each, and one control for all."""
        prefix = self.joined if joined else self._one_score
        lines = [f"{name}\t{prefix(name)},{prefix(CONTROL)}\n" for name in CELLS[:count]]
        with whole(path := self.home / f"cells-{count}{'-joined' * joined}.ldcts") as draft:
            draft.write_text("".join(lines))
        return path

    def store(self, name: str) -> Path:
        return self._made(f"{name}.store", lambda folder: self._write_store(folder, SETS[name]))

    def traits(self, count: int = TRAITS) -> list[Path]:
        return sorted(self._made("traits", self._write_traits).glob("*.sumstats.gz"))[:count]

    def _made(self, name: str, write: Callable[[Path], None]) -> Path:
        if not (path := self.home / name).exists():
            note(f"writing {name}")
            with whole(path) as draft:
                draft.mkdir()
                write(draft)
        return path

    def _one_score(self, name: str) -> str:
        def write(folder: Path) -> None:
            for c in self.chromosomes:
                _write_scores([c], [name], folder / f"{name}.{c.number}")

        return f"{self._made(f'cells/{name}', write)}/{name}."

    def _write_set(self, folder: Path, name: str) -> None:
        for c in self.chromosomes:
            _write_scores([c], SETS[name], folder / f"{name}.{c.number}")
            if len(SETS[name]) > 1:
                _write(_annot_rows(c, SETS[name]), folder / f"{name}.{c.number}.annot.gz")

    def _write_store(self, folder: Path, names: Sequence[str]) -> None:
        shards = tuple(Shard(i, *place) for i, place in enumerate(self._shard_places(), start=1))
        terms = tuple(SnpTerm(name, binary=name not in _CONTINUOUS) for name in names)
        manifest = Manifest(
            __version__, "standard", "1cM", -1.0, None, 489, terms, (), (), shards, {}, {}, {}
        )
        if names == SETS["interactions"]:
            weighted = (f"ld:{BASE}", *(f"int:{window}" for window in WINDOWS))
            grid = AlphaGrid(weighted, -1.2, 0.2, least_v=0.0198).with_fewest_nodes()
            manifest = replace(
                manifest, interaction_windows=WINDOWS, has_local_ld=True, alpha_grid=grid
            )
        writer.begin(folder, manifest)
        for c in self.chromosomes:
            columns = {"self_ld": np.ones(c.size), "weight_ld": c.weights()}
            columns |= {f"ld:{name}": c.score(name) for name in names}
            if manifest.alpha_grid:
                columns |= c.interaction_scores(manifest.alpha_grid)
            scores = c.snps.drop("CM").hstack(pl.DataFrame(columns).cast(pl.Float32))
            annotations = pl.DataFrame({f"annot:{name}": c.annotation(name) for name in names})
            annotations = annotations.cast({pl.Float64: pl.Float32})
            snps = c.snps.drop("CHR").with_columns(scored=True).hstack(annotations)
            for shard in (shard for shard in shards if shard.chromosome == str(c.number)):
                own = slice(shard.start, shard.stop)
                sums = _sums(annotations[own], c.snps["MAF"][own].to_numpy())
                totals = np.full((2, len(manifest.weighted_columns)), float(shard.n_scored))
                sums = replace(sums, weighted=totals)  # they only scale the results
                contents = scores[own], snps[own], PairSet.concatenate([]), sums
                writer.write_shard(folder, shard, writer.ShardContents(*contents))
        writer.finish(folder, manifest)

    def _shard_places(self) -> Iterator[tuple[str, int, int, int]]:
        for c in self.chromosomes:
            for rows in np.array_split(np.arange(c.size), -(-c.size // SHARD_SNPS)):
                yield str(c.number), int(rows[0]), int(rows[-1]) + 1, len(rows)

    def _write_traits(self, folder: Path) -> None:
        """One shared factor, in an order that is not the scores'. A tenth of the rows are blank."""
        snps = pl.concat(c.snps.select("SNP", "A1", "A2") for c in self.chromosomes)
        signal = np.concatenate(
            [sum(tau * c.score(name) for name, tau in _ENRICHED.items()) for c in self.chromosomes]
        ).clip(0)
        signal, rng, size = signal / signal.mean(), np.random.default_rng(0), len(snps)
        factor = rng.normal(size=size)
        order = np.argsort(np.arange(size) // 50 * 48_271 % 1_000_003, kind="stable")
        for number in range(TRAITS):
            n, loading = float(rng.integers(50_000, 200_000)), rng.uniform(-0.8, 0.8)
            each_n = (n * rng.uniform(0.9, 1, size)).round()
            genetic = loading * factor + np.sqrt(1 - loading**2) * rng.normal(size=size)
            z = genetic * np.sqrt(rng.uniform(0.3, 0.9) * signal * each_n / n)
            z += 1.01 * rng.normal(size=size)
            swapped, kept = (pl.lit(pl.Series(rng.random(size) < p)) for p in (0.2, 0.9))
            table = snps.with_columns(
                A1=pl.when(swapped).then("A2").otherwise("A1"),
                A2=pl.when(swapped).then("A1").otherwise("A2"),
                Z=pl.when(swapped).then(pl.Series(-z)).otherwise(pl.Series(z)),
                N=each_n,
            ).with_columns(pl.when(kept).then(pl.exclude("SNP")))
            _write(table[order], folder / f"trait{number:02}.sumstats.gz")


def _sums(annotations: pl.DataFrame, maf: NDArray) -> Sums:
    sums = Sums.unknown(annotations.width, 0)
    sums.overlap[:] = overlaps([column.to_numpy() for column in annotations], maf > 0.05)
    sums.sizes[:] = sums.overlap[:, 0]
    return sums


def _score_rows(chromosome: Chromosome, scores: dict[str, NDArray]) -> pl.DataFrame:
    return chromosome.snps.select("CHR", "SNP", "BP").hstack(pl.DataFrame(scores))


def _annot_rows(chromosome: Chromosome, names: Sequence[str]) -> pl.DataFrame:
    values = pl.DataFrame({name: chromosome.annotation(name) for name in names})
    return chromosome.snps.select("CHR", "BP", "SNP", "CM").hstack(
        values.cast({pl.Boolean: pl.UInt8})
    )


def _frq_rows(chromosome: Chromosome) -> pl.DataFrame:
    return chromosome.snps.select("CHR", "SNP", "A1", "A2", "MAF", NCHROBS=978)


def _write_scores(chromosomes: Sequence[Chromosome], names: Sequence[str], stem: Path) -> None:
    headers = ["L2"] if len(names) == 1 else [f"{name}L2" for name in names]
    tables, m = [], np.zeros((2, len(names)))
    for c in chromosomes:
        tables.append(_score_rows(c, dict(zip(headers, map(c.score, names), strict=True))))
        values, common = np.array([*map(c.annotation, names)]), c.snps["MAF"] > COMMON_MAF
        m += [values.sum(axis=1), values.sum(axis=1, where=common.to_numpy())]
    _write(pl.concat(tables), Path(f"{stem}.l2.ldscore.gz"))
    for suffix, row in zip(("M", "M_5_50"), m, strict=True):
        np.savetxt(f"{stem}.l2.{suffix}", row[None], "%.10g", "\t")


def _write(table: pl.DataFrame, path: Path, decimals: int = 3) -> None:
    with xopen(path, "wb", compresslevel=2, threads=0) as file:
        file.write(table.write_csv(separator="\t", float_precision=decimals).encode())
