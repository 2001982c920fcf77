"""Fit by products where they are valid, and else by z^2 alone. Traits share the passes.

The equations are those of the weighted regression of z^2, with each pair term's own replaced by
the sum of its pairs' products. They are as many as the unknowns, so no weighting of them is needed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ldscope.engine.chi2_bins import Binning, BinSums
from ldscope.engine.design import Design
from ldscope.engine.observed import Observed
from ldscope.engine.options import FitOptions, H2Options
from ldscope.engine.products import validity
from ldscope.engine.products.outliers import without_large_loci
from ldscope.engine.products.sums import Moments, ProductPass
from ldscope.engine.products.validity import fallen_back, noted
from ldscope.engine.record import Failures
from ldscope.engine.regress import Regression, gather, prepare, regress, solve_sums, with_bins
from ldscope.engine.scores import ScoreSet
from ldscope.errors import some
from ldscope.regression.moments import solve_moments
from ldscope.regression.sums import BlockSums

_USUAL = validity.EXTERNAL, validity.SMALL_PANEL, validity.UNCONFIRMED  # not the trait's fault
_FEWEST_BLOCKS = 3  # that hold a term's products, so that no deletion leaves them in one


def regress_products(
    traits: Sequence[Observed],
    scores: ScoreSet,
    design: Design,
    options: FitOptions,
    choices: Mapping[str, H2Options],
    failures: Failures,
) -> list[Regression]:
    """As `regress`. A fit that falls back is exactly that of `regress`, with the reason."""
    outcomes: dict[str, Regression | str] = {
        trait.trait: validity.of_trait(trait, scores, options) for trait in traits
    }
    hopeful = [trait for trait in traits if not outcomes[trait.trait]]
    outcomes |= _attempt(hopeful, scores, design, options)
    rest = [trait for trait in traits if isinstance(outcomes[trait.trait], str)]
    for fit in regress(rest, scores, design, options.blocks, choices, failures, options.threads):
        reason = str(outcomes[fit.trait.trait])
        warn = options.estimator == "products" or reason not in _USUAL
        outcomes[fit.trait.trait] = fallen_back(fit, reason, warn)
    return [fit for fit in outcomes.values() if isinstance(fit, Regression)]


def _attempt(
    traits: Sequence[Observed], scores: ScoreSet, design: Design, options: FitOptions
) -> dict[str, Regression | str]:
    """Each trait's fit by products, or the reason why it has none."""
    fits: dict[str, Regression | str] = {}
    prepared, products, failures = [], ProductPass(scores, design), Failures()
    bins: dict[str, BinSums] = {}
    binning = cache(partial(Binning, scores, design.columns))
    for trait in traits:
        with failures.of(trait.trait):
            kept = without_large_loci(trait, scores)
            rows = prepare(kept, scores, design, options.blocks, H2Options(chisq_max=np.inf))[1]
            usable = validity.usable(kept)
            if reason := validity.of_usable(kept, usable):
                fits[trait.trait] = reason
                continue
            squares = BlockSums(rows, range(len(design.columns)))
            prepared.append((kept, rows.edges, squares, products.include(kept, usable, rows.edges)))
            bins[trait.trait] = BinSums(binning(), kept, rows.offset)
    if prepared:
        stream = scores.stream(design.columns, ahead=options.threads > 1)
        of_squares = [squares for _, _, squares, _ in prepared]
        gather(stream, [*of_squares, *bins.values(), products], options.threads)
    for trait, edges, squares, own in prepared:
        with failures.of(trait.trait):
            grams, stored = squares.grams, products.stored_pairs
            fit, filled = solve_sums(trait, grams, edges, scores, design, H2Options())
            outcome = _with_products(fit, grams, filled, own, stored, scores, design)
            if isinstance(outcome, Regression):
                outcome = with_bins(outcome, bins[trait.trait])
                outcome = validity.of_people(own.tallies, options) or outcome
            fits[trait.trait] = outcome
    return fits | dict.fromkeys(failures, "too little is left without the large-effect loci")


def _with_products(
    fit: Regression,
    grams: np.ndarray,
    filled: np.ndarray,
    products: Moments,
    stored: np.ndarray,
    scores: ScoreSet,
    design: Design,
) -> Regression | str:
    """`stored` is each term's pairs with no SNP absent. `grams` is overwritten."""
    held = products.pairs.sum(axis=0)
    coverage = held.sum() / stored.sum() if stored.any() else 1
    reason = validity.of_signs(products.tallies) or validity.of_coverage(fit.trait, coverage)
    if reason := reason or validity.of_gaps(products.tallies):
        return reason
    terms, first = design.fitted_pair_terms, len(design.fitted_snp_terms)
    replaced = (
        (held >= validity.LEAST_COVERAGE * stored)
        & (held >= validity.LEAST_REACH * np.diag(scores.sums.pair_overlap)[terms])
        & (np.count_nonzero(products.pairs, axis=0) >= _FEWEST_BLOCKS)
        & ~fit.solution.empty[first:-1]
    )
    if not replaced.any():
        return "too few of any term's pairs are near, with both SNPs scored"
    norms = np.sqrt(np.einsum("bii->i", grams))[:-1]
    grams[:, first + np.flatnonzero(replaced)] = products.equations[:, replaced]
    equations = grams[:, :-1] if filled.all() else grams[filled, :-1]
    solution = solve_moments(equations, fit.solution, norms)
    others = [scores.manifest.pair_terms[k].name for k in np.array(terms)[~replaced]]
    fit = replace(fit, estimator="products", solution=solution, without_products=others)
    if not others:
        return fit
    return noted(fit, f"Too few usable pairs for products, so fitted by chi2: {some(others)}.")
