"""Settings that belong to the whole process, changed so that calls from many threads undo them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import LibController, ThreadpoolController

# Held by whoever changes Matplotlib's settings or the filters of `warnings`, until they are back.
settings_lock = threading.RLock()

_blas_lock = threading.Lock()
_limits: list[int] = []  # of the blocks that are running, in any thread
_before: dict[str, tuple[LibController, int]] = {}  # by each library's path


@contextmanager
def blas_threads(limit: int) -> Iterator[None]:
    """Limit BLAS to so many threads. While blocks overlap, the lowest of their limits holds."""
    pools = ThreadpoolController()
    with pools.select(user_api="openmp").limit(limits=limit):  # OpenMP's limit is each thread's own
        with _blas_lock:
            _limits.append(limit)
        try:
            with _blas_lock:
                for library in pools.select(user_api="blas").lib_controllers:
                    _before.setdefault(library.filepath, (library, library.num_threads))
                _apply_limits()
            yield
        finally:
            with _blas_lock:
                _limits.remove(limit)
                _apply_limits()


def _apply_limits() -> None:
    for library, threads in _before.values():
        library.set_num_threads(min(_limits, default=threads))
    if not _limits:
        _before.clear()
