"""`h2`, `pairs`, `interactions` and `fit`: fit traits to a store's scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Literal, Unpack

import numpy as np

from ldscope.analyses.interactions.analysis import analyse_interactions
from ldscope.analyses.interactions.model import InteractionOptions
from ldscope.analyses.ldspec_tables import ldspec_tables, table_names
from ldscope.api.fitting import DEFAULTS, FitArguments, Sumstats, named, run_fit
from ldscope.api.result import Result
from ldscope.api.verb import verb
from ldscope.engine.analysis import analyse
from ldscope.engine.liability import PerTrait, per_trait
from ldscope.engine.options import Estimator, FitOptions, H2Options, Submodel
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.results.result import INTERACTION_TABLES, TABLES, FitResult
from ldscope.sumstats.sources import Source


@verb(FitArguments, DEFAULTS)
def h2(
    sumstats: Sumstats,
    *,
    intercept: PerTrait = None,
    two_step: float | None = None,
    chisq_max: float | None = None,
    sample_prevalence: PerTrait = None,
    population_prevalence: PerTrait = None,
    all_snps: bool = False,
    m: float | Sequence[float] | None = None,
    **arguments: Unpack[FitArguments],
) -> Result:
    """Estimate heritability, and its share in each single-SNP term, by LD score regression.

    The intercept and prevalences take one value for all traits, a list with one for each (None
    for none), or a mapping from trait names.

    Args:
        sumstats: A GWAS file or data frame, a list of them, or a mapping from trait names to them.
        intercept: Fixes the intercept.
        two_step: With one score, the intercept comes from chi-squares below this. By default 30,
            or more for a signal that 30 would clearly bias; 0 fits both coefficients at once.
        chisq_max: Keeps SNPs with chi-square below this. By default all with one score, and
            max(80, N / 1000) with several.
        sample_prevalence: The share of cases. By default 0.5 for an effective N, or else from the
            file's counts of cases and controls.
        population_prevalence: Adds h2 on the liability scale.
        all_snps: Sum h2 and enrichment over all of the panel's SNPs, not only the common ones.
        m: The number of SNPs behind each single-SNP score, in place of the scores' own.
    """
    traits = named(sumstats)
    names = list(traits)
    intercepts = per_trait(intercept, names, "--intercept")
    samples = per_trait(sample_prevalence, names, "--sample-prevalence")
    populations = per_trait(population_prevalence, names, "--population-prevalence")
    choices = {
        name: H2Options(intercepts[name], two_step, chisq_max, samples[name], populations[name])
        for name in names
    }
    sizes = None if m is None else np.array(m, np.float64, ndmin=1).tolist()
    method = partial(analyse, "h2", choices=choices, all_snps=all_snps, m=sizes)
    return run_fit("h2", method, traits, arguments)


@verb(FitArguments, DEFAULTS)
def pairs(
    sumstats: Sumstats,
    *,
    submodel: Submodel = "all",
    crowding: bool = True,
    estimator: Estimator | None = None,
    format: Literal["table", "ldspec"] = "table",
    **arguments: Unpack[FitArguments],
) -> Result:
    """Estimate how the effects of SNP pairs correlate (LDSPEC).

    Args:
        sumstats: A GWAS file or data frame, a list of them, or a mapping from trait names to them.
        submodel: Fit only this group of pair terms, or none for `baseline`.
        crowding: Whether to fit the store's crowding terms, if it has any.
        estimator: `chi2` is the paper's. `products` adds the products of nearby z-scores, and falls
            back to `chi2` where it is not valid. It is the default, except with `format="ldspec"`.
        format: `ldspec` adds that program's two tables for each trait, in `ldspec_tables`.
    """
    if format not in ("table", "ldspec"):
        raise InputError(f"--format must be table or ldspec, not {format!r}.")
    traits = named(sumstats)
    names = table_names(traits) if format == "ldspec" else {}
    if names and estimator is None:
        estimator = "chi2"

    def method(sources: Mapping[str, Source], scores: ScoreSet, options: FitOptions) -> FitResult:
        options = replace(options, submodel=submodel, crowding=crowding, estimator=estimator)
        result = analyse("pairs", sources, scores, options, withhold=not names)
        return replace(result, ldspec_tables=ldspec_tables(result, names)) if names else result

    return run_fit("pairs", method, traits, arguments, [*TABLES, *chain(*names.values())])


@verb(FitArguments, DEFAULTS)
def interactions(
    sumstats: Sumstats,
    *,
    unadjusted: bool = False,
    alpha: float | Literal["estimate"] | None = None,
    **arguments: Unpack[FitArguments],
) -> Result:
    """Test for tagged non-additive signal (i-LDSC), in each window and averaged over them.

    Args:
        sumstats: A GWAS file or data frame, a list of them, or a mapping from trait names to them.
        unadjusted: Fit the paper's two scores alone, in place of the MAF-adjusted test.
        alpha: Weights partners by (2p(1-p))^(1 + alpha). `estimate` takes each trait's own
            estimate. By default, the scores' own alpha.
    """
    method = partial(analyse_interactions, "interactions", InteractionOptions(unadjusted, alpha))
    return run_fit("interactions", method, sumstats, arguments, INTERACTION_TABLES)


@verb(FitArguments, DEFAULTS)
def fit(sumstats: Sumstats, *, crowding: bool = True, **arguments: Unpack[FitArguments]) -> Result:
    """Fit single-SNP, pair and interaction terms together, and compare with each kind apart.

    The estimator is always `chi2`. The window is 50 SNPs unless `terms` names others.

    Args:
        sumstats: A GWAS file or data frame, a list of them, or a mapping from trait names to them.
        crowding: Whether to fit the store's crowding terms, if it has any.
    """

    def method(sources: Mapping[str, Source], scores: ScoreSet, options: FitOptions) -> FitResult:
        options = replace(options, crowding=crowding)
        return analyse_interactions("fit", InteractionOptions(), sources, scores, options)

    return run_fit("fit", method, sumstats, arguments, INTERACTION_TABLES)
