"""A PyTorch device: its memory, and copies to and from it."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ldscope.errors import InputError
from ldscope.model.pairset import WORD

CPU_BYTES = 2 << 30  # the memory that PyTorch's CPU device is taken to have
_LEAST_CAPABILITY = (7, 5)  # for int8 tensor cores


@dataclass(frozen=True)
class Device:
    """A GPU, or PyTorch's CPU device, with the memory that is free on it."""

    place: torch.device
    memory: int  # bytes

    @classmethod
    def named(cls, name: str) -> "Device":
        if name == "torch-cpu":
            return cls(torch.device("cpu"), CPU_BYTES)
        index = int(name.partition(":")[2] or 0)
        if not torch.backends.cuda.is_built():
            raise InputError(
                f"--device {name} needs a CUDA build of PyTorch, and {torch.__version__} is not "
                "one. Install one from pytorch.org, or use --device cpu."
            )
        if index >= (count := torch.cuda.device_count() if torch.cuda.is_available() else 0):
            found = f"only {count}, numbered from cuda:0" if count else "none"
            raise InputError(
                f"--device {name} needs that GPU, and PyTorch finds {found}. Check `nvidia-smi` "
                "and CUDA_VISIBLE_DEVICES, or use --device cpu."
            )
        if torch.cuda.get_device_capability(index) < _LEAST_CAPABILITY:
            raise InputError(
                f"{torch.cuda.get_device_name(index)} is too old for int8 matrix products, which "
                "need compute capability 7.5. Use a newer GPU, or --device cpu."
            )
        free = torch.cuda.mem_get_info(index)[0] + torch.cuda.memory_reserved(index)
        return cls(torch.device("cuda", index), free)

    @property
    def work_bytes(self) -> int:
        """The most bytes for one temporary array, which thus has fewer than 2^31 elements."""
        return min(self.memory // 48, 2**31 - 1)

    @property
    def cache_bytes(self) -> int:
        """The bytes for cached genotypes. LD that waits to be transposed may take as many."""
        return self.memory // 4

    def up(self, array: NDArray) -> Tensor:
        """Copy to the device. Page-locked memory lets the host go on without waiting for it."""
        staged = self._staging(array.shape, torch.from_numpy(np.empty(0, array.dtype)).dtype)
        staged.numpy()[...] = array
        return staged.to(self.place, non_blocking=True)

    def down(self, tensor: Tensor) -> NDArray:
        """Copy to the host, which waits for all the work that it has queued."""
        return self._staging(tuple(tensor.shape), tensor.dtype).copy_(tensor).numpy()

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.place)

    def numbers(self, snps: slice) -> Tensor:
        return torch.arange(snps.start, snps.stop, device=self.place)

    def flags(self, words: Tensor) -> Tensor:
        """The bits of int64 words, along a new last axis."""
        return words[..., None] >> self.numbers(slice(0, WORD)) & 1

    def _staging(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, pin_memory=self.place.type == "cuda")


def pieces(snps: slice, size: int) -> list[slice]:
    return [slice(at, min(at + size, snps.stop)) for at in range(snps.start, snps.stop, size)]


def within(part: slice, origin: int) -> slice:
    return slice(part.start - origin, part.stop - origin)


def length(snps: slice) -> int:
    return snps.stop - snps.start


def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit
