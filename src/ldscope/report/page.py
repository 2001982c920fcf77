"""The report, and a result's view in a notebook.

The page needs no other file and asks the network for nothing. All that is filled in stays text.
"""

import base64
import hashlib
import io
import logging
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ldscope.errors import counted
from ldscope.report import remarks
from ldscope.report.charts import ABOUT, across_results, chart_names, draw_chart
from ldscope.report.methods_text import methods_paragraph, references
from ldscope.report.parts import is_batch, is_pooled, of_traits
from ldscope.report.reading import Finding, findings
from ldscope.report.style import UNDATED, styled
from ldscope.report.tables import (
    MOST_CELLS,
    PageTable,
    headlines,
    lead_name,
    make_table,
    result_table,
    shown_names,
)
from ldscope.report.text import names, printable, short
from ldscope.results.result import PAGE_MARK, FitResult, notices_in

logger = logging.getLogger(__name__)

_MOST_FIGURES = 30  # in a page
_MOST_READINGS = 200  # of single traits, in a page
_PLAIN_ROWS = 100  # of a table, that show without the script
_PIXELS_AN_INCH = 125
_OVERVIEW = ("h2", "h2_se", "intercept", "intercept_se", "shrinkage", "shrinkage_se")
_NOTEBOOK_ROWS = 10
_TITLES = {
    "h2": "SNP heritability",
    "pairs": "SNP-pair effect correlations",
    "interactions": "Cis-interactions",
    "fit": "SNP pairs and cis-interactions",
    "rg": "Genetic correlations",
    "celltypes": "Cell types",
    "meta": "Meta-analysis",
}


class Image(NamedTuple):
    """A figure, as the page embeds it."""

    name: str
    title: str
    about: str
    url: str  # empty if it could not be drawn
    width: int
    height: int


@dataclass(frozen=True)
class ResultSection:
    """One result's part of the page. It has a share of what the whole page may hold."""

    name: str
    result: FitResult
    n_results: int

    def _table(self, name: str) -> PageTable:
        return result_table(self.result, name, MOST_CELLS // self.n_results)

    def context(self) -> dict[str, object]:
        result, cards = self.result, headlines(self.result)
        lead = None if cards else lead_name(result)
        names, most = chart_names(result), _MOST_FIGURES // self.n_results
        traits = {} if is_pooled(result) else result.record["traits"]
        losses = remarks.losses(result) if is_batch(result) else None
        return {
            "name": self.name,
            "title": title_of(result),
            "record": result.record,
            "traits": list(traits),
            "trait_labels": [printable(trait) for trait in traits],
            "cards": cards,
            "lead": lead and self._table(lead),
            "findings": findings(result),
            "by_trait": self._readings(),
            "images": [_image(n, ABOUT[n], partial(draw_chart, result, n)) for n in names[:most]],
            "undrawn": len(names[most:]),
            "steps": remarks.steps(*traits.values()) if len(traits) == 1 else [],
            "losses": None if losses is None else make_table("SNPs by trait", losses),
            "file_notes": remarks.others(result, "info"),
            "notes": [str(said) for name, said in result.notices if name is None],
            "failures": remarks.grouped(result.failures.items()),
            "diagnoses": {remarks.title(c): r for c, r in remarks.diagnosed(result).items()},
            "warnings": remarks.others(result, "warning"),
            "tables": [self._table(name) for name in shown_names(result) if name != lead],
            "methods": methods_paragraph(result),
        }

    def _readings(self) -> dict[str, list[Finding]]:
        if not is_batch(self.result) or "rg" in self.result.tables:
            return {}
        traits = list(self.result.record["traits"])[: _MOST_READINGS // self.n_results]
        return {trait: self._reading(trait) for trait in traits}

    def _reading(self, trait: str) -> list[Finding]:
        notices = filter(remarks.is_grave, notices_in(self.result.record["traits"][trait]))
        said = [Finding(remarks.title(notice.code), str(notice)) for notice in notices]
        own = findings(of_traits(self.result, [trait]))
        return own + [finding for finding in said if finding.text not in dict(own).values()]


def render_page(results: Mapping[str, FitResult], truth: pl.DataFrame | None = None) -> str:
    """The report of one result or several, which are given by the names to show.

    `truth` sets the estimates for several simulated traits beside their true values.
    """
    sections = [ResultSection(name, r, len(results)).context() for name, r in results.items()]
    style, script = source("page.css"), source("page.js")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'"
    )
    template = environment().get_template("page.html")
    return template.render(
        sections=sections,
        overview=_overview(results) if truth is None else None,
        truth=None if truth is None else make_table("Truth and estimate", truth),
        references=references(str(section["methods"]) for section in sections),
        plain_rows=max(_PLAIN_ROWS // len(results), 10),
        mark=PAGE_MARK,
        policy=policy,
        style=style,
        script=script,
    )


def _digest(text: str) -> str:
    """How a Content-Security-Policy allows one style sheet or script, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _overview(results: Mapping[str, FitResult]) -> tuple[PageTable, Image] | None:
    """The totals of all results side by side."""
    parts = [
        summary.select(
            pl.lit(name).alias("result"),
            pl.lit(result.record["analysis"]).alias("analysis"),
            pl.lit("pooled").alias("trait") if is_pooled(result) else "trait",
            *(column for column in _OVERVIEW if column in summary),
        )
        for name, result in results.items()
        if (summary := result.tables.get("summary")) is not None
    ]
    if len(parts) < 2 or not (rows := pl.concat(parts, how="diagonal"))["h2"].count():
        return None
    about = "Results can differ in their model, scale and the SNPs that heritability sums over."
    return make_table("Totals", rows), _image("across", about, partial(across_results, rows))


def _image(name: str, about: str, draw: Callable[[], Figure]) -> Image:
    """As an image of its own, an SVG can run no script and load nothing."""
    svg = io.BytesIO()
    try:
        with styled(cropped=False), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser has fonts
            figure = draw()
            figure.savefig(svg, format="svg", metadata=UNDATED["svg"])
    except Exception as error:  # a fit that took an hour must not be lost for a figure
        logger.warning("The report lacks its figure %s: %r", name, error)
        return Image(name, "", about, "", 0, 0)
    url = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    width, height = (round(side * _PIXELS_AN_INCH) for side in figure.get_size_inches())
    return Image(name, figure.get_suptitle(), about, url, width, height)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    made.filters |= {"counted": counted, "names": names, "commas": "{:,}".format}
    made.filters["around_commands"] = re.compile(r"`(ldscope [^`]*)`").split
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return made


def source(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def title_of(result: FitResult) -> tuple[str, str]:
    """The analysis, and its traits."""
    traits = list(result.record["traits"])
    few = " and ".join(short(name, 60) for name in traits[:2])
    return _TITLES[result.record["analysis"]], counted(len(traits), "trait") if traits[2:] else few


def render_summary(result: FitResult) -> str:
    """An HTML fragment with the main table's first rows, the reading and the diagnoses."""
    template = environment().get_template("summary.html")
    return template.render(
        title=title_of(result),
        table=result_table(result, lead_name(result)),
        most=_NOTEBOOK_ROWS,
        findings=findings(result),
        diagnoses=list(map(remarks.title, remarks.diagnosed(result))),
        failures=list(result.failures),
        tables=list(result.tables),
    )
