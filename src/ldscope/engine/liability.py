"""From the observed scale of a case-control trait to the liability scale (Lee et al. 2011)."""

from statistics import NormalDist

from ldscope.errors import InputError
from ldscope.notices import Notice, notice
from ldscope.sumstats.reader import Reader


def liability_factor(sample: float, population: float) -> float:
    """K^2 (1 - K)^2 / [P (1 - P) phi(t)^2], for prevalences P and K and the threshold t.

    >>> round(liability_factor(0.5, 0.01), 6)
    0.551907
    """
    for name, value in (("sample", sample), ("population", population)):
        check_prevalence(name, value)
    normal = NormalDist()
    density = normal.pdf(normal.inv_cdf(population))
    return (population * (1 - population) / density) ** 2 / (sample * (1 - sample))


def check_prevalence(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < 1:
        raise InputError(
            f"A {name} prevalence must lie between 0 and 1, not {value:g}. Give 5% as 0.05."
        )


def settle_prevalence(
    sample: float | None, population: float | None, reader: Reader
) -> tuple[float | None, list[Notice]]:
    """The sample prevalence that goes with a trait's N, and what to say of it.

    Without a population prevalence there is none. `reader` has read the whole file.
    """
    if population is None:
        if sample is not None:
            raise InputError("A sample prevalence needs --population-prevalence too.")
        return None, []
    if reader.effective_n:
        if sample not in (None, 0.5):
            raise InputError(
                "N is an effective sample size, which goes with a sample prevalence of 0.5, not "
                f"{sample:g}. Leave out --sample-prevalence, or give the total N with --n."
            )
        return 0.5, [notice("sample_prevalence", case="effective", prevalence=0.5)]
    if sample is not None:
        return sample, []
    if (case_share := reader.cases.case_share) is None:
        raise InputError(
            "The file has no counts of cases and controls that add up to its N. Give the share of "
            "cases with --sample-prevalence, or --column N_EFF=N if N is an effective sample size."
        )
    return case_share, [notice("sample_prevalence", case="counts", prevalence=case_share)]
