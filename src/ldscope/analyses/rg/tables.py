"""The tables of `rg`: a row a pair of traits, and matrices over the traits."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ldscope.analyses.rg.pair import PairFit
from ldscope.arrays import Floats
from ldscope.engine.estimators.least_squares import ReweightedEstimate
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.tails import p_of

Pairs = Mapping[tuple[str, str], PairFit]
Scales = Mapping[str, float]  # each trait's factor to the liability scale, or 1


def covariance_scale(names: tuple[str, str], scales: Scales) -> float:
    return math.sqrt(scales[names[0]] * scales[names[1]])


def pair_table(asked: Sequence[tuple[str, str]], pairs: Pairs, scales: Scales) -> pl.DataFrame:
    """A row for each pair that was asked for. One that failed has only its diagnosis."""
    rows = [
        {"trait1": names[0], "trait2": names[1]}
        | (_pair_row(pairs[names], scales) if names in pairs else {"diagnosis": "failed"})
        for names in asked
    ]
    table = pl.DataFrame(rows, infer_schema_length=None)
    logs = np.array([pairs[names].rg_log10p if names in pairs else np.nan for names in asked])
    p_values = {"rg_p": p_of(logs), "rg_log10p": np.where(np.isinf(logs), np.nan, logs)}
    return table.with_columns(pl.Series(n, v, nan_to_null=True) for n, v in p_values.items())


def _pair_row(pair: PairFit, scales: Scales) -> dict[str, Any]:
    row = pair.counts | {"rg": pair.rg, "rg_se": pair.rg_se, "rg_z": pair.rg_z}
    scale = covariance_scale((pair.trait1, pair.trait2), scales)
    row |= _estimates(pair.gencov, "gencov", "", scale)
    for i, (name, fit) in enumerate([(pair.trait1, pair.h2_1), (pair.trait2, pair.h2_2)], 1):
        ratio, ratio_se = fit.attenuation_ratio or (None, None)
        row |= _estimates(fit, "h2", f"_{i}", scales[name])
        row |= {f"mean_chi2_{i}": fit.mean_product, f"lambda_gc_{i}": pair.lambda_gc[i - 1]}
        row |= {f"ratio_{i}": ratio, f"ratio_{i}_se": ratio_se}
    codes = ",".join(said.code for said in pair.notices)
    return row | {"mean_z1z2": pair.gencov.mean_product, "diagnosis": codes or None}


def _estimates(fit: ReweightedEstimate, name: str, suffix: str, scale: float) -> dict[str, Any]:
    return {
        f"{name}{suffix}": fit.total * scale,
        f"{name}{suffix}_se": fit.total_se * scale,
        f"intercept{suffix}": fit.intercept,
        f"intercept{suffix}_se": fit.intercept_se,
    }


def delete_values(pairs: Pairs) -> pl.DataFrame:
    """Each pair's replicates on the observed scale, where block 0 is the estimate."""
    lengths = [len(pair.rgs) for pair in pairs.values()]
    names = pl.DataFrame(list(pairs), {"trait1": pl.String, "trait2": pl.String}, orient="row")
    parts = [
        [p.rgs, p.gencov.totals, p.gencov.intercepts, p.h2_1.totals, p.h2_2.totals]
        for p in pairs.values()
    ]
    values = np.hstack([np.empty((5, 0)), *parts])
    return names[np.repeat(np.arange(len(lengths)), lengths)].with_columns(
        pl.Series("block", np.concatenate([np.arange(count) for count in (0, *lengths)])),
        *map(pl.Series, ("rg", "gencov", "intercept", "h2_1", "h2_2"), values),
    )


def rg_matrix(pairs: Pairs, traits: Sequence[str]) -> pl.DataFrame:
    place = {name: i for i, name in enumerate(traits)}
    values = np.where(np.eye(len(place)), 1, np.nan)
    for (first, second), pair in pairs.items():
        values[place[first], place[second]] = values[place[second], place[first]] = (
            np.nan if pair.rg is None else pair.rg
        )
    return _matrix(values, traits)


def genomic_sem(
    pairs: Pairs, traits: Mapping[str, ReweightedEstimate], scales: Scales, m: float
) -> dict[str, pl.DataFrame]:
    """S, V, I, N and m. V and N follow the lower triangle of S, column by column.

    S has each of the `traits`' own h2 on its diagonal, and V comes from the further blocks.
    """
    names = list(traits)
    columns, rows = np.triu_indices(len(names))
    replicates = np.full((len(traits[names[0]].further_totals), len(rows)), np.nan)
    intercepts, sizes = np.full((2, len(rows)), np.nan)
    for k, (i, j) in enumerate(zip(columns, rows, strict=True)):
        pair = pairs.get((names[i], names[j])) or pairs.get((names[j], names[i]))
        if fit := traits[names[i]] if i == j else pair and pair.gencov:
            scale = covariance_scale((names[i], names[j]), scales)
            replicates[:, k] = fit.further_totals * scale
            intercepts[k], sizes[k] = fit.intercept, fit.mean_n

    def square(triangle: Floats) -> pl.DataFrame:
        values = np.empty((len(names), len(names)))
        values[rows, columns] = values[columns, rows] = triangle
        return _matrix(values, names)

    entries = [f"{j + 1}_{i + 1}" for i, j in zip(columns, rows, strict=True)]
    labels = {"trait1": [names[i] for i in columns], "trait2": [names[j] for j in rows]}
    return {
        "sem_S": square(replicates[0]),
        "sem_V": _matrix(Jackknife.equal(replicates).covariance(replicates), entries),
        "sem_I": square(intercepts),
        "sem_N": pl.DataFrame({"entry": entries, **labels, "N": sizes}).with_columns(m=m),
    }


def _matrix(values: Floats, names: Sequence[str]) -> pl.DataFrame:
    columns = [pl.Series(n, v, nan_to_null=True) for n, v in zip(names, values, strict=True)]
    corner = "name"
    while corner in names:
        corner += "_"
    return pl.DataFrame([pl.Series(corner, names), *columns])
