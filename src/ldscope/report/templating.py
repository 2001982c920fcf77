"""The templates, in which all that is filled in stays text, and a result's view in a notebook."""

import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ldscope.errors import counted
from ldscope.report import remarks
from ldscope.report.reading import findings
from ldscope.report.tables import lead_name, result_table
from ldscope.report.text import names, printable, short
from ldscope.results.result import FitResult

_MOST_ROWS = 10
_TITLES = {
    "h2": "SNP heritability",
    "pairs": "SNP-pair effect correlations",
    "interactions": "Cis-interactions",
    "fit": "SNP pairs and cis-interactions",
    "rg": "Genetic correlations",
    "celltypes": "Cell types",
    "meta": "Meta-analysis",
}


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
    return (
        environment()
        .get_template("summary.html")
        .render(
            title=title_of(result),
            table=result_table(result, lead_name(result)),
            most=_MOST_ROWS,
            findings=findings(result),
            diagnoses={remarks.title(c): r for c, r in remarks.diagnosed(result).items()},
            failures=list(result.failures),
            tables=list(result.tables),
        )
    )
