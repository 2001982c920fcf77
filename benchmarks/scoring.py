"""Rows for `ldscope score`."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import naive
from benchmarks.harness import LDSCOPE, PROGRAMS, Bench, Command, Cost, Figure, empty, note, run
from benchmarks.panels import Panel, baseline_like_annot, pair_count, sample_count, snp_table

LARGE = Panel(20_000, 30_000)
LONG = Panel(20_000, 120_000)
SMALL = Panel(500, 100_000)
ALL_SCORES = ("base", "proximity", "interactions")
CHECKED_SNPS = 12
PYLDSC, PYLDSC_FASTEST_CHUNK = "pyldsc==0.1.0", 500


@dataclass(frozen=True)
class Job:
    """Scores to compute, by whichever program."""

    panel: Panel
    models: tuple[str, ...] = ("base",)
    annotated: bool = False
    window_kb: int = 1_000
    alpha: str | None = None

    def with_missing_calls(self) -> "Job":
        return replace(self, panel=replace(self.panel, missing_rate=0.02))

    def output(self, bench: Bench, program: str) -> Path:
        kind = "annotated" if self.annotated else "+".join(self.models)
        kind += "-alphas" if self.alpha else ""
        return bench.output(f"{program}-{self.panel.bed(bench).stem}-{kind}-{self.window_kb}kb")


def large(bench: Bench) -> Iterator[Figure]:
    """LD scores, 20,000 people, 30,000 SNPs, +-1 Mb"""
    ours = time_ldscope(bench, Job(LARGE))
    yield against_sgemm(bench, Job(LARGE), ours, at_least=8)
    yield Figure("peak memory", ours.peak_mb, " MB", at_most=1_000)
    yield _against_formula(bench, Job(LARGE))


def large_plink(bench: Bench) -> Iterator[Figure]:
    """LD scores, 20,000 people, 30,000 SNPs, +-1 Mb, beside PLINK 1.9, which takes minutes"""
    if peer := time_plink(bench, Job(LARGE)):
        yield _against_peers(time_ldscope(bench, Job(LARGE)), {"PLINK 1.9": peer})


def small(bench: Bench) -> Iterator[Figure]:
    """LD scores, 500 people, 100,000 SNPs, +-1 Mb"""
    job = Job(SMALL)
    ours, peers = time_ldscope(bench, job), {"pyldsc": time_pyldsc(bench, job)}
    if plink := time_plink(bench, job):
        peers["PLINK 1.9"] = plink
    yield _against_peers(ours, peers, at_least=10)
    yield against_sgemm(bench, job, ours)
    yield _difference_from_pyldsc(bench, job)
    yield _against_formula(bench, job)


def annotated(bench: Bench) -> Iterator[Figure]:
    """LD scores, 500 people, 100,000 SNPs, +-1 Mb, 97 annotations from an .annot.gz"""
    job = Job(SMALL, annotated=True)
    yield _against_peers(time_ldscope(bench, job), {"pyldsc": time_pyldsc(bench, job)}, at_least=20)
    yield _difference_from_pyldsc(bench, job)
    yield _against_formula(bench, job)


def missing(bench: Bench) -> Iterator[Figure]:
    """Time with 2% of calls missing, over the time without"""
    for label, job in (
        ("500 people", Job(SMALL)),
        ("500 people, 97 annotations", Job(SMALL, annotated=True)),
        ("20,000 people", Job(LARGE)),
    ):
        yield _slowdown(bench, label, job.with_missing_calls(), job, at_most=1.5)


def all_scores(bench: Bench) -> Iterator[Figure]:
    """Time with `proximity` and `interactions` added, over the time without"""
    yield _slowdown(bench, "20,000 people", Job(LARGE, ALL_SCORES), Job(LARGE), at_most=3)


def alphas(bench: Bench) -> Iterator[Figure]:
    """Time with four interaction windows and 21 values of alpha added, over the time without"""
    for label, panel in (("500 people", SMALL), ("20,000 people", LARGE)):
        job = Job(panel, ("interactions",), alpha="-1:0:0.05")
        yield _slowdown(bench, label, job, Job(panel), at_most=1.5)


def threads(bench: Bench) -> Iterator[Figure]:
    """Throughput of two threads, against two one-thread runs at once, by the clock"""
    for label, job in (("30,000 SNPs", Job(LARGE)), ("120,000 SNPs", Job(LONG))):
        together = time_ldscope(bench, job, threads=2).wall
        outputs = [job.output(bench, f"ldscope-copy{copy}") for copy in (1, 2)]
        apart = bench.time(*(_score(bench, job, out) for out in outputs), outputs=outputs).wall
        detail = f"one run on two threads {together:.2f} s; two runs {apart:.2f} s"
        share = 100 * apart / (2 * together)
        yield Figure(f"20,000 people, {label}", share, "%", at_least=90, detail=detail)


def memory(bench: Bench) -> Iterator[Figure]:
    """Peak memory for a chromosome four times as long. Memory grows until a shard is full"""
    for label, job in (
        ("20,000 people, from half a shard", Job(LARGE)),
        ("500 people, from two shards", Job(SMALL)),
        ("the same, every kind of score", Job(SMALL, ALL_SCORES)),
    ):
        longer = replace(job, panel=replace(job.panel, n_snps=4 * job.panel.n_snps))
        short, long = time_ldscope(bench, job), time_ldscope(bench, longer)
        yield Figure(label, long.peak_bytes / short.peak_bytes, detail=f"{long}; against {short}")


def agreement(bench: Bench) -> Iterator[Figure]:
    """Largest difference from pyldsc with exact windows: 500 people, 5,000 SNPs, +-100 kb"""
    job = Job(Panel(500, 5_000), annotated=True, window_kb=100)
    full_size = replace(bench, quick=False)
    for label, case in (("97 annotations", job), ("with missing calls", job.with_missing_calls())):
        ours, theirs = case.output(full_size, "ldscope"), case.output(full_size, "pyldsc")
        empty(ours, theirs)
        run(_score(full_size, case, ours))
        run(_pyldsc(full_size, case, theirs, chunk_size=1))
        worst = np.abs(np.subtract(*_both_scores(full_size, case))).max()
        detail = "pyldsc writes three decimals"
        yield Figure(label, worst, "", at_most=0.001, detail=detail, any_size=True)


ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        large,
        small,
        annotated,
        missing,
        all_scores,
        alphas,
        threads,
        memory,
        agreement,
        large_plink,
    )
}


def time_ldscope(bench: Bench, job: Job, threads: int = 1) -> Cost:
    """Time a job, after a small one of the same kind has compiled the kernels."""
    warm_up = replace(job, panel=replace(job.panel, n_snps=2_000))
    for task in (warm_up, job):
        out = task.output(bench, f"ldscope-{threads}threads" if threads > 1 else "ldscope")
        cost = bench.time(_score(bench, task, out, threads), outputs=[out], threads=threads)
    return cost


def time_pyldsc(bench: Bench, job: Job) -> Cost:
    out = job.output(bench, "pyldsc")
    return bench.time(_pyldsc(bench, job, out, PYLDSC_FASTEST_CHUNK), outputs=[out])


def time_plink(bench: Bench, job: Job) -> Cost | None:
    """PLINK computes every pair's r2 and writes almost none of them."""
    if not (plink := shutil.which("plink1.9")):
        note("plink1.9 is not on PATH, so it is left out")
        return None
    out, prefix = job.output(bench, "plink"), job.panel.bed(bench).with_suffix("")
    window = ["--ld-window-kb", job.window_kb, "--ld-window", 99_999, "--ld-window-r2", 1]
    command = [plink, "--bfile", prefix, "--r2", *window, "--threads", 1, "--out", out / "ld"]
    return bench.time(command, outputs=[out])


def _score(bench: Bench, job: Job, out: Path, threads: int = 1) -> Command:
    bed = job.panel.bed(bench)
    return [
        *(LDSCOPE, "score", bed, "--out", out / "store", "--window", f"{job.window_kb}kb"),
        *(word for model in job.models for word in ("--model", model)),
        *(("--annot", baseline_like_annot(bed)) if job.annotated else ()),
        *(("--derived", "alt") if "proximity" in job.models else ()),
        *(("--alpha", job.alpha) if job.alpha else ()),
        *("--threads", threads),
    ]


def _pyldsc(bench: Bench, job: Job, out: Path, chunk_size: int) -> Command:
    programs, bed = bench.peer(PYLDSC), job.panel.bed(bench)
    prefix, scores = bed.with_suffix(""), out / "scores"
    if job.annotated:
        script = [programs / "python", PROGRAMS / "pyldsc_annotated.py"]
        return [*script, prefix, baseline_like_annot(bed), job.window_kb, chunk_size, scores]
    window = ["--ld-wind-kb", job.window_kb, "--chunk-size", chunk_size]
    return [programs / "pyldsc", "l2", "--bfile", prefix, *window, "--out", scores]


def against_sgemm(bench: Bench, job: Job, ours: Cost, at_least: float | None = None) -> Figure:
    """`sgemm`'s time is its best measured rate on well-shaped products, times the pairs."""
    bed = job.panel.bed(bench)
    pairs = pair_count(snp_table(bed)["BP"].to_numpy(), 1_000 * job.window_kb)
    rate = float(run([sys.executable, PROGRAMS / "blas.py", sample_count(bed)]))
    detail = (
        f"ldscope {ours}; sgemm {pairs / rate:.2f} s, from {pairs:,} unordered pairs "
        f"at its best measured rate, {2 * rate * sample_count(bed) / 1e9:.0f} GFLOPS"
    )
    speed = pairs / rate / ours.cpu
    return Figure("speed over bare sgemm", speed, at_least=at_least, detail=detail)


def _against_peers(ours: Cost, peers: dict[str, Cost], at_least: float | None = None) -> Figure:
    fastest = min(peers, key=lambda name: peers[name].cpu)
    detail = "; ".join(f"{name} {cost}" for name, cost in {"ldscope": ours, **peers}.items())
    speed = peers[fastest].cpu / ours.cpu
    return Figure(f"speed over {fastest}", speed, at_least=at_least, detail=detail)


def _slowdown(bench: Bench, label: str, harder: Job, plain: Job, at_most: float) -> Figure:
    after, before = time_ldscope(bench, harder), time_ldscope(bench, plain)
    detail = f"{after}; against {before}"
    return Figure(label, after.cpu / before.cpu, at_most=at_most, detail=detail)


def _against_formula(bench: Bench, job: Job) -> Figure:
    """Check the timed run's scores at SNPs spread along the chromosome, to float32's precision."""
    bed, ours = job.panel.bed(bench), _exported(bench, job)
    bp = snp_table(bed)["BP"].to_numpy()
    annot = np.ones((len(bp), 1))
    if job.annotated:
        annot = _read(baseline_like_annot(bed)).drop("CHR", "BP", "SNP", "CM").to_numpy()
    errors = []
    for snp in np.linspace(0, len(bp) - 1, CHECKED_SNPS, dtype=int).tolist():
        partners = np.flatnonzero(np.abs(bp - bp[snp]) <= 1_000 * job.window_kb)
        expected = naive.ld_scores(bed, snp, partners, annot)
        actual = ours.filter(BP=bp[snp]).select("^ld:.*$").row(0)
        errors.append(np.abs(actual - expected) / (1 + np.abs(expected)))
    label, detail = "largest error of the timed run", f"over 1 + |score|, at {CHECKED_SNPS} SNPs"
    return Figure(label, np.max(errors), "", at_most=1e-6, detail=detail, any_size=True)


def _difference_from_pyldsc(bench: Bench, job: Job) -> Figure:
    """No target, as pyldsc's windows are wider. `agreement` compares like with like."""
    ours, theirs = _both_scores(bench, job)
    difference = 100 * float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    detail = "root mean square; pyldsc widens its windows to whole chunks"
    return Figure("difference from pyldsc's timed run", difference, "%", detail=detail)


def _both_scores(bench: Bench, job: Job) -> tuple[np.ndarray, np.ndarray]:
    """ldscope's and pyldsc's scores (SNPs, terms), for every SNP that pyldsc scored."""
    theirs = _read(job.output(bench, "pyldsc") / "scores.l2.ldscore.gz")
    ours = theirs.select("SNP").join(_exported(bench, job), "SNP", "left", maintain_order="left")
    return ours.select("^ld:.*$").to_numpy(), theirs.select("^.*L2$").to_numpy()


def _exported(bench: Bench, job: Job) -> pl.DataFrame:
    out = job.output(bench, "ldscope")
    if not (table := out / "scores.tsv").exists():
        run([LDSCOPE, "export", out / "store", "--out", table, "--format", "table"])
    return _read(table)


def _read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, separator="\t", infer_schema_length=None, glob=False)
