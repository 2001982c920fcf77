"""A small study with every kind of pair term and several traits, for pooling and figures."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from matching import with_raising_alleles
from panels import Panel, random_panel, write_bed

import ldscope

FEATURES = ("enhancer", "promoter", "$\\broken{$")  # the last would stop Matplotlib's mathtext
TRAITS = ("height", "bmi", "=cmd", "$\\nothing$", "001")


@dataclass(frozen=True)
class Study:
    folder: Path  # holds `scores`, and the fit of all TRAITS in `pairs`
    panel: Panel
    gwas: dict[str, pl.DataFrame]  # TRAITS, and `null`, whose h2 is negative

    @property
    def scores(self):
        return self.folder / "scores"


@cache
def study(root):
    folder = root / "pooled-study"
    folder.mkdir()
    panel = random_panel(1, 200, 5000, spacing=40)
    rng, end = np.random.default_rng(2), int(panel.bp[-1])
    genes = (f"1\t{at}\t{at + 2500}\tg{at}\n" for at in range(0, end, 4000))
    (folder / "genes.bed").write_text("".join(genes))
    split = 'split = ["maf", "ld_sign"]\n'
    model = f'include = ["proximity"]\n[[pair]]\nname = "same_gene"\nsame = "genes.bed"\n{split}'
    for i, name in enumerate(FEATURES):
        starts = [at for at in range(0, end, 700) if rng.random() < 0.4]
        (folder / f"{i}.bed").write_text("".join(f"1\t{at}\t{at + 700}\n" for at in starts))
        model += f"[[snp]]\nname = '{name}'\nbed = '{i}.bed'\nsplit = ['maf']\n"
        for upper in (100, 1000):
            model += f"[[pair]]\nname = '{name}_{upper}'\nboth_in = '{name}'\n"
            model += f"distance = [0, {upper}]\n{split}"
    (folder / "model.toml").write_text(model)
    bed = write_bed(folder / "panel", panel)
    store = ldscope.score(
        bed, out=folder / "scores", model=folder / "model.toml", derived="alt", window="12kb"
    )
    snps = pl.concat(store.scores(s, ["SNP", "A1", "A2", "ld:base"]) for s in store.manifest.shards)
    ld, gwas = snps["ld:base"].to_numpy().astype(float), {}
    for name, slope in zip([*TRAITS, "null"], [0.3, 0.5, 0.7, 0.9, 1.1, -0.1], strict=True):
        chi2 = np.maximum(2 + slope * ld, 0.1) * rng.gamma(400, 1 / 400, len(ld))
        gwas[name] = with_raising_alleles(
            snps.drop("ld:base").with_columns(Z=np.sqrt(chi2), N=10_000)
        )
    ldscope.pairs(
        {t: gwas[t] for t in TRAITS},
        scores=store.path,
        out=folder / "pairs",
        blocks=20,
        ld="in-sample",
    )
    return Study(folder, panel, gwas)
