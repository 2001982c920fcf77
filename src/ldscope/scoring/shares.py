"""Share a store's shards among the jobs of an array."""

import heapq
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ldscope.errors import InputError


@dataclass(frozen=True)
class Share:
    """Job `number`, from 1, of `count`."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Share":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(
                f"Cannot read --shard {text!r}. Give I/N for job I of N, such as 3/100. "
                "Jobs count from 1 to N."
            )
        return cls(int(match[1]), int(match[2]))

    def of(self, costs: Sequence[float]) -> list[int]:
        """This job's items. The dearest go first, each to the job that has least so far.

        >>> [Share(number, 2).of([3, 9, 4, 2]) for number in (1, 2)]
        [[1], [0, 2, 3]]
        """
        loads = [(0.0, 0, job) for job in range(1, min(self.count, len(costs)) + 1)]
        own = []
        for item in sorted(range(len(costs)), key=lambda item: -costs[item]):
            load, n_items, job = loads[0]
            heapq.heapreplace(loads, (load + costs[item], n_items + 1, job))
            if job == self.number:
                own.append(item)
        return sorted(own)
