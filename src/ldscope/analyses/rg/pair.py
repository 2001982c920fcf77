"""Two traits' heritabilities, genetic covariance and correlation, on the SNPs that they share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ldscope.arrays import Floats, Mask
from ldscope.engine.blocks import Blocks
from ldscope.engine.context import FitContext
from ldscope.engine.estimators import check_enough
from ldscope.engine.estimators.least_squares import Reweighted, ReweightedEstimate
from ldscope.engine.traits import AlignedSumstats, Response
from ldscope.notices import Notice, notice
from ldscope.regression.tails import log10_p
from ldscope.sumstats.signs import BLANK, UNSIGNED
from ldscope.thresholds import FEW_SNPS, LARGEST_RG, MOST_MISMATCHED, WEAK_Z


@dataclass(frozen=True)
class PairFit:
    """rg = gencov / sqrt(h2_1 h2_2), which is None unless both h2 are positive."""

    trait1: str
    trait2: str
    counts: dict[str, int]
    """`n_listed`: the first trait's scored SNPs that the second's file lists, even as blank. The
    others are as in rg.tsv."""
    h2_1: ReweightedEstimate
    h2_2: ReweightedEstimate
    gencov: ReweightedEstimate
    lambda_gc: tuple[float, float]

    @cached_property
    def rgs(self) -> Floats:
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
        return float(self.gencov.blocks.jackknife.se(self.rgs)) if defined else None

    @property
    def rg_z(self) -> float | None:
        if self.rg is None or self.rg_se is None or self.gencov.blocks.jackknife.degrees == 0:
            return None
        return self.rg / self.rg_se if self.rg_se else float(np.copysign(np.inf, self.rg))

    @property
    def rg_log10p(self) -> float:
        """NaN where there is no test."""
        z = np.nan if self.rg_z is None else self.rg_z
        return float(log10_p(z, self.gencov.blocks.jackknife.degrees))

    @cached_property
    def notices(self) -> list[Notice]:
        """What is doubtful, with the gravest first."""
        found = [*self._out_of_range(), *self._weakness()]
        found += self.gencov.blocks.notices
        mismatched, shared, used = (self.counts[f"n_{n}"] for n in ("mismatched", "shared", "snps"))
        if mismatched > MOST_MISMATCHED * shared:
            found.append(notice("allele_mismatch", mismatched=mismatched, shared=shared))
        if used < FEW_SNPS:
            found.append(notice("few_snps", case="pair", used=used))
        return found

    def _weakness(self) -> list[Notice]:
        fits = {self.trait1: self.h2_1, self.trait2: self.h2_2}
        if negative := [name for name, fit in fits.items() if fit.total <= 0]:
            return [notice("rg_undefined", traits=negative)]
        weak = [name for name, fit in fits.items() if fit.total < WEAK_Z * fit.total_se]
        if self.rg_se is None:
            return [notice("rg_se_undefined", traits=weak)]
        return [notice("weak_signal", case="pair", traits=weak)] if weak else []

    def _out_of_range(self) -> list[Notice]:
        if self.rg is None or (size := abs(self.rg)) <= 1:
            return []
        case = (
            "small_h2"
            if all(f.free_intercept for f in (self.h2_1, self.h2_2, self.gencov))
            else "fixed"
        )
        if self.rg_se is not None and size - 1 < 2 * self.rg_se and size <= LARGEST_RG:
            case = "noise"
        return [notice("rg_out_of_range", case=case, rg=self.rg)]


@dataclass(frozen=True)
class PairFitter:
    """Fits any pair, as ldsc does: with weights that are updated twice. Threads may share it."""

    context: FitContext
    regression: Reweighted
    refit: Reweighted
    """For an h2 on a pair's SNPs, which needs none of GenomicSEM's blocks."""
    two_step: float | None
    alone: dict[str, tuple[int, ReweightedEstimate]] = field(default_factory=dict)
    """Each trait's number of SNPs with a sign, and its h2 on all of them."""

    def add(self, trait: AlignedSumstats) -> None:
        assert trait.signs is not None
        used, blocks = self._select(trait, trait, trait.signs.known)
        h2 = self.regression.fit(Response.of(trait, used), blocks, self.two_step)
        self.alone[trait.name] = int(np.count_nonzero(used)), h2

    def pair(
        self, first: AlignedSumstats, second: AlignedSumstats, intercept: float | None
    ) -> PairFit:
        """`intercept` fixes the cross-trait intercept."""
        assert first.signs is not None and second.signs is not None
        first.signs.check_against(second.signs)
        ours, theirs = first.signs.kinds, second.signs.kinds
        both = np.minimum(ours, theirs)
        valid = (ours == theirs) & (both > UNSIGNED)
        used, blocks = self._select(first, second, valid)
        masks = (ours > BLANK) & (both >= BLANK), both > BLANK, both > UNSIGNED, valid, used
        listed, shared, signed, n_valid, count = (int(np.count_nonzero(mask)) for mask in masks)
        counts = {"n_listed": listed, "n_shared": shared, "n_mismatched": signed - n_valid}
        fits = self._h2(first, used, count, blocks), self._h2(second, used, count, blocks)
        gencov = self.regression.fit(
            Response(first, second, used, intercept, fits), blocks, self.two_step
        )
        inflation = first.lambda_gc(used), second.lambda_gc(used)
        counts |= {"n_valid": n_valid, "n_snps": count}
        return PairFit(first.name, second.name, counts, *fits, gencov, inflation)

    def _select(
        self, first: AlignedSumstats, second: AlignedSumstats, used: Mask
    ) -> tuple[Mask, Blocks]:
        """The SNPs and the blocks that a pair's three regressions share."""
        if (limit := self.context.options.chisq_max) is not None:
            used = used & (np.abs(first.z * second.z) < limit)
        response = Response(first, second, used)
        check_enough(response, len(self.context.sizes) + 1)
        first_step = self.regression.modest(response, self.two_step) if self.two_step else used
        return used, self.context.blocks.of(first_step)

    def _h2(
        self, trait: AlignedSumstats, used: Mask, count: int, blocks: Blocks
    ) -> ReweightedEstimate:
        own_count, own = self.alone[trait.name]
        if own_count == count and self.context.options.chisq_max is None and not self.two_step:
            return own  # the pair shares all of this trait's SNPs
        return self.refit.fit(Response.of(trait, used), blocks, self.two_step)
