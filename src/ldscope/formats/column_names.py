"""What tables call the columns that identify a SNP, best first.

A GWAS has many more names, by producer, in `sumstats/dialects.py`.
"""

from collections.abc import Iterable, Mapping

SNP_NAMES = ("SNP", "RSID", "RS_ID", "SNPID", "SNP_ID", "MARKERNAME", "ID")
CHR_NAMES = ("CHR", "CHROM", "CHROMOSOME")
BP_NAMES = ("BP", "POS", "POSITION", "BASE_PAIR_LOCATION")
ALLELE_NAMES = {"A1": ("A1", "ALT", "ALLELE1"), "A2": ("A2", "REF", "ALLELE2")}
NO_ID = "."  # in a SNP column, it names no SNP in particular


def every_name(spellings: Mapping[str, Iterable[str]]) -> list[str]:
    return [name for names in spellings.values() for name in names]
