"""A store as users hold it: it shows itself, and gives its scores as a frame."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from ldscope.api.arguments import listed
from ldscope.api.display import Shown, Tabular, as_pandas
from ldscope.errors import InputError, counted, nearest, some
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.outputs import whole
from ldscope.formats.spellings import chromosome_name, find_chromosome
from ldscope.polars_runtime import refuse_if_forked
from ldscope.store import reader, summary

_SNP_COLUMNS = ("CHR", "SNP", "BP", "A1", "A2", "MAF")


class Store(Shown, reader.ScoreStore):
    """A folder of scores, from `score`, `import_scores` or `load_store`. It serves as its path."""

    @classmethod
    def _of(cls, store: reader.ScoreStore) -> Self:
        return cls(store.path.absolute(), store.manifest, store.sums, seals=store.seals)

    @property
    def columns(self) -> list[str]:
        """The scores' names: `ld:<term>`, `dld:<term>` and `int:<window>`."""
        return [*self.manifest.score_columns, *self.manifest.requested_columns]

    def to_polars(
        self, columns: str | Iterable[str] | None = None, *, chromosome: int | str | None = None
    ) -> pl.DataFrame:
        """The table of `export`: `CHR SNP BP A1 A2 MAF`, then these scores, or else all.

        A score takes 4 bytes a SNP, so ask a large store for some columns or one chromosome.
        """
        refuse_if_forked()
        names, shards = listed(columns) or self.columns, self.manifest.shards
        known = [*self.columns, *self.manifest.scored_columns]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"The store has no {unknown[0]!r}. {nearest(unknown[0], known)}")
        if chromosome is not None:
            own = dict.fromkeys(shard.chromosome for shard in shards)
            if (name := find_chromosome(chromosome_name(str(chromosome)), own)) is None:
                raise InputError(f"The store has no chromosome {chromosome}, only {some(own, 25)}.")
            shards = tuple(shard for shard in shards if shard.chromosome == name)
        wanted = list(dict.fromkeys([*_SNP_COLUMNS, *names]))
        return pl.concat(self.scores_at_alphas(shard, wanted) for shard in shards)

    def to_pandas(
        self, columns: str | Iterable[str] | None = None, *, chromosome: int | str | None = None
    ) -> Any:
        """As `to_polars`, for pandas."""
        return as_pandas(self.to_polars(columns, chromosome=chromosome))

    def save(self, out: PathLike) -> "Store":
        """Copy the store to a new folder, and return the copy."""
        folder = new_folder(out)
        if folder.resolve().is_relative_to(self.path.resolve()):
            raise InputError(f"{folder} is inside the store. Give --out a folder elsewhere.")
        with whole(folder) as draft:
            shutil.copytree(self.path, draft)
        return load_store(folder)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def _heading(self) -> str:
        size = counted(len(self.columns), "score"), counted(self.manifest.n_scored, "SNP")
        return f"{' for '.join(size)} in {self.path}"

    def _text(self) -> str:
        return summary.overview(self)


@dataclass(frozen=True, repr=False)
class StoreSummary(Tabular):
    """What `inspect` found. `terms` has each score's size, mean and range."""

    store: reader.ScoreStore
    terms: pl.DataFrame

    def __str__(self) -> str:
        width = max(len(name) for name in self.terms["score"])
        lines = [self._text(), "", f"{'score':{width}} {'size':>14} {'mean':>10} {'max':>10}"]
        for name, size, _, mean, _, largest in self.terms.iter_rows():
            count = "" if size is None else f"{size:,.0f}"
            lines.append(f"{name:{width}} {count:>14} {mean:>10.4g} {largest:>10.4g}")
        return "\n".join(lines)

    def _heading(self) -> str:
        return f"{counted(len(self.terms), 'score')} in {self.store.path}"

    def _text(self) -> str:
        return summary.overview(self.store)


def load_store(path: PathLike) -> Store:
    """Open the folder that `score` or `import_scores` wrote."""
    return Store._of(reader.ScoreStore.open(path))


def new_folder(out: PathLike) -> Path:
    """The path of an output folder, which must be new or empty."""
    folder = user_path(out)
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Give --out a new folder, or delete this one.")
    return folder
