"""A whole trait, read and then matched to a frame of SNPs as a fit does."""

from dataclasses import replace

import numpy as np
import polars as pl

from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.match import match_batches
from ldscope.sumstats.reader import Filters, Reader
from ldscope.sumstats.sizes import SizeOptions


def read_trait(source, *, n=None, columns=None, filters=None):
    """A reader that has reached its end, with its rows as `table`."""
    reader = Reader(source, SizeOptions(n), columns or {}, filters or Filters())
    reader.table = pl.concat(list(reader))
    return reader


def match(trait, snps, signed=False):
    """With `signed`, Z is NaN wherever its sign is not known."""
    matched = match_batches([trait.table], Lookup(snps), trait, signs=signed)
    if not signed:
        return matched
    return replace(matched, z=np.where(matched.signs.known, matched.z, np.nan))


def with_raising_alleles(trait):
    """Positive z-scores are sound only if A1 is either allele about as often."""
    odd = pl.int_range(pl.len()) % 2 == 1
    swap = {"A1": "A2", "A2": "A1"}
    return trait.with_columns(**{a: pl.when(odd).then(b).otherwise(a) for a, b in swap.items()})
