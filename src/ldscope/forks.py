"""Refuse work in a process that was forked from one whose threads had started.

A fork copies Polars' pools but not their threads, so the child's first query would wait for ever.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from ldscope.errors import InputError

_POLARS_THREAD = re.compile(rb"polars-\d|async-executor")
_has_pools = _has_dead_pools = False


def refuse_if_forked() -> None:
    """Stop if this process cannot use Polars. Otherwise note that it is about to."""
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


def watch() -> None:
    """Follow this process's forks from now on."""
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
