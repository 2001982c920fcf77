"""Predict what scoring will take, without doing it.

The plan is the real one, but for allele counts, which come from a sample of the SNPs. A few short
stretches are then scored for real, which gives this machine's price for each kind of `Work`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from time import process_time

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import drafts
from ldscope.errors import InputError, counted
from ldscope.formats.files import PathLike
from ldscope.formats.genotypes import find_genotypes
from ldscope.formats.polyfun import find_ld_files
from ldscope.ld.moments import SnpMoments
from ldscope.scoring import memory
from ldscope.scoring.cost import Work, pair_loads, recording_laps
from ldscope.scoring.inputs import PanelInput
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.memory import size_text
from ldscope.scoring.plan import ShardJob
from ldscope.scoring.run import prepare
from ldscope.scoring.settings import ScoreSettings
from ldscope.scoring.shard import score_shard
from ldscope.shared_settings import blas_threads
from ldscope.store import writer
from ldscope.store.reader import PAIRS

_START_UP = 0.25  # seconds to start Python and import the libraries
_LOADING = 0.2  # at most, to load the kernels; any more is their one compilation
_SAMPLED_CALLS = 1 << 28  # of each batch of SNPs
_PROBES, _PROBE_SECONDS, _FEWEST_TILES = 3, 1.0, 12
_SLOW_TO_READ = 20e9  # bytes of genotypes


@dataclass(frozen=True)
class Forecast:
    """What `score` would take on this machine, for the whole store. Sizes are in bytes."""

    n_snps: int
    n_samples: int
    n_shards: int
    threads: int
    cpu_seconds: float
    wall_seconds: float
    longest_shard_seconds: float  # of CPU
    peak_memory: int
    disk: int
    scratch_disk: int  # more, while it runs

    def __repr__(self) -> str:
        sizes = f"{self.peak_memory / 1e9:.3g} GB of memory, {self.disk / 1e9:.3g} GB of disk"
        return f"<ldscope.Forecast: {self.wall_seconds:,.1f} s, {sizes}>"

    def _repr_html_(self) -> str:
        return f"<pre>{self}</pre>"

    def __str__(self) -> str:
        rows = {
            "Panel": f"{self.n_snps:,} SNPs, {self.n_samples:,} people",
            "Shards": f"{self.n_shards:,}, the longest {_time_text(self.longest_shard_seconds)}",
            "CPU time": _time_text(self.cpu_seconds),
            "Wall time": f"{_time_text(self.wall_seconds)} on {counted(self.threads, 'thread')}",
            "Peak memory": size_text(self.peak_memory),
            "Disk": f"{size_text(self.disk)}, and {size_text(self.scratch_disk)} while it runs",
        }
        lines = (f"{label:13}{value}" for label, value in rows.items())
        return "\n".join(["Predicted for this machine. Nothing was written.", *lines])


def forecast(pattern: PathLike, settings: ScoreSettings, threads: int) -> Forecast:
    """Predict the time, memory and disk that scoring a reference panel would take."""
    if settings.device != "cpu":
        raise InputError("--dry-run predicts scoring on the CPU. Leave out --device.")
    start = process_time()
    with _sampled_plan(pattern, settings) as (jobs, sampler, scratch):
        serial = _START_UP + process_time() - start - sampler.seconds
        scratch_disk = _size(scratch)
        peak = max(memory.allot(job, threads).peak for job in memory.largest(jobs))
        allotted = [memory.allot(job, threads, measure=len(jobs) <= _PROBES) for job in jobs]
        prices, disk, loading = _calibrate(jobs, scratch)
    seconds = [each.job.work.at(prices) for each in allotted]
    first_pass, manifest = sampler.seconds + sampler.seconds_spared, jobs[0].manifest
    shards_wall = sum(s / each.threads for s, each in zip(seconds, allotted, strict=True))
    return Forecast(
        n_snps=manifest.n_snps,
        n_samples=manifest.n_samples,
        n_shards=len(jobs),
        threads=min(each.threads for each in allotted),
        cpu_seconds=serial + loading + first_pass + sum(seconds),
        wall_seconds=serial + loading + first_pass / threads + shards_wall,
        longest_shard_seconds=max(seconds),
        peak_memory=round(peak),
        disk=round(disk),
        scratch_disk=scratch_disk,
    )


def check_budget_early(pattern: PathLike, settings: ScoreSettings) -> None:
    """Refuse too small a budget from a sample, where reading the whole panel would take long."""
    files = [] if find_ld_files(pattern) else find_genotypes(pattern)
    if sum(f.stat().st_size for f in files if f.suffix in (".bed", ".pgen")) > _SLOW_TO_READ:
        with _sampled_plan(pattern, settings):
            pass


class _Sampler:
    """Measures some of each batch's SNPs, whose moments then stand for the others'."""

    def __init__(self) -> None:
        self.seconds = self.seconds_spared = 0.0

    def __call__(
        self, source: PanelInput, snps: pl.DataFrame, rows: NDArray, threads: int
    ) -> SnpMoments:
        if not isinstance(source, GenotypeInput) or not len(rows):
            return source.moments(snps, rows, threads)
        step = -(-len(rows) * source.n_samples // _SAMPLED_CALLS)
        run = 16 if len(rows) >= 64 * step else 1  # consecutive SNPs, read as the real pass does
        drawn = np.flatnonzero(np.arange(len(rows)) // run % step == 0)
        start = process_time()
        parts = np.split(drawn, range(run, len(drawn), run)) if step > 1 else [drawn]
        measured = [source.moments(snps, rows[part], threads) for part in parts]
        seconds = process_time() - start
        self.seconds += seconds
        self.seconds_spared += seconds * (len(rows) / len(drawn) - 1)
        table = SnpMoments.concatenate(source.n_samples, measured).to_frame()
        return SnpMoments.from_frame(source.n_samples, table[np.arange(len(rows)) % len(drawn)])


@contextmanager
def _sampled_plan(
    pattern: PathLike, settings: ScoreSettings
) -> Iterator[tuple[list[ShardJob], _Sampler, Path]]:
    sampler, settings = _Sampler(), replace(settings, measure_structure=False)
    with drafts.scratch() as scratch, blas_threads(1):
        jobs = prepare(pattern, settings, scratch, 1, measure=sampler)
        memory.check_budget(jobs)
        yield jobs, sampler, scratch


def _calibrate(jobs: list[ShardJob], scratch: Path) -> tuple[Work, float, float]:
    """Prices in seconds, the store's bytes, and the seconds to load the kernels."""
    probes = list(_probes(jobs))
    first, again = (_timed(_stretch(jobs[0], 0, 1), scratch / f"first{i}")[0] for i in range(2))
    loading = float(np.clip(first.sum() - again.sum(), 0, _LOADING))
    timings = [_timed(probe, scratch / f"probe{i}") for i, probe in enumerate(probes)]
    seconds = np.sum([spent for spent, _ in timings], axis=0)
    work = np.sum([list(vars(probe.work).values()) for probe in probes], axis=0)
    sizes = np.sum([size for _, size in timings], axis=0)
    disk = sizes @ (sum(map(_stored, jobs)) / sum(map(_stored, probes)))
    return Work(*(seconds / np.maximum(work, 1))), float(disk), loading


def _stored(job: ShardJob) -> NDArray[np.int64]:
    """What a shard's file of pairs grows with, and what its other files do."""
    first = job.own.start // job.settings.tuning.tile_snps
    loads = job.pair_loads[first : first + int(job.work.own_tiles)]
    return np.array([loads.sum(), job.shard.stop - job.shard.start])


def _probes(jobs: list[ShardJob]) -> Iterator[ShardJob]:
    """Stretches from along the genome, each of about a second's work where that is enough tiles."""
    n_probes = int(np.clip(sum(job.cost for job in jobs) / (2 * _PROBE_SECONDS), 1, _PROBES))
    ends = np.cumsum([job.work.own_tiles for job in jobs])
    for place in (np.arange(n_probes) + 0.5) / n_probes * ends[-1]:
        job = jobs[index := int(np.searchsorted(ends, place))]
        n_tiles, most = _FEWEST_TILES, int(job.work.own_tiles)
        while True:
            first = int(place - ends[index] + most - n_tiles / 2)
            probe = _stretch(job, max(min(first, most - n_tiles), 0), n_tiles)
            if n_tiles >= most or probe.cost >= _PROBE_SECONDS:
                break
            n_tiles += n_tiles // 4
        yield probe


def _stretch(job: ShardJob, first_tile: int, n_tiles: int) -> ShardJob:
    """Some tiles of a shard, as a shard with no margins."""
    size = job.settings.tuning.tile_snps
    start = job.shard.start + first_tile * size
    stop = min(start + n_tiles * size, job.shard.stop)
    offset = start - job.run.start
    bounds = job.bounds[:, start - job.shard.start : stop - job.shard.start] - np.int32(offset)
    all_pairs = pair_loads(np.full(stop - start, stop - start), size)
    return replace(
        job,
        shard=replace(job.shard, start=start, stop=stop),
        run=slice(start, stop),
        snps=job.snps.slice(offset, stop - start),
        bounds=bounds.clip(0, stop - start),
        pair_loads=np.minimum(job.pair_loads[offset // size :][: len(all_pairs)], all_pairs),
    )


def _timed(job: ShardJob, out: Path) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """Score and write a stretch: the seconds for each kind of work, and the bytes `_stored`."""
    if isinstance(source := job.origin.input, GenotypeInput):  # the plan's moments are stand-ins
        snps = job.snps.collect()
        moments = source.moments(snps, job.origin.rows(snps), 1)
        job = replace(job, snps=snps.with_columns(moments.to_frame()).lazy())
    job = memory.allot(job, 1, measure=False).job
    out.mkdir()
    writer.begin(out, job.manifest)
    marks = [process_time()]
    with recording_laps() as laps:
        contents = score_shard(job, 1, lambda n_snps: marks.append(process_time()))
    writer.write_shard(out, job.shard, contents)
    total = process_time() - marks[0]

    seconds = {f.name: sum(spent for spent, _ in laps[f.name]) for f in fields(Work)}
    rates = [spent / units for spent, units in laps["computed"] or laps["preparing"]]
    seconds["computed"] = float(np.median(rates)) * job.work.computed if rates else 0.0
    rest, share = max(total - sum(seconds.values()), 0), 1 / job.work.own_tiles
    seconds["run_tiles"] = max(min(marks[1] - marks[0] - share * (total - rest), rest), 0)
    seconds["own_tiles"] = rest - seconds["run_tiles"]
    folder = out / job.shard.folder
    pairs = (folder / PAIRS).stat().st_size
    return np.array(list(seconds.values())), (pairs, _size(folder) - pairs)


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _time_text(seconds: float) -> str:
    """
    >>> [_time_text(s) for s in (2.345, 600, 400_000)]
    ['2.3 s', '10.0 min', '111.1 h']
    """
    unit, length = ("s", 1) if seconds < 300 else ("min", 60) if seconds < 7200 else ("h", 3600)
    return f"{seconds / length:,.1f} {unit}"
