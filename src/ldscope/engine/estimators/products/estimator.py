"""Fit pair terms by the products of nearby z-scores, where those are valid.

The equations are those of the weighted regression of z^2, with each pair term's own replaced by
the sum of its pairs' products. They are as many as the unknowns, so no weighting of them is needed.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ldscope.arrays import Floats
from ldscope.engine.chi2_bins import BinSums
from ldscope.engine.estimators import Estimator, Fit, Pending
from ldscope.engine.estimators.least_squares import ALMOST_ALL, WeightedFit
from ldscope.engine.estimators.products import validity
from ldscope.engine.estimators.products.sums import ProductPass, ProductSums
from ldscope.engine.traits import Response
from ldscope.notices import Notice, notice
from ldscope.regression.solve import solve_moments, with_last
from ldscope.thresholds import (
    FEWEST_PRODUCT_BLOCKS,
    LEAST_COVERAGE,
    LEAST_REACH,
)


class Products(Estimator):
    """One batch of traits, which share the pass over the stored pairs."""

    needs_signs = True

    @cached_property
    def _passes(self) -> dict[bytes, ProductPass]:
        """One for each way in which the traits' blocks are cut."""
        return defaultdict(partial(ProductPass, self.context.scores, self.context.design))

    def start(self, response: Response) -> Pending | Notice:
        context = self.context
        if reason := validity.why_not_trait(response.first, context):
            return reason
        task = WeightedFit.of(response.first, context, keep_large=True)
        trait = task.response.first
        usable = validity.usable(trait)
        if reason := validity.why_too_few_snps(trait, usable):
            return reason
        squares, bins = task.sums(), BinSums(self.binning, trait, task.rows.offset)
        products = self._passes[task.blocks.edges.tobytes()]
        moments, apart = products.include(trait, usable, task.blocks.edges), None
        if task.large is not None:
            apart = products.include(trait, usable & ~task.large, task.blocks.edges)

        def finish() -> Fit | Notice:
            grams = [part.grams for part in (squares, task.of_large) if part]
            fit = self._with_products(
                task.solve(grams[0]), grams, moments, apart, products.stored_pairs
            )
            if isinstance(fit, Notice):
                return fit
            fit = replace(fit, bins=bins.means(fit.estimate.solution.coefficients[0]))
            return validity.why_unconfirmed(moments.tallies, context) or fit

        return Pending([squares, bins, products, *task.sinks], finish)

    def _with_products(
        self,
        fit: Fit,
        grams: list[Floats],
        moments: ProductSums,
        apart: ProductSums | None,
        stored: Floats,
    ) -> Fit | Notice:
        """`fit` is that of z^2 alone, from `grams`. `apart` has the products outside large loci."""
        scores, design, solution = self.context.scores, self.context.design, fit.estimate.solution
        held = moments.pairs.sum(axis=0)
        coverage = held.sum() / stored.sum() if stored.any() else 1
        if reason := (
            validity.why_signs_disagree(moments.tallies)
            or validity.why_too_few_pairs(fit.trait, coverage)
            or validity.why_peaks_lack(moments.tallies)
        ):
            return reason
        terms, first = design.fitted_pair_terms, len(design.fitted_snp_terms)
        replaced = (
            (held >= LEAST_COVERAGE * stored)
            & (held >= LEAST_REACH * np.diag(scores.sums.pair_overlap)[terms])
            & (np.count_nonzero(moments.pairs, axis=0) >= FEWEST_PRODUCT_BLOCKS)
            & ~solution.empty[first:-1]
        )
        if not replaced.any():
            return validity.no_products("far_pairs")
        norms = np.sqrt(np.einsum("bii->i", grams[0]))[:-1]
        rows, equations = first + np.flatnonzero(replaced), grams[0][:, :-1].copy()
        equations[:, rows] = moments.equations[:, replaced]
        by_squares, slopes = solution, equations[..., :-1].sum(axis=0)
        solution = solve_moments(equations, by_squares, norms, fit.response.intercept)
        if apart is not None:
            of_large = grams[1][:, :-1]
            of_large[:, rows] = (moments.equations - apart.equations)[:, replaced]
            rest = solve_moments(equations - ALMOST_ALL * of_large, by_squares, norms)
            solution = with_last(solution, slopes, rest.coefficients[:, -1])
        others = [scores.manifest.pair_terms[k].name for k in np.array(terms)[~replaced]]
        said = [notice("terms_without_products", terms=others)] if others else []
        found = replace(fit.estimate, solution=solution)
        if fit.tests:
            fit.tests.by_design = by_squares.coefficients
        return replace(fit, estimator="products", estimate=found, notices=fit.notices + said)
