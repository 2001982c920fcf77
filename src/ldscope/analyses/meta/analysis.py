"""From several traits' fits to the tables of docs/methods/meta.md."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl

from ldscope import __version__
from ldscope.analyses.interactions.inference import (
    AVERAGE,
    misfit_notices,
    smallest_of_windows,
    with_misfit,
    with_window_tests,
)
from ldscope.analyses.meta import comparisons
from ldscope.analyses.meta.pooling import Pooled, informative, marks, p_columns, pool
from ldscope.analyses.meta.ratios import NUMERATORS, PooledXi
from ldscope.analyses.meta.traits import (
    ROW_NAMES,
    TraitResult,
    are_original,
    compare_models,
    dependent_traits,
    estimates,
    gather,
    pair_terms,
    pooled_degrees,
    row_names,
    term_noise,
    weak_scv,
)
from ldscope.arrays import Floats
from ldscope.engine.run import log_notices
from ldscope.errors import InputError, some
from ldscope.notices import Notice, notice
from ldscope.regression.intervals import WaldTest
from ldscope.regression.tails import critical
from ldscope.results.remarks import log_remarks
from ldscope.results.result import FORMAT, FORMAT_VERSION, FitResult, as_json, notices_in
from ldscope.results.schema import TABLES, conform
from ldscope.thresholds import CLEAR_Z, FEWEST_MEGABASES, LEVEL, MAX_RG2, WEAK_Z

_QUANTITIES = {
    name: pooled
    for name, table in TABLES["meta"].items()
    if (pooled := [column.name for column in table.columns if column.pooled])
}
# In the tables of terms, these are divided by the trait's h2.
_PER_H2 = {"tau", "h2", "scv", "omega", "cov", "cov_excess", "theta", "tagged", "change"}
_TESTED_BY = {  # a ratio's test is of a linear contrast, which is nearer to normal
    "enrichment": "enrichment_contrast",
    "scv_enrichment": "scv_enrichment_contrast",
    "shrinkage": "shrinkage_contrast",
    **NUMERATORS,
}


def meta_analyse(
    results: Mapping[str, FitResult],
    rg: pl.DataFrame | None = None,
    max_rg2: float = MAX_RG2,
    keep_lone: bool = False,
) -> FitResult:
    """Pool the traits of `results`, whose keys say where each came from.

    With `keep_lone`, an only trait stays whatever its h2: its ratios and tests need no scale.
    """
    notes = compare_models(results)
    first, everyone = next(iter(results.values())), gather(results)
    left_out = _left_out(everyone, rg, max_rg2)
    if keep_lone and len(everyone) == 1 and left_out:
        name, reason = left_out.popitem()
        notes.append(notice("lone_trait", trait=name, reason=reason))
    traits = [trait for trait in everyone if trait.name not in left_out]
    if not traits:
        raise InputError(
            f"No trait has h2 above 0 ({some(left_out)}), so there is nothing to scale by. "
            "Give results of traits with a heritable signal."
        )
    notes += [notice("trait_left_out", trait=name, reason=why) for name, why in left_out.items()]
    weak = [trait.name for trait in traits if trait.h2 < WEAK_Z * (trait.summary["h2_se"] or 0)]
    if weak and len(traits) > 1:
        notes.append(notice("weak_pooled_traits", traits=weak))
    if rg is None and len(traits) > 1:
        notes.append(notice("taken_as_independent"))

    if unpooled := [f"{name}.tsv" for name in first.tables if name not in _QUANTITIES]:
        notes.append(notice("not_pooled", tables=unpooled))
    pooler = _Pooler(traits, notes, pooled_degrees(traits))
    tables = {name: pooler.table(name, first) for name in _QUANTITIES if name in first.tables}
    tables["heterogeneity"] = pl.concat(pooler.heterogeneity)
    terms = pair_terms(first)
    if terms:
        partners = comparisons.enrichment_terms(terms, row_names(first, "snp_terms"))
        tables["pair_terms"] = tables["pair_terms"].with_columns(
            enrichment_term=pl.Series([partners.get(term.name) for term in terms], dtype=pl.String)
        )
        tables["differences"] = comparisons.differences(traits, terms)
        tables["slopes"] = comparisons.slopes(traits, terms, partners)
    if pooler.degrees == 0:
        tables = {name: _without_tests(table) for name, table in tables.items()}
        notes.append(notice("no_p_values"))
    tables["traits"] = _trait_table(everyone, left_out)

    log_notices(notes)
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "analysis": "meta",
        "versions": {"ldscope": __version__, "numpy": np.__version__, "polars": pl.__version__},
        "options": {"max_rg2": None if rg is None else as_json(max_rg2)},
        "original": are_original(traits),
        "pooled_analysis": first.record["analysis"],
        "results": list(results),
        "scores": first.record["scores"],
        "terms": first.record["terms"],
        "notices": list(map(asdict, notes)),
        "traits": {trait.name: _trait_record(trait, first) for trait in everyone},
        "failures": {},
    }
    tables = {name: conform("meta", name, table) for name, table in tables.items()}
    values = pl.concat(trait.fit.delete_values.filter(table="summary") for trait in everyone)
    values = values.filter(pl.col("quantity").is_in(tables["traits"].columns))
    result = FitResult(tables, values.with_columns(table=pl.lit("traits")), record)
    log_remarks(result)
    return result


def _without_tests(table: pl.DataFrame) -> pl.DataFrame:
    """Errors that were too small to test in each trait are no better when pooled."""
    ends = "_p", "_log10p", "significant", "_low", "_high"
    tests = [name for name in table.columns if name.endswith(ends)]
    return table.with_columns(pl.lit(None, table[name].dtype).alias(name) for name in tests)


def _trait_record(trait: TraitResult, first: FitResult) -> dict:
    """A trait's inputs and blocks, and the notices that explain blanks in the pooled tables."""
    kept = ("inputs", "ld", "blocks", "jackknife", "degrees_of_freedom", "block_sizes")
    record = {key: trait.record[key] for key in kept if key in trait.record}
    if trait.fit.record["scores"]["digest"] != first.record["scores"]["digest"]:
        record["blocks"] = "own"  # they were cut on other SNPs
    withheld = [asdict(said) for said in notices_in(trait.record) if said.code == "withheld"]
    return record | {"notices": withheld}


def _left_out(traits: list[TraitResult], rg: pl.DataFrame | None, max_rg2: float) -> dict[str, str]:
    reasons = {
        trait.name: "its h2 is blank" if np.isnan(trait.h2) else f"its h2 is {trait.h2:.2g}"
        for trait in traits
        if not trait.h2 > 0
    }
    usable = [trait for trait in traits if trait.h2 > 0]
    if testable := [trait for trait in usable if trait.jackknife.degrees != 0]:
        too_short = f"its SNPs fill under {FEWEST_MEGABASES} Mb, so its errors are too small"
        reasons |= {trait.name: too_short for trait in usable if trait.jackknife.degrees == 0}
    if rg is not None:
        strength = {t.name: t.h2 / (t.summary["h2_se"] or np.inf) for t in testable or usable}
        reasons |= dependent_traits(strength, rg, max_rg2)
    return reasons


def _trait_table(traits: list[TraitResult], left_out: dict[str, str]) -> pl.DataFrame:
    rows = [
        trait.summary | {"pooled": trait.name not in left_out, "reason": left_out.get(trait.name)}
        for trait in traits
    ]
    return pl.DataFrame(rows, TABLES["meta"]["traits"].dtypes)


@dataclass
class _Pooler:
    traits: list[TraitResult]
    notes: list[Notice]
    degrees: int | None
    heterogeneity: list[pl.DataFrame] = field(default_factory=list)

    def table(self, table: str, first: FitResult) -> pl.DataFrame:
        """A fit's table, with a row for all traits in place of each trait's."""
        rows, fitted = row_names(first, table), first.tables[table]
        if table == "summary":
            pooled = pl.DataFrame({"n_traits": [len(self.traits)]})
        else:
            pooled = fitted.select(pl.col(ROW_NAMES[table])).head(len(rows))
        labels = [name for name in ("n_pairs", "test") if name in fitted]
        pooled = pooled.with_columns(fitted[name].head(len(rows)) for name in labels)
        gaps = np.zeros((len(self.traits), len(rows)), bool)
        for name in _QUANTITIES[table]:
            columns, used = self._quantity(table, name, rows)
            pooled = pooled.hstack(columns)
            gaps |= ~used & used.any(axis=0)
        if table == "interactions":
            pooled = self._with_theta_tests(pooled)
        self.notes += [
            notice(
                "pooled_blanks",
                trait=trait.name,
                table=table,
                terms=np.compress(gap, rows).tolist(),
            )
            for trait, gap in zip(self.traits, gaps, strict=True)
            if gap.any()
        ]
        withheld = np.all([trait.withholds(table, rows) for trait in self.traits], axis=0)
        return pooled.with_columns(withheld=withheld)

    def _quantity(self, table: str, name: str, rows: list[str]) -> tuple[pl.DataFrame, np.ndarray]:
        """A quantity's columns, and which traits inform each row."""
        x, se = estimates(self.traits, table, name, rows)
        if table != "summary" and name in _PER_H2:
            x, se = self._per_h2(x, se)
        if name == "theta" and len({t.summary.get("alpha_fitted") for t in self.traits}) > 1:
            self.notes.append(notice("no_pooled_theta"))
            x = np.full_like(x, np.nan)
        pooled, used = self._pool(table, x, se), informative(x, se)
        average = rows.index(AVERAGE) if table == "interactions" and AVERAGE in rows else None
        if average is not None:
            pooled = _with_windows_shares(pooled, x, se, average)
        tested = self._contrast(table, name, rows, used) if name in _TESTED_BY else pooled
        cells: dict[str, np.ndarray] = {"": pooled.estimate, "_se": pooled.se}
        cells |= {"_log10p": tested.log10_p(self.degrees), "_n": pooled.n_traits}
        if name in NUMERATORS and are_original(self.traits):
            cells["_low"], cells["_high"] = WaldTest(pooled.estimate, pooled.se, False).interval()
        elif name in NUMERATORS:
            xi = PooledXi.of(self.traits, name, rows)
            cells = {"": xi.estimate, "_se": xi.se, "_log10p": xi.top.log10_p(self.degrees)}
            cells["_low"], cells["_high"] = xi.ratio.interval(critical(LEVEL / 2, self.degrees))
            cells["_n"], used = xi.top.n_traits, xi.top.shares > 0
        if name == "shrinkage" and (weak := weak_scv(self.traits, table, rows) & used.any(0)).any():
            ratio = self._shrinkage_of_means(table, rows)
            cells = {end: np.where(weak, ratio[end], cells[end]) for end in cells}
        named = {name + end: cells[end] for end in cells} | p_columns(name, cells["_log10p"])
        columns = pl.DataFrame(named, nan_to_null=True)
        self.heterogeneity.append(_heterogeneity(table, name, rows, pooled))
        return columns.with_columns(marks(f"{name}_p", f"{name}_")), used

    def _with_theta_tests(self, table: pl.DataFrame) -> pl.DataFrame:
        """The pooled windows, with a fit's tests. `change` may have either sign."""
        windows = [window for window in table["window"] if window != AVERAGE]
        weights = np.mean([t.cells("interactions", "weight", windows) for t in self.traits], axis=0)
        for name in ("theta", "tagged", "change"):
            one_sided = name != "change" and not are_original(self.traits)
            any_window = smallest_of_windows(table, name, self.degrees)
            table = with_window_tests(table, name, one_sided, weights, any_window, self.degrees)
            table = table.with_columns(marks(f"{name}_p", f"{name}_"))
        judged = "theta" if table["theta"].count() else "tagged"
        any_window = smallest_of_windows(table, judged, self.degrees)
        table = with_misfit(table, judged, any_window, self.degrees)
        self.notes += misfit_notices(table)
        return table

    def _shrinkage_of_means(self, table: str, rows: list[str]) -> dict[str, np.ndarray]:
        """Mean h2 over mean SCV, with the weights of their pooled difference d.

        The error of that ratio s is the error of pooled h2 - s SCV, over the mean SCV, where

            var(h2 - s SCV) = (1 - s) var(h2) + s (s - 1) var(SCV) + s var(d)
        """
        (h2, h2_se), (scv, scv_se), (d, d_se) = (
            self._per_h2(*estimates(self.traits, table, name, rows))
            for name in ("h2", "scv", "shrinkage_contrast")
        )
        difference = self._pool(table, d, d_se)
        bottom = _mean_if_clear(difference.shares, scv, scv_se)
        s = 1 + difference.estimate / bottom
        variance = (1 - s) * h2_se**2 + s * (s - 1) * scv_se**2 + s * d_se**2
        se = self._pool(table, h2 - s * scv, np.sqrt(variance.clip(0))).se / bottom
        log_p = difference.log10_p(self.degrees)
        return {"": s, "_se": se, "_log10p": log_p, "_n": difference.n_traits}

    def _contrast(self, table: str, name: str, rows: list[str], used: np.ndarray) -> Pooled:
        x, se = estimates(self.traits, table, _TESTED_BY[name], rows)
        return self._pool(table, *self._per_h2(np.where(used, x, np.nan), se))

    def _pool(self, table: str, x: Floats, se: Floats) -> Pooled:
        of_terms = table in ("snp_terms", "pair_terms")
        return pool(x, se, term_noise(self.traits) if of_terms else None)

    def _per_h2(self, x: Floats, se: Floats) -> tuple[Floats, Floats]:
        h2 = np.array([[trait.scale] for trait in self.traits])
        return x / h2, se / h2


def _mean_if_clear(shares: Floats, x: Floats, se: Floats) -> Floats:
    """A weighted mean over the traits, as a denominator: NaN if it cannot be told from 0."""
    mean, error = np.nansum(shares * x, axis=0), np.sqrt(np.nansum((shares * se) ** 2, axis=0))
    return np.where(mean > CLEAR_Z * error, mean, np.nan)


def _with_windows_shares(pooled: Pooled, x: Floats, se: Floats, average: int) -> Pooled:
    """Pool the traits' averages with each trait's mean share in the windows.

    A trait that favours a narrow window has both a small average and a small error, so weights
    from the averages' own errors would pull the estimate to 0.
    """
    used = pooled.shares[:, average] > 0
    shares = np.delete(pooled.shares, average, axis=1).sum(axis=1)[used]
    if not shares.any():
        return pooled
    shares /= shares.sum()
    variances = se[used, average] ** 2 + np.nan_to_num(pooled.between_variance[average])
    estimate, error = pooled.estimate.copy(), pooled.se.copy()
    estimate[average], error[average] = shares @ x[used, average], np.sqrt(shares**2 @ variances)
    return replace(pooled, estimate=estimate, se=error)


def _heterogeneity(table: str, quantity: str, rows: Sequence[str], pooled: Pooled) -> pl.DataFrame:
    columns = {
        "table": table,
        "quantity": quantity,
        "term": rows,
        "n_traits": pooled.n_traits,
        "between_variance": pooled.between_variance,
        "excess_variance": pooled.excess_variance,
        "q": pooled.q,
        **p_columns("q", pooled.q_log10_p),
    }
    frame = pl.DataFrame(columns, nan_to_null=True).filter(pl.col("n_traits") > 1)
    return frame.with_columns(marks("q_p"))
