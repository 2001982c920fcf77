"""Checksums of a store's files. A table has one for each column, so a fit checks what it reads."""

import json
import mmap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from ldscope.formats.parquet_layout import column_spans

CHECKSUMS = "checksums.json"
Record = dict[str, Any]
_REST = ""  # in place of a column's name: the bytes that belong to no column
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
    """None if the file is missing or damaged."""
    try:
        return unsealed(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


def of_file(file: Path) -> Record:
    """The file's `size`, and its `parts`: by column, a checksum and the spans that it covers."""
    with _mapped(file) as data:
        chunks = column_spans(data) if file.suffix == ".parquet" else []
        first = last = chunks[0][0] if chunks else 0
        spans: dict[str, list[int]] = {}
        for _, stop, name in chunks:  # what lies between two chunks goes with the later one
            spans.setdefault(name, []).extend([last, stop])
            last = stop
        spans[_REST] = [0, first, last, len(data)]
        parts = {name: [_checksum(data, edges), *edges] for name, edges in spans.items()}
        return {"size": len(data), "parts": parts}


def matches(file: Path, entry: Record, columns: Sequence[str] | None = None) -> bool:
    """Whether a file is as `of_file` found it: all of it, or all that these columns need."""
    parts = entry["parts"]
    wanted = (
        parts.values() if columns is None else [parts[n] for n in (_REST, *columns) if n in parts]
    )
    try:
        with _mapped(file) as data:
            return len(data) == entry["size"] and all(
                _checksum(data, edges) == checksum for checksum, *edges in wanted
            )
    except FileNotFoundError:
        return False


def damaged_files(folder: Path, files: Record) -> Iterable[str]:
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
