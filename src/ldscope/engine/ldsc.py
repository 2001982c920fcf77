"""LD score regression's weights and fits (Bulik-Sullivan et al. 2015, Finucane et al. 2015).

E[chi2_j] = a + N_j sum_c tau_c l(j, c). With l the sum of a SNP's scores, M the sum of the terms'
sizes and w its LD score over regression SNPs, a SNP weighs

    W(h2, a) = 1 / [ (a + clip(h2, 0, 1) N max(l, 1) / M)^2 max(w, 1) ]
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.observed import Observed
from ldscope.errors import InputError
from ldscope.regression.blocks import block_edges, kept_per_block
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import Solution, estimate, solve
from ldscope.regression.sums import BlockSums, Rows

DEFAULT_BLOCKS = 200
TWO_STEP_CUTOFF = 30
NULL_MEDIAN = 0.4549  # of chi-square, to ldsc's digits
REWEIGHTINGS = 2
_TOLERATED_SHARE = 0.02  # of the mean chi-square above 1, that the cutoff may move to the intercept
_SAMPLED_ROWS = 20_000  # enough to predict that

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class _Weights:
    """W(M tau, intercept) for a stretch of rows, and 0 for a row that is not used."""

    used: NDArray[np.bool_]
    n: Vector
    ld: Vector
    weight_ld: Vector
    m: float
    tau: float
    intercept: float = 1.0

    @classmethod
    def starting(
        cls,
        trait: Observed,
        ld: Vector,
        weight_ld: Vector,
        m: float,
        intercept: float | None = None,
    ) -> "_Weights":
        intercept = 1.0 if intercept is None else intercept
        mean_x = np.einsum("i,i,i", trait.n, ld, trait.used) / trait.count
        tau = (trait.mean(trait.chi2) - intercept) / mean_x
        return cls(trait.used, trait.n, ld, weight_ld, m, tau, intercept)

    def __call__(self, rows: slice) -> Vector:
        tau = min(max(self.tau, 0), 1 / self.m)
        precision = self.used[rows] / np.maximum(self.weight_ld[rows], 1)
        return snp_weights(self.ld[rows], self.n[rows], tau, self.intercept, precision)


def snp_weights(
    ld: Vector, n: Vector, tau: Vector | float, intercept: float, precision: Vector
) -> Vector:
    """W for tau = h2 / M and precision = 1 / max(w, 1). `ld` and `tau` may have a row a model."""
    expected = np.maximum(ld, 1)
    expected *= n
    expected *= tau
    expected += intercept or 1  # exactly 0, as when every Z is 0, would give infinite weights
    expected *= expected
    return np.divide(precision, expected, out=expected)


def one_step_rows(
    trait: Observed,
    ld: Vector,
    weight_ld: Vector,
    m: float,
    blocks: int,
    intercept: float | None = None,
) -> Rows:
    """The regression for several scores: weights from the mean chi-square, never updated."""
    return _rows(trait, _Weights.starting(trait, ld, weight_ld, m, intercept), blocks)


def reweighted(
    trait: Observed,
    ld: Vector,
    weight_ld: Vector,
    m: float,
    blocks: int,
    intercept: float | None = None,
) -> tuple[Solution, NDArray[np.int64]]:
    """Fit one score, updating the weights twice. Returns (tau, intercept) and the blocks' sizes."""
    start = _Weights.starting(trait, ld, weight_ld, m, intercept)
    rows = _rows(trait, start, blocks)
    solution = _iterate(rows, ld, _sums(rows, ld, start), start, intercept)
    return solution, kept_per_block(rows.edges, trait.used)


def two_step(
    trait: Observed,
    ld: Vector,
    weight_ld: Vector,
    m: float,
    blocks: int,
    cutoff: float = TWO_STEP_CUTOFF,
) -> tuple[Solution, NDArray[np.int64]]:
    """Fit one score. Returns (tau, intercept) and the sizes of the blocks.

    The intercept comes from the SNPs with chi-square below the cutoff, and tau from all SNPs with
    that intercept fixed. Tau's delete values then move with the intercept's, by
    -sum(W x) / sum(W x^2) for x = N l under the starting weights.
    """
    modest = trait.used & (trait.chi2 < cutoff)
    if (count := np.count_nonzero(modest)) < 4:
        raise InputError(
            f"{trait.trait}: only {count} SNPs have chi-square below {cutoff:g}, too few "
            "to estimate the intercept. Give all of a GWAS's SNPs, not its top hits."
        )
    start = _Weights.starting(trait, ld, weight_ld, m)
    rows = _rows(trait, replace(start, used=modest), blocks)

    # As in ldsc, the first step's reweighting takes N l / mean(N) for the score.
    scaled = replace(start, used=modest, ld=trait.n * ld / trait.mean(trait.n))
    first = _iterate(rows, ld, _sums(rows, ld, replace(start, used=modest)), scaled, None)
    intercepts = first.coefficients[:, 1]

    grams = _sums(rows, ld, start)
    coupling = grams[:, 0, 1].sum() / grams[:, 0, 0].sum()
    taus = _iterate(rows, ld, grams, start, intercepts[0]).coefficients[:, 0]
    taus -= coupling * (intercepts - intercepts[0])
    solution = replace(first, coefficients=np.column_stack([taus, intercepts]))
    return solution, kept_per_block(rows.edges, trait.used)


def unbiased_cutoff(trait: Observed, ld: Vector, weight_ld: Vector, fit: Solution) -> float | None:
    """A higher cutoff, if the usual one clearly biases this two-step `fit`.

    The cutoff c is meant for outliers, but a strong polygenic signal reaches it too: a SNP with
    mean e and q = c / e has E[(chi2 - e) 1(chi2 < c)] = -e sqrt(2q / pi) exp(-q / 2).
    Regressing that on the scores predicts the intercept's bias. The slope of e comes from
    chi-squares capped at c, so that large loci do not pass for such a signal. The bias is clear if
    it is above both the intercept's standard error and a share of the inflation. The cutoff then
    scales with the mean chi-square.
    """
    intercepts = fit.coefficients[:, 1]
    intercept, mean_chi2 = intercepts[0], trait.mean(trait.chi2)
    polygenic = trait.mean(np.minimum(trait.chi2, TWO_STEP_CUTOFF)) - intercept
    if mean_chi2 <= 1 or polygenic <= 0:
        return None
    rows = np.flatnonzero(trait.used)[:: 1 + trait.count // _SAMPLED_ROWS]
    x = np.stack([trait.n[rows] * ld[rows], np.ones(len(rows))])
    mean = np.maximum(intercept + polygenic * x[0] / x[0].mean(), 1)
    q = TWO_STEP_CUTOFF / mean
    lost = mean * np.sqrt(2 * q / np.pi) * np.exp(-q / 2)
    root = 1 / (mean * np.sqrt(np.maximum(weight_ld[rows], 1)))
    _, bias = np.linalg.lstsq((x * root).T, -lost * root, rcond=None)[0]
    se = float(Jackknife.equal(intercepts).se(intercepts))
    clear = bias > max(se, _TOLERATED_SHARE * (mean_chi2 - 1))
    return float(np.ceil(TWO_STEP_CUTOFF * mean_chi2)) if clear else None


def _iterate(
    rows: Rows, ld: Vector, grams: Vector, weights: _Weights, fixed: float | None
) -> Solution:
    """From the sums under the starting weights to the third fit."""
    for step in range(1, REWEIGHTINGS + 1):
        tau, intercept = estimate(grams, fixed)
        weights = replace(weights, tau=tau, intercept=intercept)
        grams = _sums(rows, ld, weights, by_block=step == REWEIGHTINGS)
    return solve(grams, fixed)


def _sums(rows: Rows, ld: Vector, weights: _Weights, by_block: bool = False) -> Vector:
    edges = rows.edges if by_block else rows.edges[[0, -1]]
    of_blocks = BlockSums(replace(rows, weight=weights, edges=edges), [0])
    of_blocks.add(0, ld[None])
    return of_blocks.grams


def _rows(trait: Observed, weights: _Weights, blocks: int) -> Rows:
    ones = np.broadcast_to(1.0, len(trait.n))
    return Rows(trait.chi2, weights, trait.n, ones, block_edges(weights.used, blocks))
