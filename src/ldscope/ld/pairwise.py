"""r for a few chosen pairs, by counting bits: the integers of `gram.py`, without a whole square."""

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import inline, kernel
from ldscope.ld.bitplanes import LOW, Plane
from ldscope.simd import popcount

_ONE = np.uint64(1)


@inline
def _dot(left: Plane, right: Plane) -> int:
    """In the unary code a count is the sum of its two bits. So is a mask's value."""
    total = 0
    for word in range(len(left)):
        swapped = (right[word] & LOW) << _ONE | right[word] >> _ONE & LOW
        total += popcount(left[word] & right[word]) + popcount(left[word] & swapped)
    return total


@kernel
def correlate(
    target_tile: tuple,
    partner_tile: tuple,
    targets: NDArray,
    partners: NDArray,
    rows: NDArray[np.float64],
    scale: NDArray[np.float64],
    missing: NDArray[np.float64],
    r: NDArray,
) -> None:
    """Fill in `r` for the pairs whose partner is in `partner_tile`.

    A tile is its first SNP, its calls and its missing calls. `rows` is as in `gram.products`, and
    `scale` is each SNP's as a target.
    """
    first_target, target_calls, target_gaps = target_tile
    first_partner, partner_calls, partner_gaps = partner_tile
    for pair in range(len(r)):
        t, k = targets[pair], partners[pair]
        if not 0 <= k - first_partner < len(partner_calls):
            continue
        total = 0.0
        for plane in range(2 if missing[t] else 1):  # P: the target's calls, then its gaps
            own = (target_gaps if plane else target_calls)[t - first_target]
            rest = missing[t] if plane else rows[t, 1]
            if missing[k]:
                rest -= _dot(own, partner_gaps[k - first_partner])
            centred = _dot(own, partner_calls[k - first_partner]) * rows[k, 0] - rest * rows[k, 1]
            total += centred * rows[t, plane]
        r[pair] = total * (scale[t] * rows[k, 2])
