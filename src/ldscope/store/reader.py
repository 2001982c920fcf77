"""Open a finished store and read it a shard at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, digest, stamp, user_path
from ldscope.model.pairset import PairSet
from ldscope.store import checksums
from ldscope.store.alphas import combined
from ldscope.store.manifest import ALL, FORMAT, FORMAT_VERSION, Manifest, Shard, Sums

PLAN, MANIFEST, SUMS = "plan.json", "manifest.json", "sums.json"
SCORES, SNPS, PAIRS = "scores.parquet", "snps.parquet", "pairs.parquet"
MOMENTS, PAIR_R, LOCAL_LD = "moments.parquet", "r.parquet", "local_ld.parquet"
HALVES = "halves.parquet"
LD_TOTAL = "ld_total"  # the sum of a SNP's single-SNP scores, which saves a fit one pass
CHECKED_WHOLE = 64 << 20  # bytes: a store this small is verified in full whenever it is opened
_KEPT_SCANS = 128  # each may hold a table's decoded footer

Overlaps = list[tuple[list[int], NDArray[np.float64]]]
_Scan = tuple[pl.LazyFrame, dict[str, int]]  # a table, and its columns' positions


@dataclass(frozen=True)
class ScoreStore:
    """A finished score store."""

    path: Path
    manifest: Manifest
    sums: Sums
    # By shard folder: its files' `sizes`, and the `checksum` of its list of checksums.
    seals: dict[str, Any] = field(default_factory=dict, kw_only=True, repr=False, compare=False)
    format_version: int = field(default=FORMAT_VERSION, kw_only=True, compare=False)
    _lists: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    _stamps: dict[Path, object] = field(default_factory=dict, init=False, repr=False, compare=False)
    _scans: dict[Path, _Scan] = field(default_factory=dict, init=False, repr=False, compare=False)

    is_saved: ClassVar[bool] = True

    @classmethod
    def open(cls, path: PathLike) -> "ScoreStore":
        """Open a store, refusing one that is unfinished. Whatever is read from it is verified."""
        path = user_path(path)
        if not is_store(path):
            cause = "is not a score store" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Give a folder that `ldscope score` wrote.")
        if not (path / MANIFEST).is_file():
            raise _unfinished(path)
        record = read_record(path / MANIFEST)
        try:
            manifest, sums = Manifest.from_json(record), Sums.from_json(record["sums"])
            version = record["format_version"]
            store = cls(path, manifest, sums, seals=record["seals"], format_version=version)
        except (KeyError, TypeError, ValueError) as error:
            raise _damaged(path / MANIFEST) from error
        sizes = {
            path / folder / name: size
            for folder, seal in store.seals.items()
            for name, size in seal["sizes"].items()
        }
        if sum(sizes.values()) <= CHECKED_WHOLE or any(
            not file.is_file() or file.stat().st_size != size for file, size in sizes.items()
        ):
            store.verify()
        return store

    def verify(self) -> None:
        """Check every byte of the store, and name the shards that are damaged."""
        self._lists.clear()
        damaged = [
            self.path / n for n in (PLAN, MANIFEST) if not checksums.read_sealed(self.path / n)
        ]
        for shard in progress.track(self.manifest.shards, "Checking the store", "shards"):
            folder, files = self.path / shard.folder, self._checksums(shard)
            if files is None or any(checksums.damaged_files(folder, files)):
                damaged.append(folder)
        if damaged:
            raise _damaged(*damaged)

    def scores(self, shard: Shard, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """A shard's scored SNPs.

        `CHR SNP BP A1 A2 FREQ MAF`; `self_ld`, a SNP's r with itself; `weight_ld`, its LD score
        over scored SNPs alone; then `Manifest.score_columns`. A1 is the allele that was
        counted (the derived one, where that is known) and FREQ is its frequency.
        """
        return self._read(shard, SCORES, columns or self.manifest.scored_columns)

    def scores_at_alphas(self, shard: Shard, columns: Sequence[str]) -> pl.DataFrame:
        """As `scores`, but a name may also be one from `at_alpha`."""
        grid, stored = self.manifest.alpha_grid, {*self.manifest.scored_columns, LD_TOTAL}
        if grid is None or stored.issuperset(columns):
            return self.scores(shard, columns)
        recipes = [([name], None) if name in stored else grid.recipe(name) for name in columns]
        table = self.scores(shard, list(dict.fromkeys(n for names, _ in recipes for n in names)))
        found = []
        for name, (names, coefficients) in zip(columns, recipes, strict=True):
            if coefficients is None:
                found.append(table.get_column(name))
            else:
                nodes = [table.get_column(node).to_numpy() for node in names]
                found.append(pl.Series(name, combined(nodes, coefficients)))
        return pl.DataFrame(found)

    def weighted_total(self, score: str, alpha: float | None = None) -> NDArray[np.float64]:
        """A score's entry in `Sums.weighted`, or that at another alpha. NaN if it is not known."""
        totals = dict(zip(self.manifest.weighted_columns, self.sums.weighted.T, strict=False))
        if alpha is None or (grid := self.manifest.alpha_grid) is None:
            return totals.get(score, np.full(2, np.nan))
        return grid.coefficients(alpha) @ np.array([totals[n] for n in grid.node_columns(score)])

    def lacks_frequencies(self) -> bool:
        """Whether the panel was LD files without frequencies, so that all SNPs pass for common."""
        if self.manifest.source is not None or np.ptp(self.sums.sizes[:, 0]):
            return False
        frequencies = (self.scores(shard, ["FREQ"]) for shard in self.manifest.shards)
        return all(np.isnan(table.to_numpy()).all() for table in frequencies)

    def has_ld_total(self) -> bool:
        """Whether `scores` can also be asked for `LD_TOTAL`."""
        if not self.is_saved:
            return False
        with self._scan(self.manifest.shards[0], SCORES) as (_, position):
            return LD_TOTAL in position

    def snps(self, shard: Shard, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """All of a shard's SNPs, scored or not.

        `SNP BP CM A1 A2 FREQ MAF scored`, then `annot:<term>` for each single-SNP term: Boolean
        where the term is binary, else float32.
        """
        return self._read(shard, SNPS, columns)

    def pairs(self, shard: Shard) -> PairSet:
        """The pairs whose first SNP is in the shard. Partners may lie in later shards."""
        return PairSet.from_frame(self._read(shard, PAIRS, None))

    def table(self, shard: Shard, name: str) -> pl.DataFrame:
        """A shard's `MOMENTS`, `PAIR_R` or `LOCAL_LD`, for `store.products.read_products`."""
        return self._read(shard, name, None)

    def halves(self, shard: Shard, columns: Sequence[str]) -> pl.DataFrame | None:
        """The scores of a sample of SNPs from each half of the panel, if the shard has any."""
        if HALVES not in self.seals.get(shard.folder, {}).get("sizes", ()):
            return None
        return self._read(shard, HALVES, columns)

    def scored_ids(self) -> pl.Series:
        """The IDs of the SNPs that have scores, in genome order."""
        return pl.concat(self.scores(shard, ["SNP"]) for shard in self.manifest.shards)["SNP"]

    def scores_of(self, chromosome: str, columns: Sequence[str]) -> pl.DataFrame:
        """As `scores`, for a whole chromosome. One that the store lacks has no rows."""
        tables = [self.scores(shard, columns) for shard in self._shards_of(chromosome)]
        return pl.concat(tables or [self.scores(self.manifest.shards[0], columns).clear()])

    def panel_of(self, chromosome: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
        return pl.concat(self.snps(shard, columns) for shard in self._shards_of(chromosome))

    def pairs_of(self, chromosome: str) -> PairSet:
        return PairSet.concatenate([self.pairs(shard) for shard in self._shards_of(chromosome)])

    def known_overlaps(self) -> Overlaps:
        """Groups of single-SNP terms whose overlaps over all SNPs are known, with those."""
        overlap = self.sums.overlap[ALL]
        return [] if np.isnan(overlap).any() else [(list(range(len(overlap))), overlap)]

    def digest(self) -> str:
        return digest(self.path / MANIFEST)

    def _shards_of(self, chromosome: str) -> list[Shard]:
        return [shard for shard in self.manifest.shards if shard.chromosome == chromosome]

    def _read(self, shard: Shard, name: str, columns: Sequence[str] | None) -> pl.DataFrame:
        with self._scan(shard, name) as (table, position):
            if columns is None:
                return table.collect()
            # By `nth`, as Polars would take a name such as "^a.*$" for a pattern.
            return table.select(pl.nth([position[column] for column in columns])).collect()

    @contextmanager
    def _scan(self, shard: Shard, name: str) -> Iterator[_Scan]:
        """A table whose bytes have been verified, before any is decoded.

        A fit comes back to the scores many times, so their scan is kept, and they are verified
        again only if their file has been written to.
        """
        file, files = self.path / shard.folder / name, self._checksums(shard)
        if (current := stamp(file)) is None or self._stamps.get(file) != current:
            if not (files and name in files and checksums.matches(file, files[name])):
                raise _damaged(file.parent)
            self._stamps[file] = current
        try:
            if (scan := self._scans.get(file)) is None:
                table = pl.scan_parquet(file, glob=False, hive_partitioning=False)
                scan = table, {column: i for i, column in enumerate(table.collect_schema())}
                if name == SCORES and len(self._scans) < _KEPT_SCANS:
                    self._scans[file] = scan
            yield scan
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _damaged(file.parent) from error

    def _checksums(self, shard: Shard) -> checksums.Record | None:
        """Those of a shard's files, unless their list is not the one that the manifest names."""
        if shard.folder not in self._lists:
            record = checksums.read_sealed(self.path / shard.folder / checksums.CHECKSUMS)
            if not record or record["checksum"] != self.seals[shard.folder]["checksum"]:
                return None
            self._lists[shard.folder] = record["files"]
        return self._lists[shard.folder]


def is_store(path: PathLike) -> bool:
    """Whether a folder is a store, even a damaged one. Other programs write a manifest.json too."""
    path = user_path(path)
    records = [path / name for name in (PLAN, MANIFEST) if (path / name).is_file()]
    return bool(records) and (
        any(path.glob("shard-*")) or any(FORMAT.encode() in file.read_bytes() for file in records)
    )


def read_record(file: Path) -> dict[str, Any]:
    """Read a plan or a manifest of a format version that this release knows."""
    if (record := checksums.read_sealed(file)) is None:
        raise _damaged(file)
    kind, newer = record["format"], record["format_version"] > FORMAT_VERSION
    if kind != FORMAT:
        raise InputError(f"{file.parent} is not a score store. Give one from `ldscope score`.")
    if newer:
        raise InputError(
            f"{file.parent} has store format {record['format_version']}, and this ldscope reads "
            f"up to {FORMAT_VERSION}. Upgrade ldscope."
        )
    return record


def _unfinished(path: Path) -> InputError:
    shards = Manifest.from_json(read_record(path / PLAN)).shards
    missing = [shard.folder for shard in shards if not (path / shard.folder).is_dir()]
    lack = f"{len(missing):,} of {len(shards):,} shards ({some(missing)})" if missing else MANIFEST
    return InputError(
        f"The store {path} is unfinished: it lacks {lack}. Run its `ldscope score` command again, "
        "without --shard: only what is missing is computed."
    )


def _damaged(first: Path, *others: Path) -> InputError:
    parts = some([first, *(part.name for part in others)], limit=20)
    return InputError(
        f"{parts} {'are' if others else 'is'} damaged or incomplete. Copy the store again, or "
        "repeat its `ldscope score` command, which computes only what is damaged or missing."
    )


@dataclass(frozen=True)
class HeldStore(ScoreStore):
    """Scores that are read like a store but are not saved as one, with a shard a chromosome.

    Each function takes a chromosome. Annotations and pairs are read again when asked for.
    """

    score_table: Callable[[str, Sequence[str]], pl.DataFrame]
    panel: Callable[[str], pl.DataFrame]
    pair_set: Callable[[str], PairSet]
    sources: tuple[Path | ScoreStore, ...]
    overlaps: Overlaps | None = None

    is_saved = False

    def scores(self, shard: Shard, columns: Sequence[str] | None = None) -> pl.DataFrame:
        return self.score_table(shard.chromosome, columns or self.manifest.scored_columns)

    def snps(self, shard: Shard, columns: Sequence[str] | None = None) -> pl.DataFrame:
        table = self.panel(shard.chromosome)
        return table if columns is None else pick(table, columns)

    def pairs(self, shard: Shard) -> PairSet:
        return self.pair_set(shard.chromosome)

    def known_overlaps(self) -> Overlaps:
        return super().known_overlaps() or self.overlaps or []

    def verify(self) -> None:
        for source in self.sources:
            if isinstance(source, ScoreStore):
                source.verify()

    def digest(self) -> str:
        parts = (digest(s) if isinstance(s, Path) else s.digest() for s in self.sources)
        return "xxh3:" + xxhash.xxh3_128_hexdigest("".join(parts).encode())


def pick(table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Columns by their exact names, which `select` could take for patterns."""
    return pl.DataFrame([table.get_column(name) for name in columns])
