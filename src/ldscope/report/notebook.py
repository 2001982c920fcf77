"""A result in brief, for a notebook's cell."""

from html import escape

from ldscope.methods.result import FitResult
from ldscope.report.reading import plain_reading


def render_summary(result: FitResult) -> str:
    return "".join(f"<p>{escape(sentence)}</p>" for sentence in plain_reading(result))
