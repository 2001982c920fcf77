"""The figures that a result allows, by name."""

from matplotlib.figure import Figure

from ldscope.errors import InputError
from ldscope.methods.result import FitResult
from ldscope.report.style import canvas, styled


def chart_names(result: FitResult) -> list[str]:
    return ["h2"] if "summary" in result.tables else []


def draw_chart(result: FitResult, name: str) -> Figure:
    if name not in chart_names(result):
        raise InputError(f"This result has no figure {name!r}.")
    with styled():
        figure = canvas("SNP heritability", "", 4, 3)
        figure.subplots().plot(result.summary["h2"].to_numpy(), "o")
    return figure
