"""From coefficients to heritability, enrichment and effect correlations.

Every array here is (replicates, terms): row 0 is the full-data value and the rest are delete
values, so a ratio is jackknifed as a ratio.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Indices, Mask
from ldscope.engine.design import Design
from ldscope.engine.maf_classes import MafClass
from ldscope.engine.scores import ScoreSet
from ldscope.regression.solve import Solution
from ldscope.store.manifest import ALL, COMMON


@dataclass(frozen=True)
class Quantity:
    """A column of estimates, with what its P value tests."""

    values: Floats
    exists: Mask | bool = True  # the terms for which it has a meaning
    has_error: Mask | bool = True  # those for which the jackknife can judge it
    contrast: Floats | None = None  # 0 under the null; None for no P value
    degrees: int | None = None  # of the contrast's t distribution; None for the normal
    allowance: Floats | None = None  # error that the jackknife cannot see, by term
    log10_p: Floats | None = (
        None  # by term, from a better test of the contrast than the jackknife's
    )


def over_scale(cov: Floats, scale: Floats) -> Floats:
    """xi from its two parts. It is not finite where the fitted denominator is not above 0."""
    return cov / np.where(scale[0] > 0, scale, 0)


def _known(values: Floats) -> Mask:
    """False where a sum needs a total that the scores came without. Their notes say which."""
    return ~np.isnan(values[0])


def _if_known(
    values: Floats, exists: Mask | bool = True, has_error: Mask | bool = True
) -> Quantity:
    return Quantity(values, exists & _known(values), has_error)


def _tested(quantity: Quantity) -> Quantity:
    """With a P value against 0."""
    return replace(quantity, contrast=quantity.values)


def _with_contrast(name: str, ratio: Quantity) -> dict[str, Quantity]:
    """A ratio, and the linear quantity that its test uses, which is the one to pool."""
    assert ratio.contrast is not None
    return {
        name: ratio,
        f"{name}_contrast": _if_known(ratio.contrast, ratio.exists, ratio.has_error),
    }


@dataclass(frozen=True)
class Coefficients:
    """Tau or omega for all of a store's terms of that kind, and 0 where a term was not fitted."""

    values: Floats
    fitted: Mask
    unseen: Mask  # has members, but none in LD with this trait's SNPs
    fragile: Mask
    columns: Indices  # in the regression, or -1

    @classmethod
    def of(cls, solution: Solution, first: int, terms: list[int], count: int) -> "Coefficients":
        """`terms` are the solution's columns from `first` on."""
        columns = slice(first, first + len(terms))
        values = np.zeros((len(solution.coefficients), count))
        fitted, unseen, fragile = np.zeros((3, count), bool)
        values[:, terms] = solution.coefficients[:, columns]
        unseen[terms], fragile[terms] = solution.empty[columns], solution.fragile[columns]
        fitted[terms] = ~unseen[terms]
        places = np.full(count, -1)
        places[terms] = first + np.arange(len(terms))
        return cls(values, fitted, unseen, fragile, places)

    def times(self, totals: Floats) -> Floats:
        """The product with a row of totals for each term. Those of an unfitted term may be NaN."""
        return self.values[:, self.fitted] @ totals[self.fitted]

    @property
    def quantity(self) -> Quantity:
        return Quantity(self.values, self.fitted, ~self.fragile, self.values)


class Effects:
    """A fitted model: Var(b_i) = w_i sum_c a_c(i) tau_c, Cov(b_i, b_j) = sum_k G_k(i,j) omega_k."""

    def __init__(
        self,
        scores: ScoreSet,
        design: Design,
        solution: Solution,
        maf_classes: list[MafClass],
        pair_r: Floats | None,
    ) -> None:
        """`pair_r` shares all pairs out among the terms. LDSPEC's enrichment does without it."""
        self._maf_classes, self._pair_r = maf_classes, pair_r
        self._manifest, self._sums, self._solution = scores.manifest, scores.sums, solution
        snps, pairs = design.fitted_snp_terms, design.fitted_pair_terms
        self.tau = Coefficients.of(solution, 0, snps, len(self._manifest.snp_terms))
        self.omega = Coefficients.of(solution, len(snps), pairs, len(self._manifest.pair_terms))
        self._with_pairs = design.is_pair_analysis
        self._customary, self._has_shares = design.counted, not design.lacks_base
        self._knows_common = not scores.lacks_frequencies

    def scv(self, snps: int) -> Floats:
        """The sum of causal effect variances in each term, over `ALL` or `COMMON` SNPs."""
        return self.tau.times(self._sums.overlap[snps])

    def h2(self, snps: int) -> Floats:
        """SCV plus the sum of r_ij Cov(b_i, b_j) over the pairs inside each term."""
        if not self._with_pairs:
            return self.scv(snps)
        r = self._sums.pair_r
        if self._manifest.convention == "ldspec":  # every pair takes its term's mean r
            r = self._sums.pair_counts * self._sums.mean_r[ALL]
        return self.scv(snps) + self.omega.times(r[snps].T)

    def _shares_of_h2(self) -> Floats:
        """Each term's h2 with its part of the pairs that cross its edge, so that bins add up."""
        if self._pair_r is None:
            return self.h2(self._customary)
        return self.scv(ALL) + self.omega.times(self._pair_r.T)

    def _counted(self, snps: int) -> Mask:
        """False for a term whose SNPs all lie outside `snps`: its sum of 0 is no estimate."""
        squares = self._sums.overlap.diagonal(axis1=1, axis2=2)
        return (squares[snps] != 0) | (squares[ALL] == 0)

    def _enrichment(self, sums: NDArray, exists: Mask, *, of_h2: bool) -> Quantity:
        """h2 or SCV a SNP in each term, over that in its MAF class or else in all SNPs.

        The test compares the inside of the term with the rest of that background.
        """
        sizes = self._sums.sizes[self._customary]
        total, size = np.repeat(sums[:, :1], len(sizes), axis=1), np.full(len(sizes), sizes[0])
        for group in self._maf_classes:
            pairs = self.omega.times(group.pair_r) if of_h2 else 0
            total[:, group.terms] = (self.tau.times(group.overlap) + pairs)[:, None]
            size[group.terms] = group.size
        inside, outside = sums / sizes, (total - sums) / (size - sizes)
        return Quantity(
            inside * size / total,
            exists & self._has_shares & (sizes > 0) & _known(sums) & _known(total * size),
            self._snp_term_has_error,
            np.where(sizes < size, inside - outside, np.nan),
        )

    @property
    def _snp_term_has_error(self) -> Mask:
        return np.append(True, ~self.tau.fragile[1:])  # base's are the totals

    def totals(self) -> dict[str, Quantity]:
        h2, scv = self.h2(self._customary)[:, :1], self.scv(ALL)[:, :1]
        solution = self._solution
        totals = {
            "h2": _tested(_if_known(h2, self._counted(self._customary)[:1])),
            "h2_common": _if_known(
                self.h2(COMMON)[:, :1], self._counted(COMMON)[:1] & self._knows_common
            ),
            "h2_all": _if_known(self.h2(ALL)[:, :1]),
            "intercept": Quantity(solution.coefficients[:, -1:], True, ~solution.fragile[-1:]),
        }
        if self._with_pairs:
            totals |= {
                "scv": _tested(_if_known(scv)),
                **_with_contrast("shrinkage", Quantity(h2 / scv, _known(h2), contrast=h2 - scv)),
            }
        return totals

    def by_snp_term(self, degrees: int | None) -> dict[str, Quantity]:
        """`degrees` are those of the t test of enrichment; None for the normal."""
        h2, sizes = self.h2(self._customary), self._sums.sizes[self._customary]
        seen = ~self.tau.unseen
        is_set = seen & np.array([term.binary for term in self._manifest.snp_terms])
        filled = is_set & (sizes > 0) & _known(h2)
        has_h2 = is_set if self._with_pairs else seen & self._counted(self._customary)
        has_error = self._snp_term_has_error
        enrichment = self._enrichment(self._shares_of_h2(), is_set, of_h2=True)
        enrichment = replace(enrichment, degrees=degrees)
        quantities = {
            "tau": self.tau.quantity,
            "h2": _tested(_if_known(h2, has_h2, has_error)),
            **_with_contrast("enrichment", enrichment),
        }
        if not self._with_pairs:
            return quantities | {
                "h2_all": _if_known(self.h2(ALL), seen, has_error),
                "prop_h2": Quantity(
                    h2 / h2[:, :1], has_h2 & self._has_shares & _known(h2), has_error
                ),
                "m_tau": _if_known(self.tau.values * self.m, self.tau.fitted, ~self.tau.fragile),
                "tau_star": self._standardised_tau(h2[0, 0]),
            }
        scv = self.scv(ALL)
        return quantities | {
            "scv": _tested(_if_known(scv, is_set, has_error)),
            **_with_contrast("scv_enrichment", self._enrichment(scv, is_set, of_h2=False)),
            **_with_contrast("shrinkage", Quantity(h2 / scv, filled, has_error, h2 - scv)),
        }

    @property
    def m(self) -> Floats:
        """LDSC's M: each term's sum of a_c w over the SNPs that `h2` counts."""
        return self._sums.overlap[self._customary, 0]

    @property
    def share_of_snps(self) -> Floats:
        sizes = self._sums.sizes[self._customary]
        return sizes / sizes[0]

    def _standardised_tau(self, h2: float) -> Quantity:
        """tau* = tau sd(a) M / h2 (Gazal et al. 2017), whose error takes h2 as known."""
        total, squares = self.m[0], self._sums.overlap[self._customary].diagonal()
        variance = squares / total - (self.m / total) ** 2
        exists = self.tau.fitted & (variance > 1e-12 * squares / total) & (h2 > 0)
        exists[0] = False
        values = self.tau.values * np.sqrt(variance) * total / h2
        return Quantity(values, exists, ~self.tau.fragile)

    def by_pair_term(self, scale: NDArray, expected_overlap: NDArray) -> dict[str, Quantity]:
        """xi = cov / scale, where cov is the sum of G_k(i,j) Cov(b_i, b_j) over a term's pairs.

        The excess is what is left of cov after the part that proximity explains.
        """
        overlap = self._sums.pair_overlap
        cov = self.omega.values @ overlap
        excess = self.omega.values @ (overlap - expected_overlap)
        seen, has_error = ~self.omega.unseen, ~self.omega.fragile
        filled = seen & (np.diag(overlap) > 0) & _known(scale) & _known(cov)
        return {
            "omega": self.omega.quantity,
            "cov": _tested(_if_known(cov, seen, has_error)),
            "xi": Quantity(over_scale(cov, scale), filled, has_error, cov),
            "cov_excess": _tested(_if_known(excess, seen, has_error)),
            "xi_excess": Quantity(over_scale(excess, scale), filled, has_error, excess),
            "xi_denominator": Quantity(scale, filled, has_error),
        }
