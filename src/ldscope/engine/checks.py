"""The checks of a fit. Each returns its notices, of which there are none if all is well."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import thresholds as limits
from ldscope.arrays import Floats
from ldscope.engine.scores import ScoreSet
from ldscope.notices import Notice, notice
from ldscope.store.manifest import mixed_ancestry


def of_scores(scores: ScoreSet) -> list[Notice]:
    """What holds for every trait that is fitted to these scores."""
    return mixed_ancestry(scores.manifest.structure, scores.manifest.n_covariates)


def few_snps(used: int, scored: int) -> list[Notice]:
    if used >= limits.FEW_SNPS:
        return []
    case = "file" if 2 * used < scored or scored >= limits.FEW_SNPS else "scores"
    return [notice("few_snps", case=case, used=used, scored=scored)]


def signal(h2: float | None, se: float | None, mean_chi2: float) -> list[Notice]:
    """A negative h2, one above 1, or one that is too near 0 to divide by."""
    if h2 is None:
        return []
    if h2 < 0:
        return [notice("negative_h2", case="clear" if se and h2 < -2 * se else "noise", h2=h2)]
    if se is not None and h2 > 1 + 2 * se:
        return [notice("h2_above_one", h2=h2)]
    if se and h2 < limits.WEAK_Z * se:
        return [notice("weak_signal", case="h2", z=h2 / se, mean_chi2=mean_chi2)]
    return []


def noisy_xi(pair_terms: pl.DataFrame) -> list[Notice]:
    """The terms whose xi lies outside -1 to 1, or whose interval is wider than that range."""
    is_noisy = (pl.col("xi_high") - pl.col("xi_low") > limits.WIDEST_XI) | (pl.col("xi").abs() > 1)
    if not (noisy := pair_terms.filter(is_noisy)["term"].to_list()):
        return []
    return [notice("noisy_xi", count=len(noisy), total=len(pair_terms), terms=noisy)]


def near_singular(gram: Floats, names: Sequence[str]) -> list[Notice]:
    """Whether the condition number of X, with columns of length 1, is too large. `gram` is X'X."""
    live = np.flatnonzero(np.diag(gram))
    norms = np.sqrt(np.diag(gram)[live])
    values, vectors = np.linalg.eigh(gram[np.ix_(live, live)] / np.outer(norms, norms))
    if values[0] * limits.WORST_CONDITION**2 > values[-1]:
        return []
    loadings = np.abs(vectors[:, 0])
    return [
        notice("near_singular", terms=[names[i] for i in live[loadings > 0.1 * loadings.max()]])
    ]


def frequency_misfit(gwas: NDArray[np.floating], panel: NDArray[np.floating]) -> list[Notice]:
    """Compare the same SNPs' frequencies, of either allele; NaN where one is not known."""
    gaps = np.abs(np.abs(gwas - 0.5) - np.abs(panel - 0.5))
    gaps = gaps[~np.isnan(gaps)]
    share = np.mean(gaps > limits.FAR_MAF) if len(gaps) >= limits.FEWEST_FREQUENCIES else 0
    return [notice("frequency_misfit", share=share)] if share > limits.MOST_FAR else []
