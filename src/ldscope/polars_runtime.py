"""Polars gets the runtime that suits the CPU.

Left alone, it takes its slower runtime wherever that is installed, and otherwise dies of an illegal
instruction on a CPU without AVX2.
"""

import os

from ldscope.errors import InputError

_FAST, _COMPATIBLE = "_polars_runtime_32", "_polars_runtime_compat"
_OVERRIDES = ("POLARS_FORCE_PKG", "POLARS_PREFER_PKG", "POLARS_SKIP_CPU_CHECK")


class RuntimeChooser:
    """An import hook, so that neither Polars nor NumPy is loaded before it is needed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Polars tries the compatible runtime first, and passes on if that is not found."""
        if name not in (_FAST, _COMPATIBLE) or any(map(os.environ.get, _OVERRIDES)):
            return
        from numpy._core._multiarray_umath import __cpu_features__ as features

        if name == _COMPATIBLE and features["AVX2"]:
            raise ModuleNotFoundError(f"{name} is not needed on this CPU.", name=name)
        if name == _FAST and features["SSE2"] and not features["AVX2"]:
            raise InputError(
                "This CPU has no AVX2, which the usual build of Polars needs. Install ldscope "
                'with its extra for such CPUs, as in `pip install ".[no-avx2]"`, or add '
                '`pip install "polars[rtcompat]"` to its environment.'
            )
