"""Z by the most exact route that a file offers.

A row takes the first route that has a value. Where the file's rounding leaves that uncertain, a
finer route that agrees with it takes its place. Routes that contradict each other mean that a
column is not what its name says, and the file is refused. So is one with only coarse routes.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, remedy
from ldscope.formats.layout import name_key
from ldscope.sumstats.plausibility import FEWEST_ROWS, MOST_LOST, SignDoubt
from ldscope.sumstats.rounding import Floats, Rounding

EFFECT_FIELDS = ("SIGN", "BETA", "OR", "SCORE")
SIGN_FIELDS = ("Z", *EFFECT_FIELDS)
EXACT_ENOUGH = 1e-3
_COARSEST = 0.07  # the most that rounding may move Z, as a share of its root mean square
_SAMPLE_ROWS, _MIN_ROWS = 2_000, 20
_Z_95 = 1.959963984540054
_LN_10 = np.log(10)
_CHECK_HEADER = "Correct the header, or remove the wrong column."

Numbers = Callable[[pl.Series], pl.Series]
Mask = NDArray[np.bool_]


class _Rows:
    """Some rows' statistics as arrays, made when asked for. NaN is missing."""

    def __init__(self, frame: pl.DataFrame, reader: "ZReader") -> None:
        self.frame, self.reader = frame, reader
        self._arrays: dict[str, Floats] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.reader.written

    def __getitem__(self, name: str) -> Floats:
        if name not in self._arrays:
            cells = self.frame[name]
            if name == "SIGN":
                cells = cells.replace({"+": "1", "-": "-1"})
            values = self.reader.numbers(without_bounds(cells) if name == "P" else cells).to_numpy()
            if name == "SE" and self.reader.se_of_odds_ratio:
                values = values / (self["OR"] if "OR" in self else np.exp(self["BETA"]))
            if name == "Z" and self.reader.unturned_z:
                effect = self.effect(EFFECT_FIELDS)
                values = np.where(np.abs(effect) > 0, np.copysign(values, effect), values)
            self._arrays[name] = values
        return self._arrays[name]

    def subset(self, kept: np.ndarray) -> "_Rows":
        return self if kept.all() else _Rows(self.frame.filter(pl.Series(kept)), self.reader)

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
    z: Callable[[_Rows], Floats]
    error: Callable[[_Rows, Errors, Floats], Floats]


def z_of_ln_p(ln_p: Floats) -> Floats:
    """|Z| whose two-sided normal P has this logarithm."""
    if len(ln_p) <= _SAMPLE_ROWS and not (np.isfinite(ln_p) & (ln_p < -700)).any():
        from statistics import NormalDist  # SciPy is slow to import, and a check needs few rows

        quantile = NormalDist().inv_cdf
        return np.abs([quantile(p / 2) if 0 < p <= 1 else np.nan for p in np.exp(ln_p).tolist()])
    from scipy.special import ndtri_exp

    return np.abs(ndtri_exp(ln_p - np.log(2)))


def _per_ln_p(size: Floats) -> Floats:
    """d|Z| / d ln P, which is Mills' ratio, to within 6%."""
    return 2 / (size + np.sqrt(size**2 + 8 / np.pi))


def _over(effect: Floats, se: Floats) -> Floats:
    return np.where((se > 0) & (se < np.inf), effect / se, np.nan)


def _p_error(rows: _Rows, error: Errors, size: Floats) -> Floats:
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
        "{}, as -log10 P",
        lambda r: r.sign * z_of_ln_p(-np.abs(r["LOG10P"]) * _LN_10),
        lambda r, e, z: e("LOG10P") * _LN_10 * _per_ln_p(z),
    ),
    Route(("P",), "{}", lambda r: r.sign * z_of_ln_p(r.ln_p()), _p_error),
    Route(
        ("OR", "LOWER", "UPPER"),
        "{} and its 95% interval, {} to {}",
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
        "{} and its 95% interval, {} to {}",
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
    return [route for route in ROUTES if all(name in fields for name in route.fields)]


@dataclass(frozen=True)
class ZScores:
    """A batch's Z, which is not finite where no route gives one, and the rows to set apart."""

    z: Floats
    failed: Mask
    """A Z of 0 stands for a test that failed, as its SE is not usable."""
    zero_p: Mask
    """Z is lacking because P is too small for the way in which it was written."""
    signless: Mask
    """Z has a size, but the effect does not tell its sign."""


@dataclass
class ZReader:
    """Gives Z for one file's batches. The first with enough values shows how they were written."""

    written: dict[str, str]
    source: object
    numbers: Numbers
    unturned_z: bool = False
    """Whether the sign must come from the effect, as Z may be for the other allele."""
    used: set[Route] = field(default_factory=set)
    se_of_odds_ratio: bool = False
    sign_doubt: SignDoubt | None = None
    _roundings: dict[str, Rounding] | None = None
    _refine: bool = False

    @property
    def routes(self) -> list[Route]:
        return routes_among(self.written)

    def describe(self, route: Route) -> str:
        return route.formula.format(*(self.written[name] for name in route.fields))

    def note(self) -> str:
        formulas = [self.describe(route) for route in self.routes if route in self.used]
        note = f"Z is from {', or else '.join(formulas)}."
        if self._refine and len(formulas) > 1:
            note = f"Z is from {' or '.join(formulas)}, whichever is rounded less in each row."
        if self.se_of_odds_ratio:
            note += f" P shows that {self.written['SE']} is on the scale of the odds ratio."
        return note

    @np.errstate(all="ignore")
    def read(self, batch: pl.DataFrame) -> ZScores:
        if self._roundings is None:
            self._study(batch)
        rows = _Rows(batch, self)
        z = self._by_best_route(rows)
        failed, zero_p = np.zeros((2, batch.height), bool)
        spread = next((name for name in ("SE", "VAR") if name in rows), None)
        if spread and (zeros := z == 0).any() and np.isfinite(rows[spread]).any():
            failed = zeros & ~((rows[spread] > 0) & (rows[spread] < np.inf))
        if (lacking := ~np.isfinite(z)).any():
            zero_p[lacking] = _has_zero_p(rows.subset(lacking))
        return ZScores(z, failed, zero_p, self._signless(rows, z))

    def _by_best_route(self, rows: _Rows) -> Floats:
        z, error = np.full(rows.frame.height, np.nan), np.zeros(rows.frame.height)
        for route in self.routes:
            lacking = ~np.isfinite(z)
            wanted = lacking | (error > EXACT_ENOUGH)
            if not wanted.any():
                break
            part = rows.subset(wanted)
            where = slice(None) if part is rows else np.flatnonzero(wanted)
            new = route.z(part)
            better = lacking[where] & np.isfinite(new)
            if self._refine:
                finer = self._error(route, part, new)
                agrees = np.abs(np.abs(new) - np.abs(z[where])) <= 1.5 * (error[where] + finer)
                better |= agrees & (finer < error[where])
                error[where] = np.where(better, finer, error[where])
            z[where] = np.where(better, new, z[where])
            if better.any():
                self.used.add(route)
        return z

    def _signless(self, rows: _Rows, z: Floats) -> Mask:
        """A writer that keeps the sign of -0.0 tells the sign of every 0."""
        untrusted = self.unturned_z and name_key(self.written.get("Z", "Z_SCORE")) != "Z_SCORE"
        from_size = any(route.fields[0] in ("CHISQ", "LOG10P", "P") for route in self.used)
        if not (untrusted or from_size):
            return np.zeros(len(z), bool)
        effect = rows.effect(EFFECT_FIELDS if untrusted else SIGN_FIELDS)
        zeros = effect == 0
        zeros &= not np.signbit(effect[zeros]).any()
        return (zeros | (untrusted & np.isnan(effect))) & (np.abs(z) > 0)

    def _error(self, route: Route, rows: _Rows, z: Floats) -> Floats:
        roundings = self._roundings or {}
        return route.error(rows, lambda name: roundings[name].error(rows[name]), np.abs(z))

    def _study(self, batch: pl.DataFrame) -> None:
        sample = _Rows(batch.gather_every(batch.height // _SAMPLE_ROWS + 1), self)
        if "OR" in sample and self.written["OR"] == self.written.get("BETA"):
            self._settle_effect_scale(sample["OR"])
        self._check_ranges(sample)
        if "P" in self.written:  # a check need not wait for SciPy over the smallest P
            sample = sample.subset(~(sample["P"] < 1e-300))
        if "LOG10P" in self.written:
            sample = sample.subset(~(np.abs(sample["LOG10P"]) > 300))
        values = {route: route.z(sample) for route in self.routes}
        values = {route: z for route, z in values.items() if np.isfinite(z).sum() >= _MIN_ROWS}
        if not values:
            return
        self._roundings = _roundings(sample, self.routes)
        if _has_se_of_odds_ratio(sample, values):
            self.se_of_odds_ratio, sample = True, _Rows(sample.frame, self)
            values = {route: route.z(sample) for route in values}
        errors = {route: self._error(route, sample, z) for route, z in values.items()}
        first, *others = values
        for other in others:
            self._compare(first, other, values, errors[first] + errors[other])
        coarse = errors[first][np.isfinite(values[first])] > EXACT_ENOUGH
        self._refine = bool(others) and coarse.mean() > 0.02
        self._check_precision(values, errors)

    def _settle_effect_scale(self, effects: Floats) -> None:
        """One column holds betas for some traits and odds ratios for others."""
        if np.isfinite(effects).any():
            is_ratio = np.nanmin(effects) >= 0 and np.nanmedian(effects) > 0.5
            del self.written["BETA" if is_ratio else "OR"]

    def _check_precision(self, z: Mapping[Route, Floats], errors: Mapping[Route, Floats]) -> None:
        least = np.fmin.reduce([np.where(np.isfinite(z[r]), errors[r], np.nan) for r in z])
        size = np.fmax.reduce([np.abs(values) for values in z.values()])
        known = np.isfinite(least + size)
        error, size = (np.sqrt(np.mean(np.square(values[known]))) for values in (least, size))
        if known.sum() >= FEWEST_ROWS and error > _COARSEST * max(size, 1):
            routes = " or ".join(map(self.describe, z))
            raise InputError(
                f"{self.source} is too coarsely rounded: its only route to Z, {routes}, leaves Z "
                f"uncertain by {error:.2g} on average, which biases h2. Give the statistics with "
                "more digits, or with a column of Z or P."
            )

    def _compare(self, one: Route, two: Route, z: Mapping[Route, Floats], slack: Floats) -> None:
        """Wald, score and likelihood-ratio tests differ a little; a wrong column differs a lot."""
        both = np.isfinite(z[one]) & np.isfinite(z[two])
        apart = np.abs(z[one] - z[two]) > 0.15 + 0.1 * np.abs(z[one] + z[two]) + slack
        if both.sum() >= _MIN_ROWS and (share := apart[both].mean()) > 0.25:
            row = np.flatnonzero(both & apart)[0]
            raise InputError(
                f"{self.source} seems to have a mislabelled column: Z from {self.describe(one)} "
                f"and from {self.describe(two)} disagree on {share:.0%} of the rows checked "
                f"(such as {z[one][row]:.3g} and {z[two][row]:.3g}). "
                + remedy(
                    "Name the right columns with --column FIELD=NAME, or leave the wrong one out, "
                    f"as in --column {two.fields[-1]}=",
                    _CHECK_HEADER,
                )
            )
        turned = (z[one] * z[two] < 0) & apart
        if np.sum(z[one][turned] ** 2) > MOST_LOST * np.sum(z[one][both] ** 2):
            self.sign_doubt = SignDoubt(
                f"has {self.describe(one)} and {self.describe(two)} with opposite signs on "
                f"{turned[both].mean():.0%} of the rows checked, so one is for the other allele",
                remedy(f"Leave that one out, as in --column {one.fields[0]}=", _CHECK_HEADER),
            )

    def _check_ranges(self, sample: _Rows) -> None:
        for name, (is_wrong, holds, advice) in _RANGE_CHECKS.items():
            values = sample[name] if name in self.written else np.empty(0)
            if len(values := values[np.isfinite(values)]) and is_wrong(values):
                column = self.written[name]
                raise InputError(
                    f"{self.source} has a mislabelled column: {column} {holds} (its values run "
                    f"from {values.min():.3g} to {values.max():.3g}). "
                    + remedy(advice.format(column), _CHECK_HEADER)
                )


def _has_zero_p(rows: _Rows) -> Mask:
    """Whether a row's P is 0 though it has an effect, if the file gives effects at all."""
    zero = np.zeros(rows.frame.height, bool)
    if "P" in rows:
        zero |= rows["P"] == 0
    if "LOG10P" in rows:
        zero |= np.isinf(rows["LOG10P"])
    return zero & np.isfinite(rows.sign) & (rows.effect(SIGN_FIELDS) != 0)


def _roundings(sample: _Rows, routes: Collection[Route]) -> dict[str, Rounding]:
    """A constant column cannot show its digits, so it counts as written like its route's first."""
    found: dict[str, Rounding] = {}
    for route in routes:
        for name in route.fields:
            values = sample[name][np.isfinite(sample[name])]
            varies = len(values) and values.min() < values.max()
            found[name] = Rounding.of(values) if varies else found.get(route.fields[0], Rounding())
    return found


def _has_se_of_odds_ratio(sample: _Rows, z: Mapping[Route, Floats]) -> bool:
    """Whether P fits far better if SE is that of the odds ratio itself: OR x SE(ln OR)."""
    by_se = next((route for route in z if route.fields[1:] == ("SE",)), None)
    by_test = next((route for route in z if len(route.fields) == 1), None)
    if by_se is None or by_test is None:
        return False
    ratio = sample["OR"] if "OR" in sample else np.exp(sample["BETA"])
    plain, scaled = (np.abs(np.abs(z[by_se] * r) - np.abs(z[by_test])) for r in (1, ratio))
    known = np.isfinite(plain + scaled)
    return bool(scaled[known].sum() < 0.5 * plain[known].sum())


def _often(flags: np.ndarray) -> bool:
    return bool(flags.sum() > max(1, 0.05 * len(flags)))


def _like_odds_ratios(values: Floats) -> bool:
    return len(values) >= _MIN_ROWS and bool(values.min() >= 0 and 0.95 < np.median(values) < 1.05)


_RANGE_CHECKS: Mapping[str, tuple[Callable[[Floats], bool], str, str]] = {
    "OR": (
        lambda x: _often(x < 0) or (len(x) >= _MIN_ROWS and float(np.quantile(x, 0.9)) < 0.5),
        "does not hold odds ratios, which are positive and centred on 1",
        "If these are log odds ratios, give --column BETA={}.",
    ),
    "BETA": (
        _like_odds_ratios,
        "is centred on 1, like odds ratios",
        "If that is what they are, give --column OR={}.",
    ),
    "P": (
        lambda x: _often((x < 0) | (x > 1)),
        "does not hold P values",
        "If these are -log10 P, give --column LOG10P={}.",
    ),
    "SE": (
        lambda x: _often(x < 0),
        "does not hold standard errors",
        "Name the right column with --column SE=NAME.",
    ),
    "CHISQ": (
        lambda x: _often(x < 0),
        "does not hold chi-square statistics",
        "If these are Z or t, give --column Z={}.",
    ),
}
