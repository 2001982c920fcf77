"""A few plain sentences on a result's estimates."""

from ldscope.methods.result import FitResult


def plain_reading(result: FitResult) -> list[str]:
    rows = result.tables["summary"].head(3).to_dicts() if "summary" in result.tables else []
    known = [row for row in rows if row.get("h2") is not None]
    return [f"{row.get('trait', 'Pooled')}: h2 is {row['h2']:.3g}." for row in known]
