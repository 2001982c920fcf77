"""The window and the finite-panel correction, with in-sample and external LD."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import ldscope
from validation import marks
from validation.cohorts import THREADS, Cohort, Route, cached, replicate
from validation.marks import Cell
from validation.studies._ldsc import CONSTANT, GROWING, SMALL, design
from validation.tier import Tier

ORDER = 45
TITLE = "The window and the panel"
VERDICT = "The default window suits a population that grew as humans did."
METHOD = """
A trait of h2 0.5 is fitted with one score from each panel and window, in the growing population
and in one that stayed at 10,000. To show small biases, each fit is of the mean χ² of 20 traits, so
a replicate here is 20 traits. Uncorrected scores are sums of plain r². A window of 5 cM holds all
LD. Each external panel is a single draw, and the ± leaves out how panels differ.
"""
FINDINGS = """
- **The default window is 1 cM.** In the growing population h2 is the same as at 5 cM with
  in-sample LD or a panel of 5,000, and also with a panel of 500, which loses 2% at both.
  Shorter windows raise both h2 and the intercept. A population that has stayed small has LD beyond
  1 cM, and needs a wider window and a large panel.
- **The correction is on by default.** Without it the intercept falls as the window widens, and at
  5 cM so does h2.
- **Noise in a panel of 500 would lower h2 by about a tenth**, as it does in ldsc and in the rows of
  uncorrected scores. A store's fits [correct for it](panel_noise.md).
"""
WINDOWS = (0.1, 0.3, 1, 5)  # cM
_AVERAGED = 20
_QUANTITIES = ("h2 / truth", "intercept")


def run(tier: Tier) -> list[Cell]:
    cohorts = tier.pick(quick=[SMALL], full=[GROWING, CONSTANT])
    return [cell for people in cohorts for cell in _population(tier, people)]


def _population(tier: Tier, people: Cohort) -> Iterator[Cell]:
    panels: dict[str, tuple[int | None, bool]] = {"in-sample": (None, True)}
    panels |= {f"{size:,}": (size, True) for size in reversed(people.panels)}
    panels |= {"500, uncorrected": (500, False)}
    names = [(panel, window) for panel in panels for window in tier.pick(quick=[1], full=WINDOWS)]
    routes = {f"{p} {window}": _route(people, window, *panels[p]) for p, window in names}
    plan, count = design("[effects]\nh2 = 0.5"), tier.pick(quick=100, full=600)
    result = replicate(people, plan, routes, replicates=count, seed=tier.seed(people.name))
    truth = result.truth["summary"]["h2_common"].to_numpy().reshape(-1, _AVERAGED).mean(axis=1)
    for (panel, window), tables in zip(names, result.fits.values(), strict=True):
        name, fits = f"{people.name.capitalize()}, {panel}", tables["summary"]
        for quantity, values in zip(
            _QUANTITIES, (fits["h2"] / truth, fits["intercept"]), strict=True
        ):
            cell = marks.measured(name, quantity, f"{window} cM", values)
            model_holds = panel == "in-sample" and window == 5
            yield replace(cell, low=1, high=1) if model_holds else cell


def _route(people: Cohort, window: float, panel: int | None, corrected: bool) -> Route:
    store = people.store(panel, model="base", window=f"{window}cM")
    if corrected:
        return partial(_fit_means, scores=store)
    write = partial(_write_uncorrected, store, people.bed(panel), panel or people.people, window)
    folder = cached("uncorrected", (store, Path(__file__).read_text()), write)
    return partial(_fit_means, scores=f"{folder}/ld.@", weights=f"{folder}/ld.@")


def _write_uncorrected(store: Path, bed: Path, people: int, window: float, folder: Path) -> None:
    """A score is the sum of r2 - b (1 - r2) over k SNPs, so that of r2 is (l + b k) / (1 + b)."""
    ldscope.export(store, folder / "ld", format="ldsc")
    path = folder / "ld.1.l2.ldscore.gz"
    scores = pl.read_csv(path, separator="\t")
    bim = pl.read_csv(bed.with_suffix(".bim"), separator="\t", has_header=False).to_dict()
    _, ids, centimorgans, *_ = bim.values()
    cm = centimorgans.filter(ids.is_in(scores["SNP"].implode())).to_numpy()
    k = np.searchsorted(cm, cm + window, "right") - np.searchsorted(cm, cm - window)
    b = 1 / (people - 2)
    scores = scores.with_columns(L2=(scores["L2"] + b * k) / (1 + b))
    scores.write_csv(path, separator="\t", compression="gzip")


def _fit_means(sumstats: Mapping[str, pl.DataFrame], **options: Any) -> Any:
    traits = list(sumstats.values())
    chi2 = np.square([trait["Z"].to_numpy() for trait in traits])
    means = chi2.reshape(-1, _AVERAGED, chi2.shape[1]).mean(axis=1)
    frames = {str(i): traits[0].with_columns(Z=np.sqrt(mean)) for i, mean in enumerate(means)}
    return ldscope.h2(frames, threads=THREADS, **options)


def figure(cells: Sequence[Cell]) -> Figure:
    drawing = Figure((7.2, 2.8), layout="constrained")
    ratios = [cell for cell in cells if cell.quantity == _QUANTITIES[0]]
    plots = dict(zip(("Growing", "Constant"), drawing.subplots(1, 2, sharey=True), strict=True))
    for scenario in dict.fromkeys(cell.scenario for cell in ratios):
        population, panel = scenario.split(", ", 1)
        values, errors = np.transpose(
            [(c.value, c.error) for c in ratios if c.scenario == scenario]
        )
        plots[population].errorbar(WINDOWS, values, 2 * errors, marker="o", ms=3, label=panel)
    for population, plot in plots.items():
        plot.axhline(1, color="grey", linewidth=0.6)
        plot.set(title=f"{population} population", xscale="log", xlabel="Window (cM on each side)")
        plot.set_xticks(WINDOWS, map(str, WINDOWS))
    plots["Growing"].set_ylabel("h2 / truth, ± 2 Monte Carlo errors")
    plots["Growing"].legend(title="Panel", loc="lower left")
    return drawing
