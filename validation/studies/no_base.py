"""Published scores without a term for all SNPs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ldscope
from ldscope.store.reader import ScoreStore
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS, text_file
from validation.marks import Cell
from validation.tier import Tier, seed_of

ORDER = 32
TITLE = "Models without a base annotation"
VERDICT = "A model that leaves SNPs out is refused. Bins that cover all SNPs serve as `base`."
METHOD = """
Z-scores are drawn from a panel's own LD, with a mean chi-square of 3. The annotation is a random
30% of SNPs, so its true enrichment is 1. The scores are ldsc's files, of the annotation alone or
with its complement, and the weights are the all-SNP score. In *sparse* traits 5% are causal.
"""


def run(tier: Tier) -> list[Cell]:
    with TemporaryDirectory() as folder:
        return [cell for genome in genomes(tier) for cell in _cells(tier, genome, Path(folder))]


def _cells(tier: Tier, genome: Genome, folder: Path) -> Iterator[Cell]:
    _write_scores(genome, folder)
    fit = partial(ldscope.h2, weights=folder / "all", all_snps=True, threads=THREADS)
    for kind, causal in tier.pick(quick=[("dense", 1.0)], full=[("dense", 1.0), ("sparse", 0.05)]):
        name = f"{genome.name}, {kind}"
        rng = np.random.default_rng(tier.seed(name))
        effects = genome.effects(rng, tier.pick(quick=30, full=300), causal) * np.sqrt(0.5)
        traits = genome.sumstats(rng, effects, genome.size_for(3, 0.5))
        rows = fit(traits, scores=[folder / "part", folder / "rest"]).snp_terms.filter(term="part")
        yield from marks.calibration(
            f"{name}, two bins",
            "enrichment",
            rows["enrichment"],
            rows["enrichment_se"],
            1,
            rows["enrichment_p"],
        )
        try:
            fit(traits, scores=folder / "part")
            refused = 0
        except ldscope.InputError:
            refused = 1
        yield Cell(f"{name}, alone", "enrichment", "Share refused", refused, 0, len(traits), 1, 1)


def _write_scores(genome: Genome, folder: Path) -> None:
    """The prefixes `all`, `part` and `rest`."""
    part = np.random.default_rng(seed_of(genome.name)).random(len(genome.snps)) < 0.3
    snps = genome.snps.select("CHR", "BP", "SNP", "CM")
    annot = text_file("part.annot", snps.with_columns(part=1 * part).write_csv(separator="\t"))
    store = ScoreStore.open(genome.store(model="base", window="1cM", annot=annot))
    columns = ["ld:base", "ld:part"]
    every, inside = pl.concat(store.scores(shard, columns) for shard in store.manifest.shards)
    sets = {"all": (part | ~part, every), "part": (part, inside), "rest": (~part, every - inside)}
    for name, (members, score) in sets.items():
        snps.with_columns(L2=score).write_csv(folder / f"{name}.l2.ldscore", separator="\t")
        snps.with_columns(**{name: 1 * members}).write_csv(folder / f"{name}.annot", separator="\t")
        (folder / f"{name}.l2.M").write_text(f"{members.sum()}\n")
