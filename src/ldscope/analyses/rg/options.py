"""The options of `rg`, and their values for each trait and pair."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from ldscope.engine.liability import PerTrait, check_prevalence, per_trait
from ldscope.errors import InputError, some

ByTrait = dict[str, float | None]


@dataclass(frozen=True)
class RgOptions:
    """As `ldscope.rg` describes them, with a value or None for every trait."""

    against: str | None
    intercept_h2: ByTrait
    intercept_gencov: ByTrait
    sample_prevalence: ByTrait
    population_prevalence: ByTrait
    two_step: float | None
    chisq_max: float | None
    all_snps: bool
    check_alleles: bool
    interactions: bool = False
    unadjusted: bool = False

    def __post_init__(self) -> None:
        traits = list(self.intercept_h2)
        if len(traits) < 2:
            raise InputError("A genetic correlation needs at least two traits. Give more files.")
        if self.against is not None and self.against not in traits:
            raise InputError(f"--against names {self.against}, but the traits are {some(traits)}.")
        if self.unadjusted and not self.interactions:
            raise InputError("--unadjusted is a choice for --interactions. Add that, or drop it.")
        positive = [("--two-step", self.two_step), ("--chisq-max", self.chisq_max)]
        for option, value in positive + [("--intercept-h2", v) for v in self.intercept_h2.values()]:
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{option} must be a finite number above 0, not {value:g}.")
        for trait in traits:
            check_prevalence("sample", self.sample_prevalence[trait])
            check_prevalence("population", self.population_prevalence[trait])
        fixed = [*self.intercept_h2.values(), *map(self.cross_intercept, self.pairs)]
        if any(value is not None and math.isinf(value) for value in fixed):
            raise InputError("--intercept-gencov must be finite.")
        if self.two_step is not None and any(value is not None for value in fixed):
            raise InputError(
                "--two-step estimates the intercepts, so none can be fixed. Leave out one or the "
                "other."
            )

    @property
    def pairs(self) -> list[tuple[str, str]]:
        if self.against is None:
            return list(combinations(self.intercept_h2, 2))
        return [(self.against, trait) for trait in self.intercept_h2 if trait != self.against]

    def cross_intercept(self, pair: tuple[str, str]) -> float | None:
        """A trait's value fixes all its pairs. That of the trait `against` the rest is ignored."""
        values = {self.intercept_gencov[trait] for trait in pair if trait != self.against} - {None}
        if len(values) > 1:
            raise InputError(
                f"--intercept-gencov gives {pair[0]} and {pair[1]} different values, but the pair "
                "has one intercept. Give one value for all, NA for one of them, or use --against."
            )
        return next(iter(values), None)


def by_trait(traits: Sequence[str], **options: PerTrait) -> Mapping[str, ByTrait]:
    return {
        name: per_trait(values, traits, "--" + name.replace("_", "-"))
        for name, values in options.items()
    }
