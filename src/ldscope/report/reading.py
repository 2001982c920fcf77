"""A plain reading of a result's estimates, which claims no more than they show."""

from typing import NamedTuple

from ldscope.report import reading_terms as terms
from ldscope.report import reading_totals as totals
from ldscope.results.result import FitResult

_TOPICS = (
    ("Precision", totals.precision),
    ("Genetic correlation", terms.correlations),
    ("Cell types", terms.cell_types),
    ("Withheld", totals.withheld),
    ("Heritability", totals.heritability),
    ("Intercept", totals.intercept),
    ("Enrichment", terms.enrichment),
    ("Continuous terms", terms.continuous),
    ("Shrinkage", totals.shrinkage),
    ("SNP pairs", terms.pairs),
    ("Excess correlation", terms.excess),
    ("Interactions", terms.interactions),
)


class Finding(NamedTuple):
    topic: str
    text: str


def findings(result: FitResult) -> list[Finding]:
    found = ((topic, " ".join(read(result))) for topic, read in _TOPICS)
    return [Finding(topic, text) for topic, text in found if text]


def plain_reading(result: FitResult) -> list[str]:
    """A short paragraph for each kind of estimate."""
    return [finding.text for finding in findings(result)]
