"""Public reference data by name: from a catalogue entry to local paths."""

import re
from dataclasses import dataclass
from pathlib import Path

from ldscope.errors import InputError
from ldscope.store.reference.catalogue import KINDS, Entry, catalogue

_AFTER_PREFIX = r"\.?(\d+|X)?\.(bed|pgen|frq|l2\.ldscore)(\.\w+)?"


@dataclass(frozen=True)
class Located:
    """Where a score set lies: prefixes in which `@` is the chromosome."""

    scores: str
    weights: str | None = None
    frq: str | None = None


def locate(name: str) -> Located | None:
    """A score set, downloaded on first use; `None` for a local path or any other text."""
    entry = _named(name, "scores")
    if entry is None:
        return None
    weights, frq = (part and _local(catalogue()[part]) for part in (entry.weights, entry.frq))
    return Located(_local(entry), weights, frq)


def resolve(path_or_name: str, kind: str | None = None) -> str:
    """The local path or `@` pattern of a catalogue name; any other text comes back unchanged.

    With `kind`, a key of `KINDS`, a name of another kind is refused before anything is downloaded.
    """
    entry = _named(path_or_name, kind)
    return path_or_name if entry is None else _local(entry)


def _named(name: str, kind: str | None) -> Entry | None:
    entry = catalogue().get(name)
    if entry is None or _is_local(name):
        return None
    if kind not in (None, entry.kind):
        fitting = ", ".join(other.name for other in catalogue().values() if other.kind == kind)
        raise InputError(
            f"{name} is {KINDS[entry.kind].noun}, where {KINDS[kind].noun} is needed. "
            f"Give a path, or one of: {fitting}."
        )
    return entry


def _is_local(name: str) -> bool:
    """Whether the working folder has something of this name, or files with it as their prefix."""
    rests = (path.name.removeprefix(name) for path in Path().glob(f"{name}*"))
    return any(not rest or re.fullmatch(_AFTER_PREFIX, rest) for rest in rests)


def _local(entry: Entry) -> str:
    from ldscope.store.reference.cache import ensure

    return ensure(entry)
