"""The test of a term against shifted copies of itself.

A small term's estimate T is skewed, and its jackknife error is small just when T is, so their ratio
is far from normal. T is a sum over stretches of genome. The design gives stretch b the share s_b of
T's variance, and the term fills some length of it. Under the null that part is distributed as the
residuals' sum e over any window of that length. So a copy of the term is T* = sum_b sqrt(s_b) e_b,
with each window put at random. The term and its copies are scaled alike:

    t = T / sqrt(sum_b r_b^2 + V sum_b s_b^2)

Here r_b is stretch b's part of the residual, and V is T's variance by the windows. The first sum is
the jackknife's variance, and decides for a term that is all over the genome. The second counts as
one more stretch, and decides for one locus. P is the rank of t among the copies. Past the last few
of them it falls as Student's t does, with 1 / sum_b s_b^2 degrees of freedom.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Indices
from ldscope.regression.sums import Rows
from ldscope.regression.tails import upper_log10_p
from ldscope.thresholds import COPIES, FEWEST_COPIES_BEYOND, LEAST_OF_ONE_SIGN, WINDOW_OVER_TERM

_PLACES = 1 << 14  # for a window, evenly along the genome
_LENGTHS_AN_OCTAVE = 2
_MOST_CELLS = 1 << 17  # runs of rows in which the residuals are summed


@dataclass(frozen=True)
class Footprints:
    """Where in the genome some linear estimates come from, as arrays (blocks, estimates)."""

    variances: Floats
    """The block's part of the estimate's variance, if the weights were the rows' precisions."""
    overlaps: Floats
    """sum w x l, for the score x of the estimate's term and the sum l of all terms' scores."""
    squares: Floats
    """sum w x^2."""
    extents: Floats
    """sum w |x| l. A pair term's score has either sign, so that its overlap may cancel."""

    @classmethod
    def of(
        cls, grams: Floats, n_scores: int, contrasts: Floats, columns: Indices, extents: Floats
    ) -> "Footprints":
        """From the blocks' X'WX, whose first `n_scores` columns make l.

        `contrasts` is (coefficients, estimates), and `columns` has each term's own, or else -1.
        """
        influence = _solved(grams, contrasts)
        variances = np.array([(gram @ influence * influence).sum(axis=0) for gram in grams])
        with_ld, is_fitted = grams[:, :, :n_scores].sum(axis=2), columns >= 0
        overlaps = np.where(is_fitted, with_ld[:, columns], with_ld @ influence)
        squares = np.where(is_fitted, grams[:, columns, columns], variances)
        return cls(variances, overlaps, squares, np.where(is_fitted, extents, np.abs(overlaps)))

    def evened(self, emphasis: Floats) -> "Footprints":
        """Under precisions that are the weights over each estimate's `emphasis`."""
        sums = (values / emphasis for values in (self.overlaps, self.squares, self.extents))
        return Footprints(self.variances * emphasis, *sums)

    @np.errstate(divide="ignore", invalid="ignore")
    def residuals(self, replicates: Floats) -> Floats:
        """The blocks' r_b, for coefficients that were each fitted beside no other small term."""
        return (replicates[0] - replicates[1:]) * (1 - self.variances / self.variances.sum(axis=0))


def overshoots(grams: Floats, replicates: Floats) -> Floats:
    """How much more each deletion moves the coefficients than that block's residual accounts for.

    A move d_b solves (G - G_b) d_b = u_b, where the block's part of the estimate is G^-1 u_b. So it
    is G^-1 G_b d_b too far: nearly all of it, for a term that lies within the block.
    """
    moves = (replicates[0] - replicates[1:])[:, : grams.shape[1]]
    return _solved(grams, np.einsum("bij,bj->ib", grams, moves)).T


def _solved(grams: Floats, columns: Floats) -> Floats:
    """G^-1 times these columns, for the sum G of the blocks' X'WX. Empty terms get 0."""
    total = grams.sum(axis=0)
    norms = np.sqrt(np.diag(total))[:, None]
    live = norms[:, 0] > 0
    scaled = total[live][:, live] / (norms[live] * norms[live].T)
    solved = np.zeros_like(columns)
    solved[live] = np.linalg.solve(scaled, columns[live] / norms[live]) / norms[live]
    return solved


class ShiftedCopies:
    """One regression's residuals along the genome, in which length is measured as sum w l^2."""

    def __init__(self, rows: Rows, ld: Floats, n_stretches: int) -> None:
        """The residuals are those of a fit of the score `ld` alone, which knows no enrichment."""
        everywhere, n_blocks = slice(None), len(rows.edges) - 1
        weights, y, x = rows.weight(everywhere), rows.y(everywhere), rows.scale(everywhere) * ld
        weighted, cells = weights * x, np.arange(0, len(x), len(x) // _MOST_CELLS + 1)
        sums = np.array([np.add.reduceat(weighted * v, cells) for v in (x, rows.offset, y)])
        weights = weights * rows.offset
        normal = np.array([sums.sum(axis=1), [weights @ v for v in (x, rows.offset, y)]])
        slope = normal[0, 0] or 1
        fitted = np.linalg.lstsq(normal[:, :2] / [slope, normal[1, 1] or 1], normal[:, 2])[0]
        residuals = sums[2] - (fitted / [slope, normal[1, 1] or 1]) @ sums[:2]
        self._positions = np.append(0, np.cumsum(sums[0])) / slope
        self._residuals = np.append(0, np.cumsum(residuals)) / np.sqrt(slope)
        self._length = slope
        self._starts = np.unique(np.arange(n_stretches) * n_blocks // n_stretches)

    @np.errstate(divide="ignore", invalid="ignore")  # an empty term has no P
    def log10_tails(
        self,
        estimates: Floats,
        residuals: Floats,
        footprints: Footprints,
        by_design: Floats | None = None,
    ) -> Floats:
        """log10 P of the upper and of the lower tail, for estimates whose blocks' r_b are given.

        If a better estimator made them, `by_design` are the r_b of the regression itself.
        """
        total = footprints.variances.sum(axis=0)
        own = np.square(self._by_stretch(residuals)).sum(axis=0)
        shares = self._by_stretch(footprints.variances).clip(0) / total
        if by_design is not None:
            total = total * np.fmin(own / np.square(self._by_stretch(by_design)).sum(axis=0), 1)
        overlaps, extents = map(self._by_stretch, (footprints.overlaps, footprints.extents))
        coherent = np.maximum(overlaps**2, LEAST_OF_ONE_SIGN * extents**2)
        lengths = np.nansum(shares * coherent / self._by_stretch(footprints.squares), axis=0)
        widths = np.clip(WINDOW_OVER_TERM * lengths / self._length, 1 / _MOST_CELLS, 0.25)
        steps = np.round(_LENGTHS_AN_OCTAVE * np.log2(widths))
        leans = (shares * overlaps).sum(axis=0) / (shares * extents).sum(axis=0)
        known = np.isfinite(estimates + own) & (total > 0)
        tails = np.full((2, len(total)), np.nan)
        for step in np.unique(steps[known]):
            alike = known & (steps == step)
            windows = self._windows(2 ** (step / _LENGTHS_AN_OCTAVE))
            part, variance = shares[:, alike].T, windows.var()
            one_stretch = np.vecdot(part, part)
            t = estimates[alike] / np.sqrt(own[alike] + variance * total[alike] * one_stretch)
            copies = _copies(part, windows / np.sqrt(variance))
            copies[leans[alike, None] < np.linspace(-1, 1, COPIES)] *= -1
            tails[:, alike] = [
                _beyond(side * t, side * copies, 1 / one_stretch) for side in (1, -1)
            ]
        return tails

    def _by_stretch(self, by_block: Floats) -> Floats:
        return np.add.reduceat(by_block, self._starts)

    def _windows(self, width: float) -> Floats:
        """The residuals' sums over windows that hold this share of the genome, which is a circle.

        They are scaled to the whole genome's length, and for having been made to add up to 0.
        """
        starts = np.arange(_PLACES) / _PLACES
        first, last = np.interp([starts, (starts + width) % 1], self._positions, self._residuals)
        return (last - first) / np.sqrt(width * (1 - width))


@lru_cache(maxsize=4)
def _places(n_stretches: int) -> NDArray[np.int16]:
    return np.random.default_rng(0).integers(_PLACES, size=(n_stretches, COPIES), dtype=np.int16)


def _copies(shares: Floats, windows: Floats) -> NDArray[np.float32]:
    """t of each copy, for terms with these shares, and for windows of variance 1."""
    e, s = windows.astype(np.float32)[_places(shares.shape[1])], shares.astype(np.float32)
    root = np.sqrt(s)
    estimates, one_stretch = root @ e, np.vecdot(s, s)[:, None]
    residual = s @ e**2 - 2 * estimates * ((root * s) @ e) + estimates**2 * one_stretch
    return estimates / np.sqrt(residual.clip(0) + one_stretch)


def _beyond(t: Floats, copies: NDArray[np.float32], degrees: Floats) -> Floats:
    """log10 P(t* >= t), for each row of copies."""
    count = np.count_nonzero(copies >= t[:, None], axis=1)
    edge = np.partition(copies, -FEWEST_COPIES_BEYOND, axis=1)[:, -FEWEST_COPIES_BEYOND]
    further = upper_log10_p(t, degrees) - upper_log10_p(edge, degrees)
    return np.log10(np.maximum(count, FEWEST_COPIES_BEYOND) / COPIES) + np.minimum(further, 0)
