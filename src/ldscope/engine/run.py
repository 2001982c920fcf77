"""The one driver: it reads traits in batches, has an analysis fit them, and gathers the result."""

import logging
import platform
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from ldscope import __version__, progress
from ldscope.engine import checks
from ldscope.engine.context import FitContext
from ldscope.engine.inputs import TraitInput
from ldscope.engine.scores import ScoreSet
from ldscope.engine.tables import TraitTables
from ldscope.engine.traits import MHC, AlignedSumstats, align, mhc_exclusion
from ldscope.errors import Failures
from ldscope.formats.files import digest, expand
from ldscope.formats.frames import frame_digest
from ldscope.notices import Notice, notice
from ldscope.results import schema
from ldscope.results.result import FORMAT, FORMAT_VERSION, FitResult, as_json
from ldscope.shared_settings import blas_threads
from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.reader import Filters
from ldscope.sumstats.sources import Source

logger = logging.getLogger(__name__)
Item = TypeVar("Item")


class Analysis:
    """What one command fits: a design, its estimators and its tables.

    A subclass is made from its options, the scores and the traits, and sets `context`.
    """

    name: ClassVar[str]
    context: FitContext
    needs_signs = False
    gives_totals = True
    readers = 1
    """How many traits may be read at once."""

    def __init__(self, options: Any, scores: ScoreSet, inputs: Sequence[TraitInput]) -> None:
        self.inputs = list(inputs)
        """In the order in which they are to be fitted."""
        self.notices: list[Notice] = []
        """What is to be said of the model, beside the design's notices."""
        self.failures = Failures()

    @property
    def panel(self) -> Lookup:
        """The SNPs to which traits are matched."""
        return self.context.scores.panel

    def batch_size(self) -> int:
        return self.context.batch_size()

    def fit(self, traits: list[AlignedSumstats]) -> Iterable[TraitTables]:
        """The tables of each trait that can be fitted. The others are added to `failures`."""
        raise NotImplementedError

    def finish(self, result: FitResult) -> FitResult:
        """Add to the traits' result what is this analysis's own."""
        return result


def run(analysis: Analysis, inputs: Sequence[TraitInput]) -> FitResult:
    """Fit all traits. One that fails is recorded, and the others go on."""
    context, failures = analysis.context, analysis.failures
    scores, options, size = context.scores, context.options, analysis.batch_size()
    filters = Filters(options.info_min, options.maf_min, options.n_min)
    mhc, of_mhc = mhc_exclusion(scores, options.mhc)
    texts = scores.manifest.notes + (
        scores.manifest.notes_on_totals if analysis.gives_totals else ()
    )
    notices = [notice("scores", text=text) for text in texts]
    notices += context.design.notices + of_mhc + analysis.notices
    log_notices(notices)

    def read(given: TraitInput) -> AlignedSumstats | None:
        with failures.of(given.name):
            whole = align(given, scores, analysis.panel, filters, analysis.needs_signs)
            trait = whole.without(mhc, f"in the MHC ({MHC})")
            trait.counts["n_mhc"] = whole.count - trait.count
            return trait
        return None

    fitted: dict[str, TraitTables] = {}
    with progress.task("Fitting", len(inputs), "traits") as fitting:
        for start in range(0, len(inputs), size):
            batch = analysis.inputs[start : start + size]
            traits = in_threads(read, batch, context.threads, analysis.readers, "Reading", "traits")
            fitted |= {out.name: out for out in analysis.fit(list(filter(None, traits)))}
            del traits  # before the next batch is read
            fitting.advance(len(batch))
    if not fitted:
        raise failures.error()

    outs = [fitted[given.name] for given in inputs if given.name in fitted]
    of_all = checks.of_scores(scores)
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "analysis": analysis.name,
        "versions": {
            "ldscope": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "polars": pl.__version__,
        },
        "options": options.record(),
        "scores": scores.record(),
        "fitted_scores": context.design.columns,
        "notices": list(map(asdict, notices)),
        "traits": {
            given.name: {"inputs": _digests(given.source)} | fitted[given.name].record(of_all)
            for given in inputs
            if given.name in fitted
        },
    }
    names = dict.fromkeys(name for out in outs for name in out.tables)
    tables = {
        name: pl.concat(
            schema.conform(analysis.name, name, out.tables[name])
            for out in outs
            if name in out.tables
        )
        for name in names
    }
    replicates = pl.concat(part for out in outs for part in out.delete_values)
    result = analysis.finish(FitResult(tables, replicates, record))
    result.record.update(as_json(result.record | {"failures": failures}))
    return result


def in_threads(
    work: Callable[[Item], Any],
    items: Sequence[Item],
    threads: int,
    most: int,
    title: str,
    unit: str,
) -> list[Any]:
    """`work` on each item, with at `most` so many at once. They share out the cores."""
    workers = max(1, min(threads, most, len(items)))
    if workers == 1:
        return list(map(work, progress.track(items, title, unit)))
    with blas_threads(threads // workers), ThreadPoolExecutor(workers) as pool:
        return list(progress.track(pool.map(work, items), title, unit, len(items)))


def log_notices(notices: Iterable[Notice]) -> None:
    """Log what is said of the model. What is said of traits is logged from the whole result."""
    for said in notices:
        logger.log(logging.WARNING if said.level == "warning" else logging.INFO, "%s", said)


def _digests(source: Source) -> dict[str, str]:
    if isinstance(source, pl.DataFrame):
        return {"data frame": frame_digest(source)}
    return {str(file): digest(file) for file in expand(source).values() if file.is_file()}
