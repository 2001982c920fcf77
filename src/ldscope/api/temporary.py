"""Places for outputs that the user gave none."""

import atexit
import os
import shutil
from functools import cache
from pathlib import Path
from tempfile import mkdtemp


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
