"""Take traits from summary statistics to the tables of `rg`, reading each file once."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import polars as pl

from ldscope import progress
from ldscope.analyses.rg import tables
from ldscope.analyses.rg.diagnoses import diagnose
from ldscope.analyses.rg.interactions import CrossFit, CrossFitter
from ldscope.analyses.rg.options import RgOptions
from ldscope.analyses.rg.pair import Fitter, Heritability, PairFit
from ldscope.analyses.rg.regress import Edges, Regressors, held
from ldscope.analyses.rg.signed import UNSIGNED, Aligner, Signed
from ldscope.engine import diagnoses
from ldscope.engine.chi2_bins import Binning, Bins, BinSums
from ldscope.engine.design import Design, choose_design
from ldscope.engine.ldsc import DEFAULT_BLOCKS
from ldscope.engine.liability import liability_factor, liability_scale
from ldscope.engine.mhc import mhc_exclusion
from ldscope.engine.observed import Observed
from ldscope.engine.options import FitOptions
from ldscope.engine.record import Failures, fit_record, log_notes, option_record, trait_record
from ldscope.engine.regress import batch_size, most_blocks
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError, remedy, some
from ldscope.regression.blocks import block_edges
from ldscope.results.result import FitResult
from ldscope.shared_settings import blas_threads
from ldscope.store.manifest import ALL, COMMON
from ldscope.sumstats.sources import Source

logger = logging.getLogger(__name__)

TABLES = ("summary", "rg", "rg_interactions", "rg_matrix", "sem_S", "sem_V", "sem_I", "sem_N")
_MOST_SEM_TRAITS = 60  # V grows with the fourth power of the number of traits
_MOST_SHARED_BLOCKS = 1_000  # shorter blocks would not be independent
_MOST_READERS = 4  # each holds a whole GWAS

Item = TypeVar("Item")


@dataclass(frozen=True)
class RgResult(FitResult):
    """The tables that docs/methods/rg.md describes, and each fitted pair in full."""

    pairs: dict[tuple[str, str], PairFit]
    m: np.ndarray  # the size of each fitted term, by which its tau counts in a total

    @property
    def notes(self) -> list[str]:
        """All that was said of the model, of each trait and of each pair."""
        return super().notes + [
            f"{_label((pair['trait1'], pair['trait2']))}: {diagnosis['message']}"
            for pair in self.record["pairs"]
            for diagnosis in pair["diagnoses"]
        ]


def correlate(
    settings: RgOptions, sources: Mapping[str, Source], scores: ScoreSet, options: FitOptions
) -> RgResult:
    design = choose_design(scores, "interactions" if settings.interactions else "h2", options.terms)
    batch_size(scores, design, options.blocks or DEFAULT_BLOCKS)  # refuses too many blocks
    mhc = mhc_exclusion(scores, options.mhc)
    notes = list(scores.manifest.notes)
    notes += design.notes + ([mhc.note] if mhc.note else [])
    fixed = {name: value for name, value in settings.intercept_h2.items() if value is not None}
    fitter = Fitter(
        _regressors(scores, design, settings),
        options.blocks or DEFAULT_BLOCKS,
        np.array([0, scores.manifest.n_scored]),
        fixed,
        settings.two_step,
        settings.chisq_max,
    )
    cross = None
    if settings.interactions:
        own = choose_design(
            scores, "interactions", options.terms, settings.all_snps, base_only=settings.unadjusted
        )
        cross = CrossFitter(scores, own, settings.unadjusted)
        notes += cross.model.notes
    log_notes(notes)
    aligner = Aligner(scores.snps, mhc.rows, options, settings.check_alleles)
    binning = Binning(scores, design.columns)
    run = _Run(settings, sources, scores, options, aligner, fitter, cross, binning)
    if settings.against is None:
        run.all_pairs()
    else:
        run.one_against_the_rest(settings.against)
    if not run.pairs:
        raise run.ordered_failures().error()
    return run.result(design, notes)


def _regressors(scores: ScoreSet, design: Design, settings: RgOptions) -> Regressors:
    m = scores.sums.overlap[ALL if settings.all_snps else COMMON, 0, design.fitted_snp_terms]
    if np.isnan(m).any() or not m.any():
        which, advice = (
            ("SNPs", "Put the .l2.M files beside the scores, or leave out --all-snps.")
            if settings.all_snps
            else ("SNPs with MAF above 5%", "Add any .l2.M_5_50 files, or use --all-snps.")
        )
        raise InputError(f"{scores.name} gives no count of {which}. {advice}")
    regressors = Regressors(scores.total(*design.columns), scores.total("weight_ld"), m)
    if len(m) == 1:
        return regressors
    if settings.two_step is not None:
        raise InputError(
            f"--two-step takes one score, and {scores.name} has {len(m)}. "
            + remedy("Add --terms base, or leave out --two-step.", "Leave out --two-step.")
        )
    stream = partial(scores.stream, design.columns)
    return replace(regressors, stream=held(stream, len(m) * scores.manifest.n_scored))


class _Run:
    """Gathers the fits from threads. A trait or a pair that fails is noted, and the rest go on."""

    def __init__(
        self,
        settings: RgOptions,
        sources: Mapping[str, Source],
        scores: ScoreSet,
        options: FitOptions,
        aligner: Aligner,
        fitter: Fitter,
        cross: CrossFitter | None,
        binning: Binning,
    ) -> None:
        self._settings, self._sources, self._scores = settings, sources, scores
        self._options, self._aligner, self._fitter = options, aligner, fitter
        self._cross, self._binning = cross, binning
        self._cross_fits: dict[tuple[str, str], CrossFit] = {}
        self._failures, self._pair_failures = Failures(), Failures()
        self._traits: dict[str, tables.TraitFit] = {}
        self._records: dict[str, dict[str, Any]] = {}
        self.pairs: dict[tuple[str, str], PairFit] = {}

    def all_pairs(self) -> None:
        read = self._each(self._read, list(self._sources), _MOST_READERS, "traits")
        traits = [trait for trait in read if trait]
        if 1 < len(traits) <= _MOST_SEM_TRAITS:
            self._fitter = replace(self._fitter, shared_edges=self._shared_edges(traits))
        alone = progress.track(traits, "Fitting h2", "traits")
        kept = {trait.name: trait for trait in alone if self._fit_alone(trait)}
        pairs = [(kept[a], kept[b]) for a, b in self._settings.pairs if a in kept and b in kept]
        self._each(lambda pair: self._fit_pair(*pair), pairs, len(pairs), "pairs")

    def one_against_the_rest(self, name: str) -> None:
        """Holds only a few traits at a time, however many there are."""
        first = self._read(name)
        if not (first and self._fit_alone(first)):
            return
        others = [other for _, other in self._settings.pairs]
        for start in progress.track(range(0, len(others), _MOST_READERS), "Fitting", "batches"):
            batch = others[start : start + _MOST_READERS]
            read = self._each(self._read, batch, _MOST_READERS, "traits")
            traits = [trait for trait in read if trait and self._fit_alone(trait)]
            self._each(partial(self._fit_pair, first), traits, len(traits), "pairs")

    def _each(
        self, work: Callable[[Item], Any], items: Sequence[Item], most: int, unit: str
    ) -> list[Any]:
        threads = self._options.threads
        workers = max(1, min(threads, most, len(items)))
        if workers == 1:
            return list(map(work, progress.track(items, "Correlating", unit)))
        with blas_threads(threads // workers), ThreadPoolExecutor(workers) as pool:
            return list(progress.track(pool.map(work, items), "Correlating", unit, len(items)))

    def _shared_edges(self, traits: Sequence[Signed]) -> Edges:
        """V has full rank only with more blocks than S has distinct entries."""
        enough = min(len(traits) * (len(traits) + 1) // 2 + 1, _MOST_SHARED_BLOCKS)
        enough = min(enough, most_blocks(len(self._fitter.regressors.m)))
        used = reduce(np.maximum, (trait.kinds for trait in traits)) > UNSIGNED
        blocks = self._options.blocks or max(DEFAULT_BLOCKS, enough)
        return block_edges(used, blocks) if used.any() else self._fitter.shared_edges

    def _read(self, name: str) -> Signed | None:
        with self._failures.of(name):
            prevalences = self._settings.sample_prevalence, self._settings.population_prevalence
            sizes = self._options.sizes(*(by_trait[name] for by_trait in prevalences))
            return self._aligner.read(name, self._sources[name], sizes)
        return None

    def _fit_alone(self, trait: Signed) -> bool:
        name, settings, observed = trait.name, self._settings, trait.observed()
        with self._failures.of(name):
            population = settings.population_prevalence[name]
            sample, notes = liability_scale(
                settings.sample_prevalence[name],
                population,
                observed.case_share,
                observed.effective_n,
            )
            count, h2 = self._fitter.alone(trait)
            if (limit := settings.chisq_max) is not None:
                observed = observed.without(observed.chi2 >= limit, "chi-square at --chisq-max")
            observed = replace(observed, notes=observed.notes + notes)
            found = diagnoses.signal(h2.total, h2.total_se, h2.mean_product)
            source = self._sources[name]
            record = trait_record(observed, source, self._scores, self._options, (), found)
            prevalences = {"sample_prevalence": sample, "population_prevalence": population}
            record |= {"n_rows": trait.n_rows, "chi2_bins": self._bins(observed, h2)}
            self._records[name] = record | prevalences
            factor = liability_factor(sample, population) if sample and population else None
            self._traits[name] = tables.TraitFit(count, h2, factor)
        return name in self._traits

    def _bins(self, trait: Observed, h2: Heritability) -> Bins:
        sums, regressors = BinSums(self._binning, trait), self._fitter.regressors
        shards = regressors.stream() if regressors.stream else [(0, regressors.ld[None])]
        for first_row, x in shards:
            sums.add(first_row, x)
        return sums.means(np.append(h2.taus[0], h2.intercept))

    def _fit_pair(self, first: Signed, second: Signed) -> None:
        names = first.name, second.name
        with self._pair_failures.of(_label(names)):
            if first.alleles and second.alleles:
                first.alleles.check_against(second.alleles)
            intercept = self._settings.cross_intercept(names)
            pair = self._fitter.pair(first, second, intercept)
            if self._cross:
                limit = self._settings.chisq_max
                self._cross_fits[names] = self._cross.fit(first, second, pair, limit)
            self.pairs[names] = pair

    def ordered_failures(self) -> Failures:
        both = self._pair_failures | self._failures
        names = [*self._sources, *map(_label, self._settings.pairs)]
        return Failures({name: both[name] for name in names if name in both})

    def result(self, design: Design, notes: list[str]) -> RgResult:
        settings, failures = self._settings, self.ordered_failures()
        traits = {name: self._traits[name] for name in self._sources if name in self._traits}
        pairs = {names: self.pairs[names] for names in settings.pairs if names in self.pairs}
        found = {names: diagnose(pair) for names, pair in pairs.items()}
        _log_pairs(found)
        codes = {
            names: ",".join(d.code for d in found[names]) or None if names in pairs else "failed"
            for names in settings.pairs
        }
        made = {
            "summary": tables.summary_table(traits),
            "rg": tables.pair_table(codes, pairs, traits),
        }
        if self._cross:
            made["rg_interactions"] = self._cross.table(
                {n: (self._cross_fits[n], tables.covariance_scale(n, traits)) for n in pairs}
            )
        if settings.against is None:
            matrices, said = self._matrices(pairs, traits)
            log_notes(said)
            made, notes = made | matrices, notes + said
        record = fit_record(
            "rg",
            self._scores,
            self._options,
            fitted_scores=design.columns,
            estimator="ldsc two-step" if settings.two_step else "ldsc reweighted",
            shared_blocks=len(self._fitter.shared_edges) - 1 if "sem_V" in made else None,
            notes=notes,
            traits={name: self._records[name] for name in traits},
            pairs=[_pair_record(pairs[names], of_pair) for names, of_pair in found.items()],
            failures=dict(failures),
        )
        record["options"] |= option_record(settings)
        return RgResult(made, tables.delete_values(pairs), record, pairs, self._fitter.regressors.m)

    def _matrices(
        self, pairs: tables.Pairs, traits: tables.Traits
    ) -> tuple[dict[str, pl.DataFrame], list[str]]:
        made = {"rg_matrix": tables.rg_matrix(pairs, traits)}
        if len(self._fitter.shared_edges) == 2:
            limit = f"they are made for at most {_MOST_SEM_TRAITS} traits"
            return made, [f"Left out are the matrices for GenomicSEM: {limit}."]
        made |= tables.genomic_sem(pairs, traits, self._fitter.regressors.total_m)
        entries, blocks = len(made["sem_V"]), len(self._fitter.shared_edges) - 1
        if entries < blocks:
            return made, []
        return made, [
            f"sem_V is singular, as its {entries:,} entries come from {blocks:,} blocks. For "
            f"GenomicSEM, give fewer traits or more {remedy('--blocks', '--n-blocks')}."
        ]


def _label(names: Iterable[str]) -> str:
    return " with ".join(names)


def _pair_record(pair: PairFit, found: Sequence[diagnoses.Diagnosis]) -> dict[str, Any]:
    counts = ("n_listed", "n_shared", "n_mismatched", "n_valid", "n_snps")
    record = {name: getattr(pair, name) for name in ("trait1", "trait2", *counts)}
    return record | {"diagnoses": [diagnosis._asdict() for diagnosis in found]}


def _log_pairs(found: Mapping[tuple[str, str], Sequence[diagnoses.Diagnosis]]) -> None:
    """One warning for each kind of diagnosis, however many pairs have it."""
    by_code = defaultdict(list)
    for names, of_pair in found.items():
        for code, message in of_pair:
            by_code[code].append((_label(names), message))
    for code, ((label, message), *others) in by_code.items():
        also = f" Also marked {code} in rg.tsv: {some((name for name, _ in others), limit=3)}."
        logger.warning("%s: %s%s", label, message, also if others else "")
