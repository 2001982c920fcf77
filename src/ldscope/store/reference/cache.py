"""The cache of reference data: a folder for each download, which appears whole or not at all.

<cache>/<key>/data/         the unpacked files
<cache>/<key>/receipt.json  their sizes and SHA-256, and those of the download
<cache>/by-hand/            files that the user fetched; read, and never changed
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from ldscope import progress
from ldscope.errors import InputError
from ldscope.formats.files import user_path
from ldscope.store.reference.archive import UnusableError, find, unpack
from ldscope.store.reference.catalogue import Download, Entry

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    chosen = os.environ.get("LDSCOPE_CACHE")
    return user_path(chosen).absolute() if chosen else user_cache_path("ldscope")


def is_cached(entry: Entry) -> bool:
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
            f"Cannot keep {entry.name} in {cache}: {error.strerror or error}. "
            "Make room, or set LDSCOPE_CACHE to another folder."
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
    """Build the folder under a working name, which also clears what a killed run left there."""
    download, work = entry.download, folder.with_name(f".{folder.name}.work")
    if folder.exists():
        if not (folder / "receipt.json").exists() and any(folder.iterdir()):
            raise InputError(
                f"{folder} has no receipt.json, so may not be ldscope's. Move it away."
            )
        log.warning("The files in %s are damaged or changed; getting them again.", folder)
    shutil.rmtree(work, ignore_errors=True)
    data = work / "new" / "data"
    data.mkdir(parents=True)
    try:
        file, md5 = _obtain(download, by_hand, work)
        log.info("Unpacking %s into %s", file.name, folder)
        unpack(file, data)
        paths = {str(path.relative_to(data)): path for path in data.rglob("*") if path.is_file()}
        find(entry, paths)
        names = progress.track(sorted(paths), "Checking", "files")
        files = {name: _describe(paths[name]) for name in names}
        receipt = {"url": download.url, "checked_md5": md5, **_describe(file), "files": files}
        data.with_name("receipt.json").write_text(json.dumps(receipt, indent=1))
        if folder.exists():
            folder.rename(work / "old")
        data.parent.rename(folder)
    finally:
        shutil.rmtree(work, ignore_errors=True)
    return list(files)


def _obtain(download: Download, by_hand: Path, work: Path) -> tuple[Path, str | None]:
    """The publisher's file, and the MD5 that it was found to match."""
    file, md5 = by_hand, download.md5
    if not by_hand.is_file():
        from ldscope.store.reference.download import fetch

        file = work / download.file_name
        md5 = fetch(download, file) or md5
    if md5 and (found := _hash(file, "md5")) != md5:
        raise UnusableError(f"has the checksum {found}, not its publisher's {md5}")
    return file, md5


def _describe(path: Path) -> dict[str, int | str]:
    return {"bytes": path.stat().st_size, "sha256": _hash(path, "sha256")}


def _hash(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        hasher = hashlib.new(algorithm, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: hasher).hexdigest()
