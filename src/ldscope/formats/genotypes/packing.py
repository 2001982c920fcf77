"""Between a number a call and PLINK's two bits."""

import numpy as np
from numpy.typing import NDArray

from ldscope.jit import kernel

_ROUNDING = np.float32(1e-6)  # float32 arithmetic on probabilities; below any format's resolution
_COPIES = np.array([2, np.nan, 1, 0], np.float32)  # by code
_COPIES_OF_BYTE = _COPIES[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


def pack_calls(calls: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Pack (SNPs, samples) counts of A1, negative where missing, as a `.bed` does."""
    packed = np.empty((len(calls), -(-calls.shape[1] // 4)), np.uint8)
    _pack(np.ascontiguousarray(calls), np.zeros(packed.shape[1], np.uint32), packed)
    return packed


def pack_if_whole(dosages: NDArray[np.float32]) -> NDArray[np.uint8] | None:
    """Pack (SNPs, samples) dosages, NaN or negative where missing, if all are whole numbers."""
    calls = np.empty(dosages.shape, np.int8)
    return pack_calls(calls) if _round(np.ascontiguousarray(dosages), calls) else None


def unpack_calls(packed: NDArray[np.uint8], n_samples: int) -> NDArray[np.float32]:
    """(SNPs, samples) counts of A1, NaN where missing."""
    counts = _COPIES_OF_BYTE.take(packed, axis=0).reshape(len(packed), 4 * packed.shape[1])
    return np.ascontiguousarray(counts[:, :n_samples])


def some_calls(packed: NDArray[np.uint8], samples: NDArray) -> NDArray[np.float32]:
    """As `unpack_calls`, for these samples alone."""
    counts = np.empty((len(packed), len(samples)), np.float32)
    _pick(np.ascontiguousarray(packed), samples.astype(np.uint32), _COPIES_OF_BYTE, counts)
    return counts


@kernel
def _pick(packed: NDArray[np.uint8], samples: NDArray, copies: NDArray, counts: NDArray) -> None:
    for snp in range(len(packed)):
        calls, out = packed[snp], counts[snp]
        for i in range(len(samples)):
            out[i] = copies[calls[samples[i] >> np.uint32(2)], samples[i] & np.uint32(3)]


@kernel
def _round(dosages: NDArray[np.float32], calls: NDArray[np.int8]) -> bool:
    for snp in range(len(dosages)):
        fractional = False
        for sample in range(dosages.shape[1]):
            dosage = dosages[snp, sample]
            dosage = dosage if dosage >= -_ROUNDING else np.float32(-1)
            count = np.rint(dosage)
            fractional |= abs(dosage - count) > _ROUNDING
            calls[snp, sample] = np.int32(count)
        if fractional:
            return False
    return True


@kernel
def _pack(calls: NDArray[np.int8], fours: NDArray[np.uint32], packed: NDArray[np.uint8]) -> None:
    codes = fours.view(np.uint8)
    for snp in range(len(calls)):
        for sample in range(calls.shape[1]):
            count = calls[snp, sample]
            codes[sample] = 3 * (count == 0) + 2 * (count == 1) + (count < 0)
        for byte in range(len(fours)):  # the product gathers four bytes' low bits in the top byte
            packed[snp, byte] = np.uint32(fours[byte] * np.uint32(0x01041040)) >> np.uint32(24)
