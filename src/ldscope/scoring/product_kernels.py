"""The loops behind `product_moments.py`. A vector's lanes are sampled SNPs of the window."""

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import inline, kernel
from ldscope.ld.source import TILE, Squares
from ldscope.simd import load, lowest_bit, store, zeros

LANES = 32
GROUP = 4  # pair terms that share each row of A r as it is loaded
PLANE = (TILE + 1) * LANES  # one more than a tile, so that planes fall in different cache sets
_PART = 64


@kernel
def column_squares(squares: Squares, rows: NDArray, sums: NDArray) -> None:
    """For each target, the sum of r^2 over the rows."""
    for lane in range(0, TILE, _PART):
        total = zeros(np.float64, _PART)
        for row in rows:
            r = load(squares, row + lane, _PART)
            total += r * r
        store(sums, lane, total)


@kernel
def row_squares(squares: Squares, rows: NDArray, weights: NDArray, sums: NDArray) -> None:
    """For each row, the weighted sum of r^2 over the targets, left in 8 parts."""
    for k in range(len(rows)):
        even, odd = zeros(np.float64, 8), zeros(np.float64, 8)
        for lane in range(0, TILE, 16):
            a, b = load(squares, rows[k] + lane, 8), load(squares, rows[k] + lane + 8, 8)
            even += a * a * load(weights, lane, 8)
            odd += b * b * load(weights, lane + 8, 8)
        store(sums, k * 8, even + odd)


@kernel
def sparse_rows(
    term: NDArray, first: NDArray, second: NDArray, a: NDArray, ends: NDArray, out: tuple
) -> None:
    """Every term's A, a row at a time. Row term x TILE + i ends at `ends`, zero on entry."""
    columns, values = out
    for p in range(len(term)):
        ends[term[p] * TILE + first[p]] += 1
        ends[term[p] * TILE + second[p]] += 1
    used = 0
    for row in range(len(ends)):
        ends[row], used = used, used + ends[row]
    for p in range(len(term)):
        for i, j in ((first[p], second[p]), (second[p], first[p])):
            row = term[p] * TILE + i
            columns[ends[row]], values[ends[row]] = j, a[p]
            ends[row] += 1


@kernel
def fold_sample(
    window: tuple, sample: NDArray, scale: NDArray, a: tuple, g: tuple, work: tuple, out: tuple
) -> None:
    """For each sampled k and moment a: r_k' A r_k, and r_k' A (sum of G_b(k, l) r_l over l > k).

    The second is scaled and summed over k, but for the lanes. So is G_b(k, l) r_kl, into `masses`.
    """
    squares, rows, first_snp, n_targets = window
    term_rows, row_snps, row_starts, columns, values = a
    x, u, v, planes, terms, row = work
    singles, pairs, masses = out
    for block in range(0, len(sample), LANES):
        snps = sample[block : block + LANES]
        x[:] = 0
        for lane in range(len(snps)):
            at = rows[snps[lane] - first_snp] // TILE
            r = squares[at // TILE, at % TILE]
            for i in range(n_targets):
                x[i, lane] = r[i]
        used = _partner_sums(window, snps, scale[block:], g, v, planes, terms, row, masses)
        for moment in range(len(term_rows) - 1):
            begin, end = term_rows[moment], term_rows[moment + 1]
            form = zeros(np.float32, LANES)
            for at in range(begin, end):
                total = zeros(np.float32, LANES)
                for e in range(np.uint64(row_starts[at]), np.uint64(row_starts[at + 1])):
                    total += load(x, np.int64(columns[e]) * LANES, LANES) * values[e]
                store(u, (at - begin) * LANES, total)
                form += total * load(x, row_snps[at] * LANES, LANES)
            store(singles, moment * singles.shape[1] + block, form)
            _add_products(u, row_snps[begin:end], v, terms[:used], pairs[moment])


@inline
def _partner_sums(
    window: tuple,
    snps: NDArray,
    scale: NDArray,
    g: tuple,
    v: NDArray,
    planes: NDArray,
    terms: NDArray,
    row: tuple,
    masses: NDArray,
) -> int:
    """Give each term that these SNPs start a pair of a plane of v, (targets, lanes)."""
    squares, rows, first_snp, n_targets = window
    entry_starts, term, start, bits, weight, mass = g
    own, sums, places = row
    planes[:] = -1
    used = 0
    for lane in range(len(snps)):
        n_own = 0
        for e in range(entry_starts[snps[lane]], entry_starts[snps[lane] + 1]):
            base = start[e] - first_snp
            if base >= len(rows):
                continue
            b = term[e]
            masses[b] += scale[lane] * mass[e]
            if not places[b]:
                own[n_own], places[b] = b, 1
                n_own += 1
                sums[b, :] = 0
            for part in range(0, TILE, _PART):
                total, rest = zeros(np.float64, _PART), bits[e]
                while rest:
                    total += load(squares, rows[np.uint64(base + lowest_bit(rest))] + part, _PART)
                    rest &= rest - np.uint64(1)
                at = b * TILE + part
                store(sums, at, load(sums, at, _PART) + total * weight[e])
        for b in own[:n_own]:
            places[b] = 0
            if planes[b] < 0:
                planes[b], terms[used] = used, b
                v[used, :] = 0
                used += 1
            plane, source, factor = v[planes[b], lane:], sums[b], scale[lane]
            for i in range(np.uint64(n_targets)):
                plane[np.uint64(i * LANES)] = source[i] * factor
    return used


@inline
def _add_products(u: NDArray, snps: NDArray, v: NDArray, terms: NDArray, sums: NDArray) -> None:
    """sums[term] += u . v[term], lane by lane. Planes past the last term are read, and ignored."""
    for plane in range(0, len(terms), GROUP):
        a = b = c = d = zeros(np.float32, LANES)
        for at in range(len(snps)):
            left, corner = load(u, at * LANES, LANES), plane * PLANE + snps[at] * LANES
            a += left * load(v, corner, LANES)
            b += left * load(v, corner + PLANE, LANES)
            c += left * load(v, corner + 2 * PLANE, LANES)
            d += left * load(v, corner + 3 * PLANE, LANES)
        totals = (a, b, c, d)
        for i in range(min(GROUP, len(terms) - plane)):
            at = terms[plane + i] * LANES
            store(sums, at, load(sums, at, LANES) + totals[i])
