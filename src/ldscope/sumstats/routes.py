"""The routes from a GWAS's statistics to Z, and how far rounding can move each."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats

_FULL_DIGITS = 9
EFFECT_FIELDS = ("SIGN", "BETA", "OR", "SCORE")
SIGN_FIELDS = ("Z", *EFFECT_FIELDS)
_Z_95 = 1.959963984540054
_LN_10 = np.log(10)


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


@dataclass
class StatisticColumns:
    """A file's columns of test statistics, and how they are to be read."""

    written: dict[str, str]
    """Each field's column name."""
    source: object
    numbers: Callable[[pl.Series], pl.Series]
    unturned_z: bool = False
    """Whether the sign must come from the effect, as Z may be for the other allele."""
    se_of_odds_ratio: bool = False


class Statistics:
    """Some rows' statistics as arrays, made when asked for. NaN is missing."""

    def __init__(self, frame: pl.DataFrame, columns: StatisticColumns) -> None:
        self.frame, self.columns = frame, columns
        self._arrays: dict[str, Floats] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.columns.written

    def __getitem__(self, name: str) -> Floats:
        if name not in self._arrays:
            cells = self.frame[name]
            if name == "SIGN":
                cells = cells.replace({"+": "1", "-": "-1"})
            elif name == "P":
                cells = without_bounds(cells)
            values = self.columns.numbers(cells).to_numpy()
            if name == "SE" and self.columns.se_of_odds_ratio:
                values = values / (self["OR"] if "OR" in self else np.exp(self["BETA"]))
            if name == "Z" and self.columns.unturned_z:
                effect = self.effect(EFFECT_FIELDS)
                values = np.where(np.abs(effect) > 0, np.copysign(values, effect), values)
            self._arrays[name] = values
        return self._arrays[name]

    def subset(self, kept: np.ndarray) -> "Statistics":
        return self if kept.all() else Statistics(self.frame.filter(pl.Series(kept)), self.columns)

    def effect(self, names: Collection[str]) -> Floats:
        """The first of these fields that is not 0, or else any that is. An OR counts as its log."""
        first = np.full(self.frame.height, np.nan)
        for name in filter(self.__contains__, names):
            values = np.log(self[name]) if name == "OR" else self[name]
            first = np.where(np.isnan(first) | ((first == 0) & (np.abs(values) > 0)), values, first)
        return first

    @cached_property
    def sign(self) -> Floats:
        """1 or -1. An effect that was rounded to -0.0 is still negative."""
        if not any(name in self for name in SIGN_FIELDS):
            return np.ones(self.frame.height)
        effect = self.effect(SIGN_FIELDS)
        return np.where(np.isfinite(effect), np.copysign(1, effect), np.nan)

    def ln_p(self) -> Floats:
        return ln_of_p(self["P"], self.frame["P"])


def ln_of_p(p: Floats, cells: pl.Series) -> Floats:
    """ln P, from the text of its `cells` where P is too small for a float."""
    logs = np.log(np.where(p <= 1, p, np.nan))
    if cells.dtype == pl.String and len(tiny := np.flatnonzero(p < 1e-300)):
        text = cells.gather(tiny).str.replace(",", ".", literal=True)
        parts = text.str.extract_groups(r"([\d.]+)[eE](-\d+)").struct.unnest()
        mantissa, power = parts.cast(pl.Float64, strict=False).to_numpy().T
        logs[tiny] = np.log(mantissa) + power * _LN_10
    return logs


def without_bounds(cells: pl.Series) -> pl.Series:
    """P as text, with a bound such as <2e-16 as 0, and one such as >0.05 as missing."""
    if cells.dtype != pl.String or str(cells.max() or "") < "<":  # digits sort before both
        return cells
    return cells.str.replace(r"^\s*[<≤].*", "0").str.replace(r"^\s*[>≥].*", "NA")


Errors = Callable[[str], Floats]  # a field's rounding error, row by row


@dataclass(frozen=True)
class Route:
    """A way to Z, and the most that rounding can have moved it."""

    fields: tuple[str, ...]
    formula: str
    z: Callable[[Statistics], Floats]
    error: Callable[[Statistics, Errors, Floats], Floats]


def z_of_ln_p(ln_p: Floats) -> Floats:
    """|Z| whose two-sided normal P has this logarithm."""
    from scipy.special import ndtri_exp

    return np.abs(ndtri_exp(ln_p - np.log(2)))


def _per_ln_p(size: Floats) -> Floats:
    """d|Z| / d ln P, which is Mills' ratio, to within 6%."""
    return 2 / (size + np.sqrt(size**2 + 8 / np.pi))


def _over(effect: Floats, se: Floats) -> Floats:
    return np.where((se > 0) & (se < np.inf), effect / se, np.nan)


def _p_error(rows: Statistics, error: Errors, size: Floats) -> Floats:
    relative = np.where(rows["P"] > 1e-300, error("P") / rows["P"], 0.05)
    return relative * _per_ln_p(size)


def _interval_error(effect: Floats, width: Floats, size: Floats, ends: Floats) -> Floats:
    return (2 * _Z_95 * effect + size * ends) / width


ROUTES = (
    Route(("Z",), "{}", lambda r: r["Z"], lambda r, e, z: e("Z")),
    Route(
        ("CHISQ",),
        "the root of {}",
        lambda r: r.sign * np.sqrt(r["CHISQ"]),
        lambda r, e, z: np.sqrt(z**2 + e("CHISQ")) - z,
    ),
    Route(
        ("BETA", "SE"),
        "{} / {}",
        lambda r: _over(r["BETA"], r["SE"]),
        lambda r, e, z: (e("BETA") + z * e("SE")) / r["SE"],
    ),
    Route(
        ("SCORE", "VAR"),
        "{} / sqrt({})",
        lambda r: _over(r["SCORE"], np.sqrt(r["VAR"])),
        lambda r, e, z: e("SCORE") / np.sqrt(r["VAR"]) + z * e("VAR") / (2 * r["VAR"]),
    ),
    Route(
        ("OR", "SE"),
        "ln({}) / {}",
        lambda r: _over(np.log(r["OR"]), r["SE"]),
        lambda r, e, z: (e("OR") / r["OR"] + z * e("SE")) / r["SE"],
    ),
    Route(
        ("LOG10P",),
        "{} (as -log10 P)",
        lambda r: r.sign * z_of_ln_p(-np.abs(r["LOG10P"]) * _LN_10),
        lambda r, e, z: e("LOG10P") * _LN_10 * _per_ln_p(z),
    ),
    Route(("P",), "{}", lambda r: r.sign * z_of_ln_p(r.ln_p()), _p_error),
    Route(
        ("OR", "LOWER", "UPPER"),
        "{} and its 95% interval ({} to {})",
        lambda r: _over(2 * _Z_95 * np.log(r["OR"]), np.abs(np.log(r["UPPER"] / r["LOWER"]))),
        lambda r, e, z: _interval_error(
            e("OR") / r["OR"],
            np.abs(np.log(r["UPPER"] / r["LOWER"])),
            z,
            e("LOWER") / r["LOWER"] + e("UPPER") / r["UPPER"],
        ),
    ),
    Route(
        ("BETA", "LOWER", "UPPER"),
        "{} and its 95% interval ({} to {})",
        lambda r: (
            _over(2 * _Z_95 * r["BETA"], r["UPPER"] - r["LOWER"])
            + np.where((r["LOWER"] <= r["BETA"]) & (r["BETA"] <= r["UPPER"]), 0, np.nan)
        ),
        lambda r, e, z: _interval_error(
            e("BETA"), r["UPPER"] - r["LOWER"], z, e("LOWER") + e("UPPER")
        ),
    ),
)


def routes_among(fields: Collection[str]) -> list[Route]:
    """The routes to Z that these fields offer, best first."""
    return [route for route in ROUTES if all(name in fields for name in route.fields)]
