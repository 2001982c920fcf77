"""A seeded store of baseline-SP's shape and density, and traits for it.

A chromosome repeats one of a few stretches of annotations and pairs, a shard each time, and the
shards' equal files of pairs and products are hard links. Every shard has its own IDs and its own
scores. No genotypes stand behind those: the products' r, and the z-scores', halves with each SNP.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.sparse import coo_array
from xopen import xopen

from benchmarks.harness import Bench, note
from ldscope import __version__
from ldscope.formats.outputs import whole
from ldscope.ld.source import TILE
from ldscope.model.pairset import R_UNIT, WORD, LocalPairs, PairSet, entries
from ldscope.model.terms import BASE, COMMON_MAF, MAF_CLASSES, PairTerm, SnpTerm, in_maf_class
from ldscope.store import writer
from ldscope.store.manifest import Manifest, Shard, Sums
from ldscope.store.pair_totals import pair_counts, pair_overlaps
from ldscope.store.products import local_pairs, product_tables
from ldscope.store.reader import LOCAL_LD, MOMENTS, PAIR_R, PAIRS
from ldscope.store.totals import overlaps

CHROMOSOMES, STRETCHES = 22, 2
SHARD_SNPS, QUICK_SHARD_SNPS = 1051 * WORD, 32 * WORD
_SPACING = 212  # bp from SNP to SNP
_GENE, _GENE_EVERY = 1040, 1700  # SNPs
_NEXT_R = 0.5  # between neighbours
_BINARY, _CONTINUOUS = 68, 7
_PROXIMITY = ((0, 100), (100, 1_000), (1_000, 10_000))
_FUNCTIONAL = [(f, 100) for f in range(7)] + [(f, 1_000) for f in range(19)]
_CLASSES: list[tuple] = [(f"within_{span[1]}", "proximity", None, span) for span in _PROXIMITY]
_CLASSES += [
    (f"feature{f:02}_within_{upper}", "functional", f"feature{f:02}", (0, upper))
    for f, upper in _FUNCTIONAL
]
_GENE_CLASSES = ("gene", "exon", "exonic_gene", "protein_domain", "cS2G_promoter")
PAIR_TERMS = tuple(
    PairTerm(f"{name}_{maf}_{'pos' if sign > 0 else 'neg'}", group, feature, distance, maf, sign)
    for name, group, feature, distance in _CLASSES
    + [(n, "gene", None, None) for n in _GENE_CLASSES]
    for maf, sign in product(MAF_CLASSES, (1, -1))
)
_MEAN_R = np.resize([0.3, -0.1], len(PAIR_TERMS))


class Stretch:
    """A shard's worth of SNPs. Its last pairs reach into a copy of itself."""

    def __init__(self, seed: int, size: int) -> None:
        self.seed, self.size = seed, size
        rng = self._rng(0)
        self.bp = np.sort(rng.choice(size * _SPACING, size, replace=False)) + 1
        edges = np.log([0.001, 0.005, 0.05, 0.5])
        self.maf = np.exp(np.interp(rng.random(size), [0, 0.1, 0.55, 1], edges))
        self.in_class = {name: in_maf_class(self.maf, name) for name in MAF_CLASSES}
        shares = np.r_[np.full(19, 0.36), np.geomspace(0.01, 0.3, _BINARY - 19)]
        runs = [30] * 19 + [1 + f % 6 for f in range(19, _BINARY)]
        self.features = [
            np.repeat(rng.random(size // run + 1) < share, run)[:size]
            for share, run in zip(shares, runs, strict=True)
        ]
        self.features += list(rng.standard_normal((_CONTINUOUS, size), np.float32))
        first, bases = rng.integers(4, size=size), pl.Series(list("ACGT"))
        self.alleles = {"A1": bases.gather(first), "A2": bases.gather(first ^ 2)}

    def _rng(self, key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, key])

    @cached_property
    def annotations(self) -> dict[str, NDArray]:
        found = {BASE: np.ones(self.size, np.bool_)}
        for (name, inside), count in zip(self.in_class.items(), (10, 5), strict=True):
            edges = np.quantile(self.maf[inside], np.arange(1, count) / count)
            bins = np.searchsorted(edges, self.maf)
            found |= {f"mbin{b}_{name}": inside & (bins == b) for b in range(count)}
        for (f, values), name in product(enumerate(self.features), MAF_CLASSES):
            found[f"feature{f:02}_{name}"] = values * self.in_class[name]
        found.popitem()  # as allele age, one feature is for common SNPs alone
        return found

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        """(terms, SNPs): moving sums of the annotations, and noise for the pair terms."""
        rng, reach = self._rng(1), 40
        own = np.array(list(self.annotations.values()), np.float32)
        running = np.cumsum(np.pad(own, ((0, 0), (reach + 1, reach))), axis=1)
        nearby = running[:, 2 * reach + 1 :] - running[:, : self.size] - own
        mean_r2 = (rng.gamma(3, 0.1, self.size) * (0.2 + 2 * self.maf)).astype(np.float32)
        directional = rng.standard_normal((len(PAIR_TERMS), self.size), np.float32) * mean_r2
        return np.vstack([own + mean_r2 * nearby, directional])

    def _rules(self) -> Iterator[tuple[NDArray, NDArray, int, int]]:
        """For each class of pairs: who takes part, the groups, and the least and most bp apart."""
        index, rng = np.arange(self.size), self._rng(2)
        everyone, one_group, far = index >= 0, np.zeros_like(index), self.size * _SPACING
        for lower, upper in _PROXIMITY:
            yield everyone, one_group, lower, upper
        for f, upper in _FUNCTIONAL:
            yield self.features[f], one_group, 0, upper
        gene, place = np.divmod(index, _GENE_EVERY)
        exonic = (place < _GENE) & (place % 80 < 8)
        yield place < _GENE, gene, 0, far
        yield exonic, gene * _GENE_EVERY + place // 80, 0, far
        yield exonic, gene, 0, far
        yield exonic & (rng.random(self.size) < 0.5), gene, 0, far
        yield place >= _GENE_EVERY - 40, gene, 0, far

    @cached_property
    def pairs(self) -> PairSet:
        """In the order that scoring leaves them."""
        bp, parts = np.r_[self.bp, self.bp + self.size * _SPACING], list[PairSet]()
        signs = self._rng(3).integers(2**64, size=1 << 16, dtype=np.uint64)
        for (members, group, lower, upper), name in product(self._rules(), MAF_CLASSES):
            snp = np.flatnonzero(np.tile(members & self.in_class[name], 2))
            begin = np.maximum(np.searchsorted(bp, bp[snp] + lower), snp + 1)
            end = np.searchsorted(bp, bp[snp] + upper) * (snp < self.size)
            groups = np.r_[group, group + self.size * group.any()][snp]
            both = PairSet.within_groups(0, groups, snp, begin, end)
            positive = signs[(both.first * 31 + both.start // WORD) % len(signs)]
            for bits in (both.bits & positive, both.bits & ~positive):
                parts.append(PairSet(both.term + len(parts), both.first, both.start, bits))
        pairs = PairSet.concatenate(parts)
        pairs = pairs[pairs.bits != 0]
        return pairs[np.argsort(pairs.first.astype(np.int64) << 32 | pairs.start, kind="stable")]

    @cached_property
    def last(self) -> tuple[PairSet, Sums]:
        """The pairs and sums of a shard that ends its chromosome."""
        pairs = self.pairs[self.pairs.start < self.size]
        sums = self._pair_sums(pairs)
        sums.overlap[:] = overlaps(list(self.annotations.values()), self.maf > 0.05)
        sums.sizes[:] = sums.overlap[:, 0]
        return pairs, sums

    @cached_property
    def inner(self) -> tuple[PairSet, Sums]:
        return self.pairs, self.last[1] + self._pair_sums(self.pairs[self.pairs.start >= self.size])

    @cached_property
    def products(self) -> dict[str, pl.DataFrame]:
        """Each moment follows its SNPs' scores, and answers to its own term as without LD."""
        listed = local_pairs(self.last[0], 0, np.arange(self.size, dtype=np.int32), TILE)
        r = np.rint(_NEXT_R ** (listed[2] - listed[1]) / R_UNIT).astype(np.int16)
        pairs, ld = LocalPairs(*listed, r * R_UNIT), self.scores[0]
        a, key = 2 * entries(pairs, ld), pairs.first // TILE * len(PAIR_TERMS) + pairs.term
        keys, moment = np.unique(key, return_inverse=True)
        chunk, term = np.divmod(keys, len(PAIR_TERMS))
        shares = coo_array((a * pairs.r, (moment, pairs.first)), (len(keys), self.size)).tocsr()
        expected = shares @ self.scores.T
        expected[np.arange(len(keys)), len(self.annotations) + term] += np.bincount(moment, a)
        return product_tables(chunk, term, shares.sum(axis=1), expected, r, ld)

    def _pair_sums(self, pairs: PairSet) -> Sums:
        twice, k = [np.tile(a, 2) for a in self.annotations.values()], len(PAIR_TERMS)
        sums = Sums.unknown(len(twice), k)
        sums.sizes[:] = sums.overlap[:] = 0
        sums.pair_counts[:] = pair_counts(pairs, k, twice, np.tile(self.maf > 0.05, 2))
        sums.pair_r[:] = sums.pair_counts * _MEAN_R
        sums.pair_overlap[:] = pair_overlaps(pairs, k)
        return sums


class Inputs:
    """Each file is made when it is first asked for."""

    def __init__(self, bench: Bench, shards_a_chromosome: int) -> None:
        self._size = size = QUICK_SHARD_SNPS if bench.quick else SHARD_SNPS
        places = product(range(1, CHROMOSOMES + 1), range(shards_a_chromosome))
        self._shards = tuple(
            Shard(number, str(c), i * size, (i + 1) * size, size)
            for number, (c, i) in enumerate(places, start=1)
        )
        self.n_snps = size * len(self._shards)
        self.home = bench.work / "pair-fits" / str(self.n_snps)
        self._stretches = [Stretch(seed, size) for seed in range(STRETCHES)]

    def store(self) -> Path:
        return self._made("store", self._write_store)

    def traits(self, count: int, distinct: int) -> list[Path]:
        """Past the first `distinct`, the files are links to those."""
        paths = [self.home / f"trait{number:02}.sumstats.gz" for number in range(count)]
        for number, path in enumerate(paths):
            if number < distinct:
                self._made(path.name, lambda draft, n=number: self._write_trait(draft, n))
            elif not path.exists():
                path.hardlink_to(paths[number % distinct])
        return paths

    def _made(self, name: str, write: Callable[..., None]) -> Path:
        if not (path := self.home / name).exists():
            note(f"writing {name}")
            with whole(path) as draft:
                write(draft)
        return path

    def _stretch(self, shard: Shard) -> Stretch:
        return self._stretches[int(shard.chromosome) % STRETCHES]

    def _ids(self, shard: Shard) -> pl.Series:
        index = np.arange(self._size) + (shard.number - 1) * self._size
        return "rs" + pl.Series(index * 48_271 % 999_999_937 + 1).cast(pl.String)

    def _factor(self, shard: Shard) -> NDArray[np.float32]:
        """What sets a shard's scores apart from its stretch's."""
        return np.random.default_rng(shard.number).uniform(0.8, 1.25, self._size).astype(np.float32)

    def _write_store(self, folder: Path) -> None:
        kinds = self._stretches[0].annotations.items()
        terms = tuple(SnpTerm(name, binary=values.dtype == np.bool_) for name, values in kinds)
        model = terms, PAIR_TERMS, (), self._shards
        manifest = Manifest(
            __version__, "standard", "1Mb", -1.0, "alt", 400_000, *model, {}, {}, {}
        )
        manifest = replace(manifest, product_chunk=TILE)
        folder.mkdir()
        writer.begin(folder, manifest)
        written: dict[tuple[int, int], Path] = {}
        for shard in self._shards:
            stretch, file = self._stretch(shard), folder / shard.folder / PAIRS
            pairs, sums = stretch.last if shard.stop == self._shards[-1].stop else stretch.inner
            twin = written.setdefault((stretch.seed, shard.start), file)
            pairs = pairs.shifted(shard.start) if twin == file else pairs[:0]
            first = written.setdefault((stretch.seed, 0), file).parent
            products = stretch.products if first == file.parent else {}
            contents = writer.ShardContents(*self._tables(shard, manifest), pairs, sums, products)
            writer.write_shard(folder, shard, contents)
            for name in () if products else (MOMENTS, PAIR_R, LOCAL_LD):
                (file.parent / name).hardlink_to(first / name)
            if twin != file:
                file.unlink()
                file.hardlink_to(twin)
            writer.seal(file.parent, folder)
        writer.finish(folder, manifest)

    def _tables(self, shard: Shard, manifest: Manifest) -> tuple[pl.DataFrame, pl.DataFrame]:
        stretch = self._stretch(shard)
        bp, values = stretch.bp + shard.start * _SPACING, stretch.scores * self._factor(shard)
        place = {"SNP": self._ids(shard), "BP": bp, "CM": bp / 1e6}
        snps = pl.DataFrame(place | stretch.alleles | {"FREQ": stretch.maf, "MAF": stretch.maf})
        columns = {"self_ld": np.ones(self._size, np.float32), "weight_ld": values[0]}
        columns |= dict(zip(manifest.score_columns, values, strict=True))
        scores = snps.select(pl.lit(shard.chromosome).alias("CHR"), pl.exclude("CM"))
        annotations = pl.DataFrame({f"annot:{n}": a for n, a in stretch.annotations.items()})
        panel = snps.with_columns(scored=True).hstack(annotations)
        return scores.hstack(pl.DataFrame(columns)), panel

    def _write_trait(self, path: Path, number: int) -> None:
        """2 to 6% of SNPs are missing, a tenth have a lower N, and a fifth swapped alleles."""
        rng, size = np.random.default_rng([number, 0]), self._size
        n, missing = rng.integers(200_000, 400_000), rng.uniform(0.02, 0.06)
        with path.open("wb") as raw, xopen(raw, "wb", 1, threads=0, format="gz") as file:
            for shard in self._shards:
                stretch = self._stretch(shard)
                ld = stretch.scores[0] * self._factor(shard) * (1 + (stretch.maf > COMMON_MAF))
                each_n = (n * rng.uniform(0.9, 1.9, size).clip(max=1)).astype(np.int64)
                z = lfilter([np.sqrt(1 - _NEXT_R**2)], [1, -_NEXT_R], rng.normal(size=size))
                z *= np.sqrt(1 + each_n * 0.2 / self.n_snps * ld)
                swapped, (a1, a2) = pl.Series(rng.random(size) < 0.2), stretch.alleles.values()
                alleles = {"A1": a2.zip_with(swapped, a1), "A2": a1.zip_with(swapped, a2)}
                table = pl.DataFrame({"SNP": self._ids(shard), **alleles, "Z": z, "N": each_n})
                text = table.filter(rng.random(size) > missing).write_csv(
                    separator="\t", float_precision=3, include_header=shard.number == 1
                )
                file.write(text.encode())
