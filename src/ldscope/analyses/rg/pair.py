"""Two traits' heritabilities, genetic covariance and correlation, on the SNPs that they share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ldscope.analyses.rg.kernels import Columns, Vector, fill_totals
from ldscope.analyses.rg.regress import Edges, Fit, Regression, Regressors, standard_error
from ldscope.analyses.rg.signed import BLANK, UNSIGNED, Signed
from ldscope.engine.ldsc import NULL_MEDIAN
from ldscope.errors import InputError, remedy
from ldscope.regression.blocks import block_edges
from ldscope.regression.solve import CollinearError
from ldscope.regression.tails import two_sided_p

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Heritability(Fit):
    lambda_gc: float

    @property
    def ratio(self) -> float | None:
        """(intercept - 1) / (mean chi-square - 1): the share of inflation that is not polygenic."""
        return self._over_inflation(self.intercept - 1)

    @property
    def ratio_se(self) -> float | None:
        return self._over_inflation(self.intercept_se or 0)

    def _over_inflation(self, value: float) -> float | None:
        inflation = self.mean_product - 1
        return value / inflation if self.free_intercept and inflation > 0 else None


@dataclass(frozen=True)
class PairFit:
    """rg = gencov / sqrt(h2_1 h2_2), which is None unless both h2 are positive."""

    trait1: str
    trait2: str
    n_listed: int  # the first trait's scored SNPs that the second's file lists, even as blank
    n_shared: int  # of those, the SNPs with a Z in both
    n_mismatched: int  # of the shared SNPs, those with different alleles
    n_valid: int  # of the shared SNPs, those whose alleles agree and give a sign
    n_snps: int  # of those, the SNPs that pass `chisq_max`
    h2_1: Heritability
    h2_2: Heritability
    gencov: Fit

    @cached_property
    def rgs(self) -> Vector:
        """The estimate, then the delete values."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.gencov.totals / np.sqrt(self.h2_1.totals * self.h2_2.totals)

    @property
    def rg(self) -> float | None:
        return float(self.rgs[0]) if min(self.h2_1.total, self.h2_2.total) > 0 else None

    @cached_property
    def rg_se(self) -> float | None:
        """None also where deleting a block leaves one h2 negative."""
        defined = self.rg is not None and np.isfinite(self.rgs).all()
        return standard_error(self.rgs) if defined else None

    @property
    def rg_z(self) -> float | None:
        if self.rg is None or self.rg_se is None:
            return None
        return self.rg / self.rg_se if self.rg_se else float(np.copysign(np.inf, self.rg))

    @property
    def rg_p(self) -> float | None:
        return None if self.rg_z is None else two_sided_p(self.rg_z)


@dataclass(frozen=True)
class _Selection:
    """The rows of one pair's regressions."""

    used: Mask
    count: int
    blocks: int
    edges: Edges
    means: Vector  # a row each for h2 1, h2 2 and the covariance


@dataclass(frozen=True)
class Fitter:
    """Fits any of a set of traits, each by itself first. Threads may share it."""

    regressors: Regressors
    blocks: int
    shared_edges: Edges
    h2_intercepts: dict[str, float] = field(default_factory=dict)
    two_step: float | None = None
    chisq_max: float | None = None
    _alone: dict[str, tuple[int, Heritability]] = field(default_factory=dict)

    def alone(self, trait: Signed) -> tuple[int, Heritability]:
        """A trait's number of SNPs, and its h2 on all of them."""
        rows = self._select(trait, trait, trait.kinds > UNSIGNED)
        self._alone[trait.name] = rows.count, self._heritability(trait, rows, 0)
        return self._alone[trait.name]

    def pair(self, first: Signed, second: Signed, intercept: float | None = None) -> PairFit:
        """`intercept` fixes the cross-trait intercept."""
        both = np.minimum(first.kinds, second.kinds)
        signed = both > UNSIGNED
        valid = (first.kinds == second.kinds) & signed
        listed = (first.kinds > BLANK) & (both >= BLANK)
        n_listed, n_shared, n_signed, n_valid = (
            int(np.count_nonzero(mask)) for mask in (listed, both > BLANK, signed, valid)
        )
        counts = n_listed, n_shared, n_signed - n_valid, n_valid
        rows = self._select(first, second, valid)
        fits = self._heritability(first, rows, 0), self._heritability(second, rows, 1)
        gencov = self._fit(first, second, rows, 2, intercept, fits)
        return PairFit(first.name, second.name, *counts, rows.count, *fits, gencov)

    def _select(self, first: Signed, second: Signed, used: Mask) -> _Selection:
        if self.chisq_max is not None:
            used = used & (np.abs(first.z * second.z) < self.chisq_max)
        count, fewest = int(np.count_nonzero(used)), len(self.regressors.m) + 3
        if count < fewest:
            raise InputError(
                f"{count} SNPs are too few for a regression. Give whole GWAS files, with alleles "
                "and with SNPs that the scores have."
            )
        blocks = min(self.blocks, count)
        if self.two_step is not None:
            if (modest := np.count_nonzero(self._modest(first, second, used))) < fewest:
                raise InputError(
                    f"only {modest} SNPs have chi-square below {self.two_step:g}, too few to "
                    "estimate the intercept. Raise --two-step, or leave it out."
                )
            blocks = min(blocks, int(modest))
        totals = np.empty((3, 3))
        fill_totals(self._columns(first, second, used), totals)
        return _Selection(used, count, blocks, block_edges(used, blocks), totals / count)

    def _heritability(self, trait: Signed, rows: _Selection, place: int) -> Heritability:
        count, known = self._alone.get(trait.name, (0, None))
        if known and count == rows.count and self.chisq_max is None and self.two_step is None:
            return known  # the pair shares all of this trait's SNPs
        fit = self._fit(trait, trait, rows, place, self.h2_intercepts.get(trait.name))
        return Heritability(**vars(fit), lambda_gc=trait.median_chi2(rows.used) / NULL_MEDIAN)

    def _fit(
        self,
        first: Signed,
        second: Signed,
        rows: _Selection,
        place: int,
        intercept: float | None,
        heritabilities: tuple[Fit, Fit] | None = None,
    ) -> Fit:
        modest = None if self.two_step is None else self._modest(first, second, rows.used)
        edges = rows.edges if modest is None else block_edges(modest, rows.blocks)
        columns, means = self._columns(first, second, rows.used), rows.means[place]
        task = Regression(self.regressors, columns, means, edges, self.shared_edges, heritabilities)
        try:
            return task.fit(intercept) if modest is None else task.fit_in_two_steps(modest)
        except CollinearError:
            raise InputError(
                f"the scores and the intercept are collinear over its {rows.count:,} SNPs. Give "
                "more SNPs, or fit fewer " + remedy("--terms.", "scores.")
            ) from None

    def _modest(self, first: Signed, second: Signed, used: Mask) -> Mask:
        return used & (np.maximum(first.z**2, second.z**2) < (self.two_step or np.inf))

    def _columns(self, first: Signed, second: Signed, used: Mask) -> Columns:
        scores = self.regressors
        return Columns(
            first.z, first.root_n, second.z, second.root_n, scores.ld, scores.weight_ld, used
        )
