"""Set each estimate of a pair analysis beside its replicate's truth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import ldscope
from ldscope.results.result import FitResult
from ldscope.store.reader import ScoreStore
from validation.cohorts import THREADS, Tables


@dataclass(frozen=True)
class Estimates:
    """One quantity over the replicates. A blank is NaN."""

    quantity: str
    term: str
    value: NDArray[np.float64]
    se: NDArray[np.float64]
    p: NDArray[np.float64]
    truth: NDArray[np.float64]

    @property
    def label(self) -> str:
        return f"{self.quantity} `{self.term}`" if self.term else self.quantity


def fit_pairs(sumstats: Mapping[str, Any], scores: Path, **options: Any) -> FitResult:
    """`ldscope.pairs`, by default by chi2, with the jackknife-corrected xi as `xi_corrected`."""
    options = {"estimator": "chi2"} | options
    fit = ldscope.pairs(sumstats, scores=scores, threads=THREADS, **options)
    rows = fit.delete_values.filter(table="pair_terms", quantity="xi")
    corrected = [
        fit.jackknife(trait).corrected(
            FitResult(fit.tables, own, fit.record).replicates(trait, "pair_terms", "xi")
        )
        for (trait,), own in rows.partition_by("trait", as_dict=True).items()
    ]
    table = fit.pair_terms.with_columns(xi_corrected=np.concatenate(corrected))
    return replace(fit, tables=fit.tables | {"pair_terms": table})


def beside(fit: pl.DataFrame, truth: pl.DataFrame, quantity: str, term: str = "") -> Estimates:
    """The fit may be of only the first replicates."""
    if term:
        fit, truth = fit.filter(term=term), truth.filter(term=term)
    value, se, p = (
        fit.get_column(quantity + end, default=pl.Series([np.nan] * len(fit))).to_numpy()
        for end in ("", "_se", "_p")
    )
    return Estimates(quantity, term, value, se, p, truth[quantity].to_numpy()[: len(fit)])


def totals(fit: Tables, truth: Tables) -> Iterator[Estimates]:
    for quantity in ("h2", "scv", "shrinkage"):
        yield beside(fit["summary"], truth["summary"], quantity)


def by_pair_term(fit: Tables, truth: pl.DataFrame, quantity: str) -> Iterator[Estimates]:
    for term in truth["term"].unique(maintain_order=True):
        yield beside(fit["pair_terms"], truth, quantity, term)


def true_tau(truth: Tables, n_snps: int) -> pl.DataFrame:
    """`base` has the mean b² outside enhancers, and `enhancer` what they add to it."""
    enhancer = truth["snp_terms"].filter(term="enhancer")
    outside = (truth["summary"]["scv"] - enhancer["scv"]) / (n_snps - enhancer["n_snps"])
    taus = {"base": outside, "enhancer": enhancer["scv"] / enhancer["n_snps"] - outside}
    return pl.concat(pl.DataFrame({"term": term, "tau": tau}) for term, tau in taus.items())


def true_pair_terms(truth: Tables, scores: Path) -> pl.DataFrame:
    """The simulator's table, with omega and xi_excess from the terms' counts of shared pairs.

    Omega is the least-squares fit to the realised b_i b_j. The proximity terms are disjoint, so a
    pair's expected covariance is the mean of the one that holds it.
    """
    store, table = ScoreStore.open(scores), truth["pair_terms"]
    terms, shared = store.manifest.pair_terms, store.sums.pair_overlap
    if [term.name for term in terms] != table["term"].head(len(terms)).to_list():
        raise ValueError("The design and the scores list different pair terms.")
    cov, xi = (table[name].to_numpy().reshape(-1, len(terms)) for name in ("cov", "xi"))
    near = np.array([term.proximity for term in terms])
    expected = (cov / np.diag(shared))[:, near] @ shared[near]
    with np.errstate(invalid="ignore"):  # a sparse trait may have no causal pair in a term
        excess = (cov - expected) * xi / cov
    return table.with_columns(
        omega=np.linalg.solve(shared, cov.T).T.ravel(), xi_excess=excess.ravel()
    )
