"""The options of `munge`."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, MISSING, dataclass
from functools import partial
from typing import TYPE_CHECKING

from ldscope.options import option
from ldscope.options.score import out_option

if TYPE_CHECKING:
    from ldscope.formats.files import PathLike
    from ldscope.formats.frames import Frame

_gwas = partial(option, section="Reading the GWAS")


@dataclass(frozen=True)
class MungeOptions:
    """The arguments of `munge`."""

    sumstats: "PathLike | Frame" = option(MISSING, "A GWAS file or data frame.", metavar="FILE")
    out: "PathLike | None" = out_option(
        "The file to write.", metavar="FILE.sumstats.gz", in_python="With None, a temporary one."
    )
    _: KW_ONLY
    panel: "PathLike | Frame | None" = option(
        None,
        "Keep this reference panel's SNPs, with its IDs, alleles and order.",
        metavar="FILE.bim|STORE",
        in_python="A .pvar or a frame of SNPs will do.",
    )
    drop_ambiguous: bool = option(False, "Leave out A/T, C/G and indels, for ldsc's --rg.")
    n: float | None = _gwas(None, "One sample size for every SNP.", float, "N")
    columns: Mapping[str, str] | None = _gwas(
        None,
        "The GWAS column to use for a field, such as A1=tested (the effect allele), A2, SNP, CHR, "
        "BP, Z, BETA, OR, SE, P, LOG10P, N, FREQ or INFO. FIELD= ignores the field. Repeatable.",
        "columns",
        "FIELD=NAME",
        flag="--column",
        many=True,
    )
    info_min: float = _gwas(0.6, "Least imputation quality.", float, "X")
    maf_min: float = _gwas(0.001, "Least MAF in the GWAS.", float, "X")
    n_min: float = _gwas(0, "Least sample size.", float, "N")
