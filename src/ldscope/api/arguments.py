"""Arguments that may be one thing or several, and the files that an output may replace."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeGuard

from xopen import xopen

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, expand, user_path
from ldscope.formats.frames import is_frame

_HEADER_BYTES = 256


def is_path(value: object) -> TypeGuard[PathLike]:
    """Whether an argument is a path or a name, and not data in memory."""
    return isinstance(value, str | os.PathLike)


def listed(given: object) -> list[Any]:
    """A path, a word, a number or a table is one item. None is none."""
    if isinstance(given, Iterable) and not (is_path(given) or _is_table(given)):
        return list(given)
    return [] if given is None else [given]


def _is_table(value: Any) -> bool:
    """A pandas series of text, such as paths, is a list. One of numbers is a table by SNP."""
    return is_frame(value) and not (getattr(value, "ndim", 2) == 1 and value.dtype.kind == "O")


def refuse_inputs(out: PathLike, inputs: Iterable[object]) -> None:
    """Stop if writing `out` would destroy one of those `inputs` that are paths."""
    out, files = user_path(out), list[Path]()
    for given in filter(is_path, inputs):
        with suppress(InputError):  # its reader will say what is wrong with it
            files += expand(given).values()
    if out.exists() and any(map(out.samefile, files)):
        raise InputError(f"{out} is an input, and would be lost. Give the output another name.")


def refuse_other_files(out: PathLike, header: bytes, kind: str) -> None:
    """Stop if `out` has contents that do not begin with the pattern `header`, as a `kind` does."""
    out = user_path(out)
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the output the name of a file.")
    if not (out.is_file() and out.stat().st_size):
        return
    start = b""
    # Each decompressor has errors of its own, and a file that raises any is none of ours.
    with suppress(Exception), xopen(out, "rb", threads=0) as file:
        start = file.read(_HEADER_BYTES)
    if not re.match(header, start):
        raise InputError(
            f"{out} is not {kind}, and would be lost. Give the output another name, or delete "
            "that file."
        )
