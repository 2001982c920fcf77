"""Paths in and out: `@` for the chromosome, digests, and outputs that appear whole."""

import glob
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import xxhash

from ldscope.errors import InputError, some
from ldscope.formats.chromosomes import chromosome_name, find_chromosome

PathLike = str | os.PathLike[str]
DRAFT_PREFIX = ".draft-"
_CHROMOSOME = r"(?P<chromosome>\d+[A-Za-z]?|[IVX]+|XY|MT?|[YZW])"


def user_path(path: PathLike) -> Path:
    """The path with `~` expanded. As in a shell, a `~name` that is no user's stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib raises for such a name


def not_a_file(path: Path) -> InputError:
    """The error for a path at which there is no file."""
    cause = "is a folder or a pipe, not a file" if path.exists() else "does not exist"
    return InputError(f"{path} {cause}. Check the path.")


def without_compression(name: str) -> str:
    """A file's name, less an ending such as .gz."""
    return re.sub(r"(?i)\.(b?gz|bz2|xz|zst)$", "", name)


def chromosome_order(name: str) -> tuple[float, str]:
    """A sort key that puts 2 before 10, and numbers before letters."""
    digits = re.match(r"\d+", name)
    return (int(digits[0]) if digits else float("inf"), name)


def expand(pattern: PathLike) -> dict[str | None, Path]:
    """The files that a path names, by what `@` stands for in each; `None` keys a plain path."""
    path = user_path(pattern)
    if path.is_file():
        return {None: path}
    # An @ in a folder that exists, such as /home/name@site, is only a character.
    literal = next((str(folder) for folder in path.parents if folder.is_dir()), "").count("@")
    parts = str(path).split("@")
    first, rest = "@".join(parts[: literal + 1]), parts[literal + 1 :]
    if not rest:
        raise not_a_file(path)
    shape = re.escape(first) + _CHROMOSOME + "(?P=chromosome)".join(map(re.escape, rest))
    candidates = glob.glob("*".join(map(glob.escape, [first, *rest])))  # noqa: PTH207
    found = {m["chromosome"]: Path(name) for name in candidates if (m := re.fullmatch(shape, name))}
    if not found:
        raise InputError(f"No file matches {path}, where @ is the chromosome. Check the path.")
    return {name: found[name] for name in sorted(found, key=chromosome_order)}


def for_chromosome(pattern: PathLike, chromosome: str) -> Path:
    """The file for one chromosome: the path itself, unless it has an `@`."""
    files = expand(pattern)
    if None in files:
        return files[None]
    by_name = {chromosome_name(str(name)): path for name, path in files.items()}
    if (name := find_chromosome(chromosome, by_name)) is None:
        raise InputError(f"{pattern} has no file for chromosome {chromosome}. Add one.")
    return by_name[name]


def digest(path: Path) -> str:
    """A fingerprint of a file's bytes."""
    with path.open("rb") as file:
        return "xxh3:" + hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@contextmanager
def whole(final: PathLike) -> Iterator[Path]:
    """Yield a working name for a file or folder, and rename it to `final` if all goes well."""
    final = user_path(final).absolute()
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise InputError(f"{final} is a pipe or a device. Give --out the name of a file.")
    name, final = final.name, Path(os.path.realpath(final))  # a link is followed, not replaced
    draft = final.parent / f"{DRAFT_PREFIX}{os.urandom(6).hex()}-{name}"
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(final)
    except OSError as error:
        raise InputError(
            f"Cannot write {final}: {error.strerror or error}. "
            "Make room, or choose another place with --out."
        ) from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        elif draft.exists():
            draft.unlink()


@dataclass(frozen=True)
class OutputFolder:
    """A kind of folder whose JSON record has this `format`, and lists our `files` in it."""

    record: str
    format: str

    def earlier_files(self, out: Path, names: Iterable[str]) -> set[str]:
        """The files of an earlier run in `out`. Refuses if a user's file has one of `names`."""
        if not out.exists():
            return set()
        if not out.is_dir():
            raise InputError(f"{out} is a file. Give --out a folder.")
        present = {path.name for path in out.iterdir()}
        try:
            record = json.loads((out / self.record).read_bytes())
            ours = present.intersection(record["files"] if record["format"] == self.format else ())
        except (OSError, ValueError, KeyError, TypeError):
            ours = set()
        if in_the_way := (present & {self.record, *names}) - ours:
            raise InputError(
                f"{out} holds {some(sorted(in_the_way))}, which no {self.record} from ldscope "
                "lists as its own. Give --out another folder, or move what is in the way."
            )
        return ours

    @contextmanager
    def replacing(self, out: Path) -> Iterator[Path]:
        """Yield a working folder, whose files then replace an earlier run's. All others stay."""
        if not out.exists():
            with whole(out) as draft:
                draft.mkdir()
                yield draft
            return
        self.earlier_files(out, ())
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=out) as folder:
            yield Path(folder)
            names = {path.name for path in Path(folder).iterdir()}
            stale = self.earlier_files(out, names) - names
            try:
                self._move_in(Path(folder), out, stale)
            except KeyboardInterrupt:  # to stop here would leave a mix of two runs
                self._move_in(Path(folder), out, stale)
                raise

    def _move_in(self, folder: Path, out: Path, stale: Iterable[str]) -> None:
        for name in stale:
            (out / name).unlink(missing_ok=True)
        for path in sorted(folder.iterdir(), key=lambda path: path.name == self.record):  # it last
            path.replace(out / path.name)
