"""Ctrl-C, a scheduler's time limit or a closed terminal: unwind, so that drafts are removed.

One `KeyboardInterrupt` is not enough. Python drops an exception that is raised in a finaliser or
in the compiler's callbacks, an import may turn it into another, and a pool waits for its threads.
So it is raised again on a timer, and other threads stop at their next step of `progress`.
"""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from ldscope import progress

_AGAIN_SECONDS = 0.1
_PATIENCE_SECONDS = 15.0  # longer than a cluster's workers are waited for
_advice = ""


def advise(text: str) -> None:
    """Set what an interrupted command adds to its last line."""
    global _advice
    _advice = f" {text}"


@contextmanager
def handled() -> Iterator[None]:
    """If a signal stops the block, write one line and exit with 128 plus its number."""
    stop = _Stop()
    try:
        signal.signal(signal.SIGINT, stop.begin)
        signal.signal(signal.SIGTERM, stop.begin)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, stop.begin)
        yield
        stop.unwinding = True  # the work is done, and a signal has nothing left to stop
    except BaseException:
        stop.unwinding = True
        if not stop.number:
            raise
    if stop.number:
        stop.exit()


def _in_foreground(descriptor: int) -> bool:
    """Whether this is the terminal whose keys reach this process."""
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:
        return False


def _stop_compiling() -> None:
    """A thread that compiles takes no step of `progress` for seconds, so stop at Numba's own."""
    from numba.core import event

    class CompilerStop(event.Listener):
        def on_start(self, step: event.Event) -> None:
            raise KeyboardInterrupt

        def on_end(self, step: event.Event) -> None:
            pass

    event.register("numba:run_pass", CompilerStop())


class _Stop:
    def __init__(self) -> None:
        self.number, self.unwinding = 0, False

    def begin(self, number: int, frame: object) -> None:
        if self.number or self.unwinding:  # a second Ctrl-C must not cut the cleaning short
            return
        self._deadline, self._stderr = time.monotonic() + _PATIENCE_SECONDS, os.dup(2)
        self.number = number
        progress.stop_requested.set()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # libraries complain as they are cut off
        signal.signal(signal.SIGALRM, self._insist)
        signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS, _AGAIN_SECONDS)
        if "ldscope.jit" in sys.modules:
            _stop_compiling()
        raise KeyboardInterrupt

    def _insist(self, number: int, frame: object) -> None:
        if self.unwinding:
            return
        if time.monotonic() > self._deadline:
            self.exit()
        if sys.exception() is None:  # else a `finally` or an `__exit__` is at work
            raise KeyboardInterrupt

    def exit(self) -> NoReturn:
        signal.setitimer(signal.ITIMER_REAL, 0)
        erase = "\r\x1b[K" if os.isatty(self._stderr) and os.getenv("TERM") != "dumb" else ""
        with suppress(OSError):
            os.write(self._stderr, f"{erase}Interrupted.{_advice}\n".encode())
        if self.number == signal.SIGINT and any(map(_in_foreground, (0, self._stderr))):
            # A shell shows this as 130 too, and leaves a loop only for a death by the signal.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        os._exit(128 + self.number)
