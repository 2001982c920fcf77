"""`reference list` and `reference get`: public reference data by name."""

from dataclasses import dataclass
from difflib import get_close_matches

from ldscope.errors import InputError
from ldscope.store.reference import cache_folder, ensure, is_cached
from ldscope.store.reference.catalogue import KINDS, Entry, catalogue

__all__ = ["Listed", "Reference", "cache_folder", "catalogue", "reference_get", "reference_list"]


@dataclass(frozen=True)
class Listed:
    """A catalogue entry. Its size, if known, and `cached` count its weights and frequencies."""

    entry: Entry
    megabytes: int | None
    cached: bool

    def __repr__(self) -> str:
        return f"<{self.entry.name}: {self.entry.title}{' (cached)' if self.cached else ''}>"


@dataclass(frozen=True)
class Reference:
    """A data set on this machine. In each path, `@` stands for the chromosome."""

    entry: Entry
    path: str
    weights: str | None
    frq: str | None

    def __repr__(self) -> str:
        return f"<ldscope.Reference: {self.entry.name} in {self.path}>"

    @property
    def usage(self) -> str:
        """A command or line that uses the data set."""
        by_name = self.entry.kind not in ("weights", "frq", "genes")
        return KINDS[self.entry.kind].usage.format(self.entry.name if by_name else self.path)


def reference_list() -> tuple[Listed, ...]:
    """The catalogue, and which of its entries are in the cache. Nothing is downloaded."""
    return tuple(_listed(entry) for entry in catalogue().values())


def reference_get(name: str) -> Reference:
    """Download, verify and cache a data set; if it is cached, check each file's SHA-256."""
    if name not in catalogue():
        close = get_close_matches(name.lower(), catalogue(), n=1)
        guess = f"Did you mean {close[0]}? " if close else ""
        raise InputError(f"No reference data is named {name}. {guess}See `ldscope reference list`.")
    entry = catalogue()[name]
    paths = {part.name: ensure(part, rehash=True) for part in _parts(entry)}
    return Reference(entry, paths[name], paths.get(entry.weights or ""), paths.get(entry.frq or ""))


def _parts(entry: Entry) -> list[Entry]:
    return [catalogue()[name] for name in (entry.name, entry.weights, entry.frq) if name]


def _listed(entry: Entry) -> Listed:
    parts = _parts(entry)
    sizes = [download.megabytes for download in {part.download for part in parts}]
    megabytes = None if None in sizes else sum(filter(None, sizes))
    return Listed(entry, megabytes, all(map(is_cached, parts)))
