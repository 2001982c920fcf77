"""Find the MHC, whose long-range LD and large effects would dominate a regression."""

import numpy as np
import polars as pl

from ldscope.engine.scores import ScoreSet
from ldscope.notices import Notice, notice
from ldscope.thresholds import MHC_START, MHC_STOP

REGION = "chr6:25-34 Mb"
# Autosomes 1 to 22: the longer of GRCh37 and GRCh38, rounded up.
_HUMAN_MB = [250, 244, 199, 192, 182, 172, 160, 147, 142, 136, 136]
_HUMAN_MB += [134, 116, 108, 103, 91, 84, 81, 60, 65, 49, 52]
_LAST_PLINK_CODE = 26  # 23 to 26 stand for X, Y, XY and MT


def mhc_exclusion(scores: ScoreSet, rule: str) -> tuple[slice, list[Notice]]:
    """The rows to leave out, and what to say of a choice that was made for the user.

    Under `auto`, the MHC goes if the convention is `standard`, the scores are not imported and the
    reference panel looks human.
    """
    nothing = slice(0, 0)
    chromosomes = {c.lower().removeprefix("chr"): rows for c, rows in scores.chromosomes.items()}
    published = scores.manifest.convention != "standard" or scores.manifest.source is not None
    as_given = rule == "keep" or (rule == "auto" and published)
    if as_given or "6" not in chromosomes:
        return nothing, []
    sixth = chromosomes["6"]
    positions = scores.column("BP", sixth).to_numpy()
    bounds = sixth.start + np.searchsorted(positions, [MHC_START, MHC_STOP + 1])
    rows = slice(*bounds.tolist())
    if rule == "drop" or rows.start == rows.stop:
        return rows, []
    ends = {c: scores.column("BP", slice(s.stop - 1, s.stop))[0] for c, s in chromosomes.items()}
    if looks_human(ends, scores.column("SNP", rows)):
        return rows, []
    return nothing, [notice("mhc_kept", region=REGION)]


def looks_human(last_positions: dict[str, int], ids_in_region: pl.Series) -> bool:
    """Nothing contradicts a human genome, and chromosome 6's length or its rsIDs point to one."""
    numbered = {int(name): end for name, end in last_positions.items() if name.isdecimal()}
    if max(numbered) > _LAST_PLINK_CODE:
        return False
    if any(numbered.get(c, 0) > length * 1e6 for c, length in enumerate(_HUMAN_MB, start=1)):
        return False
    has_rsids = 2 * ids_in_region.str.contains(r"^(?i)rs\d+").sum() > len(ids_in_region)
    return has_rsids or numbered[6] > 0.95 * _HUMAN_MB[5] * 1e6
