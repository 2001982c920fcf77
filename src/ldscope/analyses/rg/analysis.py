"""`rg`: each trait's heritability, as `h2` gives it, and each pair's genetic correlation."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from ldscope.analyses.heritability import Heritability
from ldscope.analyses.interactions.analysis import CrossInteractions
from ldscope.analyses.rg import tables
from ldscope.analyses.rg.pair import PairFit, PairFitter
from ldscope.engine.estimators.least_squares import Reweighted
from ldscope.engine.inputs import TraitInput, per_trait
from ldscope.engine.run import in_threads, log_notices
from ldscope.engine.scores import ScoreSet
from ldscope.engine.tables import TraitTables
from ldscope.engine.traits import AlignedSumstats, pair_name
from ldscope.errors import InputError, some
from ldscope.notices import Notice, notice
from ldscope.options.fits import RgOptions
from ldscope.regression.jackknife import equal_edges
from ldscope.results import schema
from ldscope.results.result import FitResult
from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.signs import ABSENT
from ldscope.thresholds import MOST_SEM_BLOCKS, MOST_SEM_TRAITS

Names = tuple[str, str]


@dataclass(frozen=True)
class CorrelationResult(FitResult):
    """The tables that docs/methods/rg.md describes, and each fitted pair in full."""

    pairs: dict[Names, PairFit] = field(kw_only=True)


class GeneticCorrelation(Heritability):
    """Pairs each trait with those before it, so that each file is read once."""

    name = "rg"
    needs_signs = True
    readers = 4

    def __init__(self, options: RgOptions, scores: ScoreSet, inputs: Sequence[TraitInput]) -> None:
        super().__init__(options, scores, inputs, "interactions" if options.interactions else "h2")
        self.context = replace(self.context, compiled=True)
        if np.isnan(self.context.sizes).any() or not self.context.sizes.any():
            raise InputError(
                f"{scores.name} gives no count of the SNPs that h2 sums over. Add its .l2.M_5_50 "
                "files, or give --all-snps with its .l2.M files, or --m."
            )
        self._options, self._against = options, _trait_named(options.against, inputs)
        self._intercepts = _cross_intercepts(options, inputs, self._against)
        self.inputs.sort(key=lambda given: given.name != self._against)
        self._order = [given.name for given in inputs]
        self._sem_edges = None
        if self._against is None and len(inputs) <= MOST_SEM_TRAITS:
            # V has full rank only with more blocks than S has distinct entries.
            enough = min(len(inputs) * (len(inputs) + 1) // 2 + 1, MOST_SEM_BLOCKS)
            count = options.blocks or max(self.context.blocks.count, enough)
            self._sem_edges = equal_edges(scores.manifest.n_scored, count)
        refit = Reweighted(self.context)
        regression = refit.with_further(self._sem_edges)
        self._fitter = PairFitter(self.context, regression, refit, options.two_step)
        self._cross = None
        if options.interactions:
            self._cross = CrossInteractions(options, self.context.scores)  # with the sizes of --m
            self.notices += self._cross.model.notices
        self._held: dict[str, AlignedSumstats] = {}
        self._scales: dict[str, float] = {}
        self._pairs: dict[Names, PairFit] = {}
        self._cross_tables: dict[Names, pl.DataFrame] = {}

    @cached_property
    def panel(self) -> Lookup:
        scores = self.context.scores
        return scores.panel if self._options.check_alleles else Lookup(scores.pieces, False)

    def batch_size(self) -> int:
        return min(super().batch_size(), self.readers)

    def fit(self, traits: list[AlignedSumstats]) -> list[TraitTables]:
        alone = {out.name: out for out in super().fit(traits)}
        fitted = {
            t.name: alone[t.name] for t in traits if t.name in alone and self._add(t, alone[t.name])
        }
        due = [
            n for n in self._intercepts if set(n) <= self._held.keys() and set(n) & fitted.keys()
        ]
        in_threads(self._fit_pair, due, self.context.threads, len(due), "Correlating", "pairs")
        if self._against is not None:  # then only a few traits are held, however many there are
            self._held = {n: trait for n, trait in self._held.items() if n == self._against}
        for out in fitted.values():
            out.tables = {"summary": out.tables["summary"]}
            del out.delete_values[1:]
        return list(fitted.values())

    def _add(self, trait: AlignedSumstats, out: TraitTables) -> bool:
        """Hold a trait for its pairs, if its signs allow that."""
        with self.failures.of(trait.name):
            assert trait.signs is not None
            if trait.signs.doubt:
                raise trait.signs.doubt.error(trait.signs.source)
            trait.signs.kinds[~trait.used & (trait.n > 0)] = ABSENT  # the MHC
            if unsigned := np.count_nonzero(trait.used & ~trait.signs.known):
                out.notices.append(notice("unsigned_snps", count=unsigned))
            compact = replace(trait, n=trait.n.astype(np.float32))
            self._fitter.add(compact)
            self._held[trait.name] = compact
            self._scales[trait.name] = trait.input.liability_scale or 1
        return trait.name in self._held

    def _fit_pair(self, names: Names) -> None:
        with self.failures.of(pair_name(*names)):
            first, second = (self._held[name] for name in names)
            pair = self._fitter.pair(first, second, self._intercepts[names])
            if self._cross:
                scale = tables.covariance_scale(names, self._scales)
                self._cross_tables[names] = self._cross.table(first, second, pair, scale)
            self._pairs[names] = pair

    def finish(self, result: FitResult) -> CorrelationResult:
        order = [*self._order, *(pair_name(*names) for names in self._intercepts)]
        for name in filter(self.failures.__contains__, order):  # threads add them in any order
            self.failures[name] = self.failures.pop(name)
        if not (pairs := {n: self._pairs[n] for n in self._intercepts if n in self._pairs}):
            raise self.failures.error()
        made = {"rg": tables.pair_table(list(self._intercepts), pairs, self._scales)}
        if self._cross:
            made["rg_interactions"] = pl.concat(self._cross_tables[names] for names in pairs)
        said: list[Notice] = []
        if self._against is None:
            made["rg_matrix"] = tables.rg_matrix(pairs, list(result.record["traits"]))
            made |= self._genomic_sem(pairs, list(result.record["traits"]), said)
        log_notices(said)
        record = super().finish(result).record
        record["notices"] += map(asdict, said)
        record["options"]["against"] = self._against
        record["shared_blocks"] = None if self._sem_edges is None else len(self._sem_edges) - 1
        record["pairs"] = [
            {"trait1": names[0], "trait2": names[1], "fixed_intercept": self._intercepts[names]}
            | pair.counts
            | {"blocks": pair.gencov.blocks.record()["blocks"]}
            | {"degrees_of_freedom": pair.gencov.blocks.jackknife.degrees}
            | {"notices": list(map(asdict, pair.notices))}
            for names, pair in pairs.items()
        ]
        return CorrelationResult(
            result.tables
            | {name: schema.conform("rg", name, table) for name, table in made.items()},
            tables.delete_values(pairs),
            record,
            trait_delete_values=result.delete_values,
            pairs=pairs,
        )

    def _genomic_sem(
        self, pairs: tables.Pairs, names: list[str], said: list[Notice]
    ) -> dict[str, pl.DataFrame]:
        if self._sem_edges is None:
            said.append(notice("no_sem_matrices"))
            return {}
        own = {name: self._fitter.alone[name][1] for name in names}
        m = float(self.context.total_size(self.context.sizes.sum()))
        made = tables.genomic_sem(pairs, own, self._scales, m)
        if (entries := len(made["sem_V"])) >= (blocks := len(self._sem_edges) - 1):
            said.append(notice("singular_sem_v", entries=entries, blocks=blocks))
        return made


def _trait_named(given: str | os.PathLike | None, inputs: Sequence[TraitInput]) -> str | None:
    """The name of the trait that has this name, or else this file."""
    names = [trait.name for trait in inputs]
    if given is None or os.fspath(given) in names:
        return None if given is None else os.fspath(given)
    for trait in inputs:
        path = trait.source
        if not isinstance(path, pl.DataFrame) and os.path.realpath(path) == os.path.realpath(given):
            return trait.name
    raise InputError(f"--against names {given}, but the traits are {some(names)}.")


def _cross_intercepts(
    options: RgOptions, inputs: Sequence[TraitInput], against: str | None
) -> dict[Names, float | None]:
    """Each pair that is asked for, with its intercept if that is fixed.

    A trait's value fixes all its pairs, but that of the trait `against` the rest is ignored.
    """
    names = [trait.name for trait in inputs]
    if len(names) < 2:
        raise InputError("A genetic correlation needs at least two traits. Give more files.")
    given = per_trait(
        0 if options.no_intercept else options.intercept_gencov, names, "--intercept-gencov"
    )
    pairs = [(against, n) for n in names if n != against] if against else combinations(names, 2)
    intercepts = {}
    for pair in pairs:
        values = {value for name in pair if name != against and (value := given[name]) is not None}
        if len(values) > 1:
            raise InputError(
                f"--intercept-gencov gives {pair[0]} and {pair[1]} different values, but the pair "
                "has one intercept. Give one value for all, NA for one of them, or use --against."
            )
        if any(map(math.isinf, values)):
            raise InputError("--intercept-gencov must be finite.")
        if values and options.two_step:
            raise InputError("--two-step estimates the intercept. Do not fix it as well.")
        intercepts[pair] = next(iter(values), None)
    return intercepts
