"""Windows: for each SNP, the range of SNPs that a score sums over."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, remedy
from ldscope.model.chromosome import Chromosome, Genome

BASE_PAIRS = {"Mb": 1_000_000, "kb": 1_000, "bp": 1}
_UNITS = {unit.lower(): unit for unit in ("cM", *BASE_PAIRS, "SNPs")}

Bounds = NDArray[np.int32]  # (2, SNPs): each window's first SNP, and one past its last


@dataclass(frozen=True)
class Window:
    """A distance on each side of a SNP, ends included."""

    size: float
    unit: str

    def __str__(self) -> str:
        return f"{self.size:.12g}{self.unit}"

    @classmethod
    def parse(cls, text: str) -> "Window":
        found = re.fullmatch(
            r"(\d+\.?\d*(?:e[+-]?\d\d?)?|\.\d+)\s*([a-z]+)", str(text).strip().lower()
        )
        if not found or found[2] not in _UNITS:
            raise InputError(
                f"Cannot read the window {text!r}. Give the distance on each side with its unit, "
                "such as 1cM, 500kb or 5Mb."
            )
        return cls(float(found[1]), _UNITS[found[2]])

    @classmethod
    def default(cls, genome: Genome, *, has_pair_terms: bool) -> "Window":
        if has_pair_terms:
            return cls(5, "Mb")
        return cls(1, "cM") if all(map(_has_map, genome.chromosomes)) else cls(1, "Mb")

    @classmethod
    def of_interactions(cls, label: object) -> "Window":
        """As `parse`, where a bare number counts SNPs."""
        text = str(label).strip()
        try:
            window = cls(float(text), "SNPs")
        except ValueError:
            window = cls.parse(text)
        if not 0 < window.size < np.inf or (window.unit == "SNPs" and window.size % 1):
            raise InputError(
                f"The interaction window {text!r} must be a whole number of SNPs or a distance, "
                "above 0, such as 50 or 10kb."
            )
        return window

    @property
    def reach(self) -> float:
        """In SNPs, base pairs or cM."""
        return round(self.size * BASE_PAIRS[self.unit], 6) if self.unit in BASE_PAIRS else self.size

    def bounds(self, chromosome: Chromosome, run: int = 1) -> Bounds:
        """Each SNP's window, or the union of the windows of its run of `run` SNPs."""
        if self.unit == "cM":
            _check_map(chromosome)
        bounds = self.within(chromosome)
        if run == 1:
            return bounds
        run_start = np.arange(len(chromosome)) // run * run
        run_end = np.minimum(run_start + run, len(chromosome)) - 1
        return np.array([bounds[0, run_start], bounds[1, run_end]])

    def within(self, snps: Chromosome | pl.DataFrame) -> Bounds:
        """The windows of consecutive SNPs, cut at their ends."""
        if self.unit == "SNPs":
            snp, size = np.arange(len(snps), dtype=np.int32), int(min(self.size, len(snps)))
            return np.array([np.maximum(snp - size, 0), np.minimum(snp + size + 1, len(snps))])
        place = snps["CM" if self.unit == "cM" else "BP"].to_numpy().astype(np.float64)
        reach = self.reach
        # The test is `a - b <= reach`, which `b >= a - reach` does not equal in floating point.
        first = np.searchsorted(place, place - reach - 1e-9 * (1 + np.abs(place)))
        while (too_far := np.flatnonzero(place - place[first] > reach)).size:
            first[too_far] = np.searchsorted(place, place[first[too_far]], side="right")
        return np.array([first, np.cumsum(np.bincount(first, minlength=len(place)))], np.int32)


def _check_map(chromosome: Chromosome) -> None:
    advice = remedy(
        "Give one with --genetic-map, or give a distance: --window 1Mb.",
        "Put one in the .bim's third column, or give a distance: --ld-wind-kb 1000.",
    )
    if not _has_map(chromosome):
        raise InputError(
            f"A window in cM needs a genetic map, and the panel has none for chromosome "
            f"{chromosome.name}: its cM column is constant or absent. {advice}"
        )
    centimorgans = chromosome["CM"].to_numpy()
    if (falls := np.flatnonzero(~(np.diff(centimorgans) >= 0))).size:
        raise InputError(
            f"The genetic map is not sorted: on chromosome {chromosome.name}, cM falls at "
            f"{chromosome['SNP'][int(falls[0]) + 1]}. {advice}"
        )
    if chromosome.map_doubt:
        anyway = remedy("--trust-map", "--yes-really")
        raise InputError(
            f"{chromosome.map_doubt}. A window in cM needs a whole map in cM. {advice} If the map "
            f"is right, add {anyway}."
        )


def interaction_windows(given: Iterable[object]) -> tuple[int | str, ...]:
    """Distinct windows by their labels: numbers of SNPs, then lengths, then cM, each ascending.

    >>> interaction_windows(["10 KB", 50, "5", "0.1cM", "10000bp", "25SNPs"])
    (5, 25, 50, '10kb', '0.1cM')
    """
    labels: dict[tuple[int, float], int | str] = {}
    for label in given:
        window = Window.of_interactions(label)
        kind = {"SNPs": 0, "cM": 2}.get(window.unit, 1)
        labels.setdefault((kind, window.reach), str(window) if kind else int(window.size))
    return tuple(labels[key] for key in sorted(labels))


def _has_map(chromosome: Chromosome) -> bool:
    return len(chromosome) == 1 or bool(np.ptp(chromosome["CM"].to_numpy()))
