"""The options of a fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from ldscope.engine.liability import check_prevalence
from ldscope.engine.mhc import MhcRule
from ldscope.errors import InputError, remedy
from ldscope.sumstats.reader import Filters
from ldscope.sumstats.sizes import SizeOptions

LdKind = Literal["in-sample", "external"]
Submodel = Literal["baseline", "proximity", "gene", "functional", "all"]
Estimator = Literal["chi2", "products"]


@dataclass(frozen=True)
class FitOptions:
    """As `ldscope.api.fitting.FitArguments` describes them."""

    n: float | None = None
    n_replaces: bool = True  # in a batch, `n` serves only the files that have no N
    blocks: int | None = None
    terms: tuple[str, ...] = ()
    ld: LdKind | None = None
    mhc: MhcRule = "auto"
    threads: int = 1
    columns: Mapping[str, str] | None = None
    filters: Filters = field(default_factory=Filters)
    submodel: Submodel | None = None  # these two are for `pairs` alone
    estimator: Estimator | None = None  # None for products where they are valid
    crowding: bool = True  # whether to fit a store's crowding terms

    def __post_init__(self) -> None:
        if self.blocks is not None and not (isinstance(self.blocks, int) and self.blocks >= 2):
            raise InputError(f"--blocks must be a whole number, at least 2, not {self.blocks!r}.")
        if self.ld not in (None, *get_args(LdKind)):
            raise InputError(f"--ld must be in-sample or external, not {self.ld!r}.")
        if self.mhc not in get_args(MhcRule):
            raise InputError(f"--mhc must be auto, drop or keep, not {self.mhc!r}.")
        for name, kind in (("submodel", Submodel), ("estimator", Estimator)):
            if (value := getattr(self, name)) not in (None, *get_args(kind)):
                choices = ", ".join(get_args(kind))
                raise InputError(f"--{name} cannot be {value!r}. Choose from: {choices}.")

    def sizes(self, sample: float | None = None, population: float | None = None) -> SizeOptions:
        """How to choose N for a trait with these prevalences. An effective N goes with 0.5."""
        return SizeOptions(self.n, self.n_replaces, bool(population) and sample in (None, 0.5))


@dataclass(frozen=True)
class H2Options:
    """One trait's choices, as `ldscope.h2` describes them."""

    intercept: float | None = None
    two_step: float | None = None
    chisq_max: float | None = None
    sample_prevalence: float | None = None
    population_prevalence: float | None = None

    def __post_init__(self) -> None:
        check_prevalence("sample", self.sample_prevalence)
        check_prevalence("population", self.population_prevalence)
        if self.intercept is not None and not 0 <= self.intercept < math.inf:
            flag = remedy("--intercept", "--intercept-h2")
            raise InputError(f"{flag} must be at least 0, not {self.intercept:g}.")
        if self.chisq_max is not None and not self.chisq_max > 0:
            raise InputError(f"--chisq-max must be above 0, not {self.chisq_max:g}.")
        if self.two_step is not None and not self.two_step >= 0:
            raise InputError(f"--two-step must be at least 0, not {self.two_step:g}.")
        if self.two_step and self.intercept is not None:
            raise InputError("--two-step estimates the intercept. Do not fix it as well.")
