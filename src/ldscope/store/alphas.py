"""Scores at any alpha in a range, from scores at a few.

A score is a sum over partners of a weight v^(1 + alpha), v = 2p(1-p), times something that does
not depend on alpha. Over a panel's range of v, that weight is a combination of its values at a few
nodes, to 3 parts in 10 million:

    v^(1 + alpha) = sum over nodes i of c_i(alpha) v^(1 + alpha_i)

So every score and total is the same combination of its values at the nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ldscope.errors import InputError

_TOLERANCE = 3e-7  # of any one partner's weight
_MOST_NODES = 24


def at_alpha(score: str, alpha: float) -> str:
    """The name of a score at another alpha than the store's.

    >>> at_alpha("int:50", -0.45)
    'int:50@-0.45'
    """
    return f"{score}@{alpha + 0.0:.10g}"


@dataclass(frozen=True)
class AlphaGrid:
    """The scores that can be had at any alpha from `low` to `high`."""

    scores: tuple[str, ...]
    low: float
    high: float
    least_v: float  # of the panel's SNPs that vary
    nodes: tuple[float, ...] = ()
    requested: tuple[float, ...] = ()  # the values that `export` writes

    def with_fewest_nodes(self) -> "AlphaGrid":
        trials = np.linspace(self.low, self.high, 41)
        for count in range(2, _MOST_NODES + 1):
            nodes = _chebyshev_points(self.low, self.high, count).round(6)
            grid = replace(self, nodes=tuple(nodes.tolist()))
            if max(grid._fit(alpha)[1] for alpha in trials) <= _TOLERANCE:
                break
        return grid

    def weights(self, v: NDArray[np.float64]) -> NDArray[np.float64]:
        """(nodes, SNPs). A constant SNP has none."""
        varies = v > 0
        return np.exp(np.outer(np.add(self.nodes, 1), np.log(np.where(varies, v, 1)))) * varies

    def node_columns(self, score: str) -> list[str]:
        return [f"node{i}:{score}" for i in range(len(self.nodes))]

    def coefficients(self, alpha: float) -> NDArray[np.float64]:
        """c(alpha), which combines the nodes."""
        if not self.low - 1e-9 <= alpha <= self.high + 1e-9:
            again = f", or score again with --alpha {alpha:g}" if -1 <= alpha <= 1 else ""
            raise InputError(
                f"These scores serve alpha from {self.low:g} to {self.high:g}, not {alpha:g}. "
                f"Choose one in that range{again}."
            )
        return self._fit(alpha)[0]

    def recipe(self, name: str) -> tuple[list[str], NDArray[np.float64]]:
        """The columns and the coefficients that make the score with a name from `at_alpha`."""
        score, _, alpha = name.rpartition("@")
        if score not in self.scores:
            raise KeyError(name)
        return self.node_columns(score), self.coefficients(float(alpha))

    def _fit(self, alpha: float) -> tuple[NDArray[np.float64], float]:
        """Least squares in the weight's relative error, and the largest such error."""
        log_v = _chebyshev_points(np.log(min(self.least_v, 0.1)), np.log(0.5), 64)
        ratios = np.exp(np.outer(log_v, np.subtract(self.nodes, alpha)))
        scale = np.linalg.norm(ratios, axis=0)
        c = np.linalg.lstsq(ratios / scale, np.ones(len(log_v)), rcond=1e-13)[0] / scale
        return c, float(np.abs(ratios @ c - 1).max())


def combined(nodes: Sequence[NDArray], coefficients: NDArray[np.float64]) -> NDArray[np.float32]:
    """A score from its nodes. The coefficients alternate in sign, so the sum is in float64."""
    return (coefficients @ np.array(nodes, np.float64)).astype(np.float32)


def _chebyshev_points(low: float, high: float, count: int) -> NDArray[np.float64]:
    return (low + high) / 2 - (high - low) / 2 * np.cos(np.pi * (np.arange(count) + 0.5) / count)
