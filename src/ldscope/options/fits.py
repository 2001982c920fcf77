"""The options of the fits and of `munge`. Each stands once, in the widest class that it suits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ldscope.errors import InputError
from ldscope.options import check_choices, declared, option
from ldscope.options.score import out_option

if TYPE_CHECKING:
    from ldscope.cluster.client import Scheduler
    from ldscope.formats.files import PathLike
    from ldscope.formats.frames import Frame
    from ldscope.store.sources import Spec
    from ldscope.sumstats.sources import Gwas

PerTrait = float | Sequence[float | None] | Mapping[str, float | None] | None
Submodel = Literal["baseline", "proximity", "gene", "functional", "all"]

_files = partial(option, section="Scores and results", recorded=False)
_reading = partial(option, section="Reading the GWAS")
_regression = partial(option, section="The regression")
_running = partial(option, section="Running")
_PER_TRAIT = "One value for all traits, or one for each (NA for none)."
_per_trait = partial(option, None, kind="numbers", in_python="A mapping may name the traits.")
_TERMS = "names or * patterns, with commas between"


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How a GWAS is read, by any fit and by `munge`."""

    n: float | None = _reading(
        None, "One sample size for every SNP. Among several traits, for those without.", float, "N"
    )
    columns: Mapping[str, str] | None = _reading(
        None,
        "The GWAS column to use for a field, such as A1=tested (the effect allele), A2, SNP, CHR, "
        "BP, Z, BETA, OR, SE, P, LOG10P, N, FREQ or INFO. An empty name ignores the field.",
        "columns",
        "FIELD=NAME",
        flag="--column",
        many=True,
    )
    info_min: float = _reading(0.6, "The least imputation quality, where given.", float, "X")
    maf_min: float = _reading(0.001, "The least MAF in the GWAS, where given.", float, "X")
    n_min: float = _reading(0, "The least sample size.", float, "N")


@dataclass(frozen=True)
class FitOptions(ReadingOptions):
    """What every fit takes."""

    sumstats: Gwas | Iterable[Gwas] | Mapping[str, Gwas] | None = _files(
        None, "A GWAS file or data frame, a list of them, or a mapping from trait names.", many=True
    )
    _: KW_ONLY
    scores: Spec | Sequence[Spec] = _files(
        MISSING,
        "A store, the prefix of LDSC, LDSPEC or i-LDSC score files, or a name from `ldscope "
        "reference list`. Give several to fit them side by side.",
        metavar="STORE",
        many=True,
        completes="scores",
    )
    traits: PathLike | Frame | None = _files(
        None,
        "In place of SUMSTATS, a table with each trait's name and path, and optionally its n, "
        "columns, sample_prevalence and population_prevalence.",
        metavar="FILE",
    )
    out: PathLike | None = _files(
        None, "The folder for the results.", metavar="DIR", required_flag=True
    )
    report: bool = _files(True, "Whether to write report.html, whose figures take some time.")
    weights: Spec | None = _files(
        None,
        "LD scores over the regression SNPs, as for ldsc's --w-ld. A store and a single score have "
        "their own.",
        metavar="PREFIX",
        completes="weights",
    )
    frq: PathLike | None = _files(
        None,
        "Allele frequencies of published scores' reference panel, as for ldsc's --frqfile.",
        metavar="PREFIX",
        completes="frq",
    )

    population_prevalence: PerTrait = _per_trait(
        f"A disease's prevalence, for the liability scale. {_PER_TRAIT}",
        metavar="K",
        aliases=("--pop-prev",),
        section="Reading the GWAS",
    )
    sample_prevalence: PerTrait = _per_trait(
        "The share of cases. Default: 0.5 for an effective N, or else from the file's counts.",
        metavar="P",
        aliases=("--samp-prev",),
        section="Reading the GWAS",
    )

    terms: str | Sequence[str] | None = _regression(
        None,
        f"Fit only these terms: {_TERMS}. `base` stays, and so does any kind of term of which none "
        "is named.",
        metavar="NAMES",
        many=True,
    )
    intercept: PerTrait = _per_trait(
        f"Fix the intercept of each trait's chi-square. {_PER_TRAIT}",
        metavar="A",
        aliases=("--intercept-h2",),
        section="The regression",
    )
    no_intercept: bool = _regression(False, "Fix intercepts at 1, and cross-trait ones at 0.")
    chisq_max: float | None = _regression(
        None,
        "Keep the SNPs whose chi-square, or |z1 z2| for two traits, is below this. Default: no "
        "limit, but max(80, N/1000) beside interaction scores.",
        float,
        "CHI2",
    )
    all_snps: bool = _regression(
        False,
        "Sum h2 over all SNPs, not only those with MAF above 5%. Fits of pair terms always do.",
        aliases=("--not-M-5-50",),
    )
    blocks: int | None = _regression(
        None, "Jackknife blocks. Default: 200, or fewer if those would be under 2 Mb.", int, "B"
    )
    original: bool = _regression(
        False, "Give the numbers of ldsc, LDSPEC and i-LDSC, by their blocks, filters and tests."
    )
    ld: Literal["in-sample", "external"] | None = _regression(
        None,
        "Whether the reference panel is the GWAS's own sample. Default: in-sample if it is at "
        "least as large.",
        ("in-sample", "external"),
    )
    mhc: Literal["auto", "drop", "keep"] = _regression(
        "auto",
        "Whether to leave out chr6:25-34 Mb. auto does so if the panel looks human.",
        ("auto", "drop", "keep"),
    )
    threads: int | None = _running(
        None, "Cores to use. Default: all that this process may use.", "threads", "N"
    )

    def __post_init__(self) -> None:
        check_choices(self)
        if self.blocks is not None and not (isinstance(self.blocks, int) and self.blocks >= 2):
            raise InputError(f"--blocks must be a whole number, at least 2, not {self.blocks!r}.")
        if self.chisq_max is not None and not self.chisq_max > 0:
            raise InputError(f"--chisq-max must be above 0, not {self.chisq_max:g}.")
        if self.no_intercept and self.intercept is not None:
            raise InputError("Give --intercept or --no-intercept, not both.")

    def record(self) -> dict[str, Any]:
        """The options that a result records. Those of each trait stand with the trait."""
        kept = (f.name for f, spec in declared(self) if spec.recorded and spec.kind != "numbers")
        return {name: getattr(self, name) for name in kept}


@dataclass(frozen=True, kw_only=True)
class SpreadOptions(FitOptions):
    """What the fits take whose traits can be fitted apart."""

    scheduler: Scheduler | None = _running(
        None,
        "Spread the traits over the workers of this Dask scheduler. Default: work in this process.",
        metavar="ADDRESS",
        in_python="A `distributed.Client` serves too.",
        recorded=False,
    )


@dataclass(frozen=True, kw_only=True)
class LdscOptions(FitOptions):
    """What `h2` and `rg` take beside."""

    two_step: float | None = option(
        None,
        "With one score, take intercepts from the SNPs with chi-square below this; 0 takes all. "
        "Default: 30 for a trait's h2, or more for a very strong signal, and 0 for a pair.",
        float,
        "CHI2",
    )
    m: float | Sequence[float] | None = option(
        None, "The number of SNPs behind each score.", "numbers", "M", aliases=("--M",)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.two_step is not None and not self.two_step >= 0:
            raise InputError(f"--two-step must be at least 0, not {self.two_step:g}.")


@dataclass(frozen=True, kw_only=True)
class H2Options(SpreadOptions, LdscOptions):
    """The options of `h2`."""


@dataclass(frozen=True, kw_only=True)
class RgOptions(LdscOptions):
    """The options of `rg`."""

    against: PathLike | None = option(
        None, "Pair only this trait, named or as its file, with the others.", metavar="TRAIT"
    )
    intercept_gencov: PerTrait = _per_trait(
        f"Fix the intercept of each trait's pairs: 0 if no samples overlap. {_PER_TRAIT}",
        metavar="A",
    )
    check_alleles: bool = option(
        True, "Whether signs follow the alleles. If not, the files must be aligned already."
    )
    interactions: bool = option(False, "Also fit each pair's cross-trait interaction coefficient.")
    unadjusted: bool = option(
        False, "Fit that with no guard against MAF, as the i-LDSC paper does."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unadjusted and not self.interactions:
            raise InputError("--unadjusted is a choice for --interactions. Add that, or drop it.")
        if self.no_intercept and self.intercept_gencov is not None:
            raise InputError("Give --intercept-gencov or --no-intercept, not both.")


@dataclass(frozen=True, kw_only=True)
class CelltypeOptions(SpreadOptions):
    """The options of `celltypes`."""

    ldcts: PathLike | Sequence[PathLike] = option(
        (),
        "ldsc's list of cell types. A line's first score is tested, and the rest are controls.",
        metavar="FILE",
        many=True,
        recorded=False,
    )
    control: str | Sequence[str] = option(
        (), f"Terms that every fit has, and that are not tested: {_TERMS}.", str, "NAMES", many=True
    )
    exact: bool = option(
        False, "Fit each annotation in full: with --original, to ldsc's last digit."
    )


@dataclass(frozen=True, kw_only=True)
class JointOptions(SpreadOptions):
    """The options of `fit`."""

    crowding: bool = option(True, "Whether to fit the store's crowding terms, if it has any.")


@dataclass(frozen=True, kw_only=True)
class PairOptions(JointOptions):
    """The options of `pairs`."""

    submodel: Submodel = option(
        "all",
        "Fit only this group of pair terms, or none for baseline.",
        ("baseline", "proximity", "gene", "functional", "all"),
    )
    estimator: Literal["chi2", "products"] | None = option(
        None,
        "chi2 is the paper's. products also uses products of nearby z-scores, and is more precise. "
        "Default: products wherever it is valid.",
        ("chi2", "products"),
    )
    format: Literal["table", "ldspec"] = option(
        "table",
        "ldspec also writes that program's TRAIT.tau.tsv and TRAIT.omega.tsv.",
        ("table", "ldspec"),
        in_python="They are in `ldspec_tables`.",
    )


@dataclass(frozen=True, kw_only=True)
class InteractionOptions(SpreadOptions):
    """The options of `interactions`."""

    unadjusted: bool = option(False, "Fit the paper's two scores alone, with no guard against MAF.")
    alpha: float | Literal["estimate"] | None = option(
        None,
        "Weight partners by (2p(1-p))^(1+A), or by each trait's estimate. Default: as scored.",
        "number or word",
        "A|estimate",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_number = isinstance(self.alpha, int | float) and math.isfinite(self.alpha)
        if not (is_number or self.alpha in (None, "estimate")):
            raise InputError(f"--alpha must be a number or `estimate`, not {self.alpha!r}.")


@dataclass(frozen=True)
class MungeOptions(ReadingOptions):
    """The arguments of `munge`."""

    sumstats: PathLike | Frame = option(MISSING, "A GWAS file or data frame.", metavar="FILE")
    out: PathLike | None = out_option(
        "The file to write.", metavar="FILE.sumstats.gz", in_python="With None, a temporary one."
    )
    _: KW_ONLY
    panel: PathLike | Frame | None = option(
        None,
        "Keep this reference panel's SNPs, with its IDs, alleles and order.",
        metavar="FILE.bim|STORE",
        in_python="A .pvar or a frame of SNPs will do.",
    )
    drop_ambiguous: bool = option(False, "Leave out A/T, C/G and indels, for ldsc's --rg.")
