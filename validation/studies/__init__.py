"""A study is a module here whose name does not start with `_`. It defines:

    TITLE: str                   the heading of its page, docs/validation/<name>.md
    VERDICT: str                 its conclusion, in a sentence or two without measured figures
    METHOD: str                  a few sentences of Markdown; links start from its page
    run(tier) -> list[Cell]      see `validation.marks` and `validation.cohorts`; none to be skipped

and, if it likes:

    ORDER: int                   its place in the overview (50)
    FINDINGS: str                Markdown for above its table
    figure(cells) -> Figure      a Matplotlib figure, from the full tier's cells alone

Cells that the method itself cannot pass are listed, with their bounds, in known_limits.toml.
"""

import pkgutil
from importlib import import_module
from types import ModuleType


def names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]


def load(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
