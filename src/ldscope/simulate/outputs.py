"""A simulation's outputs: summary statistics, effects, phenotypes and stand-in annotations."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xopen import xopen

from ldscope.jit import kernel
from ldscope.simulate.design_file import FOLDER
from ldscope.simulate.traits import SimulatedTrait, Simulator, column
from ldscope.simulate.truth import expected_variance, scaled_effects

DETAILS = ("effects", "phenotypes", "interactions")
_ROWS = 1 << 14  # formatted at a time
_Z_BYTES = 11  # -12345.6789: |z| is at most sqrt(N)
_MINUS, _POINT, _ZERO = b"-.0"
STAND_IN_MODEL, _LD_SCORES, _REGIONS = "stand-ins.toml", "stand-in-ld.bed", "stand-in-regions.bed"
STAND_IN_FILES = (STAND_IN_MODEL, _LD_SCORES, _REGIONS)
STAND_IN_WINDOW = "100kb"
_PERIOD_BP, _REGION_BP = 60_000, 10_000  # super-enhancers hold a sixth of common SNPs too


class SumstatsWriter:
    """A writer of SNP A1 A2 Z N, with CHR and BP if the IDs do not tell the SNPs apart."""

    def __init__(self, snps: pl.DataFrame) -> None:
        ids = snps["SNP"]
        place = [] if ids.is_unique().all() and not (ids == ".").any() else ["CHR", "BP"]
        self._snps = snps.select("SNP", *place, "A1", "A2").rechunk()

    def frame(self, z: NDArray[np.float32], n: int) -> pl.DataFrame:
        table = self._snps.with_columns(Z=pl.Series(z), N=pl.lit(n, pl.Int32))
        return table.filter(~np.isnan(z)) if np.isnan(z).any() else table

    def write(self, path: Path, z: NDArray[np.float32], n: int) -> None:
        """Write Z to four decimals. The rest of each line is formatted once for all files."""
        # With Polars' `write_csv`, 100 GWAS of 100,000 SNPs take 1.3 times as long to simulate.
        text, edges = self._starts
        end = np.frombuffer(f"\t{n}\n".encode(), np.uint8)
        with xopen(path, "wb", compresslevel=1, threads=0) as file:
            file.write("\t".join([*self._snps.columns, "Z", "N\n"]).encode())
            for first in range(0, len(z), _ROWS):
                own, scores = edges[first : first + _ROWS + 1], z[first : first + _ROWS]
                lines = np.empty(own[-1] - own[0] + len(scores) * (_Z_BYTES + len(end)), np.uint8)
                file.write(lines[: _format(text, own, scores, end, lines)].data)

    @cached_property
    def _starts(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """The lines up to their Z, end to end, and where each begins."""
        starts = self._snps.select(pl.concat_str(pl.all(), separator="\t") + "\t").to_series()
        edges = np.append(0, np.cumsum(starts.str.len_bytes().to_numpy(), dtype=np.int64))
        return np.frombuffer(starts.str.join("").item().encode(), np.uint8), edges


@kernel
def _format(text: NDArray, edges: NDArray, z: NDArray, end: NDArray, out: NDArray) -> int:
    at, one, ten = np.uint64(0), np.uint64(1), np.uint64(10)  # unsigned: no index is wrapped
    for snp in range(len(z)):
        if np.isnan(z[snp]):
            continue
        for byte in range(np.uint64(edges[snp]), np.uint64(edges[snp + 1])):
            out[at] = text[byte]
            at += one
        out[at] = _MINUS
        at += np.uint64(z[snp] < 0)
        digits = np.uint64(abs(np.float64(z[snp])) * 1e4 + 0.5)
        length, limit = np.uint64(6), np.uint64(100_000)
        while digits >= limit:
            length, limit = length + one, limit * ten
        for back in range(one, length + one):
            if back == 5:
                out[at + length - back] = _POINT
            else:
                out[at + length - back] = _ZERO + digits % ten
                digits //= ten
        at += length
        for byte in range(np.uint64(len(end))):
            out[at] = end[byte]
            at += one
    return int(at)


def details(
    simulator: Simulator, trait: SimulatedTrait, replicate: int
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Named tables of all that was drawn, on the scale of a liability of variance 1."""
    cohort, at, b = simulator.cohort, column(replicate), scaled_effects(trait, replicate)
    effects = {"additive": b, "variance": expected_variance(simulator, np.square(b).sum())}
    for part in ("dominance", "gxe", "gxancestry"):
        if part in trait.parts:
            drawn = simulator.further_effects(part, trait.number, replicate)
            effects[part] = drawn * trait.factors[part][at]
    yield "effects", cohort.snps.hstack(pl.DataFrame(effects))

    people = {"phenotype": trait.phenotype[:, at], "studied": trait.studied[:, at].astype(np.int8)}
    people |= {name: values[:, at] for name, values in trait.parts.items()}
    people |= {f"pc{number}": pc for number, pc in enumerate(simulator.components.T, 1)}
    if "gxe" in trait.parts:
        people["exposed"] = simulator.exposed(replicate).astype(np.int8)
    yield "phenotypes", cohort.people.hstack(pl.DataFrame(people))

    if trait.networks:
        hub, partner, theta = simulator.interactions.pairs(trait.networks[at])
        ids, theta = cohort.snps["SNP"], theta * trait.factors["interactions"][at]
        pairs = {"hub": ids.gather(hub), "partner": ids.gather(partner), "theta": theta}
        yield "interactions", pl.DataFrame(pairs)


def write_stand_ins(kind: str, scores: pl.DataFrame, folder: Path) -> Path:
    """Write annotations in place of the papers' own, from `CHR BP ld:base` of every SNP."""
    bp = pl.col("BP").cast(pl.Int64)
    tables = {_LD_SCORES: scores.select("CHR", start=bp - 1, end=bp, value="ld:base")}
    if kind == "ldspec":
        starts = scores.select("CHR", start=bp // _PERIOD_BP * _PERIOD_BP)
        starts = starts.unique(maintain_order=True)
        tables[_REGIONS] = starts.with_columns(end=pl.col("start") + _REGION_BP)
    for name, table in tables.items():
        with (folder / name).open("wb") as file:
            table.write_csv(file, separator="\t", include_header=False)
    (folder / STAND_IN_MODEL).write_bytes((FOLDER / "stand-ins" / f"{kind}.toml").read_bytes())
    return folder / STAND_IN_MODEL
