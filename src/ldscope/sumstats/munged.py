"""Write a GWAS as `SNP A1 A2 Z N`, the layout of LDSC, a batch at a time."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xopen import xopen

from ldscope.arrays import Mask
from ldscope.errors import InputError
from ldscope.formats.spellings import chromosome_names
from ldscope.formats.text import Column, open_table
from ldscope.notices import Notice, notice
from ldscope.sumstats.alleles import AlleleFit, is_on_other_strand, is_strand_ambiguous
from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.match import CONTRADICTING, REPEATED, Links, Search
from ldscope.sumstats.reader import SCHEMA, Reader, describe_losses
from ldscope.sumstats.signs import doubt_from_panel, strands_by_frequency
from ldscope.thresholds import MOST_FLIPPED

_COLUMNS = ("SNP", "A1", "A2", "Z", "N")
MUNGED_HEADER = rb"SNP(\tA1\tA2)?\tZ\tN(\tFRQ)?\n"  # a pattern for how a munged file begins
UNAMBIGUOUS = ["AC", "AG", "CA", "CT", "GA", "GT", "TC", "TG"]
_WRITE_ROWS = 200_000


@dataclass
class Written:
    """What went into a file."""

    n_snps: int = 0
    chi2_sum: float = 0
    losses: Counter[str] = field(default_factory=Counter)
    notices: list[Notice] = field(default_factory=list)

    @property
    def mean_chi2(self) -> float:
        return self.chi2_sum / self.n_snps


def write_munged(
    reader: Reader, path: Path, panel: pl.DataFrame | None, *, drop_ambiguous: bool
) -> Written:
    """Write to `path`, compressed as its suffix says. `losses` add to the reader's."""
    written = Written()
    batches = _aligned(reader, panel, written) if panel is not None else _as_given(reader)
    if drop_ambiguous:
        batches = (_unambiguous(batch, written) for batch in batches)
    keys: list[NDArray[np.uint64]] = []
    _write(batches if panel is not None else _noting_keys(batches, keys), path, reader, written)
    if len(repeated := _repeated(keys)):
        first = path.rename(path.with_name(f"{path.name}.first"))
        try:
            _write(_without_repeats(first, repeated, written), path, reader, written)
        finally:
            first.unlink()
    if not written.n_snps:
        losses = describe_losses(reader.losses + written.losses)
        raise InputError(f"{reader.label} has no rows left to write ({losses}). Check the file.")
    return written


def _write(batches: Iterable[pl.DataFrame], path: Path, reader: Reader, written: Written) -> None:
    written.n_snps, written.chi2_sum = 0, 0
    with xopen(path, "wb", compresslevel=1, threads=0) as file:
        for number, batch in enumerate(batches):
            z, n = batch["Z"].to_numpy(), batch["N"].to_numpy()
            written.n_snps += len(z)
            written.chi2_sum += float(np.square(z).sum())
            whole = (n == np.floor(n)).all() and (n < 2**53).all()
            rows = batch.with_columns(
                Z=pl.Series(z.round(4)), N=pl.Series(n.astype(np.int64) if whole else n.round(3))
            )
            text = io.BytesIO()
            (rows if reader.signed else rows.select("SNP", "Z", "N")).write_csv(
                text, separator="\t", include_header=not number, null_value="NA"
            )
            file.write(text.getbuffer())


def _as_given(reader: Reader) -> Iterator[pl.DataFrame]:
    for batch in reader:
        yield _named(batch) if reader.signed else _named(batch).drop("A1", "A2")


def _aligned(reader: Reader, snps: pl.DataFrame, written: Written) -> Iterator[pl.DataFrame]:
    """The panel's SNPs that the GWAS has, in its order and with its IDs and alleles."""
    panel, linked = Lookup(snps), []
    search = Search(panel)
    for batch in reader:
        numbered = batch.with_row_index(offset=search.n_rows)
        linked.append(numbered[np.flatnonzero(np.bincount(search.add(batch)[0]))])
    table, links = pl.concat(linked, rechunk=True), search.finish(reader.label)
    links.rows = np.searchsorted(table["index"].to_numpy(), links.rows)
    has_strand = _settle_strands(table, reader, panel, links) if reader.signed else None
    links.settle(reader.label, search.first_ids, panel, has_strand)
    written.losses += Counter(links.losses)
    written.notices += links.notices

    order = np.argsort(links.snps)
    for start in range(0, len(order), _WRITE_ROWS):
        chosen = order[start : start + _WRITE_ROWS]
        gwas, known = table[links.rows[chosen]], panel.snps[links.snps[chosen]]
        oriented = (gwas["A1"].is_not_null() & known["A1"].is_not_null()).fill_null(False)
        rows = _named(
            gwas.with_columns(
                *(known[name].zip_with(oriented, gwas[name]) for name in ("A1", "A2")),
                SNP=known["SNP"].replace(".", None).fill_null(gwas["SNP"]),
                Z=pl.Series(links.z[chosen]),
            ),
        )
        if table["FREQ"].null_count() < table.height:
            freq = gwas["FREQ"].to_numpy()
            freq = np.where(links.turned[chosen], 1 - freq, freq).round(6)
            rows = rows.with_columns(FRQ=pl.Series(freq, nan_to_null=True))
        yield rows


def _settle_strands(table: pl.DataFrame, reader: Reader, panel: Lookup, links: Links) -> Mask:
    """Which links have a known strand: all, if hardly any other SNP is on the opposite one.

    Otherwise frequency decides, and those that it puts on the opposite strand are turned.
    """
    alleles = panel.alleles(table, links.rows, links.snps)
    ambiguous = is_strand_ambiguous(alleles)
    plain = ~ambiguous & (links.fits <= AlleleFit.A2)
    if n_flipped := np.count_nonzero(is_on_other_strand(alleles) & plain):
        links.notices.append(notice("other_strand", count=n_flipped))
    listed = table["FREQ"].to_numpy()[links.rows]
    theirs = panel.column("FREQ").to_numpy()[links.snps]
    if doubt := doubt_from_panel(links.turned, listed, theirs, plain, reader.one_signed):
        raise doubt.error(reader.label)
    ours = np.where(links.turned, 1 - listed, listed)
    clear, opposite = strands_by_frequency(ours, theirs, plain, links.notices)
    if n_flipped <= MOST_FLIPPED * np.count_nonzero(plain):
        return np.ones(len(ambiguous), bool)
    settled = ambiguous & clear
    links.turned ^= settled & opposite
    if settled.any():
        links.notices.append(notice("strand_by_frequency", count=settled.sum()))
    return ~ambiguous | settled


def _named(batch: pl.DataFrame) -> pl.DataFrame:
    """`_COLUMNS`, with alleles in capitals and one word for each ID: CHR:BP:A2:A1 if none."""
    a1, a2 = _capitals(batch["A1"]), _capitals(batch["A2"])
    ids = batch["SNP"]
    if ids.str.contains(" ", literal=True).any():
        ids = ids.str.replace_all(" ", "_", literal=True).str.replace_all(",_", ",", literal=True)
    if ids.has_nulls():
        unnamed = ids.is_null().arg_true()
        parts = batch.select("CHR", "BP").with_columns(A2=a2, A1=a1)[unnamed]
        parts = parts.with_columns(CHR=chromosome_names(parts["CHR"]))
        made = parts.select(pl.concat_str(pl.all(), separator=":", ignore_nulls=True))
        ids = ids.clone().scatter(unnamed, made.to_series())
    return pl.DataFrame([ids, a1, a2, batch["Z"], batch["N"]])


def _capitals(alleles: pl.Series) -> pl.Series:
    """Small letters sort after capitals, so the maximum tells cheaply if there are any."""
    return alleles.str.to_uppercase() if str(alleles.max() or "") >= "a" else alleles


def _unambiguous(batch: pl.DataFrame, written: Written) -> pl.DataFrame:
    if "A1" not in batch:
        return batch
    kept = batch.filter((pl.col("A1") + pl.col("A2")).is_in(UNAMBIGUOUS))
    written.losses += Counter({"A/T, C/G or not two single bases": batch.height - kept.height})
    return kept


def _variant_keys(batch: pl.DataFrame) -> NDArray[np.uint64]:
    """A hash of the ID and the alleles, in either order."""
    keys = batch["SNP"].hash(1).to_numpy()
    if "A1" in batch:
        keys = keys + batch["A1"].fill_null("NA").hash().to_numpy()
        keys += batch["A2"].fill_null("NA").hash().to_numpy()
    return keys


def _noting_keys(
    batches: Iterable[pl.DataFrame], keys: list[NDArray[np.uint64]]
) -> Iterator[pl.DataFrame]:
    for batch in batches:
        keys.append(_variant_keys(batch))
        yield batch


def _repeated(keys: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """The keys that come more than once. Empties `keys` as it goes, to hold each only once."""
    joined = np.empty(sum(map(len, keys)), np.uint64)
    end = 0
    while keys:
        part = keys.pop()
        joined[end : (end := end + len(part))] = part
    joined.sort()
    return np.unique(joined[1:][joined[1:] == joined[:-1]])


def _without_repeats(
    path: Path, repeated: NDArray[np.uint64], written: Written
) -> Iterator[pl.DataFrame]:
    """A written file again. Rows of a repeated variant come last: one if they agree, else none."""
    table = open_table(path, _COLUMNS)
    columns = {name: Column(index, SCHEMA[name]) for index, name in enumerate(table.names)}
    held = []
    for batch in table.batches(columns):
        keys = _variant_keys(batch)
        at = np.searchsorted(repeated, keys).clip(max=len(repeated) - 1)
        is_repeat = pl.Series(repeated[at] == keys)
        held.append(batch.with_columns(key=pl.Series(keys)).filter(is_repeat))
        yield batch.filter(~is_repeat)
    rows, z = pl.concat(held), pl.col("Z")
    if "A1" in rows:
        z = pl.when(pl.col("A1") > pl.col("A2")).then(-z).otherwise(z)
    agree = (z.min() == z.max()) & (pl.min("N") == pl.max("N"))
    agreeing = rows.filter(agree.over("key"))
    kept = agreeing.unique("key", keep="first", maintain_order=True).drop("key")
    written.losses += Counter(
        {
            CONTRADICTING: rows.height - agreeing.height,
            REPEATED: agreeing.height - kept.height,
        }
    )
    yield kept
