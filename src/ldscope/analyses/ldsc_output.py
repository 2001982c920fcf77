"""The quantities that ldsc derives from a fit's coefficients, for its logs and files."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ldscope.arrays import Floats
from ldscope.engine.inputs import liability_factor
from ldscope.errors import InputError, some
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.tails import log10_p, p_of
from ldscope.thresholds import SAME_SIZE


@dataclass(frozen=True)
class LoggedEstimate:
    """An h2 or a genetic covariance, on the observed scale."""

    names: list[str]
    m: Floats
    taus: Floats  # (replicates, terms): the estimate, then the delete values
    intercept: float
    intercept_se: float | None  # None where it is fixed
    mean: float  # of chi-square, or of z1 z2
    lambda_gc: float | None = None

    @property
    def totals(self) -> Floats:
        return self.taus @ self.m

    @property
    def covariance(self) -> Floats:
        """Of the coefficients."""
        deleted = self.taus[1:]
        return np.atleast_2d(np.cov(deleted.T, ddof=0)) * (len(deleted) - 1)

    def se(self, replicates: Floats) -> Floats:
        return Jackknife.equal(self.taus).se(replicates)

    @np.errstate(all="ignore")
    def overlap_table(self, overlap: Floats) -> pl.DataFrame:
        """The columns of a .results file. `overlap` is A'A, with a first column of ones.

        Term i holds h2_i = sum_c O_ic tau_c. Its P tests h2_i / M_i against the same outside it.
        """
        n_snps, inside = overlap[0, 0], self.taus @ overlap[1:, 1:]
        self._check_sizes(overlap)
        totals, share_of_snps = self.totals[:, None], self.m / n_snps
        share = inside / totals
        excess = inside / self.m - (totals - inside) / (n_snps - self.m)
        t = np.where(self.m == n_snps, np.nan, excess[0] / self.se(excess))
        columns = {
            "Prop._SNPs": share_of_snps,
            "Prop._h2": share[0],
            "Prop._h2_std_error": self.se(share),
            "Enrichment": share[0] / share_of_snps,
            "Enrichment_std_error": self.se(share) / share_of_snps,
            "Enrichment_p": p_of(log10_p(t, len(self.taus) - 1)),
            "Coefficient": self.taus[0],
            "Coefficient_std_error": self.se(self.taus),
            "Coefficient_z-score": self.taus[0] / self.se(self.taus),
        }
        return pl.DataFrame({"Category": self.names, **columns})

    def _check_sizes(self, overlap: Floats) -> None:
        scale = np.maximum(np.abs(self.m), overlap.diagonal()[1:])
        if (differs := np.abs(overlap[0, 1:] - self.m) > SAME_SIZE * scale + 1).any():
            raise InputError(
                f"The annotations do not sum to M ({some(np.array(self.names)[differs])}), so "
                "shares and enrichments would be wrong. Use the .annot and .frq files of the SNPs "
                "that were scored, or leave out --overlap-annot."
            )


def liability_scales(sample: list[float], population: list[float]) -> list[float]:
    """Each trait's factor from the observed scale: 1 where both its prevalences are NaN."""
    if (np.isnan(sample) != np.isnan(population)).any():
        raise InputError("A trait needs both prevalences, or nan for both. Check the two lists.")
    pairs = zip(sample, population, strict=True)
    return [1.0 if np.isnan(p) else liability_factor(p, k) for p, k in pairs]
