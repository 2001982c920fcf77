"""The lines in which ldsc's log gives a fit's results."""

from typing import TYPE_CHECKING

import numpy as np

from ldscope.api.ldsc.fits import LoggedEstimate
from ldscope.cli.ldsc.layout import Cell, aligned, short

if TYPE_CHECKING:
    from ldscope.api.ldsc.fits import Correlation

_LARGEST_RG = 1.2


def heading(title: str) -> str:
    return f"\n{title}\n{'-' * len(title)}"


def heritability(fit: LoggedEstimate, liability: float | None, overlapping: bool = False) -> str:
    """`liability` is the factor to that scale, if prevalences were given."""
    lines = _totals(fit, "h2", liability, overlapping)
    if len(fit.names) > 1 and not overlapping:
        lines += [
            f"Coefficients: {short(fit.taus[0])}",
            f"Coefficient SE: {short(fit.se(fit.taus))}",
        ]
    lines += [f"Lambda GC: {short(fit.lambda_gc or 0)}", f"Mean Chi^2: {short(fit.mean)}"]
    return "\n".join([*lines, _intercept(fit), *_ratio(fit)])


def covariance(fit: LoggedEstimate, liability: float | None) -> str:
    lines = _totals(fit, "gencov", liability, overlapping=False)
    return "\n".join([*lines, f"Mean z1*z2: {short(fit.mean)}", _intercept(fit)])


def correlation(pair: "Correlation") -> str:
    if pair.rg is None or abs(pair.rg) > _LARGEST_RG:
        blank = f"nan (nan) ({'h2 ' if pair.rg is None else 'rg'} out of bounds)"
        return f"Genetic Correlation: {blank}\nZ-score: {blank}\nP: {blank}"
    rg, se, z, p = (short(np.nan if x is None else x) for x in (pair.rg, pair.se, pair.z, pair.p))
    return f"Genetic Correlation: {rg} ({se})\nZ-score: {z}\nP: {p}"


def correlation_table(
    files: list[str], pairs: list["Correlation | None"], liabilities: list[float] | None
) -> str:
    """A row for each file after the first. Its h2 is that file's."""
    h2 = "h2_liab" if liabilities else "h2_obs"
    names = f"p1 p2 rg se z p {h2} {h2}_se h2_int h2_int_se gcov_int gcov_int_se".split()
    rows = []
    for number, pair in enumerate(pairs, 1):
        cells: list[Cell | None] = [None] * (len(names) - 2)
        if pair is not None:
            totals = pair.h2_2.totals * (liabilities[number] if liabilities else 1)
            cells = [pair.rg, pair.se, pair.z, pair.p, totals[0], float(pair.h2_2.se(totals))]
            for fit in (pair.h2_2, pair.gencov):
                fixed = fit.intercept_se is None
                cells += [f"{fit.intercept:g}" if fixed else fit.intercept, fit.intercept_se]
        rows.append([files[0], files[number], *("NA" if cell is None else cell for cell in cells)])
    return aligned(dict(zip(names, zip(*rows, strict=True), strict=True)))


@np.errstate(all="ignore")
def _totals(
    fit: LoggedEstimate, what: str, liability: float | None, overlapping: bool
) -> list[str]:
    label = f"{'Observed' if liability is None else 'Liability'} scale {what}"
    parts = fit.taus * fit.m * (liability or 1)
    totals = parts.sum(axis=1)
    lines = [f"Total {label}: {short(totals[0])} ({short(fit.se(totals))})"]
    if len(fit.names) > 1:
        lines.append(f"Categories: {' '.join(fit.names)}")
    if len(fit.names) > 1 and not overlapping:
        of_snps, of_total = fit.m / fit.m.sum(), parts[0] / totals[0]
        lines += [
            f"{label}: {short(parts[0])}",
            f"{label} SE: {short(fit.se(parts))}",
            f"Proportion of SNPs: {short(of_snps)}",
            f"Proportion of {'h2g' if what == 'h2' else what}: {short(of_total)}",
            f"Enrichment: {short(of_total / of_snps)}",
        ]
    return lines


def _intercept(fit: LoggedEstimate) -> str:
    if fit.intercept_se is None:
        return f"Intercept: constrained to {round(fit.intercept, 4):g}"
    return f"Intercept: {short(fit.intercept)} ({short(fit.intercept_se)})"


def _ratio(fit: LoggedEstimate) -> list[str]:
    if fit.intercept_se is None:
        return []
    if fit.mean <= 1:
        return ["Ratio: NA (mean chi^2 < 1)"]
    if fit.intercept < 1:
        return ["Ratio < 0 (usually indicates GC correction)."]
    ratio, se = np.array([fit.intercept - 1, fit.intercept_se]) / (fit.mean - 1)
    return [f"Ratio: {short(ratio)} ({short(se)})"]
