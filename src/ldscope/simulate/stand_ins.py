"""Annotations made from any panel, in place of those that the papers' designs take from files."""

from pathlib import Path

import polars as pl

from ldscope.simulate.design_file import FOLDER

MODEL, LD_SCORES, REGIONS = "stand-ins.toml", "stand-in-ld.bed", "stand-in-regions.bed"
FILES = (MODEL, LD_SCORES, REGIONS)
LD_WINDOW = "100kb"
_PERIOD_BP, _REGION_BP = 60_000, 10_000  # super-enhancers hold a sixth of common SNPs too


def write_stand_ins(kind: str, scores: pl.DataFrame, folder: Path) -> Path:
    """Write a model file and its intervals, from `CHR BP ld:base` of every SNP."""
    bp = pl.col("BP").cast(pl.Int64)
    tables = {LD_SCORES: scores.select("CHR", start=bp - 1, end=bp, value="ld:base")}
    if kind == "ldspec":
        starts = scores.select("CHR", start=bp // _PERIOD_BP * _PERIOD_BP)
        starts = starts.unique(maintain_order=True)
        tables[REGIONS] = starts.with_columns(end=pl.col("start") + _REGION_BP)
    for name, table in tables.items():
        with (folder / name).open("wb") as file:
            table.write_csv(file, separator="\t", include_header=False)
    (folder / MODEL).write_bytes((FOLDER / "stand-ins" / f"{kind}.toml").read_bytes())
    return folder / MODEL
