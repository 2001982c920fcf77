"""Evolved populations as one cohort, a run to a region, and a GWAS of their trait in it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from pgenlib import PgenReader

from ldscope.arrays import Floats
from ldscope.formats.genotypes.bed import SnpBatch, write_bed
from ldscope.formats.outputs import write_tsv
from ldscope.simulate.forward.population import EvolvedRegion
from ldscope.simulate.forward.truth import tally, xi_table
from ldscope.simulate.panel import BATCH_CALLS, HUMAN_LIKE

PANEL, EFFECTS, TRUTH, GWAS = "panel.bed", "effects.tsv", "panel_xi.tsv", "trait.sumstats"
FILES = (PANEL, "panel.bim", "panel.fam", EFFECTS, TRUTH, GWAS)
MIN_MAF = 0.001
_STRIDE_BP = 5_200_000  # so that no default window reaches from one region to the next
_CHROMOSOMES = [str(number) for number in range(1, 23) if number != 6]  # fits leave out the MHC
MAX_REGIONS = len(_CHROMOSOMES) * (2**31 // _STRIDE_BP)  # a .bim's positions have 32 bits


def write_cohort(
    folder: Path,
    regions: Iterable[EvolvedRegion],
    n_regions: int,
    people: int,
    h2: float,
    seed: int,
) -> None:
    """Write FILES. The trait has variance 1, of which the panel's SNPs explain exactly `h2`."""
    per_chromosome = max(40, -(-n_regions // len(_CHROMOSOMES)))
    genetic, snps, tallies = np.zeros(people), [], []

    def batches() -> Iterator[SnpBatch]:
        for number, region in enumerate(regions):
            region = region.where(region.maf >= MIN_MAF)
            chromosome, place = divmod(number, per_chromosome)
            bp = region.bp + place * _STRIDE_BP
            batch = SnpBatch(
                _CHROMOSOMES[chromosome], bp, HUMAN_LIKE.centimorgans(bp), region.calls
            )
            genetic[:] += region.effects @ batch.calls
            tallies.append(tally(region))
            snps.append(_snp_table(batch, region, number))
            yield batch

    write_bed(folder / PANEL, batches(), people)
    effects = pl.concat(snps).with_columns(BETA=pl.col("EFFECT") * (h2**0.5 / genetic.std()))
    z = _z_scores(folder / PANEL, effects.height, _trait(genetic, h2, np.random.default_rng(seed)))
    write_tsv(effects, folder / EFFECTS)
    write_tsv(xi_table(tallies), folder / TRUTH)
    write_tsv(effects.select("SNP", "A1", "A2", Z=pl.Series(z), N=people), folder / GWAS)


def _snp_table(batch: SnpBatch, region: EvolvedRegion, number: int) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "CHR": batch.chromosome,
            "SNP": batch.names,
            "BP": batch.bp,
            "A1": batch.a1,
            "A2": batch.a2,
            "RUN": number + 1,
            "FREQ": region.frequency,
            "EFFECT": region.effects,
        }
    )


def _trait(genetic: Floats, h2: float, rng: np.random.Generator) -> Floats:
    """The noise is made uncorrelated with the genetic values in this cohort."""
    genetic = (genetic - genetic.mean()) / genetic.std()
    noise = rng.standard_normal(len(genetic))
    noise -= noise.mean() + genetic * np.mean(genetic * noise)
    return h2**0.5 * genetic + (1 - h2) ** 0.5 * noise / noise.std()


def _z_scores(bed: Path, n_snps: int, trait: Floats) -> Floats:
    """z = x'y / sqrt(N), with x and y standardised."""
    people = len(trait)
    z, step = np.empty(n_snps), max(1, BATCH_CALLS // people)
    with PgenReader(bytes(bed), raw_sample_ct=people) as reader:
        for first in range(0, n_snps, step):
            calls = np.empty((min(step, n_snps - first), people), np.int8)
            reader.read_range(first, first + len(calls), calls)
            z[first : first + step] = calls @ trait / calls.std(axis=1) / people**0.5
    return z
