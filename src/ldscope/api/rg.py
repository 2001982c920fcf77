"""`rg`: genetic correlations among any number of traits."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Unpack, cast

import polars as pl

from ldscope.analyses.rg import analysis
from ldscope.analyses.rg.options import RgOptions, by_trait
from ldscope.api.fitting import DEFAULTS, FitArguments, Sumstats, named, run_fit
from ldscope.api.result import Result
from ldscope.api.verb import verb
from ldscope.engine.liability import PerTrait
from ldscope.formats.files import PathLike
from ldscope.sumstats.sources import Source


class RgResult(Result, analysis.RgResult):
    """A `Result` that also holds each pair's fit in full, in `pairs`, which is not saved."""


@verb(FitArguments, DEFAULTS)
def rg(
    sumstats: Sumstats,
    *,
    against: PathLike | None = None,
    intercept_h2: PerTrait = None,
    intercept_gencov: PerTrait = None,
    sample_prevalence: PerTrait = None,
    population_prevalence: PerTrait = None,
    two_step: float | None = None,
    chisq_max: float | None = None,
    all_snps: bool = False,
    check_alleles: bool = True,
    interactions: bool = False,
    unadjusted: bool = False,
    **arguments: Unpack[FitArguments],
) -> RgResult:
    """Estimate genetic correlations, by cross-trait LD score regression.

    A per-trait option takes one value for all, a list with None for no value, or a mapping by name.

    Args:
        sumstats: Two or more GWAS files or data frames, or a mapping from trait names to them.
        against: Pair only this trait, given by its name or its file, with each of the others.
        intercept_h2: Per trait, a fixed intercept for its h2.
        intercept_gencov: Per trait, a fixed cross-trait intercept for its pairs. The value of the
            trait that is `against` the rest is ignored.
        sample_prevalence: Per trait, the share of cases in the GWAS.
        population_prevalence: Per trait, the prevalence, which puts it on the liability scale.
        two_step: Estimate the intercepts from the SNPs with chi-square below this.
        chisq_max: Keep the SNPs at which |z1 z2| is below this.
        all_snps: Sum h2 and covariances over all SNPs, not only those with MAF above 5%.
        check_alleles: If False, take each Z's sign as it stands: the files must be aligned already.
        interactions: Also fit each pair's cross-trait interaction coefficient, adjusted for MAF.
        unadjusted: Fit that beside the all-SNP score alone, as in the i-LDSC paper.
    """
    if arguments.get("scheduler") is not None:
        raise TypeError("rg pairs all its traits in one process, and takes no scheduler")
    traits = named(sumstats)
    settings = RgOptions(
        against=None if against is None else _name_of(os.fspath(against), traits),
        **by_trait(
            list(traits),
            intercept_h2=intercept_h2,
            intercept_gencov=intercept_gencov,
            sample_prevalence=sample_prevalence,
            population_prevalence=population_prevalence,
        ),
        two_step=two_step,
        chisq_max=chisq_max,
        all_snps=all_snps,
        check_alleles=check_alleles,
        interactions=interactions,
        unadjusted=unadjusted,
    )
    method = partial(analysis.correlate, settings)
    return cast(RgResult, run_fit("rg", method, traits, arguments, analysis.TABLES, RgResult))


def _name_of(trait: str, traits: Mapping[str, Source]) -> str:
    files = {
        os.path.normpath(source): name
        for name, source in traits.items()
        if not isinstance(source, pl.DataFrame)
    }
    return trait if trait in traits else files.get(os.path.normpath(trait), trait)
