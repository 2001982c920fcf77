"""Names and numbers, written for people."""

import math
import re
import unicodedata
from collections.abc import Sequence

from ldscope.engine.diagnoses import Z95
from ldscope.errors import some

# Controls, the marks that turn the direction of what follows, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    r"""Text in which nothing is hidden. Only line breaks stay as they are.

    >>> print(printable("a\x00b\u202e"))
    a\x00b\u202e
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def short(name: str, limit: int = 40) -> str:
    """A name on one line, about `limit` letters wide. Both ends stay, as names differ at either."""
    name = printable(name).replace("\n", r"\n")
    if (wide := width(name)) > limit:
        half = max(2, limit * len(name) // wide // 2)
        name = f"{name[:half]}…{name[1 - half :]}"
    leftwards = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in name)
    return name + "\N{LEFT-TO-RIGHT MARK}" * leftwards  # else it would reorder the numbers after it


def width(text: str) -> int:
    """In Latin letters, of which a Chinese character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def names(items: Sequence[str], limit: int = 3) -> str:
    return some((short(name, 60) for name in items), limit)


def number(value: float, se: float | None = None) -> str:
    """To the second digit of its standard error, or else to three digits.

    >>> number(0.004637, 0.00067), number(1.28217, 0.149), number(3.85e-7, 1.3e-7), number(1234.5)
    ('0.00464', '1.28', '3.9e-07', '1,234')
    """
    scale = se if se and math.isfinite(se) else abs(value) / 10
    if not scale or not math.isfinite(value):
        return f"{value:g}"
    places = 1 - math.floor(math.log10(scale))
    if places <= 6 and abs(value) < 1e12:
        return f"{value:z,.{max(places, 0)}f}"
    digits = places + math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(digits, 1), 3)}e}"


def interval(value: float, se: float | None) -> str:
    if se is None:
        return "no standard error"
    return f"95% CI {number(value - Z95 * se, se)} to {number(value + Z95 * se, se)}"


def estimate(value: float, se: float | None) -> str:
    return f"{number(value, se)} ({interval(value, se)})"


def sides(above: int, below: int, null: int, among: str) -> str:
    """How many tests pass on each side of their null value."""
    if not above + below:
        return f"cannot be told from {null} in any of {among}, after Bonferroni correction"
    found = [f"{side} {null} in {n:,}" for side, n in (("above", above), ("below", below)) if n]
    return f"is {' and '.join(found)} of {among}, after Bonferroni correction"


def p_value(p: float) -> str:
    return "P < 1e-300" if p < 1e-300 else f"P = {p:.2g}"
