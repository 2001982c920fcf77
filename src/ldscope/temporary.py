"""Temporary places: for caches when the user has no home, and for outputs that were given none."""

import atexit
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import gettempdir, mkdtemp


def temporary_cache() -> Path | None:
    """A lasting temporary folder that only this user can write to, since kernels there are run."""
    with suppress(OSError):
        folder = Path(gettempdir()) / f"ldscope-cache-{os.getuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    return None


def place_matplotlib_cache() -> None:
    """Give Matplotlib a cache if there is no home, or it would list the fonts on every run."""
    home = os.path.expanduser("~")  # noqa: PTH111  (pathlib's raises if there is none)
    if "MPLCONFIGDIR" in os.environ or os.access(home, os.W_OK):
        return
    if folder := temporary_cache():
        os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")


def temporary_path(name: str) -> Path:
    """A new place, which lasts until Python exits."""
    return Path(mkdtemp(dir=_folder(os.getpid())), name)


@cache
def _folder(owner: int) -> str:
    """A forked child inherits this cache and the call at exit, but not the folder."""
    folder = mkdtemp(prefix="ldscope-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return folder
