"""Share work between threads: a `map` that keeps its order, and a cache of tiles."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_flight(threads: int) -> int:
    """The most items that `ordered_map` has drawn and not yet finished yielding."""
    return 1 if threads == 1 else threads + 2


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map`, on threads. Calls start in order, so one may wait for an earlier one."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) == in_flight(threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown()


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


class TileCache(Generic[T]):
    """A cache in which the first thread to need a tile makes it, while the others go on."""

    def __init__(self, most_bytes: float) -> None:
        """Once `most_bytes` are held, a tile is made for each caller and not kept."""
        self._most_bytes = most_bytes
        self._claims: dict[int, Future[T]] = {}
        self._made: dict[int, T] = {}
        self._sizes: dict[int, int] = {}

    def get(self, tiles: Sequence[int], make: Callable[[int], T]) -> list[T]:
        with suppress(KeyError):
            return [self._made[tile] for tile in tiles]
        for tile in tiles:
            if tile in self._claims or sum(self._sizes.copy().values()) >= self._most_bytes:
                continue
            mine: Future[T] = Future()
            if self._claims.setdefault(tile, mine) is mine:
                try:
                    self._made[tile] = value = make(tile)
                    self._sizes[tile] = value.nbytes
                    mine.set_result(value)
                except BaseException as error:
                    mine.set_exception(error)
                    raise
        return [claim.result() if (claim := self._claims.get(t)) else make(t) for t in tiles]

    def release(self, tile: int) -> None:
        for held in (self._claims, self._made, self._sizes):
            held.pop(tile, None)
