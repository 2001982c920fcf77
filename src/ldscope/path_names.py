"""Explain the failures that come of a path whose name is not UTF-8.

Python holds such a name's bytes as lone surrogates. Its own files open, but Polars and the readers
of genotypes take only Unicode, and each fails in a way of its own.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from ldscope.errors import InputError

_UNDECODED = re.compile("[\udc80-\udcff]")


def spelled_out(name: str) -> str:
    r"""A name with its undecoded bytes as escapes, so that any table or file can hold it.

    >>> print(spelled_out("gr\udcf6sse"))
    gr\xf6sse
    """
    return _UNDECODED.sub(lambda byte: f"\\x{ord(byte[0]) - 0xDC00:x}", name)


@contextmanager
def explaining_names(arguments: object) -> Iterator[None]:
    """If the block fails unexpectedly while it works with such a name, say so instead."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        refused = error.object if isinstance(error, UnicodeEncodeError) else None
        names = [*_names([arguments, refused, os.getenv("TMPDIR")])]
        with suppress(OSError, ValueError):  # the working folder, then where links lead
            names += [*map(os.path.realpath, [os.curdir, *names])]
        name = next(filter(_UNDECODED.search, names), None)
        if name is None or (isinstance(error, OSError) and error.errno):
            raise
        raise InputError(
            f"The name {spelled_out(name)} is not UTF-8, which this command needs. Rename the "
            "file or folder, or work in another."
        ) from error


def _names(value: object) -> Iterator[str]:
    """All the text among some arguments."""
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif isinstance(value, Mapping):
        yield from _names([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _names(item)
