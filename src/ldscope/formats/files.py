"""The paths of inputs, with `@` for the chromosome, and ways to notice that one has changed.

A pipe can be read only once, so it is copied, and opened as that copy.
"""

import glob
import hashlib
import logging
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path, PosixPath
from tempfile import NamedTemporaryFile
from typing import IO, TYPE_CHECKING

import xxhash

from ldscope.errors import InputError, some
from ldscope.formats.spellings import chromosome_name, find_chromosome

if TYPE_CHECKING:
    import polars as pl

PathLike = str | os.PathLike[str]
_USUAL_CHROMOSOME = re.compile(r"\d+[A-Za-z]?|[IVX]+|XY|MT?|[YZW]")

log = logging.getLogger(__name__)
_LOCK = threading.Lock()
_COPIES: dict[tuple[int, int], IO[bytes] | str] = {}  # or why there is none; by device and inode
_CALLS: list[None] = []  # one item for each call that may still read them


def user_path(path: PathLike) -> Path:
    """The path with `~` expanded. As in a shell, a `~name` that is no user's stays as it is."""
    text = str(path) if isinstance(path, Path) else path  # a pipe's own name, not its copy's
    return Path(os.path.expanduser(text))  # noqa: PTH111 - pathlib raises for such a name


def not_a_file(path: Path) -> InputError:
    """The error for a path at which there is no file."""
    cause = "is a folder or a device, not a file" if path.exists() else "does not exist"
    return InputError(f"{path} {cause}. Check the path.")


def without_compression(name: str) -> str:
    """A file's name, less an ending such as .gz."""
    return re.sub(r"(?i)\.(b?gz|bz2|xz|zst)$", "", name)


def chromosome_order(name: str) -> tuple[float, str]:
    """A sort key that puts 2 before 10, and numbers before letters."""
    digits = re.match(r"\d+", name)
    return (int(digits[0]) if digits else float("inf"), name)


def expand(pattern: PathLike) -> dict[str | None, Path]:
    """The files that a path names, by what `@` stands for in each; `None` keys a plain path.

    A contig may have any name, so some may be no chromosome's. To read them all, take
    `chromosome_files`.
    """
    path = user_path(pattern)
    if path.is_file() or path.is_fifo():
        return {None: rereadable(path)}
    # An @ in a folder that exists, such as /home/name@site, is only a character.
    literal = next((str(folder) for folder in path.parents if folder.is_dir()), "").count("@")
    parts = str(path).split("@")
    first, rest = "@".join(parts[: literal + 1]), parts[literal + 1 :]
    if not rest:
        raise not_a_file(path)
    shape = re.escape(first) + r"(?P<name>[^\W_][^/]*)" + "(?P=name)".join(map(re.escape, rest))
    candidates = glob.glob("*".join(map(glob.escape, [first, *rest])))  # noqa: PTH207
    files = filter(os.path.isfile, candidates)
    found = {m["name"]: Path(file) for file in files if (m := re.fullmatch(shape, file))}
    if not found:
        raise InputError(f"No file matches {path}, where @ is the chromosome. Check the path.")
    return {name: found[name] for name in sorted(found, key=chromosome_order)}


def chromosome_files(
    pattern: PathLike, held_by: Callable[[str, Path], str | None]
) -> dict[str | None, Path]:
    """Those files of `expand` that make up one genome, with no chromosome twice."""
    if not (files := one_genome(expand(pattern), held_by)):
        raise InputError(
            f"No file that matches {pattern} is named for the chromosome that it holds. Check the "
            "path: @ stands for the chromosome's name alone."
        )
    return files


def read_genome(pattern: PathLike, read: Callable[[Path], "pl.DataFrame"]) -> "pl.DataFrame":
    """The rows of all `chromosome_files`, from a reader whose tables have `CHR`."""
    import polars as pl  # late, as `--help` imports this module

    files = chromosome_files(pattern, lambda _, path: read(path)["CHR"][0])
    return pl.concat(map(read, files.values()))


def one_genome(
    files: dict[str | None, Path], held_by: Callable[[str, Path], str | None]
) -> dict[str | None, Path]:
    """The files that are named for a chromosome, without such others as `6_old` and `all`.

    A name such as 7 or X is trusted. For any other, `held_by(name, path)` gives the file's first
    chromosome, which the name must be, or None for a file of another kind.
    """
    taken: dict[str, str] = {}
    others = []
    for name in plainest_first(files):
        path, own = files[name], chromosome_name(name)
        held = own if is_usual(name) else held_by(name, path)
        if held is None or name.endswith(f".{held}"):  # a file of a set with a longer prefix
            continue
        if chromosome_name(held) == own and own not in taken:
            taken[own] = name
        else:
            others.append((path, chromosome_name(held)))
    for path, held in others if taken else ():
        if held not in taken:
            raise InputError(
                f"{path} matches the pattern, but is not named for chromosome {held}, which no "
                "other file holds. Give each chromosome a file of its name, or move this one away."
            )
        _note_skipped(path, held)
    kept = {None, *taken.values()}
    return {name: path for name, path in files.items() if name in kept}


def plainest_first(names: Iterable[str | None]) -> list[str]:
    """The names in the order in which they claim a chromosome: 6 before chr6, and both before all.

    >>> plainest_first(["all", "chr6", "6"])
    ['6', 'chr6', 'all']
    """
    return sorted(filter(None, names), key=lambda name: (not is_usual(name), len(name)))


def is_usual(name: str) -> bool:
    """Whether a name, such as 7, chrX or 2L, can only be a chromosome's."""
    return bool(_USUAL_CHROMOSOME.fullmatch(chromosome_name(name)))


@cache  # a command looks for its files several times
def _note_skipped(path: Path, chromosome: str) -> None:
    log.info("%s is skipped: it repeats chromosome %s.", path, chromosome)


def for_chromosome(pattern: PathLike, chromosome: str) -> Path:
    """The file for one chromosome: the path itself, unless it has an `@`."""
    files = expand(pattern)
    if None in files:
        return files[None]
    by_name = {chromosome_name(name): files[name] for name in reversed(plainest_first(files))}
    if (name := find_chromosome(chromosome, by_name)) is None:
        raise InputError(f"{pattern} has no file for chromosome {chromosome}. Add one.")
    return by_name[name]


def digest(path: Path) -> str:
    """A fingerprint of a file's bytes."""
    with rereadable(path).open("rb") as file:
        return "xxh3:" + hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


class Stamps:
    """The sizes and modification times of some files, which show a change without a reading."""

    def __init__(self, paths: Iterable[Path]) -> None:
        files = (path for path in paths if not user_path(path).is_fifo())  # a pipe is read once
        self._stamps = {path.absolute(): stamp(path) for path in files}  # for workers elsewhere

    def check(self) -> None:
        if changed := [str(path) for path, was in self._stamps.items() if stamp(path) != was]:
            raise InputError(
                f"{some(changed)} changed or went missing while in use. Shards finished before "
                "that are kept. Run the same command again, which compares the contents."
            )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check before and after some work. A change also explains any error in it."""
        self.check()
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def stamp(path: Path) -> tuple[int, int] | None:
    """A file's size and modification time, or None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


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
