"""Z by the most exact route that a file offers.

A row takes the first route that has a value. Where the file's rounding leaves that uncertain, a
finer route that agrees with it takes its place. Routes that contradict each other mean that a
column is not what its name says, and the file is refused. So is one with only coarse routes.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ldscope import thresholds as limits
from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError, remedy
from ldscope.formats.layout import name_key
from ldscope.notices import Notice, notice
from ldscope.sumstats.plausibility import SignDoubt
from ldscope.sumstats.routes import (
    EFFECT_FIELDS,
    SIGN_FIELDS,
    Rounding,
    Route,
    StatisticColumns,
    Statistics,
    routes_among,
)

_SAMPLE_ROWS = 2_000
_FAILURE_CODES = (-1, -9, -99, -999, -9999)  # as SNPTEST and others write for a failed test
_CHECK_HEADER = "Correct the header, or remove the wrong column."


@dataclass(frozen=True)
class ZScores:
    """A batch's Z, which is not finite where no route gives one, and the rows to set apart."""

    z: Floats
    failed: Mask
    """Z is a stand-in, such as 0 or -9, for a test that failed."""
    zero_p: Mask
    """Z is lacking because P is too small for the way in which it was written."""
    signless: Mask
    """Z has a size, but the effect does not tell its sign."""


@dataclass
class ZReader(StatisticColumns):
    """Gives Z for one file's batches. The first with enough values shows how they were written."""

    used: set[Route] = field(default_factory=set)
    sign_doubt: SignDoubt | None = None
    _roundings: dict[str, Rounding] | None = None
    _refine: bool = False

    @property
    def routes(self) -> list[Route]:
        return routes_among(self.written)

    def describe(self, route: Route) -> str:
        return route.formula.format(*(self.written[name] for name in route.fields))

    def notices(self) -> list[Notice]:
        formulas = [self.describe(route) for route in self.routes if route in self.used]
        case = "only" if len(formulas) == 1 else "finest" if self._refine else "first"
        said = [notice("z_source", case=case, formulas=formulas)] if formulas else []
        if self.se_of_odds_ratio:
            said.append(notice("odds_ratio_se", column=self.written["SE"]))
        return said

    @np.errstate(all="ignore")
    def read(self, batch: pl.DataFrame) -> ZScores:
        if self._roundings is None:
            self._study(batch)
        rows = Statistics(batch, self)
        z = self._by_best_route(rows)
        zero_p = np.zeros(batch.height, bool)
        if (lacking := ~np.isfinite(z)).any():
            zero_p[lacking] = _has_zero_p(rows.subset(lacking))
        return ZScores(z, _failed(rows, z), zero_p, self._signless(rows, z))

    def _by_best_route(self, rows: Statistics) -> Floats:
        z, error = np.full(rows.frame.height, np.nan), np.zeros(rows.frame.height)
        for route in self.routes:
            lacking = ~np.isfinite(z)
            wanted = lacking | (error > limits.EXACT_Z)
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

    def _signless(self, rows: Statistics, z: Floats) -> Mask:
        """A writer that keeps the sign of -0.0 tells the sign of every 0."""
        untrusted = self.unturned_z and name_key(self.written.get("Z", "Z_SCORE")) != "Z_SCORE"
        from_size = any(route.fields[0] in ("CHISQ", "LOG10P", "P") for route in self.used)
        if not (untrusted or from_size):
            return np.zeros(len(z), bool)
        effect = rows.effect(EFFECT_FIELDS if untrusted else SIGN_FIELDS)
        zeros = effect == 0
        zeros &= not np.signbit(effect[zeros]).any()
        return (zeros | (untrusted & np.isnan(effect))) & (np.abs(z) > 0)

    def _error(self, route: Route, rows: Statistics, z: Floats) -> Floats:
        roundings = self._roundings or {}
        return route.error(rows, lambda name: roundings[name].error(rows[name]), np.abs(z))

    def _study(self, batch: pl.DataFrame) -> None:
        sample = Statistics(batch.gather_every(batch.height // _SAMPLE_ROWS + 1), self)
        if "OR" in sample and self.written["OR"] == self.written.get("BETA"):
            self._settle_effect_scale(sample["OR"])
        self._check_ranges(sample)
        values = {route: route.z(sample) for route in self.routes}
        values = {
            route: z
            for route, z in values.items()
            if np.isfinite(z).sum() >= limits.FEWEST_COMPARED
        }
        if not values:
            return
        self._roundings = _roundings(sample, self.routes)
        if _has_se_of_odds_ratio(sample, values):
            self.se_of_odds_ratio, sample = True, Statistics(sample.frame, self)
            values = {route: route.z(sample) for route in values}
        errors = {route: self._error(route, sample, z) for route, z in values.items()}
        first, *others = values
        for other in others:
            self._compare(first, other, values, errors[first] + errors[other])
        for name in filter(sample.__contains__, EFFECT_FIELDS):
            opposed = values[first] * sample.effect([name]) < 0
            self._doubt_signs(first, self.written[name], values[first], opposed)
        coarse = errors[first][np.isfinite(values[first])] > limits.EXACT_Z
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
        if known.sum() >= limits.FEWEST_ROWS and error > limits.COARSEST_Z * max(size, 1):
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
        if (
            both.sum() >= limits.FEWEST_COMPARED
            and (share := apart[both].mean()) > limits.MOST_DISAGREEING
        ):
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
        opposed = (z[one] * z[two] < 0) & apart
        self._doubt_signs(one, self.describe(two), z[one][both], opposed[both])

    def _doubt_signs(self, route: Route, other: str, z: Floats, opposed: Mask) -> None:
        """`opposed` marks the rows where `other` has the opposite sign from the route's `z`."""
        if not self.sign_doubt and np.sum(z[opposed] ** 2) > limits.MOST_LOST * np.nansum(z**2):
            self.sign_doubt = SignDoubt(
                f"has {self.describe(route)} and {other} with opposite signs on "
                f"{opposed.mean():.0%} of the rows checked, so one is for the other allele",
                remedy(f"Leave that one out, as in --column {route.fields[0]}=", _CHECK_HEADER),
            )

    def _check_ranges(self, sample: Statistics) -> None:
        for name, (is_wrong, holds, advice) in _RANGE_CHECKS.items():
            values = sample[name] if name in self.written else np.empty(0)
            values = values[np.isfinite(values) & ~np.isin(values, _FAILURE_CODES)]
            if len(values) and is_wrong(values):
                column = self.written[name]
                raise InputError(
                    f"{self.source} has a mislabelled column: {column} {holds} (its values run "
                    f"from {values.min():.3g} to {values.max():.3g}). "
                    + remedy(advice.format(column), _CHECK_HEADER)
                )


def _failed(rows: Statistics, z: Floats) -> Mask:
    """Which rows have a Z of 0 and no usable SE, or a whole Z beside a P or SE such as -9."""
    failed, whole = np.zeros(len(z), bool), z == np.rint(z)
    spread = next((name for name in ("SE", "VAR") if name in rows), None)
    if spread and (zeros := z == 0).any() and np.isfinite(rows[spread]).any():
        failed = zeros & ~((rows[spread] > 0) & (rows[spread] < np.inf))
    for name in filter(rows.__contains__, ("P", "SE") if whole.any() else ()):
        failed[whole] |= rows.subset(whole)[name] < 0
    return failed


def _has_zero_p(rows: Statistics) -> Mask:
    """Whether a row's P is 0 though it has an effect, if the file gives effects at all."""
    zero = np.zeros(rows.frame.height, bool)
    if "P" in rows:
        zero |= rows["P"] == 0
    if "LOG10P" in rows:
        zero |= np.isinf(rows["LOG10P"])
    return zero & np.isfinite(rows.sign) & (rows.effect(SIGN_FIELDS) != 0)


def _roundings(sample: Statistics, routes: Collection[Route]) -> dict[str, Rounding]:
    """A constant column cannot show its digits, so it counts as written like its route's first."""
    found: dict[str, Rounding] = {}
    for route in routes:
        for name in route.fields:
            values = sample[name][np.isfinite(sample[name])]
            varies = len(values) and values.min() < values.max()
            found[name] = Rounding.of(values) if varies else found.get(route.fields[0], Rounding())
    return found


def _has_se_of_odds_ratio(sample: Statistics, z: Mapping[Route, Floats]) -> bool:
    """Whether another route fits far better if SE is that of the ratio itself: OR x SE(ln OR)."""
    by_se = next((route for route in z if route.fields[1:] == ("SE",)), None)
    by_test = next((route for route in z if "SE" not in route.fields), None)
    if by_se is None or by_test is None:
        return False
    ratio = sample["OR"] if "OR" in sample else np.exp(sample["BETA"])
    plain, scaled = (np.abs(np.abs(z[by_se] * r) - np.abs(z[by_test])) for r in (1, ratio))
    known = np.isfinite(plain + scaled)
    return bool(scaled[known].sum() < 0.5 * plain[known].sum())


def _often(flags: np.ndarray) -> bool:
    return bool(flags.sum() > max(1, 0.05 * len(flags)))


def _like_odds_ratios(values: Floats) -> bool:
    return len(values) >= limits.FEWEST_COMPARED and bool(
        values.min() >= 0 and 0.95 < np.median(values) < 1.05
    )


_RANGE_CHECKS: Mapping[str, tuple[Callable[[Floats], bool], str, str]] = {
    "OR": (
        lambda x: (
            _often(x < 0) or (len(x) >= limits.FEWEST_COMPARED and float(np.quantile(x, 0.9)) < 0.5)
        ),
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
