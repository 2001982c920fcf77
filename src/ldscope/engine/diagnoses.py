"""What a doubtful estimate means, and what to do about it.

Each check returns a list, which is empty if all is well.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import remedy, some
from ldscope.store.manifest import Manifest, advice

Z95 = 1.959964  # the standard errors on each side in a 95% interval
LEVEL = 0.05  # of every test, before any correction for their number
FEW_SNPS = 200_000
_SHORT_GENOME_BP = 20_000_000
WEAK_Z = 4  # of h2; Bulik-Sullivan et al. 2015 ask for this much before a genetic correlation
CLEAR_Z = 1.645  # a one-sided test, at 5%, that xi's denominator is above 0
_WEAK_MEAN_CHI2 = 1.02
_WORST_CONDITION = 1e5
NOISY_XI = 0.5  # at this standard error, a 95% interval is as wide as a correlation's range
_FAR_MAF, _MOST_FAR, _FEWEST_FREQUENCIES = 0.15, 0.05, 100


class Diagnosis(NamedTuple):
    code: str  # for programs
    message: str


def few_snps(used: int, scored: int) -> list[Diagnosis]:
    if used >= FEW_SNPS:
        return []
    remedy = (
        f"The scores have {scored:,}: give the whole GWAS, and see the counts of SNPs left out."
        if 2 * used < scored or scored >= FEW_SNPS
        else "Unless a small region is what you want, use genome-wide scores."
    )
    message = f"The regression has only {used:,} SNPs, and is imprecise under {FEW_SNPS:,}."
    return [Diagnosis("few_snps", f"{message} {remedy}")]


def short_genome(span: int) -> list[Diagnosis]:
    """The jackknife needs many blocks that are longer than LD. A span of 0 is one not known."""
    if not 0 < span < _SHORT_GENOME_BP:
        return []
    message = (
        f"The scores span only {span / 1e6:.2g} Mb, too little for jackknife blocks that LD does "
        "not link. So standard errors can be several times too small, and P values with them. "
        "Score more of the genome; in a simulation, go by the spread of the replicates."
    )
    return [Diagnosis("short_genome", message)]


def signal(h2: float | None, se: float | None, mean_chi2: float) -> list[Diagnosis]:
    """A negative h2, one above 1, or one that is too near 0 to divide by."""
    if h2 is None:
        return []
    if h2 < 0:
        cause = (
            "It is more than 2 standard errors below 0, so check N, that the panel has the "
            "GWAS's ancestry, and any fixed intercept."
            if se and h2 < -2 * se
            else "That is within the noise around a small h2: it takes a larger GWAS."
        )
        message = f"h2 is negative ({h2:.3g}), so do not rely on ratios to it, such as enrichment."
        return [Diagnosis("negative_h2", f"{message} {cause}")]
    if se is not None and h2 > 1 + 2 * se:
        message = (
            f"h2 is above 1 ({h2:.3g}). Check N, that the panel has the GWAS's ancestry, and any "
            "fixed intercept."
        )
        return [Diagnosis("h2_above_one", message)]
    if se and h2 < WEAK_Z * se:
        low = f", and mean chi-square is {mean_chi2:.3f}" if mean_chi2 < _WEAK_MEAN_CHI2 else ""
        message = (
            f"The signal is weak: h2 is {h2 / se:.1f} standard errors above 0{low}. Under "
            f"{WEAK_Z}, ratios to h2 such as enrichment and rg are unstable. Use a larger GWAS, "
            "or fewer terms."
        )
        return [Diagnosis("weak_signal", message)]
    return []


def noisy_xi(pair_terms: pl.DataFrame | None) -> list[Diagnosis]:
    """The terms whose xi lies outside -1 to 1, or has an error that leaves that range open."""
    if pair_terms is None:
        return []
    noisy = pair_terms.filter((pl.col("xi_se") > NOISY_XI) | (pl.col("xi").abs() > 1))["term"]
    if noisy.is_empty():
        return []
    message = (
        f"xi is too noisy to read for {len(noisy)} of {len(pair_terms)} pair terms "
        f"({some(noisy.to_list())}): it is beyond -1 to 1, or its standard error is above "
        f"{NOISY_XI}. xi_p still tests the covariance. Pool traits with `ldscope meta`, or fit "
        "fewer pair terms."
    )
    return [Diagnosis("noisy_xi", message)]


def near_singular(gram: NDArray[np.float64], names: Sequence[str]) -> list[Diagnosis]:
    """Whether the condition number of X, with columns of length 1, is too large. `gram` is X'X."""
    live = np.flatnonzero(np.diag(gram))
    norms = np.sqrt(np.diag(gram)[live])
    values, vectors = np.linalg.eigh(gram[np.ix_(live, live)] / np.outer(norms, norms))
    if values[0] * _WORST_CONDITION**2 > values[-1]:
        return []
    loadings = np.abs(vectors[:, 0])
    involved = some((names[i] for i in live[loadings > 0.1 * loadings.max()]), limit=12)
    message = (
        f"The model is nearly singular: {involved} almost determine one another, so their "
        "coefficients are unstable. Totals are less affected. "
        + remedy("Leave one out with --terms.", "Leave one out of the score files.")
    )
    return [Diagnosis("near_singular", message)]


def mixed_ancestry(manifest: Manifest) -> list[Diagnosis]:
    message = advice(manifest.structure, manifest.n_covariates)
    return [Diagnosis("mixed_ancestry", message)] if message else []


def frequency_misfit(gwas: NDArray[np.floating], panel: NDArray[np.floating]) -> list[Diagnosis]:
    """Compare the same SNPs' frequencies, of either allele; NaN where one is not known."""
    gaps = np.abs(np.abs(gwas - 0.5) - np.abs(panel - 0.5))
    gaps = gaps[~np.isnan(gaps)]
    if len(gaps) < _FEWEST_FREQUENCIES or (share := np.mean(gaps > _FAR_MAF)) <= _MOST_FAR:
        return []
    message = (
        f"Allele frequencies do not fit the panel: MAF differs by over {_FAR_MAF} at {share:.0%} "
        "of SNPs. If the ancestries differ then so does LD, and the estimates are biased. Use "
        "scores from the GWAS's ancestry, or check the frequency column."
    )
    return [Diagnosis("frequency_misfit", message)]


def negative_theta(windows: pl.DataFrame) -> list[Diagnosis]:
    """Judges the last row of `interactions.tsv`: the average, or the only window."""
    theta, p = windows.select("theta", "theta_p").row(-1)
    if theta is None or p is None or not (theta < 0 and p < LEVEL):
        return []
    message = (
        f"theta is below 0 (P = {p:.2g}), and no variance can be. That is no evidence of "
        "interactions: it is chance, or additive effects that follow MAF or LD in a way that the "
        "model lacks. Add annotations for those, or use LD from more people."
    )
    return [Diagnosis("negative_theta", message)]
