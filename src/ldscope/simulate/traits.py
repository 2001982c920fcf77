"""A batch of replicates: from effects to phenotypes to z-scores.

Every draw has a stream of its own, named by the seed, the replicate, the trait and its purpose.
"""

import zlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError
from ldscope.model.terms import COMMON_MAF
from ldscope.simulate import association
from ldscope.simulate.cohort import WIDTH, Cohort, ReplicateMatrix
from ldscope.simulate.design import SimulationDesign
from ldscope.simulate.effects import Architecture, maf_variance
from ldscope.simulate.nonadditive import CisInteractions, Network, dominance_values


@dataclass
class SimulatedTrait:
    """One trait in a batch. `parts`, each (individuals, WIDTH), add up to the liability."""

    number: int  # from 0
    effects: ReplicateMatrix  # times `factors["additive"]`
    z: ReplicateMatrix
    first: "SimulatedTrait | None" = None  # of a second trait
    parts: dict[str, Floats] = field(default_factory=dict)
    factors: dict[str, Floats] = field(default_factory=dict)  # by part and column
    common_variance: Floats = field(init=False)
    networks: dict[int, Network] = field(default_factory=dict)  # by column
    phenotype: Floats = field(init=False)
    studied: Mask = field(init=False)


class Simulator:
    """A design on a cohort. Replicates count from 1, and each has a fixed column of a batch."""

    def __init__(self, design: SimulationDesign, cohort: Cohort, seed: int, scratch: Path) -> None:
        self.design, self.cohort, self._seed, self._scratch = design, cohort, seed, scratch
        self.architecture = Architecture(design.effects, cohort, scratch)
        self.interactions = CisInteractions(design.interactions, design.effects.alpha, cohort)
        self.components = np.empty((cohort.n_people, 0))
        if count := design.n_components:
            self.components = association.principal_components(cohort, count, scratch)

    def run(self, replicates: range) -> list[SimulatedTrait]:
        """The traits of replicates that share a batch."""
        traits: list[SimulatedTrait] = []
        for number, share in enumerate(self.design.additive_shares):
            trait = SimulatedTrait(
                number, self._spool(), self._spool(), traits[0] if traits else None
            )
            self._add_genetic_values(trait, replicates, share)
            for name, other_share in self.design.other_shares.items():
                self._add(trait, name, self._part(name, trait, replicates), other_share, replicates)
            left = max(0, 1 - share - sum(self.design.other_shares.values()))
            self._add(trait, "noise", self._noise(number, replicates), left, replicates)
            self._observe(trait, replicates)
            covariates = self.components[:, : self.design.gwas.pcs]
            studied = None if self.design.uses_everyone else trait.studied
            association.z_scores(self.cohort, trait.phenotype, studied, covariates, trait.z)
            traits.append(trait)
        return traits

    def causal(self, replicate: int) -> Mask:
        """The causal SNPs, which two traits share."""
        return self.architecture.causal(self._rng(replicate, 0, "causal"))

    def reported(self, trait: SimulatedTrait, replicate: int) -> NDArray[np.float32]:
        """The z-scores, with NaN for the SNPs that the GWAS lacks."""
        z, hidden, maf = trait.z.column(column(replicate)), self.design.hidden, self.cohort.maf
        if not (hidden.causal or hidden.hubs):
            return z
        z, rng = z.copy(), self._rng(replicate, 0, "hidden")
        in_range = (maf >= hidden.maf_min) & (maf <= hidden.maf_max)
        pools = [(np.flatnonzero(self.causal(replicate)), hidden.causal)]
        if hidden.hubs:
            pools.append((trait.networks[column(replicate)].hubs, hidden.hubs))
        for snps, share in pools:
            snps = snps[in_range[snps]]
            z[rng.choice(snps, round(share * len(snps)), replace=False)] = np.nan
        if np.isnan(z).all():
            raise InputError("[hidden] leaves the GWAS no SNPs. Lower its `causal` or `hubs`.")
        return z

    def exposed(self, replicate: int) -> Mask:
        """The half of the individuals who live in the second environment."""
        n_people = self.cohort.n_people
        return self._rng(replicate, 0, "exposed").permutation(n_people) < n_people // 2

    def _stream(self, replicate: int, trait: int, purpose: str) -> tuple[int, ...]:
        return zlib.crc32(purpose.encode()), replicate, trait, self._seed

    def _rng(self, replicate: int, trait: int, purpose: str) -> np.random.Generator:
        return np.random.default_rng(self._stream(replicate, trait, purpose))

    def _spool(self) -> ReplicateMatrix:
        return ReplicateMatrix(self.cohort.n_snps, self._scratch)

    def _add_genetic_values(self, trait: SimulatedTrait, replicates: range, share: float) -> None:
        def draw(replicate: int) -> float:
            causal = self.causal(replicate)
            b = self.architecture.draw(causal, self._rng(replicate, 0, "additive"))
            if trait.number and (second := self.design.second):
                own = self.architecture.draw(causal, self._rng(replicate, 1, "additive"))
                b = np.float32(second.rg) * b + np.float32(np.sqrt(1 - second.rg**2)) * own
            trait.effects.write(column(replicate), b)
            return float(np.square(b).sum(dtype=np.float64))

        scv = np.zeros(WIDTH)
        scv[_columns(replicates)] = list(self.cohort.map(draw, replicates))
        is_common = self.cohort.maf > COMMON_MAF
        common = self.cohort.values(trait.effects.rows, is_common)
        values = common + self.cohort.values(trait.effects.rows, ~is_common)
        size = None if self.design.effects.scv is None else scv
        self._add(trait, "additive", values, share, replicates, size)
        trait.common_variance = common.var(axis=0)

    def _add(
        self,
        trait: SimulatedTrait,
        name: str,
        values: Floats,
        share: float,
        replicates: range,
        size: NDArray | None = None,
    ) -> None:
        """Scale a part so that its `size`, by default its variance, is `share`."""
        values -= values.mean(axis=0)
        size = values.var(axis=0) if size is None else size
        if share and not size[_columns(replicates)].all():
            raise InputError(
                f"The {name} part of a replicate is the same in everyone. Give the design more "
                "causal SNPs, more hubs or a wider window, or use a denser panel."
            )
        trait.factors[name] = np.sqrt(np.divide(share, size, out=np.zeros(WIDTH), where=size > 0))
        trait.parts[name] = values * trait.factors[name]

    def _part(self, name: str, trait: SimulatedTrait, replicates: range) -> Floats:
        design, cohort = self.design, self.cohort
        if name == "interactions":
            return self._interaction_values(trait, replicates)
        if name == "stratification":
            return np.repeat(self.components[:, [design.stratification.pc - 1]], WIDTH, axis=1)
        effects = self._spool()
        for replicate in replicates:
            effects.write(column(replicate), self.further_effects(name, trait.number, replicate))
        if name == "dominance":
            return dominance_values(cohort, effects)
        values = cohort.values(effects.rows)
        if name == "gxancestry":
            return values * self.components[:, [design.gxancestry.pc - 1]]
        for replicate in replicates:
            values[self.exposed(replicate), column(replicate)] *= design.gxe.amplification
        return values

    def further_effects(self, part: str, trait: int, replicate: int) -> NDArray[np.float32]:
        """Every SNP's effect, before scaling, in "dominance", "gxe" or "gxancestry"."""
        sd = np.sqrt(maf_variance(self.cohort.maf, self.design.effects.alpha))
        return (self._rng(replicate, trait, part).standard_normal(len(sd)) * sd).astype(np.float32)

    def _interaction_values(self, trait: SimulatedTrait, replicates: range) -> Floats:
        r = self.design.second.interaction_rg if self.design.second else None
        for replicate in replicates:
            like = None
            if trait.first and r is not None:
                like = trait.first.networks[column(replicate)], r
            hubs = self._rng(replicate, 0 if like else trait.number, "hubs")
            additive = partial(trait.effects.column, column(replicate))
            trait.networks[column(replicate)] = Network(
                self.interactions.hubs(hubs),
                self._stream(replicate, trait.number, "theta"),
                additive,
                float(np.sqrt(np.square(additive(slice(None))).mean(dtype=np.float64))),
                like,
            )
        values = self.interactions.values(list(trait.networks.values()))
        return np.roll(values, column(replicates[0]), axis=1)

    def _noise(self, trait: int, replicates: range) -> Floats:
        n_people, noise = self.cohort.n_people, np.zeros((self.cohort.n_people, WIDTH))
        for replicate in replicates:
            draws = self._rng(replicate, 0, "noise").standard_normal(n_people)
            if trait and (second := self.design.second):
                own, r = self._rng(replicate, 1, "noise"), second.noise_correlation
                draws = r * draws + np.sqrt(1 - r**2) * own.standard_normal(n_people)
            noise[:, column(replicate)] = draws
        return noise

    def _observe(self, trait: SimulatedTrait, replicates: range) -> None:
        """Bring the liability to variance 1, and choose each study's individuals."""
        liability = np.sum(list(trait.parts.values()), axis=0)
        sd = liability.std(axis=0)
        unit = np.divide(1, sd, out=np.zeros(WIDTH), where=sd > 0)
        for scaled in (*trait.parts.values(), *trait.factors.values(), liability):
            scaled *= unit
        trait.common_variance *= trait.factors["additive"] ** 2
        trait.phenotype, trait.studied = liability, np.ones(liability.shape, np.bool_)
        second, cases = self.design.second, self.design.cases
        for replicate in replicates:
            y, studied = liability[:, column(replicate)], trait.studied[:, column(replicate)]
            if second is not None:
                rng = self._rng(replicate, 0, "overlap")
                studied[:] = association.overlapping(len(y), second.overlap, rng)[trait.number]
            if cases is not None:
                rng = self._rng(replicate, trait.number, "cases")
                y[:], studied[:] = association.ascertain(y, studied, cases, rng)


def column(replicate: int) -> int:
    return (replicate - 1) % WIDTH


def _columns(replicates: range) -> slice:
    return slice(column(replicates[0]), column(replicates[-1]) + 1)


def batches(replicates: range) -> list[range]:
    starts = range(replicates.start - column(replicates.start), replicates.stop, WIDTH)
    return [range(max(s, replicates.start), min(s + WIDTH, replicates.stop)) for s in starts]
