"""`meta`, and the loading of the results that it, `report` and `figures` are given."""

import os
from collections.abc import Iterable
from pathlib import Path

from ldscope.analyses.meta.analysis import MAX_RG2, meta_analyse
from ldscope.api.arguments import listed
from ldscope.api.result import Result, delivered
from ldscope.api.verb import verb
from ldscope.errors import InputError, spelled_out
from ldscope.formats.files import PathLike, user_path
from ldscope.results.result import FitResult, check_place

Fitted = FitResult | PathLike


@verb
def meta(
    results: Fitted | Iterable[Fitted],
    *,
    out: PathLike | None = None,
    report: bool = True,
    rg: Fitted | None = None,
    max_rg2: float | None = None,
) -> Result:
    """Pool traits by random-effects meta-analysis. docs/methods/meta.md describes the tables.

    Args:
        results: Results of `h2`, `pairs`, `interactions` or `fit` with one model, or their folders.
        out: A folder for the pooled tables.
        report: Whether `out` also gets report.html.
        rg: A result of `rg` for the same traits, by which to choose independent ones.
        max_rg2: With `rg`, all pooled pairs of traits have rg^2 below this. 0.1 by default.
    """
    if max_rg2 is not None and rg is None:
        raise InputError("--max-rg2 needs the traits' correlations. Give --rg a result of `rg`.")
    if max_rg2 is not None and not max_rg2 > 0:
        raise InputError(f"--max-rg2 is {max_rg2:g}. Give a number above 0, such as {MAX_RG2}.")
    if out is not None:
        check_place(user_path(out), "meta", (), report)
    correlations = None if rg is None else load_one(rg).tables.get("rg")
    if rg is not None and correlations is None:
        raise InputError("--rg is not a result of `ldscope rg`. Give the folder that it wrote.")
    pooled = Result._of(meta_analyse(load_all(results), correlations, max_rg2 or MAX_RG2))
    delivered(pooled, out, report)
    return pooled


def load_one(result: Fitted) -> FitResult:
    return result if isinstance(result, FitResult) else FitResult.read(result)


def load_all(results: Fitted | Iterable[Fitted]) -> dict[str, FitResult]:
    """Each result under a name for messages."""
    if not (given := listed(results)):
        raise InputError("No results were given. Give the folders that the fits wrote.")
    loaded: dict[str, FitResult] = {}
    for number, result in enumerate(given, 1):
        name = f"result {number}" if isinstance(result, FitResult) else os.fspath(result)
        if (name := spelled_out(name)) in loaded:
            raise InputError(f"{name} is given twice. Give each result once.")
        loaded[name] = load_one(result)
    return loaded


def by_folder_name(results: dict[str, FitResult]) -> dict[str, FitResult]:
    """Under their folders' own names, if those tell them apart."""
    named = {spelled_out(Path(source).resolve().name): fit for source, fit in results.items()}
    return named if len(named) == len(results) else results
