"""A result in brief, for a notebook's cell: no script, no style sheet and no figure."""

from ldscope.report import remarks
from ldscope.report.reading import findings
from ldscope.report.tables import lead_name, result_table
from ldscope.report.templating import environment, title_of
from ldscope.results.result import FitResult

_MOST_ROWS = 10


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
