"""What `make_annot.py` computes: which SNPs of a .bim lie in intervals, or near genes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.formats.genes import read_gene_model
from ldscope.formats.plink_text import read_variants
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.model.regions import GeneSet, IntervalFile, Regions, snp_ranges
from ldscope.thresholds import MOST_UNMATCHED


def count_in_intervals(bim: str, bed: str) -> NDArray[np.int64]:
    """For each row of the .bim, the number of intervals with start < BP <= end."""
    return _count(bim, IntervalFile(bed), 0)


def count_near_genes(bim: str, genes: str, coordinates: str, window: int) -> NDArray[np.int64]:
    """For each row of the .bim, the number of listed genes within `window` base pairs."""
    # A genome-wide list is sound beside the coordinates of one chromosome.
    is_partial = read_gene_model(coordinates)["CHR"].n_unique() == 1
    return _count(bim, GeneSet(genes, coordinates, 1 if is_partial else MOST_UNMATCHED), window)


def _count(bim: str, regions: Regions, margin: int) -> NDArray[np.int64]:
    variants = read_variants(bim).with_row_index("listed_row")
    tables = variants.sort("BP").partition_by("CHR")
    chromosomes = (
        Chromosome(t["CHR"][0], t.lazy(), t.lazy().select(pl.col("SNP")), len(t), len(t))
        for t in tables
    )
    genome, counts = Genome(tuple(chromosomes), {}, len(variants)), np.zeros(len(variants), int)
    for table, position, found in zip(tables, genome.positions, regions.read(genome), strict=True):
        begin, end = (
            np.bincount(limit, minlength=len(table) + 1)
            for limit in snp_ranges(found, position, margin)
        )
        counts[table["listed_row"].to_numpy()] = np.cumsum(begin - end)[:-1]
    return counts
