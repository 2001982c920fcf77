"""The methods paragraph: what the record says was done, and whom to cite for it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ldscope.analyses.interactions.inference import AVERAGE
from ldscope.errors import counted, span
from ldscope.report.parts import continuous_terms, described, is_one_sided, is_original, is_pooled
from ldscope.report.text import names
from ldscope.results.cells import has_values
from ldscope.results.result import FitResult
from ldscope.thresholds import COPIES


class Citation(NamedTuple):
    """A paper that the methods paragraph may cite."""

    cited: str
    text: str
    doi: str


_LDSC = Citation(
    "Bulik-Sullivan et al. 2015a",
    "LD Score regression distinguishes confounding from polygenicity in genome-wide association "
    "studies. Nature Genetics 47, 291-295.",
    "10.1038/ng.3211",
)
_RG = Citation(
    "Bulik-Sullivan et al. 2015b",
    "An atlas of genetic correlations across human diseases and traits. Nature Genetics 47, "
    "1236-1241.",
    "10.1038/ng.3406",
)
_STRATIFIED = Citation(
    "Finucane et al. 2015",
    "Partitioning heritability by functional annotation using genome-wide association summary "
    "statistics. Nature Genetics 47, 1228-1235.",
    "10.1038/ng.3404",
)
_CELL_TYPES = Citation(
    "Finucane et al. 2018",
    "Heritability enrichment of specifically expressed genes identifies disease-relevant tissues "
    "and cell types. Nature Genetics 50, 621-629.",
    "10.1038/s41588-018-0081-4",
)
_TAU_STAR = Citation(
    "Gazal et al. 2017",
    "Linkage disequilibrium-dependent architecture of human complex traits shows action of "
    "negative selection. Nature Genetics 49, 1421-1427.",
    "10.1038/ng.3954",
)
_LDSPEC = Citation(
    "Zhang et al. 2023",
    "Pervasive correlations between causal disease effects of proximal SNPs vary with functional "
    "annotations and implicate stabilizing selection. medRxiv.",
    "10.1101/2023.12.04.23299391",
)
_ILDSC = Citation(
    "Pattillo Smith et al. 2024",
    "Discovering non-additive heritability using additive GWAS summary statistics. eLife.",
    "10.7554/eLife.90459",
)
_LIABILITY = Citation(
    "Lee et al. 2011",
    "Estimating missing heritability for disease from genome-wide association studies. American "
    "Journal of Human Genetics 88, 294-305.",
    "10.1016/j.ajhg.2011.02.002",
)
_POOLING = Citation(
    "DerSimonian and Laird 1986",
    "Meta-analysis in clinical trials. Controlled Clinical Trials 7, 177-188.",
    "10.1016/0197-2456(86)90046-2",
)
_FDR = Citation(
    "Benjamini and Hochberg 1995",
    "Controlling the false discovery rate: a practical and powerful approach to multiple testing. "
    "Journal of the Royal Statistical Society B 57, 289-300.",
    "10.1111/j.2517-6161.1995.tb02031.x",
)
_REFERENCES = (
    *(_FDR, _LDSC, _RG, _POOLING, _STRATIFIED, _CELL_TYPES, _TAU_STAR),
    *(_LIABILITY, _ILDSC, _LDSPEC),
)
_ESTIMATORS = {
    "ldsc two-step": "iteratively reweighted least squares in two steps, the intercept first",
    "ldsc reweighted": "iteratively reweighted least squares",
    "ldsc one-step": "one weighted least-squares fit, with LDSC's weights",
    "ldspec": "one weighted least-squares fit, with LDSPEC's weights",
    "chi2": "weighted least squares of chi-square, with LDSPEC's weights (the chi2 estimator)",
    "products": "a method of moments that uses products of nearby z-scores beside chi-square "
    "(ldscope's products estimator, which is not part of LDSPEC)",
}
_CONVENTIONS = {
    "standard": "exact windows, with the finite-panel bias removed",
    "ldspec": "as in the LDSPEC program, with the finite-panel bias left in",
    "ildsc": "as in the i-LDSC program",
}
_MHC_IN_FORMAT_1 = "in the MHC (chr6:25-34 Mb)"  # its key among the SNPs that were lost
_RATIOS = "ratios such as enrichment were tested by a linear contrast"
_PROGRAMS = {"ldsc": "LDSC", "ldspec": "LDSPEC", "ildsc": "i-LDSC"}
_DERIVED = {"alt": "taken to be the alternative allele", "minor": "taken to be the minor allele"}


def methods_paragraph(result: FitResult) -> str:
    parts = [_model, _scores, _pooling] if is_pooled(result) else [_model, _scores, _fit, _errors]
    return " ".join(sentence for part in parts for sentence in part(result))


def references(paragraphs: Iterable[str]) -> list[Citation]:
    """Those that the paragraphs cite."""
    text = " ".join(paragraphs)
    return [reference for reference in _REFERENCES if reference.cited in text]


def _model(result: FitResult) -> Iterator[str]:
    record = result.record
    analysis = record.get("pooled_analysis", record["analysis"])
    yield f"We analysed GWAS summary statistics for {counted(len(record['traits']), 'trait')}"
    yield f"with ldscope {record['versions']['ldscope']},"
    fitted = [score.partition(":")[0] for score in record.get("fitted_scores", ())]
    single = fitted.count("ld") or len(described(result, "snp_terms"))
    paired = fitted.count("dld") or len(described(result, "pair_terms"))
    terms = counted(single, "annotation")
    if analysis == "rg":
        yield f"by cross-trait LD score regression ({_RG.cited}) on {terms}."
    elif analysis == "celltypes":
        yield f"by stratified LD score regression ({_STRATIFIED.cited}; {_CELL_TYPES.cited})."
        yield f"Each of {counted(result.celltypes['term'].n_unique(), 'annotation')} was added"
        controls = ", with its controls" if len(result.controls) else ""
        yield f"alone to a baseline of {terms}{controls}."
    elif paired:
        yield f"by LD SNP-pair effect correlation regression (LDSPEC; {_LDSPEC.cited}) on"
        yield f"{terms} and {counted(paired, 'SNP-pair term')}."
    elif single > 1:
        yield f"by stratified LD score regression ({_LDSC.cited}; {_STRATIFIED.cited}) on {terms}."
    else:
        yield f"by LD score regression ({_LDSC.cited})."
    table = result.tables.get("interactions", result.tables.get("rg_interactions"))
    if table is not None and len(table):
        yield from _interactions(table["window"].unique(maintain_order=True), table["test"][0])
    if len(continuous_terms(result)):
        yield f"Continuous terms are reported as standardised tau ({_TAU_STAR.cited})."


def _interactions(labels: Iterable[str], test: str) -> Iterator[str]:
    windows = [f"{w} SNPs" if w.isdigit() else w for w in labels if w != AVERAGE]
    each = ", one window at a time" if len(windows) > 1 else ""
    yield f"We added a cis-interaction score (i-LDSC; {_ILDSC.cited}) over"
    yield f"{names(windows, 12)} on each side{each}."
    if test == "adjusted":
        yield "Its test was ldscope's adjusted one, which unlike the published test has nuisance"
        yield "regressors for MAF and LD, and an allowance for misfit in its standard error."
    else:
        yield f"Its test was the published {test} one."


def _scores(result: FitResult) -> Iterator[str]:
    scores = result.record["scores"]
    convention = scores["convention"]
    if scores["source"]:
        program = _PROGRAMS.get(scores["source"], scores["source"])
        yield f"The scores of {scores['n_scored']:,} SNPs were read from files in {program}'s"
        yield f"format, and fitted under the {convention} convention."
    else:
        panel = f" in {scores['n_samples']:,} individuals" if scores["n_samples"] else ""
        reach = re.sub(r"(?<=\d)(?=[A-Za-z]+$)", " ", scores["window"])
        window = f", within {reach} on each side" if reach else ""
        yield f"Scores for {scores['n_scored']:,} SNPs came from the LD of {scores['n_snps']:,}"
        yield f"SNPs{panel}{window}, under the {convention} convention"
        yield f"({_CONVENTIONS[convention]})."
    if covariates := scores.get("n_covariates"):
        yield f"LD was adjusted for {counted(covariates, 'covariate')}."
    if scores["alpha"] != -1:
        yield f"The scores assumed alpha = {scores['alpha']:g}."
    if (alpha := result.record["options"].get("alpha")) is not None:
        chosen = "each trait's estimate" if alpha == "estimate" else alpha
        yield f"The interaction fit set alpha to {chosen}."
    if (derived := scores["derived"]) and "pair_terms" in result.tables:
        yield f"The derived allele was {_DERIVED.get(derived, f'set by: {derived}')}."


def _by_trait(values: Iterable[str]) -> str:
    """One value, or each with its number of traits."""
    counts = Counter(values)
    if len(counts) == 1:
        return next(iter(counts))
    return "; and ".join(f"{value}, for {counted(n, 'trait')}" for value, n in counts.items())


def _fit(result: FitResult) -> Iterator[str]:
    record = result.record
    traits, options = list(record["traits"].values()), record["options"]
    yield f"LD was treated as {_by_trait(trait['ld'] for trait in traits)}."
    if corrected := sum(trait.get("noise_corrected", False) for trait in traits):
        yield f"For {counted(corrected, 'trait')}, the chi-square regression was corrected for the"
        yield "noise in the panel's scores, as estimated from the panel's two halves."
    yield f"The regression had {span(trait['n_snps'] for trait in traits)} SNPs, with a mean"
    yield f"sample size of {span(trait['mean_n'] for trait in traits)}."
    if any(trait.get("n_mhc", _MHC_IN_FORMAT_1 in trait["snps_lost"]) for trait in traits):
        yield "The MHC (chr6:25-34 Mb) was left out."
    if limits := [t["chisq_max"] for t in traits if isinstance(t["chisq_max"], int | float)]:
        yield f"SNPs were kept if chi-square was below {span(limits)}."
    elif record["analysis"] == "rg" and options["chisq_max"]:
        yield f"SNPs were kept if |z1 z2| was below {options['chisq_max']}."
    elif not is_original(result) and options["chisq_max"] is None:
        yield "Loci of large effect were kept."
        if any(said.code == "intercept_without_large_loci" for _, said in result.notices) or any(
            t.get("estimator") in ("chi2", "ldsc one-step") for t in traits
        ):
            yield "Any estimated intercept came from the genome without them."
    elif any(t.get("estimator") in ("chi2", "ldspec") and t["chisq_max"] is None for t in traits):
        yield "Chi-square fits kept the SNPs below max(80, N/1000)."
    default = record.get("estimator", "ldsc one-step")
    estimators = (_ESTIMATORS[trait.get("estimator", default)] for trait in traits)
    yield f"Estimation was by {_by_trait(estimators)}."
    if record["analysis"] == "rg" and "estimator" not in record:
        of_pairs = _ESTIMATORS["ldsc two-step" if options["two_step"] else "ldsc reweighted"]
        yield f"Each genetic correlation, with the h2 that it divides by, came from {of_pairs}."
    if reasons := [said for _, said in result.notices if said.code == "no_products"]:
        counts = Counter(said.kind for said in reasons)
        usual = max(reasons, key=lambda said: counts[said.kind])
        yield f"{str(usual).partition('. ')[0].rstrip('.')}."  # without the remedy
    own = [options | trait.get("options", {}) for trait in traits]
    if cutoffs := [o["two_step"] for o in own if o.get("two_step") not in (None, 0, "inf")]:
        yield f"The intercept came from the SNPs with chi-square below {span(cutoffs)}."
    fixed = [o["intercept"] for o in own if o.get("intercept") is not None]
    if fixed := fixed or [x for x in options.get("intercept_h2", {}).values() if x is not None]:
        values = names([f"{value:g}" for value in dict.fromkeys(fixed)])
        yield f"The intercept was fixed at {values} for {counted(len(fixed), 'trait')}."
    cross = [pair.get("fixed_intercept") for pair in record.get("pairs", ())]
    if any(value is not None for value in [*cross, *options.get("intercept_gencov", {}).values()]):
        yield "Cross-trait intercepts were fixed as the command gives them."
    if any(t.get("options", t).get("population_prevalence") for t in traits):
        yield f"Heritability was converted to the liability scale ({_LIABILITY.cited})."


def _errors(result: FitResult) -> Iterator[str]:
    traits, asked = result.record["traits"].values(), result.record["options"]["blocks"]
    counts = [len(trait["block_sizes"]) for trait in traits if "block_sizes" in trait]
    blocks = span(counts or [min(asked or 200, trait["n_snps"]) for trait in traits])
    weighted = any(trait.get("jackknife") == "weighted" for trait in traits)
    yield f"Standard errors are from a jackknife over {blocks} blocks of neighbouring"
    yield "SNPs, weighted for their sizes," if weighted else "SNPs,"
    yield "and intervals are 1.96 standard errors each way."
    if degrees := list(filter(None, (trait.get("degrees_of_freedom") for trait in traits))):
        yield f"As the blocks are few, tests use Student's t on {span(degrees)} degrees of freedom."
    terms = len(result.tables.get("snp_terms", ())) > len(traits) or "pair_terms" in result.tables
    if "celltypes" in result.tables:
        yield "P values are one-sided, and false discovery rates are within each trait"
        yield f"({_FDR.cited})."
    else:
        yield "P values are two-sided" + (f", and {_RATIOS}." if terms else ".")
        yield from _own_intervals(result)
    if (terms or "celltypes" in result.tables) and not is_original(result):
        yield f"Each term was tested against {COPIES:,} copies of itself, shifted to random places"
        yield "in the trait's residuals, and not by its standard error."


def _pooling(result: FitResult) -> Iterator[str]:
    limit = result.record["options"]["max_rg2"]
    yield f"We pooled {counted(result.summary['n_traits'][0], 'trait')} by random-effects"
    yield f"meta-analysis ({_POOLING.cited}),"
    if limit is None:
        yield "taking them to be independent."
    else:
        yield f"chosen so that every squared genetic correlation was below {float(limit):g}."
    yield "The terms' variances and covariances were first divided by each trait's heritability."
    yield f"P values are two-sided, and {_RATIOS}."
    yield from _own_intervals(result)


def _own_intervals(result: FitResult) -> Iterator[str]:
    """The exceptions to two-sided tests and symmetric intervals."""
    is_fiellers = "pair_terms" in result.tables and has_values(result.pair_terms, "xi_low")
    if is_fiellers and not result.record.get("original"):
        if "pooled_analysis" in result.record:
            yield "Pair terms were weighted by the precision of h2, and xi is a ratio of means."
        yield "The intervals of xi are instead Fieller's."
    if "interactions" in result.tables and is_one_sided(result.interactions):
        yield "Theta is a variance, so its test and its interval are instead one-sided."
