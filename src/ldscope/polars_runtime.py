"""Keep Polars usable: give it the runtime that suits the CPU, and refuse it after a fork."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ldscope.errors import InputError

_FAST, _COMPATIBLE = "_polars_runtime_32", "_polars_runtime_compat"
_OVERRIDES = ("POLARS_FORCE_PKG", "POLARS_PREFER_PKG", "POLARS_SKIP_CPU_CHECK")
_POLARS_THREAD = re.compile(rb"polars-\d|async-executor")
_has_pools = _has_dead_pools = False


class RuntimeChooser:
    """An import hook, so that neither Polars nor NumPy is loaded before it is needed.

    Left alone, Polars takes its slower runtime wherever that is installed, and otherwise dies of an
    illegal instruction on a CPU without AVX2.
    """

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


def refuse_if_forked() -> None:
    """Stop if this process cannot use Polars. Otherwise note that it is about to.

    A fork copies Polars' pools but not their threads, so the child's first query would never end.
    """
    global _has_pools
    if _has_dead_pools:
        raise InputError(
            "This process was forked after its parent had used ldscope or Polars, whose threads do "
            'not survive a fork. Start workers with "spawn", as in '
            'multiprocessing.get_context("spawn").Pool(), or use threads.'
        )
    _has_pools = True


def _before_fork() -> None:
    """The program may have used Polars by itself, which Linux shows in the threads' names."""
    global _has_pools
    for name in () if _has_pools else Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # the thread has ended
            _has_pools |= bool(_POLARS_THREAD.match((name / "comm").read_bytes()))


def _in_child() -> None:
    global _has_dead_pools
    _has_dead_pools = _has_pools


def watch_forks() -> None:
    """Follow this process's forks from now on."""
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
