"""Case-control traits and population stratification."""

from collections.abc import Iterator

from validation import marks
from validation.ancestry import first_component
from validation.cohorts import replicate, text_file
from validation.marks import Cell
from validation.studies._ldsc import TWO_DEMES, cohort, design, h2_route, row
from validation.tier import Tier

ORDER = 20
TITLE = "Diseases and stratification"
VERDICT = (
    "Liability-scale h2 is unbiased. A stratified sample needs principal components in the GWAS."
)
METHOD = """
The disease has a prevalence of 20% and a liability h2 of 0.5, and its GWAS takes all 2,000 cases
and as many controls. For stratification, 10,000 people come from two demes of constant size with
Fst 0.01, in stretches of 1 cM. The trait has h2 0.5, the first principal component explains a
further 0.5% of its variance, and the GWAS or the scores adjust for it only where a row says so. All
fits have one score.
"""
FINDINGS = """
Scores adjusted for the component do not repair a GWAS that is not. With both adjusted, h2 is
unbiased and the intercept is 1.
"""
_DISEASE = "[effects]\nh2 = 0.5\n[cases]\nprevalence = 0.2\nsample_prevalence = 0.5"
_STRATIFIED = "[effects]\nh2 = 0.5\n[stratification]\nshare = 0.005"
_ONE_DEME = "Stratified, LD of one deme"
_SCORES_ALONE = "Stratified, scores with the PC"


def run(tier: Tier) -> list[Cell]:
    return [*_disease(tier), *(() if tier.quick else _stratified(tier))]


def _disease(tier: Tier) -> list[Cell]:
    people, count = cohort(tier), tier.pick(quick=100, full=1_000)
    route = h2_route(people.store(model="base"), population_prevalence=0.2, sample_prevalence=0.5)
    seed = tier.seed("disease")
    result = replicate(people, design(_DISEASE), {"fit": route}, replicates=count, seed=seed)
    truth = result.truth["summary"]["h2_common"]
    return row("Case-control", result.fits["fit"]["summary"], "h2_liability", truth)


def _stratified(tier: Tier) -> Iterator[Cell]:
    people = TWO_DEMES.bed().with_suffix(".fam").read_text().splitlines(keepends=True)
    deme = text_file("deme.fam", "".join(people[: len(people) // 2]))
    pooled = h2_route(TWO_DEMES.store(model="base"))
    adjusted = h2_route(TWO_DEMES.store(model="base", covariates=first_component(TWO_DEMES)))
    routes = {"Stratified": pooled, _ONE_DEME: h2_route(TWO_DEMES.store(model="base", keep=deme))}
    routes[_SCORES_ALONE] = adjusted
    with_pc = {"Stratified, GWAS with the PC": pooled, "Stratified, both with the PC": adjusted}
    runs = {
        "stratified": (_STRATIFIED, routes),
        "adjusted": (f"{_STRATIFIED}\n[gwas]\npcs = 1", with_pc),
    }
    for scenario, (plan, of_run) in runs.items():
        seed = tier.seed(scenario)
        result = replicate(TWO_DEMES, design(plan), of_run, replicates=500, seed=seed, portion=500)
        for name, tables in result.fits.items():
            fits = tables["summary"]
            for cell in row(name, fits, "h2", result.truth["summary"]["h2_common"]):
                yield cell.measured() if name in (_ONE_DEME, _SCORES_ALONE) else cell
            yield marks.measured(name, "h2", "Intercept", fits["intercept"])
