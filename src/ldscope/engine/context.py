"""What all of a fit's regressions share: the scores, the design, the options and the blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ldscope.arrays import Floats
from ldscope.engine.blocks import BlockRule
from ldscope.engine.coverage import no_base_error
from ldscope.engine.design import Design
from ldscope.engine.panel_noise import PanelNoise
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats
from ldscope.errors import InputError, remedy
from ldscope.options.fits import FitOptions
from ldscope.store.manifest import ALL

_BATCH_BYTES = 1 << 29
_MOST_BLOCKS, _MOST_SUM_BYTES = 20_000, 1 << 31


@dataclass(frozen=True)
class FitContext:
    scores: ScoreSet
    design: Design
    options: FitOptions
    compiled: bool = False
    """Whether there are enough passes over one score to repay loading Numba."""

    def __post_init__(self) -> None:
        if self.design.lacks_base and not self.is_original:
            raise no_base_error(self.scores)

    @cached_property
    def blocks(self) -> BlockRule:
        return BlockRule(self.scores, self.options.blocks, self.is_original)

    @property
    def is_original(self) -> bool:
        """Whether to keep the reference programs' rules, even where those are known to mislead."""
        return self.options.original or self.scores.manifest.convention in ("ldspec", "ildsc")

    @property
    def keeps_large_loci(self) -> bool:
        return self.options.chisq_max is None and not self.is_original

    @property
    def all_snp_columns(self) -> list[str]:
        """`base`, or failing that all the single-SNP terms."""
        count = 1 if self.scores.manifest.has_base else len(self.design.fitted_snp_terms)
        return self.design.columns[:count]

    @property
    def all_snp_score(self) -> Floats:
        return self.scores.total(*self.all_snp_columns)

    @property
    def threads(self) -> int:
        return self.options.threads or 1

    @property
    def by_ldspec(self) -> bool:
        """Whether chi-squares have LDSPEC's weights and filter, and not LDSC's."""
        return self.design.is_pair_analysis or self.scores.manifest.convention == "ldspec"

    @cached_property
    def sizes(self) -> Floats:
        """The M of each fitted single-SNP term, by which its tau counts in a total."""
        return self.scores.sums.overlap[self.design.counted, 0, self.design.fitted_snp_terms]

    def total_size(self, m: ArrayLike) -> Floats:
        """The M in LDSC's weights, where it only caps h2 at 1, for terms whose sizes sum to `m`.

        A panel without common SNPs, or a negative annotation, can leave that at or below 0, and
        then the whole panel's size stands in. Where that is not known either, 1 sets no cap.
        """
        panel = np.nan_to_num(self.scores.sums.overlap[ALL, 0, 0], nan=1)
        return np.where(np.greater(m, 0), m, panel)

    def ld_kind(self, trait: AlignedSumstats) -> str:
        is_large = self.scores.manifest.n_samples >= trait.max_n
        return self.options.ld or ("in-sample" if is_large else "external")

    def noise_for(self, *traits: AlignedSumstats) -> PanelNoise | None:
        """The panel's noise, if it is known and LD is external to all these traits."""
        if self.is_original or any(self.ld_kind(trait) != "external" for trait in traits):
            return None
        return self._noise

    @cached_property
    def _noise(self) -> PanelNoise | None:
        return PanelNoise.of(self.scores, self.design.columns)

    def batch_size(self, more: int = 0, sets: int = 1) -> int:
        """How many traits may share a pass. Refuses more blocks than memory allows for one.

        `more` counts the regressors beside the design's, and `sets` a trait's sets of block sums.
        """
        per_block = sets * 8 * (len(self.design.columns) + more + 3) ** 2
        if self.blocks.count > (most := min(_MOST_BLOCKS, _MOST_SUM_BYTES // per_block)):
            flag = remedy("--blocks", "--n-blocks")
            fewer = f"Give {flag} {most}, or fit" if most > 1 else "Fit"
            raise InputError(
                f"{flag} can be at most {most:,} for a model of this size, and is "
                f"{self.blocks.count:,}. {fewer} fewer terms."
            )
        per_row = 18 + 8 * len(self.design.windows)  # Z, N, flags, and windows' summed scores
        per_trait = per_row * self.scores.manifest.n_scored + per_block * self.blocks.count
        budget = _BATCH_BYTES * (6 if self.design.pair_terms else 1)  # their passes cost most
        return max(1, budget // per_trait)
