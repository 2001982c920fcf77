"""The traits of several results: distinct, fitted with one model, and nearly uncorrelated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError, some
from ldscope.model.terms import PairTerm
from ldscope.notices import Notice, notice
from ldscope.regression.jackknife import Jackknife
from ldscope.results.result import FitResult
from ldscope.thresholds import CLEAR_Z

ROW_NAMES = {"snp_terms": "term", "pair_terms": "term", "interactions": "window"}
_POOLABLE = ("h2", "pairs", "interactions", "fit")
_NO_STRATA = pl.DataFrame({"partners": []})


@dataclass(frozen=True)
class TraitResult:
    """One trait's part of a fit's result."""

    name: str
    fit: FitResult  # with this trait's rows alone

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self.fit.summary.row(0, named=True)

    @property
    def h2(self) -> float:
        """What the trait's estimates are divided by. A fit that withholds h2 still records it."""
        h2 = self.record.get("h2_for_scaling", self.summary["h2"])
        return np.nan if h2 is None else h2

    @property
    def scale(self) -> float:
        """h2, or 1 for a lone trait whose h2 is not above 0."""
        return self.h2 if self.h2 > 0 else 1.0

    @property
    def is_original(self) -> bool:
        """Whether it was fitted by the original programs' rules."""
        options, scores = (self.fit.record[key] for key in ("options", "scores"))
        return bool(options.get("original")) or scores["convention"] in ("ldspec", "ildsc")

    def withholds(self, table: str, rows: Sequence[str]) -> Mask:
        """Which of these rows the trait's fit withheld."""
        return self.cells(table, "withheld", rows) == 1

    @property
    def record(self) -> dict[str, Any]:
        return self.fit.record["traits"][self.name]

    @property
    def jackknife(self) -> Jackknife:
        return self.fit.jackknife(self.name)

    def cells(self, table: str, column: str, rows: Sequence[str]) -> Floats:
        """A column's values in these rows. NaN stands for a blank, or for an absent column."""
        if column not in self.fit.tables[table]:
            return np.full(len(rows), np.nan)
        values = self.fit.tables[table][column].cast(pl.Float64).to_numpy()
        places = {row: i for i, row in enumerate(row_names(self.fit, table))}
        return values[[places[row] for row in rows]]

    def replicates(self, table: str, quantity: str, rows: Sequence[str]) -> Floats:
        """NaN where the fit reports no error."""
        values = self.fit.replicates(self.name, table, quantity, rows)
        return np.where(np.isnan(self.cells(table, f"{quantity}_se", rows)), np.nan, values)


def estimates(
    traits: Sequence[TraitResult], table: str, quantity: str, rows: Sequence[str]
) -> tuple[Floats, Floats]:
    """A quantity and its error, as (traits, rows)."""
    x, se = (
        np.array([trait.cells(table, column, rows) for trait in traits])
        for column in (quantity, f"{quantity}_se")
    )
    return x, se


def are_original(traits: Sequence[TraitResult]) -> bool:
    """Whether to pool by the papers' own rules, even where those are known to mislead."""
    return all(trait.is_original for trait in traits)


def term_noise(traits: Sequence[TraitResult]) -> Floats | None:
    """What sets the traits' weights for any term: the relative variance of h2, as (traits, 1).

    They count as equal if any lacks that. None stands for the terms' own errors, as in the paper.
    """
    if are_original(traits):
        return None
    _, se = estimates(traits, "summary", "h2", ["total"])
    noise = (se / [[trait.scale] for trait in traits]) ** 2
    return noise if (noise > 0).all() else np.ones_like(noise)


def pooled_degrees(traits: Sequence[TraitResult]) -> int | None:
    """Satterthwaite's degrees of freedom for a mean over the traits, by the precision of their h2.

    As in `Jackknife`, None stands for the normal, and 0 for no test.
    """
    degrees = np.array([trait.jackknife.degrees for trait in traits], float)  # None becomes NaN
    if np.isnan(degrees).all():
        return None
    if (degrees == 0).any():
        return 0
    noise = term_noise(traits)
    weights = np.ones(len(traits)) if noise is None else 1 / noise[:, 0]
    return round(weights.sum() ** 2 / np.nansum(weights**2 / degrees))


def weak_xi(traits: Sequence[TraitResult], terms: Sequence[str]) -> Mask:
    """The pair terms for which some trait has an xi denominator that cannot be told from 0.

    That trait's own xi is far from normal, and the other traits are a biased sample.
    """
    bottom, se = estimates(traits, "pair_terms", "xi_denominator", terms)
    return np.asarray((bottom <= CLEAR_Z * se).any(axis=0) & (not are_original(traits)))


def weak_scv(traits: Sequence[TraitResult], table: str, rows: Sequence[str]) -> Mask:
    """The rows in which one of several traits has an SCV that cannot be told from 0.

    Weights from the errors of h2 / SCV would then favour the traits whose SCV came out high.
    """
    scv, se = estimates(traits, table, "scv", rows)
    return np.asarray((scv < CLEAR_Z * se).any(axis=0) & (len(traits) > 1))


def row_names(result: FitResult, table: str) -> list[str]:
    """The names of the rows that each trait has in a table."""
    if table not in ROW_NAMES:
        return ["total"]
    return list(dict.fromkeys(map(str, result.tables[table][ROW_NAMES[table]])))


def pair_terms(result: FitResult) -> list[PairTerm]:
    described = result.record["terms"]["pair_terms"]
    return [PairTerm(**{f.name: term[f.name] for f in fields(PairTerm)}) for term in described]


def gather(results: Mapping[str, FitResult]) -> list[TraitResult]:
    """Every trait. One that comes twice, under any name, is refused: it would count double."""
    traits: list[TraitResult] = []
    seen: dict[object, str] = {}
    for source, result in results.items():
        for name, own in result.by_trait().items():
            traits.append(trait := TraitResult(name, own))
            data = tuple(trait.record[key] for key in ("n_snps", "mean_n", "mean_chi2"))
            for key, sameness in ((name, "name"), (data, "summary statistics")):
                if key in seen:
                    raise InputError(
                        f"{name} in {source} has the same {sameness} as {seen[key]}. Give each "
                        "trait once, and fit different traits from files of different names."
                    )
                seen[key] = f"{name} in {source}"
    return traits


def compare_models(results: Mapping[str, FitResult]) -> list[Notice]:
    """Refuse results whose estimates mean different things, and return notices on the rest."""
    for source, result in results.items():
        if (analysis := result.record["analysis"]) not in _POOLABLE:
            hint = " An rg result goes to --rg." if analysis == "rg" else ""
            raise InputError(
                f"{source} is a result of `{analysis}`. Give results of `h2`, `pairs`, "
                f"`interactions` or `fit`.{hint}"
            )
    (first, reference), *others = results.items()
    notes = []
    for source, result in others:
        ours, theirs = _model(reference), _model(result)
        for what in ours:
            if unshared := ours[what] ^ theirs[what]:
                raise InputError(
                    f"{first} and {source} differ in {what} ({some(sorted(unshared))}), so their "
                    "estimates mean different things. Fit all the traits in one way."
                )
        if result.record["scores"]["digest"] != reference.record["scores"]["digest"]:
            notes.append(notice("other_scores", first=first, other=source))
    for source, result in results.items():
        if result.failures:
            notes.append(notice("pooled_failures", result=source, traits=list(result.failures)))
    return notes


def _model(result: FitResult) -> dict[str, set[str]]:
    record = result.record
    names = [term["name"] for terms in record["terms"].values() for term in terms]
    if (alpha := record["options"].get("alpha")) is None:
        alpha = record["scores"]["alpha"]
    return {
        "their command": {record["analysis"]},
        "the test of interactions": {record.get("test", "none")},
        "their terms": set(names),
        "the terms' definitions": set(map(str, pair_terms(result))),
        "their crowding terms": {s for s in record.get("fitted_scores", ()) if ":crowding_" in s},
        "their windows": set(map(str, record["windows"])),
        "the partners' strata": set(result.tables.get("partner_terms", _NO_STRATA)["partners"]),
        "the SNPs that h2 counts": {record["counted_snps"]},
        "convention": {record["scores"]["convention"]},
        "alpha": {f"{record['scores']['alpha']:g}"},
        "the choice of --alpha": {alpha if alpha == "estimate" else f"{alpha:g}"},
    }


def dependent_traits(
    strength: Mapping[str, float], rg: pl.DataFrame, limit: float
) -> dict[str, str]:
    """The traits to leave out so that rg^2 < `limit` for all pairs of the rest, each with why.

    Traits are taken in order of `strength`, and one stays if it passes against all that stayed
    before it. A blank rg does not pass.
    """
    rows = rg.select("trait1", "trait2", "rg").iter_rows()
    known = {frozenset(pair): value for *pair, value in rows}
    if missing := [pair for pair in combinations(strength, 2) if frozenset(pair) not in known]:
        raise InputError(
            f"The --rg result has no row for {some(' with '.join(pair) for pair in missing)}. "
            "Run `ldscope rg` on all the traits, under the same names and without --against."
        )
    kept: list[str] = []
    reasons = {}
    for trait in sorted(strength, key=lambda name: (-strength[name], name)):
        for other in kept:
            value = known[frozenset((trait, other))]
            if value is None or not value**2 < limit:
                reasons[trait] = (
                    f"rg with {other} is {'blank' if value is None else f'{value:.2f}'}"
                )
                break
        else:
            kept.append(trait)
    return reasons
