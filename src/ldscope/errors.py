"""The one exception for a problem that the user can put right, and phrases for any message."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Event

in_ldsc_script = Event()  # set for the whole process by each of ldsc's scripts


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
    """
    >>> counted(1, "trait"), counted(1200, "SNP")
    ('1 trait', '1,200 SNPs')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(values: Iterable[float]) -> str:
    """
    >>> span([1200, 80.2]), span([30, 30.1])
    ('80 to 1,200', '30')
    """
    low, high = min(values := list(values)), max(values)
    return f"{low:,.0f}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}"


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
