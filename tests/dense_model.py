"""A small model as dense matrices, its store, and naive fits that share no code with ldscope."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ldscope.model.pairset import PairSet
from ldscope.model.terms import PairTerm, SnpTerm
from ldscope.store import writer
from ldscope.store.manifest import Manifest, Shard, Sums


@dataclass
class DenseModel:
    snps: pl.DataFrame
    r: np.ndarray
    scored: np.ndarray
    annotations: dict
    pairs: dict
    alpha: float = -1.0
    convention: str = "standard"
    windows: tuple = ()
    overrides: dict = field(default_factory=dict)

    @classmethod
    def random(cls, seed=0, sizes=None, scored_share=1.0, step=1000, **settings):
        rng = np.random.default_rng(seed)
        sizes = sizes or {"1": 170, "2": 130}
        chromosome = np.repeat(list(sizes), list(sizes.values()))
        m = len(chromosome)
        maf = rng.uniform(0.01, 0.5, m)
        snps = pl.DataFrame(
            {
                "CHR": chromosome,
                "SNP": [f"rs{i}" for i in range(m)],
                "BP": np.concatenate([step * np.arange(1, size + 1) for size in sizes.values()]),
                "A1": ["A"] * m,
                "A2": ["G"] * m,
                "FREQ": maf,
                "MAF": maf,
            }
        )
        gap = np.abs(np.subtract.outer(np.arange(m), np.arange(m)))
        same = (chromosome[:, None] == chromosome) & (gap > 0)
        strength = rng.uniform(0.2, 1, m)
        r = np.triu(rng.uniform(-1, 1, (m, m)) * np.outer(strength, strength) * same * (gap < 15))
        r = r + r.T + np.diag(rng.uniform(0.9, 1.1, m))
        coding = rng.random(m) < 0.4
        annotations = {"base": np.ones(m, bool), "coding": coding, "age": rng.random(m)}
        pairs = {
            "near_pos": same & (gap < 4) & (r > 0),
            "near_neg": same & (gap < 4) & (r < 0),
            "gene": same & (gap < 90) & np.outer(coding, coding),
        }
        return cls(snps, r, rng.random(m) < scored_share, annotations, pairs, **settings)

    @property
    def w(self):
        maf = self.snps["MAF"].to_numpy()
        return (2 * maf * (1 - maf)) ** (1 + self.alpha)

    @property
    def a(self):
        return np.column_stack(list(self.annotations.values())).astype(np.float32).astype(float)

    def scores(self):
        """Every SNP's scores, rounded as a store rounds them."""
        r2 = self.r**2
        scores = {"self_ld": np.diag(self.r), "weight_ld": r2 @ (self.scored * self.w)}
        scores |= {
            f"ld:{c}": r2 @ (a * self.w) for c, a in zip(self.annotations, self.a.T, strict=True)
        }
        scores |= {f"dld:{k}": ((self.r @ g) * self.r).sum(1) for k, g in self.pairs.items()}
        scores |= {
            f"int:{w}": np.random.default_rng(w).gamma(2, size=len(r2)) for w in self.windows
        }
        return {name: x.astype(np.float32) for name, x in (scores | self.overrides).items()}

    def trait(self, seed=0, missing=0.0):
        rng = np.random.default_rng(seed)
        n = rng.integers(800, 1200, len(self.r)).astype(float)
        z = rng.normal(size=len(n)) * np.sqrt(1 + n * 5e-4 * self.scores()["ld:base"])
        table = self.snps.select("SNP", "A1", "A2").with_columns(Z=z, N=n)
        return table.filter(rng.random(len(n)) >= missing)

    def sums(self):
        a, graphs = self.a, list(self.pairs.values())
        sets = [np.ones(len(a), bool), self.snps["MAF"].to_numpy() > 0.05]

        def inside(values):
            members = [[s & (c != 0) for c in a.T] for s in sets]
            totals = [[[(g * values)[i][:, i].sum() for g in graphs] for i in s] for s in members]
            return np.array(totals, float)

        k = len(graphs)
        return Sums(
            np.array([a[s].sum(0) for s in sets]),
            np.array([a[s].T @ (a[s] * self.w[s, None]) for s in sets]),
            inside(1),
            inside(self.r),
            np.array([[(g & h).sum() for h in graphs] for g in graphs], float).reshape(k, k),
            np.zeros((k, 7)),
            np.zeros(k),
        )

    def write(self, path, shard_size=1000):
        chromosome, shards, offsets = self.snps["CHR"].to_numpy(), [], []
        for name in dict.fromkeys(chromosome):
            rows = np.flatnonzero(chromosome == name)
            for start in range(0, len(rows), shard_size):
                stop = min(start + shard_size, len(rows))
                n_scored = int(self.scored[rows[start:stop]].sum())
                shards.append(Shard(len(shards) + 1, str(name), start, stop, n_scored))
                offsets.append(rows[0])
        snp_terms = tuple(SnpTerm(c, a.dtype == bool) for c, a in self.annotations.items())
        pair_terms = tuple(PairTerm(k, "proximity" * k.startswith("near")) for k in self.pairs)
        settings = ("0", self.convention, "1Mb", self.alpha, "alt", 500, snp_terms, pair_terms)
        manifest = Manifest(*settings, self.windows, tuple(shards), {}, {}, {})
        scores = self.snps.hstack(pl.DataFrame(self.scores()))
        columns = {f"annot:{c}": a for c, a in self.annotations.items()}
        snps = self.snps.hstack(pl.DataFrame({"scored": self.scored} | columns))
        total = self.sums()
        nothing = Sums(*(0 * x for x in vars(total).values()))
        with writer.workspace(path):
            writer.begin(path, manifest)
            for shard, offset in zip(shards, offsets, strict=True):
                rows = slice(offset + shard.start, offset + shard.stop)
                parts = []
                for k, graph in enumerate(self.pairs.values()):
                    i, j = np.nonzero(np.triu(graph)[rows])
                    parts.append(PairSet.pack(k, i + shard.start, j - offset))
                contents = writer.ShardContents(
                    scores[rows].filter(self.scored[rows]),
                    snps[rows],
                    PairSet.concatenate(parts),
                    total if shard.number == 1 else nothing,
                )
                writer.write_shard(path, shard, contents)
        return writer.finish(path, manifest)


def refit_without_each_block(x, y, weight, block, last=None):
    """Least squares on all rows, then without each block in turn. `last` fixes that coefficient."""
    if last is not None:
        free = refit_without_each_block(x[:, :-1], y - last * x[:, -1], weight, block)
        return np.column_stack([free, np.full(len(free), last)])
    root = np.sqrt(weight)
    keeps = [block >= 0, *(block != b for b in np.unique(block))]
    norms = np.linalg.norm(x, axis=0)  # lstsq loses digits on columns of very different sizes
    x = x / norms * root[:, None]
    return np.array([np.linalg.lstsq(x[k], (y * root)[k])[0] for k in keeps]) / norms


def jackknife_se(replicates, sizes):
    full, deleted, h = replicates[0], replicates[1:], sizes.sum() / sizes
    corrected = len(h) * full - ((1 - 1 / h) * deleted).sum()
    pseudovalues = h * full - (h - 1) * deleted
    return np.sqrt(np.mean((pseudovalues - corrected) ** 2 / (h - 1)))
