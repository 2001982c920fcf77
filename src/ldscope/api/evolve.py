"""`evolve`: true effect correlations in populations evolved under stabilizing selection."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import polars as pl
from matplotlib.figure import Figure

from ldscope import __version__, progress
from ldscope.api.display import Tabular, displayable
from ldscope.api.verb import verb_of
from ldscope.errors import InputError
from ldscope.formats.files import user_path
from ldscope.formats.outputs import OutputFolder, write_tsv
from ldscope.options.simulate import EvolveOptions, check_range
from ldscope.quotas import thread_count
from ldscope.report import forests
from ldscope.report.style import FORMATS, save_figures, styled
from ldscope.shared_settings import blas_threads
from ldscope.simulate.forward import panel as forward_panel
from ldscope.simulate.forward.population import (
    EFFECT,
    PAPER_SIZE,
    WIDTHS,
    EvolvedRegion,
    Scenario,
    cohort,
)
from ldscope.simulate.forward.runs import ForwardRun, outcomes
from ldscope.simulate.forward.truth import Tally, diversity_table, ld_table, xi_table

logger = logging.getLogger(__name__)

_FOLDER = OutputFolder("evolve.json", "ldscope-evolve")
_TABLES = ("xi.tsv", "ld_by_effect.tsv", "scenarios.tsv")
_IMAGES = [f"{stem}.{kind}" for stem in ("figure6", "ld_by_effect") for kind in FORMATS]
_PRESETS = {  # diploids, runs, and the effect sizes beside EFFECT
    "short": (200, 100, (0.01, 0.03, 0.2)),
    "paper": (PAPER_SIZE, 5_000, (1e-4, 1e-3, 0.01, 0.03, 0.3, 1.0)),
}
_MIN_SIZE, _MAX_RUNS, _MAX_PEOPLE = 50, 50_000, 200_000
_MAX_COEFFICIENT = 0.3  # rescaling rests on weak selection

Tallies = dict[Scenario, list[Tally]]


@dataclass(frozen=True, repr=False)
class EvolveResult(Tabular):
    """The truth in the evolved populations, with standard errors over runs."""

    xi: pl.DataFrame  # by selection and pair term
    ld_by_effect: pl.DataFrame  # by selection, effect size and the signs of a pair's effects
    scenarios: pl.DataFrame  # the parameters as simulated, and the diversity
    design: str  # a sentence on the runs and their rescaling

    def plot(self, name: Literal["xi", "ld_by_effect"] = "xi") -> Figure:
        """The figure of one of those two tables."""
        draw = {"xi": forests.true_xi, "ld_by_effect": forests.ld_by_effect}
        if name not in draw:
            raise InputError(f"There is no plot {name!r}. Choose from: {', '.join(draw)}.")
        caption = f"{self.design} Bars are 95% confidence intervals over runs."
        with styled():
            return displayable(draw[name](getattr(self, name), caption))

    def _heading(self) -> str:
        return self.design


@verb_of(EvolveOptions)
def evolve(options: EvolveOptions) -> EvolveResult:
    """Evolve populations at strong, moderate and no selection, and measure their true xi."""
    threads, seed, people = thread_count(options.threads), options.seed, options.people
    preset, panel = options.preset.lower(), options.panel and options.panel.lower()
    out = None if options.out is None else user_path(options.out)
    if preset not in _PRESETS:
        raise InputError(f"--preset is {preset!r}. Give {' or '.join(_PRESETS)}.")
    preset_size, preset_runs, preset_effects = _PRESETS[preset]
    size = preset_size if options.size is None else options.size
    runs = preset_runs if options.runs is None else options.runs
    check_range("size", size, _MIN_SIZE, PAPER_SIZE)
    check_range("runs", runs, 2, _MAX_RUNS if panel is None else forward_panel.MAX_REGIONS)
    check_range("people", people, _MIN_SIZE, _MAX_PEOPLE)
    check_range("h2", options.h2, 0, 1)
    check_range("seed", seed, 0, 2**64 - 1)
    scenarios = _scenarios(size, options.effects, preset_effects)
    if panel is not None and panel not in WIDTHS:
        raise InputError(f"--panel takes one of {', '.join(WIDTHS)}, not {panel!r}.")
    if panel is not None and out is None:
        raise InputError("--panel writes files, so it needs --out.")
    if find_spec("fwdpy11") is None:
        raise InputError(
            "evolve needs fwdpy11, which is optional. Install ldscope with its `evolve` extra "
            "(docs/install.md)."
        )
    files = [*_TABLES, *_IMAGES, *(forward_panel.FILES if panel else ()), _FOLDER.record]
    if out is not None:
        _FOLDER.earlier_files(out, files)

    design = f"{runs:,} runs of {size:,} diploids for each scenario"
    if size != PAPER_SIZE:
        design += f", rescaled {PAPER_SIZE / size:.3g}-fold from {PAPER_SIZE:,}"
    logger.info("Evolving %d scenarios: %s.", len(scenarios), design)
    kept = Scenario(panel, EFFECT, size) if panel else None
    plan = [
        ForwardRun(one, seed, number, one == kept) for one in scenarios for number in range(runs)
    ]
    tallies: Tallies = defaultdict(list)
    with (
        nullcontext() if out is None else _FOLDER.replacing(out) as folder,
        blas_threads(1),
        closing(outcomes(plan, threads)) as finished,
        progress.task("Evolving", len(plan), "runs") as evolving,
    ):

        def cohorts() -> Iterator[EvolvedRegion]:
            """Carry out every run, and yield those of the panel."""
            for run, (tally, region) in zip(plan, finished, strict=True):
                tallies[run.scenario].append(tally)
                evolving.advance()
                if region is not None:
                    yield cohort(region, people, run.scenario.seeds(seed, run.number)[1])

        if folder and panel:
            forward_panel.write_cohort(folder, cohorts(), runs, people, options.h2, seed)
        else:
            list(cohorts())
        result = _summarise(tallies, f"{design}.")
        if folder:
            record = {"preset": preset, "runs": runs, "size": size, "seed": seed, "panel": panel}
            record |= {"people": people, "h2": options.h2} if panel else {}
            _write(folder, result, record, files)
    return result


def _scenarios(
    size: int, effects: Sequence[float] | None, preset_effects: Sequence[float]
) -> list[Scenario]:
    """The three strengths of selection, then strong selection at the other effect sizes."""
    scenarios = [Scenario(selection, EFFECT, size) for selection in WIDTHS]
    for effect in sorted(set(preset_effects if effects is None else effects) - {EFFECT}):
        if not effect > 0:
            raise InputError(f"--effect must be above 0, not {effect}.")
        scenario = Scenario("strong", float(effect), size)
        if scenario.selection_coefficient <= _MAX_COEFFICIENT:
            scenarios.append(scenario)
            continue
        cause = (
            f"With {size:,} diploids, an effect of {effect:g} has a selection coefficient of "
            f"{scenario.selection_coefficient:.2g}, and the limit is {_MAX_COEFFICIENT}."
        )
        if effects is not None:
            raise InputError(f"{cause} Give a smaller --effect or a larger --size.")
        logger.info("%s It is left out.", cause)
    return scenarios


def _summarise(tallies: Tallies, design: str) -> EvolveResult:
    def stacked(
        table: Callable[[Sequence[Tally]], pl.DataFrame], scenarios: list[Scenario], *fields: str
    ) -> pl.DataFrame:
        return pl.concat(
            table(tallies[one]).select(
                *(pl.lit(getattr(one, field)).alias(field) for field in fields), pl.all()
            )
            for one in scenarios
        )

    every = list(tallies)
    parameters = ("size", "generations", "rescaling", "rate", "width", "selection_coefficient")
    return EvolveResult(
        xi=stacked(xi_table, [one for one in every if one.effect == EFFECT], "selection"),
        ld_by_effect=stacked(ld_table, every, "selection", "effect"),
        scenarios=stacked(diversity_table, every, "selection", "effect", *parameters),
        design=design,
    )


def _write(folder: Path, result: EvolveResult, options: object, files: list[str]) -> None:
    tables = (result.xi, result.ld_by_effect, result.scenarios)
    for name, table in zip(_TABLES, tables, strict=True):
        write_tsv(table, folder / name)
    figures = {"figure6": result.plot("xi"), "ld_by_effect": result.plot("ld_by_effect")}
    save_figures(figures, folder)
    record = {
        "format": _FOLDER.format,
        "versions": {"ldscope": __version__, "fwdpy11": version("fwdpy11")},
        "options": options,
        "files": files,
    }
    (folder / _FOLDER.record).write_text(json.dumps(record, indent=2, default=int) + "\n")
