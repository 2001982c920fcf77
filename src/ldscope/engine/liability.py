"""From the observed scale of a case-control trait to the liability scale (Lee et al. 2011)."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

from ldscope.errors import InputError, some

PerTrait = float | Sequence[float | None] | Mapping[str, float | None] | None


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


def per_trait(values: PerTrait, traits: Sequence[str], option: str) -> dict[str, float | None]:
    """One value for all traits, one for each, or some by name. None and NaN stand for no value.

    >>> per_trait([0.1, math.nan], ["a", "b"], "--x")
    {'a': 0.1, 'b': None}
    """
    if hasattr(values, "to_dict") and any(isinstance(key, str) for key in values.to_dict()):  # type: ignore[union-attr]
        values = values.to_dict()  # type: ignore[union-attr]  # a pandas series, by trait
    if isinstance(values, Mapping):
        if unknown := [name for name in values if name not in traits]:
            raise InputError(f"{option} names {some(unknown)}, but the traits are {some(traits)}.")
        values = [values.get(trait) for trait in traits]
    listed = list(values) if hasattr(values, "__len__") else [values]  # type: ignore[arg-type]
    if len(listed) not in (1, len(traits)):
        raise InputError(
            f"{option} has {len(listed)} values for {len(traits)} traits. Give one for each, with "
            "NA for a trait that has none."
        )
    known = [None if v is None or math.isnan(v) else float(v) for v in listed]
    return dict(zip(traits, known * (len(traits) // len(known)), strict=True))


def liability_scale(
    sample: float | None, population: float | None, case_share: float | None, effective_n: bool
) -> tuple[float | None, list[str]]:
    """The sample prevalence that goes with a trait's N, and what to say of it.

    Without a population prevalence there is none. `case_share` is from the file's own counts.
    """
    if population is None:
        if sample is not None:
            raise InputError("A sample prevalence needs --population-prevalence too.")
        return None, []
    if effective_n:
        if sample not in (None, 0.5):
            raise InputError(
                "N is an effective sample size, which goes with a sample prevalence of 0.5, not "
                f"{sample:g}. Leave out --sample-prevalence, or give the total N with --n."
            )
        return 0.5, ["The sample prevalence is 0.5, as N is an effective sample size."]
    if sample is not None:
        return sample, []
    if case_share is None:
        raise InputError(
            "The file has no counts of cases and controls that add up to its N. Give the share of "
            "cases with --sample-prevalence, or --column N_EFF=N if N is an effective sample size."
        )
    return case_share, [f"The sample prevalence is {case_share:.4g}, from the file's case counts."]
