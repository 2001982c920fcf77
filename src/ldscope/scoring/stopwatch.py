"""Time the steps of a walk over tiles, when a dry run asks for it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import thread_time

Laps = dict[str, list[tuple[float, int]]]  # for each step: CPU seconds, and the units of work
_laps = ContextVar[Laps | None]("laps", default=None)


@contextmanager
def recording() -> Iterator[Laps]:
    """Collect the laps of this thread."""
    laps: Laps = defaultdict(list)
    token = _laps.set(laps)
    try:
        yield laps
    finally:
        _laps.reset(token)


@contextmanager
def lap(step: str, units: int = 1) -> Iterator[None]:
    if (laps := _laps.get()) is None:
        yield
        return
    start = thread_time()
    yield
    laps[step].append((thread_time() - start, units))
