"""Outputs that appear whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ldscope.errors import InputError, remedy, some
from ldscope.formats.files import PathLike, user_path

DRAFT_PREFIX = ".draft-"


@contextmanager
def whole(final: PathLike) -> Iterator[Path]:
    """Yield a working name for a file or folder, and rename it to `final` if all goes well."""
    final = user_path(final).absolute()
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise InputError(f"{final} is a pipe or a device. Give the output the name of a file.")
    name, final = final.name, Path(os.path.realpath(final))  # a link is followed, not replaced
    draft = final.parent / f"{DRAFT_PREFIX}{os.urandom(6).hex()}-{name}"
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(final)
    except OSError as error:
        raise InputError(
            f"Cannot write {final}: {error.strerror or error}. "
            "Make room, or choose another place" + remedy(" with --out.", ".")
        ) from error
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        elif draft.exists():
            draft.unlink()


@dataclass(frozen=True)
class OutputFolder:
    """A kind of folder whose JSON record has this `format`, and lists our `files` in it."""

    record: str
    format: str

    def earlier_files(self, out: Path, names: Iterable[str]) -> set[str]:
        """The files of an earlier run in `out`. Refuses if a user's file has one of `names`."""
        if not out.exists():
            return set()
        if not out.is_dir():
            raise InputError(f"{out} is a file. Give --out a folder.")
        present = {path.name for path in out.iterdir()}
        try:
            record = json.loads((out / self.record).read_bytes())
            ours = present.intersection(record["files"] if record["format"] == self.format else ())
        except (OSError, ValueError, KeyError, TypeError):
            ours = set()
        if in_the_way := (present & {self.record, *names}) - ours:
            raise InputError(
                f"{out} holds {some(sorted(in_the_way))}, which no {self.record} from ldscope "
                "lists as its own. Give --out another folder, or move what is in the way."
            )
        return ours

    @contextmanager
    def replacing(self, out: Path) -> Iterator[Path]:
        """Yield a working folder, whose files then replace an earlier run's. All others stay."""
        if not out.exists():
            with whole(out) as draft:
                draft.mkdir()
                yield draft
            return
        self.earlier_files(out, ())
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=out) as folder:
            yield Path(folder)
            names = {path.name for path in Path(folder).iterdir()}
            stale = self.earlier_files(out, names) - names
            try:
                self._move_in(Path(folder), out, stale)
            except KeyboardInterrupt:  # to stop here would leave a mix of two runs
                self._move_in(Path(folder), out, stale)
                raise

    def _move_in(self, folder: Path, out: Path, stale: Iterable[str]) -> None:
        for name in stale:
            (out / name).unlink(missing_ok=True)
        for path in sorted(folder.iterdir(), key=lambda path: path.name == self.record):  # it last
            path.replace(out / path.name)
