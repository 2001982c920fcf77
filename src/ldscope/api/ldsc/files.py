"""The files that ldsc's scripts write, and the contents of `make_annot.py`'s."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from io import BytesIO

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xopen import xopen

from ldscope.drafts import turn
from ldscope.formats.files import user_path
from ldscope.formats.genes import read_gene_model
from ldscope.formats.outputs import whole
from ldscope.formats.plink_text import read_variants
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.model.regions import GeneSet, IntervalFile, Regions, snp_ranges
from ldscope.thresholds import MOST_UNMATCHED

_ROWS_AT_ONCE = 100_000


def write_files(contents: Mapping[str, str | pl.DataFrame]) -> None:
    """Write all the files or none. A table is tab-separated, with floats to three decimals."""
    with ExitStack() as renaming, ExitStack() as stack:
        for name, content in contents.items():
            draft = stack.enter_context(whole(name))
            with xopen(draft, "wb", compresslevel=1, threads=0) as file:
                for chunk in [content.encode()] if isinstance(content, str) else _text(content):
                    file.write(chunk)
        for folder in sorted({user_path(name).resolve().parent for name in contents}):
            renaming.enter_context(turn(folder))  # so that two runs' files cannot mix


def _text(table: pl.DataFrame) -> Iterable[bytes]:
    for number, rows in enumerate(table.iter_slices(_ROWS_AT_ONCE)):
        text = BytesIO()  # given the file, Polars would write past the compressor
        rows.write_csv(text, separator="\t", include_header=not number, float_precision=3)
        yield text.getvalue()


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
