"""How many cores a verb uses."""

from ldscope.errors import InputError
from ldscope.quotas import usable_cores


def thread_count(threads: int | None) -> int:
    """The number asked for, or else the cores that this process may use."""
    if threads is None:
        return usable_cores()
    if threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    return threads
