"""Outputs that appear whole or not at all, and tables that are safe to open in a spreadsheet."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.exceptions import PolarsError

from ldscope import drafts
from ldscope.errors import InputError, remedy, some
from ldscope.formats.files import PathLike, user_path

UNFINISHED = "unfinished"  # a key of the record that stands in a folder while its files change
MISSING = "NA"
_FORMULA = r"^(\s*[=+\-@][\s\S])"  # a lone "-", as for a deleted allele, is no formula
_POWERS = np.array([float(10**n) for n in range(23)])  # higher ones are inexact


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


def write_tsv(
    table: pl.DataFrame, file: PathLike | IO[bytes], *, digits: int = 7, header: bool = True
) -> None:
    """Write a table to a path, or at the current place in a binary file.

    Floats keep `digits` significant digits, and nulls and NaNs read `NA`. Text that a spreadsheet
    would run as a formula gains a leading apostrophe.
    """
    if not hasattr(file, "write"):
        with Path(file).open("wb") as opened:
            return write_tsv(table, opened, digits=digits, header=header)
    # Columns go by number meanwhile, as Polars would take a name such as "^a.*$" for a pattern.
    cells = [_cells(column.alias(str(i)), digits) for i, column in enumerate(table)]
    written = pl.DataFrame(cells)
    written.columns = [re.sub(_FORMULA, r"'\1", name) for name in table.columns]
    written.write_csv(file, separator="\t", include_header=header, null_value=MISSING)  # type: ignore[arg-type]


def _cells(column: pl.Series, digits: int) -> pl.Series:
    if column.dtype.is_float():
        values = column.to_numpy().astype(np.float64, copy=False)
        return pl.Series(column.name, _rounded(values, digits), nan_to_null=True)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return column.cast(pl.String).str.replace(_FORMULA, "'${1}")
    return column


def _rounded(values: NDArray[np.float64], digits: int) -> NDArray[np.float64]:
    """To so many significant digits, with halves away from zero.

    Polars' `round_sig_figs` leaves tails of digits: it makes 99999999999.99998 of 1e11.
    """
    size = np.abs(values)
    ordinary = (size >= 10.0 ** (digits - 22)) & (size <= 1e15)
    scaled = np.where(ordinary, size, 1)
    shift = digits - 1 - np.floor(np.log10(scaled)).astype(np.intp)
    up, down = _POWERS.take(shift, mode="clip"), _POWERS.take(-shift, mode="clip")
    rounded = np.where(ordinary, np.floor(scaled * up / down + 0.5) * down / up, size)
    extreme = np.flatnonzero(~ordinary & (size > 0))
    rounded[extreme] = [float(f"{x:.{digits}g}") for x in size[extreme].tolist()]
    return np.copysign(rounded, values)
