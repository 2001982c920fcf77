"""Predict a shard's peak memory, and choose the sizes that keep it within a budget.

Three things give way: the reach within which a square waits to be used the other way round, the
threads, and the cache of partner tiles. None changes the scores beyond rounding.
"""

import os
import re
import resource
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10
from pathlib import Path

import numpy as np

from ldscope.errors import InputError
from ldscope.ld.bitplanes import KEPT_BYTES
from ldscope.ld.source import TILE
from ldscope.ld.threads import in_flight
from ldscope.model.pairset import WORD
from ldscope.quotas import memory_limits, system_text
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.plan import ShardJob

_SQUARE = 8 * TILE * TILE
_PROGRAM = 190_000_000  # Python, the libraries and the kernels
_ENTRY = 70  # bytes for an entry of a `PairSet`, in all its copies
_HEADROOM = 1.15  # a budget holds this many times the prediction
_WORTH_MEASURING = 64_000_000  # bytes of lists in a window
_LISTED_SHARE = 0.25  # of a tile's minor alleles, until it is measured
_CHECKED_SHARDS = 3
# From lists this short, a square is computed again sooner than it is kept in main memory and
# fetched. Only as many wait as a CPU's cache holds.
_SHORT_LISTS, _CACHED_REACH = 300_000, 8  # bytes a tile; tiles
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *([kmgt])(i?)b?", re.IGNORECASE)
_OF_A_LIMIT, _OF_THE_MACHINE = 0.9, 0.75  # the shares that scoring takes by default


@dataclass(frozen=True)
class Footprint:
    """The parts of a shard's memory, in bytes."""

    fixed: float
    task: float  # for each tile in flight
    ring: float  # for each tile in flight, and each tile that it adds to
    waiting: float  # for each square that waits for a later tile
    tile: float  # a partner tile in the cache
    needs_cache: bool  # making a tile again would cost many times what using it does
    width: int  # the widest window, in tiles
    reach: int  # beyond which no square is shared

    def without_cache(self, threads: int, reach: int) -> float:
        tasks = in_flight(threads)
        shared = self.ring * tasks * (reach + tasks) + self.waiting * reach * (reach + 1) / 2
        return self.fixed + self.task * tasks + shared

    def cache(self, threads: int) -> float:
        return self.tile * (self.width + in_flight(threads))

    def needed(self, threads: int, reach: int) -> float:
        """The smallest budget for these sizes."""
        cache = self.cache(threads) if self.needs_cache else 0
        return _HEADROOM * (self.without_cache(threads, reach) + cache)


@dataclass(frozen=True)
class Allotment:
    """The sizes and threads with which a shard fits its memory budget."""

    job: ShardJob  # with its tuning set
    threads: int
    peak: float  # predicted bytes


def allot(job: ShardJob, threads: int, measure: bool = True) -> Allotment:
    """The quickest sizes that fit the job's budget, on at most `threads`."""
    budget, parts, tuning = _budget(job), footprint(job, measure), job.settings.tuning
    if replace(parts, needs_cache=False).needed(1, 0) > budget:
        raise _too_small(job, parts.needed(1, 0))
    most = min(parts.reach, tuning.reach)
    if parts.waiting and parts.needs_cache and parts.tile < _SHORT_LISTS:
        most = min(most, _CACHED_REACH)

    def farthest(n: int) -> int:
        return bisect_left(range(most + 1), True, key=lambda r: parts.needed(n, r) > budget) - 1

    choices = [(n, reach) for n in range(1, threads + 1) if (reach := farthest(n)) >= 0]
    threads, reach = max(choices, key=lambda c: c[0] / (2 - c[1] / (most + 1)), default=(1, 0))
    rest = parts.without_cache(threads, reach)
    cache = budget / _HEADROOM - rest
    cache = min(cache, tuning.cache_bytes)
    tuning = replace(
        tuning, reach=reach if reach < parts.reach else tuning.reach, cache_bytes=int(cache)
    )
    job = replace(job, settings=replace(job.settings, tuning=tuning))
    if not job.own.start:  # with no margin before, a tile is done with once its squares are shared
        parts = replace(parts, width=min(parts.width, 2 * parts.reach - reach))
    return Allotment(job, threads, rest + min(cache, parts.cache(threads)))


def check_budget(jobs: Sequence[ShardJob]) -> None:
    """Refuse a budget that the largest shard cannot meet."""
    least = max((footprint(job).needed(1, 0) for job in largest(jobs)), default=0)
    if jobs and least > _budget(jobs[0]):
        raise _too_small(jobs[0], least)


def largest(jobs: Sequence[ShardJob]) -> list[ShardJob]:
    """The few shards that are likely to need the most memory."""
    by_need = sorted(jobs, key=lambda job: footprint(job, measure=False).needed(1, 0))
    return by_need[-_CHECKED_SHARDS:]


def footprint(job: ShardJob, measure: bool = True) -> Footprint:
    """Predict the parts of a shard's memory. `measure` allows reading some genotypes for it."""
    manifest, windows = job.manifest, job.tile_windows
    n_run, n_own = job.run.stop - job.run.start, job.shard.stop - job.shard.start
    width = int((windows[1] - windows[0]).max())
    tiles = job.own.start // job.settings.tuning.tile_snps + np.arange(windows.shape[1])
    reach = int((np.minimum(windows[1] - 1, tiles[-1]) - tiles).max(initial=0))

    n_pair_terms, nodes = len(manifest.pair_terms), manifest.alpha_grid
    n_singles = len(manifest.snp_terms) + 1 + (len(nodes.nodes) if nodes else 0)
    n_continuous = sum(not term.binary for term in manifest.snp_terms)
    tables = n_run * (300 + 4 * n_singles + 30 * n_continuous)
    tables += n_own * (8 * len(manifest.scored_columns) + 8 * n_pair_terms)
    fixed = _PROGRAM + 12 * manifest.n_snps + 100 * manifest.n_samples + tables
    fixed += 24 * manifest.n_covariates * (manifest.n_samples + n_run)
    held = width + 16 if n_pair_terms else 4
    shared, task, tile, needs_cache = _ld_bytes(job, width, measure)
    return Footprint(
        fixed=fixed + shared + (_pair_bytes(job) if n_pair_terms else 0),
        task=task + _SQUARE * (held + (6 if manifest.interaction_windows else 0)),
        ring=8 * TILE * n_singles,
        waiting=_SQUARE if n_pair_terms else 0,
        tile=tile,
        needs_cache=needs_cache,
        width=width,
        reach=reach,
    )


def _pair_bytes(job: ShardJob) -> float:
    """Predict the bytes of a run's pairs, which take an entry for each word of partners."""
    terms, n_run = job.manifest.pair_terms, job.run.stop - job.run.start
    load = int(job.pair_loads.sum())
    entries = n_run * (2 + len(terms) / 8) + 2 * load / WORD
    if n_weighted := sum(term.weighted for term in terms):  # these take an entry a pair
        entries += max(0.5, n_weighted / 24) * min(load, WORD * n_run)
    lists = job.values.scratch.glob(f"pairs*-{job.values.index}")
    n_chromosome = max(s.stop for s in job.manifest.shards if s.chromosome == job.shard.chromosome)
    entries += sum(file.stat().st_size for file in lists) / 20 * n_run / n_chromosome
    return _ENTRY * entries + min(2 * load, 64 << 20)


def _ld_bytes(job: ShardJob, width: int, measure: bool) -> tuple[float, float, float, bool]:
    """What the source of LD holds in all, for a tile in flight, and for a cached tile."""
    source, size = job.origin.input, job.settings.tuning.tile_snps
    if not isinstance(source, GenotypeInput):  # two matrices of 1.5 windows, and one being read
        return 3 * 4 * (1.5 * width * size) ** 2, 0, 0, False
    (maf, called, heterozygotes), n_snps = job.call_means, job.run.stop - job.run.start
    calls = size * source.n_samples
    if np.isnan(heterozygotes):
        return 0, 4 * 8 * calls, 8 * calls, False
    missing = 1 - called / source.n_samples
    tile = 2 * calls * (_LISTED_SHARE * 2 * maf + missing)
    if measure and tile * width > _WORTH_MEASURING:
        starts = np.linspace(0, max(n_snps - size, 0), 6, dtype=int)[1:-1]
        rows = job.origin.rows(job.snps.select("listed_row").collect())
        tile = source.tile_bytes([rows[start : start + size] for start in starts])
    kept = min(KEPT_BYTES, n_snps * source.n_samples / 2)
    return kept, calls * (2.5 if missing else 1.5), float(tile), True  # a plane is 1/4 byte a call


def _budget(job: ShardJob) -> int:
    return default_budget() if job.settings.memory is None else job.settings.memory


def _too_small(job: ShardJob, least: float) -> InputError:
    step = 10 ** (floor(log10(least)) - 1)
    enough = size_text(ceil(least / step) * step)
    if job.settings.memory is None:
        return InputError(
            f"Scoring needs {enough}, and this machine or job leaves it {size_text(_budget(job))}. "
            f"Run it with more memory or a narrower --window, or insist with --memory {enough}."
        )
    return InputError(
        f"--memory {size_text(job.settings.memory)} is too little for this panel and window. "
        f"Give --memory {enough} or more, or a narrower --window."
    )


def parse_size(given: int | str) -> int:
    """Read a size in bytes, from a number or from text with a unit.

    >>> parse_size("8GB"), parse_size("1.5 g"), parse_size("2MiB")
    (8000000000, 1500000000, 2097152)
    """
    if isinstance(given, int):
        return given
    if not (match := _SIZE.fullmatch(str(given).strip())):
        raise InputError(f"Cannot read --memory {given!r}. Give a size with a unit, such as 8GB.")
    number, prefix, binary = match.groups()
    return round(float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1))


def size_text(n_bytes: float) -> str:
    """Write a size to three figures, in a form that `parse_size` reads.

    >>> size_text(4.217e9), size_text(999.9e6)
    ('4.22GB', '1GB')
    """
    rounded = float(f"{n_bytes:.3g}")
    power = sum(rounded >= 1000**p for p in (2, 3, 4))
    return f"{rounded / 1000 ** (power + 1):g}{'kMGT'[power]}B"


def default_budget(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """Return the default memory budget: most of the tightest limit on this process."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*memory_limits(root, environment), *_address_limits(root)]
    return int(min([_OF_THE_MACHINE * physical, *(_OF_A_LIMIT * limit for limit in limits)]))


def _address_limits(root: Path) -> Iterator[int]:
    """`ulimit -v`, less the addresses that libraries have reserved and do not use."""
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        mapped, resident = map(int, (system_text(root / "proc/self/statm") or "0 0").split()[:2])
        yield limit - (mapped - resident) * os.sysconf("SC_PAGE_SIZE")
