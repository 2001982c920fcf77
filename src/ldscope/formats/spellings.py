"""How tables spell chromosomes, and the names of the columns that identify a SNP."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` reaches this module, and must not load Polars
    import polars as pl

_SAME_CHROMOSOME = {"23": "X", "X": "23", "24": "Y", "Y": "24", "M": "MT", "MT": "M"}
_DECORATION = re.compile(r"^(chr(?!om)(?=.))?(0+(?=\d+(\.0)?$)|0(?=\d[a-z]$))?", re.IGNORECASE)
# Best first. A GWAS has many more names, by producer, in `sumstats/dialects.py`.
SNP_NAMES = ("SNP", "RSID", "RS_ID", "SNPID", "SNP_ID", "MARKERNAME", "ID")
CHR_NAMES = ("CHR", "CHROM", "CHROMOSOME")
BP_NAMES = ("BP", "POS", "POSITION", "BASE_PAIR_LOCATION")
ALLELE_NAMES = {"A1": ("A1", "ALT", "ALLELE1"), "A2": ("A2", "REF", "ALLELE2")}
NO_ID = "."  # in a SNP column, it names no SNP in particular


def chromosome_name(name: str) -> str:
    """The name without a leading "chr", and without the zeros that pad a chromosome's number.

    >>> [chromosome_name(name) for name in ("chr1", "02", "Chrx", "0", "2L", "000001F")]
    ['1', '2', 'X', '0', '2L', '000001F']
    """
    name = _DECORATION.sub("", name)
    if name.removesuffix(".0").isdigit():  # the column was saved as floats
        return name.removesuffix(".0")
    return name.upper() if name in ("x", "y", "xy", "m", "mt") else name


def chromosome_names(names: "pl.Series") -> "pl.Series":
    """`chromosome_name` of each value."""
    distinct = names.rle().struct.field("value").drop_nulls().unique()
    changes = {old: new for old in distinct if (new := chromosome_name(old)) != old}
    return names.replace(changes) if changes else names


def find_chromosome(
    chromosome: str, names: Collection[str], own: Collection[str] = ()
) -> str | None:
    """The one of `names` that is this chromosome, which may be X in one place and 23 in another.

    `own` are the names that stand beside `chromosome`. PLINK's 23 and 24 are X and Y only in a
    species with 22 autosomes.
    """
    if chromosome in names:
        return chromosome
    other = _SAME_CHROMOSOME.get(chromosome)
    if other is None or other not in names or other in own:
        return None
    many_autosomes = any("27" in s or ("X" in s and ("23" in s or "24" in s)) for s in (names, own))
    return None if many_autosomes and other not in ("M", "MT") else other


def chromosome_aliases(names: Collection[str]) -> dict[str, str]:
    """Each other name for one of `names`, by `find_chromosome`.

    >>> chromosome_aliases({"1", "X", "MT"})
    {'23': 'X', 'M': 'MT'}
    """
    others = (other for other in _SAME_CHROMOSOME if other not in names)
    return {other: name for other in others if (name := find_chromosome(other, names))}


def every_name(spellings: Mapping[str, Iterable[str]]) -> list[str]:
    """All the spellings of all the columns."""
    return [name for names in spellings.values() for name in names]
