"""i-LDSC's own fit of height on chromosome 22."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ldscope
from validation.cohorts import THREADS
from validation.marks import Cell
from validation.tier import Tier

ORDER = 79
TITLE = "i-LDSC's fit of height"
VERDICT = "On real data, the numbers are those of i-LDSC's scorer and ldsc's regression."
METHOD = """
From the genotypes of 378 Europeans of 1000 Genomes on chromosome 22, with `--convention ildsc`,
against i-LDSC's scorer (its indexing fault corrected) and ldsc's regression. Each cell is the
relative difference, which should be under 0.0001: the scorer rounds M to one decimal. The study is
skipped where the reference data are not beside the checkout.
"""
_REFERENCE = Path(__file__).resolve().parents[3] / "shared" / "reference"
_TOLERANCE = 1e-4


def run(tier: Tier) -> list[Cell]:
    if not (_REFERENCE / "ildsc-chr22").is_dir():
        return []
    settings = tier.pick(quick=[(50, 0.45)], full=[(50, 0), (50, 0.45), (5, 0)])
    return [cell for window, exponent in settings for cell in _compare(window, exponent)]


def _compare(window: int, exponent: float) -> Iterator[Cell]:
    """The scorer's `--alpha` is `exponent`, which is -alpha. Its `--win` spans both sides."""
    real, alpha = _REFERENCE / "real-chr22", 0 - exponent
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "scores"
        ldscope.score(
            real / "1000G_eur_chr22.bed",
            store,
            model="interactions",
            window="1cM",
            convention="ildsc",
            alpha=alpha,
            threads=THREADS,
        )
        height = real / "expected" / "height.sumstats.gz"
        fit = ldscope.interactions(height, scores=store, threads=THREADS)
    ours = fit.interactions.filter(window=str(window)).row(0, named=True)
    name = f"fixed_win{2 * window}_alpha{exponent}.json"
    theirs = json.loads((_REFERENCE / "ildsc-chr22" / "expected" / name).read_text())
    for check, end in (("Estimate", ""), ("Standard error", "_se")):
        additive, tagged = theirs[f"cat{end}"]
        expected = {"theta": theirs[f"coef{end}"][1], "tagged": tagged}
        expected |= {"h2_additive": additive, "h2_total": theirs[f"tot{end}"]}
        for quantity, value in expected.items():
            scenario, difference = (
                f"±{window} SNPs, alpha {alpha}",
                ours[quantity + end] / value - 1,
            )
            yield Cell(scenario, quantity, check, difference, 0, 1, -_TOLERANCE, _TOLERANCE)
