"""A place for caches when the user has no home to write to, as in a container on a cluster."""

import os
from contextlib import suppress
from pathlib import Path


def temporary_cache() -> Path | None:
    """A lasting temporary folder that only this user can write to, since kernels there are run."""
    import tempfile

    with suppress(OSError):
        folder = Path(tempfile.gettempdir()) / f"ldscope-cache-{os.getuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    return None


def place_matplotlib_cache() -> None:
    """Otherwise it would warn, list the fonts afresh and leave a new folder behind on every run."""
    home = os.path.expanduser("~")  # noqa: PTH111  (pathlib's raises if there is none)
    if "MPLCONFIGDIR" in os.environ or os.access(home, os.W_OK):
        return
    if folder := temporary_cache():
        os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")
