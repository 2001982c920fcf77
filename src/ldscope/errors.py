"""The one exception for a problem that the user can put right, and phrases for any message."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Event

in_ldsc_script = Event()  # set for the whole process by each of ldsc's scripts
_UNDECODED = re.compile("[\udc80-\udcff]")


class InputError(ValueError):
    """Bad input. The message gives the cause and the remedy, and is shown without a traceback."""


def remedy(native: str, in_script: str) -> str:
    """The advice that fits the running program, as ldsc's scripts have options of their own."""
    return in_script if in_ldsc_script.is_set() else native


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message.

    >>> some("abcd", limit=2)
    'a, b and 2 more'
    """
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "trait"), counted(1200, "SNP")
    ('1 trait', '1,200 SNPs')
    """
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def span(values: Iterable[float]) -> str:
    """The least and the greatest of some values, as whole numbers.

    >>> span([1200, 80.2]), span([30, 30.1])
    ('80 to 1,200', '30')
    """
    low, high = min(values := list(values)), max(values)
    return f"{low:,.0f}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}"


def nearest(word: str, choices: Collection[str]) -> str:
    """A sentence that offers the nearest choice, or lists them.

    >>> nearest("Flanks", ["bed", "flank"])
    "Did you mean 'flank'?"
    """
    from difflib import get_close_matches

    lowered = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), lowered, 1)
    return f"Did you mean {lowered[close[0]]!r}?" if close else f"Choose from: {some(choices, 15)}."


def spelled_out(name: str) -> str:
    r"""A name with its undecoded bytes as escapes, so that any table or file can hold it.

    >>> print(spelled_out("gr\udcf6sse"))
    gr\xf6sse
    """
    return _UNDECODED.sub(lambda byte: f"\\x{ord(byte[0]) - 0xDC00:x}", name)


@contextmanager
def explaining_names(arguments: object) -> Iterator[None]:
    """If the block fails unexpectedly while it works with a name that is not UTF-8, say so.

    Python holds such a name's bytes as lone surrogates. Its own files open, but Polars and the
    readers of genotypes take only Unicode, and each fails in a way of its own.
    """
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


class Failures(dict[str, str]):
    """Why each trait failed, so that one bad trait does not lose the others."""

    @contextmanager
    def of(self, trait: str) -> Iterator[None]:
        """Put bad input inside the block down to this trait, and carry on after the block."""
        try:
            yield
        except (InputError, OSError) as error:
            self[trait] = str(error)

    def error(self) -> InputError:
        """What to raise when no trait is left."""
        messages = list(dict.fromkeys(self.values()))
        if len(messages) == 1:
            return NothingFitted(messages[0], self)
        each = "".join(f"\n  {t}: {text.removeprefix(f'{t}: ')}" for t, text in self.items())
        return NothingFitted(f"No trait could be fitted.{each}", self)


class NothingFitted(InputError):
    """Every trait failed, each for its reason in `failures`."""

    def __init__(self, message: str, failures: Failures | None = None) -> None:
        super().__init__(message)
        self.failures = failures or Failures()
