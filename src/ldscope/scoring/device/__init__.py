"""Scoring on a GPU, through PyTorch. This module alone can be imported without PyTorch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ldscope.errors import InputError

if TYPE_CHECKING:
    from ldscope.scoring.device.tensors import Device

HOST = "cpu"  # the Numba kernels
_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED|can't allocate memory")


def device_named(name: str) -> str:
    """The name in its usual spelling. Whether this machine has the device is not checked."""
    if not re.fullmatch(r"cpu|torch-cpu|cuda(:[0-9]+)?", tidy := name.strip().lower()):
        raise InputError(f"--device is cpu, cuda, cuda:N or torch-cpu, not {name!r}.")
    return tidy


def find_device(name: str) -> "Device | None":
    """The PyTorch device, or None for the Numba kernels."""
    if name == HOST:
        return None
    try:
        from ldscope.scoring.device.tensors import Device
    except (ImportError, OSError) as error:
        raise InputError(
            f"--device {name} needs PyTorch, which could not be loaded ({error}). Install ldscope "
            "with its `gpu` extra (docs/install.md), or use --device cpu."
        ) from error
    return Device.named(name)


@contextmanager
def using(name: str) -> Iterator["Device | None"]:
    """Find the device, and explain if its memory runs out."""
    try:
        yield find_device(name)
    except RuntimeError as error:  # PyTorch, CUDA and cuBLAS each report it in their own way
        if name == HOST or not _NO_MEMORY.search(str(error)):
            raise
        raise InputError(
            f"--device {name} ran out of memory. Finished shards are kept. Run the command again "
            "on a GPU that is free or larger, or with --device cpu."
        ) from error
