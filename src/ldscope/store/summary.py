"""What a store holds, as tables and as text."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import some
from ldscope.store.manifest import ALL, COMMON, DISTANCE_EDGES, Manifest, is_mixed
from ldscope.store.reader import ScoreStore

DISTANCE_COLUMNS = tuple(f"pairs_from_{edge}" for edge in DISTANCE_EDGES)
_ROWS_AT_ONCE = 16_384


def overview(store: ScoreStore) -> str:
    """The lines that say how a store was made."""
    manifest, grid = store.manifest, store.manifest.alpha_grid
    chromosomes = dict.fromkeys(shard.chromosome for shard in manifest.shards)
    individuals = f"{manifest.n_samples:,} individuals, " if manifest.n_samples else ""
    versions = f"format {store.format_version}, ldscope {manifest.ldscope_version}"
    facts = {
        "Store": f"{store.path} ({versions})",
        "Panel": individuals + f"{manifest.n_snps:,} SNPs" if manifest.has_annotations else "",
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


def score_ranges(store: ScoreStore) -> pl.DataFrame:
    """Each score's `size` in SNPs or ordered pairs, `size_common`, `mean`, `min` and `max`."""
    manifest, sums, names = store.manifest, store.sums, store.manifest.score_columns
    total = np.zeros(len(names))
    low, high = np.full(len(names), np.inf), np.full(len(names), -np.inf)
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
    return pl.DataFrame(table | {"min": low, "max": high}).fill_nan(None)


def pair_sizes(store: ScoreStore, classes: Mapping[str, Sequence[int]]) -> pl.DataFrame:
    """For named sets of pair terms: unordered pairs, mean bp apart, and pairs by distance.

    LDSPEC's files put a pair with r = 0 in the terms of both signs. The total counts it once.
    """
    sums = store.sums
    rows, sizes = [], sums.n_pairs(store.manifest.pair_terms)
    for name, terms in classes.items():
        members = list(terms)
        overlap = sums.pair_overlap[np.ix_(members, members)]
        ordered, twice = sizes[members].sum(), np.triu(overlap, 1).sum()
        mean = sums.pair_distance_sum[members].sum() / ordered if ordered else np.nan
        rows.append(
            [name, (ordered - twice) / 2, mean, *sums.pair_distances[members].sum(axis=0) / 2]
        )
    numbers = ["n_pairs", "mean_distance", *DISTANCE_COLUMNS]
    schema = {"name": pl.String} | dict.fromkeys(numbers, pl.Float64)
    table = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    return table.with_columns(pl.col("n_pairs", *DISTANCE_COLUMNS).round().cast(pl.Int64))


def score_correlations(store: ScoreStore) -> NDArray[np.float64]:
    """Pearson's r between `Manifest.score_columns` over the scored SNPs, a shard at a time.

    A score that is constant has NaN.
    """
    names = store.manifest.score_columns
    count, total, products = 0, np.zeros(len(names)), np.zeros((len(names), len(names)))
    origin = None  # sums are taken about the first SNP's scores, so that little cancels
    for shard in store.manifest.shards:
        for part in store.scores(shard, names).iter_slices(_ROWS_AT_ONCE):
            values = part.to_numpy().astype(np.float64)
            origin = values[0].copy() if origin is None else origin
            values -= origin
            count += len(values)
            total += values.sum(axis=0)
            products += values.T @ values
    with np.errstate(divide="ignore", invalid="ignore"):
        covariance = products - np.outer(total, total) / count
        spread = np.sqrt(covariance.diagonal())
        return np.clip(covariance / np.outer(spread, spread), -1, 1)
