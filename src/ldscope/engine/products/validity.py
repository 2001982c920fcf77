"""Where products of z-scores can be trusted. Each check gives the reason why not, or ""."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.diagnoses import Diagnosis
from ldscope.engine.observed import Observed
from ldscope.engine.options import FitOptions
from ldscope.engine.record import ld_kind
from ldscope.engine.regress import Regression
from ldscope.engine.scores import ScoreSet
from ldscope.store.reader import HeldStore

SAME_N = 0.005  # of the median N
LEAST_COVERAGE = 0.6  # of the pairs that the store has products for
LEAST_REACH = 0.25  # of all a term's pairs: with fewer, products gain nothing over z^2
_LEAST_SNPS = 0.7
_MOST_SAMPLED = 100_000
_MOST_SHORTFALL = 0.001  # of z^2
_MOST_APART = 0.002  # of the pairs in perfect LD
_LEAST_PANEL = 0.9  # of N
_FEWEST_PAIRS, _CLEAR_Z = 100, 4
_NO_AGREEMENT = 0.5
_GAP_RATIO = 1.5  # of the usual z^2: SNPs that are absent for their LD stay under it
_MOST_BESIDE_GAPS = 0.005  # of all z^2, beyond that ratio
EXTERNAL = "LD is external, and its errors would bias products"
SMALL_PANEL = (
    "the panel has fewer people than the GWAS, and errors in its LD would bias products. If its LD "
    "is exactly the GWAS's, give --estimator products"
)
UNCONFIRMED = (
    "too few SNPs are in perfect LD to confirm that the panel has the GWAS's own people. If it "
    "has, give --ld in-sample"
)


def fallen_back(fit: Regression, reason: str, warn: bool = True) -> Regression:
    """The same fit, saying why it is not by products."""
    message = f"The estimator is chi2, not products: {reason}."
    fit = replace(fit, fallback=reason)
    if warn:
        return replace(fit, diagnoses=[*fit.diagnoses, Diagnosis("no_products", message)])
    return noted(fit, message)


def noted(fit: Regression, note: str) -> Regression:
    return replace(fit, trait=replace(fit.trait, notes=[*fit.trait.notes, note]))


def of_scores(scores: ScoreSet) -> str:
    manifest = scores.manifest
    if manifest.convention == "ldspec":
        return "the scores follow the ldspec convention"
    if manifest.source is not None:
        return "imported scores lack the expected products. Score the genotypes to have them"
    if isinstance(scores.store, HeldStore):
        return "joined scores lack the expected products. Score all terms into one store"
    if not manifest.product_chunk:
        return "the store lacks the expected products. Score again to have them"
    return ""


def usable(trait: Observed) -> NDArray[np.bool_]:
    """The SNPs that may enter a product: those with a sure sign and the trait's usual N."""
    assert trait.signs is not None
    return trait.used & (trait.signs != 0) & _has_usual_n(trait)


def _has_usual_n(trait: Observed) -> NDArray[np.bool_]:
    """Two z-scores from different people have a correlation that the panel does not tell."""
    sizes = trait.n[trait.used]
    sizes = sizes[:: 1 + len(sizes) // _MOST_SAMPLED]
    return np.abs(trait.n / np.quantile(sizes, 0.5, method="higher") - 1) <= SAME_N


def of_trait(trait: Observed, scores: ScoreSet, options: FitOptions) -> str:
    if ld_kind(trait, scores, options) == "external":
        return EXTERNAL
    if options.estimator is None and scores.manifest.n_samples < _LEAST_PANEL * trait.max_n:
        return SMALL_PANEL
    if trait.signs is None or not trait.signs.any(where=trait.used):
        return "the statistics have no signs that alleles tie to the panel's"
    return ""


def of_usable(trait: Observed, snps: NDArray[np.bool_]) -> str:
    """Spares a pass where so few SNPs are usable that their pairs will be too few."""
    share = float(snps.mean())
    return _shortage(trait, f"{share:.0%} of SNPs are usable") if share < _LEAST_SNPS else ""


def of_coverage(trait: Observed, coverage: float) -> str:
    """`coverage` is the share of the store's products that the trait has."""
    if coverage >= LEAST_COVERAGE:
        return ""
    return _shortage(trait, f"{coverage:.0%} of nearby pairs have two usable SNPs")


def _shortage(trait: Observed, what: str) -> str:
    assert trait.signs is not None
    causes = {
        "are absent or filtered out": ~trait.used,
        "have no sure sign (A/T and C/G SNPs need a frequency)": trait.used & (trait.signs == 0),
        f"have an N over {SAME_N:.1%} from the median": trait.used & ~_has_usual_n(trait),
    }
    shares = {cause: snps.mean() for cause, snps in causes.items()}
    listed = ", ".join(f"{share:.0%} {cause}" for cause, share in shares.items() if share >= 0.005)
    return f"only {what}. Of the scored SNPs, {listed or 'few are lost, but in dense places'}"


def of_people(tallies: NDArray[np.float64], options: FitOptions) -> str:
    """N alone does not show that LD is in-sample: that takes perfect pairs, or the user's word."""
    if options.ld or options.estimator or tallies[:, -2, 0].sum() >= _FEWEST_PAIRS:
        return ""
    return UNCONFIRMED


def of_gaps(tallies: NDArray[np.float64]) -> str:
    """Whether absent SNPs are in LD with large z-scores, as if the file was filtered by P value.

    `tallies` are as for `of_signs`. Their last class has the first's pairs that lack one SNP.
    """
    (count, squares), (gaps, beside) = tallies.sum(axis=0)[[0, -1], :2]
    if count < _FEWEST_PAIRS or beside <= (_GAP_RATIO * gaps / count + _MOST_BESIDE_GAPS) * squares:
        return ""
    return (
        "the absent SNPs lie beside large z-scores, as if the peaks had been removed. Give the "
        "unfiltered statistics"
    )


def of_signs(tallies: NDArray[np.float64]) -> str:
    """Whether z-scores agree less than the panel's LD says, by more than any signal explains.

    `tallies` is (blocks, classes of r, sums). With s the sign of r and v = (z_i^2 + z_j^2) / 2, the
    sums over pairs are of 1, v, |r| v, s z_i z_j, 1 - r^2 and (1 - r^2) v. The last counts
    the pairs whose z-scores differ, which in perfect LD they cannot. Noise gives
    E[s z_i z_j] = |r| E[v], and signal moves that by about (1 - r^2) (E[v] - 1) at most.
    """
    tallies = tallies[:, :-1]
    count, squares, expected, found, loose, loose_squares, apart = tallies.sum(axis=0).T
    shortfalls = tallies[..., 2] - tallies[..., 3]
    error = np.sqrt(len(tallies)) * shortfalls.std(axis=0)
    allowed = _MOST_SHORTFALL * squares + np.maximum(loose_squares - loose, 0)
    allowed += np.minimum(_CLEAR_Z * error, loose_squares)
    failed = (count >= _FEWEST_PAIRS) & (expected - found > allowed)
    failed[-1] |= count[-1] >= _FEWEST_PAIRS and apart[-1] > _MOST_APART * count[-1]
    if not failed.any():
        return ""
    if not failed[:-1].any():
        return (
            "SNPs in perfect LD in the panel have z-scores that disagree, so some signs are wrong, "
            "or the panel does not have the GWAS's own people and genotypes"
        )
    agreement = found[failed].sum() / expected[failed].sum()
    if agreement < _NO_AGREEMENT:
        cause = "Z may have lost its sign, or the effect allele may be wrongly named at many SNPs"
    else:
        flipped = (1 - np.sqrt(agreement)) / 2
        cause = (
            f"That is as if {flipped:.1%} of SNPs had the wrong sign. Check the effect alleles, "
            "and that the panel has the GWAS's own people and genotypes"
        )
    return (
        "the signs of Z disagree with the panel's LD: products of SNPs in LD are "
        f"{agreement:.1%} of what it predicts. {cause}"
    )
