"""Fold blocks of LD into scores, as float64 matrix products. The sums stay on the device.

The formulas are in `snp_scores.py`, `pair_scores.py` and `interaction_scores.py`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from ldscope.ld.source import TILE
from ldscope.model.pairset import WORD, PairSet, ranges
from ldscope.scoring.device.source import DeviceLD
from ldscope.scoring.device.tensors import Device, length, pieces, within
from ldscope.scoring.interaction_scores import InteractionScores
from ldscope.scoring.product_moments import LOCAL_SNPS, ProductMoments
from ldscope.scoring.tiles import Strip

_GROUP = 64  # entries of pairs that share a matrix product with their word of partners


@dataclass(frozen=True)
class Block:
    """Targets against their windows. `r` is padded with zeros to whole words and whole tiles."""

    partners: slice  # from the start of a word
    targets: slice
    r: Tensor

    @property
    def unpadded(self) -> Tensor:
        return self.r[: length(self.partners), : length(self.targets)]


def outside(bounds: Tensor, snps: Tensor) -> Tensor:
    """Return whether each SNP lies beyond each target's window, as (SNPs, targets)."""
    return (snps[:, None] < bounds[0]) | (snps[:, None] >= bounds[1])


class DeviceSnpScores:
    """The LD scores of annotations, summed on the device."""

    def __init__(self, device: Device, slabs: Iterable[NDArray], own: slice, bias: float) -> None:
        self._annotations = torch.cat([device.up(slab) for slab in slabs], dim=1)
        self._own, self._bias = own, bias
        self.sums = device.zeros(len(self._annotations), length(own))

    def fold(self, block: Block, beyond: Tensor) -> None:
        adjusted = block.unpadded.square().mul_(1 + self._bias).sub_(self._bias)
        sums = self._annotations[:, block.partners] @ adjusted.masked_fill_(beyond, 0)
        self.sums[:, within(block.targets, self._own.start)] = sums


class DevicePairScores:
    """The sums of G_k(j, j') r_ij r_ij' over unordered pairs.

    A group of entries is a 0/1 matrix, whose product with a word's r sums each entry's partners.
    Times the first SNPs' r, those sums go to their terms through a matrix of the entries' weights.
    """

    def __init__(self, device: Device, pairs: PairSet, n_terms: int, own: slice) -> None:
        self._device, self._own = device, own
        self.sums = device.zeros(n_terms, length(own))
        counts = np.bincount(pairs.start // WORD)
        n_groups = -(-counts // _GROUP)
        self._words = np.repeat(np.arange(len(counts)), n_groups)
        begin = _GROUP * (np.cumsum(n_groups) - n_groups)
        places = device.up(ranges(begin, begin + counts)[1])
        order = device.up(pairs.start).argsort(stable=True)

        def grouped(column: NDArray) -> Tensor:
            values = device.up(column)
            padded = device.zeros(len(self._words) * _GROUP, dtype=values.dtype)
            return padded.index_copy_(0, places, values[order]).view(-1, _GROUP)

        columns: list[NDArray] = [pairs.term, pairs.first, pairs.bits.view(np.int64), pairs.weights]
        self._columns = [*map(grouped, columns), device.up(self._words)]

    def fold(self, block: Block) -> None:
        """Add a block, whose r must be 0 beyond each target's window."""
        device, r, origin = self._device, block.r, block.partners.start
        groups = np.searchsorted(self._words, [origin // WORD, (origin + len(r)) // WORD])
        size = device.work_bytes // (8 * _GROUP * max(r.shape[1], len(self.sums), WORD))
        sums, terms = self.sums[:, within(block.targets, self._own.start)], slice(0, len(self.sums))
        for part in pieces(slice(*groups.tolist()), max(1, size)):
            term, first, bits, weight, word = (column[part] for column in self._columns)
            words = r.view(-1, WORD, r.shape[1]).index_select(0, word - origin // WORD)
            products = torch.bmm(device.flags(bits).double(), words).flatten(0, 1)
            row = first.flatten() - origin
            products *= r.index_select(0, row.clamp(min=0))
            to_terms = (term.flatten() == device.numbers(terms)[:, None]) & (row >= 0)
            sums += (to_terms * weight.flatten().double() @ products)[:, : sums.shape[1]]


class DeviceInteractionScores:
    """The interaction scores and local LD scores, summed on the device."""

    def __init__(self, source: DeviceLD, scores: InteractionScores) -> None:
        self._source, self._scores, device = source, scores, source.device
        self._bounds = device.up(scores.bounds)
        self._rules = [(device.up(w), device.up(scores.bias * null)) for w, null in scores.rules]
        self.sums = [device.zeros(*out.shape) for out in (scores.values, scores.local)]

    def fold(self, block: Block) -> None:
        """Add a block, a few tiles at a time, as V is needed only near the diagonal."""
        scores, device = self._scores, self._source.device
        for targets in pieces(block.targets, self._source.batch_snps):
            first, stop = scores.bounds[:, 0, targets.start], scores.bounds[:, 1, targets.stop - 1]
            near = slice(max(int(first.min()), 0), min(int(stop.max()), block.partners.stop))
            r = block.r[within(near, block.partners.start), within(targets, block.targets.start)]
            snps, place = device.numbers(near), within(targets, scores.windows.own.start)
            beyond = [outside(bounds[:, targets], snps) for bounds in self._bounds]
            moments = self._source.coskewness(near, targets), r
            for moment, (weights, null), sums in zip(moments, self._rules, self.sums, strict=True):
                adjusted = moment.square().mul_(1 + scores.bias).sub_(null[targets])
                if not scores.with_self:
                    adjusted.diagonal(near.start - targets.start).zero_()
                for window, mask in enumerate(beyond):
                    sums[:, window, place] = weights[:, near] @ adjusted.masked_fill(mask, 0)


@dataclass(frozen=True)
class _Excerpt(Strip):
    """Some of a window's rows. `slots` holds the place of each among the squares' rows."""

    def rows(self) -> NDArray[np.int64]:
        return self.slots * TILE


def host_folds(
    device: Device, block: Block, products: ProductMoments, size: int, bias: float
) -> list[Callable[[], None]]:
    """Fetch the rows of LD that the product moments sample, and return a call for each tile."""
    origin, chunks = block.partners.start, pieces(block.targets, size)
    tiles = [chunk.start // size for chunk in chunks]
    spans = [within(products.span(tile), origin) for tile in tiles]
    by_tile, row_ld = block.r.view(len(block.r), -1, size), []
    for i, (chunk, span) in enumerate(zip(chunks, spans, strict=True)):
        squares, own = by_tile[span, i].square(), within(chunk, origin + span.start)
        local = squares[max(own.start - LOCAL_SNPS, 0) : own.stop + LOCAL_SNPS]
        local_ld = ((1 + bias) * local.sum(0) - bias * len(local)).clamp(min=1).float()
        row_ld.append(squares @ local_ld.reciprocal().double())
    ends = np.cumsum([len(values) for values in row_ld])
    chosen = list(map(products.choose, tiles, np.split(device.down(torch.cat(row_ld)), ends[:-1])))

    rows = [
        span.start + np.flatnonzero(used) for span, (_, used) in zip(spans, chosen, strict=True)
    ]
    counts = [len(part) for part in rows]
    places = np.array([np.concatenate(rows), np.repeat(np.arange(len(rows)), counts)])
    row, column = device.up(places)
    wanted = pad(by_tile[row, column], (0, TILE - size, 0, -len(row) % TILE))
    r, before = device.down(wanted).reshape(-1, TILE, TILE), 0
    calls: list[Callable[[], None]] = []
    for tile, span, (sample, used), count in zip(tiles, spans, chosen, counts, strict=True):
        excerpt = _Excerpt(r, before + np.cumsum(used) - used, origin + span.start, size)
        calls.append(partial(products.fold, tile, excerpt, sample))
        before += count
    return calls
