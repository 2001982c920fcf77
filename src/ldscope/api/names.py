"""The names that may stand for a path, quickly enough for a shell to complete them.

They stand apart from `reference` and `simulate`, whose imports load Polars.
"""

from collections.abc import Collection
from pathlib import Path

from ldscope.store.reference.catalogue import catalogue


def reference_names(kinds: Collection[str] = ()) -> list[str]:
    """Those of these kinds, or all."""
    return [name for name, entry in catalogue().items() if entry.kind in kinds or not kinds]


def design_names() -> list[str]:
    """The names of the designs that come with ldscope."""
    folder = Path(__file__).parents[1] / "simulate" / "designs"
    return sorted(file.stem for file in folder.glob("*.toml"))
