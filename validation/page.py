"""Save each study's cells, and build the pages of the validation from all that are saved."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from posixpath import normpath
from string import Template

import polars as pl

from validation import studies
from validation.marks import FALSE_POSITIVES, POWER, Cell, family_size, with_known_limits

FOLDER = Path(__file__).parents[1] / "docs" / "validation"
_TEMPLATE = Path(__file__).with_name("overview.md")
_MOST_NAMED = 5  # in the overview, of the quantities that fail for one reason
_LEGEND = """
± is one Monte Carlo error, and a cell in *italics* has no target. The
[overview](../validation.md#how-cells-are-judged) defines the checks. `python -m validation {name}`
measures these cells, saves them in [{name}.tsv]({name}.tsv) and writes this page.
"""
_SCHEMA = {
    **dict.fromkeys(("scenario", "quantity", "check"), pl.String),
    **dict.fromkeys(("value", "error"), pl.Float64),
    "replicates": pl.Int64,
    **dict.fromkeys(("low", "high", "truth"), pl.Float64),
}


def save(name: str, cells: Sequence[Cell]) -> None:
    table = pl.DataFrame({key: [getattr(c, key) for c in cells] for key in _SCHEMA}, _SCHEMA)
    table = table.with_columns(pl.col(pl.Float64).round_sig_figs(6))
    FOLDER.mkdir(exist_ok=True)
    table.write_csv(FOLDER / f"{name}.tsv", separator="\t")


def saved() -> dict[str, list[Cell]]:
    paths = {name: FOLDER / f"{name}.tsv" for name in studies.names()}
    return {
        name: with_known_limits(name, _read(path)) for name, path in paths.items() if path.exists()
    }


def _read(path: Path) -> list[Cell]:
    table = pl.read_csv(path, separator="\t", schema=_SCHEMA)
    return [Cell(**row) for row in table.to_dicts()]


def draw(name: str, cells: Sequence[Cell]) -> None:
    if figure := getattr(studies.load(name), "figure", None):
        from ldscope.report.style import styled

        with styled():
            figure(cells).savefig(FOLDER / f"{name}.png", dpi=130)


def rebuild() -> None:
    for path, text in pages(saved()).items():
        path.write_text(text)


def pages(results: Mapping[str, Sequence[Cell]]) -> dict[Path, str]:
    """The text of the overview, and of each study's own page."""
    family = family_size(cell for cells in results.values() for cell in cells)
    order = sorted(results, key=lambda name: (getattr(studies.load(name), "ORDER", 50), name))
    return {
        FOLDER.with_suffix(".md"): _overview({name: results[name] for name in order}, family),
        **{FOLDER / f"{name}.md": _study_page(name, results[name], family) for name in order},
    }


def _overview(results: Mapping[str, Sequence[Cell]], family: int) -> str:
    verdicts, failures = [["Study", "Verdict", "Targets met"]], []
    for name, cells in results.items():
        study = studies.load(name)
        link = f"[{study.TITLE}]({FOLDER.name}/{name}.md)"
        marked = sum(cell.marked for cell in cells)
        failed = [cell for cell in cells if not cell.passes(family)]
        met = f"{marked - len(failed)} of {marked}" if marked else "None set"
        verdicts.append([link, study.VERDICT, met])
        if failed:
            failures += [f"**{link}**", _findings(failed)]
    template = Template(_TEMPLATE.read_text())
    return template.substitute(verdicts=_markdown(verdicts), failures="\n\n".join(failures))


def _findings(failed: Sequence[Cell]) -> str:
    """A list item for each reason: the cells that fail for it, and why."""
    items = []
    for reason in dict.fromkeys(cell.reason for cell in failed):
        cells = [cell for cell in failed if cell.reason == reason]
        count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
        which = f"{count} in " + "; ".join(dict.fromkeys(f"*{cell.scenario}*" for cell in cells))
        quantities = dict.fromkeys(cell.quantity for cell in cells)
        if len(quantities) <= _MOST_NAMED:
            which += f" ({'; '.join(quantities)})"
        items.append(f"- {which}. {_from_overview(reason) or 'The cause is not known.'}")
    return "\n".join(items)


def _from_overview(text: str) -> str:
    """A study's text, with its links starting from the folder above its page."""
    return re.sub(r"(?<=\]\()[^):]+(?=\))", lambda link: normpath(f"{FOLDER.name}/{link[0]}"), text)


def _study_page(name: str, cells: Sequence[Cell], family: int) -> str:
    study = studies.load(name)
    parts = [f"# {study.TITLE}", study.VERDICT, "## Design", study.METHOD, "## Results"]
    parts.append(getattr(study, "FINDINGS", ""))
    if hasattr(study, "figure"):
        parts.append(f"![{study.TITLE}]({name}.png)")
    parts += [_LEGEND.format(name=name), table(cells, family)]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def table(cells: Sequence[Cell], family: int) -> str:
    """A row for each scenario and quantity, a column for each check, then the known limits."""
    checks = list(dict.fromkeys(cell.check for cell in cells))
    limits = list(dict.fromkeys(c.reason for c in cells if c.reason and not c.passes(family)))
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
    is_rate = cell.check in (FALSE_POSITIVES, POWER) or cell.check.endswith("rejected")
    if is_rate:
        number = f"{cell.value:.1%}"
    else:
        digits = ".3f" if 0.5 < cell.value < 2 else ".3g"  # a ratio's news is in its distance to 1
        number = f"{cell.value:{digits}}" + (f" ± {cell.error:.2g}" if cell.error else "")
    if not cell.marked:
        return f"*{number}*"
    if cell.passes(family):
        return number
    if not cell.limit:
        return f"**{number} fails**"
    ends = cell.limit.low, cell.limit.high
    bound = " to ".join(f"{100 * end:g}%" if is_rate else f"{end:g}" for end in ends)
    if not cell.reason:
        return f"**{number} fails, beyond its bound of {bound}**"
    return f"**{number} fails** ({limits.index(cell.reason) + 1}; bound {bound})"


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
