"""A pair analysis in the LDSPEC program's layout, with its jackknife-corrected estimates."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.regression.tails import log10_p, p_of
from ldscope.results.result import FitResult
from ldscope.thresholds import LEAST_OUTSIDE

# The program's name for a quantity: ours, and the one that its P value tests against 0.
_TAU = {
    "tau": ("tau", "tau"),
    "h2": ("h2", "h2"),
    "scv": ("scv", "scv"),
    "h2_enrich": ("enrichment", "enrichment_contrast"),
    "scv_enrich": ("scv_enrichment", "scv_enrichment_contrast"),
    "h2_shrink": ("shrinkage", "shrinkage_contrast"),
}
_OMEGA = {
    "omega": ("omega", "omega"),
    "cov": ("cov", "cov"),
    "cor": ("xi", "cov"),
    "ecov": ("cov_excess", "cov_excess"),
    "ecor": ("xi_excess", "cov_excess"),
}
_LONGEST_STEM = 200  # bytes


def table_names(traits: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each trait's two file names, less `.tsv`: inside the folder, and distinct in any letter case.

    A trait whose name needs no change keeps it, so no file bears one trait's name for another.

    >>> list(table_names(["../a b", "LDL", "ldl"]).values())
    [('_a_b.tau', '_a_b.omega'), ('LDL.tau', 'LDL.omega'), ('ldl_2.tau', 'ldl_2.omega')]
    """
    safe, stems = {trait: _file_stem(trait) for trait in traits}, dict[str, str]()
    taken, own = set(), {trait.casefold() for trait in safe if trait == safe[trait]}
    for trait in safe:
        stem, number = safe[trait], 1
        while stem.casefold() in taken or (stem != trait and stem.casefold() in own):
            number += 1
            stem = f"{safe[trait]}_{number}"
        taken.add(stem.casefold())
        stems[trait] = stem
    return {trait: (f"{stem}.tau", f"{stem}.omega") for trait, stem in stems.items()}


def _file_stem(trait: str) -> str:
    safe = re.sub(r"[^\w.+-]", "_", trait).lstrip(".-") or "trait"
    return safe.encode()[:_LONGEST_STEM].decode(errors="ignore")


def ldspec_tables(result: FitResult, names: dict[str, tuple[str, str]]) -> dict[str, pl.DataFrame]:
    """The two tables of each fitted trait, under their `table_names`."""
    tables = {}
    for trait, own in result.by_trait().items():
        tau, omega = names[trait]
        tables[tau], tables[omega] = _tau_table(own, trait), _omega_table(own, trait)
    return tables


def _tau_table(result: FitResult, trait: str) -> pl.DataFrame:
    terms = result.record["terms"]["snp_terms"]
    if "ld:base" not in result.record["fitted_scores"]:
        terms = terms[1:]
    binary = np.array([term["binary"] for term in terms])
    size, background = np.array([[t["size"], t["background_size"]] for t in terms], float).T
    columns = _estimates(result, trait, "snp_terms", terms, _TAU)
    for name, cells in columns.items():
        if "_enrich" in name:
            cells[background - size < LEAST_OUTSIDE * size] = np.nan
        elif name in ("h2_p", "scv_p"):
            cells[~binary] = 1  # as the program has it, beside a blank estimate
    lead = {
        "annot": [_name(term, "AN:") for term in terms],
        "type": np.where(binary, "binary", "non-binary"),
        "n_snp": size,
    }
    return pl.DataFrame(lead | columns, nan_to_null=True)


def _omega_table(result: FitResult, trait: str) -> pl.DataFrame:
    terms = result.record["terms"]["pair_terms"]
    lead = {
        "pannot": pl.Series([_name(term, "pAN:") for term in terms], dtype=pl.String),
        "n_pair": pl.Series([term["size"] for term in terms], dtype=pl.Float64).cast(pl.Int64),
    }
    columns = _estimates(result, trait, "pair_terms", terms, _OMEGA)
    return pl.DataFrame(lead | columns, nan_to_null=True)


def _name(term: dict[str, Any], prefix: str) -> str:
    name = term["alias"] or ("all" if (prefix, term["name"]) == ("AN:", "base") else term["name"])
    return prefix + name.removeprefix(prefix)


@np.errstate(divide="ignore", invalid="ignore")
def _estimates(
    result: FitResult,
    trait: str,
    table: str,
    terms: list[dict[str, Any]],
    quantities: dict[str, tuple[str, str]],
) -> dict[str, NDArray[np.float64]]:
    """Each quantity's value, error and P value. An error that our table lacks is blank here too."""
    jackknife, names = result.jackknife(trait), [term["name"] for term in terms]
    columns = {}
    for theirs, (ours, tested) in quantities.items():
        values, contrast = (result.replicates(trait, table, q, names) for q in (ours, tested))
        difference = jackknife.corrected(contrast)
        z = np.where(difference == 0, 0, difference / jackknife.se(contrast))
        columns[theirs] = jackknife.corrected(values)
        p = p_of(log10_p(z, jackknife.degrees))
        for suffix, cells in (("_se", jackknife.se(values)), ("_p", p)):
            blank = _blanks(result, trait, table, ours + suffix, names)
            columns[theirs + suffix] = np.where(blank, np.nan, cells)
    return columns


def _blanks(result: FitResult, trait: str, table: str, column: str, terms: list[str]) -> list[bool]:
    if not terms:
        return []
    cells = dict(result.tables[table].filter(trait=trait).select("term", column).iter_rows())
    return [cells[term] is None for term in terms]
