"""What a doubtful genetic correlation means, and what to do about it."""

from ldscope.analyses.rg.pair import PairFit
from ldscope.engine.diagnoses import FEW_SNPS, WEAK_Z, Diagnosis

_LARGEST_RG = 1.2  # past this, ldsc's log withholds the estimate
_MOST_MISMATCHED = 0.05


def diagnose(pair: PairFit) -> list[Diagnosis]:
    """The gravest comes first."""
    found = [_of_estimate(pair)]
    if pair.rg is not None and abs(pair.rg) > 1:
        found.insert(0, _out_of_range(pair, pair.rg))
    if pair.n_mismatched > _MOST_MISMATCHED * pair.n_shared:
        message = (
            f"Alleles differ between the traits at {pair.n_mismatched:,} of {pair.n_shared:,} "
            "shared SNPs, which are left out. Check the allele columns of both files."
        )
        found.append(Diagnosis("allele_mismatch", message))
    if pair.n_snps < FEW_SNPS:
        message = (
            f"The traits share only {pair.n_snps:,} usable SNPs, and rg is imprecise under "
            f"{FEW_SNPS:,}. Give whole GWAS files and genome-wide scores."
        )
        found.append(Diagnosis("few_snps", message))
    return [diagnosis for diagnosis in found if diagnosis]


def _of_estimate(pair: PairFit) -> Diagnosis | None:
    fits = {pair.trait1: pair.h2_1, pair.trait2: pair.h2_2}
    if negative := [f"{name} ({fit.total:.3g})" for name, fit in fits.items() if fit.total <= 0]:
        return Diagnosis(
            "rg_undefined",
            f"rg is undefined, as h2 is not positive on the shared SNPs for "
            f"{' and '.join(negative)}. Report the genetic covariance, which still holds, and "
            "check N and the panel's ancestry. Otherwise it takes a larger GWAS.",
        )
    weak = " and ".join(name for name, fit in fits.items() if fit.total < WEAK_Z * fit.total_se)
    if pair.rg_se is None:
        return Diagnosis(
            "rg_se_undefined",
            f"rg has no standard error, as h2 of {weak} turns negative when one jackknife block "
            "is left out. Report the genetic covariance instead, or use a larger GWAS.",
        )
    if weak:
        return Diagnosis(
            "weak_signal",
            f"h2 of {weak} is under {WEAK_Z} standard errors above 0 on the shared SNPs, so rg is "
            "unstable. Test the genetic covariance instead, or use a larger GWAS.",
        )
    return None


def _out_of_range(pair: PairFit, rg: float) -> Diagnosis:
    fits = pair.h2_1, pair.h2_2, pair.gencov
    within_noise = pair.rg_se is not None and abs(rg) - 1 < 2 * pair.rg_se
    if within_noise and abs(rg) <= _LARGEST_RG:
        advice = "That is within the noise of a correlation near the limit: report it with its SE."
    elif not all(fit.free_intercept for fit in fits):
        advice = "A fixed intercept may be wrong, as when the samples overlap. Leave it free."
    else:
        advice = "An h2 near 0 is the usual cause. Report the genetic covariance instead."
    return Diagnosis("rg_out_of_range", f"rg ({rg:.3g}) lies outside -1 to 1. {advice}")
