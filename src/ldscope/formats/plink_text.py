"""PLINK's tables of variants (.bim, .pvar) and of samples (.fam, .psam, .sample)."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ldscope.formats.ancestral import ancestral_allele
from ldscope.formats.chromosomes import chromosome_names
from ldscope.formats.files import PathLike
from ldscope.formats.lines import line_chunks
from ldscope.formats.text import Column, TextTable, open_table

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
FAMILY_NAMES = ("FID", "ID_1", "FAMILY_ID")
PERSON_NAMES = ("IID", "ID_2", "INDIVIDUAL_ID", "SAMPLE_ID", "SAMPLE", "EID", "ID", "ID_1")


def variant_batches(path: PathLike) -> Iterator[pl.DataFrame]:
    """`CHR SNP CM BP A1 A2` of a .pvar or a .bim, which is a .pvar without a header.

    A1 is ALT, or column 5 of a .bim. `AA` follows where the file declares that INFO field.
    """
    known = [name for names in _HEADER_NAMES.values() for name in names]
    table = open_table(path, known, headerless=True)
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
        if "CM" not in variants or variants["CM"].null_count() == variants.height:
            variants = variants.with_columns(CM=pl.lit(0.0))
        elif variants["CM"].has_nulls():
            snp = variants["SNP"].filter(variants["CM"].is_null())[0]
            raise table.error(f"has no genetic position (CM) for {snp}. Give every variant one.")
        variants = variants.with_columns(CHR=chromosome_names(variants["CHR"]))
        yield variants.select(*_HEADER_NAMES, *ancestral)


def declares_ancestral(path: Path) -> bool:
    """Whether a .pvar's header declares the INFO field AA."""
    for chunk in line_chunks(path, 32 << 10):
        for line in chunk.splitlines():
            if line.startswith(b"##INFO=<ID=AA,"):
                return True
            if line and not line.startswith(b"##"):
                return False
    return False


def read_variants(path: PathLike) -> pl.DataFrame:
    return pl.concat(variant_batches(path))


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


def read_samples(path: PathLike) -> pl.DataFrame:
    """`FID IID` of a .fam, .psam or .sample. As in PLINK 2, FID is "0" where the file has none."""
    table = open_table(path, (*FAMILY_NAMES, *PERSON_NAMES), headerless=True)
    if table.layout.header is not None:
        family, person = table.find(*FAMILY_NAMES), table.require(*PERSON_NAMES)
        family = None if family == person else family
    else:
        family, person = (0, 1) if len(table.names) > 1 else (None, 0)
    columns = {"IID": Column(person, required=True)}
    if family is not None:
        columns["FID"] = Column(family)
    samples = table.read(columns)
    if table.find("ID_1", "ID") == 0 and samples["IID"].head(1).to_list() == ["0"]:
        samples = samples.slice(1)  # a .sample's row of column types
    if samples.is_empty():
        raise table.error("lists no samples. Check the file.")
    families = pl.lit("0") if family is None else pl.col("FID").fill_null("0")
    return samples.select(families.alias("FID"), "IID")
