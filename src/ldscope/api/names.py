"""The names of reference data, quickly enough for a shell to complete them.

They stand apart from `reference`, whose imports load Polars.
"""

from collections.abc import Collection

from ldscope.store.reference.catalogue import catalogue


def reference_names(kinds: Collection[str] = ()) -> list[str]:
    """Those of these kinds, or all."""
    return [name for name, entry in catalogue().items() if entry.kind in kinds or not kinds]
