"""Lay a trait's quantities out as tables, and say why any cell is blank."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ldscope.arrays import Floats, Mask
from ldscope.engine import checks
from ldscope.engine.blocks import Blocks
from ldscope.engine.context import FitContext
from ldscope.engine.quantities import Quantity
from ldscope.engine.traits import AlignedSumstats
from ldscope.notices import Notice, notice
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.tails import log10_p, p_of
from ldscope.thresholds import FEW_BLOCKS

_OWN_OPTIONS = "n", "columns", "intercept", "two_step", "sample_prevalence", "population_prevalence"
_XI = "xi", "xi_excess"  # they share a denominator, and their tests need none


@dataclass
class TraitTables:
    """One trait's rows of each table, the delete values behind them, and what is said of it."""

    name: str
    jackknife: Jackknife
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    delete_values: list[pl.DataFrame] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    """For result.json alone."""

    @classmethod
    def of(cls, trait: AlignedSumstats, blocks: Blocks, context: FitContext) -> "TraitTables":
        """Tables that are still empty, for the SNPs of the trait that were fitted."""
        given, notices = trait.input, list(trait.notices)
        notices += checks.few_snps(trait.count, context.scores.manifest.n_scored)
        if not (blocks.shared or context.blocks.are_own):
            notices.append(notice("own_blocks"))
        notices += blocks.notices
        if blocks.n_filled < FEW_BLOCKS and blocks.jackknife.degrees is None:
            notices.append(notice("few_blocks", blocks=blocks.n_filled))
        facts = trait.counts | {
            "n_snps": trait.count,
            "chisq_max": trait.chisq_max,
            "snps_lost": trait.losses,
            "mean_n": trait.mean(trait.n),
            "mean_chi2": trait.mean_chi2,
            "ld": context.ld_kind(trait),
            "options": {name: getattr(given, name) for name in _OWN_OPTIONS},
        }
        return cls(trait.name, blocks.jackknife, notices=notices, facts=facts | blocks.record())

    def record(self, of_all: Sequence[Notice]) -> dict[str, Any]:
        """The trait's part of result.json. `of_all` is said of every trait."""
        return self.facts | {"notices": [asdict(said) for said in (*self.notices, *of_all)]}

    def add(
        self, table: str, lead: dict[str, list], quantities: dict[str, Quantity], terms: list[int]
    ) -> None:
        """Add a table with a row for each of `terms`. Its first `lead` column names the rows."""
        labels = [str(label) for label in lead.get("term") or lead.get("window") or ["total"]]
        columns: dict[str, object] = {"trait": [self.name] * len(terms), **lead}
        for name, quantity in quantities.items():
            for suffix, cells in self._cells(name, quantity, terms, labels).items():
                columns[name + suffix] = _column(name + suffix, cells)
        self.keep_replicates(table, quantities, terms, labels)
        self.tables[table] = pl.DataFrame(columns)

    def extend(self, table: str, **columns: ArrayLike) -> None:
        """Add columns of numbers that have no error."""
        self.tables[table] = self.tables[table].with_columns(
            map(_column, columns, columns.values())
        )

    def label(self, table: str, **columns: str | list[bool]) -> None:
        """Add columns of one word, or of a flag for each row."""
        made = {n: pl.lit(c) if isinstance(c, str) else pl.Series(c) for n, c in columns.items()}
        self.tables[table] = self.tables[table].with_columns(**made)

    def _cells(
        self, name: str, quantity: Quantity, terms: list[int], labels: list[str]
    ) -> dict[str, Floats]:
        values = quantity.values[:, terms]
        exists = _of_terms(quantity.exists, terms)
        has_error = _of_terms(quantity.has_error, terms)
        finite, steady = np.isfinite(values[0]), np.isfinite(values).all(axis=0)
        defined = exists & finite
        judged = defined & has_error
        what, why = name, "zero"
        if name in _XI:
            what, why = "xi or xi_excess", "variance"
        self.say("no_estimate", labels, exists & ~finite, quantity=what, case=why)
        self.say("no_error", labels, judged & ~steady, quantity=what, case=why)
        allowance = 0 if quantity.allowance is None else quantity.allowance[terms]
        se = np.hypot(self.jackknife.se(values), allowance)
        cells = {
            "": np.where(defined, values[0], np.nan),
            "_se": np.where(judged & steady, se, np.nan),
        }
        if quantity.log10_p is not None:
            logs = np.where(exists & (self.jackknife.degrees != 0), quantity.log10_p[terms], np.nan)
            cells |= {"_p": p_of(logs), "_log10p": logs}
        elif quantity.contrast is not None:
            contrast = quantity.contrast[:, terms]
            se = np.hypot(self.jackknife.se(contrast), allowance)
            z = np.where(contrast[0] == 0, 0, contrast[0] / se)
            tested = exists & has_error & (finite | (name in _XI))
            degrees = quantity.degrees if self.jackknife.degrees is None else self.jackknife.degrees
            logs = log10_p(np.where(tested, z, np.nan), degrees)
            cells |= {"_p": p_of(logs), "_log10p": logs}
        return cells

    def keep_replicates(
        self, table: str, quantities: dict[str, Quantity], terms: list[int], labels: list[str]
    ) -> None:
        exists = np.array([_of_terms(q.exists, terms) for q in quantities.values()])
        values = np.array([q.values[:, terms].T for q in quantities.values()])[exists]
        count = values.shape[1]
        quantity, term = (np.repeat(places, count) for places in np.nonzero(exists))
        replicates = {
            "trait": pl.repeat(self.name, values.size, eager=True),
            "table": pl.repeat(table, values.size, eager=True),
            "quantity": pl.Series(list(quantities)).gather(quantity),
            "term": pl.Series(labels).gather(term),
            "block": np.tile(np.arange(count), len(values)),
            "value": _column("value", values.ravel()),
        }
        self.delete_values.append(pl.DataFrame(replicates))

    def say(self, code: str, labels: Sequence[str], which: Mask, **values: str) -> None:
        """Give a notice whose `terms` are the labels that `which` picks, if it picks any."""
        if which.any():
            said = notice(code, None, terms=list(compress(labels, which)), **values)
            if said not in self.notices:
                self.notices.append(said)


def with_interval(table: pl.DataFrame, name: str, low: Floats, high: Floats) -> pl.DataFrame:
    """A table with the ends of a column's intervals, which alone of all cells may be infinite."""
    ends = pl.DataFrame({f"{name}_low": low, f"{name}_high": high}, nan_to_null=True)
    return table.with_columns(ends)


def _column(name: str, cells: ArrayLike) -> pl.Series:
    """Numbers, with a blank for any that is not finite."""
    values = np.array(cells, np.float64, ndmin=1)
    return pl.Series(name, np.where(np.isinf(values), np.nan, values), nan_to_null=True)


def _of_terms(mask: Mask | bool, terms: list[int]) -> Mask:
    return np.full(len(terms), mask) if isinstance(mask, bool) else mask[terms]
