"""What the interaction test finds under the i-LDSC paper's designs."""

from collections.abc import Iterator
from dataclasses import replace

from validation import marks
from validation.cohorts import Cohort, replicate
from validation.marks import Cell
from validation.studies._interactions import EXTERNAL, PANEL, UNADJUSTED, by_window, route
from validation.studies._ldsc import TWO_DEMES, cohort, design
from validation.tier import Tier

ORDER = 82
TITLE = "Interactions: power, and other sources of signal"
VERDICT = "Power is high in the i-LDSC paper's main design, and lower in the others."
METHOD = """
The i-LDSC paper's designs, in the cohort of [Heritability](h2.md), or for GxAncestry in two
demes with Fst 0.01. Genes explain 0.6 of the variance. Unless a row says otherwise, half of that is
from a tenth of the SNPs (hubs) interacting with all others within 10 kb, and alpha is -1. In rows
marked *alone*, the other source takes that half and no SNPs interact. In rows marked *too*, it
takes a quarter and interactions a quarter. "Truth" is the interactions' variance. Nothing here has
a target.
"""
FINDINGS = """
Power is high in the main design, and lower in the others. The unadjusted test rejects more, but
does so for [some additive traits](interactions_misfit.md) too, and at alpha 0 its theta has the
wrong sign. GxAncestry can pass for interactions, so the GWAS should adjust for PCs.
"""
_PAPER = 'extends = "ildsc-interactions"\n'
_GXANCESTRY = "[effects]\nh2 = 0.3\n[gxancestry]\nshare = 0.3\n"
_MAIN = "Main design"
_DESIGNS = {
    _MAIN: _PAPER,
    "Within 100 kb": _PAPER + '[interactions]\nwindow = "100kb"',
    "1% hubs": _PAPER + "[interactions]\nhubs = 0.01",
    "A fifth from interactions": _PAPER + "[effects]\nh2 = 0.48\n[interactions]\nshare = 0.12",
    "Alpha 0": _PAPER + "[effects]\nalpha = 0",
    "Half the hubs hidden": 'extends = "ildsc-hidden-hubs"',
    "GxE too": 'extends = "ildsc-gxe"',
    "GxE alone": "[effects]\nh2 = 0.3\n[gxe]\nshare = 0.3\namplification = 1.5",
    "Dominance alone": 'extends = "ildsc-dominance"',
    "Additive, half the SNPs of MAF 1-10% hidden": (
        'extends = "ildsc-hidden-additive"\n[hidden]\ncausal = 0.5'
    ),
}
_IN_TWO_DEMES = {
    "GxAncestry too, 10 PCs": 'extends = "ildsc-gxancestry-pcs"',
    "GxAncestry alone": _GXANCESTRY,
    "GxAncestry alone, 10 PCs": _GXANCESTRY + "[gwas]\npcs = 10",
}


def run(tier: Tier) -> list[Cell]:
    if tier.quick:
        return list(_scenario(tier, _MAIN, cohort(tier), _PAPER))
    groups = ((cohort(tier), _DESIGNS), (TWO_DEMES, _IN_TWO_DEMES))
    scenarios = [(name, people, text) for people, group in groups for name, text in group.items()]
    return [cell for scenario in scenarios for cell in _scenario(tier, *scenario)]


def _scenario(tier: Tier, name: str, people: Cohort, text: str) -> Iterator[Cell]:
    routes = {name: route(people), UNADJUSTED: route(people, unadjusted=True)}
    if name == _MAIN:
        routes[f"{name}, {EXTERNAL}"] = route(people, PANEL)
    replicates = tier.pick(quick=20, full=100)
    done = replicate(people, design(text), routes, replicates=replicates, seed=tier.seed(name))
    truth = float(done.truth["summary"]["interactions"].to_numpy().mean())
    for label, tables in done.fits.items():
        for window, fit in by_window(tables["interactions"]):
            if label == UNADJUSTED:
                yield marks.power(name, window, fit["theta_p"], f"{UNADJUSTED}: rejected")
                yield marks.measured(name, window, f"{UNADJUSTED}: tagged", fit["tagged"])
            else:
                yield marks.power(label, window, fit["theta_p"])
                yield replace(marks.measured(label, window, "Tagged", fit["tagged"]), truth=truth)
