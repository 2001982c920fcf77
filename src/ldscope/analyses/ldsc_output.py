"""The quantities that ldsc derives from a fit's coefficients, for its logs and files.

As in ldsc, a P value that is too small for a float is 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from ldscope.analyses.ldsc_sources import RegressionScores
from ldscope.arrays import Floats
from ldscope.engine.coverage import spans_all_snps
from ldscope.engine.inputs import liability_factor
from ldscope.engine.run import log_notices
from ldscope.errors import InputError, some
from ldscope.notices import notice
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.tails import log10_p, upper_log10_p
from ldscope.results.result import FitResult, notices_in
from ldscope.thresholds import SAME_SIZE

if TYPE_CHECKING:
    from ldscope.analyses.rg.pair import PairFit


@dataclass(frozen=True)
class LoggedEstimate:
    """An h2 or a genetic covariance, on the observed scale."""

    names: list[str]
    m: Floats
    taus: Floats  # (replicates, terms): the estimate, then the delete values
    intercept: float
    intercept_se: float | None  # None where it is fixed
    mean: float  # of chi-square, or of z1 z2
    attenuation_ratio: tuple[float, float] | None  # and its error
    lambda_gc: float | None
    lacks_base: bool = False  # if so, no term has a share of the total

    @classmethod
    def of_trait(cls, result: FitResult, scores: RegressionScores, overlap: Floats | None) -> Self:
        """The h2 in a result of one trait. `overlap` is A'A, if the annotations were read."""
        taus = result.delete_values.filter(table="snp_terms", quantity="tau")
        names = taus["term"].unique(maintain_order=True).to_list()  # an empty score has none
        if not names:
            raise InputError("Every score is 0 at the trait's SNPs. Check the score files.")
        row, (record,) = result.summary.row(0, named=True), result.record["traits"].values()
        is_free = record["options"]["intercept"] is None
        lacks_base = _said_to_lack_base(result)
        if not lacks_base and overlap is not None and not spans_all_snps(overlap):
            log_notices([notice("no_base", scores=scores.store.path.name)])
            lacks_base = True
        return cls(
            names,
            scores.m[[scores.names.index(name) for name in names]],
            taus["value"].to_numpy().reshape(len(names), -1).T,
            row["intercept"],
            (row["intercept_se"] or np.nan) if is_free else None,
            row["mean_chi2"],
            None if row["ratio"] is None else (row["ratio"], row["ratio_se"] or np.nan),
            row["lambda_gc"],
            lacks_base,
        )

    @classmethod
    def of_pair(
        cls, pair: "PairFit", result: FitResult, scores: RegressionScores
    ) -> Iterator[Self]:
        """The h2 of each trait of a pair, and then their genetic covariance."""
        fits = pair.h2_1, pair.h2_2, pair.gencov
        for fit, lambda_gc in zip(fits, (*pair.lambda_gc, None), strict=True):
            own = fit.taus, fit.intercept, fit.intercept_se, fit.mean_product
            ratio, lacks_base = fit.attenuation_ratio, _said_to_lack_base(result)
            yield cls(scores.names, scores.m, *own, ratio, lambda_gc, lacks_base)

    @property
    def totals(self) -> Floats:
        return self.taus @ self.m

    def total(self, *liabilities: float) -> tuple[float, float]:
        """The total and its error, given any factors of its traits to the liability scale."""
        totals = self.totals * _scale(liabilities)
        return totals[0], float(self.se(totals))

    @np.errstate(all="ignore")
    def by_term(self, *liabilities: float) -> tuple[Floats, ...]:
        """Each term's M tau and its error, its shares of M and of the total, and their ratio."""
        parts = self.taus * self.m * _scale(liabilities)
        of_snps, of_total = self.m / self.m.sum(), parts[0] / parts[0].sum()
        if self.lacks_base:
            of_total[:] = np.nan
        return parts[0], self.se(parts), of_snps, of_total, of_total / of_snps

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
        if self.lacks_base:
            inside[:] = np.nan
        share = inside / totals
        excess = inside / self.m - (totals - inside) / (n_snps - self.m)
        t = np.where(self.m == n_snps, np.nan, excess[0] / self.se(excess))
        columns = {
            "Prop._SNPs": share_of_snps,
            "Prop._h2": share[0],
            "Prop._h2_std_error": self.se(share),
            "Enrichment": share[0] / share_of_snps,
            "Enrichment_std_error": self.se(share) / share_of_snps,
            "Enrichment_p": 10 ** log10_p(t, len(self.taus) - 1),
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


def _said_to_lack_base(result: FitResult) -> bool:
    return any(said.code == "no_base" for said in notices_in(result.record))


def liability_scales(sample: list[float], population: list[float]) -> list[float]:
    """Each trait's factor from the observed scale: 1 where both its prevalences are NaN."""
    if (np.isnan(sample) != np.isnan(population)).any():
        raise InputError("A trait needs both prevalences, or nan for both. Check the two lists.")
    pairs = zip(sample, population, strict=True)
    return [1.0 if np.isnan(p) else liability_factor(p, k) for p, k in pairs]


def _scale(liabilities: Sequence[float]) -> float:
    """A covariance takes the geometric mean of its two traits' factors."""
    return prod(liabilities) ** (1 / len(liabilities)) if liabilities else 1


def rg_test(pair: "PairFit") -> list[float | None]:
    """rg, its error, z and P. Those that are not defined are None."""
    p = None if pair.rg_z is None else 10**pair.rg_log10p
    return [pair.rg, pair.rg_se, pair.rg_z, p]


def cell_type_table(result: FitResult, with_controls: bool) -> pl.DataFrame:
    """A .cell_type_results.txt, by ascending one-sided P. A line's controls are numbered."""
    rows = result.celltypes.select("term", "tau", "tau_se")
    if with_controls:
        numbered = pl.format("{}_{}", "term", pl.int_range(1, pl.len() + 1).over("term"))
        rows = pl.concat([rows, result.controls.select(numbered.alias("term"), "tau", "tau_se")])
    z = (rows["tau"] / rows["tau_se"]).to_numpy()
    table = rows.select(Name="term", Coefficient="tau", Coefficient_std_error="tau_se")
    table = table.with_columns(Coefficient_P_value=10 ** upper_log10_p(z))
    return table[np.argsort(-z, kind="stable")]
