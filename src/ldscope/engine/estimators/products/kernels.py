"""Loops over the pairs of nearby SNPs. Rows count from `origin`."""

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import kernel

PRODUCT, NOISE, DIRECT, SHARE, COUNT = range(5)  # the last axis of `add_pairs`' sums
LD_CLASSES = (0.3, 0.9, 0.99, 0.99998)  # the least |r| of each class in the check of signs
TALLIES = 7
_APART = 0.03  # five SDs of z_i - z_j in the last class, with no signal
_LEAST_SHARE = 1e-3  # of a pair in perfect LD, or in none


@kernel
def add_pairs(
    term: NDArray,
    first: NDArray,
    second: NDArray,
    weight: NDArray,
    r: NDArray,
    origin: int,
    w: NDArray,
    z: NDArray,
    piece: NDArray,
    sums: NDArray,
    tied: NDArray,
) -> None:
    """Sum over ordered pairs (i, j), with A_ij = G_ij w_i w_j. A SNP whose w is 0 is absent.

    `sums[piece of i, term]` gains A z_i z_j, A r, A G (1 - r^2), the pair's share and G^2.
    `tied[i, term]` gains A r.
    """
    for p in range(len(term)):
        i, j, k = np.uint32(first[p] - origin), np.uint32(second[p] - origin), np.uint32(term[p])
        g, ld = weight[p], r[p]
        entry = g * w[i] * w[j]
        tied[i, k] += entry * ld
        tied[j, k] += entry * ld
        product, noise = entry * z[i] * z[j], np.float64(entry) * ld
        direct, count = entry * g * (1 - np.float64(ld) ** 2), g * g * np.float64(entry != 0)
        lesser_ld = np.float32(1) / max(w[i], w[j], np.float32(1e-6)) ** 2
        share = direct * abs(ld) * lesser_ld + entry * g * _LEAST_SHARE
        at, times = np.uint32(piece[i]), 2.0
        if piece[j] != piece[i]:
            other, times = sums[piece[j], k], 1.0
            other[PRODUCT] += product
            other[NOISE] += noise
            other[DIRECT] += direct
            other[SHARE] += share
            other[COUNT] += count
        sums[at, k, PRODUCT] += times * product
        sums[at, k, NOISE] += times * noise
        sums[at, k, DIRECT] += times * direct
        sums[at, k, SHARE] += times * share
        sums[at, k, COUNT] += times * count


@kernel
def add_agreement(
    first: NDArray,
    second: NDArray,
    r: NDArray,
    origin: int,
    w: NDArray,
    z: NDArray,
    block: NDArray,
    tallies: NDArray,
) -> None:
    """The sums that `validity` reads, from pairs in some class of LD. An absent SNP's z is 0."""
    for p in range(len(r)):
        i, j, size = first[p] - origin, second[p] - origin, abs(np.float64(r[p]))
        if w[i] * w[j] == 0:
            if w[i] + w[j] > 0 and size < LD_CLASSES[1]:
                tallies[block[i], len(LD_CLASSES), 0] += 1
                tallies[block[i], len(LD_CLASSES), 1] += z[i] ** 2 + z[j] ** 2
            continue
        square, loose = (z[i] ** 2 + z[j] ** 2) / 2, 1 - size**2
        rank = -1
        for least in LD_CLASSES:
            rank += int(size >= least)
        sums = tallies[block[i], max(rank, 0)]
        sums[0] += 1
        sums[1] += square
        sums[2] += size * square
        sums[3] += np.sign(r[p]) * z[i] * z[j]
        sums[4] += loose
        sums[5] += loose * square
        sums[6] += (z[i] - np.sign(r[p]) * z[j]) ** 2 > _APART**2 * (1 + square)
