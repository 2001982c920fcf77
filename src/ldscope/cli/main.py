"""A program from start to exit status. It imports little, so that Ctrl-C is caught at once."""

import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from ldscope.cli import interrupts
from ldscope.errors import InputError, explaining_names, in_ldsc_script, remedy


def main() -> None:
    """The entry point of the `ldscope` command. commands.py lists its commands."""
    run_program(_run)


def _run() -> None:
    import io

    import click

    from ldscope.cli import terminal
    from ldscope.cli.commands import app

    try:
        raise SystemExit(app(prog_name="ldscope", standalone_mode=False))
    except click.ClickException as error:
        error.show(message := io.StringIO())  # it may quote the user's text
        terminal.tell(message.getvalue().rstrip())
        raise SystemExit(error.exit_code) from None


def run_program(program: Callable[[], object]) -> NoReturn:
    """Run a whole command, turning bad input into a message and exit status 1."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    with interrupts.handled():
        status = _status_of(program)
    os._exit(status)  # all outputs are closed, and tearing the libraries down takes 0.2 s


def run_ldsc_script(program: Callable[[], object]) -> NoReturn:
    """Run one of ldsc's scripts, whose messages must not name the native commands' options."""

    def script() -> None:
        from ldscope.api.verb import command_line

        with command_line(" ".join(sys.argv)):
            program()

    in_ldsc_script.set()
    run_program(script)


def _status_of(program: Callable[[], object]) -> int:
    from ldscope import progress, quotas, temporary
    from ldscope.cli import terminal

    terminal.set_up()
    temporary.place_matplotlib_cache()
    for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS"):  # BLAS falls back on the second
        os.environ.setdefault(variable, str(quotas.usable_cores()))
    try:
        with explaining_names(sys.argv[1:]), progress.task("Working"):
            program()
    except SystemExit as stop:
        return int(stop.code or 0)
    except (InputError, OSError) as error:
        terminal.tell(f"Error: {error}")
        return 1
    except MemoryError:
        advice = remedy("Use fewer --threads, or a larger machine.", "Use a larger machine.")
        terminal.tell(f"Error: out of memory. {advice}")
        return 1
    finally:
        terminal.write(sys.stdout, "")  # flushes what argparse printed
    return 0
