"""A design: the parts of a simulated trait and of its GWAS. Each class is a table of the file."""

from dataclasses import dataclass, field
from typing import Any

from ldscope.model.model import Model

OTHER_PARTS = ("interactions", "dominance", "gxe", "gxancestry", "stratification")


def _within(lower: float, upper: float, default: float | None = None) -> Any:
    return field(default=default, metadata={"limits": (lower, upper)})


@dataclass(frozen=True)
class AdditiveEffects:
    """Additive effects. Var(b_i) follows max(0, 1 + sum_c variance_c a_ic) (p q)^(1 + alpha)."""

    h2: float | None = _within(0, 1)
    scv: float | None = _within(0, 1)
    alpha: float = _within(-2, 1, -1)
    causal: float = _within(1e-9, 1, 1)  # the share of the blocks
    block: int = _within(1, 1_000, 1)  # SNPs
    variance: dict[str, float] = field(default_factory=dict, metadata={"each": (-1e9, 1e9)})
    correlation: dict[str, float] = field(default_factory=dict, metadata={"each": (-1, 1)})
    ranked_by: str | None = None
    top: float | None = _within(1e-9, 1)
    bottom: float | None = _within(1e-9, 1)

    @property
    def share(self) -> float:
        return self.h2 or self.scv or 0.0


@dataclass(frozen=True)
class InteractionEffects:
    """Cis-interactions between hub SNPs and the other SNPs within their windows."""

    share: float = _within(0, 1, 0)
    hubs: float = _within(1e-9, 1, 0.1)
    window: int = field(default=10_000, metadata={"longest": 1_000_000})
    correlation: float = _within(-1, 1, 0)  # with the partner's additive effect
    power: float | None = _within(1e-9, 10)  # theta = |the partner's additive effect|^power


@dataclass(frozen=True)
class Dominance:
    """Dominance deviations at every SNP."""

    share: float = _within(0, 1, 0)


@dataclass(frozen=True)
class ByEnvironment:
    """Genetic effects that are amplified in one of two environments."""

    share: float = _within(0, 1, 0)
    amplification: float = _within(-100, 100, 2)


@dataclass(frozen=True)
class AlongComponent:
    """A part that follows one principal component."""

    share: float = _within(0, 1, 0)
    pc: int = _within(1, 40, 1)


@dataclass(frozen=True)
class Hidden:
    """SNPs that the GWAS does not report."""

    causal: float = _within(0, 1, 0)
    hubs: float = _within(0, 1, 0)
    maf_min: float = _within(0, 0.5, 0)
    maf_max: float = _within(0, 0.5, 0.5)


@dataclass(frozen=True)
class SecondTrait:
    """A second trait: its genetic correlation and sample overlap with the first."""

    rg: float = _within(-1, 1, 0)
    share: float | None = _within(0, 1)  # in place of the first trait's h2 or SCV
    overlap: float = _within(0, 1, 1)
    noise_correlation: float = _within(-1, 1, 0)
    interaction_rg: float | None = _within(-1, 1)  # if given, both traits have the same hubs


@dataclass(frozen=True)
class Cases:
    """A case-control study under the liability threshold model."""

    prevalence: float = _within(1e-4, 1 - 1e-4, 0.1)
    sample_prevalence: float | None = _within(1e-4, 1 - 1e-4)


@dataclass(frozen=True)
class Gwas:
    pcs: int = _within(0, 40, 0)


@dataclass(frozen=True)
class CoalescentPanel:
    fst: float = _within(0, 0.3, 0)


@dataclass(frozen=True)
class SimulationDesign:
    """The genetic architecture of a simulated trait, and how its GWAS is run."""

    model: Model = field(default_factory=Model)
    stand_ins: str | None = None
    effects: AdditiveEffects = AdditiveEffects()
    interactions: InteractionEffects = InteractionEffects()
    dominance: Dominance = Dominance()
    gxe: ByEnvironment = ByEnvironment()
    gxancestry: AlongComponent = AlongComponent()
    stratification: AlongComponent = AlongComponent()
    hidden: Hidden = Hidden()
    second: SecondTrait | None = None
    cases: Cases | None = None
    gwas: Gwas = Gwas()
    panel: CoalescentPanel = CoalescentPanel()

    @property
    def additive_shares(self) -> list[float]:
        """Each trait's additive share of the variance."""
        first = self.effects.share
        if self.second is None:
            return [first]
        return [first, first if self.second.share is None else self.second.share]

    @property
    def other_shares(self) -> dict[str, float]:
        """The variance of each further part that the design has."""
        return {name: share for name in OTHER_PARTS if (share := getattr(self, name).share)}

    @property
    def n_components(self) -> int:
        """The principal components that it needs."""
        parts = (self.gxancestry, self.stratification)
        return max([self.gwas.pcs, *(part.pc for part in parts if part.share)])

    @property
    def uses_everyone(self) -> bool:
        """Whether each GWAS has all of the panel's individuals."""
        all_shared = self.second is None or self.second.overlap == 1
        return all_shared and (self.cases is None or self.cases.sample_prevalence is None)
