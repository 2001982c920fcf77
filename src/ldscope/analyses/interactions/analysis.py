"""`interactions` and `fit`: take traits from summary statistics to tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ldscope.analyses.alpha import AlphaEstimate, AlphaProfile
from ldscope.analyses.interactions.model import InteractionModel, InteractionOptions, choose_model
from ldscope.analyses.interactions.regress import regress_windows
from ldscope.analyses.interactions.tables import add_comparison, add_windows
from ldscope.engine.analysis import Fitted, Job, assemble, batches, describe, plan, tabulate_fits
from ldscope.engine.design import Analysis, Design, choose_design, main_window
from ldscope.engine.diagnoses import Diagnosis, negative_theta
from ldscope.engine.observed import Observed
from ldscope.engine.options import FitOptions
from ldscope.engine.record import log_notes, option_record
from ldscope.engine.regress import by_ldspec
from ldscope.engine.scores import ScoreSet
from ldscope.engine.tables import TraitTables
from ldscope.errors import InputError
from ldscope.results.result import FitResult
from ldscope.sumstats.sources import Source


def analyse_interactions(
    analysis: Analysis,
    choices: InteractionOptions,
    sources: Mapping[str, Source],
    scores: ScoreSet,
    options: FitOptions,
) -> FitResult:
    """Fit each trait of `sources`, which maps names to summary statistics."""
    choices.check(scores)
    profile = _profile(scores, required=choices.alpha == "estimate")
    given = choices.alpha if isinstance(choices.alpha, int | float) else scores.manifest.alpha
    scores.panel  # noqa: B018  (built now, so that every view shares it)

    def design_of(view: ScoreSet) -> Design:
        return choose_design(
            view, analysis, options.terms, base_only=choices.unadjusted, crowding=options.crowding
        )

    view = choices.view(scores, given)
    job = plan(view, design_of(view), sources, options)
    model = choose_model(view, job.design, choices.unadjusted)
    notes = model.notes + _strata_notes(scores, choices)
    log_notes(notes)
    if model.adjustment and not options.blocks and not by_ldspec(view, job.design):
        job = replace(job, options=replace(options, blocks=model.adjustment.blocks))

    def at(alpha: float) -> tuple[Job, InteractionModel]:
        """Never kept: a view holds whole columns, and each trait may have an alpha of its own."""
        if alpha == given:
            return job, model
        view = choices.view(scores, alpha)
        design = design_of(view)
        own = choose_model(view, design, choices.unadjusted)
        return replace(job, scores=view, design=design), own

    def fit_batch(traits: list[Observed]) -> Iterator[dict[str, Fitted]]:
        estimates: dict[str, AlphaEstimate] = {}
        by_alpha: dict[float, list[Observed]] = defaultdict(list)
        for trait in traits:
            with job.failures.of(trait.trait):
                if profile:
                    estimates[trait.trait] = profile.estimate(trait, job.options.blocks)
                moves = choices.alpha == "estimate" and estimates[trait.trait].status != "weak"
                by_alpha[estimates[trait.trait].alpha if moves else given].append(trait)
        for alpha, group in by_alpha.items():
            yield _fit(group, *at(alpha), estimates, choices)

    fitted: dict[str, Fitted] = {}
    sets = 2 if model.adjustment else 1 if by_ldspec(view, job.design) else 1 + len(model.windows)
    for traits in batches(job, len(model.all_columns) + len(model.nuisance), sets):
        for of_group in fit_batch(traits):
            fitted |= of_group

    result = assemble(
        analysis,
        [fitted[name] for name in sources if name in fitted],
        job,
        test=model.test,
        nuisance=model.nuisance,
        notes=job.notes + notes,
    )
    result.record["options"] |= option_record(choices)
    return result


def _fit(
    traits: list[Observed],
    job: Job,
    model: InteractionModel,
    estimates: Mapping[str, AlphaEstimate],
    choices: InteractionOptions,
) -> dict[str, Fitted]:
    """The tables of the other terms are those of the main window's fit."""
    fits = regress_windows(traits, job.scores, job.design, model, job.options, job.failures)
    main = model.windows.index(main_window(model.windows))
    joint = [replace(fit.plain, solution=fit.windows[main].rest, bins=fit.bins) for fit in fits]
    apart = [fit.plain for fit in fits if job.design.pair_terms]
    tabulated = tabulate_fits(joint + apart, job)
    fitted = {}
    for i, (fit, regression) in enumerate(zip(fits, joint, strict=True)):
        out = tabulated[i]
        add_windows(out, fit, model, job)
        if apart:
            add_comparison(out, tabulated[len(fits) + i], fit, model, job)
        diagnoses = _add_alpha(out, estimates.get(out.trait), job, choices)
        diagnoses += negative_theta(out.tables["interactions"])
        regression = replace(regression, diagnoses=regression.diagnoses + diagnoses)
        fitted[out.trait] = out, describe(regression, out, job)
    return fitted


def _profile(scores: ScoreSet, required: bool) -> AlphaProfile | None:
    if scores.alpha_range is None:
        if required:
            raise InputError(
                f"{scores.name} has scores for one alpha, so alpha cannot be estimated. Use a "
                "store from `ldscope score --model interactions`."
            )
        return None
    return AlphaProfile(*scores.ld_by_alpha(), scores.total("weight_ld"))


def _add_alpha(
    out: TraitTables, estimate: AlphaEstimate | None, job: Job, choices: InteractionOptions
) -> list[Diagnosis]:
    """A doubtful estimate is a warning if the fit rests on it. Else its interval says enough."""
    estimate = estimate or AlphaEstimate(np.nan, np.nan, np.nan, "ok", None)
    out.extend(
        "summary",
        alpha=np.nan if estimate.status == "weak" else estimate.alpha,
        alpha_low=estimate.lower,
        alpha_high=estimate.upper,
        alpha_fitted=job.scores.interaction_alpha,
    )
    if choices.alpha != "estimate" or not estimate.note:
        return []
    instead = f" The fit keeps the scores' own, {job.scores.interaction_alpha:g}."
    message = estimate.note + instead * (estimate.status == "weak")
    return [Diagnosis(f"alpha_{estimate.status}", message)]


def _strata_notes(scores: ScoreSet, choices: InteractionOptions) -> list[str]:
    own = scores.manifest.alpha
    if not scores.manifest.interaction_strata or choices.unadjusted or choices.alpha in (None, own):
        return []
    return [
        f"The scores by partner exist at alpha {own:g} alone, so fits at any other alpha leave "
        "them out. To have them, score again with that one --alpha."
    ]
