"""Take traits from summary statistics to tables, a batch at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ldscope.errors import InputError
from ldscope.methods.derived import Effects
from ldscope.methods.design import Analysis, Design, choose_design
from ldscope.methods.diagnoses import few_snps, noisy_xi, signal
from ldscope.methods.liability import liability_scale
from ldscope.methods.maf_classes import MafClass, maf_classes
from ldscope.methods.mhc import REGION, mhc_exclusion
from ldscope.methods.observed import Observed, observe
from ldscope.methods.options import FitOptions, H2Options
from ldscope.methods.proximity_cells import expected_overlap
from ldscope.methods.record import (
    Failures,
    fit_record,
    json_number,
    ld_kind,
    log_notes,
    term_record,
    trait_record,
)
from ldscope.methods.regress import Regression, batch_size, regress
from ldscope.methods.result import FitResult
from ldscope.methods.scores import ScoreSet
from ldscope.methods.tables import TraitTables, tabulate
from ldscope.methods.withholding import Withheld, withheld_if_external
from ldscope.store.manifest import ALL
from ldscope.sumstats.sources import Source


@dataclass(frozen=True)
class _Job:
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

    def withheld(self, trait: Observed) -> Withheld:
        if not (self.withhold and self.scores.manifest.convention == "standard"):
            return Withheld()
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
    design = choose_design(scores, analysis, options.terms, all_snps, options.submodel)
    if m is not None:
        scores = scores.with_sizes(m, design.counted)
    if all_snps and np.isnan(scores.sums.overlap[ALL, 0, design.fitted_snp_terms]).any():
        raise InputError(
            f"--all-snps needs each score's number of SNPs, and {scores.name} has no .l2.M "
            "files. Give the numbers with --m, or leave --all-snps out."
        )
    mhc = mhc_exclusion(scores, options.mhc)
    notes = [*scores.manifest.notes, *design.notes] + ([mhc.note] if mhc.note else [])
    log_notes(notes)

    classes, expected = maf_classes(scores, design), expected_overlap(scores, design)
    choices = dict(choices or dict.fromkeys(sources, H2Options()))
    job = _Job(scores, design, mhc.rows, classes, expected, options, choices, Failures(), withhold)
    fitted: list[tuple[TraitTables, dict[str, Any]]] = []
    items, step = list(sources.items()), batch_size(scores, design, options.blocks)
    for start in range(0, len(items), step):
        fitted += _fit_batch(dict(items[start : start + step]), job)
    if not fitted:
        raise job.failures.error()

    record = fit_record(
        analysis,
        scores,
        options,
        counted_snps="all" if design.counted == ALL else "common",
        m=None if m is None else list(m),
        terms=term_record(scores, design, classes),
        fitted_scores=design.columns,
        windows=design.windows,
        notes=notes,
        traits={tables.trait: of_trait for tables, of_trait in fitted},
        failures=dict(job.failures),
    )
    return FitResult(
        {name: _stacked([t.tables[name] for t, _ in fitted]) for name in fitted[0][0].tables},
        pl.concat(part for tables, _ in fitted for part in tables.delete_values),
        record,
    )


def _stacked(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Only some traits may have the liability scale's columns, or `withheld`."""
    table = pl.concat([max(tables, key=lambda table: table.width).clear(), *tables], how="diagonal")
    return table.with_columns(pl.col(pl.Boolean).fill_null(False))


def _has_pair_variances(scores: ScoreSet, design: Design) -> bool:
    manifest = scores.manifest
    return bool(design.pair_terms) and manifest.has_annotations and manifest.has_pairs


def _fit_batch(sources: dict[str, Source], job: _Job) -> list[tuple[TraitTables, dict[str, Any]]]:
    scores, design, options = job.scores, job.design, job.options
    traits = []
    for name, source in sources.items():
        with job.failures.of(name):
            traits.append(_observe(name, source, job))
    fits = regress(
        traits, scores, design, options.blocks, job.choices, job.failures, options.threads
    )
    if not fits:
        return []
    # With several windows, the additive part is that of the widest.
    effects = [Effects(scores, design, fit.solutions[-1], job.maf_classes) for fit in fits]
    scales: list = [None] * len(fits)
    if design.pair_terms:
        scales = [np.full_like(model.omega.values, np.nan) for model in effects]
    if _has_pair_variances(scores, design):
        from ldscope.methods.pair_scale import pair_scales  # loads Numba

        scales = pair_scales(scores, [model.tau.values for model in effects], options.threads)

    fitted = []
    for fit, model, scale in zip(fits, effects, scales, strict=True):
        withheld = job.withheld(fit.trait)
        tables = tabulate(scores, design, fit, model, scale, job.expected_overlap, withheld)
        record = _describe(fit, tables, sources[tables.trait], job, withheld)
        if withheld.totals and np.isfinite(h2 := model.h2(ALL)[0, 0]):
            record["h2_for_scaling"] = float(h2)  # `meta` divides the other pair terms by it
        fitted.append((tables, record))
    return fitted


def _observe(name: str, source: Source, job: _Job) -> Observed:
    """Read a trait, and settle its sample prevalence."""
    trait, chosen = observe(name, source, job.scores, job.options), job.choices[name]
    sample, notes = liability_scale(
        chosen.sample_prevalence, chosen.population_prevalence, trait.case_share, trait.effective_n
    )
    job.choices[name] = replace(chosen, sample_prevalence=sample)
    return replace(trait, notes=trait.notes + notes).without(job.mhc, f"in the MHC ({REGION})")


def _describe(
    fit: Regression, tables: TraitTables, source: Source, job: _Job, withheld: Withheld
) -> dict[str, Any]:
    """A trait's record, with its diagnoses. Its summary gains the kind of LD."""
    scores, trait = job.scores, fit.trait
    ld = ld_kind(trait, scores, job.options)
    tables.tables["summary"] = tables.tables["summary"].with_columns(ld=pl.lit(ld))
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
    return trait_record(trait, source, scores, job.options, tables.notes, diagnoses) | {
        "options": {name: json_number(value) for name, value in asdict(fit.options).items()},
        "estimator": fit.estimator,
        "jackknife": "weighted" if fit.jackknife.weighted else "equal",
        "block_sizes": fit.jackknife.sizes.tolist(),
    }
