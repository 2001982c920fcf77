"""The sizes of a store's pair terms, and the correlations between its scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.store.manifest import DISTANCE_EDGES
from ldscope.store.reader import Store

DISTANCE_COLUMNS = tuple(f"pairs_from_{edge}" for edge in DISTANCE_EDGES)
_ROWS_AT_ONCE = 16_384


def pair_sizes(store: Store, classes: Mapping[str, Sequence[int]]) -> pl.DataFrame:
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


def score_correlations(store: Store) -> NDArray[np.float64]:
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
