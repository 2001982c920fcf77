"""`h2`, `rg` and `celltypes` with ldsc's defaults: files as they come, and no filter of SNPs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ldscope.analyses.ldsc_output import LoggedEstimate as LoggedEstimate
from ldscope.analyses.ldsc_output import cell_type_table as cell_type_table
from ldscope.analyses.ldsc_output import liability_scales as liability_scales
from ldscope.analyses.ldsc_output import rg_test as rg_test
from ldscope.analyses.ldsc_sources import RegressionScores as RegressionScores
from ldscope.api.fit import RgResult, celltypes, h2, rg
from ldscope.api.result import Result
from ldscope.errors import InputError, some
from ldscope.formats.score_files import read_ldcts as read_ldcts
from ldscope.formats.text import open_table
from ldscope.sumstats.sources import trait_names
from ldscope.thresholds import TWO_STEP_CUTOFF

_UNSIGNED, _ALLELES = ("SNP", "Z", "N"), ("A1", "A2")
_AS_LDSC: dict[str, Any] = {"mhc": "keep", "info_min": 0, "maf_min": 0, "original": True}


def _unmunged(path: str, needed: Sequence[str]) -> str | None:
    """Why a file is not one that ldsc reads, if its header shows that."""
    if not (absent := _absent(path, needed)):
        return None
    return f"{path} has no column {some(absent)}. Convert the GWAS with munge_sumstats.py first."


def _absent(path: str, needed: Sequence[str]) -> list[str]:
    try:
        table = open_table(path, (*_UNSIGNED, *_ALLELES))
        return [name for name in needed if table.find(name) is None]
    except (InputError, OSError):
        return []  # it fails by itself when it is read, and must not change the other pairs


@contextmanager
def _munged(paths: Sequence[str], needed: Sequence[str] = _UNSIGNED) -> Iterator[None]:
    """Put a failure down to any file that is not munged: `ldsc.py` has no way to name columns."""
    try:
        yield
    except InputError:
        if causes := [why for path in paths if (why := _unmunged(path, needed))]:
            raise InputError("\n".join(causes)) from None
        raise


def heritability(
    path: str, reference: RegressionScores, two_step: float | None, **options: Any
) -> Result:
    """`h2`, whose default two-step cutoff stays as it is, however strong the signal."""
    if two_step is None and options["intercept"] is None and len(reference.names) == 1:
        two_step = TWO_STEP_CUTOFF
    with _munged([path]):
        return h2(path, scores=reference.store, two_step=two_step, **options, **_AS_LDSC)


def correlations(
    paths: Sequence[str], reference: RegressionScores, alleles_optional: bool, **options: Any
) -> tuple[list[str], RgResult]:
    """The traits' names, and `rg` of the first with each of the others.

    Signs follow the alleles, if all files have them.
    """
    names = trait_names(paths)
    check_alleles = not (alleles_optional and any(_absent(path, ["A1"]) for path in paths))
    needed = _UNSIGNED + _ALLELES if check_alleles else _UNSIGNED
    options |= {"against": names[0], "check_alleles": check_alleles}
    with _munged(paths, needed):
        result = rg(paths, scores=reference.store, **options, **_AS_LDSC)
    for name, path in zip(names, paths, strict=True):
        if name in result.failures and (cause := _unmunged(path, needed)):
            result.record["failures"][name] = cause
    return names, result


def cell_types(path: str, reference: RegressionScores, **options: Any) -> Result:
    """`celltypes`, with each annotation fitted in full."""
    with _munged([path]):
        return celltypes(path, scores=reference.store, exact=True, **options, **_AS_LDSC)
