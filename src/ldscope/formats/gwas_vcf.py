"""GWAS-VCF: one trait's results, packed in a sample column, as a plain table."""

import re
from collections.abc import Collection, Iterator
from itertools import islice, takewhile

import polars as pl

from ldscope.errors import some
from ldscope.formats.layout import split
from ldscope.formats.lines import text_lines
from ldscope.formats.text import Column, TextTable

SITE_NAMES = ("CHROM", "POS", "ID", "REF", "ALT")
_RESULT_KEYS = ("ES", "SE", "LP", "EZ", "AF", "SI")
_SIZE_KEYS = ("SS", "NS", "NC", "NE")  # the total, in versions 1.1 and 1.2; cases; effective N
_INFO, _FORMAT = 7, 8
_FIRST_ROWS = 2_000


def is_vcf(table: TextTable) -> bool:
    names = tuple(name.upper() for name in table.names)
    return names[:5] == SITE_NAMES and names[_FORMAT : _FORMAT + 1] == ("FORMAT",)


class GwasVcf:
    """One trait of a GWAS-VCF."""

    def __init__(self, table: TextTable, trait: str | None) -> None:
        self._table, self._sample = table, _sample_column(table, trait)
        self.counts, keys = _survey(table, table.names[self._sample])
        """The cases and controls in the header. A quantitative trait has no cases."""
        sizes = [key for key in _SIZE_KEYS if key in keys]
        self._total = next((key for key in ("SS", "NS") if key in keys), "")
        self.names = (*SITE_NAMES, *_RESULT_KEYS, *sizes)
        """The table's columns: the site's, and the keys that the rows may have."""
        if self._total and "NC" in keys:
            self.names += ("CONTROLS",)

    def batches(self, wanted: Collection[str]) -> Iterator[pl.DataFrame]:
        """The site columns and the `wanted` keys, a row for each ALT allele."""
        keys = [key for key in (*_RESULT_KEYS, *_SIZE_KEYS) if key in wanted]
        if "CONTROLS" in wanted:
            keys = list(dict.fromkeys([*keys, self._total, "NC"]))
        columns = {name: Column(index) for index, name in enumerate(SITE_NAMES)}
        columns |= {"FORMAT": Column(_FORMAT, required=True), "values": Column(self._sample)}
        for batch in self._table.batches(columns | {"INFO": Column(_INFO)}):
            if (unnamed := batch["ID"].eq_missing(".")).any():
                rsids = batch["INFO"].str.extract(r"(?:^|;)RSID=([^;]+)")
                batch = batch.with_columns(ID=rsids.zip_with(unnamed, batch["ID"]))
            rows = _by_allele(_unpacked(batch, keys), keys)
            if "CONTROLS" in wanted:
                total, cases = (rows[k].cast(pl.Float64, strict=False) for k in (self._total, "NC"))
                rows = rows.with_columns(CONTROLS=total - cases)
            yield rows


def _sample_column(table: TextTable, trait: str | None) -> int:
    traits = table.names[_FORMAT + 1 :]
    row = table.layout.first_row
    if not traits or (len(row) > _FORMAT and row[_FORMAT].startswith("GT")):
        raise table.error("is a VCF without GWAS results (ES and SE). Check that it is the GWAS.")
    if trait in traits or (not trait and len(traits) == 1):
        return _FORMAT + 1 + (traits.index(trait) if trait else 0)
    raise table.error(f"holds the traits {some(traits)}. Choose one with --column TRAIT=NAME.")


def _survey(table: TextTable, trait: str) -> tuple[tuple[float, float] | None, set[str]]:
    """The trait's counts in the header, and the keys in the first rows. Headers declare more."""
    lines, totals = text_lines(table.path), dict[str, float]()
    for line in takewhile(lambda line: not line.upper().startswith("#CHROM"), lines):
        if re.match(rf'##(SAMPLE|trait)=<ID="?{re.escape(trait)}"?[,>]', line):
            found = re.findall(r'Total(Cases|Controls|Samples)="?(\d+\.?\d*(?:e\+?\d+)?)', line)
            totals |= {name: float(count) for name, count in found}
    cases = totals.get("Cases", 0)
    controls = totals.get("Controls", totals.get("Samples", 0) - cases)
    rows = (split(line, table.layout.separator) for line in islice(lines, _FIRST_ROWS))
    keys = {key for row in rows for key in "".join(row[_FORMAT : _FORMAT + 1]).split(":")}
    return (cases, controls) if controls > 0 else None, keys


def _unpacked(batch: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Rows may differ in FORMAT, so each key's place is looked up by row."""
    orders = {text: text.split(":") for text in batch["FORMAT"].unique()}
    values = batch["values"].str.split(":")
    cells = {}
    for key in keys:
        places = {text: order.index(key) for text, order in orders.items() if key in order}
        if places:
            place = batch["FORMAT"].replace_strict(places, default=None, return_dtype=pl.Int64)
            cells[key] = values.list.get(place, null_on_oob=True)
        else:
            cells[key] = pl.repeat(None, batch.height, dtype=pl.String, eager=True)
    return batch.select(SITE_NAMES).with_columns(**cells)


def _by_allele(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    several = rows["ALT"].str.contains(",", literal=True).fill_null(False)
    if not several.any():
        return rows
    count = pl.col("ALT").str.count_matches(",", literal=True) + 1
    each = rows.filter(several).with_columns(allele=pl.int_ranges(count)).explode("allele")
    own = {
        name: pl.col(name).str.split(",").list.get("allele", null_on_oob=True)
        for name in ("ALT", *keys)
    }
    sizes = [key for key in keys if key in _SIZE_KEYS]  # of which one may serve all alleles
    own |= {key: own[key].fill_null(pl.col(key)) for key in sizes}
    return pl.concat([rows.filter(~several), each.with_columns(**own).drop("allele")])
