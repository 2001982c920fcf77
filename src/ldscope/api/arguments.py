"""Arguments that may be one thing or several."""

import os
from collections.abc import Iterable
from typing import Any, TypeGuard

from ldscope.formats.files import PathLike
from ldscope.formats.frames import is_frame


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def listed(given: object) -> list[Any]:
    """A path, a word, a number or a table is one item. None is none."""
    if isinstance(given, Iterable) and not (is_path(given) or _is_table(given)):
        return list(given)
    return [] if given is None else [given]


def _is_table(value: Any) -> bool:
    """A pandas series of text, such as paths, is a list. One of numbers is a table by SNP."""
    return is_frame(value) and not (getattr(value, "ndim", 2) == 1 and value.dtype.kind == "O")
