"""Lay a trait's estimates out as tables, and say why any cell is blank."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from ldscope.engine.curve import xi_curve
from ldscope.engine.derived import Effects, Quantity
from ldscope.engine.design import Design
from ldscope.engine.diagnoses import CLEAR_Z, Z95
from ldscope.engine.ldsc import NULL_MEDIAN
from ldscope.engine.liability import liability_factor
from ldscope.engine.regress import Regression
from ldscope.engine.scores import ScoreSet
from ldscope.engine.withholding import Withheld
from ldscope.errors import remedy, some
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.tails import two_sided_p
from ldscope.store.manifest import ALL, COMMON

_FEW_BLOCKS = 10
_NO_VARIANCE = "no pair has a positive fitted variance at both SNPs"


@dataclass
class TraitTables:
    """One trait's rows of each table, and the delete values behind them."""

    trait: str
    jackknife: Jackknife
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    delete_values: list[pl.DataFrame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    record: dict[str, float] = field(default_factory=dict)  # numbers for result.json alone

    def add(
        self, table: str, lead: dict[str, list], quantities: dict[str, Quantity], terms: list[int]
    ) -> None:
        """Add a table with a row for each of `terms`. Its first `lead` column names the rows."""
        labels = [str(label) for label in lead.get("term") or lead.get("window") or ["total"]]
        columns: dict[str, object] = {"trait": [self.trait] * len(terms), **lead}
        for name, quantity in quantities.items():
            for suffix, cells in self._cells(name, quantity, terms, labels).items():
                columns[name + suffix] = pl.Series(cells, dtype=pl.Float64, nan_to_null=True)
        self._keep_replicates(table, quantities, terms, labels)
        self.tables[table] = pl.DataFrame(columns)

    def extend(self, table: str, **columns: ArrayLike) -> None:
        """Add columns of numbers that have no error."""
        for name, cells in columns.items():
            values = np.array(cells, np.float64, ndmin=1)
            column = pl.Series(name, np.where(np.isinf(values), np.nan, values), nan_to_null=True)
            self.tables[table] = self.tables[table].with_columns(column)

    def flag(self, table: str, withheld: list[bool]) -> None:
        """Mark the rows whose estimates are withheld, if there are any."""
        if any(withheld):
            self.tables[table] = self.tables[table].with_columns(withheld=pl.Series(withheld))

    def _cells(
        self, name: str, quantity: Quantity, terms: list[int], labels: list[str]
    ) -> dict[str, NDArray[np.float64]]:
        values = quantity.values[:, terms]
        exists = _of_terms(quantity.exists, terms)
        shown, has_error = _of_terms(quantity.shown, terms), _of_terms(quantity.has_error, terms)
        finite = np.isfinite(values[0])
        defined = exists & shown & finite
        judged = defined & has_error
        steady = np.isfinite(values).all(axis=0)
        what, why = name, "the denominator is 0"
        if name in ("xi", "xi_excess"):  # the two share a denominator, and so a note
            what, why = "xi or xi_excess", _NO_VARIANCE
        self.note(f"No {what} for {{}}: {why}.", labels, exists & ~finite)
        self.note(
            f"No {what} for {{}}: the fitted denominator cannot be told from 0. "
            "Read cov, which xi_p still tests.",
            labels,
            exists & finite & ~shown,
        )
        self.note(
            f"No error of {what} for {{}}: without one block, {why}.", labels, judged & ~steady
        )
        allowance = 0 if quantity.allowance is None else quantity.allowance[terms]
        cells = {
            "": np.where(defined, values[0], np.nan),
            "_se": np.where(
                judged & steady, np.hypot(self.jackknife.se(values), allowance), np.nan
            ),
        }
        if quantity.contrast is not None:
            contrast = quantity.contrast[:, terms]
            se = np.hypot(self.jackknife.se(contrast), allowance)
            z = np.where(contrast[0] == 0, 0, contrast[0] / se)
            p = [two_sided_p(statistic, quantity.degrees) for statistic in z.tolist()]
            cells["_p"] = np.where(judged | (exists & has_error & ~shown), p, np.nan)
        return cells

    def _keep_replicates(
        self, table: str, quantities: dict[str, Quantity], terms: list[int], labels: list[str]
    ) -> None:
        exists = np.array([_of_terms(q.exists & q.shown, terms) for q in quantities.values()])
        values = np.array([q.values[:, terms].T for q in quantities.values()])[exists]
        count = values.shape[1]
        quantity, term = (np.repeat(places, count) for places in np.nonzero(exists))
        replicates = {
            "trait": pl.repeat(self.trait, values.size, eager=True),
            "table": pl.repeat(table, values.size, eager=True),
            "quantity": pl.Series(list(quantities)).gather(quantity),
            "term": pl.Series(labels).gather(term),
            "block": np.tile(np.arange(count), len(values)),
            "value": np.where(np.isfinite(values), values, np.nan).ravel(),
        }
        self.delete_values.append(pl.DataFrame(replicates, nan_to_null=True))

    def note(self, message: str, labels: list[str], which: NDArray[np.bool_]) -> None:
        """Note something of the labels that `which` picks, if any, in place of the braces."""
        if which.any():
            note = message.format(some((labels[i] for i in np.flatnonzero(which)), limit=12))
            self.notes += [note] * (note not in self.notes)


@np.errstate(divide="ignore", invalid="ignore")  # undefined ratios become blanks, with a note
def tabulate(
    scores: ScoreSet,
    design: Design,
    fit: Regression,
    effects: Effects,
    scale: NDArray | None,
    expected_overlap: NDArray,
    withheld: Withheld,
) -> TraitTables:
    """`scale` is xi's denominator, where the design has pair terms."""
    out = TraitTables(fit.trait.trait, fit.jackknife)
    _diagnose(out, scores, design, fit)
    _summarise(out, fit, effects, withheld)

    terms = design.snp_terms
    names = [scores.manifest.snp_terms[c].name for c in terms]
    degrees = None if fit.jackknife.weighted else len(fit.jackknife.sizes)
    out.add("snp_terms", {"term": names}, withheld.of_totals(effects.by_snp_term(degrees)), terms)
    if not design.is_pair_analysis:
        out.extend("snp_terms", m=effects.m[terms], prop_snps=effects.share_of_snps[terms])
        table = out.tables["snp_terms"]
        out.extend("snp_terms", tau_z=(table["tau"] / table["tau_se"]).to_numpy())
    if scale is not None:
        terms = design.pair_terms
        lead: dict[str, list] = {
            "term": [scores.manifest.pair_terms[k].name for k in terms],
            "n_pairs": [
                None if np.isnan(n) else round(n)
                for n in scores.sums.n_pairs(scores.manifest.pair_terms)[terms]
            ],
        }
        quantities = withheld.of_pair_terms(effects.by_pair_term(scale, expected_overlap))
        out.add("pair_terms", lead, _where_clear(quantities, fit, withheld), terms)
        if curve := xi_curve(scores, design, quantities):
            _add_curve(out, curve[0], _where_clear(curve[1], fit, withheld))
        out.flag("pair_terms", [k in withheld.pair_terms for k in terms])
        for name in ("summary", "snp_terms"):
            out.flag(name, [withheld.totals] * len(out.tables[name]))
    if withheld.totals and np.isfinite(h2 := effects.h2(ALL)[0, 0]):
        out.record["h2_for_scaling"] = float(h2)  # `meta` divides the other pair terms by it
    if (out.tables["summary"].row(0, named=True).get("scv") or 0) < 0:
        out.notes.append(
            "scv is negative, so do not rely on shrinkage and xi. The signal is too weak for "
            "these SNPs and terms, or the panel's LD does not fit the GWAS."
        )
    return out


def _where_clear(
    quantities: dict[str, Quantity], fit: Regression, withheld: Withheld
) -> dict[str, Quantity]:
    """Show xi only where its denominator can be told from 0."""
    if not withheld.unclear_xi:
        return quantities
    scale = quantities["xi_denominator"].values
    clear = scale[0] > CLEAR_Z * fit.jackknife.se(scale)
    ratios = ("xi", "xi_excess")
    return {n: replace(q, shown=clear) if n in ratios else q for n, q in quantities.items()}


def _add_curve(out: TraitTables, lead: dict[str, list], quantities: dict[str, Quantity]) -> None:
    """Its blanks need no notes beyond those on its terms."""
    said = len(out.notes)
    out.add("xi_curve", lead, quantities, list(range(len(lead["term"]))))
    del out.notes[said:]
    xi, se = (out.tables["xi_curve"][name].to_numpy() for name in ("xi", "xi_se"))
    out.extend("xi_curve", xi_low=xi - Z95 * se, xi_high=xi + Z95 * se)


def _summarise(out: TraitTables, fit: Regression, effects: Effects, withheld: Withheld) -> None:
    """The ratio is (intercept - 1) / (mean chi-square - 1): inflation's share that is not h2's."""
    trait, totals, options = fit.trait, effects.totals(), fit.options
    mean_chi2, free = trait.mean(trait.chi2), options.intercept is None
    intercept = totals["intercept"]
    totals["intercept"] = replace(intercept, has_error=intercept.has_error & free)
    ratio = (intercept.values - 1) / (mean_chi2 - 1)
    totals["ratio"] = Quantity(ratio, free and mean_chi2 > 1, intercept.has_error)
    sample, population = options.sample_prevalence, options.population_prevalence
    if sample and population:
        scaled = totals["h2"].values * liability_factor(sample, population)
        totals["h2_liability"] = replace(totals["h2"], values=scaled)
    out.add("summary", {"n_snps": [trait.count]}, withheld.of_totals(totals), [0])
    if sample and population:
        out.extend("summary", sample_prevalence=sample, population_prevalence=population)
    out.extend("summary", mean_chi2=mean_chi2, lambda_gc=trait.median_chi2 / NULL_MEDIAN)


def _diagnose(out: TraitTables, scores: ScoreSet, design: Design, fit: Regression) -> None:
    labels = [*design.columns, "the intercept"]
    out.note(
        "Left out of the fit, as the score is 0 at every regression SNP: {}. "
        "The totals take the coefficient to be 0.",
        labels,
        fit.solution.empty,
    )
    out.note(
        "No standard error for {}: empty or collinear once one jackknife block is deleted. "
        "The other errors leave out that uncertainty. Use more SNPs, or fewer "
        + remedy("--terms.", "scores."),
        labels,
        fit.solution.fragile,
    )
    if (blocks := len(fit.jackknife.sizes)) < _FEW_BLOCKS:
        flag = remedy("--blocks", "--n-blocks")
        out.notes.append(f"The errors rest on only {blocks} jackknife blocks. Raise {flag}.")
    sizes = scores.sums.sizes
    if design.counted == COMMON and sizes[COMMON, 0] == 0 < sizes[ALL, 0]:
        out.notes.append(
            "The panel has no SNP known to have MAF above 5%, so h2 is blank. Read h2_all, or for "
            "enrichment over all SNPs run `ldscope h2 --all-snps`."
        )
    out.note(
        "The regression has no SNP on chromosome {}. The totals still sum over the whole panel, "
        "so they assume that those chromosomes are like the rest.",
        list(scores.chromosomes),
        np.array([not fit.trait.used[rows].any() for rows in scores.chromosomes.values()]),
    )


def _of_terms(mask: NDArray[np.bool_] | bool, terms: list[int]) -> NDArray[np.bool_]:
    return np.full(len(terms), mask) if isinstance(mask, bool) else mask[terms]
