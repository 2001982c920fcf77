"""Working folders that a later run clears up after a kill, and renames that outlast a power cut.

A draft's owner holds a lock on a file in it, and touches that file as it works. Some cluster file
systems keep locks to one machine, or have none, so there a free lock does not prove a job dead.
"""

import errno
import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

import xxhash

from ldscope.errors import InputError

DRAFT_PREFIX = ".draft-"
PREFIX, _LOCK, _TURN = f"{DRAFT_PREFIX}job-", ".alive", f"{DRAFT_PREFIX}turn"
_RERUN = "Make room and run the same command again, or give --out another place."
_TOUCH_SECONDS, SILENT_SECONDS = 30, 900
_FAILING = "the disk is full or failing"
# By their words, as Polars passes on no error number, and for a Parquet header no cause either.
_NO_ROOM = {text: text for text in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))}
_NO_ROOM |= dict.fromkeys(["thrift: transport error", _FAILING], _FAILING)


class NoRoom(InputError):
    """A write failed, as on a full disk."""


@contextmanager
def draft(place: Path, remedy: str = _RERUN, mode: int = 0o777) -> Iterator[Path]:
    """Yield a new folder in `place`, which `sweep` spares until it is removed on exit."""
    with _room_in(place, remedy):
        folder, lock = _claim(place, mode)
        done = threading.Event()
        try:
            threading.Thread(target=_touch, args=(folder / _LOCK, done), daemon=True).start()
            yield folder
        finally:
            done.set()
            lock.close()
            shutil.rmtree(folder, ignore_errors=True)


def scratch(place: Path | None = None) -> AbstractContextManager[Path]:
    """A draft that only its user can read, in `place` or else in the temporary folder."""
    sweep(folder := place or Path(tempfile.gettempdir()))
    return draft(folder, _RERUN if place else "Make room, or set TMPDIR to another folder.", 0o700)


@contextmanager
def turn(folder: Path) -> Iterator[None]:
    """Wait until no other thread or process has its turn to change the files of `folder`."""
    while True:  # whoever had the last turn removes the file
        with (folder / _TURN).open("ab") as lock:
            take(lock, wait=True)
            if _is_in_place(lock):
                try:
                    yield
                finally:
                    (folder / _TURN).unlink(missing_ok=True)
                return


def sweep(place: Path) -> None:
    """Remove the drafts of jobs that have died."""
    for folder in place.glob(f"{PREFIX}*"):
        with suppress(OSError):  # it is locked, gone, or another user's
            if folder.is_symlink() or (folder / _LOCK).is_symlink():
                continue
            touched = folder / _LOCK if (folder / _LOCK).exists() else folder
            silent = time.time() - touched.stat().st_mtime > SILENT_SECONDS
            if not (silent or folder.name.startswith(_own_prefix())):
                continue
            with (folder / _LOCK).open("ab") as lock:
                if (take(lock, wait=False) or silent) and _is_in_place(lock):
                    shutil.rmtree(folder, ignore_errors=True)
            folder.rmdir()  # NFS keeps an open file until it is closed


def take(lock: IO[bytes], *, wait: bool) -> bool:
    """Lock a file until it is closed. False if its file system has no locks."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def write_file(file: Path, content: bytes, *, overwrite: bool = True) -> None:
    """Write a small file whole or not at all. Without `overwrite`, the first writer's stays."""
    with draft(file.parent) as folder:
        (written := folder / file.name).write_bytes(content)
        sync(written)
        if not overwrite:
            with suppress(OSError):  # another job was first, or the file system has no links
                file.hardlink_to(written)
        if overwrite or not file.exists():
            written.replace(file)
        sync(file.parent)


def publish(folder: Path, final: Path) -> bool:
    """Give a complete folder its name, unless another job's has it already."""
    with ThreadPoolExecutor(8) as pool:  # waits that overlap share one write of the journal
        list(pool.map(sync, [*folder.iterdir(), folder]))
    if is_first := rename_if_first(folder, final):
        sync(final.parent)
    return is_first


def rename_if_first(folder: Path, final: Path) -> bool:
    """Rename a folder. False if a folder with contents has that name already."""
    try:
        folder.rename(final)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def discard(folder: Path) -> None:
    """Remove a folder in one step, as other jobs see it."""
    if folder.exists():
        with draft(folder.parent) as bin_, suppress(FileNotFoundError):
            folder.rename(bin_ / folder.name)


def _claim(place: Path, mode: int) -> tuple[Path, IO[bytes]]:
    while True:  # a sweep may take the folder before it is locked
        folder = place / f"{_own_prefix()}{os.urandom(6).hex()}"
        try:
            folder.mkdir(mode, parents=True)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR):
                raise
            raise InputError(
                f"Cannot write in {place}: {error.strerror}. Choose a folder that you can write in."
            ) from error
        with suppress(FileNotFoundError):
            lock = (folder / _LOCK).open("ab")
            take(lock, wait=True)
            if _is_in_place(lock):
                return folder, lock
            lock.close()


def _is_in_place(lock: IO[bytes]) -> bool:
    try:
        return os.path.samestat(os.fstat(lock.fileno()), Path(lock.name).stat())
    except FileNotFoundError:
        return False


def _own_prefix() -> str:
    return f"{PREFIX}{xxhash.xxh32_hexdigest(os.uname().nodename.encode())}-"


def _touch(file: Path, done: threading.Event) -> None:
    while not done.wait(_TOUCH_SECONDS):
        with suppress(OSError):
            os.utime(file)


@contextmanager
def _room_in(place: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if cause := lack_of_room(error):
            raise NoRoom(f"Cannot write in {place}: {cause}. {remedy}") from error
        raise


def lack_of_room(error: Exception) -> str | None:
    """The cause, if this error comes of a full disk, a quota or a limit on a file's size."""
    return next((_NO_ROOM[text] for text in _NO_ROOM if text in str(error)), None)
