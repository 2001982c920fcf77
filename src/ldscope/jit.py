"""How every Numba kernel is compiled and cached.

Numba's own cache notices changes to a kernel's file alone, numbers its files through an index that
two processes can race for, trusts what it reads, and fails where no folder is writable. Here a
compiled kernel is one checksummed file, named after all that went into it.

With Numba's cache, `score` of one chromosome of 1000 Genomes takes 1.36 times as long.
"""

import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from xxhash import xxh3_128_digest

from ldscope import drafts
from ldscope.errors import InputError
from ldscope.temporary import temporary_cache

logger = logging.getLogger(__name__)

COMPILING = "Compiling kernels for this machine. That takes some seconds, on first use only."
_PACKAGE = Path(__file__).parent
# These two files shape kernels that name nothing in them, through options and operators.
_TOOLS = [xxh3_128_digest((_PACKAGE / name).read_bytes()) for name in ("jit.py", "simd.py")]
_CHECKSUM_SIZE = 16

_jit: Any = numba.njit
_config: Any = numba.config
inline: Any = _jit(inline="always", error_model="numpy")


def kernel(function: Callable) -> Any:
    """Compile a function that allocates nothing, and so needs no GIL and counts no references."""
    compiled = _jit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
    compiled._cache = _Cache(function)
    return compiled


class _Cache(NullCache):
    """Loading leaves Numba's compiler unstarted, as kernels run without Numba's runtime."""

    def __init__(self, function: Callable) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context)
        for folder in _folders():
            with suppress(OSError):
                data = (folder / name).read_bytes()
                if data == _sealed(name, payload := data[_CHECKSUM_SIZE:]):
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        name = self._file_name(sig, cres.target_context)
        with suppress(OSError, InputError):  # a full disk costs only the next run's compilation
            drafts.write_file(_folders()[-1] / name, _sealed(name, dumps(cres._reduce())))

    def _file_name(self, sig: Any, target_context: Any) -> str:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        machine = target_context.codegen().magic_tuple(), int(_config.OPT), _config.BOUNDSCHECK
        arguments = [(str(kind), getattr(kind, "fields", None)) for kind in sig]
        facts = _TOOLS, versions, machine, arguments, list(_ingredients(self._function, set()))
        digest = xxh3_128_digest(repr(facts).encode()).hex()
        return f"{self._function.__module__}.{self._function.__name__}-{digest}.nbc"


def _sealed(name: str, payload: bytes) -> bytes:
    return xxh3_128_digest(name.encode() + payload) + payload


def _ingredients(function: Any, seen: set[Callable]) -> Iterator[object]:
    """A function's code, and the constants and helpers that it names, in whatever file."""
    seen.add(function)
    codes = list(_with_nested(function.__code__))
    for code in codes:
        constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
        yield code.co_code, code.co_names, code.co_varnames, constants
    package = function.__module__.partition(".")[0]
    for value in _named(function, [name for code in codes for name in code.co_names], package):
        if isinstance(value, FunctionType):
            yield value.__module__, value.__qualname__
            if value not in seen and value.__module__.startswith(package):
                yield from _ingredients(value, seen)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, value.tobytes()
        elif isinstance(value, Number | str | bytes | tuple | type | np.generic | np.dtype):
            yield value


def _named(function: Any, names: list[str], package: str) -> list[object]:
    """What a function takes from outside, with kernels and intrinsics as Python functions."""
    values = [function.__globals__.get(name) for name in names]
    modules = [v for v in values if isinstance(v, ModuleType) and v.__name__.startswith(package)]
    values += [vars(module).get(name) for module in modules for name in names]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += function.__defaults__ or ()
    return [getattr(value, "__wrapped__", value) for value in values]


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


@cache
def _announce() -> None:
    logger.info(COMPILING)


@cache
def _folders() -> list[Path]:
    """Where compiled kernels are looked for. The last is the first that can be written to."""
    folders = []
    for folder in _places():
        folders.append(folder)
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK | os.X_OK):
                break
    return folders


def _places() -> Iterator[Path]:
    if _config.CACHE_DIR:
        yield Path(_config.CACHE_DIR).absolute() / "ldscope"
    yield _PACKAGE / "__pycache__" / "kernels"

    import platformdirs

    with suppress(RuntimeError):  # there may be no home
        if (home := platformdirs.user_cache_path("ldscope")).is_absolute():
            yield home / "kernels"
    if temporary := temporary_cache():
        yield temporary / "kernels"
