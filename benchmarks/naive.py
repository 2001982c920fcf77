"""LD and LD scores straight from the formula, to check what a timed run computed."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pgenlib import PgenReader

from benchmarks.panels import sample_count

_CHUNK = 256
_people = cache(sample_count)


def ld_scores(
    bed: Path, snp: int, partners: NDArray[np.intp], annot: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The sum over partners j of annot[j] * (r^2 - (1 - r^2) / (n - 2)). No call may be missing."""
    n = sample_count(bed)
    with PgenReader(bytes(bed), raw_sample_ct=n) as reader:

        def unit_rows(snps: NDArray[np.intp]) -> NDArray[np.float64]:
            calls = np.empty((len(snps), n), np.int8)
            reader.read_list(snps.astype(np.uint32), calls)
            centred = calls - calls.mean(axis=1, keepdims=True)
            return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None]

        (target,) = unit_rows(np.array([snp]))
        parts = chunks(partners, _CHUNK)
        r2 = np.concatenate([unit_rows(chunk) @ target for chunk in parts]) ** 2
    return (r2 - (1 - r2) / (n - 2)) @ annot[partners]


def correlations(bed: Path, rows: NDArray, blocks: Iterable[NDArray]) -> NDArray[np.float64]:
    """r of some SNPs with those of each block in turn. No call may be missing.

    Dense products of the calls are whole numbers below 2^24, and so exact in float32, for up to
    4 million people. The rest is in float64.
    """
    n = _people(bed)
    with PgenReader(bytes(bed), raw_sample_ct=n) as reader:

        def read(snps: NDArray) -> tuple[NDArray, NDArray, NDArray]:
            calls = np.empty((len(snps), n), np.int8)
            reader.read_list(snps.astype(np.uint32), calls)
            dense = calls.astype(np.float32)
            total = (dense @ np.ones(n, np.float32)).astype(np.float64)
            return dense, total, np.sqrt(n * np.vecdot(dense, dense).astype(np.float64) - total**2)

        x, x_total, x_spread = read(rows)
        parts = [
            (n * (x @ y.T).astype(np.float64) - np.outer(x_total, total))
            / np.outer(x_spread, spread)
            for y, total, spread in map(read, blocks)
        ]
    return np.hstack(parts)


def close_pairs(bed: Path, snps: NDArray, stops: NDArray, step: int) -> NDArray[np.float64]:
    """(first, second, r) for each `snps[i]` with `snps[i + 1 : stops[i]]`, `step` at a time."""
    found = [np.empty((3, 0))]
    for begin in range(0, len(snps), step):
        firsts = np.arange(begin, min(begin + step, len(snps)))
        seconds = np.arange(begin, max(stops[firsts].max(), begin + 1))
        r = correlations(bed, snps[firsts], chunks(snps[seconds], max(step, 64)))
        i, j = np.nonzero((firsts[:, None] < seconds) & (seconds < stops[firsts, None]))
        found.append(np.array([snps[firsts[i]], snps[seconds[j]], r[i, j]]))
    return np.hstack(found)


def chunks(snps: NDArray, size: int) -> list[NDArray]:
    return np.split(snps, range(size, len(snps), size))
