"""What ldscope says about a fit. A notice is a code, a level and values.

Results hold notices, and programs test their codes. The sentence is made only when it is shown, so
wording may change freely. A code's `case` value picks one of its `cases`, which fills `{case}`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Formatter
from typing import Any, Literal

from ldscope import thresholds
from ldscope.errors import remedy, some

Level = Literal["info", "warning"]


@dataclass(frozen=True)
class Notice:
    """One thing that is said of a model, a trait or a pair of traits."""

    code: str
    level: Level
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> tuple[str, str | None, str | None]:
        """What notices have in common that differ in their figures alone."""
        if self.code in _OF_COLUMNS:  # which have names, and no figures
            return self.code, self.values.get("case"), repr(self.values)
        return self.code, self.values.get("case"), self.values.get("text")

    def __str__(self) -> str:
        if "text" in self.values:  # from a store, or from a result of format 1
            return self.values["text"]
        known = vars(thresholds) | {
            "blocks_flag": remedy("--blocks", "--n-blocks"),
            "scores_flag": remedy("--scores", "--ref-ld"),
            "terms_flag": remedy("--terms", "scores"),
        }
        try:
            wording, values = _WORDINGS[self.code], known | dict(self.values)
            if "case" in values:
                values["case"] = _Lists().format(wording.cases[values["case"]], **values)
            return _Lists().format(wording.sentence, **values)
        except (KeyError, TypeError, ValueError):  # from a later release, or with a blank figure
            return f"{self.code}: {dict(self.values)}"


def notice(code: str, level: Level | None = None, **values: Any) -> Notice:
    """A notice at its code's usual level, unless `level` is given.

    >>> str(notice("few_blocks", blocks=4))
    'The standard errors rest on only 4 jackknife blocks. Raise --blocks.'
    """
    plain = {name: v.item() if hasattr(v, "item") else v for name, v in values.items()}
    return Notice(code, level or _WORDINGS[code].level, plain)


class _Lists(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return some(value, 12) if isinstance(value, list) else format(value, format_spec)


@dataclass(frozen=True)
class _Wording:
    level: Level
    sentence: str
    cases: Mapping[str, str]


def _info(sentence: str, **cases: str) -> _Wording:
    return _Wording("info", sentence, cases)


def _warning(sentence: str, **cases: str) -> _Wording:
    return _Wording("warning", sentence, cases)


_CHECK_INPUTS = (
    "Check N, that the reference panel has the GWAS's ancestry, and any fixed intercept."
)
_TOTALS = "h2, SCV, shrinkage, the intercept and the single-SNP terms"
_SMALL_PANEL = (
    "An external panel of {people:,} individuals biases them. Score the GWAS's own sample, or at "
    "least {FEWEST_PEOPLE:,} others. If this is its own, give --ld in-sample."
)
_UNCORRECTED = "For the totals, score the genotypes again, into one new store."
_NO_VARIANCE = "the fitted variances of the term's SNPs are not above 0"
_DISAGREE = (
    "the signs of Z disagree with the panel's LD: products of SNPs in LD are {agreement:.1%} of "
    "what it predicts"
)
_SCORED = (
    "Of the scored SNPs, {absent:.0%} are absent or filtered out, {unsigned:.0%} have no sure "
    "sign (A/T and C/G SNPs need a frequency), and {uneven:.0%} have an N over {SAME_N:.1%} "
    "from the median"
)

_OF_MODELS = {
    "scores": _warning("{text}"),
    "terms_left_out": _info(
        "Left out of the fit as {case}: {terms}.",
        empty="empty",
        implied="implied by the other bins",
    ),
    "no_weights": _warning(
        "The regression is weighted by {case}. For ldsc's numbers, give --weights, as for its "
        "--w-ld.",
        base="the all-SNP score",
        sum="the sum of the scores",
    ),
    "no_base": _warning(
        "{scores} has no base annotation: no term covers all SNPs, and no bins add up to one. The "
        "terms would take up the other SNPs' heritability, so there is no enrichment, and tau is "
        "no test of one. Add the all-SNP scores to {scores_flag}; as weights they are no term.",
    ),
    "no_pair_terms": _warning(
        "{scores} has no pair terms, so none is fitted. To have them, score again with "
        "--model proximity --model interactions, and the derived allele."
    ),
    "no_frequencies": _warning(
        "The reference panel has no allele frequencies, so h2 sums over all SNPs and h2_common is "
        "blank. To have it, score again with --frq."
    ),
    "mhc_kept": _warning(
        "The reference panel does not look human, so {region} stays in the regression. If that is "
        "the MHC, leave it out with --mhc drop."
    ),
    "unadjusted_test": _warning(
        "This test is not adjusted for MAF, so additive effects that vary with MAF can pass for "
        "interactions. {case} for the adjusted test.",
        option="Leave out --unadjusted",
        convention="Use a store from `ldscope score` with the default convention",
    ),
    "partners_left_out": _warning(
        "The scores by partner exist at alpha {alpha:g} alone, so fits at any other alpha leave "
        "them out. To have them, score again with that one --alpha."
    ),
    "no_sem_matrices": _info(
        "The matrices for GenomicSEM are left out: they are made for at most {MOST_SEM_TRAITS} "
        "traits."
    ),
    "singular_sem_v": _warning(
        "sem_V is singular, as its {entries:,} entries come from {blocks:,} blocks. For "
        "GenomicSEM, give fewer traits or more --blocks."
    ),
}

_OF_COLUMNS = {
    "file_format": _info(
        "Format: {format}, with {case}.",
        ids="SNP IDs in column {column}",
        positions="positions and no SNP IDs",
    ),
    "separator": _info("Separator: {separator}{case}.", point="", comma=", with decimal commas"),
    "effect_allele": _info(
        "Effect allele: {case}.",
        column="column {column}",
        variant="the last allele in column {column}",
        no_allele="the file does not say which it is, so Z has no sign",
        no_effect="the file gives no signed effect for it, so Z has no sign",
    ),
    "sample_size": _info(
        "Sample size: {case}.",
        column="column {columns[0]}",
        counts="the total of cases and controls, columns {columns[0]} + {columns[1]}",
        effective="the effective sample size, column {columns[0]}",
        half="the effective sample size, twice column {columns[0]}",
        given="{n:,.10g} for every SNP, as given",
        header="{controls:,.10g}, from the header",
        header_counts="{cases:,.10g} cases + {controls:,.10g} controls, from the header",
    ),
    "effective_n_unused": _info("For the effective sample size, give --column {field}={column}."),
    "given_n_unused": _info("--n is not used, as this file has its own sample size."),
    "z_source": _info(
        "Z-score: {formulas}{case}.",
        only="",
        first=", whichever a row has first",
        finest=", whichever is rounded less in each row",
    ),
    "odds_ratio_se": _info("P shows that {column} is on the scale of the odds ratio."),
}

_OF_READING = {
    "one_signed": _info("All effects have one sign, so A1 is taken to give the direction."),
    "other_build": _info(
        "Positions differ from the reference panel's at {share:.0%} of shared IDs, as on another "
        "genome build, so rows were matched by ID alone."
    ),
    "matched_by_position": _info("{count:,} rows were matched by position."),
    "other_strand": _info("{count:,} SNPs are on the other strand from the reference panel's."),
    "strand_by_frequency": _info("Allele frequency gave the strand of {count:,} A/T and C/G SNPs."),
    "other_common_allele": _info(
        "The common allele is not the reference panel's at {share:.0%} of SNPs. Check that the "
        "frequency and the effect are for the allele that was taken as the effect allele."
    ),
    "sample_prevalence": _info(
        "The sample prevalence is {prevalence:.4g}, {case}.",
        effective="as N is an effective sample size",
        counts="from the file's case counts",
    ),
    "frequency_misfit": _warning(
        "Allele frequencies do not fit the reference panel: MAF differs by over {FAR_MAF} at "
        "{share:.0%} of SNPs. If the ancestries differ then so does LD, and the estimates are "
        "biased. Use scores from the GWAS's ancestry, or check the frequency column."
    ),
}

_OF_FITS = {
    "few_snps": _warning(
        "Only {used:,} SNPs were used, and an estimate from under {FEW_SNPS:,} is imprecise. "
        "{case}",
        file="The scores have {scored:,}: give the whole GWAS, and see the counts of SNPs left "
        "out.",
        scores="Unless a small region is what you want, use genome-wide scores.",
        pair="Give whole GWAS files and genome-wide scores.",
    ),
    "short_genome": _warning(
        "The SNPs fill only about {megabases:.0f} Mb, too little for jackknife blocks that LD does "
        "not link. So standard errors can be several times too small. Use more of the genome; in a "
        "simulation, go by the spread of the replicates."
    ),
    "no_p_values": _warning(
        "There are no P values, as those take SNPs in {FEWEST_MEGABASES} Mb or more. If LD is far "
        "shorter than in humans, give --blocks a number of blocks that it does not link."
    ),
    "few_blocks": _warning(
        "The standard errors rest on only {blocks} jackknife blocks. Raise {blocks_flag}."
    ),
    "own_blocks": _info(
        "The SNPs fill under {FEWEST_SHARED_BLOCKS} of the shared jackknife blocks, so they have "
        "blocks of their own. Contrasts with other traits have no standard error."
    ),
    "mixed_ancestry": _warning(
        "The reference panel has mixed ancestry: one axis explains {share:.1%} of the variance of "
        "distant SNPs. That passes for LD, so h2 can be biased and pair terms are wrong. {case}, "
        "or --keep one ancestry.",
        unadjusted="Score it with --covariates and the GWAS's principal components",
        adjusted="It remains after the covariates: add more principal components to --covariates",
    ),
    "negative_h2": _warning(
        "h2 is negative ({h2:.3g}), so do not rely on ratios to it, such as enrichment. {case}",
        clear=f"It is more than 2 standard errors below 0. {_CHECK_INPUTS}",
        noise="That is within the noise around a small h2: it takes a larger GWAS.",
    ),
    "h2_above_one": _warning(f"h2 is above 1 ({{h2:.3g}}). {_CHECK_INPUTS}"),
    "weak_signal": _warning(
        "The signal is weak: {case}",
        h2="h2 is {z:.1f} standard errors above 0, and mean chi-square is {mean_chi2:.3f}. Under "
        "{WEAK_Z} standard errors, ratios to h2 such as enrichment and rg are unstable. Use a "
        "larger GWAS, or fewer terms.",
        pair="h2 of {traits} is under {WEAK_Z} standard errors above 0 on the shared SNPs, so rg "
        "is unstable. Test the genetic covariance instead, or use a larger GWAS.",
        celltypes="h2 over its standard error is at most {z:.1f} in these fits. Under {WEAK_Z}, "
        "the tests have little power, and the terms' order may be mostly noise. Use a larger GWAS.",
    ),
    "two_step_cutoff": _info(
        "The chi-squares are so large that ldsc's two-step cutoff of {TWO_STEP_CUTOFF} would bias "
        "the intercept and h2, so the cutoff is {cutoff:g}. For ldsc's numbers, give --two-step "
        "{TWO_STEP_CUTOFF}."
    ),
    "intercept_without_large_loci": _info(
        "The SNPs around loci of large effect would raise the intercept and lower h2, so the "
        "intercept comes from the rest. For ldsc's numbers, give --two-step {TWO_STEP_CUTOFF}."
    ),
    "near_singular": _warning(
        "The model is nearly singular: {terms} almost determine one another, so their "
        "coefficients are unstable. Totals are less affected. Leave one out with --terms."
    ),
    "empty_term": _warning(
        "No estimate for {terms}: the score is 0 at every regression SNP. {case}",
        totals="The totals take the coefficient to be 0.",
        tested="Check that the annotation has the panel's genome build and chromosome names.",
        window="The other windows are not affected.",
    ),
    "collinear_term": _warning(
        "No estimate for {terms}: the baseline and the controls already determine the score. To "
        "test it, take its twin out of the baseline."
    ),
    "one_block": _warning(
        "No standard error for {terms}: all that sets the score apart lies in one jackknife block. "
        "{case}",
        model="The other errors leave out that uncertainty. Use more SNPs, or fewer {terms_flag}.",
        tested="Go by the P value, or test a wider annotation.",
    ),
    "missing_scores": _warning(
        "Some of the trait's SNPs have no score for {terms} or its controls, and are left out of "
        "those fits; see n_snps. Score them on the baseline's SNPs."
    ),
    "no_estimate": _warning(
        "No {quantity} for {terms}: {case}.",
        zero="the denominator is 0",
        variance=_NO_VARIANCE,
    ),
    "no_error": _warning(
        "No error of {quantity} for {terms}: without one block, {case}.",
        zero="the denominator is 0",
        variance=_NO_VARIANCE,
    ),
    "no_common_snps": _warning(
        "The reference panel has no SNP known to have MAF above 5%, so h2 is blank. Read h2_all, "
        "or for enrichment over all SNPs run `ldscope h2 --all-snps`."
    ),
    "absent_chromosomes": _warning(
        "The regression has no SNP on chromosome {terms}. The totals still sum over the whole "
        "reference panel, so they assume that those chromosomes are like the rest."
    ),
}

_OF_SNP_PAIRS = {
    "external_ld": _warning(
        "LD is external ({case}), and pair terms are sensitive to differences between its LD and "
        "the GWAS's.",
        known="{people:,} individuals in the panel",
        unknown="the panel's size is not known",
    ),
    "withheld": _warning(
        "Withheld: {case}",
        mixed=f"the pair terms; {_TOTALS}. The panel's mixed ancestry biases them, even if the "
        "GWAS adjusts for it. Score with the GWAS's principal components as --covariates.",
        terms=f"the low-frequency pair terms. {_SMALL_PANEL}",
        totals=f"{_TOTALS}. {_SMALL_PANEL} {_UNCORRECTED}",
        both=f"the low-frequency pair terms; {_TOTALS}. {_SMALL_PANEL} {_UNCORRECTED}",
    ),
    "negative_scv": _warning(
        "scv is negative, so do not rely on shrinkage and xi. The signal is too weak for these "
        "SNPs and terms, or the panel's LD does not fit the GWAS."
    ),
    "noisy_xi": _warning(
        "xi is too noisy to read for {count} of {total} pair terms ({terms}): it is beyond -1 to "
        "1, or its interval is wider than that range. xi_p still tests the covariance. Pool "
        "traits with `ldscope meta`, or fit fewer pair terms."
    ),
    "terms_without_products": _info(
        "Too few usable pairs for products, so fitted by chi2: {terms}."
    ),
    "no_products": _warning(
        "The estimator is chi2, not products: {case}.",
        convention="the scores follow the ldspec convention",
        imported="imported scores lack the expected products. Score the genotypes to have them",
        joined="joined scores lack the expected products. Score all terms into one store",
        not_stored="the store lacks the expected products. Score again to have them",
        external="LD is external, and its errors would bias products",
        small_panel="the panel has fewer individuals than the GWAS, and errors in its LD would "
        "bias products. If its LD is exactly the GWAS's, give --estimator products",
        unconfirmed="too few SNPs are in perfect LD to confirm that the panel is the GWAS's own "
        "sample. If it is, give --ld in-sample",
        no_signs="the statistics have no signs that alleles tie to the panel's",
        chisq_max="--chisq-max would cut the peaks off loci, whose products no pair model explains",
        few_snps=f"only {{share:.0%}} of SNPs are usable. {_SCORED}",
        few_pairs=f"only {{share:.0%}} of nearby pairs have two usable SNPs. {_SCORED}",
        far_pairs="too few of any term's pairs are near, with both SNPs scored",
        peaks_removed="the absent SNPs lie beside large z-scores, as if the peaks had been "
        "removed. Give the unfiltered statistics",
        other_sample="SNPs in perfect LD in the panel have z-scores that disagree, so some signs "
        "are wrong, or the panel does not have the GWAS's own individuals and genotypes",
        signs_lost=f"{_DISAGREE}. Z may have lost its sign, or the effect allele may be wrongly "
        "named at many SNPs",
        signs_flipped=f"{_DISAGREE}. That is as if {{flipped:.1%}} of SNPs had the wrong sign. "
        "Check the effect alleles, and that the panel has the GWAS's own individuals and genotypes",
    ),
}

_OF_INTERACTIONS = {
    "negative_theta": _warning(
        "theta is below 0 (misfit_p = {p:.2g}), and no variance can be. That is no evidence of "
        "interactions: it is chance, or additive effects that follow MAF or LD in a way that the "
        "model lacks. Add annotations for those, or use LD from more individuals."
    ),
    "alpha_weak": _warning(
        "The trait is too weak to tell alpha: {case} The fit keeps the scores' own.",
        signal="its signal is under {WEAK_Z} standard errors above 0. Use a larger GWAS, or take "
        "alpha from a related trait.",
        flat="every value from {low:g} to {high:g} fits. Use a larger GWAS, or one with more "
        "low-frequency SNPs.",
    ),
    "alpha_edge": _warning(
        "The estimate of alpha, {alpha:g}, is at the edge of the scored range, {low:g} to "
        "{high:g}. The best value may lie beyond it{case}.",
        wider=". Score a wider range to see",
        limit=", but no other can be scored",
    ),
}

_OF_TRAIT_PAIRS = {
    "unsigned_snps": _info(
        "{count:,} SNPs have no sure sign, so they count in the trait's h2 but in no pair."
    ),
    "rg_undefined": _warning(
        "rg is undefined, as h2 is not positive on the shared SNPs for {traits}. Report the "
        "genetic covariance, which still holds, and check N and the panel's ancestry. Otherwise it "
        "takes a larger GWAS."
    ),
    "rg_se_undefined": _warning(
        "rg has no standard error, as h2 of {traits} turns negative when one jackknife block is "
        "left out. Report the genetic covariance instead, or use a larger GWAS."
    ),
    "rg_out_of_range": _warning(
        "rg ({rg:.3g}) lies outside -1 to 1. {case}",
        noise="That is within the noise of a correlation near the limit: report it with its SE.",
        fixed="A fixed intercept may be wrong, as when the samples overlap. Leave it free.",
        small_h2="An h2 near 0 is the usual cause. Report the genetic covariance instead.",
    ),
    "allele_mismatch": _warning(
        "Alleles differ between the traits at {mismatched:,} of {shared:,} shared SNPs, which are "
        "left out. Check the allele columns of both files."
    ),
}

_OF_POOLING = {
    "lone_trait": _warning(
        "{trait} is drawn, but {reason}: its xi and enrichment may be mostly noise."
    ),
    "trait_left_out": _warning("Left out {trait}: {reason}."),
    "weak_pooled_traits": _warning(
        "h2 is under {WEAK_Z} standard errors above 0 for {traits}. Dividing by so noisy an h2 can "
        "hide the other traits' signal. Pool again without such traits."
    ),
    "taken_as_independent": _warning(
        "The traits are taken to be independent. If some are correlated, the errors are too small: "
        "give `ldscope meta` an --rg result to choose among them."
    ),
    "other_scores": _warning(
        "{first} and {other} have the same terms, from different scores. Pooling takes the panels "
        "to be alike, and tau and omega scale with their numbers of SNPs."
    ),
    "pooled_failures": _warning("{result} lacks {traits}, which could not be fitted."),
    "not_pooled": _warning("Not pooled: {tables}. Read each trait's own."),
    "pooled_blanks": _warning(
        "{trait} has blanks in {table} for {terms}, and is left out of those estimates."
    ),
    "no_pooled_theta": _warning("No theta: its scale follows alpha, which differs. Read tagged."),
}

_WORDINGS = (
    _OF_MODELS
    | _OF_COLUMNS
    | _OF_READING
    | _OF_FITS
    | _OF_SNP_PAIRS
    | _OF_INTERACTIONS
    | _OF_TRAIT_PAIRS
    | _OF_POOLING
)
