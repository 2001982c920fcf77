"""One trait's regression on the baseline and the controls, to which each candidate is added.

As in ldsc, there is one weighted fit. With l the sum of a SNP's scores, the candidate's among them,
M the sum of the terms' sizes, w the LD score over regression SNPs and a the intercept (1 if free):

    W = 1 / [ (a + t N max(l, 1))^2 max(w, 1) ],   t = clip((mean chi2 - a) / mean(N l), 0, 1 / M)
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ldscope.analyses.celltypes.candidates import TermScores
from ldscope.arrays import Floats
from ldscope.engine.blocks import Blocks
from ldscope.engine.context import FitContext
from ldscope.engine.estimators import check_enough, naming_collinear
from ldscope.engine.term_tests import shifted_copies
from ldscope.engine.traits import AlignedSumstats, Response
from ldscope.engine.weights import chi2_weights
from ldscope.regression.border import Border, Bordered
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.sums import Rows
from ldscope.regression.tails import upper_log10_p


class SharedRegression:
    """The part of the regression that all candidates with these controls have in common."""

    def __init__(
        self, trait: AlignedSumstats, context: FitContext, controls: TermScores, blocks: Blocks
    ) -> None:
        self.controls, self._context = controls, context
        absent = np.zeros(len(trait.used), np.bool_)
        absent[controls.absent] = True
        self.trait = trait = trait.without(absent, "no score")
        response, scores, columns = Response.of(trait), context.scores, context.design.columns
        names = [*controls.names, *(name.removeprefix("ld:") for name in columns)]
        check_enough(response, len(names) + 2)
        self._intercept = 1.0 if response.intercept is None else response.intercept
        self._ld = scores.total(*columns) + controls.values.sum(0, np.float64)
        self._precision = trait.used / np.maximum(scores.total("weight_ld"), 1)
        self._size = np.nansum(context.sizes) + controls.sizes.sum()
        self._mean_x = trait.mean(trait.n * self._ld)

        slope = self._slopes(np.zeros(1), np.zeros(1))
        rows = Rows(
            response.y,
            lambda part: self._weights(np.zeros((1, 1)), slope, part)[0],
            response.n,
            np.broadcast_to(1.0, len(trait.n)),
            blocks.on(trait.used).edges,
        )
        rows = rows.with_fixed(response.intercept)
        with naming_collinear(response, names):
            self._border = Border(rows, self._stream, len(names))
        self._copies = None if context.is_original else shifted_copies(rows, trait, context)

    def fit(self, tested: TermScores, exact: bool) -> tuple[list[Bordered], Floats]:
        """Each candidate's fit, and log10 of its one-sided P.

        Coefficients are the candidate's, the controls', the baseline's and the intercept.
        """
        shares = self.trait.n * self.trait.used / self.trait.count
        slopes = self._slopes(np.array([values @ shares for values in tested.values]), tested.sizes)

        def weights(numbers: NDArray, part: slice) -> Floats:
            return self._weights(tested.values[numbers, part], slopes[numbers], part)

        ld = self._context.all_snp_score
        fits, footprints = self._border.fit(tested.values, weights, ld, exact)
        taus = np.column_stack([fit.coefficients[:, 0] for fit in fits])
        if self._copies:
            logs = self._copies.log10_tails(taus[0], footprints.residuals(taus), footprints)[0]
            return fits, np.where([fit.empty for fit in fits], np.nan, logs)
        errors = np.where([fit.fragile for fit in fits], np.nan, Jackknife.equal(taus).se(taus))
        with np.errstate(divide="ignore", invalid="ignore"):
            return fits, upper_log10_p(taus[0] / errors)

    def h2(self, fit: Bordered, size: float) -> Floats:
        """The replicates of sum M tau, for the fit of a candidate whose M is `size`."""
        sizes = np.concatenate([[size], self.controls.sizes, self._context.sizes])
        return fit.coefficients[:, : len(sizes)] @ sizes

    def _slopes(self, mean_x: Floats, sizes: Floats) -> Floats:
        """t, for candidates with these means of N l and these sizes."""
        means = self._mean_x + mean_x
        slopes = np.divide(
            self.trait.mean_chi2 - self._intercept,
            means,
            out=np.zeros_like(means),
            where=means != 0,
        )
        return slopes.clip(0, 1 / self._context.total_size(self._size + sizes))

    def _weights(self, candidates: NDArray, slopes: Floats, part: slice) -> Floats:
        ld, n = candidates + self._ld[part], self.trait.n[part]
        return chi2_weights(ld, n, slopes[:, None], self._intercept, self._precision[part])

    def _stream(self) -> Iterator[tuple[int, NDArray]]:
        for first, x in self._context.scores.stream(self._context.design.columns):
            controls = self.controls.values[:, first : first + x.shape[1]]
            yield first, np.vstack([controls, x]) if len(controls) else x
