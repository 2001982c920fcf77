"""Notice an input that changes while it is in use, without reading it again."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ldscope.errors import InputError, some
from ldscope.formats.files import user_path


class Stamps:
    """The sizes and modification times that some files have now."""

    def __init__(self, paths: Iterable[Path]) -> None:
        files = (path for path in paths if not user_path(path).is_fifo())  # a pipe is read once
        self._stamps = {path.absolute(): _stamp(path) for path in files}  # for workers elsewhere

    def check(self) -> None:
        if changed := [str(path) for path, was in self._stamps.items() if _stamp(path) != was]:
            raise InputError(
                f"{some(changed)} changed or went missing while in use. Shards finished before "
                "that are kept. Run the same command again, which compares the contents."
            )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check before and after some work. A change also explains any error in it."""
        self.check()
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
