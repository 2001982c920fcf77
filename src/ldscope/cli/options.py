"""Options that several commands share."""

import os

import click


def _size_thread_pools(
    context: click.Context, option: click.Parameter, threads: int | None
) -> int | None:
    """Libraries size their pools when imported, which is after the options are parsed."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")  # idle threads sleep rather than spin
    if threads is not None:
        for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ[variable] = str(threads)
    return threads


threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    callback=_size_thread_pools,
    help="Cores to use. Default: all that this process may use.",
)

scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Spread the work over the workers of this Dask scheduler. Default: work in this process.",
)
