"""Which chromosome each file of a GWAS holds, where `@` stands for an unusual name."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from ldscope.formats.files import is_usual
from ldscope.formats.spellings import NO_ID

_SAMPLE = 1000  # a file's first IDs, which are sought in the others


@dataclass
class SplitFiles:
    """The files that match a path with `@`."""

    files: dict[str, Path]
    column: Callable[[Path, str], Iterator[pl.Series]]  # batches of CHR or SNP; none if it lacks it

    def held_by(self, name: str, path: Path) -> str | None:
        """The first row's chromosome or, without that column, the name of the IDs' first file."""
        if len(chromosomes := self._head(path, "CHR")):
            return chromosomes[0]
        owners = Counter(self._owners[snp] for snp in self._head(path, "SNP"))
        if 2 * owners.pop(name, 0) > owners.total():
            return name
        return max(owners, key=owners.__getitem__, default=None)

    @cached_property
    def _owners(self) -> dict[str, str]:
        """The first file with each sampled ID. LG3_old comes after LG3, and a union after parts."""
        unusual = {name for name in self.files if not is_usual(name)}
        sought = pl.concat(self._head(self.files[name], "SNP") for name in unusual).implode()

        def rank(name: str) -> tuple[bool, bool, int]:
            extends = any(name[: end.start()] in unusual for end in re.finditer(r"[\W_]", name))
            return name in unusual, extends, self.files[name].stat().st_size

        owners: dict[str, str] = {}
        for name in sorted(self.files, key=rank, reverse=True):
            for ids in self.column(self.files[name], "SNP"):
                owners |= dict.fromkeys(ids.filter(ids.is_in(sought)), name)
        return owners

    def _head(self, path: Path, field: str) -> pl.Series:
        cells = next(self.column(path, field), pl.Series(dtype=pl.String))
        return cells.filter(cells != NO_ID).head(_SAMPLE)
