"""Per-tile work that is done once and shared between threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, Protocol, TypeVar


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


class TileCache(Generic[T]):
    """The first thread to want a tile makes it. The others move on to the next, then wait."""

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
