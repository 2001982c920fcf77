"""Take traits and candidate annotations to the table of cell types."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.analyses.celltypes.candidates import Batch, Candidates
from ldscope.analyses.celltypes.model import Baseline, Model
from ldscope.engine.design import Design, choose_design, matching
from ldscope.engine.diagnoses import WEAK_Z, Diagnosis, few_snps
from ldscope.engine.ldsc import DEFAULT_BLOCKS
from ldscope.engine.mhc import REGION, mhc_exclusion
from ldscope.engine.observed import Observed, observe
from ldscope.engine.options import FitOptions, H2Options
from ldscope.engine.record import Failures, fit_record, log_notes, option_record, trait_record
from ldscope.engine.regress import batch_size
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError, some
from ldscope.model.terms import BASE
from ldscope.regression.border import Bordered
from ldscope.regression.jackknife import Jackknife
from ldscope.results.result import FitResult
from ldscope.store.manifest import ALL, COMMON
from ldscope.store.sources import Spec
from ldscope.sumstats.sources import Source

TABLES = ("celltypes", "controls")
_BATCH_BYTES, _MOST_CANDIDATES, _MOST_TRAITS = 1 << 28, 64, 8
_TROUBLES = {
    "empty_term": "No estimate for {}: the score is 0 at every SNP of the regression. Check that "
    "the annotation has the panel's genome build and chromosome names.",
    "collinear_term": "No estimate for {}: the baseline and the controls already determine the "
    "score. To test it, take its twin out of the baseline.",
    "one_block": "No error or P for {}: all that sets the score apart lies in one jackknife "
    "block. Test a wider annotation.",
    "missing_scores": "Some of the trait's SNPs have no score for {} or its controls, and are left "
    "out of those fits; see n_snps. Score them on the baseline's SNPs.",
}


@dataclass(frozen=True)
class Settings:
    """As `ldscope.celltypes` describes them."""

    control: tuple[str, ...] = ()
    exact: bool = False
    intercept: float | None = None
    chisq_max: float | None = None
    all_snps: bool = False

    def __post_init__(self) -> None:
        H2Options(self.intercept, chisq_max=self.chisq_max)  # checks them


@dataclass
class _Tests:
    """One trait's tests so far."""

    trait: Observed
    model: Model | None = None
    rows: list[tuple] = field(default_factory=list)
    controls: list[tuple] = field(default_factory=list)
    replicates: list[pl.DataFrame] = field(default_factory=list)
    troubles: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    failures: Failures = field(default_factory=Failures)
    h2_z: list[float] = field(default_factory=list)  # h2 over its error, in each fit

    def run(self, batch: Batch, baseline: Baseline, blocks: int | None, settings: Settings) -> None:
        try:
            if self.model is None or self.model.controls is not batch.controls:
                self.model = Model(self.trait, baseline, batch.controls, blocks, settings.intercept)
        except InputError as error:
            self.failures |= dict.fromkeys(batch.tested.names, str(error))
            return
        fits = self.model.fit(batch.tested, settings.exact)
        for name, size, fit in zip(batch.tested.names, batch.tested.sizes, fits, strict=True):
            self._add(name, fit, self.model)
            h2 = self.model.h2(fit, size)
            if not fit.fragile and (se := _errors(h2)) > 0:
                self.h2_z.append(float(h2[0] / se))

    def diagnoses(self) -> list[Diagnosis]:
        found = [Diagnosis(c, _TROUBLES[c].format(some(n, 12))) for c, n in self.troubles.items()]
        if self.h2_z and (z := max(self.h2_z)) < WEAK_Z:
            message = (
                f"The signal is weak: h2 over its standard error is at most {z:.1f} in these fits. "
                f"Under {WEAK_Z}, the tests have little power, and the terms' order may be "
                "mostly noise. Use a larger GWAS."
            )
            found.append(Diagnosis("weak_signal", message))
        return found

    def _add(self, name: str, fit: Bordered, model: Model) -> None:
        controls, trait = model.controls.names, self.trait.trait
        values = fit.coefficients[:, : 1 + len(controls)]
        errors = _errors(values)
        if fit.fragile:
            errors[:] = np.nan
            code = "empty_term" if fit.empty else "collinear_term" if fit.collinear else "one_block"
            self.troubles[code].append(name)
        if model.n_snps < self.trait.count:
            self.troubles["missing_scores"].append(name)
        self.rows.append((trait, name, values[0, 0], errors[0], model.n_snps))
        for control, tau, se in zip(controls, values[0, 1:], errors[1:], strict=True):
            self.controls.append((trait, name, control, tau, se))
        labels = {"trait": trait, "table": "celltypes", "quantity": "tau", "term": name}
        replicates = {"block": np.arange(len(values)), "value": values[:, 0].copy()}
        self.replicates.append(pl.DataFrame(labels | replicates).fill_nan(None))


def celltypes(
    specs: Sequence[Spec],
    lists: Sequence[Spec],
    settings: Settings,
    sources: Mapping[str, Source],
    scores: ScoreSet,
    options: FitOptions,
) -> FitResult:
    """Test the terms of `specs` and of the .ldcts `lists`, or else `options.terms` of `scores`."""
    design, candidates = _divide(scores, specs, lists, options.terms, settings)
    batch_size(scores, design, options.blocks or DEFAULT_BLOCKS)  # refuses too many blocks
    mhc = mhc_exclusion(scores, options.mhc)
    notes = list(scores.manifest.notes)
    notes += design.notes + ([mhc.note] if mhc.note else [])
    log_notes(notes)
    sizes = scores.sums.overlap[ALL if settings.all_snps else COMMON, 0, design.fitted_snp_terms]
    baseline = Baseline(scores, design.columns, sizes)
    size = _candidates_at_once(baseline, options.blocks, settings.exact)

    failures, done, records, names = Failures(), list[_Tests](), {}, list(sources)
    for start in progress.track(range(0, len(names), _MOST_TRAITS), "Testing", "batches"):
        group = []
        for name in progress.track(names[start : start + _MOST_TRAITS], "Reading", "traits"):
            with failures.of(name):
                trait = observe(name, sources[name], scores, options)
                trait = trait.without(mhc.rows, f"in the MHC ({REGION})")
                group.append(_Tests(_without_outliers(trait, settings.chisq_max)))
        for batch in candidates.batches(size) if group else ():
            for tests in progress.track(group, "Testing", "traits"):
                tests.run(batch, baseline, options.blocks, settings)
        for tests in group:
            name = tests.trait.trait
            if tests.rows:
                failures |= {f"{term} for {name}": why for term, why in tests.failures.items()}
                found = [*few_snps(tests.trait.count, scores.manifest.n_scored), *tests.diagnoses()]
                records[name] = trait_record(tests.trait, sources[name], scores, options, (), found)
                done.append(tests)
            elif tests.failures:
                failures[name] = " ".join(dict.fromkeys(tests.failures.values()))
            del tests.trait, tests.model  # they hold a row for every SNP
    failures |= candidates.failures
    if not done:
        raise (
            failures.error() if failures else InputError("No term is left to test. Check --terms.")
        )

    record = fit_record("celltypes", scores, options, notes=notes, traits=records)
    record["options"] |= option_record(settings)
    record |= {"failures": dict(failures), "fitted_scores": design.columns}
    record["tested_scores"] = [str(getattr(spec, "path", spec)) for spec in (*specs, *lists)]
    return FitResult(_tables(done), pl.concat(p for t in done for p in t.replicates), record)


def benjamini_hochberg(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """For the i-th smallest of m P values, the least m p_j / j with j >= i. NaNs do not count.

    >>> benjamini_hochberg(np.array([0.04, np.nan, 0.01, 0.03])).tolist()
    [0.04, nan, 0.03, 0.04]
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * (len(order) / np.arange(1, len(order) + 1))
    rates = np.full(len(p), np.nan)
    rates[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return rates


def _errors(replicates: NDArray[np.float64]) -> NDArray[np.float64]:
    return Jackknife.equal(replicates).se(replicates)


def _divide(
    scores: ScoreSet,
    specs: Sequence[Spec],
    lists: Sequence[Spec],
    terms: Sequence[str],
    settings: Settings,
) -> tuple[Design, Candidates]:
    """The baseline's terms, and the candidates."""
    kept = [term.name for term in scores.manifest.snp_terms]
    if not specs and not lists:
        if not terms:
            raise InputError(
                "There is nothing to test. Give the annotations' scores as a second --scores or as "
                "--ldcts, or name terms of the first with --terms."
            )
        apart = matching(terms, kept[1:], "--terms") | matching(settings.control, kept, "--control")
        kept, specs = [BASE, *(name for name in kept[1:] if name not in apart)], [scores.store]
    dtype = np.float64 if settings.exact else np.float32
    candidates = Candidates(
        scores, kept, specs, lists, terms, settings.control, dtype, settings.all_snps
    )
    return choose_design(scores, "h2", kept), candidates


def _candidates_at_once(baseline: Baseline, blocks: int | None, exact: bool) -> int:
    """A candidate has a column of scores and, if it is fitted in full, a matrix for each block."""
    column = (8 if exact else 4) * baseline.scores.manifest.n_scored
    sums = 8 * (blocks or DEFAULT_BLOCKS) * (len(baseline.columns) + 4) ** 2
    return min(max(_BATCH_BYTES // max(column, sums), 1), _MOST_CANDIDATES)


def _without_outliers(trait: Observed, limit: float | None) -> Observed:
    return trait.without_outliers(trait.max_n) if limit is None else trait.below(limit)


def _tables(done: Sequence[_Tests]) -> dict[str, pl.DataFrame]:
    text, number = pl.String, pl.Float64
    names, estimate = {"trait": text, "term": text}, {"tau": number, "tau_se": number}
    tables = []
    for tests in done:
        table = pl.DataFrame(tests.rows, names | estimate | {"n_snps": pl.Int64}, orient="row")
        z = (table["tau"] / table["tau_se"]).to_numpy()
        p = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in z])
        table = table.with_columns(tau_p=p, fdr=benjamini_hochberg(p))
        tables.append(table[np.argsort(-z, kind="stable")].select(pl.exclude("n_snps"), "n_snps"))
    rows = [row for tests in done for row in tests.controls]
    controls = pl.DataFrame(rows, names | {"control": text} | estimate, orient="row")
    return {"celltypes": pl.concat(tables).fill_nan(None), "controls": controls.fill_nan(None)}
