"""A study is a module here whose name does not start with `_`. It defines:

    TITLE: str                   its heading on the page
    METHOD: str                  a few sentences of Markdown
    run(tier) -> list[Cell]      see `validation.marks` and `validation.cohorts`; none to be skipped

and, if it likes:

    ORDER: int                   its place on the page (50)
    FINDINGS: str                Markdown for below its table
    figure(cells) -> Figure      a Matplotlib figure, from the full tier's cells alone
"""

import pkgutil
from importlib import import_module
from types import ModuleType


def names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]


def load(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
