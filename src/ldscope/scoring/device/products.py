"""Bring back the rows of LD that the product moments sample. The host folds them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from ldscope.ld.source import TILE
from ldscope.scoring.device.folds import Block
from ldscope.scoring.device.tensors import Device, pieces, within
from ldscope.scoring.product_moments import LOCAL_SNPS, ProductMoments
from ldscope.scoring.squares import Strip


@dataclass(frozen=True)
class _Excerpt(Strip):
    """Some of a window's rows. `slots` holds the place of each among the squares' rows."""

    def rows(self) -> NDArray[np.int64]:
        return self.slots * TILE


def host_folds(
    device: Device, block: Block, products: ProductMoments, size: int, bias: float
) -> list[Callable[[], None]]:
    """A call for each of the block's tiles. The host waits for the device twice in all."""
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
