"""Compute shards on a Dask cluster. Its workers read the panel and write the store themselves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ldscope.cluster.dispatch import Dispatcher, Task
from ldscope.cluster.worker import Worker
from ldscope.errors import InputError
from ldscope.scoring.plan import ShardJob
from ldscope.scoring.run import run_shard

if TYPE_CHECKING:
    from distributed import Client

_USABLE = 0.75  # of a worker's memory limit: Dask pauses it at 0.8, and ends it at 0.95


def score_on_cluster(
    client: "Client",
    jobs: Sequence[ShardJob],
    out: Path,
    scratch: Path,
    advance: Callable[[int], None],
) -> None:
    """Costliest first, so that the last to finish are short. All paths must be absolute."""
    if not jobs:
        return
    # Only a worker that shares the store sees this file, and it works only while the file is there.
    wanted = scratch / "wanted"
    wanted.touch()
    tasks = [
        Task(
            f"shard {job.shard.number}",
            partial(_score, job, out, wanted),
            [job.origin.input.path, out, wanted],
        )
        for job in sorted(jobs, key=lambda job: job.cost, reverse=True)
    ]
    finished = shown = 0

    def show(running: int) -> None:
        nonlocal shown
        advance(finished + running - shown)
        shown = finished + running

    with Dispatcher(client, tasks, partial(wanted.unlink, missing_ok=True), show) as dispatcher:
        for _, n_snps in dispatcher:
            finished += n_snps


def _score(job: ShardJob, out: Path, wanted: Path, worker: Worker) -> int:
    """Return the shard's number of SNPs."""
    done = 0

    def advance(n_snps: int) -> None:
        nonlocal done
        if not wanted.exists():
            raise InputError("The command that asked for this shard has ended.")
        done += n_snps
        worker.report(done)

    if worker.memory is not None:
        memory = min(int(_USABLE * worker.memory), job.settings.memory or worker.memory)
        job = replace(job, settings=replace(job.settings, memory=memory))
    run_shard(job, out, worker.threads, advance)
    return job.shard.stop - job.shard.start
