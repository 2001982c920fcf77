"""`celltypes`: test many annotations, each beside one baseline."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from ldscope.analyses.celltypes import analysis
from ldscope.api.arguments import listed
from ldscope.api.fitting import DEFAULTS, FitArguments, Sumstats, run_fit
from ldscope.api.result import Result
from ldscope.api.verb import verb
from ldscope.errors import InputError
from ldscope.formats.files import PathLike
from ldscope.formats.ldcts import is_ldcts


@verb(FitArguments, DEFAULTS)
def celltypes(
    sumstats: Sumstats,
    *,
    ldcts: PathLike | Sequence[PathLike] = (),
    control: str | Sequence[str] = (),
    exact: bool = False,
    intercept: float | None = None,
    chisq_max: float | None = None,
    all_snps: bool = False,
    **arguments: Unpack[FitArguments],
) -> Result:
    """Test annotations in turn for heritability beyond a baseline's.

    The first of `scores` is the baseline, and may itself be a list. Every term of the others but
    `base` is tested, or those that `terms` names. With one of `scores`, `terms` names those of its
    terms to test, and the rest are the baseline. The tables are `celltypes` and `controls`.

    Args:
        sumstats: A GWAS file or data frame, a list of them, or a mapping from trait names to them.
        ldcts: ldsc's lists of cell types. A line's first score is tested; the rest are controls.
        control: Names or `*` patterns of terms that every fit includes, and that are not tested.
        exact: Fit each annotation in full, for ldsc's numbers to the last digit.
        intercept: A fixed intercept.
        chisq_max: Keep SNPs with chi-square below this. By default, max(80, N / 1000).
        all_snps: Cap h2 in the weights by all SNPs, not common ones, as ldsc's --not-M-5-50 does.
    """
    baseline, *tested = listed(arguments.get("scores", ())) or [()]
    if is_ldcts(baseline):
        raise InputError(f"The first --scores is the baseline. Give it before {baseline}.")
    settings = analysis.Settings(tuple(listed(control)), exact, intercept, chisq_max, all_snps)
    method = partial(analysis.celltypes, tested, listed(ldcts), settings)
    arguments["scores"] = baseline
    return run_fit("celltypes", method, sumstats, arguments, analysis.TABLES)
