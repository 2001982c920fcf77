"""Fits as tables: a row a pair, a row a trait, and matrices over the traits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.analyses.rg.pair import Heritability, PairFit
from ldscope.analyses.rg.regress import Fit, covariance

_PAIR_ESTIMATES = ("gencov", "intercept", "h2_1", "intercept_1", "h2_2", "intercept_2")
_PAIR_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("trait1", "trait2"), pl.String),
    **dict.fromkeys(("rg", "rg_se", "rg_z", "rg_p"), pl.Float64),
    **{name + suffix: pl.Float64 for name in _PAIR_ESTIMATES for suffix in ("", "_se")},
    **dict.fromkeys(("n_snps", "n_shared", "n_mismatched", "n_valid"), pl.Int64),
    **{
        f"{name}_{trait}{suffix}": pl.Float64
        for trait in (1, 2)
        for name, suffix in (("mean_chi2", ""), ("lambda_gc", ""), ("ratio", ""), ("ratio", "_se"))
    },
    "mean_z1z2": pl.Float64,
    "diagnosis": pl.String,
}


@dataclass(frozen=True)
class TraitFit:
    """A trait by itself, on all its SNPs that have a sign."""

    n_snps: int
    h2: Heritability
    liability: float | None  # the factor from the observed scale, given prevalences

    @property
    def scale(self) -> float:
        return self.liability or 1.0


Traits = Mapping[str, TraitFit]
Pairs = Mapping[tuple[str, str], PairFit]


def covariance_scale(names: tuple[str, str], traits: Traits) -> float:
    return math.sqrt(traits[names[0]].scale * traits[names[1]].scale)


def pair_table(
    diagnoses: Mapping[tuple[str, str], str | None], pairs: Pairs, traits: Traits
) -> pl.DataFrame:
    """A row for each pair that was asked for. One that failed has only its diagnosis."""
    rows = [
        {"trait1": names[0], "trait2": names[1], "diagnosis": diagnosis}
        | (_pair_row(pairs[names], traits) if names in pairs else {})
        for names, diagnosis in diagnoses.items()
    ]
    return pl.DataFrame(rows, _PAIR_SCHEMA)


def _pair_row(pair: PairFit, traits: Traits) -> dict[str, Any]:
    scales = traits[pair.trait1].scale, traits[pair.trait2].scale
    return {
        **{name: getattr(pair, name) for name in ("rg", "rg_se", "rg_z", "rg_p")},
        **{name: getattr(pair, name) for name in ("n_snps", "n_shared", "n_mismatched", "n_valid")},
        **_estimates(
            pair.gencov, "gencov", "", covariance_scale((pair.trait1, pair.trait2), traits)
        ),
        **_heritability(pair.h2_1, "_1", scales[0]),
        **_heritability(pair.h2_2, "_2", scales[1]),
        "mean_z1z2": pair.gencov.mean_product,
    }


def summary_table(traits: Traits) -> pl.DataFrame:
    rows = [
        {"trait": name, "n_snps": fit.n_snps}
        | _heritability(fit.h2, "", fit.scale)
        | {"scale": "liability" if fit.liability else "observed"}
        for name, fit in traits.items()
    ]
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.cast({pl.Null: pl.Float64})


def _estimates(fit: Fit, name: str, suffix: str, scale: float) -> dict[str, float | None]:
    return {
        f"{name}{suffix}": fit.total * scale,
        f"{name}{suffix}_se": fit.total_se * scale,
        f"intercept{suffix}": fit.intercept,
        f"intercept{suffix}_se": fit.intercept_se,
    }


def _heritability(fit: Heritability, suffix: str, scale: float) -> dict[str, float | None]:
    return _estimates(fit, "h2", suffix, scale) | {
        f"mean_chi2{suffix}": fit.mean_product,
        f"lambda_gc{suffix}": fit.lambda_gc,
        f"ratio{suffix}": fit.ratio,
        f"ratio{suffix}_se": fit.ratio_se,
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


def rg_matrix(pairs: Pairs, traits: Traits) -> pl.DataFrame:
    place = {name: i for i, name in enumerate(traits)}
    values = np.where(np.eye(len(place)), 1, np.nan)
    for (first, second), pair in pairs.items():
        values[place[first], place[second]] = values[place[second], place[first]] = (
            np.nan if pair.rg is None else pair.rg
        )
    return _matrix(values, list(traits))


def genomic_sem(pairs: Pairs, traits: Traits, m: float) -> dict[str, pl.DataFrame]:
    """S, V, I, N and m. V and N follow the lower triangle of S, column by column.

    S has each trait's own h2 on its diagonal, and V comes from the blocks that all fits share.
    """
    names = list(traits)
    columns, rows = np.triu_indices(len(names))
    replicates = np.full((len(traits[names[0]].h2.shared_totals), len(rows)), np.nan)
    intercepts, sizes = np.full((2, len(rows)), np.nan)
    for k, (i, j) in enumerate(zip(columns, rows, strict=True)):
        pair = pairs.get((names[i], names[j])) or pairs.get((names[j], names[i]))
        if fit := traits[names[i]].h2 if i == j else pair and pair.gencov:
            scale = covariance_scale((names[i], names[j]), traits)
            replicates[:, k] = fit.shared_totals * scale
            intercepts[k], sizes[k] = fit.intercept, fit.mean_n

    def square(triangle: NDArray[np.float64]) -> pl.DataFrame:
        values = np.empty((len(names), len(names)))
        values[rows, columns] = values[columns, rows] = triangle
        return _matrix(values, names)

    entries = [f"{j + 1}_{i + 1}" for i, j in zip(columns, rows, strict=True)]
    labels = {"trait1": [names[i] for i in columns], "trait2": [names[j] for j in rows]}
    return {
        "sem_S": square(replicates[0]),
        "sem_V": _matrix(covariance(replicates), entries),
        "sem_I": square(intercepts),
        "sem_N": pl.DataFrame({"entry": entries, **labels, "N": sizes}).with_columns(m=m),
    }


def _matrix(values: NDArray[np.float64], names: Sequence[str]) -> pl.DataFrame:
    columns = [pl.Series(n, v, nan_to_null=True) for n, v in zip(names, values, strict=True)]
    corner = "name"
    while corner in names:
        corner += "_"
    return pl.DataFrame([pl.Series(corner, names), *columns])
