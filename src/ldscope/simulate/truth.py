"""What was realised in each replicate, measured from its effects and genetic values."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.model.terms import COMMON_MAF
from ldscope.simulate.design import OTHER_PARTS
from ldscope.simulate.pair_sums import PairSums
from ldscope.simulate.traits import SimulatedTrait, Simulator, column

_NUMBER, _TEXT, _COUNT = pl.Float64, pl.String, pl.Int64
_SUMMARY = {"trait": _TEXT, "replicate": _COUNT, "n": _COUNT, "n_causal": _COUNT} | dict.fromkeys(
    ("h2", "h2_common", "scv", "scv_common", "shrinkage", *OTHER_PARTS, "sample_prevalence"),
    _NUMBER,
)
_SNP_TERMS = {"trait": _TEXT, "term": _TEXT, "n_snps": _COUNT} | dict.fromkeys(
    ("h2", "h2_share", "scv", "scv_share", "enrichment"), _NUMBER
)
_PAIR_TERMS = {"trait": _TEXT, "term": _TEXT, "n_pairs": _COUNT} | dict.fromkeys(
    ("cov", "xi", "cov_excess", "xi_excess"), _NUMBER
)
_RG = {"trait1": _TEXT, "trait2": _TEXT, "n_shared": _COUNT} | dict.fromkeys(
    ("rg", "gencov", "phenotypic_correlation"), _NUMBER
)


@dataclass(frozen=True)
class Truth:
    """Tables with a row for each trait, or for each trait and term. Variances are shares of 1."""

    summary: pl.DataFrame
    snp_terms: pl.DataFrame
    pair_terms: pl.DataFrame
    rg: pl.DataFrame

    @classmethod
    def concatenate(cls, parts: list["Truth"]) -> "Truth":
        return cls(*(pl.concat(getattr(part, f.name) for part in parts) for f in fields(cls)))


def trait_name(simulator: Simulator, trait: SimulatedTrait, replicate: int) -> str:
    """rep0001, or rep0001_a and rep0001_b."""
    suffix = f"_{'ab'[trait.number]}" if simulator.design.second else ""
    return f"rep{replicate:04}{suffix}"


def scaled_effects(trait: SimulatedTrait, replicate: int) -> NDArray[np.float64]:
    return trait.effects.column(column(replicate)) * trait.factors["additive"][column(replicate)]


def expected_variance(simulator: Simulator, scv: float) -> NDArray[np.float64]:
    """Each effect's variance before the causal SNPs are chosen, scaled to add up to `scv`."""
    return simulator.architecture.variance * (scv / simulator.architecture.variance.sum())


class TruthMeter:
    """The measurer of the true values in each batch of one simulation."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, cohort = simulator, simulator.cohort
        self._binary = {k: v for k, v in cohort.annotations.items() if v.dtype == np.bool_}
        self._common = cohort.maf > COMMON_MAF
        self._pairs = PairSums(cohort.pairs, cohort.pair_terms)
        self._n_pairs = self._pairs.counts()
        self._unit_products = self._pairs.scales(np.sqrt(expected_variance(simulator, 1)))

    def measure(self, traits: list[SimulatedTrait], replicates: range) -> Truth:
        cohort = self._simulator.cohort
        variances = [
            {
                name: cohort.values(trait.effects.rows, members).var(axis=0)
                * trait.factors["additive"] ** 2
                for name, members in self._binary.items()
            }
            for trait in traits
        ]
        items = [(trait, i, variances[trait.number]) for i in replicates for trait in traits]
        summary, snps, pairs = zip(*cohort.map(lambda item: self._rows(*item), items), strict=True)
        tables = (
            (summary, _SUMMARY),
            ([row for rows in snps for row in rows], _SNP_TERMS),
            ([row for rows in pairs for row in rows], _PAIR_TERMS),
            (list(self._rg(traits, replicates)), _RG),
        )
        return Truth(*(pl.DataFrame(list(rows), schema, orient="row") for rows, schema in tables))

    def _rows(
        self, trait: SimulatedTrait, replicate: int, variances: dict[str, NDArray]
    ) -> tuple[tuple, list[tuple], list[tuple]]:
        simulator, at = self._simulator, column(replicate)
        name, b = trait_name(simulator, trait, replicate), scaled_effects(trait, replicate)
        squares, studied = np.square(b), trait.studied[:, at]
        h2, scv = trait.parts["additive"][:, at].var(), squares.sum()
        others = (trait.parts[p][:, at].var() if p in trait.parts else 0.0 for p in OTHER_PARTS)
        cases = trait.phenotype[studied, at].mean() if simulator.design.cases else None
        common = trait.common_variance[at], scv, (squares * self._common).sum(), _ratio(h2, scv)
        summary = (name, replicate, studied.sum(), np.count_nonzero(b), h2, *common, *others, cases)
        snps = []
        for term, members in self._binary.items():
            size, own, own_scv = int(members.sum()), variances[term][at], squares[members].sum()
            sizes = own, _ratio(own, h2), own_scv, _ratio(own_scv, scv)
            snps.append((name, term, size, *sizes, _ratio(own * len(b), h2 * size)))
        covs, terms = self._pairs.totals(b), simulator.cohort.pair_terms
        sums = self._n_pairs, covs, self._pairs.excess(b, covs), scv * self._unit_products
        pairs = [
            (name, term.name, int(n_pairs), cov, _ratio(cov, sds), excess, _ratio(excess, sds))
            for term, n_pairs, cov, excess, sds in zip(terms, *sums, strict=True)
        ]
        return summary, snps, pairs

    def _rg(self, traits: list[SimulatedTrait], replicates: range) -> Iterator[tuple]:
        for replicate in replicates if len(traits) == 2 else ():
            at = column(replicate)
            shared = traits[0].studied[:, at] & traits[1].studied[:, at]
            one, other = (trait.parts["additive"][:, at].copy() for trait in traits)
            observed = (trait.phenotype[shared, at] for trait in traits)
            yield (
                *(trait_name(self._simulator, trait, replicate) for trait in traits),
                shared.sum(),
                _correlation(one, other),
                (one * other).mean(),
                _correlation(*observed) if shared.any() else None,
            )


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def _correlation(one: NDArray, other: NDArray) -> float | None:
    return _ratio(((one - one.mean()) * other).mean(), one.std() * other.std())
