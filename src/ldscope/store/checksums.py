"""Checksums of a store's files and records."""

import json
import mmap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

CHECKSUMS = "checksums.json"
Record = dict[str, Any]
_HEAD = b'{"checksum": "%s", '
_HEAD_SIZE = len(_HEAD % bytes(16))


def sealed(record: Record) -> bytes:
    """JSON whose first field is the checksum of the bytes after it.

    >>> unsealed(sealed({"a": 1}))["a"], unsealed(sealed({"a": 1}).replace(b": 1", b": 3"))
    (1, None)
    """
    body = json.dumps({key: record[key] for key in record if key != "checksum"}).encode()[1:]
    return _HEAD % xxhash.xxh3_64_hexdigest(body).encode() + body


def unsealed(text: bytes) -> Record | None:
    """The record, or None if any byte has changed."""
    head = _HEAD % xxhash.xxh3_64_hexdigest(text[_HEAD_SIZE:]).encode()
    return json.loads(text) if text.startswith(head) else None


def read_sealed(file: Path) -> Record | None:
    """The record in a file, or None if that is missing or damaged."""
    try:
        return unsealed(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


def of_file(file: Path) -> Record:
    """The file's `size`, and its `parts`: one, with a checksum and the span that it covers."""
    with _mapped(file) as data:
        return {"size": len(data), "parts": {"": [_checksum(data, [0, len(data)]), 0, len(data)]}}


def matches(file: Path, entry: Record) -> bool:
    """Whether a file is as its entry has it. Release 0.1.0 wrote a part for each column."""
    try:
        with _mapped(file) as data:
            return len(data) == entry["size"] and all(
                _checksum(data, edges) == checksum for checksum, *edges in entry["parts"].values()
            )
    except FileNotFoundError:
        return False


def damaged_files(folder: Path, files: Record) -> Iterable[str]:
    """The names of those files that do not match their entries."""
    return (name for name, entry in files.items() if not matches(folder / name, entry))


def _checksum(data: memoryview, edges: list[int]) -> str:
    state = xxhash.xxh3_64()
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        state.update(data[start:stop])
    return state.hexdigest()


@contextmanager
def _mapped(file: Path) -> Iterator[memoryview]:
    with file.open("rb") as stream:
        if not stream.seek(0, 2):  # an empty file cannot be mapped
            yield memoryview(b"")
            return
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as m, memoryview(m) as data:
            yield data
