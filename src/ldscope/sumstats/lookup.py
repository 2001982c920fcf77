"""Which panel SNPs a GWAS row may be: by ID, or else by position, on one genome build."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import thresholds as limits
from ldscope.arrays import Indices
from ldscope.errors import InputError
from ldscope.formats.spellings import chromosome_aliases, chromosome_names
from ldscope.sumstats.alleles import AlleleFit, as_bases, fit_alleles, may_be_own_complement
from ldscope.sumstats.keys import KeyIndex

_RSID = r"(?i)(?:\b|_)rs\d+"
_PLACE_IN_ID = r"^(?<CHR>[0-9A-Za-z.]+)[:_-](?<BP>\d+)(?:$|[:_-])"
_TYPES = {"SNP": pl.String, "A1": pl.String, "A2": pl.String, "CHR": pl.String, "BP": pl.Int64}
_SAMPLE = 2_000
_HALF = np.uint64(32)

Pieces = Callable[[Sequence[str]], Iterable[pl.DataFrame]]
"""Reads the named columns of a panel, a stretch of SNPs at a time."""


class Lookup:
    """A panel's SNPs, indexed: `SNP`, and whichever of `CHR BP A1 A2 FREQ` are known.

    Of a panel in pieces it keeps hashes and codes, and reads other columns when they are needed.
    """

    def __init__(self, snps: pl.DataFrame | Pieces, check_alleles: bool = True) -> None:
        """Without `check_alleles`, no row's alleles are compared with anything."""
        self._is_held = isinstance(snps, pl.DataFrame)
        self._read: Pieces = (lambda _: [snps]) if isinstance(snps, pl.DataFrame) else snps
        self._columns: dict[str, pl.Series] = {}
        self.ids = KeyIndex(piece["SNP"] for piece in self._pieces("SNP"))
        self.height = len(self.ids.hashes)
        self.has_places = any(piece["BP"].count() for piece in self._pieces("BP"))
        self.has_alleles = check_alleles and any(map(_has_alleles, self._pieces("A1", "A2")))
        self.lacks_alleles = check_alleles and not self.has_alleles

    @cached_property
    def snps(self) -> pl.DataFrame:
        """The whole panel, with its text."""
        return pl.concat(self._pieces(*_TYPES, "FREQ"))

    def first_ids(self, count: int) -> pl.Series:
        return next(self._pieces("SNP"))["SNP"].head(count)

    def column(self, name: str) -> pl.Series:
        """`BP`, `FREQ` or an allele, which may be held as categories."""
        if name not in self._columns:
            is_allele = name in ("A1", "A2")  # both show how they are coded
            parts = (
                p[name] for p in (self._pieces("A1", "A2") if is_allele else self._pieces(name))
            )
            if is_allele and not self._is_held:
                parts = (part.cast(pl.Categorical) for part in parts)
            self._columns[name] = pl.concat(parts, rechunk=not self._is_held)
        return self._columns[name]

    def _pieces(self, *names: str) -> Iterator[pl.DataFrame]:
        for piece in self._read(names):
            types: dict[str, Any] = _TYPES | {"FREQ": pl.Float64}
            schema = piece.schema
            if isinstance(schema.get("CHR"), pl.Enum):  # text only once positions are needed
                types["CHR"] = schema["CHR"]
            if list(schema.items()) == [(name, types[name]) for name in names]:
                yield as_bases(piece)
                continue
            blanks = (pl.lit(None).alias(name) for name in names if name not in piece)
            yield as_bases(
                piece.with_columns(blanks).select(pl.col(n).cast(types[n]) for n in names)
            )

    def extent(self, table: pl.DataFrame) -> pl.DataFrame:
        """`CHR first last count` of the rows that have a position."""
        bp = pl.col("BP")
        by_chromosome = self.places(table).drop_nulls().group_by("CHR")
        return by_chromosome.agg(first=bp.min(), last=bp.max(), count=pl.len())

    def places(self, table: pl.DataFrame) -> pl.DataFrame:
        """`CHR BP`, from the columns or else from an ID such as 1:123:A:G, in the panel's names."""
        places = table.select("CHR", "BP")
        if places["BP"].has_nulls() or places["CHR"].has_nulls():
            parts = table["SNP"].str.extract_groups(_PLACE_IN_ID).struct.unnest()
            places = places.with_columns(
                pl.col("CHR").fill_null(parts["CHR"]),
                pl.col("BP").fill_null(parts["BP"].cast(pl.Int64, strict=False)),
            )
        names = chromosome_names(places["CHR"])
        return places.with_columns(CHR=names.replace(self._aliases) if self._aliases else names)

    def alleles(self, table: pl.DataFrame, rows: Indices, snps: Indices) -> pl.DataFrame:
        """`effect other A1 A2` for each pair."""
        gwas = table.select(effect="A1", other="A2")[rows]
        return gwas.hstack([self.column(n).gather(snps).cast(pl.String) for n in ("A1", "A2")])

    def fits(self, table: pl.DataFrame, rows: Indices, snps: Indices) -> NDArray[np.int8]:
        """Most pairs have the same two alleles, which their codes show without moving text."""
        if not (len(rows) and self.has_alleles and _has_alleles(table)):
            return np.full(len(rows), AlleleFit.UNKNOWN, np.int8)
        ours, theirs = _codes(table).take(rows), self._codes.take(snps)
        swapped = ours == (theirs << _HALF | theirs >> _HALF)
        fits = swapped.astype(np.int8)
        rest = np.flatnonzero((ours == theirs) == swapped)
        if len(rest):
            fits[rest] = fit_alleles(self.alleles(table, rows[rest], snps[rest]))
        return fits

    @cached_property
    def strand_ambiguous(self) -> NDArray[np.bool_]:
        """Which SNPs are A/T or C/G, or lack an allele."""
        return np.concatenate([may_be_own_complement(p) for p in self._pieces("A1", "A2")])

    @cached_property
    def _codes(self) -> NDArray[np.uint64]:
        return np.concatenate([_codes(piece) for piece in self._pieces("A1", "A2")])

    def _own_places(self) -> Iterator[pl.DataFrame]:
        for piece in self._pieces("CHR", "BP"):
            yield piece.with_columns(CHR=chromosome_names(piece["CHR"].cast(pl.String)))

    @cached_property
    def _places(self) -> KeyIndex:
        return KeyIndex(map(_keys, self._own_places()))

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """The panel's name for X, Y and MT, by the names that a GWAS may have for them."""
        runs = (piece["CHR"].rle().struct.field("value") for piece in self._own_places())
        names = set(pl.concat(runs).unique())
        # These may be a sheep's autosomes, and one batch of a GWAS does not show its species.
        return {} if {"23", "24", "25", "26"} <= names else chromosome_aliases(names)

    def by_id(self, ids: pl.Series) -> tuple[Indices, Indices]:
        """By the ID as written, or else by any rsID in it, as in `rs1,rs2` or `rs1:A:G`."""
        rows, snps = self.ids.find(ids)
        rest = other_rows(rows, len(ids))
        rest = rest[~ids.gather(rest).str.contains(r"^rs\d+$|^[^sS]*$").fill_null(True).to_numpy()]
        if not len(rest):
            return rows, snps
        inner = pl.DataFrame({"row": rest, "id": ids.gather(rest).str.extract_all(_RSID)})
        inner = inner.explode("id").unique(maintain_order=True)
        places, more = self.ids.find(inner["id"].str.to_lowercase().str.strip_prefix("_"))
        return np.r_[rows, inner["row"].to_numpy()[places]], np.r_[snps, more]

    def by_place(self, table: pl.DataFrame) -> tuple[Indices, Indices]:
        if self.has_places and table.height and (places := self.places(table))["BP"].count():
            return self._places.find(_keys(places))
        return np.empty(0, np.intp), np.empty(0, np.intp)

    def agreement(self, table: pl.DataFrame, rows: Indices, snps: Indices) -> NDArray[np.bool_]:
        """Whether positions agree, for a sample of the pairs whose ID is not itself a position."""
        if not (self.has_places and table["BP"].count()):
            return np.empty(0, bool)
        step = len(rows) // _SAMPLE + 1
        sample = table.select("SNP", "BP")[rows[::step]]
        same = sample["BP"] == self.column("BP").gather(snps[::step])
        return same.filter(~sample["SNP"].str.contains(_PLACE_IN_ID)).drop_nulls().to_numpy()

    def check_build(self, extent: pl.DataFrame, n_fit: int, source: str) -> None:
        """On one build, much of the sparser set of SNPs is in the denser, where both reach."""
        bp = pl.col("BP")
        spans = extent.group_by("CHR").agg(pl.min("first"), pl.max("last"), pl.sum("count"))
        inside = pl.concat(
            piece.join(spans, on="CHR").filter(bp.is_between("first", "last"))
            for piece in self._own_places()
        )
        share = (bp.max() - bp.min() + 1) / (pl.max("last") - pl.min("first") + 1)
        sparser = pl.min_horizontal(pl.len(), pl.max("count") * share)
        expected = float(inside.group_by("CHR").agg(sparser=sparser)["sparser"].sum())
        if expected >= limits.FEWEST_COMPARED and n_fit < limits.LEAST_BUILD_OVERLAP * expected:
            raise InputError(
                f"{source} seems to be on another genome build than the panel: only {n_fit:,} rows "
                f"fit, where about {expected:,.0f} could. Add rsIDs that the panel has, lift the "
                "positions over, or use a panel of the file's build."
            )


def _has_alleles(frame: pl.DataFrame) -> bool:
    return bool(frame["A1"].count() or frame["A2"].count())


def _keys(places: pl.DataFrame) -> pl.Series:
    """One integer for a chromosome and a position; null if either is."""
    start = (pl.col("CHR").hash() // 4).cast(pl.Int64)
    return places.select(
        pl.when(pl.col("CHR").is_not_null()).then(start + pl.col("BP"))
    ).to_series()


def other_rows(rows: Indices, height: int) -> Indices:
    """The rows below `height` that are not among `rows`."""
    left = np.ones(height, bool)
    left[rows] = False
    return np.flatnonzero(left)


def _codes(frame: pl.DataFrame) -> NDArray[np.uint64]:
    """A hash of `A1` in the high half and of `A2` in the low; 0 where there is no `A1`."""
    a1, a2 = (frame[name].hash().to_numpy() for name in ("A1", "A2"))
    codes = a1 >> _HALF
    codes <<= _HALF
    codes |= a2 >> _HALF
    return codes * frame["A1"].is_not_null().to_numpy() if frame["A1"].has_nulls() else codes
