"""A fast route for wide tables of short decimals, such as 97 LD scores a SNP.

Eight characters are read as one word and turned into a number by integer arithmetic. A whole number
of up to 15 digits over a power of ten is correctly rounded, so the values equal any other parser's.
With `pl.read_csv`, `h2` from the text files of 97 scores for 1.2 million SNPs takes 1.5x as long.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ldscope.jit import inline, kernel

_TAB, _NEWLINE, _MINUS, _POINT, _ZERO, _E = b"\t\n-.0e"
_POWERS = 10.0 ** np.arange(23)
_SIGNED_POWERS = np.concatenate([_POWERS[:8], -_POWERS[:8]])
_ONES = np.uint64(0x0101_0101_0101_0101)
_HIGHS, _ZEROS = _ONES * np.uint64(0x80), _ONES * np.uint64(_ZERO)


def split_wide(chunk: bytes, n_leading: int, n_numbers: int) -> tuple[bytes, NDArray] | None:
    """Lines of tab-separated cells as their leading cells, still text, and (numbers, lines).

    None if any line is of another width, or any number is not plain.
    """
    text = np.frombuffer(chunk + bytes(8), np.uint8)
    words = np.ndarray(len(chunk) + 1, np.uint64, text, strides=(1,))
    n_lines = np.count_nonzero(text == _NEWLINE)
    if not chunk.endswith(b"\n") or 2 * n_lines * n_numbers > len(chunk):
        return None
    # An odd row length keeps the rows from competing for the same lines of the cache.
    numbers, leading = np.empty((n_numbers, n_lines | 9)), np.empty(len(chunk), np.uint8)
    used = _split(text, words, n_lines, n_leading, leading, numbers)
    return None if used < 0 else (leading[:used].tobytes(), numbers[:, :n_lines])


@kernel
def _split(
    text: NDArray, words: NDArray, n_lines: int, n_leading: int, leading: NDArray, numbers: NDArray
) -> int:
    """Returns the length of the leading text, or -1."""
    at = used = 0
    for line in range(n_lines):
        tabs = 0
        while tabs < n_leading:
            if text[at] == _NEWLINE:
                return -1
            tabs += text[at] == _TAB
            leading[used] = _NEWLINE if tabs == n_leading else text[at]
            at, used = at + 1, used + 1
        for column in range(len(numbers)):
            word = words[np.uint64(at)]
            end = _NEWLINE if column == len(numbers) - 1 else _TAB
            if word & np.uint64(0xFFFE) == np.uint64(end << 8 | _ZERO):  # a lone 0 or 1
                value, length = float(word & np.uint64(1)), 1
            else:
                value, length = _short_decimal(word)
                if not length:
                    value, length = _any_decimal(text, at)
                if not length or text[np.uint64(at + length)] != end:
                    return -1
            numbers[column, line], at = value, at + length + 1
    return used


@inline
def _first_below(word: np.uint64, limit: int) -> np.uint64:
    """The first bit of the first of eight characters that is below `limit`; 64 if none is."""
    below = word - _ONES * np.uint64(limit) & ~word & _HIGHS
    return np.uint64(trailing_zeros(below)) & np.uint64(0x78)  # type: ignore[call-arg]


@inline
def _short_decimal(word: np.uint64) -> tuple[float, int]:
    """A number like -12.345 that ends within the word, and its length, which is 0 if none does."""
    one, eight = np.uint64(1), np.uint64(8)
    bits = _first_below(word, _NEWLINE + 1)  # the next cell waits for this alone
    sign = eight * np.uint64(word & np.uint64(0xFF) == np.uint64(_MINUS))
    word >>= sign
    whole = _first_below(word, _ZERO) & np.uint64(63)
    point = eight * np.uint64(word >> whole & np.uint64(0xFF) == np.uint64(_POINT))
    before, digits = (one << whole) - one, bits - sign - point
    word = (word & before | word >> point & ~before) ^ _ZEROS
    word <<= np.uint64(64) - digits & np.uint64(63)
    if (bits == 64) | (digits == 0) | ((word + _ONES * np.uint64(0x76) | word) & _HIGHS != 0):
        return 0.0, 0
    word = word * np.uint64(10 << 8 | 1) >> eight & np.uint64(0x00FF_00FF_00FF_00FF)
    word = word * np.uint64(100 << 16 | 1) >> np.uint64(16) & np.uint64(0x0000_FFFF_0000_FFFF)
    word = word * np.uint64(10_000 << 32 | 1) >> np.uint64(32)
    return np.int64(word) / _SIGNED_POWERS[(digits - whole) // eight + sign], np.int64(
        bits // eight
    )  # type: ignore[return-value]


@inline
def _any_decimal(text: NDArray, start: int) -> tuple[float, int]:
    """As `_short_decimal`, for up to 15 significant digits and a small exponent."""
    at = start + (text[start] == _MINUS)
    number = digits = power = points = 0
    while number < 10**15 and (_ZERO <= text[at] <= _ZERO + 9 or text[at] == _POINT):
        if text[at] == _POINT:
            points += 1
        else:
            number, digits, power = 10 * number + text[at] - _ZERO, digits + 1, power + points
        at += 1
    if text[at] == _E and text[at + 1] == _MINUS:
        tens, units = int(text[at + 2]) - _ZERO, int(text[at + 3]) - _ZERO
        power, at = (
            power + (10 * tens + units if 0 <= tens <= 9 and 0 <= units <= 9 else 99),
            at + 4,
        )
    if not digits or points > 1 or number >= 10**15 or power >= len(_POWERS):
        return 0.0, 0
    return number / _POWERS[power] * (-1 if text[start] == _MINUS else 1), at - start
