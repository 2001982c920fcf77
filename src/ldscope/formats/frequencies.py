"""Allele frequencies: PLINK's .frq and .afreq, or a table like them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.cells import convert
from ldscope.formats.files import PathLike
from ldscope.formats.spellings import SNP_NAMES, every_name
from ldscope.formats.text import Column, TextTable, open_table

_NAMES = {
    "SNP": ("SNP", "ID", *SNP_NAMES),
    "FREQ": ("ALT_FREQS", "ALT1_FREQ", "MAF", "FRQ", "FREQ"),  # in a .frq, MAF is A1's frequency
    "A1": ("ALT", "ALT1", "A1"),
    "A2": ("REF", "A2"),
}


def read_frequencies(path: PathLike) -> pl.DataFrame:
    """`SNP FREQ`, and `A1 A2` where the file has them.

    FREQ is of A1, and null where it is missing or the site has several ALT alleles.
    """
    table = open_table(path, every_name(_NAMES), ids=_NAMES["SNP"])
    columns = {"SNP": Column(table.require(*_NAMES["SNP"]), required=True)}
    columns |= {a: Column(i) for a in ("A1", "A2") if (i := table.find(*_NAMES[a])) is not None}
    lists = table.find("ALT_FREQS") is not None
    columns["FREQ"] = Column(table.require(*_NAMES["FREQ"]), pl.String if lists else pl.Float64)
    frequencies = table.read(columns)
    if lists:
        frequencies = frequencies.with_columns(_single_frequencies(table, frequencies))
    if len(odd := frequencies.filter(~pl.col("FREQ").is_between(0, 1))):
        raise table.error(f"has a frequency outside 0 to 1 for {odd['SNP'][0]}. Correct it.")
    return frequencies


def _single_frequencies(table: TextTable, rows: pl.DataFrame) -> pl.Series:
    """ALT_FREQS as numbers. A comma parts the alleles' values, or with one ALT is a decimal one."""
    several = rows["A1" if "A1" in rows else "FREQ"].str.contains(",", literal=True)
    text = rows["FREQ"].set(several.fill_null(False), None)
    numbers, bad = convert(text, pl.Float64, table.layout.decimal_mark)
    if bad is not None:
        raise table.error(f"has {text[bad]!r} for a frequency, which is not a number. Correct it.")
    return numbers


def minor_frequencies(path: PathLike) -> pl.DataFrame:
    """`SNP MAF`."""
    return read_frequencies(path).select("SNP", MAF=pl.min_horizontal("FREQ", 1 - pl.col("FREQ")))


def allele_frequencies(path: PathLike, snps: pl.DataFrame) -> NDArray[np.float64]:
    """The frequency of each SNP's A1, matched by ID and both alleles; NaN where there is none."""
    listed = read_frequencies(path)
    if not {"A1", "A2"} <= set(listed.columns):
        raise InputError(f"{path} does not name both alleles. Give a PLINK .frq or .afreq file.")
    alleles = pl.col("A1", "A2").cast(pl.String).str.to_uppercase()
    listed, snps = listed.with_columns(alleles), snps.with_columns(alleles)
    turned = listed.select("SNP", FREQ=1 - pl.col("FREQ"), A1="A2", A2="A1")
    key = ["SNP", "A1", "A2"]
    either = pl.concat([listed.select(turned.columns), turned]).unique(key, keep="first")
    found = snps.select(key).join(either, on=key, how="left", maintain_order="left")["FREQ"]
    if len(snps) and found.null_count() == len(snps):
        raise InputError(
            f"{path} and the panel have no SNPs in common: it has {some(listed['SNP'].head(2))} "
            f"and the panel {some(snps['SNP'].head(2))}. Give frequencies for the panel's IDs."
        )
    return found.to_numpy()
