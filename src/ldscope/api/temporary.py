"""Places for outputs that the user gave none."""

import atexit
import shutil
from functools import cache
from pathlib import Path
from tempfile import mkdtemp


def temporary_path(name: str) -> Path:
    """A new place, which lasts until Python exits."""
    return Path(mkdtemp(dir=_folder()), name)


@cache
def _folder() -> str:
    folder = mkdtemp(prefix="ldscope-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
