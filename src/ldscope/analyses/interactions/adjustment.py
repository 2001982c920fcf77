"""What keeps additive effects from passing for interactions in the adjusted test.

Under Hardy-Weinberg equilibrium an interaction score is the LD score over its window times
1 / v - 2, with v = 2p(1-p). So it takes up any additive signal that varies with MAF or with LD in
a way that the single-SNP terms miss. The test adds regressors for such signal, weights rare SNPs
less, and widens theta's error by what may be left.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import AlignedSumstats
from ldscope.errors import InputError
from ldscope.model.terms import BASE
from ldscope.regression.sums import Rows
from ldscope.thresholds import MISFIT, PANEL_MISFIT

ALL_SNP_SCORE = f"ld:{BASE}"
_NEAR_WINDOW = 25
_LEAST_V = 1e-6  # the `ldspec` convention keeps constant SNPs


def heterozygosity(maf: NDArray) -> NDArray:
    return np.maximum(2 * maf * (1 - maf), _LEAST_V)


@dataclass(frozen=True)
class MafAdjustment:
    """The adjustment that a set of scores allows."""

    scores: ScoreSet
    near: str | None  # the LD score over a narrow window

    @classmethod
    def of(cls, scores: ScoreSet) -> "MafAdjustment":
        manifest = scores.manifest
        if not manifest.has_base or np.isnan(scores.total("MAF")).any():
            raise InputError(
                f"The adjusted test needs an all-SNP score and each SNP's MAF, which {scores.name} "
                "lacks. Give a store from `ldscope score` as the first --scores."
            )
        local, usual = manifest.local_columns, f"near:{_NEAR_WINDOW}"
        return cls(scores, usual if usual in local else local[-1] if local else None)

    @property
    def needs(self) -> list[str]:
        """The stored columns behind the nuisance regressors."""
        return ["MAF", ALL_SNP_SCORE, *([self.near] if self.near else [])]

    @property
    def names(self) -> list[str]:
        return list(self.nuisance(dict.fromkeys(self.needs, np.empty(0))))

    def nuisance(self, columns: Mapping[str, NDArray]) -> dict[str, NDArray]:
        """Regressors for a SNP's own frequency, and for effects that follow LD at any alpha."""
        v, ld = heterozygosity(columns["MAF"]), np.maximum(columns[ALL_SNP_SCORE], 1)
        log = np.log(ld)
        by_ld = {"log l": log, "l log l": ld * log}
        by_ld |= {self.near: columns[self.near]} if self.near else {}
        times_v = {f"v {name}": v * values for name, values in by_ld.items()}
        return {"v": v, "log v": np.log(v), "v l": v * ld} | by_ld | times_v

    def weighted(self, rows: Rows) -> Rows:
        """Each weight times v, as the interaction score has a heavy tail at rare SNPs."""
        maf = self.scores.total("MAF")
        return replace(rows, weight=lambda part: rows.weight(part) * heterozygosity(maf[part]))

    def misfit(self, trait: AlignedSumstats, score_length: float) -> float:
        """The length of the additive signal that may lie along what is unique to theta's score.

        Lengths are weighted roots of sums of squares, and `score_length` is that of N l. Such a
        misfit biases theta by the same amount however many SNPs there are, so no jackknife sees it.
        """
        people = self.scores.manifest.n_samples
        share = np.hypot(MISFIT, PANEL_MISFIT / people if people else 0)
        mean_score = trait.mean(trait.n * self.scores.total(ALL_SNP_SCORE))
        return float(share * max(trait.mean_chi2 - 1, 0) / mean_score * score_length)
