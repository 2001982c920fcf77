"""What runs on a Dask worker: one task at a time, with all of the worker's threads and memory."""

import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ldscope.errors import InputError

_TURN = threading.Lock()  # commands that share a cluster take turns on each worker
_REPORT_SECONDS = 1.0


@dataclass(frozen=True)
class Worker:
    """What a task may use."""

    threads: int
    memory: int | None  # bytes; None if the worker has no limit
    report: Callable[[int], None]  # takes the units of work that the task has done so far


@dataclass
class Outcome:
    """A task's value or its expected error, and the (level, message) of all that it logged."""

    value: Any = None
    error: str | None = None
    messages: list[tuple[int, str]] = field(default_factory=list)


def perform(pickled: bytes, files: Mapping[Path, int | None], topic: str, key: str) -> Outcome:
    """Run a pickled task, once this worker is known to see `files`, which maps paths to sizes."""
    from distributed import get_worker

    worker, outcome, reported = get_worker(), Outcome(), 0.0

    def report(done: int) -> None:
        nonlocal reported
        if time.monotonic() - reported >= _REPORT_SECONDS:
            reported = time.monotonic()
            worker.log_event(topic, [key, done])

    threads = worker.state.nthreads
    if "polars" not in sys.modules:  # else it is too late, and the process may be the user's own
        os.environ.setdefault("POLARS_MAX_THREADS", str(threads))
    with _TURN, _recording(outcome.messages):
        try:
            _require_visible(files)
            task = pickle.loads(pickled)
            outcome.value = task(
                Worker(threads, worker.memory_manager.memory_limit or None, report)
            )
        except (InputError, OSError) as error:
            outcome.error = str(error)
        except MemoryError:
            outcome.error = "Out of memory. Give the workers more memory, or fewer threads."
    return outcome


def size_of(path: Path) -> int | None:
    """A file's bytes, or None for a folder."""
    return path.stat().st_size if path.is_file() else None


def _require_visible(files: Mapping[Path, int | None]) -> None:
    for path, size in files.items():
        if not os.access(path, os.R_OK) or size_of(path) != size:
            raise InputError(
                f"It cannot see {path}, or has another file there. Keep the inputs and the store "
                "on a file system that every worker mounts at the same path."
            )


@contextmanager
def _recording(messages: list[tuple[int, str]]) -> Iterator[None]:
    """Send the library's log to `messages` alone."""

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append((record.levelno, record.getMessage()))

    logger = logging.getLogger("ldscope")
    handlers, propagate, level = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [Recorder()], False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)
