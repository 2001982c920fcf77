"""Outputs that appear whole or not at all."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from polars.exceptions import PolarsError

from ldscope import drafts
from ldscope.errors import InputError, remedy, some
from ldscope.formats.files import PathLike, user_path

UNFINISHED = "unfinished"  # a key of the record that stands in a folder while its files change


@contextmanager
def whole(final: PathLike) -> Iterator[Path]:
    """Yield a working name for a file or folder, and rename it to `final` if all goes well."""
    final = user_path(final).absolute()
    if final.exists() and not (final.is_file() or final.is_dir()):
        raise InputError(f"{final} is a pipe or a device. Give --out the name of a file.")
    name, final = final.name, Path(os.path.realpath(final))  # a link is followed, not replaced
    with working_folder(final.parent, final) as folder:
        yield folder / name
        (folder / name).replace(final)


@contextmanager
def working_folder(place: Path, output: PathLike) -> Iterator[Path]:
    """Yield an empty folder in `place` for making `output`, which any failure to write names."""
    drafts.sweep(place)
    with drafts.draft(place) as draft:
        try:
            (folder := draft / "output").mkdir()
            yield folder
        except (OSError, PolarsError, drafts.NoRoom) as error:
            cause = drafts.lack_of_room(error)
            if isinstance(error, OSError):
                cause = cause or error.strerror or str(error)
            if not cause or (isinstance(error, drafts.NoRoom) and str(draft) not in str(error)):
                raise  # it is no failure to write, or not to write here
            raise drafts.NoRoom(
                f"Cannot write {output}: {cause}. Make room, or choose another place"
                + remedy(" with --out.", ".")
            ) from error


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
    def replacing(self, out: Path, check: Callable[[], None] = lambda: None) -> Iterator[Path]:
        """Yield a working folder, whose files then replace an earlier run's. All others stay.

        Writers take turns, and in its turn each may still refuse what it finds, with `check`.
        """
        self.earlier_files(out, ())
        real = Path(os.path.realpath(out))
        is_new = not real.exists()
        if not is_new:
            drafts.sweep(real.parent)  # where a run worked that found no folder
        with working_folder(real.parent if is_new else real, out) as folder:
            yield folder
            if is_new and drafts.rename_if_first(folder, real):
                return
            names = {path.name for path in folder.iterdir()}
            with drafts.turn(real):
                check()
                earlier = self.earlier_files(out, names)
                try:
                    self._move_in(folder, real, names, earlier)
                except KeyboardInterrupt:  # to stop here would lose both runs
                    self._move_in(folder, real, names, earlier)
                    raise

    def _move_in(self, folder: Path, out: Path, names: set[str], earlier: set[str]) -> None:
        """A kill at any step leaves one run's files, under a record that the next run accepts."""
        waiting = {path.name for path in folder.iterdir()}
        if waiting == names:
            record = {"format": self.format, UNFINISHED: True, "files": sorted(names | earlier)}
            (notice := folder.with_name(self.record)).write_text(json.dumps(record))
            notice.replace(out / self.record)
            for name in earlier - {self.record}:
                (out / name).unlink(missing_ok=True)
        for name in sorted(waiting, key=lambda name: name == self.record):  # it last
            (folder / name).replace(out / name)
