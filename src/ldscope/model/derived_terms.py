"""Terms made from another source's columns: chosen, thresholded, ranked or split by MAF."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, nearest
from ldscope.model.annotations import AnnotationSource, MafBins
from ldscope.model.chromosome import Genome
from ldscope.model.terms import BASE, MAF_CLASSES, in_maf_class


@dataclass(frozen=True)
class FromSource:
    """Terms that are made from another source's columns."""

    source: AnnotationSource

    @property
    def paths(self) -> list[Path]:
        return self.source.paths


@dataclass(frozen=True)
class Chosen(FromSource):
    """Some columns of a source, or all. A name replaces one column's, or goes before several."""

    name: str | None = None
    columns: tuple[str, ...] = ()

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        for frame in self.source.evaluate(genome):
            columns = [_column(self, frame, name) for name in self.columns or frame.columns]
            if self.name is not None:
                one = len(columns) == 1
                columns = [c.alias(self.name if one else f"{self.name}_{c.name}") for c in columns]
            yield pl.DataFrame(columns)


@dataclass(frozen=True)
class Pick:
    """The sum of some columns or, given `at_least`, whether that sum reaches it."""

    name: str
    columns: tuple[str, ...]
    at_least: float | None = None


@dataclass(frozen=True)
class Picked(FromSource):
    """Several terms from one reading of a source."""

    picks: tuple[Pick, ...]

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        for frame in self.source.evaluate(genome):
            yield pl.DataFrame({pick.name: self._values(frame, pick) for pick in self.picks})

    def _values(self, frame: pl.DataFrame, pick: Pick) -> pl.Series:
        first, *others = (_column(self, frame, name).cast(pl.Float64) for name in pick.columns)
        total = sum(others, first)
        return total if pick.at_least is None else total >= pick.at_least


@dataclass(frozen=True)
class Thresholded(FromSource):
    """Whether each of a source's values is at least a limit."""

    at_least: float

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        for frame in self.source.evaluate(genome):
            yield pl.DataFrame([column.cast(pl.Float64) >= self.at_least for column in frame])


@dataclass(frozen=True)
class NormalQuantiles(FromSource):
    """Phi^-1((rank - 1/2) / n) among the n SNPs of each MAF bin, over the whole panel.

    Ties take their mean rank. SNPs in no bin get 0, as do zeros with `skip_zeros`.
    """

    skip_zeros: bool = False

    def evaluate(self, genome: Genome) -> Iterator[pl.DataFrame]:
        bins = np.concatenate(MafBins().numbers(genome))
        whole = pl.concat(self.source.evaluate(genome), how="vertical_relaxed")
        whole = pl.DataFrame({column.name: self._adjusted(column, bins) for column in whole})
        for chromosome in genome.chromosomes:
            yield whole[: len(chromosome)]
            whole = whole[len(chromosome) :]

    def _adjusted(self, column: pl.Series, bins: NDArray) -> NDArray[np.float64]:
        from scipy.special import ndtri

        values, adjusted = column.cast(pl.Float64).to_numpy(), np.zeros(len(column))
        bins = np.where(values == 0, -1, bins) if self.skip_zeros else bins
        for number in range(bins.max() + 1):
            inside = np.flatnonzero(bins == number)
            adjusted[inside] = ndtri(
                (pl.Series(values[inside]).rank().to_numpy() - 0.5) / len(inside)
            )
        return adjusted


def _column(source: AnnotationSource, frame: pl.DataFrame, name: str) -> pl.Series:
    if name not in frame.columns:
        raise InputError(
            f"{source.paths[0]} has no column named {name!r}. {nearest(name, frame.columns)}"
        )
    return frame.get_column(name)


@dataclass(frozen=True)
class MafSplit(FromSource):
    """A source each of whose columns makes a term for each MAF class."""

    classes: tuple[str, ...] = tuple(MAF_CLASSES)


def maf_masks(maf: NDArray[np.float64]) -> dict[str, pl.Series]:
    """For each MAF class, which SNPs are in it."""
    return {name: pl.Series(in_maf_class(maf, name)) for name in MAF_CLASSES}


def split_by_maf(column: pl.Series, masks: dict[str, pl.Series]) -> list[pl.Series]:
    """An annotation as a column for each MAF class. `base` stays whole."""
    if column.name == BASE:
        return [column]
    return [
        (column & mask if column.dtype == pl.Boolean else column * mask).alias(
            f"{column.name}_{name}"
        )
        for name, mask in masks.items()
    ]
