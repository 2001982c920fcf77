"""What a fit needs to know of each term, whatever file or rule gave its values."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BASE = "base"
COMMON_MAF = 0.05
LOW_FREQUENCY_MAF = 0.005
MAF_CLASSES = {"common": (COMMON_MAF, 1.0), "lowfreq": (LOW_FREQUENCY_MAF, COMMON_MAF)}
GENE_CLASSES = ("exon", "exonic_gene", "cS2G_promoter", "protein_domain", "gene")
LDSPEC_MAF = {"common": "common", "lowfreq": "lf"}
LDSPEC_SIGN = {1: "p0_p100", -1: "n100_p0"}
_LDSPEC_NAME = re.compile(
    r"pAN:(?P<stem>.*?)(_?proxy_(?P<lower>\d+)_(?P<upper>\d+))?"
    r"(_ld_(?P<ld>[np]\d+_[np]\d+))?(_maf_((?P<maf>[a-z]+)_block|[a-z]+))?"
)


@dataclass(frozen=True)
class SnpTerm:
    """A single-SNP annotation a_c, whose score is `ld:<name>`."""

    name: str
    binary: bool = True
    alias: str | None = None  # its name in the reference programs' files, where that is another
    crowding: bool = False  # fitted, but not reported: see `crowding_rules`


@dataclass(frozen=True)
class PairTerm:
    """A set of SNP pairs G_k, whose score is `dld:<name>`."""

    name: str
    group: str = ""  # "proximity", "gene", "functional", or "" if it is not known
    feature: str | None = None  # the annotation that both SNPs have
    distance: tuple[int, int] | None = None  # lower <= bp apart < upper; None for no limit
    maf_class: str | None = None  # of both SNPs: a key of MAF_CLASSES
    ld_sign: int = 0  # of r; 0 for either
    alias: str | None = None  # LDSPEC's name for it, where that is another
    weighted: bool = False  # whether G_k(i, j) takes other values than 0 and 1
    basis: int | None = None  # its number in the basis of the distance curve
    crowding: bool = False  # fitted, but not reported: see `crowding_rules`

    def __post_init__(self) -> None:
        if self.distance is not None:  # JSON gives a list
            object.__setattr__(self, "distance", tuple(self.distance))

    @property
    def proximity(self) -> bool:
        """Whether it is defined by distance, MAF and LD sign alone: the baseline for xi*."""
        return self.group == "proximity" and not self.weighted

    @classmethod
    def from_ldspec(cls, name: str) -> "PairTerm":
        """The term with all that a name in LDSPEC's style tells of it.

        >>> term = PairTerm.from_ldspec("pAN:DHS_Trynka_proxy_0_1000_ld_n100_p0_maf_lf_block")
        >>> term.group, term.feature, term.distance, term.maf_class, term.ld_sign
        ('functional', 'DHS_Trynka', (0, 1000), 'lowfreq', -1)
        """
        parts = _LDSPEC_NAME.fullmatch(name)
        if parts is None:
            return cls(name)
        distance = (int(parts["lower"]), int(parts["upper"])) if parts["lower"] else None
        group = "functional" if distance else "gene" if parts["stem"] in GENE_CLASSES else ""
        group = "proximity" if name.startswith("pAN:prox") else group  # as LDSPEC decides it
        return cls(
            name,
            group,
            parts["stem"] if group == "functional" else None,
            distance,
            {theirs: ours for ours, theirs in LDSPEC_MAF.items()}.get(parts["maf"]),
            {theirs: ours for ours, theirs in LDSPEC_SIGN.items()}.get(parts["ld"], 0),
        )


def in_maf_class(maf: NDArray[np.float64], name: str) -> NDArray[np.bool_]:
    """Which SNPs are in one of `MAF_CLASSES`."""
    lower, upper = MAF_CLASSES[name]
    return (maf >= lower) & (maf < upper)
