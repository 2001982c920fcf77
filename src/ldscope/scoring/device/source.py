"""A run's LD on the device, for any stretch of partners and of targets."""

import threading

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ldscope.errors import InputError
from ldscope.ld.adjusted import AdjustedLD
from ldscope.ld.dosages import DosageLD
from ldscope.ld.hardcalls import HardCallLD
from ldscope.ld.source import ROUNDING, LDSource
from ldscope.model.pairset import WORD, PairSet
from ldscope.scoring.device.genotypes import DeviceCalls, DeviceDosages, DeviceGenotypes
from ldscope.scoring.device.tensors import Device, length, pieces, within
from ldscope.scoring.pair_signs import PairSource

PAGE_TILES = 4  # go up at a time, and have the r of their pairs measured at a time


class DeviceLD(PairSource):
    """A run's LD on the device, with the same r and V as the CPU's source that it wraps."""

    def __init__(self, device: Device, source: LDSource, tile_snps: int) -> None:
        self.device, self.batch_snps = device, PAGE_TILES * tile_snps
        self._lock, self._loadings = threading.Lock(), None
        if isinstance(source, AdjustedLD):
            made, source = source.loadings, source.plain
            arrays = made.linear * made.unit[:, None], made.linear, made.quadratic, made.inflation
            self._loadings = [device.up(array) for array in arrays]
        self.genotypes: DeviceGenotypes
        if isinstance(source, HardCallLD):
            self.genotypes = DeviceCalls(device, source, self.batch_snps)
        elif isinstance(source, DosageLD):
            self.genotypes = DeviceDosages(device, source, self.batch_snps)
        else:
            raise InputError("A GPU computes LD from genotypes. With LD files, use --device cpu.")
        self._constant, self._n_snps = device.up(source.constant), len(source.constant)

    def correlations(self, partners: slice, targets: slice, out: Tensor) -> None:
        self.genotypes.fill(out, partners, targets, squared=False)
        diagonal = out.diagonal(partners.start - targets.start)
        first = max(partners.start, targets.start)
        diagonal.masked_fill_(self._constant[first : first + len(diagonal)], 1)
        if self._loadings:
            in_units, _, _, inflation = self._loadings
            unadjusted = diagonal.clone()
            out -= in_units[partners] @ in_units[targets].T
            _inflate(out, inflation[partners], inflation[targets])
            diagonal.copy_(unadjusted)

    def coskewness(self, partners: slice, targets: slice) -> Tensor:
        out = self.device.zeros(length(partners), length(targets))
        self.genotypes.fill(out, partners, targets, squared=True)
        if self._loadings:
            _, linear, quadratic, inflation = self._loadings
            out -= linear[partners] @ quadratic[targets].T
            _inflate(out, inflation[partners], inflation[targets].sign())
        return out

    def pair_r(self, pairs: PairSet) -> NDArray[np.float32]:
        device, targets = self.device, slice(int(pairs.first[0]), int(pairs.first[-1]) + 1)
        span = slice(int(pairs.start.min()), int(pairs.start.max()) + WORD)
        n_words = max(1, device.work_bytes // (8 * WORD * length(targets)))
        with self._lock:  # other threads meanwhile use the r that they have
            found = device.zeros(len(pairs), WORD, dtype=torch.float32)
            for part in pieces(span, WORD * n_words):
                inside = np.flatnonzero((part.start <= pairs.start) & (pairs.start < part.stop))
                if len(inside):
                    words = (pairs.start[inside] - part.start) // WORD
                    places = np.array([inside, words, pairs.first[inside] - targets.start])
                    entry, word, target = device.up(places)
                    found[entry] = self._by_word(part, targets)[word, :, target].float()
            wanted = device.flags(device.up(pairs.bits.view(np.int64))).bool()
            return device.down(found[wanted])

    def _by_word(self, partners: slice, targets: slice) -> Tensor:
        """r as (words, 64, targets). The last word may pass the end of the run."""
        r = self.device.zeros(length(partners), length(targets))
        real = slice(partners.start, min(partners.stop, self._n_snps))
        self.correlations(real, targets, r[within(real, partners.start)])
        return r.view(-1, WORD, length(targets))


def _inflate(left: Tensor, by_row: Tensor, by_column: Tensor) -> None:
    """The end of `ld/adjusted.py`'s correction."""
    left.masked_fill_(left.abs() <= ROUNDING, 0).mul_(by_row[:, None]).mul_(by_column)
