"""Public reference data by name, in a cache where each download appears whole or not at all.

<cache>/<key>/data/         the unpacked files
<cache>/<key>/receipt.json  their sizes and SHA-256, and those of the download
<cache>/by-hand/            files that the user fetched; read, and never changed
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from ldscope import drafts, progress
from ldscope.errors import InputError
from ldscope.formats.files import user_path
from ldscope.store.reference.catalogue import KINDS, Entry, UnusableError, catalogue, find

_AFTER_PREFIX = r"\.?(\d+|X)?\.(bed|pgen|frq|l2\.ldscore)(\.\w+)?"
log = logging.getLogger(__name__)
_MAKE_ROOM = "Make room, or set LDSCOPE_CACHE to another folder."


@dataclass(frozen=True)
class Located:
    """Where a score set lies: prefixes in which `@` is the chromosome."""

    scores: str
    weights: str | None = None
    frq: str | None = None


def locate(name: str) -> Located | None:
    """A score set, downloaded on first use; `None` for a local path or any other text."""
    entry = _named(name, "scores")
    if entry is None:
        return None
    weights, frq = (part and ensure(catalogue()[part]) for part in (entry.weights, entry.frq))
    return Located(ensure(entry), weights, frq)


def resolve(path_or_name: str, kind: str | None = None) -> str:
    """The local path or `@` pattern of a catalogue name; any other text comes back unchanged.

    With `kind`, a key of `KINDS`, a name of another kind is refused before anything is downloaded.
    """
    entry = _named(path_or_name, kind)
    return path_or_name if entry is None else ensure(entry)


def _named(name: str, kind: str | None) -> Entry | None:
    entry = catalogue().get(name)
    if entry is None or _is_local(name):
        return None
    if kind not in (None, entry.kind):
        fitting = ", ".join(other.name for other in catalogue().values() if other.kind == kind)
        raise InputError(
            f"{name} is {KINDS[entry.kind].noun}, where {KINDS[kind].noun} is needed. "
            f"Give a path, or one of: {fitting}."
        )
    return entry


def _is_local(name: str) -> bool:
    """Whether the working folder has something of this name, or files with it as their prefix."""
    rests = (path.name.removeprefix(name) for path in Path().glob(f"{name}*"))
    return any(not rest or re.fullmatch(_AFTER_PREFIX, rest) for rest in rests)


def cache_folder() -> Path:
    """The folder that holds all reference data."""
    chosen = os.environ.get("LDSCOPE_CACHE")
    return user_path(chosen).absolute() if chosen else user_cache_path("ldscope")


def is_cached(entry: Entry) -> bool:
    """Whether an entry's files are all there, at their sizes."""
    return _intact_files(cache_folder() / entry.download.key, rehash=False) is not None


def ensure(entry: Entry, *, rehash: bool = False) -> str:
    """The entry's local path. It is downloaded if absent, or if a file differs from the receipt.

    Sizes are always compared, and contents with `rehash`. A whole cache is only read.
    """
    download, cache = entry.download, cache_folder()
    folder, by_hand = cache / download.key, cache / "by-hand" / download.file_name
    try:
        files = _intact_files(folder, rehash)
        if files is None:
            with _lock(folder):
                files = _intact_files(folder, rehash) or _install(entry, folder, by_hand)
        return str(folder / "data" / find(entry, files))
    except UnusableError as error:
        remedy = (
            f"Remove {by_hand}, or replace it with a fresh copy of {download.url}"
            if by_hand.is_file()
            else f"Try again, or fetch {download.url} by other means and save it as {by_hand}"
        )
        raise InputError(
            f"Cannot get {entry.name}: the file {download.file_name} {error}. {remedy} "
            f"(the publisher's page is {download.page})."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot keep {entry.name} in {cache}: {error.strerror or error}. {_MAKE_ROOM}"
        ) from error


def _intact_files(folder: Path, rehash: bool) -> list[str] | None:
    try:
        files = json.loads((folder / "receipt.json").read_bytes())["files"]
        for name, noted in files.items():
            path = folder / "data" / name
            if path.stat().st_size != noted["bytes"] or (rehash and _describe(path) != noted):
                return None
    except (FileNotFoundError, KeyError, ValueError):
        return None
    return list(files)


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another process that is getting %s", folder.name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _install(entry: Entry, folder: Path, by_hand: Path) -> list[str]:
    from ldscope.store.reference.download import obtain

    if folder.exists():
        if not (folder / "receipt.json").exists() and any(folder.iterdir()):
            raise InputError(
                f"{folder} has no receipt.json, so may not be ldscope's. Move it away."
            )
        log.warning("The files in %s are damaged or changed; getting them again.", folder)
    drafts.sweep(folder.parent)
    with drafts.draft(folder.parent, _MAKE_ROOM) as work:
        (data := work / "new" / "data").mkdir(parents=True)
        file, md5 = obtain(entry.download, by_hand, work, data)
        paths = {str(path.relative_to(data)): path for path in data.rglob("*") if path.is_file()}
        find(entry, paths)
        names = progress.track(sorted(paths), "Checking", "files")
        files = {name: _describe(paths[name]) for name in names}
        receipt = {"url": entry.download.url, "checked_md5": md5, **_describe(file), "files": files}
        data.with_name("receipt.json").write_text(json.dumps(receipt, indent=1))
        drafts.discard(folder)
        drafts.publish(data.parent, folder)
    return list(files)


def _describe(path: Path) -> dict[str, int | str]:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return {"bytes": path.stat().st_size, "sha256": sha256}
