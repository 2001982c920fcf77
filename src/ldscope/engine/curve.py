"""xi as a smooth function of distance, from the terms of the `distance-curve` preset.

With B the basis at distance d, and sums over a stratum's ordered pairs:

    cov(d) = B' (sum B B')^-1 sum B Cov(b_i, b_j)      a least-squares fit, to all terms' covariance
    xi(d)  = cov(d) / (B' sum B s_i s_j / B' sum B)    over a local mean of s_i s_j
"""

from collections.abc import Mapping
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.design import Design
from ldscope.engine.quantities import Quantity, over_scale
from ldscope.engine.scores import ScoreSet
from ldscope.model.pair_weights import CURVE_BP, CURVE_TERMS, curve_basis
from ldscope.model.pairs import LD_SIGNS
from ldscope.model.terms import MAF_CLASSES

DISTANCES = np.geomspace(*CURVE_BP, 31).round().astype(int).clip(max=CURVE_BP[1] - 1)


def xi_curve(
    scores: ScoreSet, design: Design, by_term: Mapping[str, Quantity]
) -> tuple[dict[str, list], dict[str, Quantity]] | None:
    """The leading columns and quantities of the table. None if no stratum has its whole basis."""
    described, basis = scores.manifest.pair_terms, curve_basis()[:, DISTANCES]
    cov, scale = by_term["cov"], by_term["xi_denominator"]
    rows, parts = [], []
    for maf_class, (label, sign) in product(MAF_CLASSES, LD_SIGNS.items()):
        terms = [
            k
            for k in design.pair_terms
            if described[k].basis is not None
            and (described[k].maf_class, described[k].ld_sign) == (maf_class, sign)
        ]
        if len(terms) < CURVE_TERMS:
            continue
        gram = scores.sums.pair_overlap[np.ix_(terms, terms)]
        rows += [(f"{maf_class}_{label}_{d}bp", maf_class, label, d) for d in DISTANCES.tolist()]
        parts.append(
            (
                cov.values[:, terms] @ np.linalg.pinv(gram, hermitian=True) @ basis,
                scale.values[:, terms] @ basis / (gram.sum(axis=0) @ basis),
                _where_all(scale.exists, terms, basis),
                _where_all(scale.has_error, terms, basis),
            )
        )
    if not rows:
        return None
    mean_cov, mean_scale, exists, has_error = map(np.hstack, zip(*parts, strict=True))
    names = ("term", "maf_class", "ld_sign", "distance")
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)), {
        "cov": Quantity(mean_cov, exists, has_error, mean_cov),
        "xi": Quantity(over_scale(mean_cov, mean_scale), exists, has_error, mean_cov),
        "xi_denominator": Quantity(mean_scale, exists, has_error),
    }


def _where_all(mask: NDArray[np.bool_] | bool, terms: list[int], basis: NDArray) -> NDArray:
    """The distances at which `mask` holds for every term that reaches them."""
    holds = np.full(len(terms), mask) if isinstance(mask, bool) else mask[terms]
    return basis[~holds].sum(axis=0) == 0
