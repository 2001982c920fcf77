"""What each pair term would share with the others if only proximity mattered.

The proximity terms cut the pairs into disjoint cells q: a cell's pairs are in the same proximity
terms. Giving each pair of G_k the mean covariance of its cell makes

    expected cov(k) = sum_q cov(q) n(q and G_k) / n(q),   cov(q) = sum_k' n(q and G_k') omega_k'

For a weighted term, n(q and G_k) is the sum of its weights in the cell.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.design import Design
from ldscope.engine.scores import ScoreSet
from ldscope.model.pairset import PairSet

Cell = tuple[int, ...]  # the proximity terms that hold its pairs


def expected_overlap(scores: ScoreSet, design: Design) -> NDArray[np.float64]:
    """The matrix E over the store's pair terms for which expected cov = omega E."""
    overlap = scores.sums.pair_overlap
    classes = [k for k in design.pair_terms if scores.manifest.pair_terms[k].proximity]
    if not classes or np.isnan(overlap).any():
        return np.zeros_like(overlap)
    if classes == design.pair_terms:
        return overlap
    shared, sizes = overlap[classes], overlap[classes, classes]
    if np.count_nonzero(shared[:, classes]) > np.count_nonzero(sizes):
        cells = _cell_overlaps(scores, classes)
        shared = np.array(list(cells.values()))
        sizes = np.array([counts[cell[0]] for cell, counts in cells.items()])
    expected = shared.T @ (shared / np.maximum(sizes, 1)[:, None])
    expected[:, classes] = overlap[:, classes]  # so that their excess is exactly 0
    return expected


def _cell_overlaps(scores: ScoreSet, classes: list[int]) -> dict[Cell, NDArray[np.float64]]:
    """The ordered pairs that each cell shares with each term. It takes a pass over the pairs."""
    count = len(scores.manifest.pair_terms)
    cells: dict[Cell, NDArray[np.float64]] = defaultdict(lambda: np.zeros(count))
    for pairs in map(scores.pairs, scores.manifest.shards):
        keys = pairs.first.astype(np.int64) << 32 | pairs.start
        words = np.unique(keys[np.isin(pairs.term, classes)])
        if not len(words):
            continue
        word = np.searchsorted(words, keys)
        near = words.take(word, mode="clip") == keys
        pairs, word = pairs[near], word[near]
        for cell, bits in _split(pairs, word, len(words), classes).items():
            cells[cell] += 2 * np.bincount(
                pairs.term, np.bitwise_count(pairs.bits & bits[word]) * pairs.weights, count
            )
    return cells


def _split(pairs: PairSet, word: NDArray, n_words: int, classes: list[int]) -> dict[Cell, NDArray]:
    """Each cell's pairs, as bits in the numbered words."""
    cells: dict[Cell, NDArray] = {(): ~np.zeros(n_words, np.uint64)}
    for k in classes:
        own, inside = pairs.term == k, np.zeros(n_words, np.uint64)
        np.bitwise_or.at(inside, word[own], pairs.bits[own])
        cells = {
            name: part
            for cell, bits in cells.items()
            for name, part in (((*cell, k), bits & inside), (cell, bits & ~inside))
            if part.any()
        }
    return {cell: bits for cell, bits in cells.items() if cell}
