"""Numbers, tables and fits as they stand in ldsc's logs, which other programs parse."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ldscope.thresholds import LARGEST_RG

if TYPE_CHECKING:
    from ldscope.api.ldsc.fits import LoggedEstimate

Cell = str | float


def short(values: ArrayLike) -> str:
    """NumPy's form, to four decimals.

    >>> short(1.41104), short(8.47912e-7), short([0.5, 0.25])
    ('1.411', '8.4791e-07', '0.5  0.25')
    """
    array = np.atleast_1d(np.asarray(values, float))
    return np.array2string(array, sys.maxsize, 4, threshold=sys.maxsize)[1:-1].strip()


def aligned(
    columns: Mapping[str, Sequence[Cell] | np.ndarray], index: Sequence[str] | None = None
) -> str:
    """Columns set flush right, with the row names, if any, flush left."""
    texts = [[name, *_cells(cells)] for name, cells in columns.items()]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in texts]
    if index is not None:
        padded.insert(0, [name.ljust(max(map(len, index))) for name in ["", *index]])
    rows = ["  ".join(cells) for cells in zip(*padded, strict=True)]
    return "\n".join(row for row in rows if row.strip())


def _cells(column: Sequence[Cell] | np.ndarray) -> list[str]:
    """Four decimals, less the zeros that end them all; exponents if any number would vanish."""
    floats = [cell for cell in column if isinstance(cell, float) and np.isfinite(cell)]
    style = ".4e"
    if not any(0 < abs(number) < 1e-4 for number in floats):
        decimals = (len(f"{number:.4f}".rstrip("0").split(".")[1]) for number in floats)
        style = f".{max([1, *decimals])}f"
    return [
        ("NaN" if np.isnan(cell) else format(cell, style)) if isinstance(cell, float) else str(cell)
        for cell in column
    ]


def heading(title: str) -> str:
    return f"\n{title}\n{'-' * len(title)}"


def heritability(fit: "LoggedEstimate", liability: list[float], overlapping: bool = False) -> str:
    """`liability` holds the factor to that scale, if prevalences were given."""
    lines = _totals(fit, "h2", liability, overlapping)
    if len(fit.names) > 1 and not overlapping:
        lines.append(f"Coefficients: {short(fit.taus[0])}")
        lines.append(f"Coefficient SE: {short(fit.se(fit.taus))}")
    lines += [f"Lambda GC: {short(fit.lambda_gc or 0)}", f"Mean Chi^2: {short(fit.mean)}"]
    return "\n".join([*lines, _intercept(fit), *_ratio(fit)])


def covariance(fit: "LoggedEstimate", liabilities: list[float]) -> str:
    lines = _totals(fit, "gencov", liabilities, overlapping=False)
    return "\n".join([*lines, f"Mean z1*z2: {short(fit.mean)}", _intercept(fit)])


def correlation(test: list[float | None]) -> str:
    """`test` is rg, its error, z and P."""
    if test[0] is None or abs(test[0]) > LARGEST_RG:
        blank = f"nan (nan) ({'h2 ' if test[0] is None else 'rg'} out of bounds)"
        return f"Genetic Correlation: {blank}\nZ-score: {blank}\nP: {blank}"
    rg, se, z, p = (short(np.nan if x is None else x) for x in test)
    return f"Genetic Correlation: {rg} ({se})\nZ-score: {z}\nP: {p}"


def intercept_cells(fit: "LoggedEstimate") -> list[Cell | None]:
    return [f"{fit.intercept:g}" if fit.intercept_se is None else fit.intercept, fit.intercept_se]


def correlation_table(rows: Sequence[Sequence[Cell | None]], h2: str) -> str:
    """The closing table of --rg, in which the row of a pair that failed ends after its files."""
    names = f"p1 p2 rg se z p {h2} {h2}_se h2_int h2_int_se gcov_int gcov_int_se".split()
    columns: Iterable[tuple] = zip_longest(names, *rows)
    return aligned({name: ["NA" if x is None else x for x in cells] for name, *cells in columns})


def _totals(
    fit: "LoggedEstimate", what: str, liabilities: list[float], overlapping: bool
) -> list[str]:
    label = f"{'Liability' if liabilities else 'Observed'} scale {what}"
    total, se = fit.total(*liabilities)
    lines = [f"Total {label}: {short(total)} ({short(se)})"]
    if len(fit.names) > 1:
        lines.append(f"Categories: {' '.join(fit.names)}")
    if len(fit.names) > 1 and not overlapping:
        share = f"Proportion of {'h2g' if what == 'h2' else what}"
        labels = label, f"{label} SE", "Proportion of SNPs", share, "Enrichment"
        for name, values in zip(labels, fit.by_term(*liabilities), strict=True):
            lines.append(f"{name}: {short(values)}")
    return lines


def _intercept(fit: "LoggedEstimate") -> str:
    if fit.intercept_se is None:
        return f"Intercept: constrained to {round(fit.intercept, 4):g}"
    return f"Intercept: {short(fit.intercept)} ({short(fit.intercept_se)})"


def _ratio(fit: "LoggedEstimate") -> list[str]:
    if fit.intercept_se is None:
        return []
    if fit.attenuation_ratio is None:
        return ["Ratio: NA (mean chi^2 < 1)"]
    if fit.intercept < 1:
        return ["Ratio < 0 (usually indicates GC correction)."]
    ratio, se = fit.attenuation_ratio
    return [f"Ratio: {short(ratio)} ({short(se)})"]
