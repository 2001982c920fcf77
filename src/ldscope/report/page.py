"""The report: one page that needs no other file."""

from collections.abc import Mapping

from ldscope.methods.result import FitResult
from ldscope.report.notebook import render_summary


def render_page(results: Mapping[str, FitResult]) -> str:
    return "<!doctype html><meta charset=utf-8>" + "".join(map(render_summary, results.values()))
