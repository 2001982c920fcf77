"""P values of a fit's terms, against shifted copies of each."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Indices
from ldscope.engine.blocks import stretches_in
from ldscope.engine.context import FitContext
from ldscope.engine.quantities import Quantity
from ldscope.engine.traits import AlignedSumstats
from ldscope.regression.shifts import Footprints, ShiftedCopies, overshoots
from ldscope.regression.sums import Rows

# Under these nulls, a term is like the rest of the genome.
_TESTED = ("tau", "enrichment", "scv_enrichment", "omega", "cov", "cov_excess")
_TESTED_AS = {"xi": "cov", "xi_excess": "cov_excess"}
_ROWS_AT_ONCE = 2_048  # to stay in cache


def shifted_copies(rows: Rows, trait: AlignedSumstats, context: FitContext) -> ShiftedCopies:
    """Neighbouring blocks are joined into stretches that LD does not link."""
    count = stretches_in(context.blocks.megabases_of(trait.used))
    return ShiftedCopies(rows, context.all_snp_score, int(min(count, len(rows.edges) - 1)))


class TermTests:
    """One weighted regression's tests. Like `BlockSums`, it takes in the stream of scores.

    The regression's weights w are not the rows' precisions under the null, `even.weight`. So a term
    with score x has the variance of least squares times its emphasis, the mean of w / even over
    w x^2.
    """

    grams: Floats
    """Each block's X'WX, for the coefficients that are free. It is set after the stream."""
    by_design: Floats | None = None
    """The regression's own replicates, if another estimator has improved on them."""

    def __init__(self, context: FitContext, trait: AlignedSumstats, rows: Rows, even: Rows) -> None:
        self._context, self._trait, self._rows, self._even = context, trait, rows, even
        self._sums = np.zeros((3, len(rows.edges) - 1, len(context.design.columns)))

    def add(self, first_row: int, x: NDArray[np.floating], pool: Executor | None = None) -> None:
        """Add to each block's sums of w x^2 w / even, of w x^2 and of w |x| l."""
        rows, count = slice(first_row, first_row + x.shape[1]), self._sums.shape[2]
        weight, even = self._rows.weight(rows), self._even.weight(rows)
        plain = weight * self._rows.scale(rows) ** 2
        both = np.array([plain * weight / np.where(even > 0, even, 1), plain], x.dtype)
        by_ld = (plain * self._context.all_snp_score[rows]).astype(x.dtype)
        for block, piece in self._rows.pieces(rows.start, rows.stop, _ROWS_AT_ONCE):
            part = slice(piece.start - first_row, piece.stop - first_row)
            sizes = np.abs(x[:count, part])
            self._sums[2, block] += sizes @ by_ld[part]
            self._sums[:2, block] += both[:, part] @ np.square(sizes, out=sizes).T

    @cached_property
    def _copies(self) -> ShiftedCopies:
        return shifted_copies(self._even, self._trait, self._context)

    @np.errstate(divide="ignore", invalid="ignore")  # an empty term has no P
    def apply(
        self,
        coefficients: Floats,
        quantities: dict[str, Quantity],
        linear: dict[str, Quantity],
        columns: Indices,
    ) -> dict[str, Quantity]:
        """The quantities of these `coefficients`, with their two-sided P values.

        `linear` are the same quantities for a unit of each coefficient in turn. `columns` has each
        term's place in the regression, or -1.
        """
        tested, sums = dict(quantities), self._sums[:, :, columns.clip(0)]
        emphasis = sums[0].sum(axis=0) / sums[1].sum(axis=0)
        beyond = overshoots(self.grams, coefficients)
        for name in filter(quantities.__contains__, _TESTED):
            replicates, contrasts = quantities[name].contrast, linear[name].contrast
            assert replicates is not None and contrasts is not None
            contrasts, n_scores = np.nan_to_num(contrasts), len(self._context.all_snp_columns)
            free = contrasts[: self.grams.shape[1]]
            footprints = Footprints.of(self.grams, n_scores, free, columns, sums[2]).evened(
                emphasis
            )
            residuals, own = replicates[0] - replicates[1:] - beyond @ free, None
            if (plain := self.by_design) is not None:
                own = (plain[0] - plain[1:]) @ contrasts - overshoots(self.grams, plain) @ free
            tails = self._copies.log10_tails(replicates[0], residuals, footprints, own)
            logs = np.minimum(tails.min(axis=0) + np.log10(2), 0)
            logs[~replicates.any(axis=0)] = 0  # the contrast is 0 by definition
            tested[name] = replace(quantities[name], log10_p=logs)
        for name in filter(quantities.__contains__, _TESTED_AS):
            tested[name] = replace(quantities[name], log10_p=tested[_TESTED_AS[name]].log10_p)
        return tested
