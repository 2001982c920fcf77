"""Rows for what the estimator `products` adds to the time of scoring and of a fit."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchmarks.baseline_sp import preset_options
from benchmarks.harness import LDSCOPE, Bench, BenchmarkError, Cost, Figure
from benchmarks.pairs import TENTH, time_fit
from benchmarks.panels import Panel
from benchmarks.scoring import LARGE, SMALL

_TRAITS = 5


def products_score(bench: Bench) -> Iterator[Figure]:
    """Time and size of a store with the product moments, over those without"""
    for panel in (SMALL, LARGE):
        for window in ("1Mb", "5Mb"):
            label = f"maf + proximity, {panel.n_samples:,} people, +-{window}"
            yield from _ratios(bench, label, panel, window)
    yield from _ratios(bench, "baseline-sp, 20,000 people, +-1Mb", LARGE, "1Mb", baseline_sp=True)


def products_fit(bench: Bench) -> Iterator[Figure]:
    """Time of pairs by products, over that by chi2: 301 terms, 1.48 million SNPs"""
    for count, label in ((1, "one trait"), (_TRAITS, f"{_TRAITS} traits")):
        plain, _ = time_fit(bench, TENTH, count, "chi2")
        cost, out = time_fit(bench, TENTH, count, "products")
        if set(pl.read_csv(out / "summary.tsv", separator="\t")["estimator"]) != {"products"}:
            raise BenchmarkError("the fit fell back to chi2")
        yield Figure(label, cost.cpu / plain.cpu, at_most=2, detail=f"{cost}; against {plain}")


ROWS = {"products-score": products_score, "products-fit": products_fit}


def _ratios(
    bench: Bench, label: str, panel: Panel, window: str, baseline_sp: bool = False
) -> Iterator[Figure]:
    def score(of: Panel, switch: str) -> tuple[Cost, int]:
        bed, out = of.bed(bench), bench.output("ldscope-products")
        model = preset_options(bed) if baseline_sp else ["--model", "maf", "--model", "proximity"]
        command = [LDSCOPE, "score", bed, "--out", out / "store", "--window", window, *model]
        cost = bench.time([*command, switch, "--derived", "alt", "--threads", 1], outputs=[out])
        return cost, _size(out)

    score(replace(panel, n_snps=2_000), "--products")  # compiles the kernels
    (plain, small), (cost, large) = score(panel, "--no-products"), score(panel, "--products")
    yield Figure(label, cost.cpu / plain.cpu, at_most=1.5, detail=f"{cost}; against {plain}")
    detail = f"{large / 1e6:.1f} MB; against {small / 1e6:.1f} MB"
    yield Figure("  size of the store", large / small, at_most=1.6, detail=detail)


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
