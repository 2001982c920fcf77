"""Save each study's cells, and build docs/validation.md from all that are saved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

import polars as pl

from validation import studies
from validation.marks import FALSE_POSITIVES, POWER, Cell, family_size

FOLDER = Path(__file__).parents[1] / "docs" / "validation"
_INTRODUCTION = Path(__file__).with_name("introduction.md")
_MOST_OPEN_ROWS = 8  # a longer table is folded
_SCHEMA = {
    **dict.fromkeys(("scenario", "quantity", "check"), pl.String),
    **dict.fromkeys(("value", "error"), pl.Float64),
    "replicates": pl.Int64,
    **dict.fromkeys(("low", "high", "truth"), pl.Float64),
    "limit": pl.String,
}


def save(name: str, cells: Sequence[Cell]) -> None:
    table = pl.DataFrame([asdict(cell) for cell in cells], schema=_SCHEMA)
    table = table.with_columns(
        pl.col(pl.Float64).round_sig_figs(6), pl.col("limit").replace("", None)
    )
    FOLDER.mkdir(exist_ok=True)
    table.write_csv(FOLDER / f"{name}.tsv", separator="\t")


def saved() -> dict[str, list[Cell]]:
    paths = {name: FOLDER / f"{name}.tsv" for name in studies.names()}
    return {name: _read(path) for name, path in paths.items() if path.exists()}


def _read(path: Path) -> list[Cell]:
    table = pl.read_csv(path, separator="\t", schema=_SCHEMA)
    return [Cell(**row) for row in table.with_columns(pl.col("limit").fill_null("")).to_dicts()]


def draw(name: str, cells: Sequence[Cell]) -> None:
    if figure := getattr(studies.load(name), "figure", None):
        from ldscope.report.style import styled

        with styled():
            figure(cells).savefig(FOLDER / f"{name}.png", dpi=130)


def rebuild() -> None:
    FOLDER.with_suffix(".md").write_text(text(saved()))


def text(results: Mapping[str, Sequence[Cell]]) -> str:
    modules = {name: studies.load(name) for name in results}
    order = sorted(results, key=lambda name: (getattr(modules[name], "ORDER", 50), name))
    family = family_size(cell for cells in results.values() for cell in cells)
    overview = [["Study", "Marked cells", "Failed", "Only measured"]]
    for name in order:
        cells = results[name]
        marked, failed = sum(c.marked for c in cells), sum(not c.passes(family) for c in cells)
        title = f"[{modules[name].TITLE}](#{_anchor(modules[name].TITLE)}) (`{name}`)"
        overview.append([title, str(marked), str(failed), str(len(cells) - marked)])
    sections = [_section(name, modules[name], results[name], family) for name in order]
    return "\n\n".join([_INTRODUCTION.read_text().strip(), _markdown(overview), *sections]) + "\n"


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def _section(name: str, study: ModuleType, cells: Sequence[Cell], family: int) -> str:
    parts = [f"## {study.TITLE}", study.METHOD, getattr(study, "FINDINGS", "")]
    if hasattr(study, "figure"):
        parts.append(f"![{study.TITLE}](validation/{name}.png)")
    whole = table(cells, family)
    if len({(cell.scenario, cell.quantity) for cell in cells}) <= _MOST_OPEN_ROWS:
        parts.append(whole)
    else:
        if failed := [cell for cell in cells if not cell.passes(family)]:
            parts += ["These cells fail:", table(failed, family)]
        parts += [f"<details>\n<summary>All {len(cells):,} cells</summary>", whole, "</details>"]
    return "\n\n".join(part.strip() for part in parts if part)


def table(cells: Sequence[Cell], family: int) -> str:
    """A row for each scenario and quantity, a column for each check, then the known limits."""
    checks = list(dict.fromkeys(cell.check for cell in cells))
    limits = list(dict.fromkeys(c.limit for c in cells if c.limit and not c.passes(family)))
    rows: dict[tuple[str, str], dict[str, Cell]] = {}
    for cell in cells:
        if rows.setdefault((cell.scenario, cell.quantity), {}).setdefault(cell.check, cell) != cell:
            raise ValueError(f"Two cells have the same names: {cell}")
    with_truth = any(cell.truth is not None for cell in cells)
    lines, above = [["Scenario", "Quantity", "Replicates", *["Truth"] * with_truth, *checks]], None
    for (scenario, quantity), row in rows.items():
        truth = next((f"{c.truth:.3g}" for c in row.values() if c.truth is not None), "")
        shown = [_entry(row[check], family, limits) if check in row else "" for check in checks]
        least, most = (pick(cell.replicates for cell in row.values()) for pick in (min, max))
        count = f"{least:,}" + f" to {most:,}" * (most > least)
        lines.append([scenario * (scenario != above), quantity, count, *[truth] * with_truth])
        lines[-1] += shown
        above = scenario
    notes = [f"{number}. {reason}" for number, reason in enumerate(limits, 1)]
    return "\n".join([_markdown(lines), "", *notes]).strip()


def _entry(cell: Cell, family: int, limits: Sequence[str]) -> str:
    if cell.check in (FALSE_POSITIVES, POWER) or cell.check.endswith("rejected"):
        number = f"{cell.value:.1%}"
    else:
        digits = ".3f" if 0.5 < cell.value < 2 else ".3g"  # a ratio's news is in its distance to 1
        number = f"{cell.value:{digits}}" + (f" ± {cell.error:.2g}" if cell.error else "")
    if not cell.marked:
        return f"*{number}*"
    if cell.passes(family):
        return number
    return f"**{number} fails**" + (f" ({limits.index(cell.limit) + 1})" if cell.limit else "")


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
