"""P values of a fit's terms, against shifted copies of each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ldscope.arrays import Floats, Indices
from ldscope.engine.context import FitContext
from ldscope.engine.quantities import Quantity
from ldscope.engine.traits import AlignedSumstats
from ldscope.regression.shifts import Footprints, ShiftedCopies
from ldscope.regression.sums import Rows
from ldscope.thresholds import FEWEST_STRETCHES, MEGABASE, STRETCH_BP

# Under these nulls, a term is like the rest of the genome.
_TESTED = ("tau", "enrichment", "scv_enrichment", "omega", "cov", "cov_excess")
_TESTED_AS = {"xi": "cov", "xi_excess": "cov_excess"}


def shifted_copies(rows: Rows, trait: AlignedSumstats, context: FitContext) -> ShiftedCopies:
    """Neighbouring blocks are joined into stretches that LD does not link."""
    count = max(context.blocks.megabases_of(trait.used) * MEGABASE / STRETCH_BP, FEWEST_STRETCHES)
    return ShiftedCopies(rows, context.all_snp_score, int(min(count, len(rows.edges) - 1)))


@dataclass(frozen=True)
class TermTests:
    """What the tests need of one weighted regression."""

    context: FitContext
    trait: AlignedSumstats
    rows: Rows
    grams: Floats
    """Each block's X'WX, for the coefficients that are free."""
    by_design: Floats | None = None
    """The regression's own replicates, if another estimator has improved on them."""

    @cached_property
    def _copies(self) -> ShiftedCopies:
        return shifted_copies(self.rows, self.trait, self.context)

    def apply(
        self, quantities: dict[str, Quantity], linear: dict[str, Quantity], columns: Indices
    ) -> dict[str, Quantity]:
        """The quantities with their two-sided P values.

        `linear` are the same quantities for a unit of each coefficient in turn. `columns` has each
        term's place in the regression, or -1.
        """
        tested = dict(quantities)
        for name in filter(quantities.__contains__, _TESTED):
            replicates, contrasts = quantities[name].contrast, linear[name].contrast
            assert replicates is not None and contrasts is not None
            contrasts, n_scores = np.nan_to_num(contrasts), len(self.context.all_snp_columns)
            free = contrasts[: self.grams.shape[1]]
            footprints = Footprints.of(self.grams, n_scores, free, columns)
            own = None if self.by_design is None else self.by_design @ contrasts
            tails = self._copies.log10_tails(replicates, footprints, own)
            logs = np.minimum(tails.min(axis=0) + np.log10(2), 0)
            logs[~replicates.any(axis=0)] = 0  # the contrast is 0 by definition
            tested[name] = replace(quantities[name], log10_p=logs)
        for name in filter(quantities.__contains__, _TESTED_AS):
            tested[name] = replace(quantities[name], log10_p=tested[_TESTED_AS[name]].log10_p)
        return tested
