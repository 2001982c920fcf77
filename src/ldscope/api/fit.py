"""The fits: `h2`, `rg`, `celltypes`, `pairs`, `interactions` and `fit`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from ldscope.analyses.celltypes.analysis import CellTypes
from ldscope.analyses.heritability import Heritability, SnpPairs
from ldscope.analyses.interactions.analysis import InteractionTest, JointFit
from ldscope.analyses.ldspec_tables import ldspec_tables, table_names
from ldscope.analyses.rg.analysis import CorrelationResult, GeneticCorrelation
from ldscope.api.arguments import listed
from ldscope.api.result import Result, delivered
from ldscope.api.verb import verb_of
from ldscope.cluster.client import connect
from ldscope.engine.inputs import TraitInput, trait_inputs
from ldscope.engine.run import Analysis, run
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError, spelled_out
from ldscope.formats.files import user_path
from ldscope.formats.frames import is_frame
from ldscope.formats.score_files import is_ldcts
from ldscope.options import fits
from ldscope.quotas import thread_count
from ldscope.results import schema
from ldscope.results.remarks import log_traits
from ldscope.results.result import FitResult, check_place
from ldscope.shared_settings import blas_threads
from ldscope.store.sources import Spec, open_scores
from ldscope.sumstats.sources import Source, gwas_source, trait_names

Kind = TypeVar("Kind", bound=Result)


class RgResult(Result, CorrelationResult):
    """A `Result` that also holds each pair's fit in full, in `pairs`, which is not saved."""


@verb_of(fits.H2Options)
def h2(options: fits.H2Options) -> Result:
    """Estimate heritability, and its share in each annotation, by LD score regression."""
    return _run(Heritability, options, Result)


@verb_of(fits.RgOptions)
def rg(options: fits.RgOptions) -> RgResult:
    """Estimate genetic correlations among two or more traits, by LD score regression."""
    return _run(GeneticCorrelation, options, RgResult)


@verb_of(fits.CelltypeOptions)
def celltypes(options: fits.CelltypeOptions) -> Result:
    """Test annotations in turn for heritability beyond a baseline's.

    The first of `scores` is the baseline, and may itself be a list. Every term of the others but
    `base` is tested, or those that `terms` names. With one of `scores`, `terms` names those of its
    terms to test, and the rest are the baseline. The tables are `celltypes` and `controls`.
    """
    baseline, *tested = listed(options.scores) or [()]
    if is_ldcts(baseline):
        raise InputError(f"The first --scores is the baseline. Give it before {baseline}.")
    options = replace(options, scores=baseline, control=listed(options.control))
    return _run(CellTypes, options, Result, tested=tested, lists=listed(options.ldcts))


@verb_of(fits.PairOptions)
def pairs(options: fits.PairOptions) -> Result:
    """Estimate how the effects of SNP pairs correlate (LDSPEC)."""
    return _run(SnpPairs, options, Result, as_ldspec=options.format == "ldspec")


@verb_of(fits.InteractionOptions)
def interactions(options: fits.InteractionOptions) -> Result:
    """Test for tagged non-additive signal (i-LDSC), in each window and averaged over them."""
    return _run(InteractionTest, options, Result)


@verb_of(fits.JointOptions)
def fit(options: fits.JointOptions) -> Result:
    """Fit single-SNP, pair and interaction terms together, and compare with each kind apart.

    The estimator is always `chi2`. The window is 50 SNPs unless `terms` names others.
    """
    return _run(JointFit, options, Result)


def _run(
    analysis: type[Analysis],
    options: fits.FitOptions,
    kind: type[Kind],
    as_ldspec: bool = False,
    **more: Any,
) -> Kind:
    """Fit, log and save. `more` goes to the analysis. `as_ldspec` adds LDSPEC's tables."""
    inputs = trait_inputs(options, _named(options.sumstats))
    names = table_names(trait.name for trait in inputs) if as_ldspec else {}
    if options.out is not None:
        tables = [*schema.TABLES[analysis.name], *chain(*names.values())]
        check_place(user_path(options.out), analysis.name, tables, options.report)
    specs = _flattened([options.scores, options.weights, options.frq])
    if any(map(is_frame, specs)):
        raise InputError(
            "A data frame cannot stand for scores, weights or frequencies. Give the store itself, "
            "or the prefix of the files."
        )
    terms = tuple(filter(None, listed(options.terms)))
    settings = replace(options, sumstats=None, traits=None, terms=terms)
    if isinstance(settings, fits.SpreadOptions) and (scheduler := settings.scheduler) is not None:
        from ldscope.api.spread import fit_on_cluster

        with connect(scheduler) as client:
            open_scores(options.scores, options.weights, options.frq)  # to fetch just once
            work = partial(_fit, partial(analysis, **more), replace(settings, scheduler=None))
            result = fit_on_cluster(client, work, inputs, specs)
    else:
        result = _fit(partial(analysis, **more), settings, inputs, thread_count(options.threads))
    if names:
        result = replace(result, ldspec_tables=ldspec_tables(result, names))
    log_traits(result)
    delivered(public := kind._of(result), options.out, options.report)
    return public


def _fit(
    analysis: Callable[..., Analysis],
    options: fits.FitOptions,
    inputs: Sequence[TraitInput],
    threads: int,
) -> FitResult:
    with blas_threads(threads):
        scores = ScoreSet(open_scores(options.scores, options.weights, options.frq))
        return run(analysis(replace(options, threads=threads), scores, inputs), inputs)


def _flattened(specs: Spec | Sequence | None) -> list[Spec]:
    if isinstance(specs, Sequence) and not isinstance(specs, str):
        return [spec for part in specs for spec in _flattened(part)]
    return [] if specs is None else [specs]


def _named(sumstats: object) -> Mapping[str, Source]:
    """Each trait's path or Polars frame, by its name."""
    if isinstance(sumstats, Mapping):
        return {str(name): gwas_source(gwas, f"Trait {name}") for name, gwas in sumstats.items()}
    sources = [gwas_source(gwas, "An item of `sumstats`") for gwas in listed(sumstats)]
    return dict(zip(map(spelled_out, trait_names(sources)), sources, strict=True))
