"""What GWAS summary statistics say about a trait's architecture.

    store = ldscope.score("cohort.bed", "scores", derived="minor")
    result = ldscope.pairs("height.sumstats.gz", scores=store)
    result.summary

Each command is a function of the same name. `__init__.pyi` lists the public names, which load on
first use, so importing is instant.
"""

import sys
from types import ModuleType

import lazy_loader

from ldscope.polars_runtime import RuntimeChooser, watch_forks

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
watch_forks()


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Keep the import of a folder, such as simulate/, from hiding the verb of that name."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
sys.meta_path.insert(0, RuntimeChooser())
