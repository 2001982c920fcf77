"""The SNP table on which a model is evaluated, and checks of its genetic map."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import thresholds
from ldscope.errors import InputError, some
from ldscope.formats.spellings import find_chromosome

T = TypeVar("T")
_SYSTEMS = {r"^(\d+|[XYZW]|XY|MT?)$": "0", r"^[IVX]+$": "I", r"^\d+[A-Za-z]$": "0A", r"\d+": "0"}
Points = tuple[NDArray, NDArray]  # positions in base pairs and in cM


@dataclass(frozen=True)
class Chromosome:
    """One chromosome of a panel. Its tables stay on disk until a column is asked for."""

    name: str
    snps: pl.LazyFrame  # the SNPs in use, by position: SNP BP CM A1 A2 FREQ MAF, and `listed_row`
    listed: pl.LazyFrame  # `SNP BP` of all that the panel lists here, in use or not
    n_snps: int
    n_listed: int
    map_doubt: str | None = None  # a sentence on why `CM` is not to be used

    def __len__(self) -> int:
        return self.n_snps

    def __getitem__(self, column: str) -> pl.Series:
        return self.snps.select(column).collect().to_series()

    @property
    def kept(self) -> NDArray[np.integer]:
        """Where the SNPs in use stand among those listed."""
        return self["listed_row"].to_numpy()


@dataclass(frozen=True)
class Genome:
    """The chromosomes with SNPs in use, in the order in which the panel lists them."""

    chromosomes: tuple[Chromosome, ...]
    first_rows: dict[str, int]  # where each starts in the panel's whole list
    n_listed: int
    _files: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def positions(self) -> list[NDArray[np.int64]]:
        return [chromosome["BP"].cast(pl.Int64).to_numpy() for chromosome in self.chromosomes]

    def once(self, read: Callable[[str], T], path: str) -> T:
        """Read a file that many terms share, such as a gene model, only the first time."""
        if (read, path) not in self._files:
            self._files[read, path] = read(path)
        return self._files[read, path]

    def by_chromosome(self, rows: pl.DataFrame, source: object) -> list[pl.DataFrame]:
        """A file's rows for each chromosome, by their `CHR`."""
        parts = rows.partition_by("CHR", as_dict=True)
        names = self.spellings(rows["CHR"], source)
        return [parts.get((name,), rows.clear()) for name in names]

    def spellings(self, found: pl.Series, source: object) -> list[str]:
        """Each chromosome's name in a file that has the names `found`.

        A file may lack the panel's chromosomes, but not name them in another system.
        """
        runs = found.cast(pl.String).drop_nulls().rle().struct.unnest()
        theirs = dict(runs.group_by("value", maintain_order=True).sum().rows())
        ours = [chromosome.name for chromosome in self.chromosomes]
        ours = [find_chromosome(name, theirs, ours) or name for name in ours]
        others = {name: theirs[name] for name in theirs.keys() - ours}
        systems = set(map(_system, others))
        sizes = zip(ours, map(len, self.chromosomes), strict=True)
        lost = {name: n for name, n in sizes if name not in theirs and _system(name) not in systems}
        n_rows, n_other = sum(theirs.values()), sum(others.values())
        if 2 * n_other > n_rows and 2 * sum(lost.values()) > sum(map(len, self.chromosomes)):
            raise InputError(
                f"{source} has chromosome names such as "
                f"{some([name for name in theirs if name in others][:3])} in {n_other:,} of its "
                f"{n_rows:,} rows, and the panel has {some(list(lost)[:3])}. Rename one of them."
            )
        return ours

    def listed_rows(self, chromosome: Chromosome, n_rows: int) -> NDArray[np.integer] | None:
        """Where a chromosome's SNPs stand in a file that has no IDs and `n_rows` rows.

        The file follows the panel's list for this chromosome or for all. None if it fits neither.
        """
        if n_rows == chromosome.n_listed:
            return chromosome.kept
        return (
            chromosome.kept + self.first_rows[chromosome.name] if n_rows == self.n_listed else None
        )


def _system(name: str) -> str:
    """What the names of one system have in common.

    >>> [_system(name) for name in ("7", "X", "IV", "2L", "LG3", "NC_000001.10")]
    ['0', '0', 'I', '0A', 'LG0', 'NC_0.0']
    """
    for pattern, mark in _SYSTEMS.items():
        name = re.sub(pattern, mark, name)
    return name


def unordered_alleles() -> list[pl.Expr]:
    """`low high`: a key that is the same for `A1 A2` in either order and any letter case."""
    alleles = pl.col("A1", "A2").cast(pl.String).str.to_uppercase()
    return [pl.min_horizontal(alleles).alias("low"), pl.max_horizontal(alleles).alias("high")]


def own_map(bp: NDArray, cm: NDArray) -> Points | None:
    """A panel's own map without its level ends, or None if it is flat or not sorted."""
    steps = np.diff(cm)
    if not (steps >= 0).all() or not (rises := np.flatnonzero(steps)).size:
        return None
    ends = [rises[0], rises[-1] + 1]
    return bp[ends], cm[ends]


def map_doubt(snp_bp: NDArray, points: Points) -> str | None:
    """What seems wrong with a map for SNPs at these positions, as the end of a sentence."""
    (first, last), (low, high) = (values[[0, -1]].tolist() for values in points)
    before, after = snp_bp[snp_bp < first], snp_bp[snp_bp > last]
    n_beyond = len(before) + len(after)
    length = sum(
        np.minimum(np.diff(bp), thresholds.LEAST_BEYOND_MAP_BP).sum() for bp in (before, after)
    )
    many = (
        n_beyond > thresholds.MOST_BEYOND_MAP * len(snp_bp)
        and length > thresholds.LEAST_BEYOND_MAP_BP
    )
    if many or length > thresholds.MOST_BEYOND_MAP_BP:
        return (
            f"covers only {first:,} to {last:,} bp, and {n_beyond:,} of the {len(snp_bp):,} SNPs "
            "lie beyond that, so it seems to be cut short or for another genome build"
        )
    if last - first < thresholds.SHORTEST_JUDGED_MAP_BP:
        return None
    rate = 1e6 * (high - low) / (last - first)
    if rate < thresholds.LEAST_CM_PER_MB and high < thresholds.MOST_MORGANS:
        return f"has {rate:.2g} cM per Mb, so it seems to be in Morgans, each of which is 100 cM"
    if rate > thresholds.MOST_CM_PER_MB:
        return f"has {rate:,.0f} cM per Mb, so it seems not to be in cM"
    return None
