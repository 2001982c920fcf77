"""When a panel's ancestry is too mixed for its scores. See docs/scoring/covariates.md."""

from ldscope.thresholds import MOST_STRUCTURE


def is_mixed(structure: float | None) -> bool:
    return structure is not None and structure > MOST_STRUCTURE


def advice(structure: float | None, n_covariates: int) -> str:
    """Empty unless the panel is mixed."""
    if not is_mixed(structure):
        return ""
    after, remedy = "", "Score it with --covariates and the GWAS's principal components"
    if n_covariates:
        after, remedy = " after the covariates", "Add more principal components to --covariates"
    return (
        f"The panel has mixed ancestry: one axis explains {structure:.1%} of the variance of "
        f"distant SNPs{after}. That passes for LD, so h2 can be biased and pair terms are wrong. "
        f"{remedy}, or --keep one ancestry."
    )
