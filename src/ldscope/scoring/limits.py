"""Sizes of memory: as people write them, and as the machine and the job limit them."""

import os
import re
import resource
from collections.abc import Iterator, Mapping
from pathlib import Path

from ldscope.errors import InputError
from ldscope.quotas import memory_limits, system_text

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *([kmgt])(i?)b?", re.IGNORECASE)
_OF_A_LIMIT, _OF_THE_MACHINE = 0.9, 0.75  # the shares that scoring takes by default


def parse_size(given: int | str) -> int:
    """Bytes. Text needs a unit.

    >>> parse_size("8GB"), parse_size("1.5 g"), parse_size("2MiB")
    (8000000000, 1500000000, 2097152)
    """
    if isinstance(given, int):
        return given
    if not (match := _SIZE.fullmatch(str(given).strip())):
        raise InputError(f"Cannot read --memory {given!r}. Give a size with a unit, such as 8GB.")
    number, prefix, binary = match.groups()
    return round(float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1))


def size_text(n_bytes: float) -> str:
    """Three figures, in a form that `parse_size` reads.

    >>> size_text(4.217e9), size_text(999.9e6)
    ('4.22GB', '1GB')
    """
    rounded = float(f"{n_bytes:.3g}")
    power = sum(rounded >= 1000**p for p in (2, 3, 4))
    return f"{rounded / 1000 ** (power + 1):g}{'kMGT'[power]}B"


def default_budget(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """Most of the tightest limit on this process."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*memory_limits(root, environment), *_address_limits(root)]
    return int(min([_OF_THE_MACHINE * physical, *(_OF_A_LIMIT * limit for limit in limits)]))


def _address_limits(root: Path) -> Iterator[int]:
    """`ulimit -v`, less the addresses that libraries have reserved and do not use."""
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        mapped, resident = map(int, (system_text(root / "proc/self/statm") or "0 0").split()[:2])
        yield limit - (mapped - resident) * os.sysconf("SC_PAGE_SIZE")
