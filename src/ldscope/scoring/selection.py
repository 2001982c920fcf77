"""Which of a panel's variants are used, and where they lie on the genetic map."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.files import expand
from ldscope.formats.genetic_map import read_genetic_map
from ldscope.formats.snp_table import read_snp_list
from ldscope.ld.moments import SnpMoments
from ldscope.model.chromosome import Chromosome, Points, map_doubt, own_map
from ldscope.model.overlap import require_overlap


@dataclass
class VariantSelection:
    """The filters on a reference panel's variants, and the genetic map that places them."""

    extract: Path | None = None
    maf: float | None = None  # SNPs must be above it
    keep_constant: bool = False
    genetic_map: str | None = None
    trust_map: bool = False
    _maps: dict[str, Points] = field(default_factory=dict)  # the latest one
    _map_ends: dict[str, Points] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        maps = [] if self.genetic_map is None else expand(self.genetic_map).values()
        return [*([self.extract] if self.extract else []), *maps]

    def by_listing(self, snps: pl.DataFrame, removed: Counter[str]) -> pl.DataFrame:
        """The rows that can be used, judged without their calls."""
        a1, a2 = pl.col("A1"), pl.col("A2")
        failures = {
            "without a position": (pl.col("BP") < 0) | (pl.col("CHR") == "0"),
            "multi-allelic": a1.str.contains(",", literal=True),
            "structural variants": a1.str.contains(r"[<\[\]*]") | a2.str.contains(r"[<\[\]*]"),
        }
        if self.extract is not None:
            failures = {"not in --extract": ~pl.col("SNP").is_in(self._extracted)} | failures
        return snps.filter(_passing(snps.select(**failures).fill_null(False).to_dict(), removed))

    def by_moments(
        self, moments: SnpMoments, has_frequencies: bool, removed: Counter[str]
    ) -> NDArray[np.bool_]:
        failures = {
            "without a frequency": np.isnan(moments.total) & has_frequencies,
            "constant in the panel": (moments.variance == 0) & (not self.keep_constant),
        }
        if self.maf is not None:
            failures[f"of MAF {self.maf:g} or less"] = moments.maf <= self.maf
        return _passing(failures, removed)

    def on_map(self, chromosome: str, snps: pl.DataFrame) -> pl.DataFrame:
        """Interpolate `CM` in the genetic map, if there is one. It is level beyond the ends."""
        if self.genetic_map is None:
            return snps
        if chromosome not in self._maps:
            points = read_genetic_map(self.genetic_map, chromosome)
            if any(np.array_equal(points, earlier) for earlier in self._maps.values()):
                raise InputError(
                    f"{self.genetic_map} gives chromosome {chromosome} the same map as the one "
                    "before. Add a chromosome column, or give a file for each with @ in the path."
                )
            self._maps = {chromosome: points}
            self._map_ends[chromosome] = points[0][[0, -1]], points[1][[0, -1]]
        bp, cm = self._maps[chromosome]
        return snps.with_columns(CM=np.interp(snps["BP"].to_numpy(), bp, cm))

    def with_map_doubt(self, chromosome: Chromosome) -> Chromosome:
        """The chromosome, marked if its map seems wrong. Whatever needs cM then refuses it."""
        bp = chromosome["BP"].to_numpy()
        points = self._map_ends.get(chromosome.name) or own_map(bp, chromosome["CM"].to_numpy())
        if self.trust_map or points is None or not (doubt := map_doubt(bp, points)):
            return chromosome
        source = self.genetic_map or "the panel's cM column"
        sentence = f"The map of chromosome {chromosome.name} in {source} {doubt}"
        return replace(chromosome, map_doubt=sentence)

    def check_extract(self, panel: Sequence[Chromosome]) -> None:
        if self.extract is not None:
            require_overlap(self.extract, self._extracted.explode().to_frame("SNP"), panel)

    @cached_property
    def _extracted(self) -> pl.Series:
        assert self.extract is not None
        return read_snp_list(self.extract).implode()


def _passing(failures: dict, removed: Counter[str]) -> NDArray[np.bool_]:
    """The rows with no failure. Each of the others is counted under its first."""
    flags = np.array([np.asarray(fails) for fails in failures.values()])
    failed = np.logical_or.reduce(flags)
    counts = np.bincount(flags.argmax(axis=0)[failed], minlength=len(flags)).tolist()
    removed.update(dict(zip(failures, counts, strict=True)))
    return ~failed
