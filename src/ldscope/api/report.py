"""`report`: one page for results that are already made."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from ldscope.api.arguments import listed
from ldscope.api.meta import Fitted, by_folder_name, load_all
from ldscope.api.verb import verb
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.outputs import whole
from ldscope.report.page import render_page
from ldscope.report.parts import is_pooled, of_traits
from ldscope.results.result import PAGE, PAGE_MARK, RECORD, FitResult, add_page

_SUFFIXES = (".html", ".htm")
_MOST_RESULTS = 200


@dataclass(frozen=True)
class Report:
    """A page, and the file that has it, if one was asked for."""

    html: str = field(repr=False)
    path: Path | None

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 40em; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


@verb
def report(
    results: Fitted | Iterable[Fitted],
    *,
    out: PathLike | None = None,
    traits: str | Iterable[str] | None = None,
) -> Report:
    """Make one self-contained HTML page of one result or several. docs/report.md describes it.

    Args:
        results: Results of any fit or of `meta`, or their folders.
        out: An .html file, or a folder to hold report.html. Only an earlier report is replaced.
        traits: Show only these traits, and of `rg` their pairs. Pooled results stay whole.
    """
    given = listed(results)
    if len(given) > _MOST_RESULTS:
        raise InputError(
            f"A report holds at most {_MOST_RESULTS} results, and {len(given):,} were given. Make "
            "several, or fit the traits in one command."
        )
    path = None if out is None else _page_path(out)
    loaded = by_folder_name(load_all(given))
    chosen = listed(traits)
    beside = path is not None and _is_results_own(path, [] if chosen else list(loaded.values()))
    html = render_page(_narrowed(loaded, chosen) if chosen else loaded)
    if path is not None and beside:
        add_page(path.parent, html, next(iter(loaded.values())).record)
    elif path is not None:
        with whole(path) as draft:
            draft.write_text(html, encoding="utf-8")
    return Report(html, path)


def _page_path(out: PathLike) -> Path:
    path = user_path(out)
    if path.is_dir() or os.fspath(out).endswith(os.sep) or not path.suffix[1:].isalpha():
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give --out a folder, or a name ending in .html.")
        path /= PAGE
    elif path.suffix.lower() not in _SUFFIXES:
        raise InputError(
            f"A report is HTML, and --out is {path}. End it in .html, or in / for a folder."
        )
    if path.exists() and not _is_report(path):
        raise InputError(
            f"{path} is not a report from ldscope. Give --out another name, or move it."
        )
    return path


def _is_report(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return PAGE_MARK.encode() in file.read(1024)


def _is_results_own(path: Path, shown: list[FitResult]) -> bool:
    """Whether `path` is the report of a saved result, which must then be all that is `shown`."""
    if path.name.lower() != PAGE or not (path.parent / RECORD).is_file():
        return False
    try:
        saved = FitResult.read(path.parent).record
    except InputError:  # another program's file of that name
        return False
    if [json.loads(json.dumps(result.record)) for result in shown] != [saved]:
        raise InputError(
            f"{path} is the place for the report of the whole result in that folder, and of no "
            f"other. Give --out another name, such as {path.with_name('chosen.html')}."
        )
    return True


def _narrowed(results: dict[str, FitResult], traits: list[str]) -> dict[str, FitResult]:
    """Less the results that have none of these traits."""
    known = dict.fromkeys(
        t for r in results.values() if not is_pooled(r) for t in r.record["traits"]
    )
    if unknown := [trait for trait in traits if trait not in known]:
        choices = f"Choose from: {some(known, 30)}." if known else "Pooled results have none."
        raise InputError(f"No result has the trait {some(map(repr, unknown))}. {choices}")
    return {
        name: result if is_pooled(result) else of_traits(result, traits)
        for name, result in results.items()
        if is_pooled(result) or not result.record["traits"].keys().isdisjoint(traits)
    }
