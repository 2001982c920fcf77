"""Take traits from summary statistics to tables, a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ldscope import progress
from ldscope.engine.derived import Effects
from ldscope.engine.design import Analysis, Design, choose_design
from ldscope.engine.diagnoses import few_snps, noisy_xi, signal
from ldscope.engine.liability import liability_scale
from ldscope.engine.maf_classes import MafClass, maf_classes
from ldscope.engine.mhc import REGION, mhc_exclusion
from ldscope.engine.observed import Observed, observe
from ldscope.engine.options import FitOptions, H2Options
from ldscope.engine.products import validity
from ldscope.engine.proximity_cells import expected_overlap
from ldscope.engine.record import (
    Failures,
    fit_record,
    ld_kind,
    log_notes,
    option_record,
    term_record,
    trait_record,
)
from ldscope.engine.regress import Regression, batch_size, regress
from ldscope.engine.scores import ScoreSet
from ldscope.engine.tables import TraitTables, tabulate
from ldscope.engine.withholding import Withheld, withheld_if_external, withheld_if_mixed
from ldscope.errors import InputError
from ldscope.results.result import FitResult
from ldscope.store.manifest import ALL
from ldscope.sumstats.sources import Source

Fitted = tuple[TraitTables, dict[str, Any]]  # with the trait's part of result.json


@dataclass(frozen=True)
class Job:
    """What all traits share."""

    scores: ScoreSet
    design: Design
    mhc: slice
    maf_classes: list[MafClass]
    expected_overlap: np.ndarray
    options: FitOptions
    choices: dict[str, H2Options]
    failures: Failures
    withhold: bool
    sources: Mapping[str, Source]
    notes: list[str]
    products: bool = False  # whether they are to be tried
    judged: dict[str, Withheld] = field(default_factory=dict)  # by trait, as it takes a pass

    def withheld(self, trait: Observed) -> Withheld:
        if trait.trait not in self.judged:
            self.judged[trait.trait] = self._judge(trait)
        return self.judged[trait.trait]

    def _judge(self, trait: Observed) -> Withheld:
        if not (self.withhold and self.scores.manifest.convention == "standard"):
            return Withheld()
        if (mixed := withheld_if_mixed(self.scores, self.design)).reason:
            return mixed
        if ld_kind(trait, self.scores, self.options) != "external":
            return Withheld(unclear_xi=True)
        return replace(withheld_if_external(self.scores, self.design, trait), unclear_xi=True)


def analyse(
    analysis: Analysis,
    sources: Mapping[str, Source],
    scores: ScoreSet,
    options: FitOptions,
    choices: Mapping[str, H2Options] | None = None,
    all_snps: bool = False,
    m: Sequence[float] | None = None,
    withhold: bool = True,
) -> FitResult:
    """Fit each trait of `sources`, which maps names to summary statistics.

    Without `withhold`, even the numbers that are no estimates are reported.
    """
    design = choose_design(
        scores, analysis, options.terms, all_snps, options.submodel, crowding=options.crowding
    )
    if m is not None:
        scores = scores.with_sizes(m, design.counted)
    if all_snps and np.isnan(scores.sums.overlap[ALL, 0, design.fitted_snp_terms]).any():
        raise InputError(
            f"--all-snps needs each score's number of SNPs, and {scores.name} has no .l2.M "
            "files. Give the numbers with --m, or leave --all-snps out."
        )
    wanted = bool(design.fitted_pair_terms) and options.estimator != "chi2"
    obstacle = validity.of_scores(scores) if wanted else ""
    job = plan(scores, design, sources, options, choices, withhold)
    job = replace(job, products=wanted and not obstacle)
    fitted: list[Fitted] = []
    for traits in batches(job, more=job.products * len(design.pair_terms) // 2):
        fitted += _fit_batch(traits, job, obstacle)
    return assemble(analysis, fitted, job, m=None if m is None else list(m))


def plan(
    scores: ScoreSet,
    design: Design,
    sources: Mapping[str, Source],
    options: FitOptions,
    choices: Mapping[str, H2Options] | None = None,
    withhold: bool = True,
) -> Job:
    """Settle what all traits share, and log what is to be said of the model."""
    mhc = mhc_exclusion(scores, options.mhc)
    notes = [*scores.manifest.notes, *scores.manifest.notes_on_totals]
    notes += design.notes + ([mhc.note] if mhc.note else [])
    log_notes(notes)
    return Job(
        scores,
        design,
        mhc.rows,
        maf_classes(scores, design),
        expected_overlap(scores, design),
        options,
        dict(choices or dict.fromkeys(sources, H2Options())),
        Failures(),
        withhold,
        sources,
        notes,
    )


def batches(job: Job, more: int = 0, sets: int = 1) -> Iterator[list[Observed]]:
    """Read as many traits at a time as may share a pass, with `more` regressors than the design.

    Each list is emptied before the next is read, to free its memory.
    """
    items, step = (
        list(job.sources.items()),
        batch_size(job.scores, job.design, job.options.blocks, more, sets),
    )
    with progress.task("Fitting", len(items), "traits") as fitting:
        for start in range(0, len(items), step):
            traits, batch = [], items[start : start + step]
            for name, source in progress.track(batch, "Reading", "traits"):
                with job.failures.of(name):
                    traits.append(_observe(name, source, job))
            yield traits
            traits.clear()
            fitting.advance(len(batch))


def assemble(analysis: Analysis, fitted: Sequence[Fitted], job: Job, **more: object) -> FitResult:
    """One result from all traits' tables. `more` joins or replaces the keys of result.json."""
    if not fitted:
        raise job.failures.error()
    scores, design = job.scores, job.design
    keys = {
        "counted_snps": "all" if design.counted == ALL else "common",
        "m": None,
        "terms": term_record(scores, design, job.maf_classes),
        "fitted_scores": design.columns,
        "windows": design.windows,
        "notes": job.notes,
        "traits": {tables.trait: of_trait for tables, of_trait in fitted},
        "failures": dict(job.failures),
    }
    record = fit_record(analysis, scores, job.options, **(keys | more))
    names = dict.fromkeys(name for tables, _ in fitted for name in tables.tables)
    return FitResult(
        {n: stacked([t.tables[n] for t, _ in fitted if n in t.tables]) for n in names},
        pl.concat(part for tables, _ in fitted for part in tables.delete_values),
        record,
    )


def stacked(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Only some traits may have the liability scale's columns, or `withheld`."""
    table = pl.concat([max(tables, key=lambda table: table.width).clear(), *tables], how="diagonal")
    return table.with_columns(pl.col(pl.Boolean).fill_null(False))


def _has_pair_variances(scores: ScoreSet, design: Design) -> bool:
    manifest = scores.manifest
    return bool(design.pair_terms) and manifest.has_annotations and manifest.has_pairs


def _fit_batch(traits: list[Observed], job: Job, obstacle: str) -> list[Fitted]:
    """`obstacle` is what keeps these scores from products, if those were wanted."""
    scores, design, options = job.scores, job.design, job.options
    if job.products:
        from ldscope.engine.products.regress import regress_products  # loads Numba

        fits = regress_products(traits, scores, design, options, job.choices, job.failures)
    else:
        blocks, threads = options.blocks, options.threads
        fits = regress(traits, scores, design, blocks, job.choices, job.failures, threads)
    if obstacle:
        fits = [
            validity.fallen_back(fit, obstacle, options.estimator == "products") for fit in fits
        ]
    tabulated = zip(fits, tabulate_fits(fits, job), strict=True)
    return [(tables, describe(fit, tables, job)) for fit, tables in tabulated]


def tabulate_fits(fits: Sequence[Regression], job: Job) -> list[TraitTables]:
    """The tables of single-SNP and pair terms. All fits share one pass for xi's denominators."""
    if not fits:
        return []
    scores, design, options = job.scores, job.design, job.options
    effects = [Effects(scores, design, fit.solution, job.maf_classes) for fit in fits]
    scales: list = [None] * len(fits)
    if design.pair_terms:
        scales = [np.full_like(model.omega.values, np.nan) for model in effects]
    if _has_pair_variances(scores, design):
        from ldscope.engine.pair_scale import pair_scales  # loads Numba

        scales = pair_scales(scores, [model.tau.values for model in effects], options.threads)

    each = zip(fits, effects, scales, strict=True)
    return [
        tabulate(scores, design, fit, model, scale, job.expected_overlap, job.withheld(fit.trait))
        for fit, model, scale in progress.track(each, "Tabulating", "fits", len(fits))
    ]


def _observe(name: str, source: Source, job: Job) -> Observed:
    """Read a trait, and settle its sample prevalence."""
    chosen = job.choices[name]
    sizes = job.options.sizes(chosen.sample_prevalence, chosen.population_prevalence)
    trait = observe(name, source, job.scores, job.options, job.products, sizes)
    sample, notes = liability_scale(
        chosen.sample_prevalence, chosen.population_prevalence, trait.case_share, trait.effective_n
    )
    job.choices[name] = replace(chosen, sample_prevalence=sample)
    return replace(trait, notes=trait.notes + notes).without(job.mhc, f"in the MHC ({REGION})")


def describe(fit: Regression, tables: TraitTables, job: Job) -> dict[str, Any]:
    """A trait's record, with its diagnoses. Its summary gains the kind of LD and the estimator."""
    scores, trait = job.scores, fit.trait
    source, withheld = job.sources[trait.trait], job.withheld(trait)
    ld = ld_kind(trait, scores, job.options)
    tables.tables["summary"] = tables.tables["summary"].with_columns(ld=pl.lit(ld))
    estimator: dict[str, object] = {"estimator": fit.estimator}
    if job.design.is_pair_analysis:
        summary_table = tables.tables["summary"]
        tables.tables["summary"] = summary_table.with_columns(estimator=pl.lit(fit.estimator))
        estimator |= {"fallback": fit.fallback, "terms_without_products": fit.without_products}
    if job.design.pair_terms and ld == "external" and not withheld.reason:
        people = scores.manifest.n_samples
        size = f"{people:,} people in the panel" if people else "the panel's size is not known"
        tables.notes.append(
            f"LD is external ({size}), and pair "
            "terms are sensitive to differences between its LD and the GWAS's."
        )
    summary = tables.tables["summary"].row(0, named=True)
    h2 = next((n for n in ("h2_liability", "h2") if summary.get(n) is not None), "h2_all")
    diagnoses = [
        *withheld.diagnoses,
        *few_snps(trait.count, scores.manifest.n_scored),
        *signal(summary[h2], summary[f"{h2}_se"], summary["mean_chi2"]),
        *noisy_xi(tables.tables.get("pair_terms")),
        *fit.diagnoses,
    ]
    bins = fit.bins
    if bins and withheld.totals:  # the fitted values would give away the slope and the intercept
        bins = bins | {"fitted": [None] * len(bins["count"])}
    return trait_record(trait, source, scores, job.options, tables.notes, diagnoses) | {
        "options": option_record(fit.options),
        **estimator,
        "jackknife": "weighted" if fit.jackknife.weighted else "equal",
        "block_sizes": fit.jackknife.sizes.tolist(),
        "chi2_bins": bins,
        **tables.record,
    }
