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
from ldscope.thresholds import MOST_REPEATS

_LOW_HALF = np.uint64(2**32 - 1)
_AT_ONCE = 1 << 16  # values, so that the working arrays stay in cache
_RSID = r"(?i)(?:\b|_)rs\d+"
_PLACE_IN_ID = r"^(?<CHR>[0-9A-Za-z.]+)[:_-](?<BP>\d+)(?:$|[:_-])"
_TYPES = {"SNP": pl.String, "A1": pl.String, "A2": pl.String, "CHR": pl.String, "BP": pl.Int64}
_SAMPLE = 2_000
_HALF = np.uint64(32)

Pieces = Callable[[Sequence[str]], Iterable[pl.DataFrame]]
"""Reads the named columns of a panel, a stretch of SNPs at a time."""


class KeyIndex:
    """Finds the rows of a column that hold given values. It keeps at most 20 bytes a row.

    The rows stand in the order of their hashes, and a hash's first bits number its bucket of them.
    With a Polars join on the same hashes, `rg` of 9 traits at 1.2 million SNPs takes 1.2x as long.
    """

    def __init__(self, values: pl.Series | Iterable[pl.Series]) -> None:
        """The column may come in pieces, of which only the hashes are kept."""
        pieces = [values] if isinstance(values, pl.Series) else values
        hashed = [(piece.hash().to_numpy(), piece.is_null().to_numpy()) for piece in pieces]
        self.hashes, nulls = map(np.concatenate, zip(*hashed, strict=True))
        del hashed
        halves, self._rows = _sorted(self.hashes, nulls)
        n_bits = max(len(halves).bit_length(), 1)
        self._shift = np.uint64(64 - n_bits)
        halves >>= 32 - n_bits
        self._starts = np.zeros(2**n_bits + 1, np.int32)
        np.cumsum(np.bincount(halves, minlength=2**n_bits), out=self._starts[1:])

    def find(self, values: pl.Series) -> tuple[Indices, Indices]:
        """Every pair of a place in `values` and a row with that value, in the order of `values`.

        Null matches nothing, and nor does a value in over `MOST_REPEATS` rows.
        """
        hashes = values.hash().to_numpy()
        if self._is_same_column(hashes):
            return np.arange(len(hashes)), np.arange(len(hashes))
        pairs = [self._find(hashes, start) for start in range(0, len(hashes) or 1, _AT_ONCE)]
        places, rows = (np.concatenate(side, dtype=np.intp) for side in zip(*pairs, strict=True))
        return places, rows

    def _find(self, hashes: NDArray[np.uint64], start: int) -> tuple[Indices, NDArray[np.uint32]]:
        hashes = hashes[start : start + _AT_ONCE]
        buckets = (hashes >> self._shift).view(np.intp)
        stops = self._starts[1:].take(buckets)
        counts = stops - self._starts.take(buckets)
        places = np.repeat(np.arange(len(hashes)), counts)
        slots = (stops - np.cumsum(counts)).take(places) + np.arange(len(places))
        rows = self._rows.take(slots)
        same = np.flatnonzero(self.hashes.take(rows) == hashes.take(places))
        return places.take(same) + start, rows.take(same)

    def _is_same_column(self, hashes: NDArray[np.uint64]) -> bool:
        """Whether the values are the index's own, in order, with no null and no repeat."""
        if len(hashes) != len(self._rows) or not np.array_equal(hashes, self.hashes):
            return False
        ordered = np.sort(hashes)
        return not (ordered[1:] == ordered[:-1]).any()


def _sorted(hashes: NDArray[np.uint64], nulls: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """The high halves of the hashes in order, and their rows, less nulls and placeholders."""
    packed = hashes & ~_LOW_HALF
    packed |= np.arange(len(hashes), dtype=np.uint32)
    if nulls.any():
        packed = packed[~nulls]
    packed.sort()
    halves = np.right_shift(packed, 32, out=np.empty(len(packed), np.uint32), casting="unsafe")
    rows = packed.astype(np.uint32)
    crowded = halves[MOST_REPEATS:] == halves[:-MOST_REPEATS]
    if not crowded.any():
        return halves, rows
    kept = ~np.isin(halves, np.unique(halves[MOST_REPEATS:][crowded]))
    return halves[kept], rows[kept]


class Lookup:
    """A panel's SNPs, indexed: `SNP`, and whichever of `CHR BP A1 A2 FREQ MAF` are known.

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
        """`BP`, `FREQ`, `MAF` or an allele, which may be held as categories."""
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
            types: dict[str, Any] = _TYPES | {"FREQ": pl.Float64, "MAF": pl.Float64}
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
