"""`celltypes`: test annotations in turn, each beside one baseline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ldscope import progress
from ldscope.analyses.celltypes.candidates import Batch, TestedTerms
from ldscope.analyses.celltypes.model import SharedRegression
from ldscope.arrays import Floats
from ldscope.engine.context import FitContext
from ldscope.engine.coverage import lacks_base, no_base_error
from ldscope.engine.design import choose_design, matching
from ldscope.engine.inputs import TraitInput
from ldscope.engine.large_loci import filtered
from ldscope.engine.quantities import Quantity
from ldscope.engine.run import Analysis
from ldscope.engine.scores import ScoreSet
from ldscope.engine.tables import TraitTables
from ldscope.engine.traits import AlignedSumstats
from ldscope.errors import Failures, InputError
from ldscope.model.terms import BASE
from ldscope.notices import notice
from ldscope.options.fits import CelltypeOptions
from ldscope.regression.border import Bordered
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.tails import p_of
from ldscope.results.result import FitResult
from ldscope.store.sources import Spec
from ldscope.thresholds import WEAK_Z

_BATCH_BYTES, _MOST_CANDIDATES, _MOST_TRAITS = 1 << 28, 64, 8


class CellTypes(Analysis):
    """Tests the terms of `tested` and of the .ldcts lists, or else `options.terms` of `scores`."""

    name = "celltypes"
    gives_totals = False

    def __init__(
        self,
        options: CelltypeOptions,
        scores: ScoreSet,
        inputs: Sequence[TraitInput],
        tested: Sequence[Spec] = (),
        lists: Sequence[Spec] = (),
    ) -> None:
        super().__init__(options, scores, inputs)
        self._exact, self._specs = options.exact, [*tested, *lists]
        kept, terms = [term.name for term in scores.manifest.snp_terms], options.terms or ()
        if not self._specs:
            if not terms:
                raise InputError(
                    "There is nothing to test. Give the annotations' scores as a second --scores "
                    "or as --ldcts, or name terms of the first with --terms."
                )
            apart = matching(terms, kept[1:], "--terms") | matching(
                options.control, kept, "--control"
            )
            kept, tested = [BASE, *(name for name in kept[1:] if name not in apart)], [scores.store]
        dtype = np.float64 if options.exact else np.float32
        self._candidates = TestedTerms(
            scores, kept, tested, lists, terms, options.control, dtype, options.all_snps
        )
        design = choose_design(scores, "h2", replace(options, terms=kept))
        if lacks_base(scores, design.fitted_snp_terms):  # then every candidate would pass
            raise no_base_error(scores)
        self.context = FitContext(scores, design, options)

    def batch_size(self) -> int:
        super().batch_size()  # refuses too many blocks
        return _MOST_TRAITS

    def fit(self, traits: list[AlignedSumstats]) -> Iterator[TraitTables]:
        group = [_Tests(trait, self.context) for trait in traits]
        for batch in self._candidates.batches(self._candidates_at_once()) if group else ():
            for tests in progress.track(group, "Testing", "traits"):
                tests.run(batch, self._exact)
        for tests in group:
            name = tests.trait.name
            if tests.fits:
                self.failures |= {f"{term} for {name}": why for term, why in tests.failures.items()}
                yield tests.tables()
            elif tests.failures:
                self.failures[name] = " ".join(dict.fromkeys(tests.failures.values()))
            elif not self._candidates.failures:
                self.failures[name] = "No term is left to test. Check --terms."
        self.failures |= self._candidates.failures

    def _candidates_at_once(self) -> int:
        """A candidate has a column of scores and, if fitted in full, a matrix for each block."""
        column = (8 if self._exact else 4) * self.context.scores.manifest.n_scored
        sums = 8 * self.context.blocks.count * (len(self.context.design.columns) + 4) ** 2
        return min(max(_BATCH_BYTES // max(column, sums), 1), _MOST_CANDIDATES)

    def finish(self, result: FitResult) -> FitResult:
        result.record["tested_scores"] = [str(getattr(spec, "path", spec)) for spec in self._specs]
        return result


class _Tests:
    """One trait's tests so far."""

    def __init__(self, trait: AlignedSumstats, context: FitContext) -> None:
        self.trait, self._context = filtered(trait, context, context.keeps_large_loci), context
        self._blocks = context.blocks.of(self.trait.used)
        self._shared: SharedRegression | None = None
        self.failures = Failures()
        self.fits: dict[str, tuple[Floats, float, int]] = {}  # tau's replicates, SE and SNPs
        self._controls: list[tuple[str, str, float, float]] = []
        self._troubles: dict[str, list[str]] = defaultdict(list)
        self._h2_z: list[float] = []
        self._log10_p: dict[str, float] = {}

    def run(self, batch: Batch, exact: bool) -> None:
        try:
            if self._shared is None or self._shared.controls is not batch.controls:
                self._shared = SharedRegression(
                    self.trait, self._context, batch.controls, self._blocks
                )
        except InputError as error:
            self.failures |= dict.fromkeys(batch.tested.names, str(error))
            return
        fits, logs = self._shared.fit(batch.tested, exact)
        self._log10_p |= zip(batch.tested.names, logs, strict=True)
        for name, size, fit in zip(batch.tested.names, batch.tested.sizes, fits, strict=True):
            self._add(name, fit, self._shared)
            h2 = self._shared.h2(fit, size)
            if not fit.fragile and (se := Jackknife.equal(h2).se(h2)) > 0:
                self._h2_z.append(float(h2[0] / se))

    def _add(self, name: str, fit: Bordered, shared: SharedRegression) -> None:
        controls = shared.controls.names
        values = fit.coefficients[:, : 1 + len(controls)]
        errors = Jackknife.equal(values).se(values)
        if fit.fragile:
            errors[:] = np.nan
            code = "empty_term" if fit.empty else "collinear_term" if fit.collinear else "one_block"
            self._troubles[code].append(name)
        if shared.trait.count < self.trait.count:
            self._troubles["missing_scores"].append(name)
        self.fits[name] = values[:, 0].copy(), errors[0], shared.trait.count
        self._controls += zip(
            [name] * len(controls), controls, values[0, 1:], errors[1:], strict=True
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def tables(self) -> TraitTables:
        """The terms by ascending one-sided P, and their controls."""
        out = TraitTables.of(self.trait, self._blocks, self._context)
        for code, terms in self._troubles.items():
            cases = {"case": "tested"} if code in ("empty_term", "one_block") else {}
            out.notices.append(notice(code, None, terms=terms, **cases))
        if self._h2_z and (z := max(self._h2_z)) < WEAK_Z:
            out.notices.append(notice("weak_signal", case="celltypes", z=z))
        replicates, errors, counts = zip(*self.fits.values(), strict=True)
        for name, values in zip(self.fits, replicates, strict=True):
            out.keep_replicates("celltypes", {"tau": Quantity(values[:, None])}, [0], [name])
        taus = np.array([values[0] for values in replicates])
        logs = np.array([self._log10_p[name] for name in self.fits])
        if out.jackknife.degrees == 0:
            logs[:] = np.nan
        rates = benjamini_hochberg(logs)
        out.tables["celltypes"] = pl.DataFrame(
            {"trait": out.name, "term": list(self.fits), "n_snps": counts}
        )
        out.extend("celltypes", tau=taus, tau_se=errors, tau_p=p_of(logs), tau_log10p=logs)
        out.extend("celltypes", fdr=p_of(rates), fdr_log10p=rates)
        out.tables["celltypes"] = out.tables["celltypes"][np.lexsort((-taus / errors, logs))]
        types = {"term": pl.String, "control": pl.String, "tau": pl.Float64, "tau_se": pl.Float64}
        controls = pl.DataFrame(self._controls, types, orient="row").fill_nan(None)
        out.tables["controls"] = controls.with_columns(trait=pl.lit(out.name))
        out.facts["estimator"] = "ldsc one-step"
        return out


def benjamini_hochberg(log10_p: Floats) -> Floats:
    """For the i-th smallest of m P values, log10 of the least m p_j / j with j >= i.

    NaNs do not count. SciPy's own takes no logarithms, and importing `scipy.stats` takes 0.26 s,
    a third of `celltypes` at 500,000 SNPs.

    >>> (10 ** benjamini_hochberg(np.log10([0.04, np.nan, 0.01, 0.03]))).round(9).tolist()
    [0.04, nan, 0.03, 0.04]
    """
    order = np.argsort(log10_p)[: np.count_nonzero(~np.isnan(log10_p))]
    scaled = log10_p[order] + np.log10(len(order) / np.arange(1, len(order) + 1))
    rates = np.full(len(log10_p), np.nan)
    rates[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return rates
