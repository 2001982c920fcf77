"""Hand tasks to a cluster's workers in order, one to a worker.

Dask would run a task on each of a worker's threads. Ours are threaded themselves and sized for all
of a worker's memory, so each is pinned to an idle worker, and queued again if that worker is lost.
"""

import logging
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any, Generic, TypeVar
from uuid import uuid4

from ldscope import __version__
from ldscope.cluster.client import POLL_SECONDS, disconnected, workers_of
from ldscope.cluster.worker import Outcome, Worker, size_of
from ldscope.errors import InputError
from ldscope.shared_settings import settings_lock

log = logging.getLogger(__name__)

Value = TypeVar("Value")
_MOST_LOSSES = 3  # by then, the task is probably what ends its workers
_STOP_SECONDS = 10.0


@dataclass(frozen=True, eq=False)
class WorkerTask(Generic[Value]):
    """A call to make on a worker, and the files that it reads."""

    name: str  # for messages
    call: Callable[[Worker], Value]
    paths: Iterable[Path] = ()  # absolute; the worker must see them as this process does


class Dispatcher(Generic[Value]):
    """A queue of tasks for a cluster. Leaving its `with` block withdraws those that are left.

    Dask cannot interrupt a task. If `stop` is given, it must make running tasks end soon, and they
    are waited for. `on_progress` hears, from this thread, what the running tasks have reported.
    """

    def __init__(
        self,
        client: Any,
        tasks: Sequence[WorkerTask[Value]],
        stop: Callable[[], None] | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> None:
        self._client, self._waiting = client, deque(tasks)
        self._stop, self._on_progress = stop, on_progress
        self._running: dict[str, tuple[WorkerTask[Value], Any]] = {}  # by worker, with its future
        self._losses: Counter[WorkerTask[Value]] = Counter()
        self._reported: dict[str, int] = {}  # by future's key
        self._said: set[str] = set()
        self._topic = f"ldscope-{uuid4().hex}"

    def __enter__(self) -> "Dispatcher[Value]":
        workers_of(self._client)
        self._client.subscribe_topic(self._topic, lambda event: self._reported.update([event[1]]))
        return self

    def __exit__(self, *_: object) -> None:
        futures = [future for _, future in self._running.values()]
        if self._stop is not None:
            self._stop()
            deadline = time.monotonic() + _STOP_SECONDS
            while not all(future.done() for future in futures) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS / 5)
        if self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(futures)
                self._client.unsubscribe_topic(self._topic)

    def __iter__(self) -> Iterator[tuple[WorkerTask[Value], Value]]:
        """Each task with its value, as they finish."""
        while self._waiting or self._running:
            workers = workers_of(self._client)
            for worker, (task, future) in list(self._running.items()):
                if future.done() or worker not in workers:
                    del self._running[worker]
                    if (outcome := self._outcome(future)) is None:
                        self._queue_again(task, worker)
                    else:
                        yield task, self._value(outcome, task, worker)
            for worker in workers:
                if self._waiting and worker not in self._running:
                    self._start(self._waiting.popleft(), worker)
            self._pause()

    def _start(self, task: WorkerTask[Value], worker: str) -> None:
        import cloudpickle

        key, files = f"ldscope-{uuid4().hex}", {path: size_of(path) for path in task.paths}
        arguments = cloudpickle.dumps((cloudpickle.dumps(task.call), files, self._topic, key))
        with settings_lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # each part is sent only once
            future = self._client.submit(
                _entry(), __version__, arguments, key=key, workers=[worker]
            )
        self._running[worker] = task, future

    def _pause(self) -> None:
        """Wait for a task to end, but not so long that workers come and go unseen."""
        futures = [future for _, future in self._running.values()]
        if self._on_progress is not None:
            self._on_progress(sum(self._reported.get(future.key, 0) for future in futures))
        deadline = time.monotonic() + POLL_SECONDS
        while futures and not any(f.done() for f in futures) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 25)

    def _outcome(self, future: Any) -> Outcome | str | None:
        """None if the worker was lost."""
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            while future.done():  # a result that is lost with its worker is pending again
                with suppress(TimeoutError):
                    return future.result(timeout=1)
        except KilledWorker:
            pass
        except CancelledError as error:
            raise disconnected() from error
        future.cancel()
        return None

    def _queue_again(self, task: WorkerTask[Value], worker: str) -> None:
        self._losses[task] += 1
        if self._losses[task] == _MOST_LOSSES:
            raise InputError(
                f"{_MOST_LOSSES} workers were lost while they worked on {task.name}. They may have "
                "run out of memory or time: see their logs, give them more, and run the command "
                "again."
            )
        log.warning("The worker %s was lost. Starting %s again.", worker, task.name)
        self._waiting.appendleft(task)

    def _value(self, outcome: Outcome | str, task: WorkerTask[Value], worker: str) -> Value:
        if isinstance(outcome, str):
            raise InputError(
                f"The worker {worker} has {outcome}, and this is ldscope {__version__}. Start the "
                "workers from the same installation."
            )
        # Every task opens with the same messages about their shared inputs. Later ones are its own.
        for level, message in dropwhile(lambda entry: entry[1] in self._said, outcome.messages):
            if level < logging.WARNING or message not in self._said:
                log.log(level, "%s", message)
        self._said.update(message for _, message in outcome.messages)
        if outcome.error is not None:
            raise InputError(f"The worker {worker} failed on {task.name}. {outcome.error}")
        return outcome.value


def _entry() -> Callable[[str, bytes], Outcome | str]:
    """A local function is sent as code, so it runs whatever ldscope a worker has, or lacks."""

    def enter(version: str, arguments: bytes) -> Any:
        import pickle

        try:
            import ldscope
        except ImportError:
            return "no ldscope"
        if ldscope.__version__ != version:
            return f"ldscope {ldscope.__version__}"
        from ldscope.cluster.worker import perform

        return perform(*pickle.loads(arguments))

    return enter
