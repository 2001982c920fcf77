"""A store as users hold it, and `import_scores`, `export` and `inspect`."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from ldscope.api.arguments import listed, refuse_other_files
from ldscope.api.display import Shown, Tabular, as_pandas
from ldscope.api.verb import verb
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import mhc_exclusion
from ldscope.errors import InputError, counted, nearest, some
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.outputs import whole
from ldscope.formats.spellings import chromosome_name, find_chromosome
from ldscope.polars_runtime import refuse_if_forked
from ldscope.store.export import TABLE_HEADER, export_ldsc, export_ldspec, export_table
from ldscope.store.published.common import Companions
from ldscope.store.reader import ScoreStore
from ldscope.store.sources import Spec, open_scores
from ldscope.store.summary import overview, score_ranges
from ldscope.store.writer import save

_SNP_COLUMNS = ("CHR", "SNP", "BP", "A1", "A2", "MAF")


class Store(Shown, ScoreStore):
    """A folder of scores, from `score`, `import_scores` or `load_store`. It serves as its path."""

    @classmethod
    def _of(cls, store: ScoreStore) -> Self:
        return cls(
            store.path.absolute(),
            store.manifest,
            store.sums,
            seals=store.seals,
            format_version=store.format_version,
        )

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
        return overview(self)


@dataclass(frozen=True, repr=False)
class StoreSummary(Tabular):
    """What `inspect` found. `terms` has each score's size, mean and range."""

    store: ScoreStore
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
        return overview(self.store)


def load_store(path: PathLike) -> Store:
    """Open the folder that `score` or `import_scores` wrote."""
    return Store._of(ScoreStore.open(path))


def new_folder(out: PathLike) -> Path:
    """The path of an output folder, which must be new or empty."""
    folder = user_path(out)
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Give --out a new folder, or delete this one.")
    return folder


@verb
def import_scores(
    prefix: PathLike,
    *,
    out: PathLike,
    weights: Spec | None = None,
    frq: PathLike | None = None,
    annot: PathLike | Sequence[PathLike] = (),
    pair_annot: PathLike | Sequence[PathLike] = (),
    avgr: PathLike | None = None,
    snps: PathLike | None = None,
) -> Store:
    """Make a store from the score files of LDSC, LDSPEC or i-LDSC.

    Args:
        prefix: A score file, a prefix, a folder or a reference set. `@` is the chromosome.
        out: A new folder for the store.
        weights: Files with the LD score over regression SNPs, as for ldsc's --w-ld.
        frq: The panel's allele frequencies, as for ldsc's --frqfile.
        annot: The annotations that were scored, if they are not beside the scores.
        pair_annot: Likewise LDSPEC's pair matrices.
        avgr: Likewise LDSPEC's table of mean r.
        snps: The .pvar or .bim that orders the pair matrices, if the other files list fewer SNPs.
    """
    folder = new_folder(out)
    named = Companions({}, listed(annot), listed(pair_annot), avgr, snps)
    return Store._of(save(open_scores(prefix, weights, frq, named), folder))


@verb
def export(store: Spec, out: PathLike, *, format: str = "table") -> Path:
    """Write scores as one `table`, or as the files of `ldsc` or `ldspec` with the prefix `out`."""
    if format not in ("table", "ldsc", "ldspec"):
        raise InputError(f"There is no export format {format!r}. Use table, ldsc or ldspec.")
    if format == "table":
        refuse_other_files(out, TABLE_HEADER, "an exported table")
    opened = open_scores(store)
    opened.verify()
    if format == "table":
        export_table(opened, Path(out))
    elif format == "ldsc":
        export_ldsc(opened, out, unweighted=mhc_exclusion(ScoreSet(opened), "auto")[0])
    else:
        export_ldspec(opened, out)
    return user_path(out)


@verb
def inspect(store: Spec) -> StoreSummary:
    """Check scores and describe them: how they were made, and each one's size and range."""
    opened = open_scores(store)
    opened.verify()
    return StoreSummary(opened, score_ranges(opened))
