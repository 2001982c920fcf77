"""`figures`: the LDSPEC and i-LDSC papers' figures, for the user's own results."""

import logging
from collections.abc import Iterable, Sequence

import polars as pl

from ldscope.analyses.meta.analysis import meta_analyse
from ldscope.analyses.meta.classes import pair_classes
from ldscope.api.arguments import listed
from ldscope.api.display import displayable
from ldscope.api.meta import Fitted, by_folder_name, load_all
from ldscope.api.verb import verb
from ldscope.errors import InputError
from ldscope.formats.files import PathLike
from ldscope.quotas import thread_count
from ldscope.report.gallery import Gallery, draw, image_formats
from ldscope.report.style import FORMATS
from ldscope.results.result import FitResult
from ldscope.shared_settings import blas_threads
from ldscope.store.reader import ScoreStore
from ldscope.store.sources import Spec, open_scores
from ldscope.store.summary import pair_sizes, score_correlations

logger = logging.getLogger(__name__)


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
