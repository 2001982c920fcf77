"""A folder of annotation files, found by name at any depth and in any letter case."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, expand, user_path, without_compression
from ldscope.formats.text import open_table

_CHROMOSOME = re.compile(
    r"(?<=[._])(?<!v\d\.)(chr|c)?(?:\d\d?|[XY])(?=\.[A-Za-z]|\.l2\.)", re.IGNORECASE
)
_ANNOT_KEYS = ("CHR", "SNP", "BP", "CM")


class AnnotFolder:
    """The folder of --annot-dir, in which baseline-SP's files are looked for."""

    def __init__(self, path: PathLike) -> None:
        self.path = user_path(path)
        if not self.path.is_dir():
            raise InputError(f"--annot-dir {self.path} is not a folder. Check the path.")

    def find(self, *shapes: str) -> str | None:
        """The file, or the files with `@` for the chromosome, of the first shape that is here."""
        for shape in shapes:
            if len(found := self._matching(shape)) > 1:
                raise InputError(
                    f"{self.path} has more than one {shape}: {some(found)}. Keep only the one for "
                    "this panel and its genome build."
                )
            if found:
                return found[0]
        return None

    def annot_columns(self, spellings: Sequence[str]) -> tuple[str, tuple[str, ...]] | None:
        """The `.annot` file that has a feature, and the columns whose sum it is."""
        for pattern, columns in self._annot_headers.items():
            for name in (spelling.lower() for spelling in spellings):
                for ends in (("",), ("_common", "_lf"), ("_common", "_lowfreq")):
                    if all(name + end in columns for end in ends):
                        return pattern, tuple(columns[name + end] for end in ends)
        return None

    @cached_property
    def _annot_headers(self) -> dict[str, dict[str, str]]:
        """LDSPEC's own files come first."""
        headers = {}
        for pattern in sorted(self._matching("*.annot"), key=lambda p: "165annots" not in p):
            names = open_table(next(iter(expand(pattern).values())), _ANNOT_KEYS).names
            headers[pattern] = {name.lower().removeprefix("an:"): name for name in names}
        return headers

    def _matching(self, shape: str) -> list[str]:
        return [path for path, name in self._names.items() if fnmatchcase(name, shape.lower())]

    @cached_property
    def _names(self) -> dict[str, str]:
        """Each path or pattern, and its name in lower case, without the ending for compression."""
        names, seen = {}, set()
        for root, folders, files in os.walk(self.path, followlinks=True):
            if (real := Path(root).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for file in sorted(name for name in files if not name.startswith(".")):
                name = _with_at(file)
                plain = without_compression(name.lower()).removesuffix(".parquet")
                names[str(Path(root, name))] = plain
        return names


def _with_at(name: str) -> str:
    """
    >>> [_with_at(n) for n in ("cS2G.21.SGscore.gz", "a_chr2.annot.gz", "CADD_v1.6.tsv")]
    ['cS2G.@.SGscore.gz', 'a_chr@.annot.gz', 'CADD_v1.6.tsv']
    """
    places = list(_CHROMOSOME.finditer(name))
    if not places or re.search(r"\.(gtf|gff3?)\b", name, re.IGNORECASE):  # a release's number
        return name
    last = places[-1]
    return f"{name[: last.start()]}{last[1] or ''}@{name[last.end() :]}"
