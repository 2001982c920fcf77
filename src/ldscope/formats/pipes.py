"""Pipes as inputs. A pipe can be read only once, so it is copied, and opened as that copy."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PosixPath
from tempfile import NamedTemporaryFile
from typing import IO

from ldscope.errors import InputError

_LOCK = threading.Lock()
_COPIES: dict[tuple[int, int], IO[bytes] | str] = {}  # or why there is none; by device and inode
_CALLS: list[None] = []  # one item for each call that may still read them


class _Pipe(PosixPath):
    """A path that prints as the pipe's, and leads `open` and `stat` to the copy."""

    def __fspath__(self) -> str:
        return _copy(str(self)) if Path(str(self)).is_fifo() else str(self)

    def __reduce__(self) -> tuple[type[Path], tuple[str]]:
        return Path, (str(self),)  # another process has no copy, and must find that out


def rereadable(path: Path) -> Path:
    """A path that can be read many times, even if it is `<(zcat x.gz)` or /dev/stdin."""
    if not path.is_fifo():
        return path
    _copy(str(path))  # now, as `is_file` would hide a failure
    return _Pipe(path)


@contextmanager
def keeping_copies() -> Iterator[None]:
    """The copies last until no such block is open, as a named pipe may next bring other data."""
    _CALLS.append(None)
    try:
        yield
    finally:
        _CALLS.pop()
        while _COPIES and not _CALLS:
            if not isinstance(copy := _COPIES.popitem()[1], str):
                copy.close()  # which deletes it


def _copy(pipe: str) -> str:
    if not _CALLS:
        raise InputError(f"{pipe} is a pipe, which a cluster's workers cannot read. Give a file.")
    status = Path(pipe).stat()
    key = status.st_dev, status.st_ino
    with _LOCK:
        if key not in _COPIES:
            try:
                with ExitStack() as unfinished, Path(pipe).open("rb") as source:
                    file = unfinished.enter_context(NamedTemporaryFile(prefix="ldscope-pipe-"))
                    shutil.copyfileobj(source, file)
                    file.flush()
                    unfinished.pop_all()
                _COPIES[key] = file
            except OSError as error:  # a second try would get only the rest of the data
                _COPIES[key] = str(error.strerror)
    if isinstance(copy := _COPIES[key], str):
        raise InputError(
            f"Cannot copy the pipe {pipe} to a temporary file: {copy}. Give the file itself, "
            "which may be compressed, or set TMPDIR to a folder with room."
        )
    return copy.name
