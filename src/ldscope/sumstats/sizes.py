"""Which of a GWAS's columns give N, and whether that N is a total or an effective sample size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from ldscope import thresholds as limits
from ldscope.arrays import Floats
from ldscope.errors import InputError
from ldscope.notices import Notice, notice

Counts = tuple[float, float]  # of cases and of controls

COUNT_FIELDS = ("N_CASES", "N_CONTROLS")
# The fields to add up, in the usual order of preference, and their case of the notice.
_SOURCES = {
    ("N",): "column",
    COUNT_FIELDS: "counts",
    ("N_EFF",): "effective",
    ("N_EFF_HALF",): "half",
}
SIZE_FIELDS = tuple(name for fields in _SOURCES for name in fields)


@dataclass(frozen=True)
class SizeOptions:
    """What the caller says of a trait's N."""

    n: float | None = None
    replaces: bool = True
    """Whether `n` beats the file's own N. In a batch it serves only the files that have none."""
    prefer_effective: bool = False
    """For the liability scale. Pooled counts overstate a meta-analysis of unlike cohorts."""

    def __post_init__(self) -> None:
        if self.n is not None and not (math.isfinite(self.n) and self.n > 0):
            raise InputError(f"The sample size (--n) must be above 0, not {self.n:g}.")


@dataclass
class Sizes:
    """Gives N for the batches of one file."""

    source: tuple[str, ...]
    """The fields that add up to N. With none, all rows have one N."""
    written: Mapping[str, str]
    options: SizeOptions
    header_counts: Counts | None = None
    maybe_half: bool = False
    """Whether N_EFF is half the effective N unless the counts rule that out, as in daner files."""

    def __post_init__(self) -> None:
        self._factor = None if self.maybe_half else 1 + (self.source == ("N_EFF_HALF",))
        self._filled = False

    @classmethod
    def choose(
        cls,
        written: Mapping[str, str],
        named: Mapping[str, str],
        options: SizeOptions,
        header_counts: Counts | None,
        halves_neff: bool,
    ) -> "Sizes | None":
        """Choose among the `written` fields; those that the user `named` come first."""
        if options.n and (options.replaces or named.get("N") == ""):
            return cls((), written, options)
        sources = [fields for fields in _SOURCES if set(fields) <= written.keys()]
        sources.sort(key=lambda fields: not (options.prefer_effective and _is_effective(fields)))
        sources.sort(key=lambda fields: not named.keys() & set(fields))
        if not (sources or header_counts or options.n):
            return None
        source = sources[0] if sources else ()
        return cls(source, written, options, header_counts, halves_neff and source == ("N_EFF",))

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields to read. Counts are read for the share of cases too."""
        return (*self.source, *COUNT_FIELDS) if self.source else ()

    @property
    def effective(self) -> bool:
        return _is_effective(self.source) and not self._filled

    def of(self, batch: pl.DataFrame) -> Floats:
        n = np.full(batch.height, np.nan)
        if self.source:
            n = np.sum([batch[name].to_numpy() for name in self.source], axis=0)
            n *= self._factor or self._settle_factor(n, batch)
        lacking = np.isnan(n)
        if self.header_counts and not self.effective:
            n[lacking] = sum(self.header_counts)
        elif self.options.n and len(n) and lacking.all():
            n[:], self._filled = self.options.n, True
        return n

    def counts(self, batch: pl.DataFrame) -> tuple[Floats, Floats] | None:
        """Each row's cases and controls, if the file gives them."""
        if "N_CASES" in batch and "N_CONTROLS" in batch:
            return batch["N_CASES"].to_numpy(), batch["N_CONTROLS"].to_numpy()
        if self.header_counts is None:
            return None
        cases, controls = (np.full(batch.height, count) for count in self.header_counts)
        return cases, controls

    def _settle_factor(self, n: Floats, batch: pl.DataFrame) -> int:
        """An effective N that is summed over cohorts cannot exceed that of their pooled counts."""
        counts = self.counts(batch)
        ratios = n if counts is None else n / effective_size(*counts)
        if len(ratios := ratios[np.isfinite(ratios)]):
            is_whole = counts is not None and 2 * np.quantile(ratios, 0.9) > 1 + limits.SAME_TOTAL
            self._factor = 1 if is_whole else 2
        return self._factor or 2

    def notices(self) -> list[Notice]:
        if self._filled:
            return [notice("sample_size", case="given", n=self.options.n)]
        if self.source:
            case = "half" if self._factor == 2 else _SOURCES[self.source]
            said = [
                notice("sample_size", case=case, columns=[self.written[f] for f in self.source])
            ]
        else:
            cases, controls = self.header_counts or (0, 0)
            case = "header_counts" if cases else "header"
            said = [notice("sample_size", case=case, cases=cases, controls=controls)]
        other = next((f for f in ("N_EFF", "N_EFF_HALF") if f in self.written), None)
        if other and not self.effective:
            said.append(notice("effective_n_unused", field=other, column=self.written[other]))
        return [*said, notice("given_n_unused")] if self.options.n else said


@dataclass
class CaseTally:
    """Sums over a trait's rows that tell how its N relates to its counts of cases and controls."""

    cases: float = 0
    total: float = 0
    effective: float = 0
    n: float = 0
    reaches_total: bool = False

    def add(self, sizes: Sizes, batch: pl.DataFrame, n: Floats) -> None:
        if (counts := sizes.counts(batch)) is None:
            return
        counted = (n > 0) & (counts[0] > 0) & (counts[1] > 0)
        cases, controls, n = counts[0][counted], counts[1][counted], n[counted]
        self.cases += float(cases.sum())
        self.total += float((cases + controls).sum())
        self.effective += float(effective_size(cases, controls).sum())
        self.n += float(n.sum())
        if len(n) and "N_CASES" not in batch:  # a header counts those who have every SNP
            self.reaches_total |= _same(n.max(), cases[0] + controls[0])

    @property
    def case_share(self) -> float | None:
        """The share of cases, where N is the total of cases and controls."""
        is_total = self.cases and (self.reaches_total or _same(self.n, self.total))
        return self.cases / self.total if is_total else None

    @property
    def n_is_effective(self) -> bool:
        """Whether N, whatever its column is called, is the effective N of the counts."""
        return bool(self.cases) and self.case_share is None and _same(self.n, self.effective)


@np.errstate(all="ignore")
def effective_size(cases: Floats, controls: Floats) -> Floats:
    """4 / (1 / cases + 1 / controls): the N of a balanced study with the same power."""
    return 4 / (1 / cases + 1 / controls)


def _is_effective(fields: tuple[str, ...]) -> bool:
    return fields in (("N_EFF",), ("N_EFF_HALF",))


def _same(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=limits.SAME_TOTAL)
