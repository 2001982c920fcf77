"""`interactions` and `fit`, and the cross-trait coefficient that `rg --interactions` adds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ldscope.analyses.heritability import Tabulator
from ldscope.analyses.interactions.alpha import AlphaEstimate, AlphaProfile
from ldscope.analyses.interactions.model import (
    InteractionModel,
    check_alpha,
    choose_model,
    scores_at,
)
from ldscope.analyses.interactions.regress import (
    NamedGrams,
    WindowFits,
    WindowRegression,
    fit_theta,
)
from ldscope.analyses.interactions.tables import WindowRows, add_comparison, add_windows
from ldscope.engine.context import FitContext
from ldscope.engine.design import Kinds, choose_design, main_window
from ldscope.engine.estimators import check_enough, fit_each
from ldscope.engine.estimators.least_squares import held, ldsc_rows
from ldscope.engine.inputs import TraitInput
from ldscope.engine.run import Analysis
from ldscope.engine.scores import ScoreSet
from ldscope.engine.tables import TraitTables
from ldscope.engine.traits import AlignedSumstats, Response
from ldscope.model.terms import BASE
from ldscope.notices import notice
from ldscope.options.fits import FitOptions, InteractionOptions, JointOptions, RgOptions
from ldscope.regression.sums import BlockSums
from ldscope.results.result import FitResult

if TYPE_CHECKING:
    from ldscope.analyses.rg.pair import PairFit


class InteractionTest(Analysis):
    """i-LDSC: each window's interaction score beside the single-SNP terms."""

    name = "interactions"
    kinds: Kinds = "interactions"

    def __init__(self, options: FitOptions, scores: ScoreSet, inputs: Sequence[TraitInput]) -> None:
        super().__init__(options, scores, inputs)
        own = options if isinstance(options, InteractionOptions) else InteractionOptions
        self._alpha, self._unadjusted, manifest = own.alpha, own.unadjusted, scores.manifest
        check_alpha(scores, self._alpha, self._unadjusted)
        self._options, self._scores, self._profile = options, scores, None
        if scores.alpha_range:
            self._profile = AlphaProfile(*scores.ld_by_alpha(), scores.total("weight_ld"))
        self._given = self._alpha if isinstance(self._alpha, int | float) else manifest.alpha
        scores.panel  # noqa: B018  (built now, so that every view shares it)
        self._tabulator, self._model = self._at(self._given)
        self.context = self._tabulator.context
        self.notices += self._model.notices
        if (
            manifest.interaction_strata
            and not self._unadjusted
            and self._alpha not in (None, manifest.alpha)
        ):
            self.notices.append(notice("partners_left_out", alpha=manifest.alpha))

    def _at(self, alpha: float) -> tuple[Tabulator, InteractionModel]:
        """The design and the model at an alpha. They hold whole columns, so only one is kept."""
        view, options = scores_at(self._scores, alpha, self._unadjusted), self._options
        crowding = options.crowding if isinstance(options, JointOptions) else True
        design = choose_design(
            view, self.kinds, options, base_only=self._unadjusted, crowding=crowding
        )
        model = choose_model(view, design, self._unadjusted)
        return Tabulator(FitContext(view, design, options)), model

    def batch_size(self) -> int:
        model = self._model
        sets = 2 if model.adjustment else 1 if self.context.by_ldspec else 1 + len(model.windows)
        return self.context.batch_size(len(model.all_columns) + len(model.nuisance), sets)

    def fit(self, traits: list[AlignedSumstats]) -> Iterator[TraitTables]:
        estimates: dict[str, AlphaEstimate] = defaultdict(AlphaEstimate)
        by_alpha: dict[float, list[Response]] = defaultdict(list)
        for trait in traits:
            with self.failures.of(trait.name):
                if self._profile:
                    estimates[trait.name] = self._profile.estimate(trait, self.context.blocks)
                moves = self._alpha == "estimate" and not estimates[trait.name].is_weak
                alpha = estimates[trait.name].alpha if moves else self._given
                by_alpha[alpha].append(Response.of(trait))
        for alpha, responses in by_alpha.items():
            for out in self._fit(responses, alpha):
                found = estimates[out.name]
                out.extend("summary", alpha=np.nan if found.is_weak else found.alpha)
                out.extend(
                    "summary", alpha_low=found.lower, alpha_high=found.upper, alpha_fitted=alpha
                )
                if self._alpha == "estimate" and found.doubt:  # else its interval says enough
                    out.notices.append(found.doubt)
                yield out

    def _fit(self, responses: list[Response], alpha: float) -> list[TraitTables]:
        """The tables of the other terms are those of the main window's fit."""
        as_given = self._tabulator, self._model
        tabulator, model = as_given if alpha == self._given else self._at(alpha)
        context, main = tabulator.context, model.windows.index(main_window(model.windows))
        found = fit_each(responses, [WindowRegression(context, model)], self.failures)
        fits = [fit for fit in found if isinstance(fit, WindowFits)]
        joint = [
            replace(f, estimate=replace(f.estimate, solution=f.windows[main].rest)) for f in fits
        ]
        outs = tabulator.tabulate(joint + fits if context.design.pair_terms else joint)
        for i, fit in enumerate(fits):
            add_windows(outs[i], fit, model, tabulator)
            if context.design.pair_terms:
                add_comparison(outs[i], outs[len(fits) + i], fit, model, context)
        return outs[: len(fits)]

    def finish(self, result: FitResult) -> FitResult:
        model = self._model
        result.record.update(self._tabulator.record(), test=model.test, nuisance=model.nuisance)
        return result


class JointFit(InteractionTest):
    """Single-SNP, pair and interaction terms together."""

    name = "fit"
    kinds = "fit"


class CrossInteractions:
    """Fits the covariance of any two traits' interaction effects. Threads may share it."""

    def __init__(self, options: RgOptions, scores: ScoreSet) -> None:
        design = choose_design(scores, "interactions", options, base_only=options.unadjusted)
        self._context = FitContext(scores, design, replace(options, threads=1))
        self.model = replace(choose_model(scores, design, options.unadjusted), partners=[BASE])
        self._windows = WindowRegression(self._context, self.model)
        self._stream = held(
            self._windows.stream, len(self._windows.names) * scores.manifest.n_scored
        )

    def table(
        self, first: AlignedSumstats, second: AlignedSumstats, pair: "PairFit", scale: float
    ) -> pl.DataFrame:
        """A pair's rows. Its weights follow its h2 and gencov, and `scale` is that of gencov."""
        context, model, windows = self._context, self.model, self._windows
        response = self._response(first, second, pair)
        check_enough(response, len(windows.names) + 1)
        blocks, columns = pair.gencov.blocks.on(response.used), context.design.columns
        if model.adjustment:
            rows = model.adjustment.weighted(windows.by_base(response, blocks))
        else:
            rows = ldsc_rows(response, context, blocks, columns, context.sizes)
        sums = BlockSums(rows.with_fixed(response.intercept), range(len(windows.names)))
        for first_row, x in self._stream():
            sums.add(first_row, x)
        grams = NamedGrams.of_sums(sums, windows.names)
        misfit, beside = (
            windows.misfit(response, grams),
            columns + grams.beyond(columns, model.nuisance),
        )
        fits = [
            fit_theta(response, blocks.jackknife, misfit, [s], grams.beyond([], [s]), grams, beside)
            for s in model.all_columns
        ]
        out = TraitTables(response.name, blocks.jackknife)
        WindowRows(fits, model, context).add_to(out, {}, one_sided=False, scale=scale)
        lead = {"trait1": first.name, "trait2": second.name, "n_snps": response.count}
        return out.tables["interactions"].with_columns(**{n: pl.lit(v) for n, v in lead.items()})

    def _response(
        self, first: AlignedSumstats, second: AlignedSumstats, pair: "PairFit"
    ) -> Response:
        """Keeps the SNPs with |z1 z2| below --chisq-max, or else as each trait's own test does."""
        assert first.signs is not None and second.signs is not None
        used = (first.signs.kinds == second.signs.kinds) & first.signs.known
        one, two = (
            replace(trait, used=signs.known).without_outliers(None)
            for trait, signs in ((first, first.signs), (second, second.signs))
        )
        if (limit := self._context.options.chisq_max) is None:
            used &= one.used & two.used
        else:
            used &= np.abs(first.z * second.z) < limit
        fixed = None if pair.gencov.free_intercept else pair.gencov.intercept
        return Response(one, two, used, fixed, (pair.h2_1, pair.h2_2), pair.gencov)
