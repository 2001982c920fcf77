"""Genetic values that are not linear in the genotypes: cis-interactions and dominance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.model.pairset import ranges
from ldscope.simulate.cohort import WIDTH, Cohort, CohortChromosome, Matrix, ReplicateMatrix
from ldscope.simulate.design import InteractionEffects
from ldscope.simulate.effects import maf_variance

_HUB_SNPS, _DOMINANCE_SNPS = 256, 128  # in one task
_FLAT = 1e-6  # a variance of x^2, beside x, that is only rounding


@dataclass(frozen=True)
class Network:
    """One replicate's interactions: each hub with every other SNP within the window.

    Their effects are drawn anew, from the seed, whenever a run of hubs is wanted.
    """

    hubs: NDArray[np.int64]  # ascending
    seed: tuple[int, ...]
    additive: Callable[[slice], Matrix]  # the replicate's additive effects
    additive_sd: float  # their root mean square
    like: tuple["Network", float] | None = None  # one with the same hubs, and theta's correlation


class CisInteractions:
    """sum over hubs h and partners j of theta_hj x_h x_j, with Var(theta) by the partner's MAF."""

    def __init__(self, part: InteractionEffects, alpha: float, cohort: Cohort) -> None:
        self._part, self._cohort = part, cohort
        variance = maf_variance(cohort.maf, alpha)
        self._sd = np.sqrt(variance / variance.mean())

    def hubs(self, rng: np.random.Generator) -> NDArray[np.int64]:
        n_snps = self._cohort.n_snps
        return np.sort(rng.choice(n_snps, max(1, round(self._part.hubs * n_snps)), replace=False))

    def values(self, networks: Sequence[Network]) -> NDArray[np.float64]:
        cohort = self._cohort

        def task(item: tuple[CohortChromosome, slice]) -> Matrix:
            reach, weights = self._reach(*item), []
            for network in networks:
                hub, partner, theta = self._pairs(network, *item)
                hubs, row = np.unique(hub, return_inverse=True)
                matrix = np.zeros((len(hubs), reach.stop - reach.start), np.float32)
                matrix[row, partner - reach.start] = theta
                weights.append((hubs - reach.start, matrix))
            total = np.zeros((cohort.n_people, WIDTH), np.float32)
            for people, x in cohort.calls(item[0], np.arange(reach.start, reach.stop)).tiles():
                for column, (hubs, matrix) in enumerate(weights):
                    total[people, column] = np.einsum("hp,hp->p", x[hubs], matrix @ x)
            return total

        return cohort.summed(task, cohort.spans(_HUB_SNPS))

    def pairs(self, network: Network) -> list[NDArray]:
        """Every hub, partner and theta."""
        runs = (self._pairs(network, *item) for item in self._cohort.spans(_HUB_SNPS))
        return [np.concatenate(column) for column in zip(*runs, strict=True)]

    def _windows(self, chromosome: CohortChromosome, snps: NDArray) -> tuple[NDArray, NDArray]:
        bp, start, window = self._cohort.bp, chromosome.snps.start, self._part.window
        return (
            start + np.searchsorted(bp[chromosome.snps], bp[snps] - window),
            start + np.searchsorted(bp[chromosome.snps], bp[snps] + window, "right"),
        )

    def _reach(self, chromosome: CohortChromosome, span: slice) -> slice:
        first, stop = self._windows(chromosome, np.array([span.start, span.stop - 1]))
        return slice(int(first[0]), int(stop[1]))

    def _pairs(
        self, network: Network, chromosome: CohortChromosome, span: slice
    ) -> tuple[NDArray, ...]:
        hubs = network.hubs[slice(*np.searchsorted(network.hubs, [span.start, span.stop]))]
        owner, partner = ranges(*self._windows(chromosome, hubs))
        other = partner != hubs[owner]
        hub, partner = hubs[owner[other]], partner[other]
        rng, part = np.random.default_rng([*network.seed, span.start]), self._part
        theta = rng.standard_normal(len(hub)) * self._sd[partner]
        if part.correlation or part.power:
            reach = self._reach(chromosome, span)
            beta = network.additive(reach)[partner - reach.start] / network.additive_sd
            mixed = part.correlation * beta + np.sqrt(1 - part.correlation**2) * theta
            theta = np.abs(beta) ** part.power if part.power else mixed
        if network.like:
            first, r = network.like
            theta = r * self._pairs(first, chromosome, span)[2] + np.sqrt(1 - r**2) * theta
        return hub, partner, theta.astype(np.float32)


def dominance_values(cohort: Cohort, effects: ReplicateMatrix) -> NDArray[np.float64]:
    """D d, where a column of D is x^2 less its regression on 1 and x, scaled to variance 1."""

    def task(item: tuple[CohortChromosome, slice]) -> Matrix:
        chromosome, span = item
        x = cohort.calls(chromosome, np.arange(span.start, span.stop)).dense()
        d = np.square(x) - 1
        d -= (d * x).mean(axis=1, keepdims=True) * x
        variance = np.square(d).mean(axis=1, keepdims=True)
        return (d * (variance > _FLAT) / np.sqrt(variance.clip(_FLAT))).T @ effects.rows(span)

    return cohort.summed(task, cohort.spans(_DOMINANCE_SNPS))
