"""Rows for `ldscope munge`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr

from benchmarks.harness import LDSCOPE, Bench, Cost, Figure, note
from benchmarks.scoring import PYLDSC
from ldscope.formats.outputs import whole

ROWS_READ, QUICK_ROWS, BLOCK = 5_000_000, 50_000, 500_000


def munge(bench: Bench) -> Iterator[Figure]:
    """Munge 5 million rows of fastGWA text to .sumstats.gz"""
    ours, out = _time_ldscope(bench, 1), bench.output("pyldsc-munge")
    command = [bench.peer(PYLDSC) / "pyldsc", "munge", "--sumstats", _gwas(bench, 1)]
    theirs = bench.time([*command, "--out", out / "trait"], outputs=[out])
    detail = f"ldscope {ours}; pyldsc {theirs}"
    yield Figure("speed over pyldsc", theirs.cpu / ours.cpu, at_least=5, detail=detail)
    yield Figure("peak memory", ours.peak_mb, " MB", at_most=1_000)
    both = _z(bench.output("ldscope-munge-1")).join(_z(out), on="SNP")
    worst = np.abs((both["Z"] - both["Z_right"]).to_numpy()).max()
    detail = f"over {both.height:,} SNPs; pyldsc writes three decimals"
    yield Figure("largest difference in Z", worst, "", at_most=0.001, detail=detail, any_size=True)


def munge_long(bench: Bench) -> Iterator[Figure]:
    """Time to munge 50 million rows, over that for 5 million"""
    short, long = _time_ldscope(bench, 1), _time_ldscope(bench, 10)
    yield Figure("time", long.cpu / short.cpu, at_most=11, detail=f"{long}; against {short}")


ROWS = {"munge": munge, "munge-long": munge_long}


def _time_ldscope(bench: Bench, scale: int) -> Cost:
    out = bench.output(f"ldscope-munge-{scale}")
    command = [LDSCOPE, "munge", _gwas(bench, scale), "--out", out / "trait.sumstats.gz"]
    return bench.time([*command, "--threads", 1], outputs=[out])


def _z(folder: Path) -> pl.DataFrame:
    return pl.read_csv(folder / "trait.sumstats.gz", separator="\t", columns=["SNP", "Z"])


def _gwas(bench: Bench, scale: int) -> Path:
    """Null results in fastGWA's layout, with its six significant digits."""
    count = scale * (QUICK_ROWS if bench.quick else ROWS_READ)
    path = bench.work / "sumstats" / f"gwas-{count}.fastGWA"
    if not path.exists():
        note(f"writing {path.name}")
        with whole(path) as draft, draft.open("wb") as file:
            for start in range(0, count, BLOCK):
                rows = _block(np.arange(start, min(start + BLOCK, count)), count)
                rows.write_csv(file, separator="\t", include_header=not start)
    return path


def _block(index: np.ndarray, count: int) -> pl.DataFrame:
    rng, size, bases = np.random.default_rng(index[0]), len(index), pl.Series(list("ACGT"))
    first, freq, z = (
        rng.integers(4, size=size),
        rng.uniform(0.02, 0.98, size),
        rng.normal(size=size),
    )
    n = rng.integers(440_000, 450_000, size)
    se = 1 / np.sqrt(2 * freq * (1 - freq) * n)
    per_chromosome = -(-count // 22)
    columns = {
        "CHR": index // per_chromosome + 1,
        "SNP": "rs" + pl.Series(index * 48_271 % 999_999_937 + 1).cast(pl.String),
        "POS": (index % per_chromosome + 1) * (130_000_000 // per_chromosome),
        "A1": bases.gather(first),
        "A2": bases.gather(first ^ rng.choice([2, 1, 3], size, p=[0.68, 0.16, 0.16])),
        "N": n,
    }
    numbers = {"AF1": freq, "BETA": z * se, "SE": se, "P": 2 * ndtr(-np.abs(z))}
    return pl.DataFrame(columns | {k: pl.Series(x).round_sig_figs(6) for k, x in numbers.items()})
