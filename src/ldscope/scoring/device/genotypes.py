"""Genotypes on the device, and their products: r, or the interaction moment V.

Each product has a row for each partner SNP and a column for each target SNP, as in `ld/source.py`.
"""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ldscope.ld.dosages import DosageLD
from ldscope.ld.hardcalls import HardCallLD
from ldscope.ld.source import ROUNDING
from ldscope.scoring.device.tensors import Device, length, pieces, rounded_up, within

_LOW = 0x5555_5555  # the low bit of each of a word's 16 calls
_FIELDS = 0x0303_0303  # the first call of each of its bytes
_ROWS = 32  # `torch._int_mm` needs over 16 rows on CUDA, and columns in multiples of 8


class DeviceGenotypes(ABC):
    """Genotypes in pages, which are uploaded when first needed and leave when the cache is full."""

    def __init__(self, device: Device, page_snps: int, held_bytes: int, work_bytes: int) -> None:
        """The sizes are one SNP's: in a page, and as the operand of a product."""
        self._device, self._page_snps = device, page_snps
        self._pages: dict[int, Tensor] = {}  # the least recently used first
        self._most_pages = max(1, device.cache_bytes // (held_bytes * page_snps))
        self.most_snps = max(_ROWS, device.work_bytes // work_bytes // _ROWS * _ROWS)

    @abstractmethod
    def fill(self, out: Tensor, partners: slice, targets: slice, squared: bool) -> None:
        """Write r, or V if the targets are `squared`."""

    @abstractmethod
    def _load(self, snps: slice) -> Tensor: ...

    def _held(self, snps: slice) -> Tensor:
        size, parts = self._page_snps, []
        for first in range(snps.start // size * size, snps.stop, size):
            page = self._pages.pop(first, None)
            if len(self._pages) >= self._most_pages:
                del self._pages[next(iter(self._pages))]
            self._pages[first] = self._load(slice(first, first + size)) if page is None else page
            parts.append(self._pages[first][max(snps.start - first, 0) : snps.stop - first])
        return torch.cat(parts)


class DeviceCalls(DeviceGenotypes):
    """Hard calls, by the integer formula of `ld/gram.py`.

    A page has two bits a call: the count of minor alleles, or 3 if the call is missing.
    """

    def __init__(self, device: Device, source: HardCallLD, page_snps: int) -> None:
        super().__init__(device, page_snps, source.mask.nbytes, 4 * source.mask.nbytes)
        self._read, self._has_gaps = source.read, source.missing > 0
        self._used = device.up(source.mask.view(np.int32))
        self._turn = device.up(np.where(source.a1_is_minor, _LOW, 0).astype(np.int32))
        self._shifts = device.up(np.arange(0, 8, 2, dtype=np.int32)[:, None])
        self._terms = [
            (
                device.up(terms.rows),
                {name: device.up(np.array(values)) for name, values in terms.planes.items()},
                device.up(terms.scale),
            )
            for terms in (source.linear, source.quadratic)
        ]

    def fill(self, out: Tensor, partners: slice, targets: slice, squared: bool) -> None:
        rows, columns, target_scale = self._terms[squared]
        planes = self._planes(targets, squared)
        for part in pieces(partners, self.most_snps):
            own, result = self._planes(part), out[within(part, partners.start)].zero_()
            called, total, scale = rows[part].T[:, :, None]
            for name, plane in planes.items():
                plane_sum, weight = columns[name][:, targets]
                rest = plane_sum
                if "missing" in own:
                    rest = rest - _dots(own["missing"], plane, result)
                centred = _dots(own["dosage"], plane, result) * called
                centred.addcmul_(rest, total, value=-1)  # whole numbers, and so exact
                result += centred.mul_(weight)  # not fused, so that equal parts cancel exactly
            result.mul_(scale).mul_(target_scale[targets])

    def _load(self, snps: slice) -> Tensor:
        packed = self._device.up(self._read(snps))
        low = pad(packed, (0, 4 * len(self._used) - packed.shape[1])).view(torch.int32)
        high, turn = low >> 1, self._turn[snps, None]
        one, missing = high & ~low, low & ~high
        two = (high ^ turn) & (low ^ turn)
        return (one | missing) & self._used | ((two | missing) & self._used) << 1

    def _planes(self, snps: slice, homozygous: bool = False) -> dict[str, Tensor]:
        """int8 matrices, (SNPs, samples), padded with zeros. All shuffle the samples alike."""
        words = {"dosage": pad(self._held(snps), (0, 0, 0, -length(snps) % _ROWS))}
        if self._has_gaps[snps].any():
            words["missing"] = missing = words["dosage"] & words["dosage"] >> 1 & _LOW
            words["dosage"] ^= missing | missing << 1
        if homozygous:
            words["homozygous"] = words["dosage"] >> 1 & _LOW
        n_rows = rounded_up(length(snps), _ROWS)
        return {
            name: (plane[:, None] >> self._shifts)
            .bitwise_and_(_FIELDS)
            .reshape(n_rows, -1)
            .view(torch.int8)
            for name, plane in words.items()
        }


def _dots(partners: Tensor, targets: Tensor, like: Tensor) -> Tensor:
    """Exact int32 products. Row-major by column-major is the layout that cuBLAS always takes."""
    return torch._int_mm(partners, targets.T)[: like.shape[0], : like.shape[1]]


class DeviceDosages(DeviceGenotypes):
    """Imputed dosages, held in float32 as they are read and multiplied in float64."""

    def __init__(self, device: Device, source: DosageLD, page_snps: int) -> None:
        super().__init__(device, page_snps, 4 * source.n_samples, 8 * source.n_samples)
        self._read, self._n_samples = source.read, source.n_samples
        self._scales = device.up(source.scale), device.up(source.pearson)

    def fill(self, out: Tensor, partners: slice, targets: slice, squared: bool) -> None:
        scale, power = self._scales[squared], 1 + squared
        columns = self._scaled(targets, scale).pow_(power).div_(self._n_samples)
        for part in pieces(partners, self.most_snps):
            products = self._scaled(part, scale) @ columns.T
            out[within(part, partners.start)] = products.masked_fill_(products.abs() < ROUNDING, 0)

    def _load(self, snps: slice) -> Tensor:
        return self._device.up(self._read(snps))

    def _scaled(self, snps: slice, scale: Tensor) -> Tensor:
        values = self._held(snps).double()
        return values.sub_(values.nanmean(1, keepdim=True)).nan_to_num_().mul_(scale[snps, None])
