"""The interface between a source of LD and the code that folds it into scores.

A run of SNPs is cut into tiles of at most `TILE` SNPs. A source fills TILE x TILE squares
with one row for each partner SNP and one column for each target SNP.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

TILE = 256
ROUNDING = 1e-13  # an r of exactly 0 has no sign, and must not gain one from floating point
Squares = NDArray[np.float64]  # (slots, TILE, TILE)


@dataclass(frozen=True)
class Tiling:
    """A run of SNPs, cut into tiles of `size`."""

    n_snps: int
    size: int

    def span(self, tile: int) -> slice:
        return slice(tile * self.size, min((tile + 1) * self.size, self.n_snps))


class Targets(Protocol):
    """One tile of target SNPs. Partner tile `partners[i]` goes to `squares[slots[i]]`."""

    def correlations(self, partners: Sequence[int], squares: Squares, slots: NDArray) -> None:
        """Write r between each partner and each target, for the counted alleles."""

    def with_coskewness(self, partner: int, squares: Squares, slots: NDArray) -> None:
        """Write r and then V = mean(x_target^2 x_partner), with x of mean 0 and variance 1."""


class LDSource(Protocol):
    """LD within one run of SNPs. Any number of threads may use it at once."""

    def targets(self, tile: int) -> Targets: ...

    def release(self, tile: int) -> None:
        """Say that a tile will not be asked for again, so that its memory can be freed."""
