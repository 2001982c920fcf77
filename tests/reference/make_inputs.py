"""Simulate the panel, annotations and traits that the reference programs were given.

From tests/, `python -m reference.make_inputs FOLDER` writes them. None of ldscope's code is used.
"""

import gzip
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from panels import Panel, write_bed
from scipy.special import ndtr

SNPS_BY_CHROMOSOME = {"1": 1_200, "2": 800}  # LDSPEC moves its window every 1,000 SNPs
PANEL_SIZE = 99  # so that no MAF is exactly 5%, where rounding decides what ldsc counts
GWAS_SIZE = 8_000
CM_PER_BP = 4e-6
CELL_TYPES = ("neuron", "liver")


def mosaic_population(rng, chromosome, n_snps, n_individuals):
    """Haplotypes that copy a few founders over stretches of varied length, with some noise."""
    stretches = []
    while sum(map(len, stretches)) < n_snps:
        length, n_founders = rng.integers(3, 40), rng.integers(3, 12)
        founders = rng.random((length, n_founders)) < rng.uniform(0.1, 0.6, (length, 1))
        founders[:, 0] = ~founders[:, 1:].all(axis=1) & (rng.random(length) < 0.5)
        founders[~founders.any(axis=1), -1] = True
        shares = rng.dirichlet(np.full(n_founders, 2))
        copies = founders[:, rng.choice(n_founders, (2, n_individuals), p=shares)]
        stretches.append((copies ^ (rng.random(copies.shape) < 0.025)).sum(axis=1, dtype=np.int8))
    bp = np.cumsum(rng.geometric(1 / 2_500, n_snps))
    return Panel(np.vstack(stretches)[:n_snps], bp, np.round(bp * CM_PER_BP, 3), chromosome)


def reference_panel(population):
    return replace(population, calls=population.calls[:, :PANEL_SIZE])


def snp_table(rng, panel):
    """Each SNP's place, frequency and annotations, of which `score` alone is continuous."""
    n_snps, frequency = len(panel.bp), panel.calls.mean(axis=1) / 2

    def runs(length, share):
        return (rng.random(n_snps) < share).repeat(length)[:n_snps].astype(int)

    columns = {"CHR": int(panel.chromosome), "BP": panel.bp, "SNP": panel.ids, "CM": panel.cm}
    columns |= {"base": 1, "genic": runs(25, 0.45), "promoter": runs(5, 0.15)}
    columns |= {"score": rng.gamma(2, 0.25, n_snps).round(1)}
    columns |= {name: runs(10, 0.2) for name in CELL_TYPES}
    return pl.DataFrame(columns | {"MAF": np.minimum(frequency, 1 - frequency).round(3)})


def z_scores(rng, calls, effects):
    """The marginal z-scores of a trait with these standardised effects, and unit variance."""
    x = (calls - calls.mean(axis=1, keepdims=True)) / calls.std(axis=1, keepdims=True)
    trait = effects @ x + rng.normal(0, np.sqrt(1 - effects @ effects), x.shape[1])
    return x @ (trait - trait.mean()) / trait.std() / np.sqrt(x.shape[1])


def gwas(rng, snps, z):
    """A GWAS file's rows, with swapped or complemented alleles, and some that munging drops."""
    count = len(z)
    alleles = np.array([["A", "G"], ["G", "A"], ["T", "C"], ["C", "T"], ["A", "T"], ["AT", "A"]])
    kind = rng.choice(len(alleles), count, p=[0.6, 0.25, 0.06, 0.06, 0.02, 0.01])
    n = GWAS_SIZE - 500 * rng.choice([0, 1, 2, 9], count, p=[0.7, 0.2, 0.09, 0.01])
    return snps.select("SNP").with_columns(
        A1=alleles[kind, 0],
        A2=alleles[kind, 1],
        BETA=(np.where(kind % 2, -z, z) / np.sqrt(n)).round(3),
        P=pl.Series([f"{p:.3g}" for p in 2 * ndtr(-np.abs(z))]),
        N=n,
        INFO=rng.choice([1, 0.95, 0.7], count, p=[0.9, 0.08, 0.02]),
        FRQ=rng.choice([0.3, 0.005], count, p=[0.99, 0.01]),
    )


def write_table(path, table):
    path.write_bytes(gzip.compress(table.write_csv(separator="\t").encode(), mtime=0))


def write_inputs(folder):
    for name in ("inputs", "ldsc", "ldspec"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    lines = (f"{name}\tldsc/{name}.\n" for name in CELL_TYPES)
    (folder / "ldsc/cells.ldcts").write_text("".join(lines))
    rng = np.random.default_rng(16)
    size = PANEL_SIZE + GWAS_SIZE
    populations = [mosaic_population(rng, *item, size) for item in SNPS_BY_CHROMOSOME.items()]
    tables = []
    for panel in map(reference_panel, populations):
        c, snps = panel.chromosome, snp_table(rng, panel)
        write_bed(folder / f"inputs/panel.{c}", panel)
        write_table(folder / f"inputs/panel.{c}.frq.gz", snps.select("CHR", "SNP", "MAF"))
        write_table(folder / f"ldsc/baseline.{c}.annot.gz", snps.drop(*CELL_TYPES, "MAF"))
        for name in CELL_TYPES:
            write_table(folder / f"ldsc/{name}.{c}.annot.gz", snps.select(name))
        names = {f"AN:{name}": name for name in ("genic", "score")}
        ldspec = snps.select("CHR", "SNP", "BP", "CM", **{"AN:all": "base"}, **names)
        write_table(folder / f"ldspec/model.c{c}.annot.gz", ldspec)
        tables.append(snps)

    snps = pl.concat(tables)
    variances = snps.select(1 + pl.col("genic") + 2 * pl.col("neuron")).to_series().to_numpy()
    effects = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(snps)).T
    effects *= np.sqrt(0.08 * variances / variances.sum())
    effects[0, 500] = 0.14  # beyond the limits of the two-step estimator and of the filter
    cohort = np.vstack([population.calls[:, PANEL_SIZE:] for population in populations])
    for name, of_trait in zip(("first", "second"), effects, strict=True):
        write_table(
            folder / f"inputs/{name}.gwas.gz", gwas(rng, snps, z_scores(rng, cohort, of_trait))
        )


def write_chromosome_study(folder):
    """A longer panel with annotations, and a trait, for tests that need no outside answer."""
    rng = np.random.default_rng(22)
    n_snps = 30_000  # enough to estimate alpha
    population = mosaic_population(rng, "22", n_snps, 1_000)
    panel = replace(population, calls=population.calls[:, :300])
    snps = snp_table(rng, panel)
    write_bed(folder / "panel", panel)
    write_table(folder / "panel.annot.gz", snps.drop(*CELL_TYPES, "MAF"))
    z = z_scores(rng, population.calls[:, 300:], rng.normal(0, np.sqrt(0.9 / n_snps), n_snps))
    trait = snps.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), Z=z.round(3), N=700)
    write_table(folder / "trait.sumstats.gz", trait)
    return folder


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]))
