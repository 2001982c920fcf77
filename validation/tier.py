"""How much of a study to run, and its seeds."""

import zlib
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


def seed_of(*labels: object) -> int:
    return zlib.crc32("/".join(map(str, labels)).encode())


@dataclass(frozen=True)
class Tier:
    """What a study's `run` is given. Above 0, `explore` gives seeds that are never reported."""

    study: str
    quick: bool = False
    explore: int = 0

    def pick(self, *, quick: T, full: T) -> T:
        return quick if self.quick else full

    def seed(self, scenario: str = "") -> int:
        """Fixed by names, so that nobody chooses it."""
        return seed_of(self.study, scenario, self.explore)
