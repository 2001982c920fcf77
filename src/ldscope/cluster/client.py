"""Reach a scheduler and its workers. A client only dials out: nothing here listens."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from ldscope.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

Scheduler: TypeAlias = "str | Client"
POLL_SECONDS = 0.25
_EXAMPLE = "such as tcp://10.0.0.5:8786"


@contextmanager
def connect(scheduler: Scheduler) -> Iterator["Client"]:
    """A client for an address. One that the caller made is used as it is, and left open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install ldscope with its `dask` extra (docs/install.md), "
            "here and on the workers."
        ) from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():  # Dask might start a cluster
        raise InputError(f"--scheduler needs an address, {_EXAMPLE}, or a distributed.Client.")
    try:
        client = Client(scheduler.strip(), timeout=patience(), set_as_default=False)
    except OSError as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address and that the scheduler "
            "runs, or leave --scheduler out to work on this machine."
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot use --scheduler {scheduler} ({error}). Give an address, {_EXAMPLE}."
        ) from error
    try:
        yield client
    finally:
        chatter = logging.getLogger("distributed.client")  # a traceback, if the scheduler is gone
        was_disabled, chatter.disabled = chatter.disabled, True
        try:
            client.close()
        finally:
            chatter.disabled = was_disabled


def patience() -> float:
    """The seconds to wait for a scheduler or a first worker: Dask's setting `ldscope.wait`."""
    import dask.config
    from dask.utils import parse_timedelta

    given = dask.config.get("ldscope.wait", "20s")
    try:
        return parse_timedelta(given)
    except (ValueError, KeyError, IndexError):
        raise InputError(f"DASK_LDSCOPE__WAIT is a time such as 30s or 2h, not {given}.") from None


def workers_of(client: "Client") -> list[str]:
    """The workers' addresses. If there are none, wait for one."""
    wait = patience()
    deadline = time.monotonic() + wait
    if not (workers := _listed(client)):
        log.info("Waiting up to %g s for a Dask worker.", wait)
    while not workers:
        if time.monotonic() > deadline:
            raise InputError(
                f"The Dask cluster has had no workers for {wait:g} s. Start some and run the "
                "command again. To wait longer, as for a queue, set DASK_LDSCOPE__WAIT=2h."
            )
        time.sleep(POLL_SECONDS)
        workers = _listed(client)
    return workers


def _listed(client: "Client") -> list[str]:
    if client.status != "running":
        raise disconnected()
    try:
        return list(client.nthreads())
    except (OSError, RuntimeError, AttributeError) as error:  # a client that closes drops its parts
        raise disconnected() from error


def disconnected() -> InputError:
    return InputError(
        "The Dask scheduler no longer answers. Start the cluster, and run the command again."
    )
