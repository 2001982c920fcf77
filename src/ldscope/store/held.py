"""Scores that are read like a store but are not saved as one, with a shard a chromosome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xxhash

from ldscope.formats.files import digest
from ldscope.model.pairset import PairSet
from ldscope.store.manifest import Shard
from ldscope.store.reader import Overlaps, Store


@dataclass(frozen=True)
class HeldStore(Store):
    """Each function takes a chromosome. Annotations and pairs are read again when asked for."""

    score_table: Callable[[str, Sequence[str]], pl.DataFrame]
    panel: Callable[[str], pl.DataFrame]
    pair_set: Callable[[str], PairSet]
    sources: tuple[Path | Store, ...]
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
            if isinstance(source, Store):
                source.verify()

    def digest(self) -> str:
        parts = (digest(s) if isinstance(s, Path) else s.digest() for s in self.sources)
        return "xxh3:" + xxhash.xxh3_128_hexdigest("".join(parts).encode())


def pick(table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Columns by their exact names, which `select` could take for patterns."""
    return pl.DataFrame([table.get_column(name) for name in columns])
