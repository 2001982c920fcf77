"""The row for `ldscope score --device`. It runs only by name."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.harness import Bench, BenchmarkError, Cost, Figure, note
from benchmarks.panels import Panel
from benchmarks.scoring import ALL_SCORES, Job, _score
from ldscope.errors import InputError
from ldscope.scoring.device import find_device
from ldscope.store.reader import ScoreStore

WIDE = Job(Panel(100_000, 200_000), window_kb=5_000)
CORES = os.cpu_count() or 1


def gpu(bench: Bench) -> Iterator[Figure]:
    """A GPU against all the CPU's cores, by the clock: 100,000 people, 200,000 SNPs, +-5 Mb"""
    device, wide = _device(bench), WIDE
    if bench.quick:
        wide = Job(Panel(200, 20_000), window_kb=100)
    for label, job in (
        ("LD scores", wide),
        ("every kind of score", replace(wide, models=ALL_SCORES)),
        ("LD scores, 2% of calls missing", wide.with_missing_calls()),
    ):
        (ours, scores), (cpu, expected) = (_timed(bench, job, name) for name in (device, "cpu"))
        detail = f"{device} {ours.wall:.1f} s; {CORES} cores {cpu.wall:.1f} s"
        yield Figure(label, cpu.wall / ours.wall, at_least=10, detail=detail)
        worst = float(np.max(np.abs(scores - expected) / (1 + np.abs(expected))))
        yield Figure("  largest difference, over 1 + |score|", worst, "", None, 1e-6, any_size=True)


LONG_ROWS = {"gpu": gpu}


def _device(bench: Bench) -> str:
    try:
        find_device("cuda")
    except InputError as error:
        if not bench.quick:
            raise BenchmarkError(str(error)) from error
        note("no GPU, so PyTorch's CPU device stands in and the times mean nothing")
        return "torch-cpu"
    return "cuda"


def _timed(bench: Bench, job: Job, device: str) -> tuple[Cost, np.ndarray]:
    """The cost and the scores, after a small job of the same kind has compiled the kernels."""
    for task in (replace(job, panel=replace(job.panel, n_snps=2_000)), job):
        out = task.output(bench, f"ldscope-{device}")
        command = [*_score(bench, task, out, CORES), "--device", device]
        cost = bench.time(command, outputs=[out], threads=CORES)
    store = ScoreStore.open(out / "store")
    scores = pl.concat(store.scores(shard) for shard in store.manifest.shards)
    return cost, scores.select(pl.col(pl.Float32)).to_numpy()
