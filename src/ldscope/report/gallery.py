"""All the figures and tables that a result and a store allow, and their folder."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from ldscope.analyses.meta.traits import pair_terms
from ldscope.errors import InputError
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.outputs import OutputFolder, write_tsv
from ldscope.report import forests, scatters
from ldscope.report.dots import correlation_map
from ldscope.report.style import FORMATS, NothingToDraw, save_figures, styled
from ldscope.results.result import FitResult

_FOLDER = OutputFolder("figures.json", "ldscope-figures")


@dataclass(frozen=True)
class Gallery:
    """Matplotlib figures and tables by their files' stems, and notes on what is not drawn."""

    figures: dict[str, Figure]
    tables: dict[str, pl.DataFrame]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<ldscope.Gallery: figures {list(self.figures)}, tables {list(self.tables)}>"

    def write(self, out: PathLike, format: str | Sequence[str] = FORMATS) -> None:
        """Write the files. An earlier gallery's go, and all other files stay."""
        kinds = image_formats(format)
        names = [f"{name}.{kind}" for name in self.figures for kind in kinds]
        names += [*(f"{name}.tsv" for name in self.tables), _FOLDER.record]
        with _FOLDER.replacing(user_path(out)) as folder:
            save_figures(self.figures, folder, kinds)
            for name, table in self.tables.items():
                write_tsv(table, folder / f"{name}.tsv")
            record = {"format": _FOLDER.format, "notes": self.notes, "files": names}
            (folder / _FOLDER.record).write_text(json.dumps(record, indent=2) + "\n")


def draw(
    pooled: FitResult | None,
    tables: dict[str, pl.DataFrame],
    with_interactions: Mapping[str, FitResult],
    curves: Sequence[pl.DataFrame] = (),
) -> Gallery:
    """`pooled` is a result of `meta` with pair terms, and `tables` describe a store.

    `curves` are fits' `xi_curve` tables.
    """
    plans: dict[str, Callable[[], Figure]] = {}
    notes, sizes = [], tables.get("table1")
    if sizes is not None and sizes["mean_distance"].is_null().all():
        notes.append("The scores do not record their pairs' distances, so none are given.")
        sizes = None
    if pooled is not None:
        plans = {
            "figure2": partial(forests.proximity_and_genes, pooled, sizes),
            "figure3": partial(forests.functional, pooled),
            "figure4": partial(scatters.on_enrichment, pooled),
            "figure5": partial(scatters.on_scv, pooled),
        }
        groups = {term.group for term in pair_terms(pooled) if term.basis is None}
        if len(lacking := {"proximity", "gene"} - groups) == 1:
            notes.append(f"figure2 has no {lacking.pop()}-based rows: the model has no such terms.")
    if curves:
        plans["xi_curve"] = partial(forests.distance_curves, pl.concat(curves))
    if with_interactions:
        plans["ildsc_figure4"] = partial(scatters.comparisons, with_interactions)
    if pooled is not None and not tables:
        notes.append("Table 1, the pairs' distances and the scores' correlations need --scores.")
    if tables:
        plans["score_correlations"] = partial(correlation_map, tables["score_correlations"])
        if "table1" not in tables:
            notes.append("No table1: the scores have no pair terms.")
    figures = {}
    with styled():
        for name, plan in plans.items():
            try:
                figures[name] = plan()
            except NothingToDraw as lack:
                notes.append(f"No {name}: {lack}.")
    return Gallery(figures, tables, notes)


def image_formats(format: str | Sequence[str]) -> list[str]:
    listed = format.split(",") if isinstance(format, str) else format
    kinds = list(dict.fromkeys(kind.strip().lower().lstrip(".") for kind in listed))
    if not kinds or set(kinds) - set(FORMATS):
        raise InputError(f"--format is {','.join(kinds)!r}. Give any of {','.join(FORMATS)}.")
    return kinds
