"""How finely a column of numbers was written."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats

_FULL_DIGITS = 9


@dataclass(frozen=True)
class Rounding:
    """Writers keep a number of significant digits or of decimals; either may bind."""

    digits: int = _FULL_DIGITS
    decimals: int = 30

    @classmethod
    def of(cls, sample: Floats) -> "Rounding":
        """Judge from values of the column.

        >>> Rounding.of(np.array([0.0123, 0.0004, 0.0017]))
        Rounding(digits=3, decimals=4)
        """
        size = np.abs(sample[np.isfinite(sample) & (np.abs(sample) > 1e-300)])
        if not len(size):
            return cls()
        power = np.floor(np.log10(size))
        digits = np.full(len(size), _FULL_DIGITS)
        for count in range(_FULL_DIGITS - 1, 0, -1):
            digits[_is_whole(size / 10.0**power * 10.0 ** (count - 1))] = count
        decimals = np.sort(digits - 1 - power)[int(0.9 * len(size))]
        return cls(int(digits.max()), int(min(decimals, cls.decimals)))

    def error(self, values: Floats) -> Floats:
        """Half a unit of each value's last place."""
        size = np.abs(values)
        by_digits = 10.0 ** (np.floor(np.log10(size)) + 1 - self.digits)
        step = 10.0**-self.decimals
        on_grid = _is_whole(size / step) & ((size == 0) | (size > step / 2))
        return np.maximum(by_digits, step * on_grid) / 2


def _is_whole(values: Floats) -> NDArray[np.bool_]:
    return np.abs(values - np.rint(values)) < 1e-6
