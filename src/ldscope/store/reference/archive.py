"""Unpack a downloaded file, and find an entry's files in it by their pattern."""

import bz2
import gzip
import re
import shutil
import tarfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import IO

from ldscope.errors import some
from ldscope.store.reference.catalogue import KINDS, Entry

AUTOSOMES = [str(number) for number in range(1, 23)]
_TARS = (".tgz", ".tar.gz", ".tar.bz2")
_BLOCK = 1 << 20


class UnusableError(Exception):
    """A file is not what the catalogue describes. The text continues "The file ..."."""


def unpack(file: Path, folder: Path) -> None:
    """Unpack a tar archive into `folder`, or copy any other file there, checking every CRC."""
    with file.open("rb") as stream:
        start = stream.read(256).lstrip()
        if not start or start.startswith(b"<"):
            raise UnusableError("is a web page, not data" if start else "is empty")
        stream.seek(0)
        try:
            if file.name.endswith(_TARS):
                _untar(stream, file.name, folder, nested=False)
                return
            if file.suffix == ".gz":
                _drain(gzip.GzipFile(fileobj=stream))
        except (EOFError, OSError, tarfile.TarError, zlib.error) as error:
            if getattr(error, "errno", None):  # the disk's fault; bad compression has no number
                raise
            raise UnusableError(f"is cut short or damaged ({error})") from error
    shutil.copyfile(file, folder / file.name)


def _untar(stream: IO[bytes], name: str, folder: Path, *, nested: bool) -> None:
    """Write the plain files, and those of archives one level down. Links are never made."""
    plain = bz2.BZ2File(stream) if name.endswith(".bz2") else gzip.GzipFile(fileobj=stream)
    with tarfile.open(fileobj=plain, mode="r|") as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            if path.is_absolute() or ".." in path.parts:
                raise UnusableError(f"has a member outside its own folder ({member.name!r})")
            is_mac_metadata = path.name.startswith("._")
            if not member.isfile() or is_mac_metadata:
                continue
            content, target = archive.extractfile(member), folder / path
            assert content is not None
            if path.name.endswith(_TARS) and not nested:
                _untar(content, path.name, target.parent, nested=True)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as out:
                shutil.copyfileobj(content, out, _BLOCK)
    _drain(plain)  # tar stops at its end mark, before the CRC


def _drain(stream: gzip.GzipFile | bz2.BZ2File) -> None:
    while stream.read(_BLOCK):
        pass


def find(entry: Entry, files: Collection[str]) -> str:
    """The entry's path among `files`, in the form that commands take, with `@` if it has one."""
    kind = KINDS[entry.kind]
    suffix = kind.suffixes[0]
    name = re.escape(entry.pattern).replace(r"\*", "[^/]*").replace("@", r"(?<!\d)\d+")
    before, at, after = name.partition(r"(?<!\d)\d+")
    shape = re.compile(f"((?:.*/)?{before}){at}({after}){re.escape(suffix)}")
    stems = {("@" if at else "").join(m.groups()) for f in files if (m := shape.fullmatch(f))}
    if len(stems) != 1:
        found = f"several ({some(sorted(stems))})" if stems else f"none among {some(sorted(files))}"
        raise UnusableError(f"should hold one set of {entry.pattern}{suffix}, but has {found}")
    (stem,) = stems
    needed = [stem.replace("@", name) + end for name in AUTOSOMES for end in kind.suffixes]
    if missing := [file for file in dict.fromkeys(needed) if file not in files]:
        raise UnusableError(f"lacks {some(missing)}")
    return stem if kind.is_prefix else stem + suffix
