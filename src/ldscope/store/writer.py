"""Write a store: the plan first, each shard under a working name, the manifest last.

Any number of jobs may write at once. The first to finish a plan or a shard names it.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ldscope import drafts, progress
from ldscope.drafts import DRAFT_PREFIX
from ldscope.errors import InputError, some
from ldscope.formats.outputs import whole
from ldscope.model.pairset import PairSet
from ldscope.store import checksums
from ldscope.store.checksums import CHECKSUMS, Record, read_sealed, sealed
from ldscope.store.manifest import Manifest, Shard, Sums
from ldscope.store.reader import (
    LD_TOTAL,
    MANIFEST,
    MOMENTS,
    PAIRS,
    PLAN,
    SCORES,
    SNPS,
    SUMS,
    ScoreStore,
    read_record,
)

FIRST_PASS = "first-pass"  # what array jobs share until the store is finished
_RELEASE = "ldscope_version"
_OF_A_RELEASE = {_RELEASE, "shards"}  # what releases may plan differently for the same scores


@dataclass(frozen=True)
class ShardContents:
    """A shard's tables, as `ScoreStore` describes them, and its share of the totals."""

    scores: pl.DataFrame
    snps: pl.DataFrame
    pairs: PairSet
    sums: Sums
    further: dict[str, pl.DataFrame] = field(default_factory=dict)  # optional files, by name


@contextmanager
def workspace(path: Path) -> Iterator[Path]:
    """Yield a scratch folder inside a new or unfinished store.

    If the work fails before a shard is finished, and no other job is there, nothing is left but
    an array's first pass.
    """
    existed = path.exists()
    if path.is_file() or (existed and _has_other_files(path)):
        raise InputError(f"{path} exists and is not a score store. Give --out a new folder.")
    planned = (path / PLAN).is_file()
    drafts.sweep(path)
    try:
        with drafts.draft(path) as scratch:
            yield scratch
    except BaseException:
        with suppress(OSError):
            if not planned and {entry.name for entry in path.iterdir()} <= {PLAN, FIRST_PASS}:
                (path / PLAN).unlink(missing_ok=True)
        raise
    finally:
        if not existed:
            with suppress(OSError):
                path.rmdir()  # only if it is empty


def begin(path: Path, manifest: Manifest) -> None:
    """Record the plan, or check that the one already there is the same."""
    file, text = path / PLAN, sealed(manifest.to_json())
    if read_sealed(file) is None:
        # Shards name the plan that they were made under, so a lost one can be written again.
        named = {r["plan"] for r in map(read_sealed, path.glob(f"shard-*/{CHECKSUMS}")) if r}
        if named and json.loads(text)["checksum"] not in named:
            raise _made_another_way(path, "")
        drafts.write_file(file, text, overwrite=bool(named))
    earlier = read_record(file)
    changed = _differences(manifest, earlier)
    if _RELEASE in changed and not set(changed) - _OF_A_RELEASE:
        raise InputError(
            f"{path} was begun by ldscope {earlier[_RELEASE]}, and only that release can finish "
            "or repair it. Use that release, or give --out a new folder."
        )
    if changed:
        raise _made_another_way(path, f" (it differs in: {some(changed)})")


def finished_by_another_release(path: Path, manifest: Manifest) -> ScoreStore | None:
    """The whole store that another release made of the same inputs and options, if it is there."""
    with suppress(InputError):
        changed = _differences(manifest, read_record(path / MANIFEST))
        if _RELEASE in changed and not set(changed) - _OF_A_RELEASE:
            (store := ScoreStore.open(path)).verify()
            return store
    return None


def _differences(manifest: Manifest, earlier: Record) -> list[str]:
    """A field that an older record lacks counts at its default."""
    ours, theirs = (
        json.loads(json.dumps(asdict(plan))) for plan in (manifest, Manifest.from_json(earlier))
    )
    del ours["structure"]  # it follows from the inputs, but for digits that vary with the CPU
    return [key for key in ours if ours[key] != theirs[key]]


def missing_shards(
    path: Path, manifest: Manifest, among: Iterable[Shard] | None = None
) -> list[Shard]:
    """The shards still to compute, with any that is damaged. This reads all their bytes."""
    plan, shards = _plan_checksum(path), manifest.shards if among is None else among
    return [shard for shard in shards if not _is_whole(path, shard, plan)]


def write_shard(path: Path, shard: Shard, contents: ShardContents) -> None:
    """Add a shard to the store, unless another job has done so meanwhile."""
    scores, pairs = _with_ld_total(contents.scores), contents.pairs.to_frame()
    tables = {SCORES: scores, SNPS: contents.snps, PAIRS: pairs} | contents.further
    plan, final = _plan_checksum(path), path / shard.folder
    with drafts.draft(path) as scratch:
        (folder := scratch / shard.folder).mkdir()
        for name, table in tables.items():
            compression: Any = "uncompressed" if name in (SCORES, MOMENTS) else "lz4"  # floats
            table.write_parquet(folder / name, compression=compression, statistics=False)
        (folder / SUMS).write_text(json.dumps(contents.sums.to_json()))
        seal(folder, path)
        while not (drafts.publish(folder, final) or _is_whole(path, shard, plan)):
            drafts.discard(final)


def seal(folder: Path, store: Path) -> None:
    """Record the checksums of a shard's files, and the plan that it belongs to."""
    files = sorted(file for file in folder.iterdir() if file.name != CHECKSUMS)
    record = {"plan": _plan_checksum(store), "shard": folder.name}
    record["files"] = {file.name: checksums.of_file(file) for file in files}
    (folder / CHECKSUMS).write_bytes(sealed(record))


def _plan_checksum(path: Path) -> Any:
    return read_record(path / PLAN)["checksum"]


def _shard_record(path: Path, shard: Shard, plan: str) -> Record | None:
    record = read_sealed(path / shard.folder / CHECKSUMS)
    return record if record and (record["plan"], record["shard"]) == (plan, shard.folder) else None


def _is_whole(path: Path, shard: Shard, plan: str) -> bool:
    if (record := _shard_record(path, shard, plan)) is None:
        return False
    return not any(checksums.damaged_files(path / shard.folder, record["files"]))


def _with_ld_total(scores: pl.DataFrame) -> pl.DataFrame:
    single = [column for column in scores if column.name.startswith("ld:")]
    if len(single) < 2:
        return scores
    total = np.zeros(scores.height)
    for column in single:
        total += column.to_numpy()
    return scores.hstack([pl.Series(LD_TOTAL, total)])


def finish(path: Path, manifest: Manifest) -> ScoreStore:
    """Add up the shards' totals and write the manifest, which makes the store usable."""
    plan, seals = _plan_checksum(path), {}

    def shard_sums(shard: Shard) -> Sums:
        record, file = _shard_record(path, shard, plan), path / shard.folder / SUMS
        if record is None or not checksums.matches(file, record["files"][SUMS]):
            raise InputError(f"{file.parent} is damaged or missing. Run the same command again.")
        sizes = {name: entry["size"] for name, entry in record["files"].items()}
        seals[shard.folder] = {"checksum": record["checksum"], "sizes": sizes}
        return Sums.from_json(json.loads(file.read_bytes()))

    sums = reduce(add, map(shard_sums, manifest.shards))
    text = sealed(manifest.to_json() | {"seals": seals, "sums": sums.to_json()})
    drafts.write_file(path / MANIFEST, text)
    drafts.sweep(path)
    return ScoreStore(path, manifest, sums, seals=seals)


def save(scores: ScoreStore, path: Path) -> ScoreStore:
    """Write scores that were read from other files as a store, whole or not at all."""
    inputs = {str(scores.path): scores.digest()}
    manifest = replace(scores.manifest, options={}, inputs=inputs, product_chunk=0)
    nothing = Sums(*(np.zeros_like(total) for total in vars(scores.sums).values()))
    with whole(path) as draft:
        draft.mkdir()
        begin(draft, manifest)
        for shard in progress.track(manifest.shards, "Writing the store", "shards"):
            sums = scores.sums if shard.number == 1 else nothing
            tables = scores.scores(shard), scores.snps(shard), scores.pairs(shard)
            write_shard(draft, shard, ShardContents(*tables, sums))
        finish(draft, manifest)
    drafts.sync(path.parent)
    return ScoreStore.open(path)


def _has_other_files(path: Path) -> bool:
    """Whether a folder is neither empty nor a store, even one that a job has only just begun."""
    names = {entry.name for entry in path.iterdir() if not entry.name.startswith(DRAFT_PREFIX)}
    has_shards = any(path.glob(f"shard-*/{CHECKSUMS}"))
    return bool(names - {FIRST_PASS}) and not (PLAN in names or has_shards)


def _made_another_way(path: Path, how: str) -> InputError:
    return InputError(
        f"{path} holds scores made another way{how}. Give --out a new folder, or delete this one."
    )
