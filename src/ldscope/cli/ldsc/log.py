"""A script's log, which goes to `<out>.log` and to the terminal."""

import logging
import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ldscope import __version__
from ldscope.cli import terminal
from ldscope.errors import InputError
from ldscope.options import flag_of

Log = Callable[[str], None]


@contextmanager
def logged(parser: ArgumentParser, args: Namespace, work: str) -> Iterator[Log]:
    """Yield a function that adds a line. Warnings and the error, if any, are added too.

    A `~` in `args.out` is expanded in place, for the log and every other output.
    """
    args.out = os.path.expanduser(args.out)  # noqa: PTH111 - keeps a closing slash
    path, started = Path(f"{args.out}.log"), time.time()
    if path.exists():
        from ldscope.api.arguments import refuse_inputs

        refuse_inputs(path, vars(args).values())
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", buffering=1, errors="backslashreplace") as file:

        def log(line: str) -> None:
            file.write(line + "\n")
            terminal.show(line)

        def log_end() -> None:
            log(f"{work} finished at {time.ctime()}")
            log(f"Total time elapsed: {time.time() - started:.2f}s")

        handler, library = logging.StreamHandler(file), logging.getLogger("ldscope")
        handler.setFormatter(logging.Formatter("WARNING: %(message)s"))
        handler.setLevel(logging.WARNING)
        library.setLevel(logging.WARNING)
        library.addHandler(handler)
        log(f"{parser.prog}, from ldscope {__version__}\nCall: \n{_call(parser, args)}\n")
        log(f"Beginning analysis at {time.ctime(started)}")
        try:
            yield log
        except (InputError, OSError) as error:
            file.write(f"ERROR: {error}\n")
            log_end()
            raise
        except KeyboardInterrupt:
            file.write("ERROR: Interrupted.\n")
            raise
        finally:
            library.removeHandler(handler)
        log_end()


def _call(parser: ArgumentParser, args: Namespace) -> str:
    flags = [
        f"{flag_of(name)} {'' if value is True else value}"
        for name, value in vars(args).items()
        if value != parser.get_default(name)
    ]
    return " \\\n".join([f"./{parser.prog}", *flags]) + " "


def exclusive(args: Namespace, *names: str) -> list[str]:
    """Those of the flags that were given, which must be one at most."""
    values = {name: getattr(args, name) for name in names}
    given = [name for name, value in values.items() if value is not None and value is not False]
    if len(given) > 1:
        flags = " and ".join(map(flag_of, given))
        raise InputError(f"{flags} exclude one another. Give one.")
    return given


def numbers(text: str, flag: str) -> list[float]:
    """A list with commas, in which a leading N stands for a minus sign.

    >>> numbers("N0.5,1,nan", "--flag")
    [-0.5, 1.0, nan]
    """
    words = ["nan" if word.upper() in ("NA", "NAN") else word for word in text.split(",")]
    try:
        return [float(word.replace("N", "-")) for word in words]
    except ValueError:
        raise InputError(f"{flag} takes numbers with commas between them, not {text!r}.") from None
