"""`munge`: write a GWAS out clean, in the layout of LDSC."""

import logging
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ldscope.api.arguments import is_path, refuse_inputs, refuse_other_files
from ldscope.api.display import Tabular
from ldscope.api.verb import verb_of
from ldscope.errors import InputError, counted, some
from ldscope.formats.files import PathLike, read_genome, user_path
from ldscope.formats.frames import Frame, as_text, to_polars
from ldscope.formats.outputs import whole
from ldscope.formats.plink_text import read_variants
from ldscope.formats.spellings import chromosome_names
from ldscope.formats.text import Column, open_table
from ldscope.options.fits import MungeOptions
from ldscope.polars_runtime import refuse_if_forked
from ldscope.sumstats.munged import MUNGED_HEADER, write_munged
from ldscope.sumstats.reader import Filters, Reader
from ldscope.sumstats.sizes import SizeOptions
from ldscope.sumstats.sources import gwas_source, trait_names
from ldscope.temporary import temporary_path

logger = logging.getLogger(__name__)
_TYPES = {"SNP": pl.String, "A1": pl.String, "A2": pl.String, "Z": pl.Float64, "N": pl.Float64}


@dataclass(frozen=True, repr=False)
class Munged(Tabular):
    """What `munge` wrote. It serves as that file's path."""

    path: Path
    n_read: int
    n_snps: int
    mean_chi2: float
    losses: dict[str, int]
    """How many rows were left out, by reason."""
    notes: list[str]
    """How the source was read and matched."""

    def to_polars(self) -> pl.DataFrame:
        """The file's `SNP A1 A2 Z N`."""
        refuse_if_forked()
        table = open_table(self.path, _TYPES)
        return table.read({name: Column(table.require(name), _TYPES[name]) for name in _TYPES})

    def __fspath__(self) -> str:
        return str(self.path)

    def _heading(self) -> str:
        return f"{counted(self.n_snps, 'SNP')} of {self.n_read:,} in {self.path}"

    def _text(self) -> str:
        return "\n".join(
            [
                *self.notes,
                f"{self.n_read:12,} rows read",
                *(f"{count:12,} left out: {reason}" for reason, count in self.losses.items()),
                f"{self.n_snps:12,} written to {self.path}; mean chi-square {self.mean_chi2:.3f}",
            ]
        )

    def _tables(self) -> dict[str, pl.DataFrame]:
        return {"sumstats": self.to_polars()}

    def _preview(self) -> list[pl.DataFrame]:
        return []  # as the file may be large


@verb_of(MungeOptions)
def munge(options: MungeOptions) -> Munged:
    """Write `SNP A1 A2 Z N` of any GWAS. Fits read the GWAS itself, so this is optional."""
    source, out, panel = gwas_source(options.sumstats, "`sumstats`"), options.out, options.panel
    filters = Filters(options.info_min, options.maf_min, options.n_min)
    sizes, columns = SizeOptions(options.n), options.columns or {}
    reader = Reader(source, sizes, columns, filters, need_signs=True, for_panel=panel is not None)
    path = user_path(temporary_path(f"{trait_names([source])[0]}.sumstats") if out is None else out)
    refuse_inputs(path, [options.sumstats, panel])
    refuse_other_files(path, MUNGED_HEADER, "a munged GWAS")
    snps = None if panel is None else _panel_snps(panel)
    with whole(path) as draft:
        written = write_munged(reader, draft, snps, drop_ambiguous=options.drop_ambiguous)
    result = Munged(
        path,
        reader.n_read,
        written.n_snps,
        written.mean_chi2,
        dict(reader.losses + written.losses),
        list(map(str, reader.notices + written.notices)),
    )
    for line in str(result).splitlines():
        logger.info("%s", line)
    return result


def _panel_snps(panel: PathLike | Frame) -> pl.DataFrame:
    if not is_path(panel):
        return _frame_snps(to_polars(panel, "`panel`", ["SNP"]))
    if user_path(panel).is_dir():
        from ldscope.store.reader import ScoreStore

        store = ScoreStore.open(panel)
        names = ["CHR", "SNP", "BP", "A1", "A2", "FREQ"]
        return pl.concat(store.scores(shard, names) for shard in store.manifest.shards)
    return read_genome(panel, read_variants)


def _frame_snps(table: pl.DataFrame) -> pl.DataFrame:
    if lacking := [name for name in ("SNP", "A1", "A2") if name not in table]:
        raise InputError(f"`panel` has no {some(lacking)}. It needs SNP, A1 and A2.")
    texts = (as_text(table[name]) for name in ("CHR", "SNP", "A1", "A2") if name in table)
    table = table.with_columns(texts)
    return table.with_columns(CHR=chromosome_names(table["CHR"])) if "CHR" in table else table
