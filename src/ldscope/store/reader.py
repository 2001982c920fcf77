"""Open a finished store and read it a shard at a time."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, digest
from ldscope.model.pairset import PairSet
from ldscope.store.alphas import combined
from ldscope.store.manifest import ALL, FORMAT, FORMAT_VERSION, Manifest, Shard, Sums

PLAN, MANIFEST, SUMS = "plan.json", "manifest.json", "sums.json"
SCORES, SNPS, PAIRS = "scores.parquet", "snps.parquet", "pairs.parquet"
PRODUCT_FILES = MOMENTS, PAIR_R, LOCAL_LD = "moments.parquet", "r.parquet", "local_ld.parquet"
LD_TOTAL = "ld_total"  # the sum of a SNP's single-SNP scores, which saves a fit one pass

Overlaps = list[tuple[list[int], NDArray[np.float64]]]


@dataclass(frozen=True)
class Store:
    """A finished score store."""

    path: Path
    manifest: Manifest
    sums: Sums

    is_saved: ClassVar[bool] = True

    @classmethod
    def open(cls, path: PathLike) -> "Store":
        """Open a store, refusing one that is unfinished or has lost part of a file."""
        path = Path(path).expanduser()
        if not (path / MANIFEST).is_file():
            if (path / PLAN).is_file():
                raise InputError(
                    f"The store {path} is unfinished. Run its `ldscope score` command again: "
                    "only the missing shards are computed."
                )
            cause = "is not a score store" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Give a folder that `ldscope score` wrote.")
        record = read_record(path / MANIFEST)
        try:
            store = cls(path, Manifest.from_json(record), Sums.from_json(record["sums"]))
            sizes = {path / name: size for name, size in record["file_sizes"].items()}
        except (KeyError, TypeError, ValueError) as error:
            raise _damaged(path / MANIFEST) from error
        for file, size in sizes.items():
            if not file.is_file() or file.stat().st_size != size:
                raise _damaged(file.parent)
        return store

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

    def has_ld_total(self) -> bool:
        """Whether `scores` can also be asked for `LD_TOTAL`."""
        if not self.is_saved:
            return False
        with _scan(self.path / self.manifest.shards[0].folder / SCORES) as table:
            return LD_TOTAL in table.collect_schema()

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
        """One of a shard's `PRODUCT_FILES`, which `store.products.read_products` interprets."""
        return self._read(shard, name, None)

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
        with _scan(self.path / shard.folder / name) as table:
            if columns is None:
                return table.collect()
            # By `nth`, as Polars would take a name such as "^a.*$" for a pattern.
            position = {column: i for i, column in enumerate(table.collect_schema())}
            return table.select(pl.nth([position[column] for column in columns])).collect()


@contextmanager
def _scan(file: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(file, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(file.parent) from error


def read_record(file: Path) -> dict[str, Any]:
    """Read a plan or a manifest of a format version that this release knows."""
    try:
        record = json.loads(file.read_bytes())
        kind, newer = record["format"], record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(file) from error
    if kind != FORMAT:
        raise InputError(f"{file.parent} is not a score store. Give one from `ldscope score`.")
    if newer:
        raise InputError(
            f"{file.parent} has store format {record['format_version']}, and this ldscope reads "
            f"up to {FORMAT_VERSION}. Upgrade ldscope."
        )
    return record


def _damaged(part: Path) -> InputError:
    return InputError(
        f"{part} is damaged or incomplete. Copy it again, or delete it and repeat the "
        "`ldscope score` command, which computes only what is missing."
    )
