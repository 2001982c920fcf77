"""Rows for `pairs` with a model of baseline-SP's shape, against bare `dsyrk` on its scores."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LDSCOPE, PROGRAMS, Bench, Cost, Figure, run
from benchmarks.pairs_inputs import Inputs

TERMS, TRAITS = 301, 70
TENTH, FULL = 1, 10  # shards a chromosome
_DISTINCT = {TENTH: 5, FULL: 3}  # traits with files of their own
_LINKED = "repeated pair files are hard links"


def pairs(bench: Bench) -> Iterator[Figure]:
    """pairs by chi2 with 301 terms and every derived quantity, 1.48 million SNPs"""
    return _against_dsyrk(bench, TENTH)


def pairs_full(bench: Bench) -> Iterator[Figure]:
    """The same at 14.8 million SNPs, from 20 GB of inputs (only by name)"""
    return _against_dsyrk(bench, FULL)


def pairs_70(bench: Bench) -> Iterator[Figure]:
    """70 traits at 14.8 million SNPs, on two threads (only by name)"""
    cost, _ = time_fit(bench, FULL, TRAITS, "chi2", threads=2)
    reused = f"{cost.wall:.0f} s on the clock; {_DISTINCT[FULL]} GWAS files, used in turn"
    yield Figure("peak memory", cost.peak_mb, " MB", at_most=8_000, detail=reused)


ROWS = {"pairs": pairs}
LONG_ROWS = {"pairs-full": pairs_full, "pairs-70": pairs_70}


def _against_dsyrk(bench: Bench, shards: int) -> Iterator[Figure]:
    count = _DISTINCT[shards]
    one, several = (time_fit(bench, shards, traits, "chi2")[0] for traits in (1, count))
    rate = float(run([sys.executable, PROGRAMS / "dsyrk.py", TERMS]))
    bare, further = Inputs(bench, shards).n_snps / rate, (several.cpu - one.cpu) / (count - 1)
    detail = f"{one.cpu:.2f} s; dsyrk {bare:.2f} s; {_LINKED}"
    yield Figure("one trait, time over dsyrk's", one.cpu / bare, at_most=8, detail=detail)
    yield Figure("  peak memory", one.peak_mb, " MB", at_most=4_000)
    detail = f"{further:.2f} s; {count} traits: {several}"
    yield Figure("each further trait, time over dsyrk's", further / bare, at_most=3, detail=detail)


def time_fit(
    bench: Bench, shards: int, count: int, estimator: str, threads: int = 1
) -> tuple[Cost, Path]:
    """The cost of fitting `count` traits, and the folder of results."""
    inputs, out = Inputs(bench, shards), bench.output(f"pairs-{shards}-{count}")
    files = [*inputs.traits(count, _DISTINCT[shards]), "--scores", inputs.store(), "--out", out]
    command = [
        LDSCOPE,
        "pairs",
        *files,
        "--estimator",
        estimator,
        "--threads",
        threads,
        "--no-report",
    ]
    return bench.time(command, outputs=[out], threads=threads), out
