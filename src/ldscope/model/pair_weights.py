"""The factors that make a pair term continuous. A rule's factors multiply."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats

CURVE_BP = (10, 10_000)  # the curve is flat below the first, and ends at the second
CURVE_TERMS = 5
_KNOTS = (1, 1, 1, 2, 3, 4, 4, 4)  # in log10 bp


@dataclass(frozen=True)
class Ends:
    """Some pairs, and what is known of each SNP."""

    first: NDArray[np.int32]
    second: NDArray[np.int32]
    position: NDArray[np.int64]
    annotations: Mapping[str, Floats]
    partners: Mapping[str, Floats]  # counts, by the name of the term in which they are counted

    @property
    def distance(self) -> NDArray[np.int64]:
        return self.position[self.second] - self.position[self.first]


@dataclass(frozen=True)
class Decay:
    """exp(-distance / length)"""

    length: int

    def __call__(self, ends: Ends) -> Floats:
        return np.exp(-ends.distance / self.length)


@dataclass(frozen=True)
class Product:
    """a(i) a(j)"""

    annotation: str

    def __call__(self, ends: Ends) -> Floats:
        values = ends.annotations[self.annotation]
        return values[ends.first] * values[ends.second]


@dataclass(frozen=True)
class Similarity:
    """exp(-|a(i) - a(j)| / scale)"""

    annotation: str
    scale: float = 1

    def __call__(self, ends: Ends) -> Floats:
        values = ends.annotations[self.annotation]
        return np.exp(-np.abs(values[ends.first] - values[ends.second]) / self.scale)


@dataclass(frozen=True)
class Spline:
    """One row of `curve_basis`."""

    number: int

    def __call__(self, ends: Ends) -> Floats:
        return curve_basis()[self.number, ends.distance]


@dataclass(frozen=True)
class Crowding:
    """1 / sqrt((1 + partners of i) (1 + partners of j))"""

    counted_in: str

    def __call__(self, ends: Ends) -> Floats:
        room = (1 + ends.partners[self.counted_in]) ** -0.5
        return room[ends.first] * room[ends.second]


Factor = Decay | Product | Similarity | Spline | Crowding


@cache
def curve_basis() -> Floats:
    """Quadratic B-splines in log distance, as (`CURVE_TERMS`, base pairs). Columns sum to 1."""
    x = np.log10(np.maximum(np.arange(CURVE_BP[1]), CURVE_BP[0]))
    knots = np.array(_KNOTS, np.float64)[:, None]
    basis = ((knots[:-1] <= x) & (x < knots[1:])).astype(np.float64)
    for degree in (1, 2):  # Cox and de Boor's recursion
        span = knots[degree:] - knots[:-degree]
        rising = (x - knots[:-degree]) / np.where(span > 0, span, 1)
        basis = (rising * basis)[:-1] + ((1 - rising) * basis)[1:]
    return basis
