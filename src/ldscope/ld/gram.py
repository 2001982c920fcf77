"""The exact integer kernel: dot products of delta lists with sample-major planes.

With g the minor-allele count (0 if missing) and m the mask of missing calls, a partner with c calls
that sum to s has the centred, mean-filled column x = g + (s/c)(m - 1). For any plane P of a target,

    c (P . x) = c (P . g) + s (P . m - sum P)

is an integer. Any function of a target's call is a combination of planes, so r and the interaction
moment both come from these integers, and a zero covariance is exactly zero.

`products` fills whole squares. `correlate` finds the same integers for a few pairs, by popcount.
"""

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats
from ldscope.jit import inline, kernel
from ldscope.ld.bitplanes import LOW, Plane
from ldscope.ld.deltas import GROUP, NO_PARENT
from ldscope.ld.source import TILE, Squares
from ldscope.simd import cast, load, pointer, popcount, store, zeros

ROW = 64  # bytes of one sample's TILE two-bit values
RUN = 9 * GROUP  # dosages that a signed byte can add up

# A row of the table of partner tiles: its SNPs, then the addresses of its `Deltas`.
FIRST_SNP, N_SNPS, LINEAGE, STARTS, SAMPLES, MISSING_STARTS, MISSING_SAMPLES = range(7)
_ONE = np.uint64(1)


@inline
def _sum_group(plane: NDArray, samples: NDArray, at: int, is_mask: bool) -> tuple:
    """Add the rows of GROUP samples; return a vector of bytes for each two-bit field."""
    whole = odd = rows = zeros(np.int8, ROW)
    for i in range(GROUP):
        rows += load(plane, np.int64(samples[at + i]) * 8, ROW)
        if not is_mask or i % 3 == 0:  # two bits hold one dosage, or three rows of a mask
            whole += rows
            odd += rows >> 2 & 0x33
            rows = zeros(np.int8, ROW)
    even = whole - (odd << 2)  # exact, though `whole` may have wrapped round
    return even & 15, odd & 15, even >> 4, odd >> 4


@inline
def _add_bytes(sums: NDArray, at: int, field: NDArray) -> None:
    store(sums, at, load(sums, at, ROW) + cast(field, np.int32))


@inline
def _sum_lists(plane: NDArray, lists: tuple, sums: NDArray, is_mask: bool) -> None:
    """sums[snp] = the rows of the samples that the SNP gains, less those that it loses."""
    n_snps, starts, samples = lists[0], pointer(lists[1], np.int64), pointer(lists[2], np.uint16)
    for at in range(0, n_snps * TILE, ROW):
        store(sums, at, zeros(np.int32, ROW))
    for part in range(len(plane)):  # one slice of samples at a time, so that it stays in cache
        for snp in range(n_snps):
            cell = 2 * (part * n_snps + snp)
            gain, middle, end = starts[cell], starts[cell + 1], starts[cell + 2]
            loss = middle
            while gain < middle or loss < end:
                a = b = c = d = zeros(np.int8, ROW)
                gain_stop, loss_stop = min(gain + RUN, middle), min(loss + RUN, end)
                while gain < gain_stop:
                    e, f, g, h = _sum_group(plane[part], samples, gain, is_mask)
                    a, b, c, d, gain = a + e, b + f, c + g, d + h, gain + GROUP
                while loss < loss_stop:
                    e, f, g, h = _sum_group(plane[part], samples, loss, is_mask)
                    a, b, c, d, loss = a - e, b - f, c - g, d - h, loss + GROUP
                _add_bytes(sums, snp * TILE, a)
                _add_bytes(sums, snp * TILE + ROW, b)
                _add_bytes(sums, snp * TILE + 2 * ROW, c)
                _add_bytes(sums, snp * TILE + 3 * ROW, d)


@kernel
def products(
    planes: NDArray[np.int8],
    columns: Floats,
    partners: NDArray[np.int64],
    rows: Floats,
    sums: NDArray[np.int32],
    summed: int,
    squares: Squares,
    slots: NDArray[np.int64],
) -> None:
    """Fill a square for each partner tile with scale_k scale_t sum_P weight_Pt c_k (P_t . x_k).

    `planes` is (planes, slices, samples + 1, ROW): the dosages, then any masks. `columns` holds,
    for each target t, the sum and the weight of each plane in turn, then its scale. `rows` holds
    (c, s, scale) for each SNP k of the run. `sums` is scratch of shape (planes, 2, TILE, TILE).
    For a single partner tile, it may hold the first `summed` planes from the call before.
    """
    n_planes = len(planes)
    for i in range(len(partners)):
        tile = partners[i]
        n_snps, has_missing = tile[N_SNPS], tile[MISSING_STARTS] != 0
        for side in range(1 + has_missing):
            lists = (n_snps, tile[STARTS + 2 * side], tile[SAMPLES + 2 * side])
            if not summed:
                _sum_lists(planes[0], lists, sums[0, side], False)
            for p in range(max(1, summed), n_planes):
                _sum_lists(planes[p], lists, sums[p, side], True)
        lineage = pointer(tile[LINEAGE], np.int64)
        for rank in range(n_snps):
            snp, parent = lineage[2 * rank], lineage[2 * rank + 1]
            k = tile[FIRST_SNP] + snp
            called, total, scale = rows[k, 0], rows[k, 1], rows[k, 2]
            for t in range(0, TILE, ROW):
                result = zeros(np.float64, ROW)
                for p in range(n_planes):
                    corner = 2 * p * TILE * TILE + t
                    dot = load(sums, corner + snp * TILE, ROW)
                    if parent != NO_PARENT and p >= summed:
                        dot += load(sums, corner + parent * TILE, ROW)
                        store(sums, corner + snp * TILE, dot)
                    rest = load(columns, 2 * p * TILE + t, ROW)
                    if has_missing:
                        rest -= cast(load(sums, corner + (TILE + snp) * TILE, ROW), np.float64)
                    centred = cast(dot, np.float64) * called - rest * total
                    result += centred * load(columns, (2 * p + 1) * TILE + t, ROW)
                result *= load(columns, 2 * n_planes * TILE + t, ROW) * scale
                store(squares, (slots[i] * TILE + snp) * TILE + t, result)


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
    rows: Floats,
    scale: Floats,
    missing: Floats,
    r: NDArray,
) -> None:
    """Fill in `r` for the pairs whose partner is in `partner_tile`.

    A tile is its first SNP, its calls and its missing calls. `rows` is as in `products`, and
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
