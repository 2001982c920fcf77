"""LDSPEC's weights and blocks (Zhang et al. 2023).

E[chi2_i] = a r_ii + N_i [ sum_c tau_c l(i, c) + sum_k omega_k d(i, k) ]. With l the all-SNP score
and M the number of regression SNPs, a SNP weighs

    1 / ( l [ (N l / M + 1)^2 + (N l / M + r_ii)^2 ] ),    l at least 0.1
"""

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.observed import Observed
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.model.terms import BASE
from ldscope.regression.blocks import run_edges, spread_edges
from ldscope.regression.sums import Rows


def _all_snp_scores(scores: ScoreSet) -> list[str]:
    """`base`, or failing that the bins that the LDSPEC program adds up in its place."""
    if scores.manifest.has_base:
        return [f"ld:{BASE}"]
    columns = scores.manifest.score_columns
    if bins := [name for name in columns if name.startswith(("ld:AN:all", "ld:AN:mbin"))]:
        return bins
    raise InputError(
        f"{scores.name} has no all-SNP score (AN:all, or bins named AN:all_* or AN:mbin*) to "
        "weight the regression by. Add one with --scores."
    )


def default_blocks(scores: ScoreSet) -> int:
    """The target number of blocks for a trait that is on every chromosome."""
    return _default_target(len(scores.chromosomes))


def _default_target(n_chromosomes: int) -> int:
    return min(100, 10 * n_chromosomes)


def ldspec_rows(trait: Observed, scores: ScoreSet, blocks: int | None) -> Rows:
    base, self_ld, m = scores.total(*_all_snp_scores(scores)), scores.total("self_ld"), trait.count

    def weight(rows: slice) -> NDArray[np.float64]:
        ld = np.maximum(base[rows], 0.1)
        signal = trait.n[rows] * ld / m
        return trait.used[rows] / (ld * ((signal + 1) ** 2 + (signal + self_ld[rows]) ** 2))

    # The reference cuts the trait's SNPs into blocks. Cutting the store's lets traits share them.
    own_blocks = scores.manifest.convention == "ldspec"
    counted = trait.used if own_blocks else np.ones(len(base), bool)
    sizes = [int(np.count_nonzero(counted[rows])) for rows in scores.chromosomes.values()]
    edges = run_edges(sizes, blocks or _default_target(int(np.count_nonzero(sizes))))
    return Rows(trait.chi2, weight, trait.n, self_ld, spread_edges(edges, counted))
