"""A text file, compressed or not, as chunks of whole lines. A broken file is always an error."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

from xopen import xopen

from ldscope import progress
from ldscope.errors import InputError
from ldscope.formats.files import not_a_file, rereadable, without_compression

MAX_LINE_BYTES = 16 << 20
_HEAD_BYTES = 32 << 10
_LONGEST_SIGNATURE = 6
_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def line_chunks(path: Path, size: int) -> Iterator[bytes]:
    """Yield about `size` bytes at a time, without a byte-order mark and with LF for line ends.

    Every chunk ends in LF, except a last line that has none, which comes by itself.
    """
    rest = b""
    for block in byte_blocks(path, size):
        if b"\0" in block:
            raise InputError(
                f"{path} is damaged, or is not UTF-8 text. If it is a workbook, an archive or "
                "UTF-16 text, save the table as tab-separated UTF-8; otherwise fetch it again."
            )
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end:
            yield _plain(b"".join([rest, memoryview(block)[:end]]))
            rest = block[end:]
        elif len(rest := rest + block) > MAX_LINE_BYTES:
            raise InputError(
                f"{path} has a line of over {MAX_LINE_BYTES >> 20} MB, so it is damaged or is "
                "not a table. Check that it is the right file."
            )
    yield from _plain(rest).splitlines(keepends=True)


def text_lines(path: Path) -> Iterator[str]:
    """The lines one by one, for small files and the starts of large ones."""
    return (line for chunk in line_chunks(path, _HEAD_BYTES) for line in lines_of(chunk))


def lines_of(chunk: bytes) -> list[str]:
    """Only LF ends a line here, while `str.splitlines` also splits at form feeds and the like."""
    return chunk.decode(errors="replace").removesuffix("\n").split("\n")


def _plain(chunk: bytes) -> bytes:
    chunk = chunk.removeprefix(codecs.BOM_UTF8)
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk


def byte_blocks(path: Path, size: int) -> Iterator[bytes]:
    """Yield a file's bytes, decompressed, `size` at a time."""
    path = rereadable(path)
    with _open(path) as raw, progress.task(f"Reading {path.name}", unit="bytes") as reading:
        reading.total = path.stat().st_size
        try:
            if _lacks_its_end(path, raw):
                raise EOFError("its end is missing")
            with _only_member(raw) or xopen(raw, "rb", threads=0) as file:
                while block := file.read(size):
                    yield block
                    reading.advance(raw.tell() - reading.done)
        except Exception as error:  # each decompressor has exceptions of its own
            raise InputError(
                f"{path} is truncated or damaged ({error}). Download or copy it again."
            ) from error


def _only_member(raw: BinaryIO) -> IO[bytes] | None:
    """The file inside a zip archive that holds just one."""
    if os.pread(raw.fileno(), 4, 0) != b"PK\x03\x04":
        return None
    from zipfile import ZipFile

    archive = ZipFile(raw)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    files = [name for name in names if not name.endswith("/")]
    raw.seek(0)
    return archive.open(files[0]) if len(files) == 1 else None


def _open(path: Path) -> BinaryIO:
    """Open without a name, so that the content and not the suffix says how it is compressed."""
    if not path.is_file():
        raise not_a_file(path)
    try:
        return os.fdopen(os.open(path, os.O_RDONLY), "rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _lacks_its_end(path: Path, raw: BinaryIO) -> bool:
    """Find the cuts that a decompressor accepts: in the signature, and between bgzip blocks."""
    start = os.pread(raw.fileno(), 16, 0)
    if start[:4] == _BGZIP_END[:4] and start[12:14] == b"BC":
        offset = max(0, path.stat().st_size - len(_BGZIP_END))
        return os.pread(raw.fileno(), len(_BGZIP_END), offset) != _BGZIP_END
    return len(start) < _LONGEST_SIGNATURE and without_compression(path.name) != path.name
