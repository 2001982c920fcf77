"""A GWAS's text, GWAS-VCF, Parquet or data frame: its header, batches of rows, and its name."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from ldscope.errors import InputError
from ldscope.formats import gwas_vcf
from ldscope.formats.files import PathLike, chromosome_files, expand, is_usual
from ldscope.formats.frames import Frame, is_parquet, refusing_damage, to_polars
from ldscope.formats.layout import SEPARATORS
from ldscope.formats.spellings import NO_ID
from ldscope.formats.text import Column, DType, convert, find_column, open_table
from ldscope.notices import Notice, notice
from ldscope.sumstats.dialects import DIALECTS, KNOWN_NAMES, USUAL_NAMES

Source = PathLike | pl.DataFrame
Gwas = PathLike | Frame
FRAME = "The data frame"
_PARQUET_ROWS = 500_000
_BATCH_SCALE = 3  # each batch costs a few milliseconds, whatever its size
_SAMPLE = 1000  # a file's first IDs, which are sought in the others
_PIPES = ("/dev/fd/", "/dev/stdin", "/proc/")
_FORMATS = {  # parts of a file's name that say nothing of its trait
    *("gz", "bgz", "bz2", "xz", "zst", "zip", "txt", "tsv", "csv", "tab", "tbl", "vcf", "parquet"),
    *("sumstats", "ma", "fastgwa", "regenie", "assoc", "glm", "linear", "logistic", "hybrid", "@"),
}


@dataclass(frozen=True)
class Part:
    """One file or frame."""

    label: str
    header: Sequence[str]
    batches: Callable[[Mapping[str, Column]], Iterable[pl.DataFrame]]
    """Columns come as asked for, or as the source holds them; `typed` finishes the job."""
    notices: Sequence[Notice] = ()
    decimal_mark: str | None = "."
    mixed_marks: bool = False
    counts: tuple[float, float] | None = None
    """The cases and controls that the file states above its header."""

    def typed(self, cells: pl.Series, dtype: DType, name: str) -> pl.Series:
        if cells.dtype == dtype:
            return cells
        if cells.dtype.is_nested() or cells.dtype == pl.Object:
            raise InputError(f"{self.label} has {cells.dtype} in {name}. Give one value a row.")
        if cells.dtype.is_numeric():
            return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(
                dtype, strict=False
            )
        values, bad = convert(cells.cast(pl.String), dtype, self.decimal_mark)
        if bad is not None:
            raise InputError(
                f"{self.label} has {cells[bad]!r} for {name}, where a number is expected. "
                "Correct it."
            )
        return values


def gwas_source(gwas: Gwas, label: str) -> Source:
    """A path as it is, and any library's table as a Polars frame."""
    if isinstance(gwas, str | os.PathLike):
        return gwas
    return to_polars(gwas, label, ["SNP", *USUAL_NAMES["SNP"].split()])


def parts(source: Source, trait: str | None) -> Iterator[Part]:
    """The source's files in order. `trait` chooses among those of a GWAS-VCF."""
    if isinstance(source, pl.DataFrame):
        yield Part(FRAME, source.columns, lambda columns: [_picked(source, columns)])
        return
    matching = {str(name): path for name, path in expand(source).items()}
    split = SplitFiles(matching, partial(_cells, trait=trait))
    for path in chromosome_files(source, split.held_by).values():
        yield _file(path, trait)


def _file(path: Path, trait: str | None) -> Part:
    return _parquet(path) if is_parquet(path) else _text(path, trait)


def _cells(path: Path, field: str, trait: str | None) -> Iterator[pl.Series]:
    """Batches of a field as text, if the file has it."""
    part = _file(path, trait)
    names = " ".join([USUAL_NAMES[field], *(d.names.get(field, "") for d in DIALECTS)]).split()
    if (index := find_column(part.header, names, path)) is not None:
        for batch in part.batches({field: Column(index)}):
            yield batch[field].cast(pl.String)


def _picked(frame: pl.DataFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
    return pl.DataFrame({name: frame.to_series(column.index) for name, column in columns.items()})


def _text(path: Path, trait: str | None) -> Part:
    table = open_table(path, KNOWN_NAMES)
    if gwas_vcf.is_vcf(table):
        vcf = gwas_vcf.GwasVcf(table, trait)

        def batches(columns: Mapping[str, Column]) -> Iterator[pl.DataFrame]:
            keys = {name: vcf.names[column.index] for name, column in columns.items()}
            for rows in vcf.batches(keys.values()):
                yield rows.select(**keys)

        return Part(str(path), vcf.names, batches, counts=vcf.counts)
    mark = table.layout.decimal_mark
    separator = SEPARATORS[table.layout.separator]
    said = notice("separator", case="comma" if mark == "," else "point", separator=separator)
    read = partial(table.batches, scale=_BATCH_SCALE)
    return Part(str(path), table.names, read, [said], mark, table.layout.mixed_marks)


def _parquet(path: Path) -> Part:
    with refusing_damage(path):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        header, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()

    def batches(columns: Mapping[str, Column]) -> Iterator[pl.DataFrame]:
        picked = scan.select(**{name: pl.nth(column.index) for name, column in columns.items()})
        for start in range(0, max(height, 1), _PARQUET_ROWS):
            with refusing_damage(path):
                rows = picked.slice(start, _PARQUET_ROWS).collect()
            yield rows

    return Part(str(path), header, batches)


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


def trait_names(sources: Iterable[Source]) -> list[str]:
    """Each file's name up to the first dot, or "trait" for a frame or a pipe.

    Files that share that much add the parts in which they differ. Repeats are then numbered.

    >>> trait_names(["bmi.x.females.gz", "bmi.x.males.gz", "a/height.gz", "b/height.fastGWA"])
    ['bmi_females', 'bmi_males', 'height', 'height_2']
    """
    files, alike = list(map(_parts, sources)), defaultdict(list)
    for first, *rest in files:
        alike[first.casefold()].append(set(rest))
    stems = [
        "_".join([first, *(p for p in rest if p not in set.intersection(*alike[first.casefold()]))])
        for first, *rest in files
    ]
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


def _parts(source: Source) -> list[str]:
    if isinstance(source, pl.DataFrame) or str(source).startswith(_PIPES):
        return ["trait"]
    first, *rest = Path(source).name.split(".")
    return [first or "trait", *(part for part in rest if part and part.lower() not in _FORMATS)]
