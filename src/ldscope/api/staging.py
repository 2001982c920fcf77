"""Inputs in memory as typed working files, which workers can read and a store can digest."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import polars as pl

from ldscope import drafts
from ldscope.api.arguments import is_path, listed
from ldscope.errors import InputError, some
from ldscope.formats import frames
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.frames import Frame, write_frame
from ldscope.formats.genotypes.array import Genotypes, write_array
from ldscope.formats.samples import FAMILY_NAMES, PERSON_NAMES
from ldscope.formats.spellings import SNP_NAMES
from ldscope.ld.threads import ordered_map

Table = PathLike | Frame
Tables = Table | Iterable[Table] | Mapping[str, Frame]
Ids = Table | Iterable[object]


class Stage:
    """The working files of one call. Each method gives an input's path. A path stays as it is."""

    def __init__(self, stack: ExitStack, place: Path | None) -> None:
        self._stack, self._place = stack, place
        self._folder: Path | None = None
        self.labels: dict[str, str] = {}  # what the user calls each file

    def panel(self, given: PathLike | Genotypes, threads: int) -> str:
        if is_path(given):
            return os.fspath(given)
        if not isinstance(given, Genotypes):
            raise InputError(
                f"The panel is a {type(given).__name__}. Give a path or, for an array, "
                'ldscope.Genotypes(calls, snps, counted="A1").'
            )
        with self._writing("genotypes") as stem:
            path = str(write_array(given, stem, partial(ordered_map, threads=threads)))
        self.labels[path] = "the genotype array"
        return path

    def snps(self, given: Ids, option: str) -> str:
        return self._list(given, option, SNP_NAMES)

    def people(self, given: Ids, option: str) -> str:
        return self._list(given, option, PERSON_NAMES)

    def table(self, given: Any, option: str) -> str:
        """A table by SNP."""
        if is_path(given):
            return os.fspath(given)
        return self._write(frames.to_polars(given, f"`{option}`", SNP_NAMES), option)

    def covariates(self, given: Any) -> str:
        if is_path(given):
            return os.fspath(given)
        table = frames.to_polars(given, "`covariates`", PERSON_NAMES)
        if frames.has_header(table) and frames.find_name(table.columns, PERSON_NAMES) is None:
            raise InputError(
                f"`covariates` has no IID (found: {some(table.columns)}). Give that name to the "
                "column or index with the individuals' IDs."
            )
        return self._write(table, "covariates")

    def terms(self, given: Tables | None, option: str) -> list[str]:
        """A frame's columns name its terms. One of intervals or of pairs is one term, by name."""
        if isinstance(given, Mapping):
            if paths := [name for name, table in given.items() if is_path(table)]:
                raise InputError(f"`{option}` names a file, {some(paths)}. Give files in a list.")
            return [self._terms(table, option, _term_name(name)) for name, table in given.items()]
        return [
            os.fspath(table) if is_path(table) else self._terms(table, option, f"{option}{number}")
            for number, table in enumerate(listed(given), 1)
        ]

    def _terms(self, given: Any, option: str, name: str) -> str:
        table = frames.to_polars(given, f"`{option}`", SNP_NAMES)
        ids = frames.find_name(table.columns, SNP_NAMES)
        if all(frames.find_name(table.columns, [edge]) for edge in ("START", "END")):
            return self._write(table, option, f"{name}.bed")
        if option == "annot" and not frames.has_header(table):
            raise InputError("`annot` has numbers for column names. Name each annotation.")
        if option == "annot" and ids is not None:
            table = table.rename({ids: "SNP"})
        return self._write(table, option, name)

    def _list(self, given: Any, option: str, ids: tuple[str, ...]) -> str:
        if is_path(given):
            return os.fspath(given)
        table = frames.id_table(given, f"`{option}`", ids)
        found = (frames.find_name(table.columns, names) for names in (FAMILY_NAMES, ids))
        if names := list(dict.fromkeys(filter(None, found))):
            table = pl.DataFrame([frames.as_text(table.get_column(name)) for name in names])
        elif frames.has_header(table):
            raise InputError(
                f"`{option}` has no {ids[0]} (found: {some(table.columns)}). Name that column."
            )
        return self._write(table, option)

    def _write(self, table: pl.DataFrame, option: str, name: str = "") -> str:
        if unfit := [c.name for c in table if c.dtype.is_nested() or c.dtype == pl.Object]:
            raise InputError(f"`{option}` has lists or objects in {some(unfit)}. Give one value.")
        if table.is_empty():
            raise InputError(f"`{option}` has no rows. Give some, or leave it out.")
        with self._writing(name or option) as path:
            write_frame(table, path)
        self.labels[str(path)] = f"`{option}`"
        return str(path)

    @contextmanager
    def _writing(self, name: str) -> Iterator[Path]:
        try:
            if self._folder is None:
                self._folder = self._stack.enter_context(drafts.scratch(self._place))
            yield Path(mkdtemp(dir=self._folder), name)  # so that no two names clash
        except OSError as error:
            raise InputError(
                f"Cannot write a working copy of {name} in {self._folder or self._place}: "
                f"{error.strerror or error}. Make room, or choose another place with `out`."
            ) from error


@contextmanager
def staging(out: PathLike | None) -> Iterator[Stage]:
    """The files lie beside `out`, where a cluster's workers see them, until the block ends."""
    beside = () if out is None else user_path(out).absolute().parents
    place = next((folder for folder in beside if folder.exists()), None)
    with ExitStack() as stack:
        stage = Stage(stack, place if place and os.access(place, os.W_OK) else None)
        try:
            yield stage
        except InputError as error:
            for path, label in stage.labels.items():  # the user knows only the argument
                error.args = (str(error).replace(path, label),)
            raise


def _term_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,99}", str(name)):
        raise InputError(f"{name!r} cannot name a term. Use letters, digits, _ and -.")
    return name
