"""`h2` and `pairs`: heritability, its share in each annotation, and the effects of SNP pairs."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from ldscope import progress
from ldscope.arrays import Floats
from ldscope.engine import checks
from ldscope.engine.context import FitContext
from ldscope.engine.curve import xi_curve
from ldscope.engine.design import Kinds, choose_design
from ldscope.engine.estimators import INTERCEPT, Fit, estimator_named, fit_each
from ldscope.engine.inputs import TraitInput
from ldscope.engine.maf_classes import maf_classes, pair_r_by_term
from ldscope.engine.proximity_cells import expected_overlap
from ldscope.engine.quantities import Effects, Quantity
from ldscope.engine.run import Analysis
from ldscope.engine.scores import ScoreSet
from ldscope.engine.tables import TraitTables, with_interval
from ldscope.engine.traits import AlignedSumstats, Response
from ldscope.engine.withholding import Withheld, what_to_withhold
from ldscope.errors import InputError
from ldscope.notices import notice
from ldscope.options.fits import LdscOptions, PairOptions
from ldscope.regression.intervals import NoisyRatio
from ldscope.regression.solve import Solution
from ldscope.results.result import FitResult, as_json
from ldscope.store.manifest import ALL, COMMON


class Heritability(Analysis):
    """LD score regression of each trait on the single-SNP terms."""

    name = "h2"
    estimators: Sequence[str] = ("chi2",)
    """Their names, in the order in which they are tried."""

    def __init__(
        self,
        options: LdscOptions,
        scores: ScoreSet,
        inputs: Sequence[TraitInput],
        kinds: Kinds = "h2",
    ) -> None:
        """`kinds` says which kinds of term `--terms` may name."""
        Analysis.__init__(self, options, scores, inputs)
        design = choose_design(scores, kinds, options)
        if options.m is not None:
            scores = scores.with_sizes(np.array(options.m, float, ndmin=1).tolist(), design.counted)
        self.context = FitContext(scores, design, options)
        if options.all_snps and np.isnan(self.context.sizes).any():
            raise InputError(
                f"--all-snps needs each score's number of SNPs, and {scores.name} has no .l2.M "
                "files. Give the numbers with --m, or leave --all-snps out."
            )

    @cached_property
    def tabulator(self) -> "Tabulator":
        return Tabulator(self.context)

    def fit(self, traits: list[AlignedSumstats]) -> list[TraitTables]:
        estimators = [estimator_named(name)(self.context) for name in self.estimators]
        fits = fit_each([Response.of(trait) for trait in traits], estimators, self.failures)
        return self.tabulator.tabulate(fits)

    def finish(self, result: FitResult) -> FitResult:
        result.record.update(self.tabulator.record())
        return result


class SnpPairs(Heritability):
    """LDSPEC: the single-SNP terms, and the covariance of effects in each pair term."""

    name = "pairs"

    def __init__(
        self, options: PairOptions, scores: ScoreSet, inputs: Sequence[TraitInput]
    ) -> None:
        Analysis.__init__(self, options, scores, inputs)
        design = choose_design(
            scores, "pairs", options, options.submodel, crowding=options.crowding
        )
        self.context = FitContext(scores, design, options)
        first = options.estimator or ("chi2" if options.original else "products")
        if design.fitted_pair_terms:
            self.estimators = list(dict.fromkeys([first, "chi2"]))
        self.needs_signs = any(estimator_named(name).needs_signs for name in self.estimators)

    def batch_size(self) -> int:
        return self.context.batch_size(self.needs_signs * len(self.context.design.pair_terms) // 2)


class Tabulator:
    """Turns fits of one design into the tables of the totals, the single-SNP and the pair terms."""

    def __init__(self, context: FitContext) -> None:
        self.context = context
        self._maf_classes = maf_classes(context.scores, context.design, context.is_original)
        shares_pairs = context.design.pair_terms and not context.is_original
        self._pair_r = pair_r_by_term(context.scores) if shares_pairs else None
        self._expected_overlap = expected_overlap(context.scores, context.design)

    def effects(self, solution: Solution) -> Effects:
        scores, design = self.context.scores, self.context.design
        return Effects(scores, design, solution, self._maf_classes, self._pair_r)

    def _per_coefficient(self, fit: Fit) -> Effects:
        """The model of a unit of each coefficient in turn, in place of the replicates."""
        solution = fit.estimate.solution
        return self.effects(replace(solution, coefficients=np.eye(len(solution.empty))))

    def withheld(self, trait: AlignedSumstats) -> Withheld:
        return Withheld() if self.context.is_original else what_to_withhold(trait, self.context)

    def tabulate(self, fits: Sequence[Fit]) -> list[TraitTables]:
        """All fits share one pass for xi's denominators."""
        scores, design = self.context.scores, self.context.design
        effects = [self.effects(fit.estimate.solution) for fit in fits]
        scales = [np.full_like(model.omega.values, np.nan) for model in effects]
        if (
            fits
            and design.pair_terms
            and scores.manifest.has_annotations
            and scores.manifest.has_pairs
        ):
            from ldscope.engine.pair_scale import pair_scales  # loads Numba

            taus, signed = [e.tau.values for e in effects], not self.context.is_original
            scales = pair_scales(scores, taus, self.context.threads, signed)
        each = progress.track(
            zip(fits, effects, scales, strict=True), "Tabulating", "fits", len(fits)
        )
        return [self._tables(*of_fit) for of_fit in each]

    @np.errstate(divide="ignore", invalid="ignore")  # undefined ratios become blanks, with a notice
    def _tables(self, fit: Fit, effects: Effects, scale: Floats) -> TraitTables:
        """`scale` is xi's denominator."""
        context, withheld = self.context, self.withheld(fit.trait)
        out = TraitTables.of(fit.trait, fit.estimate.blocks, context)
        out.notices += [*withheld.notices, *filter(None, [fit.fallback]), *fit.notices]
        self._check_design(out, fit)
        _add_summary(out, fit, effects, withheld)
        self._add_snp_terms(out, fit, effects, withheld)
        if context.design.pair_terms:
            self._add_pair_terms(out, fit, effects, scale, withheld)
        bins = fit.bins
        if bins and withheld.totals:  # fitted values would give away the slope and the intercept
            bins = bins | {"fitted": [None] * len(bins["count"])}
        if withheld.totals and np.isfinite(h2 := effects.h2(ALL)[0, 0]):
            out.facts["h2_for_scaling"] = float(h2)  # `meta` divides the other pair terms by it
        out.facts["options"]["two_step"] = fit.two_step
        fallback = fit.fallback and fit.fallback.values["case"]
        out.facts |= {"estimator": fit.estimator, "fallback": fallback, "chi2_bins": bins}
        out.facts["noise_corrected"] = fit.estimator != "products" and bool(
            context.noise_for(fit.trait)
        )
        return out

    def _add_snp_terms(
        self, out: TraitTables, fit: Fit, effects: Effects, withheld: Withheld
    ) -> None:
        context, terms = self.context, self.context.design.snp_terms
        names = [context.scores.manifest.snp_terms[c].name for c in terms]
        degrees = None if context.by_ldspec else fit.estimate.blocks.n_filled
        quantities = effects.by_snp_term(degrees)
        if fit.tests and len(terms) > 1:
            linear, columns = self._per_coefficient(fit).by_snp_term(None), effects.tau.columns
            quantities = fit.tests.apply(
                fit.estimate.solution.coefficients, quantities, linear, columns
            )
        out.add("snp_terms", {"term": names}, withheld.of_totals(quantities), terms)
        if not context.design.is_pair_analysis:
            table = out.tables["snp_terms"]
            out.extend("snp_terms", m=effects.m[terms], prop_snps=effects.share_of_snps[terms])
            z = (table["tau"] / table["tau_se"]).to_numpy()
            out.extend("snp_terms", tau_z=np.where(table["tau_p"].is_null(), np.nan, z))

    def _add_pair_terms(
        self, out: TraitTables, fit: Fit, effects: Effects, scale: Floats, withheld: Withheld
    ) -> None:
        scores, design = self.context.scores, self.context.design
        terms, manifest = design.pair_terms, scores.manifest
        counts = scores.sums.n_pairs(manifest.pair_terms)[terms]
        lead: dict[str, list] = {
            "term": [manifest.pair_terms[k].name for k in terms],
            "n_pairs": [None if np.isnan(n) else round(n) for n in counts],
        }
        quantities = effects.by_pair_term(scale, self._expected_overlap)
        if fit.tests:
            linear = self._per_coefficient(fit).by_pair_term(scale[:1], self._expected_overlap)
            quantities = fit.tests.apply(
                fit.estimate.solution.coefficients, quantities, linear, effects.omega.columns
            )
        quantities = withheld.of_pair_terms(quantities)
        out.add("pair_terms", lead, quantities, terms)
        _add_xi_intervals(out, "pair_terms", quantities, terms)
        if curve := xi_curve(scores, design, quantities):
            _add_curve(out, *curve)
        out.label("pair_terms", withheld=[k in withheld.pair_terms for k in terms])
        for name in ("summary", "snp_terms"):
            out.label(name, withheld=[withheld.totals] * len(out.tables[name]))
        out.notices += checks.noisy_xi(out.tables["pair_terms"])
        if out.facts["ld"] == "external" and not withheld.notices:
            case = "known" if manifest.n_samples else "unknown"
            out.notices.append(notice("external_ld", case=case, people=manifest.n_samples))

    def _check_design(self, out: TraitTables, fit: Fit) -> None:
        scores, design, solution = self.context.scores, self.context.design, fit.estimate.solution
        labels, sizes = [*design.columns, INTERCEPT], scores.sums.sizes
        out.say("empty_term", labels, solution.empty, case="totals")
        out.say("one_block", labels, solution.fragile, case="model")
        if design.counted == COMMON and sizes[COMMON, 0] == 0 < sizes[ALL, 0]:
            out.notices.append(notice("no_common_snps"))
        absent = [not fit.trait.used[rows].any() for rows in scores.chromosomes.values()]
        out.say("absent_chromosomes", list(scores.chromosomes), np.array(absent))

    def record(self) -> dict[str, Any]:
        """Each reported term's description and size, for result.json. Pairs are ordered."""
        design, scores = self.context.design, self.context.scores
        manifest, sums = scores.manifest, scores.sums
        backgrounds = {c: group.size for group in self._maf_classes for c in group.terms}
        snp_terms = [
            asdict(manifest.snp_terms[c])
            | {
                "size": sums.sizes[ALL, c],
                "size_common": sums.sizes[COMMON, c],
                "background_size": backgrounds.get(c, sums.sizes[design.counted, 0]),
            }
            for c in design.snp_terms
        ]
        counts = sums.n_pairs(manifest.pair_terms)
        divisors = np.where(counts > 0, counts, np.nan)
        pair_terms = [
            asdict(manifest.pair_terms[k])
            | {
                "size": counts[k],
                "mean_distance": sums.pair_distance_sum[k] / divisors[k],
                "mean_r": sums.pair_r[ALL, 0, k] / divisors[k],
            }
            for k in design.pair_terms
        ]
        options = self.context.options
        return as_json(
            {
                "counted_snps": "all" if design.counted == ALL else "common",
                "m": options.m if isinstance(options, LdscOptions) else None,
                "terms": {"snp_terms": snp_terms, "pair_terms": pair_terms},
                "windows": design.windows,
            }
        )


def _add_summary(out: TraitTables, fit: Fit, effects: Effects, withheld: Withheld) -> None:
    """The attenuation ratio is (intercept - 1) / (mean chi-square - 1)."""
    trait, totals, is_free = fit.trait, effects.totals(), fit.estimate.free_intercept
    intercept = totals["intercept"]
    totals["intercept"] = replace(intercept, has_error=intercept.has_error & is_free)
    ratio = (intercept.values - 1) / (trait.mean_chi2 - 1)
    totals["ratio"] = Quantity(ratio, is_free and trait.mean_chi2 > 1, intercept.has_error)
    if scale := trait.input.liability_scale:
        totals["h2_liability"] = replace(totals["h2"], values=totals["h2"].values * scale)
    out.add("summary", {"n_snps": [trait.count]}, withheld.of_totals(totals), [0])
    sample, population = trait.input.sample_prevalence, trait.input.population_prevalence
    if sample and population:
        out.extend("summary", sample_prevalence=sample, population_prevalence=population)
    out.extend("summary", mean_chi2=trait.mean_chi2, lambda_gc=trait.lambda_gc())
    out.label("summary", ld=out.facts["ld"], estimator=fit.estimator)
    row = out.tables["summary"].row(0, named=True)
    h2 = next((name for name in ("h2_liability", "h2") if row.get(name) is not None), "h2_all")
    out.notices += checks.signal(row[h2], row[f"{h2}_se"], trait.mean_chi2)
    if (row.get("scv") or 0) < 0:
        out.notices.append(notice("negative_scv"))


def _add_curve(out: TraitTables, lead: dict[str, list], quantities: dict[str, Quantity]) -> None:
    """Add xi over distance, whose blanks need no notices beyond those on its terms."""
    said = len(out.notices)
    out.add("xi_curve", lead, quantities, list(range(len(lead["term"]))))
    del out.notices[said:]
    _add_xi_intervals(out, "xi_curve", quantities, list(range(len(lead["term"]))))


def _add_xi_intervals(
    out: TraitTables, table: str, quantities: dict[str, Quantity], terms: list[int]
) -> None:
    """Add Fieller's interval to each xi and xi_excess that has a test."""
    bottom, rows = quantities["xi_denominator"].values[:, terms], out.tables[table]
    for name in ("xi", "xi_excess"):
        if name in quantities and (top := quantities[name].contrast) is not None:
            ratio = NoisyRatio.of(top[:, terms], bottom, out.jackknife)
            ends = ratio.interval_given(rows[f"{name}_p"].to_numpy(), out.jackknife.degrees)
            rows = with_interval(rows, name, *ends)
    out.tables[table] = rows
