"""`score`: from a reference panel and options to a store."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal, ParamSpec, Protocol, cast, overload

from ldscope.api.arguments import listed
from ldscope.api.staging import Stage, staging
from ldscope.api.store import Store
from ldscope.api.verb import verb_of
from ldscope.cluster.client import connect
from ldscope.errors import InputError
from ldscope.formats.files import PathLike, expand, user_path
from ldscope.formats.snp_table import read_snp_list
from ldscope.model.model import BASELINE_SP, PRESETS, Model, annotation_model, load_model
from ldscope.model.pairs import PairFile
from ldscope.model.window import Window, interaction_windows
from ldscope.options.score import ScoreOptions
from ldscope.options.simulate import SimulateOptions
from ldscope.quotas import thread_count
from ldscope.scoring.cost import Share
from ldscope.scoring.derived import CHOICES
from ldscope.scoring.device import device_named, find_device
from ldscope.scoring.forecast import Forecast, check_budget_early, forecast
from ldscope.scoring.memory import parse_size
from ldscope.scoring.run import score_panel, score_share
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, SnpList, convention_named
from ldscope.store.reference import resolve
from ldscope.temporary import temporary_path
from ldscope.thresholds import MOST_ABSENT

log = logging.getLogger(__name__)
P = ParamSpec("P")
_ALPHA_STEP, _MOST_ALPHAS = 0.05, 201


class _ScoreFunction(Protocol[P]):
    """The type of `score`, whose result depends on `dry_run` and `shard`."""

    @overload
    def __call__(self, *args: Any, dry_run: Literal[True], **kwargs: Any) -> Forecast: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *args: Any, shard: str, **kwargs: Any) -> None: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Store: ...


def _with_overloads(function: Callable[P, object]) -> _ScoreFunction[P]:
    return cast(_ScoreFunction[P], function)


@_with_overloads
@verb_of(ScoreOptions)
def score(options: ScoreOptions) -> Store | Forecast | None:
    """Compute a reference panel's LD, directional LD and interaction scores, and store them.

    The panel is a `.bed`, `.pgen`, `.vcf.gz`, `.bcf` or `.bgen` file. In any path, `@` stands for
    the chromosome. Repeating a call computes only what is missing.
    """
    share = None if options.shard is None else Share.parse(str(options.shard))
    out, scheduler, threads = options.out, options.scheduler, thread_count(options.threads)
    is_spread = share is not None or scheduler is not None
    if share and scheduler is not None:
        raise InputError("--shard and --scheduler both share out the work. Give one.")
    if is_spread and out is None and not options.dry_run:
        raise InputError("Work that is shared out needs --out, a folder that every job can see.")
    with staging(None if options.dry_run else out) as stage:
        settings = _settings(options, stage)
        if scheduler is None:  # else the workers need the device, and this machine does not
            find_device(settings.device)
        source = resolve(stage.panel(options.panel, threads), "panel")
        if options.dry_run:
            if is_spread:
                log.warning("The forecast is for the whole store on this machine, not for one job.")
            return forecast(source, settings, threads)
        folder = temporary_path("scores") if out is None else user_path(out)
        if scheduler is None and not folder.exists():
            check_budget_early(source, settings)
        if share:
            score_share(source, folder, settings, share, threads)
            return None
        with nullcontext() if scheduler is None else connect(scheduler) as client:
            return Store._of(score_panel(source, folder, settings, threads, client=client))


def _settings(given: ScoreOptions, stage: Stage) -> ScoreSettings:
    """Check the options, and find or write the files that they name."""
    scored, alphas = None, _alphas(given.alpha)
    own_alpha = alphas.pop() if len(alphas) == 1 else None
    window, convention = given.window, given.convention
    if given.like is not None:
        from ldscope.store.sources import open_scores

        existing = open_scores(given.like)
        made = existing.manifest
        scored = SnpList(str(existing.path), existing.scored_ids())
        window = window or made.window or None
        own_alpha = made.alpha if own_alpha is None else own_alpha
        convention = convention or (made.convention if made.convention in CONVENTIONS else None)
    if given.regression_snps is not None:
        path = stage.snps(given.regression_snps, "regression_snps")
        scored = SnpList(stage.labels.get(path, path), read_snp_list(resolve(path, "snps")))
    chosen = convention_named(convention or "standard")
    most_absent = 1.0 if chosen.name == "ldspec" else MOST_ABSENT
    named = _named_models(given, most_absent)
    annots, pairs = (stage.terms(getattr(given, name), name) for name in ("annot", "pair_annot"))
    settings = ScoreSettings(
        model=_model(named, annots, pairs, most_absent),
        convention=chosen,
        window=None if window is None else Window.parse(str(window)),
        alpha=-1.0 if own_alpha is None else own_alpha,
        alphas=tuple(alphas),
        extra=Model(
            interaction_windows=interaction_windows(_words(given.interaction_window)),
            interaction_strata=tuple(listed(given.interaction_by)),
        )
        + PRESETS["crowding" if given.crowding else "base"],
        genetic_map=_pattern(given.genetic_map, "map"),
        trust_map=given.trust_map,
        keep=None if given.keep is None else user_path(stage.people(given.keep, "keep")),
        covariates=None
        if given.covariates is None
        else user_path(stage.covariates(given.covariates)),
        measure_structure=True,
        scored=scored,
        frq=_pattern(given.frq, "frq"),
        n_samples=given.n_samples,
        products=given.products,
        memory=None if given.memory is None else parse_size(given.memory),
        device=device_named(given.device),
    )
    return with_snp_options(settings, given, stage)


def with_snp_options(
    settings: ScoreSettings, given: ScoreOptions | SimulateOptions, stage: Stage
) -> ScoreSettings:
    """Add the options that `simulate` has too, and check the whole."""
    alleles = None if given.ancestral is None else stage.table(given.ancestral, "ancestral")
    extract = None if given.extract is None else stage.snps(given.extract, "extract")
    settings = replace(
        settings,
        derived=None if given.derived is None else given.derived.lower(),
        ancestral=_pattern(alleles, "ancestral"),
        extract=None if extract is None else user_path(resolve(extract, "snps")),
        maf=None if given.maf is None else float(given.maf),
    )
    _check(settings)
    return settings


def _words(given: object) -> list[str]:
    """One value or several, each of which may be a list with commas."""
    return [word.strip() for item in listed(given) for word in str(item).split(",") if word.strip()]


def _alphas(given: float | str | Iterable[float | str] | None) -> list[float]:
    """The distinct values, ascending.

    >>> _alphas(["-1:0:0.4", -0.45])
    [-1.0, -0.6, -0.45, -0.2]
    """
    words = _words(given)
    return sorted({round(alpha, 10) + 0.0 for word in words for alpha in _alpha_range(word)})


def _alpha_range(word: str) -> list[float]:
    try:
        numbers = [float(part) for part in word.split(":")]
        if len(numbers) == 1:
            return numbers
        low, high, step = numbers if len(numbers) > 2 else (*numbers, _ALPHA_STEP)
        if 1 < (count := int((high - low) / step + 1e-9) + 1) <= _MOST_ALPHAS:
            return [low + i * step for i in range(count)]
    except (ValueError, ArithmeticError):
        pass
    raise InputError(
        f"Cannot read --alpha {word!r}. Give a number, or FROM:TO:STEP with 2 to {_MOST_ALPHAS} "
        "values, such as -1:0:0.05."
    )


def _named_models(given: ScoreOptions, most_absent: float) -> list[Model]:
    names = [os.fspath(name) for name in listed(given.model)]
    folder, min_pairs, skip_missing = given.annot_dir, given.min_pairs, given.skip_missing

    @cache
    def preset() -> Model:
        from ldscope.model.baseline_sp import baseline_sp

        if folder is None:
            return load_model(BASELINE_SP)  # which asks for one
        return baseline_sp(
            folder, min_pairs=min_pairs, skip_missing=skip_missing, most_absent=most_absent
        )

    if min_pairs is not None and min_pairs < 0:
        raise InputError(f"--min-pairs must be 0 or more, not {min_pairs}.")
    models = [load_model(n, most_absent, partial(resolve, kind="genes"), preset) for n in names]
    has_options = folder is not None or min_pairs is not None or skip_missing
    if has_options and not preset.cache_info().currsize:
        raise InputError(
            f"--annot-dir, --min-pairs and --skip-missing are for {BASELINE_SP}. "
            f"Add --model {BASELINE_SP}, or leave them out."
        )
    return models


def _model(
    named: list[Model], annots: list[str], pairs: list[str], most_absent: float
) -> Model | None:
    parts = [*named]
    parts += [annotation_model(path, most_absent) for path in annots]
    parts += [Model(pair_files=(PairFile(path),)) for path in pairs]
    whole = sum(parts, Model())
    _ = whole.paths  # a mistyped path fails before the panel is read
    return whole if parts else None


def _check(settings: ScoreSettings) -> None:
    if settings.derived not in (None, *CHOICES):
        raise InputError(f"--derived is {' or '.join(CHOICES)}, not {settings.derived!r}.")
    if settings.derived and settings.ancestral:
        raise InputError("--derived and --ancestral both name the derived allele. Give one.")
    for alpha in (settings.alpha, *settings.alphas):
        if not -1 <= alpha <= 1:
            raise InputError(f"--alpha must lie from -1 (plain LD scores) to 1, not {alpha}.")
    if settings.maf is not None and not 0 <= settings.maf < 0.5:
        raise InputError(f"--maf must lie from 0 to 0.5, not {settings.maf:g}. For 1%, give 0.01.")
    if settings.n_samples is not None and settings.n_samples < 3:
        raise InputError(f"--n-samples must be at least 3, not {settings.n_samples}.")


def _pattern(given: PathLike | None, kind: str) -> str | None:
    """A path that exists, perhaps with `@`, from itself or from the name of reference data."""
    if given is None:
        return None
    expand(pattern := resolve(os.fspath(given), kind))
    return pattern
