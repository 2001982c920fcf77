"""Names and numbers, written for people."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from ldscope.errors import some
from ldscope.results.cells import log10_name, number, probability
from ldscope.thresholds import Z95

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
    # Without the mark, such a name would reorder the numbers after it.
    return name + "\N{LEFT-TO-RIGHT MARK}" if leftwards else name


def width(text: str) -> int:
    """In Latin letters, of which a Chinese character takes two."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def names(items: Sequence[str], limit: int = 3) -> str:
    return some((short(name, 60) for name in items), limit)


def interval(value: float, se: float | None) -> str:
    if se is None:
        return "no standard error"
    return f"95% CI {number(value - Z95 * se, se)} to {number(value + Z95 * se, se)}"


def estimate(value: float, se: float | None) -> str:
    return f"{number(value, se)} ({interval(value, se)})"


def own_interval(row: Mapping[str, Any], name: str) -> str:
    """The interval of a row's estimate, from its columns of ends if the result has those."""
    if row.get(f"{name}_low") is None:
        return interval(row[name], row[f"{name}_se"])
    low, high, se = (row[name + end] for end in ("_low", "_high", "_se"))
    if math.isinf(low):
        return "95% CI unbounded" if math.isinf(high) else f"95% CI below {number(high, se)}"
    if math.isinf(high):
        return f"95% CI above {number(low, se)}"
    return f"95% CI {number(low, se)} to {number(high, se)}"


def own_estimate(row: Mapping[str, Any], name: str) -> str:
    return f"{number(row[name], row[f'{name}_se'])} ({own_interval(row, name)})"


def sides(above: int, below: int, null: int, among: str) -> str:
    """How many tests pass on each side of their null value."""
    if not above + below:
        return f"cannot be told from {null} in any of {among}, after Bonferroni correction"
    found = [f"{side} {null} in {n:,}" for side, n in (("above", above), ("below", below)) if n]
    return f"is {' and '.join(found)} of {among}, after Bonferroni correction"


def p_value(row: Mapping[str, Any], name: str) -> str:
    """The P value in a row's column `name`, as a clause."""
    text = probability(row[name], row.get(log10_name(name)))
    return f"P < {text[1:]}" if text[0] == "<" else f"P = {text}"
