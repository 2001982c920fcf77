"""Choose traits that are nearly uncorrelated, as pooling assumes."""

from collections.abc import Mapping
from itertools import combinations

import polars as pl

from ldscope.errors import InputError, some


def dependent_traits(
    strength: Mapping[str, float], rg: pl.DataFrame, limit: float
) -> dict[str, str]:
    """The traits to leave out so that rg^2 < `limit` for all pairs of the rest, each with why.

    Traits are taken in order of `strength`, and one stays if it passes against all that stayed
    before it. A blank rg does not pass.
    """
    rows = rg.select("trait1", "trait2", "rg").iter_rows()
    known = {frozenset(pair): value for *pair, value in rows}
    if missing := [pair for pair in combinations(strength, 2) if frozenset(pair) not in known]:
        raise InputError(
            f"The --rg result has no row for {some(' with '.join(pair) for pair in missing)}. "
            "Run `ldscope rg` on all the traits, under the same names and without --against."
        )
    kept: list[str] = []
    reasons = {}
    for trait in sorted(strength, key=lambda name: (-strength[name], name)):
        for other in kept:
            value = known[frozenset((trait, other))]
            if value is None or not value**2 < limit:
                reasons[trait] = (
                    f"rg with {other} is {'blank' if value is None else f'{value:.2f}'}"
                )
                break
        else:
            kept.append(trait)
    return reasons
