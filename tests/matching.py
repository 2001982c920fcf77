"""A whole trait against a frame of SNPs, by the two routes that fits take."""

from types import SimpleNamespace

import polars as pl

from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.match import link, match_batches


def match(trait, snps, signed=False):
    panel = Lookup(snps)
    if not signed:
        return match_batches([trait.table], panel, trait.source, trait.losses)
    links = link(trait, panel, "resolve")
    z, n = links.by_snp(panel)
    return SimpleNamespace(z=z, n=n, losses=trait.losses | links.losses, notes=links.notes)


def with_raising_alleles(trait):
    """Positive z-scores are sound only if A1 is either allele about as often."""
    odd = pl.int_range(pl.len()) % 2 == 1
    swap = {"A1": "A2", "A2": "A1"}
    return trait.with_columns(**{a: pl.when(odd).then(b).otherwise(a) for a, b in swap.items()})
