"""What GWAS summary statistics say about a trait's architecture.

Each command is a function of the same name. They load on first use, so importing is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ldscope.errors import InputError

if TYPE_CHECKING:
    from ldscope.api.celltypes import celltypes
    from ldscope.api.demo import demo
    from ldscope.api.evolve import evolve
    from ldscope.api.figures import figures
    from ldscope.api.fit import fit, h2, interactions, pairs
    from ldscope.api.meta import meta
    from ldscope.api.munge import munge
    from ldscope.api.reference import reference_get, reference_list
    from ldscope.api.rg import rg
    from ldscope.api.score import score
    from ldscope.api.simulate import simulate
    from ldscope.api.store import export, import_scores, inspect
    from ldscope.methods.result import load_result

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "celltypes",
    "demo",
    "evolve",
    "export",
    "figures",
    "fit",
    "h2",
    "import_scores",
    "inspect",
    "interactions",
    "load_result",
    "meta",
    "munge",
    "pairs",
    "reference_get",
    "reference_list",
    "rg",
    "score",
    "simulate",
]

_HOMES = {
    "demo": "ldscope.api.demo",
    "score": "ldscope.api.score",
    "simulate": "ldscope.api.simulate",
    "h2": "ldscope.api.fit",
    "pairs": "ldscope.api.fit",
    "fit": "ldscope.api.fit",
    "interactions": "ldscope.api.fit",
    "rg": "ldscope.api.rg",
    "celltypes": "ldscope.api.celltypes",
    "import_scores": "ldscope.api.store",
    "load_result": "ldscope.methods.result",
    "meta": "ldscope.api.meta",
    "figures": "ldscope.api.figures",
    "evolve": "ldscope.api.evolve",
    "munge": "ldscope.api.munge",
    "export": "ldscope.api.store",
    "inspect": "ldscope.api.store",
    "reference_get": "ldscope.api.reference",
    "reference_list": "ldscope.api.reference",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ldscope' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
