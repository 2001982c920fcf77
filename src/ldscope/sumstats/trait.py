"""One GWAS, from a file or a frame, as Z and N by SNP."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ldscope.sumstats.plausibility import SignDoubt
from ldscope.sumstats.reader import Filters, Reader, describe_losses
from ldscope.sumstats.sizes import SizeOptions
from ldscope.sumstats.sources import FRAME, Source

__all__ = ["Filters", "Source", "Trait", "describe_losses", "read_trait", "trait_names"]


@dataclass(frozen=True)
class Trait:
    """The usable rows of a GWAS, in the file's order. IDs may repeat."""

    table: pl.DataFrame
    """`SNP A1 A2 Z N CHR BP FREQ`. Z and FREQ are for A1; text is as written, or null."""
    losses: dict[str, int]
    """How many rows were left out, by reason."""
    notes: list[str]
    """How the source was read."""
    source: str = FRAME
    """What to call the source in a message."""
    signed: bool = True
    """False where the file does not tell which allele raises the trait."""
    effective_n: bool = False
    """Whether N is an effective sample size, that of a study with as many cases as controls."""
    case_share: float | None = None
    """The share of cases, where the file counts cases and controls."""
    sign_doubt: SignDoubt | None = None
    one_signed: bool = False

    @classmethod
    def of(cls, table: pl.DataFrame, reader: Reader) -> "Trait":
        """Rows from a reader that has reached its end."""
        losses = dict(reader.losses)
        sizes = reader.effective_n, reader.cases.case_share
        signs = reader.sign_doubt, reader.one_signed
        return cls(table, losses, reader.notes, reader.label, reader.signed, *sizes, *signs)


def read_trait(
    source: Source,
    *,
    n: float | None = None,
    columns: Mapping[str, str] | None = None,
    filters: Filters | None = None,
) -> Trait:
    """Read a frame, a file, or one file a chromosome (@).

    `n` replaces any column of N. `columns` maps a field to the name of its column, or to "".
    """
    reader = Reader(source, SizeOptions(n), columns or {}, filters or Filters())
    return Trait.of(pl.concat(list(reader)), reader)


def trait_names(sources: Iterable[Source]) -> list[str]:
    """A file's name up to the first dot, or "trait" for a frame or pipe, with repeats numbered.

    >>> trait_names(["a/height.sumstats.gz", "b/height.fastGWA", "bmi.gz"])
    ['height', 'height_2', 'bmi']
    """
    stems = [_stem(source) or "trait" for source in sources]
    # Names become file names, and some file systems ignore letter case.
    reserved = {stem.casefold() for stem in stems}
    names: dict[str, str] = {}
    for stem in stems:
        name, number = stem, 1
        while name.casefold() in names or (number > 1 and name.casefold() in reserved):
            number += 1
            name = f"{stem}_{number}"
        names[name.casefold()] = name
    return list(names.values())


def _stem(source: Source) -> str:
    pipes = ("/dev/fd/", "/dev/stdin", "/proc/")
    if isinstance(source, pl.DataFrame) or str(source).startswith(pipes):
        return ""
    return Path(source).name.split(".")[0]
