"""The cross-trait interaction coefficient, one fit a window.

    E[z1_j z2_j] = a + sqrt(N1_j N2_j) [ sum_c tau_c l(j, c) + nuisance + theta int(j) ]

theta is the covariance between the two traits' interaction effects, for a pair of SNPs. The
regressors are those of the one-trait test, and the weights follow the pair's h2 and gencov. The
adjusted test's allowance for misfit is the geometric mean of the two traits' own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ldscope.analyses.interactions.adjustment import ALL_SNP_SCORE
from ldscope.analyses.interactions.average import Evidence, any_window_p, window_weights
from ldscope.analyses.interactions.model import choose_model
from ldscope.analyses.interactions.regress import INTERCEPT, RESPONSE, NamedGrams, stream_regressors
from ldscope.analyses.interactions.tables import AVERAGE
from ldscope.analyses.rg.kernels import Columns, Vector
from ldscope.analyses.rg.pair import Mask, PairFit
from ldscope.analyses.rg.regress import Regressors, expected, held, streamed_grams, weighted_rows
from ldscope.analyses.rg.signed import UNSIGNED, Signed
from ldscope.engine.design import Design
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.model.terms import BASE
from ldscope.regression.blocks import block_edges
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import CollinearError, solve
from ldscope.regression.tails import two_sided_p

_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("trait1", "trait2", "window", "test"), pl.String),
    **dict.fromkeys(("theta", "theta_se", "theta_p", "tagged", "tagged_se", "weight"), pl.Float64),
    "n_snps": pl.Int64,
}


@dataclass(frozen=True)
class CrossFit:
    """Each window's fit for one pair. NaN marks a value that cannot be had."""

    theta: Vector  # (replicates, windows)
    allowance: Vector  # for misfit, which joins the jackknife's error
    weights: Vector  # (replicates, windows), for their average
    n_snps: int


class CrossFitter:
    """Fits any pair. Threads may share it."""

    def __init__(self, scores: ScoreSet, design: Design, unadjusted: bool) -> None:
        self.model = replace(choose_model(scores, design, unadjusted), partners=[BASE])
        self._given, self._windows = design.columns, self.model.all_columns
        self._names = self._given + self._windows + self.model.nuisance
        stream = partial(stream_regressors, scores, design, self.model, ahead=False)
        self._stream = held(stream, len(self._names) * scores.manifest.n_scored)
        self._pairs = np.array([scores.interaction_total(w)[design.counted] for w in self._windows])
        adjusted = self.model.adjustment is not None
        self._for_weights = Regressors(
            scores.total(*([ALL_SNP_SCORE] if adjusted else design.columns)),
            scores.total("weight_ld"),
            scores.sums.overlap[design.counted, 0, [0] if adjusted else design.fitted_snp_terms],
        )

    def fit(self, first: Signed, second: Signed, pair: PairFit, limit: float | None) -> CrossFit:
        """Keeps the SNPs with |z1 z2| below `limit`, or else as each trait's own test does."""
        alone = [t.without_outliers(t.max_n) for t in (first.observed(), second.observed())]
        used = (first.kinds == second.kinds) & (first.kinds > UNSIGNED)
        if limit is None:
            used &= alone[0].used & alone[1].used
        else:
            used &= np.abs(first.z * second.z) < limit
        if (count := int(np.count_nonzero(used))) < len(self._names) + 3:
            raise InputError(
                f"{count} SNPs are too few to fit interactions. Give whole GWAS files."
            )
        grams, misfit = self._grams(first, second, pair, used), 0.0
        if adjustment := self.model.adjustment:
            length = np.sqrt(grams.of([ALL_SNP_SCORE]).sum())
            misfit = np.sqrt(np.prod([adjustment.misfit(t, length) for t in alone if t.count]))
        beside = self._given + grams.beyond(self._given, self.model.nuisance)
        fixed = None if pair.gencov.free_intercept else pair.gencov.intercept
        thetas, evidence = zip(
            *(_window(grams, beside, score, fixed) for score in self._windows), strict=True
        )
        allowance = misfit * np.sqrt([window.inverse.sum() for window in evidence])
        return CrossFit(np.column_stack(thetas), allowance, window_weights(evidence), count)

    def _grams(self, first: Signed, second: Signed, pair: PairFit, used: Mask) -> NamedGrams:
        gencov, scores = pair.gencov, self._for_weights
        columns = Columns(
            first.z, first.root_n, second.z, second.root_n, scores.ld, scores.weight_ld, used
        )
        model = expected(scores.total_m, gencov.total, gencov.intercept, (pair.h2_1, pair.h2_2))
        rows = weighted_rows(columns, model, block_edges(used, len(gencov.totals) - 1))
        if self.model.adjustment:
            rows = self.model.adjustment.weighted(rows)
        sums = streamed_grams(rows, self._stream(), len(self._names))
        return NamedGrams(sums, [*self._names, INTERCEPT, RESPONSE])

    def table(self, fits: Mapping[tuple[str, str], tuple[CrossFit, float]]) -> pl.DataFrame:
        """Each fit comes with the factor that takes a covariance to the liability scale."""
        rows = [
            {"trait1": names[0], "trait2": names[1], "test": self.model.test, "n_snps": fit.n_snps}
            | row
            for names, (fit, scale) in fits.items()
            for row in self._rows(fit, scale)
        ]
        return pl.DataFrame(rows, _SCHEMA).fill_nan(None)

    @np.errstate(invalid="ignore", divide="ignore")
    def _rows(self, fit: CrossFit, scale: float) -> list[dict[str, Any]]:
        jackknife, exists = Jackknife.equal(fit.theta), ~np.isnan(fit.theta[0])

        def cells(name: str, factors: Vector | float) -> dict[str, Vector]:
            values, allowance = fit.theta * factors, fit.allowance * factors
            mean = (fit.weights * values)[:, exists].sum(axis=1) if exists.any() else values[:, 0]
            se = jackknife.se(np.column_stack([values, mean]))
            se = np.hypot(se, np.append(allowance, fit.weights[0] @ allowance))
            return {name: np.append(values[0], mean[0]), f"{name}_se": se}

        columns = cells("theta", 1.0) | cells("tagged", self._pairs * scale)
        p = [two_sided_p(z) for z in (columns["theta"] / columns["theta_se"])[:-1]]
        p.append(any_window_p(fit.theta, fit.allowance, jackknife))
        columns |= {"theta_p": np.array(p), "weight": np.append(fit.weights[0], np.nan)}
        labels = self.model.labels
        return [
            {"window": label} | {name: float(values[i]) for name, values in columns.items()}
            for i, label in enumerate(labels + [AVERAGE] * (len(labels) > 1))
        ]


def _window(
    grams: NamedGrams, beside: list[str], score: str, intercept: float | None
) -> tuple[Vector, Evidence]:
    try:
        solution = solve(grams.of([*beside, score, INTERCEPT, RESPONSE]), intercept)
    except CollinearError:
        raise InputError(
            f"{score} cannot be fitted, as the scores are collinear over the pair's SNPs. Give "
            "more SNPs, or fit fewer --terms."
        ) from None
    theta = solution.coefficients[:, [-2]]
    jackknife = Jackknife.equal(theta)
    if solution.empty[-2]:
        return theta[:, 0] * np.nan, Evidence.of(grams.of(beside), theta[:, :0], jackknife)
    free = [INTERCEPT] * (intercept is None)
    evidence = Evidence.of(grams.of([*beside, *free, score]), theta, jackknife)
    if solution.fragile[-2]:
        theta[1:] = np.nan
    return theta[:, 0], evidence
