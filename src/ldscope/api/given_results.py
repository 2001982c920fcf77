"""Results as arguments: in memory, or in their folders."""

import os
from collections.abc import Iterable
from pathlib import Path

from ldscope.api.arguments import listed
from ldscope.errors import InputError, spelled_out
from ldscope.formats.files import PathLike
from ldscope.results.result import FitResult

Fitted = FitResult | PathLike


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
