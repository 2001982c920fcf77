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
from ldscope.engine.estimators.least_squares import WeightedFit
from ldscope.engine.estimators.products import validity
from ldscope.engine.estimators.products.sums import ProductPass, ProductSums
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats, Response, outlier_limit
from ldscope.errors import InputError
from ldscope.model.terms import BASE
from ldscope.notices import Notice, notice
from ldscope.regression.solve import solve_moments
from ldscope.thresholds import (
    FEWEST_PRODUCT_BLOCKS,
    LARGE_LOCUS_BP,
    LARGE_LOCUS_RATIO,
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
        try:
            task = WeightedFit.of(
                without_large_loci(response.first, context.scores), context, np.inf
            )
        except InputError:
            return validity.no_products("large_loci")
        trait = task.response.first
        usable = validity.usable(trait)
        if reason := validity.why_too_few_snps(trait, usable):
            return reason
        squares, bins = task.sums(), BinSums(self.binning, trait, task.rows.offset)
        products = self._passes[task.blocks.edges.tobytes()]
        moments = products.include(trait, usable, task.blocks.edges)

        def finish() -> Fit | Notice:
            try:
                grams, stored = squares.grams, products.stored_pairs
                fit = self._with_products(task.solve(grams), grams, moments, stored)
            except InputError:
                return validity.no_products("large_loci")
            if isinstance(fit, Notice):
                return fit
            fit = replace(fit, bins=bins.means(fit.estimate.solution.coefficients[0]))
            return validity.why_unconfirmed(moments.tallies, context) or fit

        return Pending([squares, bins, products], finish)

    def _with_products(
        self, fit: Fit, grams: Floats, moments: ProductSums, stored: Floats
    ) -> Fit | Notice:
        """`fit` is that of z^2 alone, from `grams`, which are overwritten."""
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
        norms = np.sqrt(np.einsum("bii->i", grams))[:-1]
        grams[:, first + np.flatnonzero(replaced)] = moments.equations[:, replaced]
        solution = solve_moments(grams[:, :-1], solution, norms, fit.response.intercept)
        others = [scores.manifest.pair_terms[k].name for k in np.array(terms)[~replaced]]
        said = [notice("terms_without_products", terms=others)] if others else []
        found = replace(fit.estimate, solution=solution)
        return replace(fit, estimator="products", estimate=found, notices=fit.notices + said)


def without_large_loci(trait: AlignedSumstats, scores: ScoreSet) -> AlignedSumstats:
    """Leave out all SNPs near one whose z^2 is over the usual limit, and far over its expectation.

    That is 1 + (mean z^2 - 1) l / mean l, from the all-SNP score l and z^2 capped at the limit.
    Dropping only a locus's largest z-scores would leave its shoulders, whose products no pair model
    explains.
    """
    chi2, limit = trait.chi2, outlier_limit(trait.n)
    large = np.flatnonzero(trait.used & (chi2 >= limit))
    if not len(large):
        return trait
    ld = scores.total(f"ld:{BASE}")
    slope = max(trait.mean(np.minimum(chi2, limit)) - 1, 0) / trait.mean(ld)
    large = large[chi2[large] >= LARGE_LOCUS_RATIO * (1 + slope * ld[large])]
    near = np.zeros(len(ld), bool)
    for rows in scores.chromosomes.values():
        if len(own := large[(large >= rows.start) & (large < rows.stop)]):
            bp = scores.total("BP")
            peaks = np.sort(bp[own])
            passed = np.searchsorted(peaks, bp[rows] - LARGE_LOCUS_BP)
            near[rows] = np.searchsorted(peaks, bp[rows] + LARGE_LOCUS_BP, "right") > passed
    return trait.without(near, f"within {LARGE_LOCUS_BP // 1000} kb of a large effect")
