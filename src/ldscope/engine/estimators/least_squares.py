"""The one weighted regression of z1 z2 on the scores.

    E[z1_j z2_j] = a r_jj + sqrt(N1_j N2_j) [sum_c tau_c l(j, c) + sum_k omega_k d(j, k)]

r_jj is 1 under LDSC's rules. One trait on several scores has one fit, with weights that are never
updated (`LeastSquares`). One score, or two traits, have their weights updated twice (`Reweighted`).
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.engine.blocks import Blocks
from ldscope.engine.checks import near_singular
from ldscope.engine.chi2_bins import BinSums
from ldscope.engine.context import FitContext
from ldscope.engine.estimators import (
    INTERCEPT,
    Estimate,
    Estimator,
    Fit,
    Pending,
    Shards,
    Sink,
    check_enough,
    naming_collinear,
)
from ldscope.engine.large_loci import filtered, large_loci
from ldscope.engine.panel_noise import Flattening, PanelNoise, solve_unflattened
from ldscope.engine.term_tests import TermTests
from ldscope.engine.traits import AlignedSumstats, Response
from ldscope.engine.weights import Expected, ldsc_weights, ldspec_weights
from ldscope.errors import InputError, remedy
from ldscope.notices import notice
from ldscope.regression.solve import Solution, estimate, with_last
from ldscope.regression.sums import BlockSums, Rows
from ldscope.thresholds import TWO_STEP_CUTOFF, TWO_STEP_MOST_BIAS

Edges = NDArray[np.int64]

ALMOST_ALL = 1 - 1e-6  # of large loci's sums go, so a term that lies inside one is still seen
_REWEIGHTINGS = 2
_SAMPLED_ROWS = 20_000  # enough to predict the bias of a two-step cutoff
_MOST_HELD_BYTES = 1 << 30


class LeastSquares(Estimator):
    """A trait's chi-square on the design, by the rules of LDSC or of LDSPEC."""

    def start(self, response: Response) -> Pending | Fit:
        context, trait = self.context, response.first
        if len(context.design.columns) == 1 and not context.by_ldspec:
            return self._one_score(trait)
        if trait.input.two_step:
            raise InputError(
                "--two-step is for one score under LDSC's rules. "
                + remedy("Leave it out, or add --terms base.", "Leave it out.")
            )
        noise = context.noise_for(trait)
        task = WeightedFit.of(trait, context, context.keeps_large_loci, noise=noise)
        sums, bins = task.sums(), BinSums(self.binning, task.response.first, task.rows.offset)

        def finish() -> Fit:
            fit = task.solve(sums.grams)
            return replace(fit, bins=bins.means(fit.estimate.solution.coefficients[0]))

        return Pending([sums, bins, *task.sinks], finish)

    def _one_score(self, trait: AlignedSumstats) -> Fit:
        context, cutoff, notices = self.context, trait.input.two_step, []
        if context.options.chisq_max is not None:
            trait = trait.below(context.options.chisq_max)
        response, regression = Response.of(trait), Reweighted(context)
        if by_default := cutoff is None and response.intercept is None:
            cutoff = TWO_STEP_CUTOFF
        check_enough(response, 2)
        blocks = context.blocks.of(trait.used)
        adapts = by_default and not context.is_original
        found = regression.fit(response, blocks, cutoff)
        if adapts and (higher := regression.unbiased_cutoff(trait, found)):
            cutoff, notices = higher, [notice("two_step_cutoff", cutoff=higher)]
            found = regression.fit(response, blocks, cutoff)
        large = large_loci(trait, context) if adapts and context.keeps_large_loci else None
        if large is not None:
            apart = regression.fit(response, blocks, cutoff, large)
            if found.intercept - apart.intercept > (found.intercept_se or 0) or notices:
                found, notices = apart, [*notices, notice("intercept_without_large_loci")]
        sums = BinSums(self.binning, trait)
        sums.add(0, regression.ld[None])
        name = "ldsc two-step" if cutoff else "ldsc reweighted"
        return Fit(
            response, found, name, notices, sums.means(found.solution.coefficients[0]), cutoff
        )


@dataclass(frozen=True)
class WeightedFit:
    """A response that is filtered, weighted and cut into blocks, for one fit of the design."""

    context: FitContext
    response: Response
    rows: Rows
    blocks: Blocks
    large: Mask | None
    """The loci of large effect, which the intercept does without."""
    flattening: Flattening | None

    @classmethod
    def of(
        cls,
        trait: AlignedSumstats,
        context: FitContext,
        keep_large: bool,
        more: int = 0,
        noise: PanelNoise | None = None,
    ) -> "WeightedFit":
        """`more` counts the regressors beside the design's. The fit corrects for any `noise`."""
        scores, design = context.scores, context.design
        if scores.manifest.convention == "ldspec":
            trait = replace(trait, n=np.broadcast_to(np.floor(trait.file_mean_n), len(trait.n)))
        response = Response.of(trait := filtered(trait, context, keep_large))
        check_enough(response, len(design.columns) + more + 1)
        blocks = context.blocks.of(trait.used, context.by_ldspec)
        if context.by_ldspec:
            weights = ldspec_weights(trait, scores, noise.base_margin if noise else 0)
            self_ld = scores.total("self_ld")
            rows = Rows(response.y, weights, response.n, self_ld, blocks.edges)
            flattening = noise.under_ldspec(response, self_ld) if noise else None
        else:
            ld, model = _starting(response, context, design.columns, context.sizes)
            model = noise.steadied(model) if noise else model
            rows = _rows(response, ld, scores.total("weight_ld"), model, blocks.edges)
            flattening = noise.under_ldsc(response, model) if noise else None
        large = large_loci(trait, context) if keep_large else None
        return cls(context, response, rows, blocks, large, flattening)

    def sums(self, only: Mask | None = None) -> BlockSums:
        """Empty sums of the design, for all SNPs or `only` for some."""
        rows = self.rows
        if only is not None:
            rows = replace(rows, weight=lambda part: self.rows.weight(part) * only[part])
        return BlockSums(rows, range(len(self.context.design.columns)))

    @cached_property
    def of_large(self) -> BlockSums | None:
        return None if self.large is None else self.sums(self.large)

    @cached_property
    def _tests(self) -> TermTests | None:
        context, columns = self.context, self.context.all_snp_columns
        if context.is_original:
            return None
        sizes = context.sizes[: len(columns)]
        even = ldsc_rows(self.response, context, self.blocks, columns, sizes)
        return TermTests(context, self.response.first, self.rows, even)

    @property
    def sinks(self) -> list[Sink]:
        """What has to see the stream of scores before `solve`, beside the `sums`."""
        return [sink for sink in (self.of_large, self._tests) if sink]

    def solve(self, grams: Floats) -> Fit:
        """The fit from the block sums of all SNPs."""
        context, response, columns = self.context, self.response, self.context.design.columns
        if self.blocks.n_filled < 2:
            raise InputError(
                f"{response.name}: all its SNPs lie in one jackknife block, so no error can be "
                f"estimated. Ask for more blocks with {remedy('--blocks', '--n-blocks')}."
            )
        with naming_collinear(response, columns):
            flattening, edges = self.flattening, self.blocks.edges
            solution = solve_unflattened(grams, response.intercept, flattening, edges)
            if self.of_large and self.large is not None:
                apart = flattening.without(self.large) if flattening else None
                rest = solve_unflattened(
                    grams - ALMOST_ALL * self.of_large.grams, None, apart, edges
                )
                slopes = grams[:, :-1, :-1].sum(axis=0)
                slopes = flattening.corrected_sums(slopes) if flattening else slopes
                solution = with_last(solution, slopes, rest.coefficients[:, -1])
        free = slice(len(columns) + (response.intercept is None))
        notices = near_singular(grams.sum(axis=0)[free, free], [*columns, INTERCEPT])
        by_rules = "ldspec" if context.by_ldspec else "ldsc one-step"
        found = Estimate(solution, self.blocks, context.sizes, response.intercept is None)
        if tests := self._tests:
            tests.grams = grams[:, free, free]
        name = "chi2" if context.design.is_pair_analysis else by_rules
        return Fit(response, found, name, notices, tests=tests)


def ldsc_rows(
    response: Response, context: FitContext, blocks: Blocks, columns: Sequence[str], sizes: Floats
) -> Rows:
    """LDSC's starting weights, from the sum of these scores and of these terms' sizes."""
    ld, model = _starting(response, context, columns, sizes)
    return _rows(response, ld, context.scores.total("weight_ld"), model, blocks.edges)


def _starting(
    response: Response, context: FitContext, columns: Sequence[str], sizes: Floats
) -> tuple[Floats, Expected]:
    ld, m = context.scores.total(*columns), float(context.total_size(sizes.sum()))
    return ld, Expected.starting(response, m, response.means(ld))


def _rows(response: Response, ld: Floats, weight_ld: Floats, model: Expected, edges: Edges) -> Rows:
    weights, ones = ldsc_weights(response, ld, weight_ld, model), np.broadcast_to(1.0, len(ld))
    return Rows(response.y, weights, response.n, ones, edges)


def _narrowed(values: Floats) -> NDArray[np.floating]:
    """As float32 if that loses nothing, since reading is much of a compiled pass."""
    narrow = values.astype(np.float32)
    return narrow if np.array_equal(narrow, values) else values


def held(stream: Callable[[], Shards], n_values: int) -> Callable[[], Shards]:
    """The same stream, from memory if it is small enough. Else each pass reads it afresh."""
    if 8 * n_values > _MOST_HELD_BYTES:
        return stream
    shards = [(first_row, shard.copy()) for first_row, shard in stream()]
    return lambda: shards


@dataclass(frozen=True)
class ReweightedEstimate(Estimate):
    """An estimate with the means over its SNPs, and perhaps delete values over further blocks."""

    mean_product: float
    """Of z1 z2: for an h2, the mean chi-square."""
    mean_n: float
    further_totals: Floats

    @property
    def attenuation_ratio(self) -> tuple[float, float] | None:
        """(intercept - 1) / (mean chi-square - 1) and its error, where an h2 has them."""
        if self.intercept_se is None or (inflation := self.mean_product - 1) <= 0:
            return None
        return (self.intercept - 1) / inflation, self.intercept_se / inflation


class Reweighted:
    """ldsc's iteratively reweighted least squares. Threads may share it.

    The weights start from the mean of z1 z2 and are updated twice. They then stay frozen in the
    jackknife.
    """

    _further: Edges | None = None

    def __init__(self, context: FitContext) -> None:
        scores, columns = context.scores, context.design.columns
        self.ld, self._weight_ld = scores.total(*columns), scores.total("weight_ld")
        self._context = context
        self._m = float(context.total_size(context.sizes.sum()))
        self._compiled = context.compiled and len(columns) == 1
        self._narrow = [_narrowed(v) for v in (self.ld, self._weight_ld) if self._compiled]
        self._stream: Callable[[], Shards] = lambda: [(0, self.ld[None])]
        if len(columns) > 1:
            self._stream = held(lambda: scores.stream(columns), len(columns) * len(self.ld))

    def with_further(self, edges: Edges | None) -> "Reweighted":
        """The same regression, whose fits also get a second jackknife with these edges."""
        other = copy(self)
        other._further = edges
        return other

    def fit(
        self, response: Response, blocks: Blocks, two_step: float | None, large: Mask | None = None
    ) -> ReweightedEstimate:
        """With `two_step`, the intercept comes from the SNPs below it, and outside `large` loci."""
        means = self._means(response)
        start = Expected.starting(response, self._m, means)
        with naming_collinear(response, self._context.design.columns):
            if two_step:
                modest = self.modest(response, two_step)
                if large is not None:
                    modest &= ~large
                blocks = blocks.on(modest)
                solutions = self._in_two_steps(response, modest, start, blocks, float(means[2]))
            else:
                solutions = self._iterate(response, start, blocks)
        sizes, is_free = self._context.sizes, response.intercept is None
        further = solutions[-1].coefficients[:, :-1] @ sizes
        return ReweightedEstimate(
            solutions[0], blocks, sizes, is_free, float(means[0]), float(means[2]), further
        )

    def modest(self, response: Response, cutoff: float) -> Mask:
        """The SNPs of the first step."""
        modest = response.used & (response.first.chi2 < cutoff)
        if not response.is_square:
            modest &= response.second.chi2 < cutoff
        if (count := np.count_nonzero(modest)) < 4:
            raise InputError(
                f"{response.name}: only {count} SNPs have chi-square below {cutoff:g}, too few to "
                "estimate the intercept. Give all of a GWAS's SNPs, or raise --two-step."
            )
        return modest

    def _in_two_steps(
        self, response: Response, modest: Mask, start: Expected, blocks: Blocks, mean_n: float
    ) -> list[Solution]:
        """The intercept from the `modest` SNPs, then tau from all with that intercept fixed.

        Tau's delete values move with the intercept's, by -sum(W x) / sum(W x^2) for x = N l under
        the starting weights.
        """
        firsts = self._iterate(replace(response, used=modest), start, blocks, mean_n)
        intercept = float(firsts[0].coefficients[0, -1])
        gram = self._grams(response, start, blocks.edges[[0, -1]])
        seconds = self._iterate(
            replace(response, intercept=intercept), start, blocks, at_start=gram
        )
        solutions, coupling = [], gram[0, 0, 1] / gram[0, 0, 0]
        for first, second in zip(firsts, seconds, strict=True):
            intercepts = first.coefficients[:, 1]
            taus = second.coefficients[:, 0] - coupling * (intercepts - intercept)
            solutions.append(replace(first, coefficients=np.column_stack([taus, intercepts])))
        return solutions

    def _iterate(
        self,
        response: Response,
        model: Expected,
        blocks: Blocks,
        mean_n: float = 0.0,
        at_start: Floats | None = None,
    ) -> list[Solution]:
        """The third fit: over `blocks`, and then over the further ones if those differ."""
        sizes, fixed, whole = self._context.sizes, response.intercept, blocks.edges[[0, -1]]
        for _ in range(_REWEIGHTINGS):
            grams = self._grams(response, model, whole) if at_start is None else at_start
            *taus, intercept = estimate(grams, fixed)
            total = taus[0] * self._m if len(taus) == 1 else float(np.dot(taus, sizes))
            model = Expected.of(response, self._m, total, intercept)._replace(mean_n=mean_n)
            at_start = None
        noise = self._context.noise_for(response.first, response.second)
        model = noise.steadied(model) if noise else model
        flattening = noise.under_ldsc(response, model) if noise else None
        if self._further is None or np.array_equal(self._further, blocks.edges):
            grams = self._grams(response, model, blocks.edges)
            return [solve_unflattened(grams, fixed, flattening, blocks.edges)]
        edges = np.union1d(blocks.edges, self._further)
        pieces = self._grams(response, model, edges)
        own, further = (
            np.add.reduceat(pieces, np.searchsorted(edges, cuts[:-1]))
            for cuts in (blocks.edges, self._further)
        )
        solutions = [
            solve_unflattened(own, fixed, flattening, blocks.edges),
            solve_unflattened(further, fixed, flattening, self._further),
        ]
        if np.count_nonzero(further.any(axis=(1, 2))) < 2:  # all SNPs lie in one block
            solutions[1].coefficients[1:] = np.nan
        return solutions

    def _means(self, response: Response) -> Floats:
        if not self._compiled:
            return response.means(self.ld)
        from ldscope.engine.estimators import kernels

        return kernels.means(response, *self._narrow)

    def _grams(self, response: Response, model: Expected, edges: Edges) -> Floats:
        """Each block's Z'WZ, for Z = [sqrt(N1 N2) scores, 1, z1 z2]."""
        if self._compiled:
            from ldscope.engine.estimators import kernels

            return kernels.grams(response, model, edges, *self._narrow)
        rows = _rows(response, self.ld, self._weight_ld, model, edges)
        sums = BlockSums(rows, range(len(self._context.sizes)))
        for first_row, x in self._stream():
            sums.add(first_row, x)
        return sums.grams

    def unbiased_cutoff(self, trait: AlignedSumstats, fit: Estimate) -> float | None:
        """A higher cutoff, if the usual one clearly biases this two-step `fit`.

        The cutoff c is meant for outliers, but a strong signal or a large intercept reaches it too.
        With mean e and q = c / e, a SNP has E[(chi2 - e) 1(chi2 < c)] = -e sqrt(2q/pi) exp(-q/2).
        Regressing that on the scores predicts the intercept's bias. The slope of e comes from
        chi-squares capped at c, so that large loci do not pass for such a signal. The bias is
        clear if its size is above both the intercept's standard error and a share of the polygenic
        inflation. The cutoff then scales with the mean chi-square.
        """
        if trait.mean_chi2 <= 1:
            return None
        polygenic = max(trait.mean(np.minimum(trait.chi2, TWO_STEP_CUTOFF)) - fit.intercept, 0)
        rows = np.flatnonzero(trait.used)[:: 1 + trait.count // _SAMPLED_ROWS]
        x = np.stack([trait.n[rows] * self.ld[rows], np.ones(len(rows))])
        mean = np.maximum(fit.intercept + polygenic * x[0] / x[0].mean(), 1)
        q = TWO_STEP_CUTOFF / mean
        lost = mean * np.sqrt(2 * q / np.pi) * np.exp(-q / 2)
        root = 1 / (mean * np.sqrt(np.maximum(self._weight_ld[rows], 1)))
        _, bias = np.linalg.lstsq((x * root).T, -lost * root, rcond=None)[0]
        inflation = trait.mean_chi2 - max(fit.intercept, 1)
        clear = abs(bias) > max(fit.intercept_se or 0, TWO_STEP_MOST_BIAS * inflation)
        return float(np.ceil(TWO_STEP_CUTOFF * trait.mean_chi2)) if clear else None
