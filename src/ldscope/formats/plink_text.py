"""PLINK's tables of variants (.bim, .pvar) and of allele frequencies (.frq, .afreq or the like)."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.ancestral import ancestral_allele
from ldscope.formats.files import PathLike
from ldscope.formats.layout import Layout, is_value
from ldscope.formats.lines import text_lines
from ldscope.formats.spellings import SNP_NAMES, chromosome_names, every_name
from ldscope.formats.text import Column, TextTable, convert, open_table

_HEADER_NAMES = {
    "CHR": ("CHROM", "CHR"),
    "SNP": ("ID", "SNP"),
    "CM": ("CM",),
    "BP": ("POS", "BP"),
    "A1": ("ALT", "ALT1", "A1"),
    "A2": ("REF", "A2"),
}
_ORDER_BY_WIDTH = {6: ("CHR", "SNP", "CM", "BP", "A1", "A2"), 5: ("CHR", "SNP", "BP", "A1", "A2")}
_TYPES = {"CM": pl.Float64, "BP": pl.Int64}
_FREQUENCY_NAMES = {
    "SNP": ("SNP", "ID", *SNP_NAMES),
    "FREQ": ("ALT_FREQS", "ALT1_FREQ", "MAF", "FRQ", "FREQ"),  # in a .frq, MAF is A1's frequency
    "A1": ("ALT", "ALT1", "A1"),
    "A2": ("REF", "A2"),
}


def variant_batches(path: PathLike) -> Iterator[pl.DataFrame]:
    """`CHR SNP CM BP A1 A2` of a .pvar or a .bim, which is a .pvar without a header.

    A1 is ALT, or column 5 of a .bim. `AA` follows where the file declares that INFO field.
    """
    known = every_name(_HEADER_NAMES)
    table = open_table(path, known, headerless=True, ids=("SNP", "ID"), marked_rows=True)
    table = table.past_labels(_is_bim)
    if not table.layout.first_row:
        raise table.error("lists no variants. Check the file.")
    columns = {
        name: Column(index, _TYPES.get(name, pl.String), required=name != "CM")
        for name, index in _variant_columns(table).items()
    }
    ancestral = []
    if declares_ancestral(table.path):
        info = pl.lit(None, pl.String)
        if (index := table.find("INFO")) is not None:
            columns["INFO"], info = Column(index), pl.col("INFO")
        value = info.str.extract(r"(?:^|;)AA=([^;]*)")
        ancestral = [ancestral_allele(value, ref=pl.col("A2"), alt=pl.col("A1")).alias("AA")]
    for variants in table.batches(columns):
        if len(marked := variants.filter(pl.col("CHR").str.starts_with("#"))):
            raise table.error(
                f"has a # before the row of {marked['SNP'][0]}. Genotypes go by row, so none can "
                "be made a comment. Remove the #, and choose variants with --extract."
            )
        if "CM" not in variants or variants["CM"].null_count() == variants.height:
            variants = variants.with_columns(CM=pl.lit(0.0))
        elif variants["CM"].has_nulls():
            snp = variants["SNP"].filter(variants["CM"].is_null())[0]
            raise table.error(f"has no genetic position (CM) for {snp}. Give every variant one.")
        variants = variants.with_columns(CHR=chromosome_names(variants["CHR"]))
        yield variants.select(*_HEADER_NAMES, *ancestral)


def declares_ancestral(path: Path) -> bool:
    """Whether a .pvar's header declares the INFO field AA."""
    header = takewhile(lambda line: not line or line.startswith("##"), text_lines(path))
    return any(line.startswith("##INFO=<ID=AA,") for line in header)


def read_variants(path: PathLike) -> pl.DataFrame:
    """All of `variant_batches` as one table."""
    return pl.concat(variant_batches(path))


def _is_bim(rest: Layout) -> bool:
    """Five cells are a .bim without cM, unless the first is an ID and the second its cM."""
    return len(rest.names) == 6 or (len(rest.names) == 5 and not any(map(is_value, rest.column(1))))


def _variant_columns(table: TextTable) -> dict[str, int]:
    if table.layout.header is not None:
        return {
            name: table.require(*names)
            for name, names in _HEADER_NAMES.items()
            if name != "CM" or table.find(*names) is not None
        }
    if len(table.names) not in _ORDER_BY_WIDTH:
        raise table.error(
            f"has {len(table.names)} columns and no header. A table of variants has six: "
            "chromosome, ID, cM, position and two alleles. Check that it is the right file."
        )
    return {name: index for index, name in enumerate(_ORDER_BY_WIDTH[len(table.names)])}


def read_frequencies(path: PathLike) -> pl.DataFrame:
    """`SNP FREQ`, and `A1 A2` where the file has them.

    FREQ is of A1, and null where it is missing or the site has several ALT alleles.
    """
    table = open_table(path, every_name(_FREQUENCY_NAMES), ids=_FREQUENCY_NAMES["SNP"])
    columns = {"SNP": Column(table.require(*_FREQUENCY_NAMES["SNP"]), required=True)}
    columns |= {
        a: Column(i) for a in ("A1", "A2") if (i := table.find(*_FREQUENCY_NAMES[a])) is not None
    }
    lists = table.find("ALT_FREQS") is not None
    columns["FREQ"] = Column(
        table.require(*_FREQUENCY_NAMES["FREQ"]), pl.String if lists else pl.Float64
    )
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
