"""What a store holds, as tables and as text."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ldscope import progress
from ldscope.errors import some
from ldscope.store.manifest import ALL, COMMON, FORMAT_VERSION, Manifest
from ldscope.store.reader import Store
from ldscope.store.structure import is_mixed


@dataclass(frozen=True)
class StoreSummary:
    store: Store
    terms: pl.DataFrame  # score, size (SNPs or ordered pairs), size_common, mean, min, max

    def __str__(self) -> str:
        width = max(len(name) for name in self.terms["score"])
        lines = [
            overview(self.store),
            "",
            f"{'score':{width}} {'size':>14} {'mean':>10} {'max':>10}",
        ]
        for name, size, _, mean, _, largest in self.terms.iter_rows():
            count = "" if size is None else f"{size:,.0f}"
            lines.append(f"{name:{width}} {count:>14} {mean:>10.4g} {largest:>10.4g}")
        return "\n".join(lines)


def overview(store: Store) -> str:
    manifest, grid = store.manifest, store.manifest.alpha_grid
    chromosomes = dict.fromkeys(shard.chromosome for shard in manifest.shards)
    people = f"{manifest.n_samples:,} people, " if manifest.n_samples else ""
    facts = {
        "Store": f"{store.path} (format {FORMAT_VERSION}, ldscope {manifest.ldscope_version})",
        "Panel": people + f"{manifest.n_snps:,} SNPs" if manifest.has_annotations else "",
        "Covariates": str(manifest.n_covariates or ""),
        "Structure": _structure(manifest),
        "Imported from": manifest.source or "",
        "Left out": "; ".join(f"{n:,} {reason}" for reason, n in manifest.snps_removed.items()),
        "Chromosomes": some(chromosomes, limit=25),
        "Scored": f"{manifest.n_scored:,} SNPs in {len(manifest.shards):,} shard(s)",
        "Window": f"{manifest.window} on each side" if manifest.window else "not known",
        "Convention": manifest.convention,
        "Alpha": "" if manifest.alpha == -1 else f"{manifest.alpha:g}",
        "Other alphas": f"any from {grid.low:g} to {grid.high:g}" if grid else "",
        "Derived allele": manifest.derived or "not known",
        "Terms": f"{len(manifest.snp_terms)} single-SNP, {len(manifest.pair_terms)} pair, "
        f"{len(manifest.interaction_columns)} interaction",
        "Estimators": _estimators(manifest),
    }
    notes = manifest.notes + manifest.notes_on_totals
    lines = [*facts.items(), *(("Note", note) for note in notes)]
    return "\n".join(f"{label:15} {fact}" for label, fact in lines if fact)


def _structure(manifest: Manifest) -> str:
    if manifest.structure is None:
        return ""
    verdict = "too much: see --covariates" if is_mixed(manifest.structure) else "little"
    return f"{manifest.structure:.2%} of variance on one axis of ancestry ({verdict})"


def _estimators(manifest: Manifest) -> str:
    if not manifest.pair_terms:
        return ""
    return "chi2 and products" if manifest.product_chunk else "chi2"


def summarise(store: Store) -> StoreSummary:
    """Read every score, which also shows that the files can be read."""
    manifest, sums, names = store.manifest, store.sums, store.manifest.score_columns
    total, low, high = (
        np.zeros(len(names)),
        np.full(len(names), np.inf),
        np.full(len(names), -np.inf),
    )
    for shard in progress.track(manifest.shards, "Reading scores", "shards"):
        for i, column in enumerate(store.scores(shard, names)):
            values = column.to_numpy()
            total[i] += values.sum(dtype=np.float64)
            low[i], high[i] = values.min(initial=low[i]), values.max(initial=high[i])
    no_size = [None] * len(manifest.interaction_columns)
    size, common = (
        [*sums.sizes[s, int(not manifest.has_base) :], *sums.pair_counts[s, 0], *no_size]
        for s in (ALL, COMMON)
    )
    table = {"score": names, "size": size, "size_common": common, "mean": total / manifest.n_scored}
    return StoreSummary(store, pl.DataFrame(table | {"min": low, "max": high}).fill_nan(None))
