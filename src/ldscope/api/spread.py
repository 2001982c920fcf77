"""Fit batches of traits on a Dask cluster, and join them into one result."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ldscope.cluster.client import workers_of
from ldscope.cluster.dispatch import Dispatcher, WorkerTask
from ldscope.cluster.worker import Worker
from ldscope.engine.inputs import TraitInput
from ldscope.errors import Failures, InputError, NothingFitted, some
from ldscope.formats.files import expand, user_path
from ldscope.results.result import FitResult
from ldscope.store.reader import ScoreStore
from ldscope.store.sources import Spec

if TYPE_CHECKING:
    from distributed import Client

Work = Callable[[Sequence[TraitInput], int], FitResult]  # of some traits, with so many threads
_MOST_TRAITS = 16  # enough to share each pass over the scores, and leave work for late workers


def fit_on_cluster(
    client: "Client", fit: Work, traits: Sequence[TraitInput], scores: Sequence[Spec]
) -> FitResult:
    """What `fit` would give for all `traits`. `scores` are all that it opens beside them."""
    shared = [_nearest_existing(spec) for spec in scores]
    size = min(-(-len(traits) // len(workers_of(client))), _MOST_TRAITS)
    tasks = []
    for start in range(0, len(traits), size):
        batch = traits[start : start + size]
        call = partial(_fit_batch, fit, batch, Path.cwd())
        tasks.append(WorkerTask(some((t.name for t in batch), 3), call, [*shared, *_files(batch)]))
    with Dispatcher(client, tasks) as dispatcher:
        parts = dict(dispatcher)
    return _joined([parts[task] for task in tasks])


def _fit_batch(
    fit: Work, traits: Sequence[TraitInput], folder: Path, worker: Worker
) -> FitResult | Failures:
    """In the command's `folder`, where relative paths hold, even those inside an .ldcts file."""
    with chdir(folder) if os.access(folder, os.X_OK) else nullcontext():
        try:
            return fit(traits, worker.threads)
        except NothingFitted as error:
            return error.failures


def _joined(parts: Sequence[FitResult | Failures]) -> FitResult:
    results, failures = [part for part in parts if isinstance(part, FitResult)], Failures()
    for part in parts:
        failures |= part.failures if isinstance(part, FitResult) else part
    if not results:
        raise failures.error()
    if any(result.record["scores"] != results[0].record["scores"] for result in results):
        raise InputError("The workers read different scores. Check the files, and fit again.")
    names = dict.fromkeys(name for result in results for name in result.tables)
    traits = {name: trait for r in results for name, trait in r.record["traits"].items()}
    return FitResult(
        {name: pl.concat(r.tables[name] for r in results if name in r.tables) for name in names},
        pl.concat(result.delete_values for result in results),
        results[0].record | {"traits": traits, "failures": dict(failures)},
    )


def _files(traits: Sequence[TraitInput]) -> Iterator[Path]:
    for source in (trait.source for trait in traits):
        if not isinstance(source, pl.DataFrame):
            with suppress(InputError):  # a missing file fails its own trait alone
                files = expand(source).values()
                yield from (file.absolute() for file in files if os.access(file, os.R_OK))


def _nearest_existing(spec: Spec) -> Path:
    """A store or a file, or the folder of a prefix."""
    path = user_path(spec.path if isinstance(spec, ScoreStore) else spec).absolute()
    return next(place for place in (path, *path.parents) if place.exists())
