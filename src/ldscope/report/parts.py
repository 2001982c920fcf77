"""The parts of a result that its reading, figures and tables all pick out."""

from collections.abc import Collection

import polars as pl

from ldscope.analyses.interactions.inference import AVERAGE
from ldscope.analyses.meta.traits import pair_terms
from ldscope.results.cells import by_p, has_values
from ldscope.results.result import FitResult
from ldscope.thresholds import LEVEL

_TRAIT_COLUMNS = ("trait", "trait1", "trait2")


def is_original(result: FitResult) -> bool:
    """Whether the fit kept the reference programs' rules, as all fits of format 1 did."""
    convention = result.record["scores"]["convention"]
    return result.record["options"].get("original", True) or convention != "standard"


def is_pooled(result: FitResult) -> bool:
    return result.record["analysis"] == "meta"


def is_batch(result: FitResult) -> bool:
    """Whether its tables hold several traits."""
    return len(result.record["traits"]) > 1 and not is_pooled(result)


def is_external(result: FitResult) -> bool:
    """Whether any trait's LD is."""
    return any(trait.get("ld") == "external" for trait in result.record["traits"].values())


def is_one_sided(table: pl.DataFrame) -> bool:
    """Whether a table of windows has one-sided tests, whose intervals have no upper end."""
    names = [name for name in ("theta_high", "tagged_high") if name in table]
    return any(table[name].is_infinite().any() for name in names)


def trait_columns(table: pl.DataFrame) -> list[str]:
    return [name for name in _TRAIT_COLUMNS if name in table]


def of_traits(result: FitResult, traits: Collection[str]) -> FitResult:
    """A fit with only these traits, or their pairs, less its matrices and delete values."""
    record, chosen = result.record, set(traits)
    pairs = [p for p in record.get("pairs", ()) if chosen & {p["trait1"], p["trait2"]}]
    kept = chosen.union(*((pair["trait1"], pair["trait2"]) for pair in pairs))
    of_pairs = pl.col("trait1").is_in(list(chosen)) | pl.col("trait2").is_in(list(chosen))
    tables = {
        name: table.filter(of_pairs if "trait1" in table else pl.col("trait").is_in(list(kept)))
        for name, table in result.tables.items()
        if not is_matrix(name)
    }
    narrowed = {
        "traits": {name: of_it for name, of_it in record["traits"].items() if name in kept},
        "pairs": pairs,
        "chosen_from": len(record["traits"]),
    }
    return FitResult(tables, result.delete_values.clear(), record | narrowed)


def is_matrix(table: str) -> bool:
    return table == "rg_matrix" or table.startswith("sem_")


def tested(table: pl.DataFrame, p: str) -> pl.DataFrame:
    """The rows that have a P value, from the smallest, and whether each `passes` Bonferroni."""
    rows = by_p(table.drop_nulls(p), p)
    return rows.with_columns(passes=bonferroni(rows[p])[0])


def bonferroni(p: pl.Series) -> tuple[pl.Expr, str]:
    """Which of a column's tests pass, and the rule in words."""
    tests = max(p.count(), 1)
    return pl.col(p.name) < LEVEL / tests, f"P < {LEVEL}" + (f"/{tests:,}" if tests > 1 else "")


def overall_windows(table: pl.DataFrame) -> pl.DataFrame:
    """Each trait's average over the windows, or its only window."""
    average = table.filter(window=AVERAGE)
    return average if len(average) else table


def described(result: FitResult, table: str) -> list[dict]:
    """What the record says of each of `snp_terms` or `pair_terms`."""
    return result.record.get("terms", {}).get(table, [])


def has_proximity(result: FitResult) -> bool:
    """Whether xi* has a baseline, without which it equals xi."""
    return bool(_proximity_terms(result))


def _proximity_terms(result: FitResult) -> list[str]:
    return [term.name for term in pair_terms(result) if term.proximity]


def pair_table(result: FitResult) -> pl.DataFrame:
    """`pair_terms`, with xi* blank where it is 0 by definition, so that it counts as no test."""
    excess = pl.selectors.starts_with("xi_excess")
    other = ~pl.col("term").is_in(_proximity_terms(result))
    return result.pair_terms.with_columns(pl.when(other).then(excess).name.keep())


def continuous_terms(result: FitResult) -> pl.DataFrame:
    """Their rows of `snp_terms`, where the result has tau*. Its test is that of tau."""
    table = result.tables.get("snp_terms", pl.DataFrame())
    if not has_values(table, "tau_star"):
        return pl.DataFrame()
    terms = [term["name"] for term in described(result, "snp_terms") if not term["binary"]]
    rows = table.filter(pl.col("term").is_in(terms)).drop_nulls("tau_star")
    if "tau_star_p" in rows:
        return rows
    return rows.rename({"tau_p": "tau_star_p", "tau_log10p": "tau_star_log10p"}, strict=False)
