"""Fit by products where they are valid, and else by z^2 alone, in one pass for all traits.

The equations are those of the weighted regression of z^2, with each pair term's own replaced by
the sum of its pairs' products. They are as many as the unknowns, so no weighting of them is needed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ldscope.errors import some
from ldscope.methods.design import Design
from ldscope.methods.observed import Observed
from ldscope.methods.options import FitOptions, H2Options
from ldscope.methods.products import validity
from ldscope.methods.products.sums import Moments, ProductPass
from ldscope.methods.products.validity import fallen_back, noted
from ldscope.methods.record import Failures
from ldscope.methods.regress import Regression, gather, prepare, solve_sums
from ldscope.methods.scores import ScoreSet
from ldscope.regression.moments import solve_moments
from ldscope.regression.sums import BlockSums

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
    prepared, products = [], ProductPass(scores, design)
    for trait in traits:
        with failures.of(trait.trait):
            kept, rows = prepare(trait, scores, design, options.blocks, choices[trait.trait])
            reason = validity.of_trait(kept, scores, options)
            own = None if reason else products.include(kept, validity.usable(kept), rows.edges)
            squares = BlockSums(rows, range(len(design.columns)))
            prepared.append((kept, rows.edges, squares, own, reason))
    if prepared:
        stream = scores.stream(design.columns, ahead=options.threads > 1)
        gather(stream, [*(entry[2] for entry in prepared), products], options.threads)
    fits = []
    for trait, edges, squares, own, reason in prepared:
        with failures.of(trait.trait):
            grams = squares.grams
            fit, filled = solve_sums(trait, grams, edges, scores, design, choices[trait.trait])
            if own is None:
                fits.append(fallen_back(fit, reason, warn=options.estimator == "products"))
            else:
                stored = products.stored_pairs
                fits.append(_with_products(fit, grams, filled, own, stored, scores, design))
    return fits


def _with_products(
    fit: Regression,
    grams: np.ndarray,
    filled: np.ndarray,
    products: Moments,
    stored: np.ndarray,
    scores: ScoreSet,
    design: Design,
) -> Regression:
    """`stored` is each term's pairs with no SNP absent. `grams` is overwritten."""
    held = products.pairs.sum(axis=0)
    coverage = held.sum() / stored.sum() if stored.any() else 1
    if reason := validity.of_signs(products.tallies) or validity.of_coverage(fit.trait, coverage):
        return fallen_back(fit, reason)
    terms, first = design.fitted_pair_terms, len(design.fitted_snp_terms)
    replaced = (
        (held >= validity.LEAST_COVERAGE * stored)
        & (held >= validity.LEAST_REACH * np.diag(scores.sums.pair_overlap)[terms])
        & (np.count_nonzero(products.pairs, axis=0) >= _FEWEST_BLOCKS)
        & ~fit.solution.empty[first:-1]
    )
    if not replaced.any():
        return fallen_back(fit, "too few of any term's pairs are near, with both SNPs scored")
    norms = np.sqrt(np.einsum("bii->i", grams))[:-1]
    grams[:, first + np.flatnonzero(replaced)] = products.equations[:, replaced]
    equations = grams[:, :-1] if filled.all() else grams[filled, :-1]
    solution = solve_moments(equations, fit.solution, norms)
    others = [scores.manifest.pair_terms[k].name for k in np.array(terms)[~replaced]]
    fit = replace(fit, estimator="products", solution=solution, without_products=others)
    if not others:
        return fit
    return noted(fit, f"Too few usable pairs for products, so fitted by chi2: {some(others)}.")
