"""The paths of inputs: `@` for the chromosome, and digests."""

import glob
import hashlib
import os
import re
from pathlib import Path

import xxhash

from ldscope.errors import InputError
from ldscope.formats.chromosomes import chromosome_name, find_chromosome
from ldscope.formats.pipes import rereadable

PathLike = str | os.PathLike[str]
_CHROMOSOME = r"(?P<chromosome>\d+[A-Za-z]?|[IVX]+|XY|MT?|[YZW])"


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
    """The files that a path names, by what `@` stands for in each; `None` keys a plain path."""
    path = user_path(pattern)
    if path.is_file() or path.is_fifo():
        return {None: rereadable(path)}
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
    with rereadable(path).open("rb") as file:
        return "xxh3:" + hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
