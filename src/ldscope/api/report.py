"""`report` and `figures`: a page, or the papers' figures, for results that are already made."""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import polars as pl

from ldscope.analyses.meta.analysis import meta_analyse
from ldscope.analyses.meta.classes import pair_classes
from ldscope.api.arguments import listed
from ldscope.api.display import displayable
from ldscope.api.meta import Fitted, by_folder_name, load_all
from ldscope.api.verb import verb
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.outputs import whole
from ldscope.quotas import thread_count
from ldscope.report.gallery import Gallery, draw, image_formats
from ldscope.report.page import render_page
from ldscope.report.parts import is_pooled, of_traits
from ldscope.report.style import FORMATS
from ldscope.results.result import PAGE, PAGE_MARK, RECORD, FitResult, add_page
from ldscope.shared_settings import blas_threads
from ldscope.store.reader import ScoreStore
from ldscope.store.sources import Spec, open_scores
from ldscope.store.summary import pair_sizes, score_correlations

_SUFFIXES = (".html", ".htm")
_MOST_RESULTS = 200
logger = logging.getLogger(__name__)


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


@verb
def figures(
    results: Fitted | Iterable[Fitted] = (),
    *,
    scores: Spec | None = None,
    out: PathLike | None = None,
    format: str | Sequence[str] = FORMATS,
    threads: int | None = None,
) -> Gallery:
    """Draw LDSPEC's Figures 2 to 5 and i-LDSC's Figure 4, as far as the model has their terms.

    A fit with the `distance-curve` terms also gives xi over distance, for each trait.

    Args:
        results: One result of `meta`, or results of `pairs`, `interactions` or `fit`. Pair terms
            are pooled over all traits. Interactions are compared between results, by trait name.
        scores: The store, for Table 1, the pairs' distances and the scores' correlations.
        out: A folder for the files.
        format: Any of png, svg and pdf, as a list or with commas between.
        threads: Cores to use.
    """
    formats, given = image_formats(format), listed(results)
    if not given and scores is None:
        raise InputError("There is nothing to draw. Give a fit's result, --scores, or both.")
    loaded = load_all(given) if given else {}
    by_trait = {
        source: result
        for source, result in loaded.items()
        if result.record["analysis"] in ("interactions", "fit") and "interactions" in result.tables
    }
    pooled = _pooled(loaded, by_trait)
    tables = {}
    if scores is not None:
        store = open_scores(scores)
        if pooled and pooled.record["scores"]["digest"] != store.digest():
            logger.warning(
                "The result was not fitted to %s as it is now, which Table 1 and the distances "
                "describe.",
                scores,
            )
        with blas_threads(thread_count(threads)):
            tables = _describe(store)
    curves = [result.xi_curve for result in loaded.values() if "xi_curve" in result.tables]
    gallery = draw(pooled, tables, by_folder_name(by_trait), curves)
    for figure in gallery.figures.values():
        displayable(figure)
    for note in gallery.notes:
        logger.info(note)
    if out is not None:
        gallery.write(out, formats)
    return gallery


def _pooled(results: dict[str, FitResult], by_trait: dict[str, FitResult]) -> FitResult | None:
    """The pair terms over all traits. `by_trait` are the results that are drawn without pooling."""
    for source, result in results.items():
        if "pair_terms" not in result.tables and source not in by_trait:
            raise InputError(
                f"{source} has no pair terms, and no interactions by trait. Give a result of "
                "`ldscope pairs`, `interactions` or `fit`."
            )
    results = {source: r for source, r in results.items() if "pair_terms" in r.tables}
    for source, result in results.items():
        if result.record["analysis"] == "meta":
            if len(results) > 1:
                raise InputError(f"{source} is pooled already. Give it alone.")
            return result
    names = [trait for result in results.values() for trait in result.summary["trait"]]
    if len(set(names)) < len(names) and results.keys() <= by_trait.keys():
        logger.warning("The results share traits, so their pair terms are not pooled or drawn.")
        return None
    return meta_analyse(results, keep_lone=True) if results else None


def _describe(store: ScoreStore) -> dict[str, pl.DataFrame]:
    terms, names = store.manifest.pair_terms, store.manifest.score_columns
    matrix = pl.DataFrame(score_correlations(store), orient="row", nan_to_null=True)
    matrix = matrix.insert_column(0, pl.Series("score", names))
    matrix.columns = ["score", *names]
    if not terms:
        return {"score_correlations": matrix}
    numbers = {term.name: k for k, term in enumerate(terms)}
    classes = pair_classes(terms)
    members = {name: [numbers[term.name] for term in strata] for name, strata in classes.items()}
    groups = pl.Series("group", [strata[0].group or None for strata in classes.values()], pl.String)
    return {
        "table1": pair_sizes(store, members).rename({"name": "class"}).insert_column(1, groups),
        "table1_terms": pair_sizes(store, {n: [k] for n, k in numbers.items()}).rename(
            {"name": "term"}
        ),
        "score_correlations": matrix,
    }
