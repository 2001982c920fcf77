"""Signs that a chromosome's genetic map is cut short or is not in centimorgans."""

import numpy as np
from numpy.typing import NDArray

# A map may end a little before the SNPs do. A gap counts for no more than the least length.
_MOST_BEYOND_SHARE, _LEAST_BEYOND_BP, _MOST_BEYOND_BP = 0.1, 200_000, 5_000_000
# A whole chromosome has about 50 cM or more, and under 10 Morgans. Even wheat has 0.2 cM per Mb.
_MOST_MORGANS, _LEAST_RATE, _MOST_RATE, _SHORTEST_JUDGED_BP = 10, 0.05, 10_000, 500_000

Points = tuple[NDArray, NDArray]  # positions in base pairs and in cM


def own_map(bp: NDArray, cm: NDArray) -> Points | None:
    """A panel's own map without its level ends, or None if it is flat or not sorted."""
    steps = np.diff(cm)
    if not (steps >= 0).all() or not (rises := np.flatnonzero(steps)).size:
        return None
    ends = [rises[0], rises[-1] + 1]
    return bp[ends], cm[ends]


def map_doubt(snp_bp: NDArray, points: Points) -> str | None:
    """What seems wrong with a map for SNPs at these positions, as the end of a sentence."""
    (first, last), (low, high) = (values[[0, -1]].tolist() for values in points)
    before, after = snp_bp[snp_bp < first], snp_bp[snp_bp > last]
    n_beyond = len(before) + len(after)
    length = sum(np.minimum(np.diff(bp), _LEAST_BEYOND_BP).sum() for bp in (before, after))
    many = n_beyond > _MOST_BEYOND_SHARE * len(snp_bp) and length > _LEAST_BEYOND_BP
    if many or length > _MOST_BEYOND_BP:
        return (
            f"covers only {first:,} to {last:,} bp, and {n_beyond:,} of the {len(snp_bp):,} SNPs "
            "lie beyond that, so it seems to be cut short or for another genome build"
        )
    if last - first < _SHORTEST_JUDGED_BP:
        return None
    rate = 1e6 * (high - low) / (last - first)
    if rate < _LEAST_RATE and high < _MOST_MORGANS:
        return f"has {rate:.2g} cM per Mb, so it seems to be in Morgans, each of which is 100 cM"
    if rate > _MOST_RATE:
        return f"has {rate:,.0f} cM per Mb, so it seems not to be in cM"
    return None
