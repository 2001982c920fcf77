"""Find the MHC, whose long-range LD and large effects would dominate a regression."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ldscope.engine.scores import ScoreSet

MhcRule = Literal["auto", "drop", "keep"]
REGION = "chr6:25-34 Mb"
_START, _STOP = 25_000_000, 34_000_000  # holds the extended MHC in both GRCh37 and GRCh38
# Autosomes 1 to 22: the longer of GRCh37 and GRCh38, rounded up.
_HUMAN_MB = [250, 244, 199, 192, 182, 172, 160, 147, 142, 136, 136]
_HUMAN_MB += [134, 116, 108, 103, 91, 84, 81, 60, 65, 49, 52]
_LAST_PLINK_CODE = 26  # 23 to 26 stand for X, Y, XY and MT


@dataclass(frozen=True)
class Exclusion:
    """The rows to leave out, and what to tell the user of a choice made for them."""

    rows: slice
    note: str | None = None


def mhc_exclusion(scores: ScoreSet, rule: MhcRule) -> Exclusion:
    """Under `auto`, the MHC goes if the convention is `standard`, the scores are not imported
    and the panel looks human."""
    nothing = slice(0, 0)
    chromosomes = {c.lower().removeprefix("chr"): rows for c, rows in scores.chromosomes.items()}
    published = scores.manifest.convention != "standard" or scores.manifest.source is not None
    as_given = rule == "keep" or (rule == "auto" and published)
    if as_given or "6" not in chromosomes:
        return Exclusion(nothing)
    sixth = chromosomes["6"]
    positions = scores.column("BP", sixth).to_numpy()
    bounds = sixth.start + np.searchsorted(positions, [_START, _STOP + 1])
    rows = slice(*bounds.tolist())
    if rule == "drop" or rows.start == rows.stop:
        return Exclusion(rows)
    ends = {c: scores.column("BP", slice(s.stop - 1, s.stop))[0] for c, s in chromosomes.items()}
    if looks_human(ends, scores.column("SNP", rows)):
        return Exclusion(rows)
    return Exclusion(
        nothing,
        f"The panel does not look human, so {REGION} stays in the regression. "
        "If that is the MHC, leave it out with --mhc drop.",
    )


def looks_human(last_positions: dict[str, int], ids_in_region: pl.Series) -> bool:
    """Nothing contradicts a human genome, and chromosome 6's length or its rsIDs point to one."""
    numbered = {int(name): end for name, end in last_positions.items() if name.isdecimal()}
    if max(numbered) > _LAST_PLINK_CODE:
        return False
    if any(numbered.get(c, 0) > length * 1e6 for c, length in enumerate(_HUMAN_MB, start=1)):
        return False
    has_rsids = 2 * ids_in_region.str.contains(r"^(?i)rs\d+").sum() > len(ids_in_region)
    return has_rsids or numbered[6] > 0.95 * _HUMAN_MB[5] * 1e6
