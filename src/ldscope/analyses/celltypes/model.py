"""One trait's regression on the baseline and the controls, to which each candidate is added.

As in ldsc, there is one weighted fit. With l the sum of a SNP's scores, the candidate's among them,
M the sum of the terms' sizes, w the LD score over regression SNPs and a the intercept (1 if free):

    W = 1 / [ (a + t N max(l, 1))^2 max(w, 1) ],   t = clip((mean chi2 - a) / mean(N l), 0, 1 / M)
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.analyses.celltypes.candidates import Columns
from ldscope.engine.design import collinear
from ldscope.engine.ldsc import DEFAULT_BLOCKS, snp_weights
from ldscope.engine.observed import Observed
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.regression.blocks import block_edges
from ldscope.regression.border import Border, Bordered
from ldscope.regression.solve import CollinearError
from ldscope.regression.sums import Rows

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Baseline:
    scores: ScoreSet
    columns: list[str]
    sizes: Array  # its terms' M; NaN where that is not known


class Model:
    def __init__(
        self,
        trait: Observed,
        baseline: Baseline,
        controls: Columns,
        blocks: int | None,
        intercept: float | None,
    ) -> None:
        self.controls, self._baseline = controls, baseline
        absent = np.zeros(len(trait.used), np.bool_)
        absent[controls.absent] = True
        self._trait = trait = trait.without(absent, "no score")
        names = [*controls.names, *(name.removeprefix("ld:") for name in baseline.columns)]
        if (count := trait.count) < len(names) + 4:
            raise InputError(
                f"{count} SNPs are too few to fit {len(names) + 2} coefficients. Give statistics "
                "for more of the scored SNPs, or a smaller baseline."
            )
        self.n_snps, self._intercept = count, 1.0 if intercept is None else intercept
        self._ld = baseline.scores.total(*baseline.columns) + controls.values.sum(0, np.float64)
        self._precision = trait.used / np.maximum(baseline.scores.total("weight_ld"), 1)
        self._size = np.nansum(baseline.sizes) + controls.sizes.sum()
        self._excess = trait.mean(trait.chi2) - self._intercept
        self._mean_x = trait.mean(trait.n * self._ld)

        slope = self._slopes(np.zeros(1), np.zeros(1))
        rows = Rows(
            trait.chi2 - intercept if intercept else trait.chi2,
            lambda part: self._weights(np.zeros((1, 1)), slope, part)[0],
            trait.n,
            np.broadcast_to(float(intercept is None), len(trait.n)),
            block_edges(trait.used, blocks or DEFAULT_BLOCKS),
        )
        try:
            self._border = Border(rows, self._stream, len(names))
        except CollinearError as error:
            names.append("the intercept")
            raise collinear([names[i] for i in error.columns], f" over {count:,} SNPs") from None

    def fit(self, tested: Columns, exact: bool) -> list[Bordered]:
        """Coefficients are the candidate's, the controls', the baseline's and the intercept."""
        shares = self._trait.n * self._trait.used / self.n_snps
        slopes = self._slopes(np.array([values @ shares for values in tested.values]), tested.sizes)

        def weights(numbers: NDArray, part: slice) -> Array:
            return self._weights(tested.values[numbers, part], slopes[numbers], part)

        return self._border.fit(tested.values, weights, exact)

    def h2(self, fit: Bordered, size: float) -> Array:
        """The replicates of sum M tau, for the fit of a candidate whose M is `size`."""
        sizes = np.concatenate([[size], self.controls.sizes, self._baseline.sizes])
        return fit.coefficients[:, : len(sizes)] @ sizes

    def _slopes(self, mean_x: Array, sizes: Array) -> Array:
        """t, for candidates with these means of N l and these sizes."""
        means = self._mean_x + mean_x
        slopes = np.divide(self._excess, means, out=np.zeros_like(means), where=means != 0)
        return slopes.clip(0, 1 / np.maximum(self._size + sizes, 1))

    def _weights(self, candidates: NDArray, slopes: Array, part: slice) -> Array:
        ld, n = candidates + self._ld[part], self._trait.n[part]
        return snp_weights(ld, n, slopes[:, None], self._intercept, self._precision[part])

    def _stream(self) -> Iterator[tuple[int, NDArray]]:
        for first, x in self._baseline.scores.stream(self._baseline.columns):
            controls = self.controls.values[:, first : first + x.shape[1]]
            yield first, np.vstack([controls, x]) if len(controls) else x
