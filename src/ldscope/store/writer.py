"""Write a store: the plan first, each shard under a working name, the manifest last."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from ldscope.errors import InputError, some
from ldscope.formats.files import DRAFT_PREFIX, whole
from ldscope.model.pairset import PairSet
from ldscope.store.manifest import Manifest, Shard, Sums
from ldscope.store.reader import (
    LD_TOTAL,
    MANIFEST,
    MOMENTS,
    PAIRS,
    PLAN,
    PRODUCT_FILES,
    SCORES,
    SNPS,
    SUMS,
    Store,
    read_record,
)


@dataclass(frozen=True)
class ShardContents:
    """A shard's tables, as `Store` describes them, and its share of the totals."""

    scores: pl.DataFrame
    snps: pl.DataFrame
    pairs: PairSet
    sums: Sums
    products: dict[str, pl.DataFrame] = field(default_factory=dict)  # by file name


@contextmanager
def workspace(path: Path) -> Iterator[Path]:
    """Yield a scratch folder inside a new or unfinished store.

    If the work fails before a shard is finished, nothing that it made is left.
    """
    existed, planned = path.exists(), (path / PLAN).is_file()
    if existed and not planned and (path.is_file() or any(_contents(path))):
        raise InputError(f"{path} exists and is not a score store. Give --out a new folder.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path) as scratch:
            yield Path(scratch)
    finally:
        if path.is_dir() and not planned and set(_contents(path)) <= {path / PLAN}:
            (path / PLAN).unlink(missing_ok=True)
            if not existed:
                shutil.rmtree(path)


def begin(path: Path, manifest: Manifest) -> None:
    """Record the plan, or check that the one already there is the same."""
    if (path / PLAN).is_file():
        _check_same_plan(path, manifest)
    else:
        _write_json(path / PLAN, manifest.to_json())


def missing_shards(path: Path, manifest: Manifest) -> list[Shard]:
    """The shards still to compute, among them any with a lost or cut-short file."""
    return [shard for shard in manifest.shards if not _is_whole(path / shard.folder, manifest)]


def _tables(manifest: Manifest) -> tuple[str, ...]:
    return SCORES, SNPS, PAIRS, *(PRODUCT_FILES if manifest.product_chunk else ())


def _is_whole(folder: Path, manifest: Manifest) -> bool:
    try:
        json.loads((folder / SUMS).read_bytes())
        for name in _tables(manifest):  # a Parquet file's schema is at its end
            pl.scan_parquet(folder / name, glob=False, hive_partitioning=False).collect_schema()
    except (FileNotFoundError, ValueError, pl.exceptions.PolarsError):
        return False
    return True


def write_shard(path: Path, shard: Shard, contents: ShardContents) -> None:
    scores, pairs = _with_ld_total(contents.scores), contents.pairs.to_frame()
    tables = {SCORES: scores, SNPS: contents.snps, PAIRS: pairs} | contents.products
    with whole(path / shard.folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            compression: Any = "uncompressed" if name in (SCORES, MOMENTS) else "lz4"  # floats
            table.write_parquet(draft / name, compression=compression, statistics=False)
        (draft / SUMS).write_text(json.dumps(contents.sums.to_json()))
        shutil.rmtree(path / shard.folder, ignore_errors=True)  # a damaged one


def _with_ld_total(scores: pl.DataFrame) -> pl.DataFrame:
    single = [column for column in scores if column.name.startswith("ld:")]
    if len(single) < 2:
        return scores
    total = np.zeros(scores.height)
    for column in single:
        total += column.to_numpy()
    return scores.hstack([pl.Series(LD_TOTAL, total)])


def finish(path: Path, manifest: Manifest) -> Store:
    """Add up the shards' totals and write the manifest, which makes the store usable."""
    folders = [path / shard.folder for shard in manifest.shards]
    sums = reduce(add, (Sums.from_json(json.loads((f / SUMS).read_bytes())) for f in folders))
    files = [folder / name for folder in folders for name in _tables(manifest)]
    sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in files}
    _write_json(path / MANIFEST, manifest.to_json() | {"file_sizes": sizes, "sums": sums.to_json()})
    return Store(path, manifest, sums)


def save(scores: Store, path: Path) -> Store:
    """Write scores that were read from other files as a store, whole or not at all."""
    inputs = {str(scores.path): scores.digest()}
    manifest = replace(scores.manifest, options={}, inputs=inputs, product_chunk=0)
    nothing = Sums(*(np.zeros_like(total) for total in vars(scores.sums).values()))
    with whole(path) as draft:
        draft.mkdir()
        begin(draft, manifest)
        for shard in manifest.shards:
            sums = scores.sums if shard.number == 1 else nothing
            tables = scores.scores(shard), scores.snps(shard), scores.pairs(shard)
            write_shard(draft, shard, ShardContents(*tables, sums))
        finish(draft, manifest)
    return Store.open(path)


def _contents(path: Path) -> Iterator[Path]:
    return (entry for entry in path.iterdir() if not entry.name.startswith(DRAFT_PREFIX))


def _check_same_plan(path: Path, manifest: Manifest) -> None:
    earlier = read_record(path / PLAN)
    wanted = json.loads(json.dumps(manifest.to_json()))
    if changed := [key for key in wanted if wanted[key] != earlier.get(key)]:
        raise InputError(
            f"{path} holds scores made another way (it differs in: {some(changed)}). "
            "Give --out a new folder, or delete this one."
        )


def _write_json(file: Path, record: dict[str, Any]) -> None:
    with whole(file) as draft:
        draft.write_text(json.dumps(record))
