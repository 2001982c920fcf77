"""The row at the LDSPEC paper's width: its people, window and terms, on a slice of a chromosome."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks import biobank_panel, naive
from benchmarks.baseline_sp import preset_options
from benchmarks.harness import LDSCOPE, PROGRAMS, Bench, Cost, Figure, note, run
from benchmarks.panels import pair_count, panel_maf, sample_count, snp_table
from ldscope.formats.outputs import whole
from ldscope.ld.source import TILE
from ldscope.scoring import cost
from ldscope.scoring.memory import parse_size
from ldscope.scoring.settings import Tuning
from ldscope.scoring.tiles import tile_windows
from ldscope.store.manifest import ALL
from ldscope.store.reader import ScoreStore

PEOPLE, LENGTH, WINDOW, BUDGET = 337_000, 12_000_000, 5_000_000, "8GB"
SMALL = (2_000, 1_200_000)
GENOME_SNPS = 14_800_000
AUTOSOME_MB = (249, 243, 198, 191, 181, 171, 159, 146, 141, 136, 135)  # GRCh37
AUTOSOME_MB += (134, 115, 107, 103, 90, 81, 78, 59, 63, 48, 51)
CHECKED_SNPS = 9
CLASSES = {"common": (0.05, 1.0), "lowfreq": (0.005, 0.05)}
DISTANCES = {"0_100bp": (0, 100), "100bp_1kb": (100, 1_000), "1_10kb": (1_000, 10_000)}
_SECONDS = {"s": 1, "min": 60, "h": 3600}


def paper_width(bench: Bench) -> Iterator[Figure]:
    """All 301 terms, 337,000 people, 12 Mb at 5 SNPs a kb, +-5 Mb, with --memory 8GB"""
    for size in [SMALL] if bench.quick else [SMALL, (PEOPLE, LENGTH)]:  # the first compiles
        bed = panel(bench, *size)
        out = bench.output(f"ldscope-{bed.stem}-paper-width")
        command = [LDSCOPE, "score", bed, "--out", out / "store", *preset_options(bed)]
        command += ["--window", f"{WINDOW}bp", "--derived", "alt", "--threads", 1]
        command += ["--memory", BUDGET]
        ours = bench.time(command, outputs=[out])
    store, bp = ScoreStore.open(out / "store"), snp_table(bed)["BP"].to_numpy()
    manifest = store.manifest
    n_terms = len(manifest.snp_terms) + len(manifest.pair_terms)
    pairs = store.sums.pair_counts[ALL, 0] / 2 / len(bp)
    genic = pairs[[term.name.startswith("gene_") for term in manifest.pair_terms]].sum()
    detail = f"{len(bp):,} SNPs; {genic:.0f} same-gene pairs a SNP"
    yield Figure("terms", n_terms, "", at_least=301, at_most=301, detail=detail, any_size=True)
    yield _against_sgemm(bed, bp, ours)
    yield Figure("peak memory", ours.peak_mb, " MB", at_most=parse_size(BUDGET) / 1e6)
    yield from _against_dry_run(run([*command, "--dry-run"]), ours, store)
    yield from _against_formula(bed, bp, store)
    yield _projection(bp, store, ours, pairs.sum())


ROWS = {"paper-width": paper_width}


def panel(bench: Bench, n_samples: int, length: int) -> Path:
    bed = bench.work / "panels" / f"{n_samples}x{length // 1000}kb.bed"
    if not bed.exists():
        note(f"simulating {bed.name}")
        biobank_panel.simulate(bed, n_samples, length)
    return bed


def _against_sgemm(bed: Path, bp: NDArray, ours: Cost) -> Figure:
    """The rate is the best on 20,000 people, as a longer product is a sum of such."""
    people, pairs = sample_count(bed), pair_count(bp, WINDOW)
    flops = 2 * 20_000 * float(run([sys.executable, PROGRAMS / "blas.py", 20_000]))
    seconds = 2 * people * pairs / flops
    detail = (
        f"ldscope {ours}, {ours.wall:.0f} s by the clock; sgemm {seconds:.0f} s, from {pairs:,} "
        f"unordered pairs at its best measured rate, {flops / 1e9:.0f} GFLOPS"
    )
    return Figure("speed over bare sgemm", seconds / ours.cpu, at_least=10, detail=detail)


def _against_dry_run(printed: str, ours: Cost, store: ScoreStore) -> Iterator[Figure]:
    said = {line[:13].strip(): line[13:].split(",")[0] for line in printed.splitlines()}
    number, unit = said["CPU time"].split()
    disk = sum(file.stat().st_size for file in store.path.rglob("*") if file.is_file())
    for label, ratio in (
        ("CPU time", float(number) * _SECONDS[unit] / ours.cpu),
        ("Peak memory", parse_size(said["Peak memory"]) / ours.peak_bytes),
        ("Disk", parse_size(said["Disk"]) / disk),
    ):
        yield Figure(
            f"--dry-run over measured: {label}", ratio, "x", 0.7, 1.3, f"predicted {said[label]}"
        )


def _against_formula(bed: Path, bp: NDArray, store: ScoreStore) -> Iterator[Figure]:
    """Every LD score, and the proximity and same-gene directional scores, of a few SNPs."""
    known, b = naive_ld(bed, bp), 1 / (sample_count(bed) - 2)
    targets = known["targets"]
    inside = np.abs(bp - bp[targets, None]) <= WINDOW
    scores, snps = store.scores_of("1", store.manifest.scored_columns), store.panel_of("1")
    r = known["r"]
    bracket = (r**2 - b * (1 - r**2)) * inside
    ld = {
        f"ld:{term.name}": bracket @ snps[f"annot:{term.name}"].cast(pl.Float64).to_numpy()
        for term in store.manifest.snp_terms
    }
    dld = {}
    for name, first, second, between in _pair_terms(known, bp):
        products = r[:, first] * r[:, second]
        counted = inside[:, first] & inside[:, second]
        dld[f"dld:{name}"] = 2 * ((products - b * (between - products)) * counted).sum(axis=1)
    for kind, expected in (("ld", ld), ("dld", dld)):
        truth = np.array(list(expected.values())).T
        errors = np.abs(scores.select(list(expected))[targets].to_numpy() - truth)
        yield Figure(
            f"largest error of the timed run: {kind}",
            np.max(errors / (1 + np.abs(truth))),
            "",
            at_most=1e-6,
            detail=f"over 1 + |score|; {len(expected)} terms at {len(targets)} SNPs, "
            f"up to {np.abs(truth).max():,.0f}",
            any_size=True,
        )


def naive_ld(bed: Path, bp: NDArray) -> dict[str, NDArray]:
    """The r of some targets with all SNPs, and of close and same-gene pairs, made once."""
    if not (path := bed.with_suffix(".naive.npz")).exists():
        note(f"computing {path.name}")
        targets, maf = np.linspace(0, len(bp) - 1, CHECKED_SNPS, dtype=int), panel_maf(bed)
        blocks = naive.chunks(np.arange(len(bp)), 16)
        known = {"targets": targets, "r": naive.correlations(bed, targets, blocks)}
        gtf = (bed.with_suffix(".baseline-sp") / "genes.gtf").read_text().splitlines()
        genes = [(int(f[3]), int(f[4])) for f in map(str.split, gtf) if f[2] == "gene"]
        for name, (low, high) in CLASSES.items():
            snps = np.flatnonzero((low <= maf) & (maf < high))
            stops = np.searchsorted(bp[snps], bp[snps] + 10_000)
            known[f"near_{name}"] = naive.close_pairs(bed, snps, stops, 32)
            members = [snps[(start <= bp[snps]) & (bp[snps] <= end)] for start, end in genes]
            pairs = [naive.close_pairs(bed, m, np.full(len(m), len(m)), 192) for m in members]
            known[f"gene_{name}"] = np.hstack(pairs)
        with whole(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **known)
    return dict(np.load(path))


def _pair_terms(known: dict[str, NDArray], bp: NDArray) -> Iterator[tuple]:
    """Each checked term's name, its pairs' two SNPs, and their r."""
    for maf_class in CLASSES:
        for family, (low, high) in (DISTANCES | {"gene": (0, np.inf)}).items():
            pairs = known[f"{'gene' if family == 'gene' else 'near'}_{maf_class}"]
            (first, second), r = pairs[:2].astype(int), pairs[2]
            apart = bp[second] - bp[first]
            for label, sign in (("pos", 1), ("neg", -1)):
                kept = (low <= apart) & (apart < high) & (sign * r > 0)
                yield f"{family}_{maf_class}_{label}", first[kept], second[kept], r[kept]


def _projection(bp: NDArray, store: ScoreStore, ours: Cost, pairs_a_snp: float) -> Figure:
    """The measured time, scaled by the planner's count of work on evenly spread SNPs."""
    manifest, tuning = store.manifest, Tuning()
    n_terms = len(manifest.snp_terms), len(manifest.pair_terms)
    prices, load = cost.nominal_prices(manifest.n_samples, *n_terms), round(TILE * pairs_a_snp)

    def windows(positions: NDArray) -> NDArray:
        bounds = np.searchsorted(positions, [positions - WINDOW, positions + WINDOW + 1])
        return tile_windows(bounds, len(positions), TILE)

    def price(chromosome: NDArray, start: int, stop: int) -> float:
        first, last = chromosome[0, start], chromosome[1, stop - 1]
        own, loads = chromosome[:, start:stop] - first, np.full(last - first, load)
        sizes = TILE, tuning.product_sample, tuning.reach
        return cost.count_work(own, start - first, loads, *sizes).at(prices)

    spacing = 1e6 * sum(AUTOSOME_MB) / GENOME_SNPS
    genome = [windows(np.arange(0, 1e6 * mb, spacing)) for mb in AUTOSOME_MB]
    costs = [cost.tile_costs(w, np.full(w.shape[1], load), prices) for w in genome]
    edges = cost.balanced_edges(costs, tuning.shard_windows * 2 * WINDOW / spacing / TILE)
    shards = [price(w, *ends) for w, e in zip(genome, edges, strict=True) for ends in pairwise(e)]
    uncut = sum(price(w, 0, w.shape[1]) for w in genome)
    hours = ours.cpu / 3600 / price(measured := windows(bp), 0, measured.shape[1])
    detail = (
        f"{len(shards)} shards, the longest {60 * hours * max(shards):.0f} minutes; "
        f"their edges are {1 - uncut / sum(shards):.0%} of it"
    )
    return Figure("projected for 14.8 million SNPs", hours * sum(shards), " h", detail=detail)
