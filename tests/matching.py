"""A whole trait against a frame of SNPs, by the two routes that fits take."""

from types import SimpleNamespace

from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.match import link, match_batches


def match(trait, snps, signed=False):
    panel = Lookup(snps)
    if not signed:
        return match_batches([trait.table], panel, trait.source, trait.losses)
    links = link(trait, panel, "resolve")
    z, n = links.by_snp(panel)
    return SimpleNamespace(z=z, n=n, losses=trait.losses | links.losses, notes=links.notes)
