"""A small store with interaction scores, and pairs of traits drawn from the cross-trait model."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from panels import all_scores, random_panel, write_bed

import ldscope


@dataclass(frozen=True)
class Study:
    scores: Path
    snps: pl.DataFrame

    def traits(self, seed, shared=0.5, names=("a", "b")):
        """`shared` is the correlation of the parts that follow the interaction score."""
        rng, size = np.random.default_rng(seed), len(self.snps)
        n = rng.integers(70, 90, (size, 2)) ** 2

        def part(variance, r):
            draws = rng.multivariate_normal([0, 0], [[1, r], [r, 1]], size)
            return draws * np.sqrt(np.maximum(variance, 0))

        ld, local = (self.snps[name].to_numpy()[:, None] for name in ("ld:base", "int:10"))
        z = part(1, 0.2) + part(n * 5e-5 * ld, 0.4) + part(n * 1e-5 * local, shared)
        table = self.snps.select("SNP", "A1", "A2")
        return {t: table.with_columns(Z=z[:, i], N=n[:, i]) for i, t in enumerate(names)}


@cache
def study(root):
    folder = root / "interaction-study"
    folder.mkdir()
    bed = write_bed(folder / "panel", random_panel(3, 300, 8000))
    model = ["maf", "interactions", "proximity"]
    store = ldscope.score(
        bed, folder / "scores", model=model, window="12kb", derived="alt", maf=0.02
    )
    near = pl.concat(store.scores(shard, ["near:25"]) for shard in store.manifest.shards)
    snps = all_scores(store).with_columns(near).cast({pl.Float32: pl.Float64})
    return Study(store.path, snps)
