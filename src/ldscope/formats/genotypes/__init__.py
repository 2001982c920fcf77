"""Genotype files, one module a format, behind one interface."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Protocol

import polars as pl
from numpy.typing import NDArray

from ldscope import drafts
from ldscope.errors import InputError
from ldscope.formats.files import PathLike, chromosome_files, expand
from ldscope.formats.plink_text import variant_batches

_MODULES = {
    ".bed": "bed",
    ".pgen": "pgen",
    **dict.fromkeys((".vcf.gz", ".vcf.bgz", ".vcf", ".bgz", ".bcf"), "vcf"),
    ".bgen": "bgen",
    ".dosages": "array",
}


class GenotypeFile(Protocol):
    """A panel's calls. Any number of threads may read at once."""

    paths: tuple[Path, ...]  # the file with the calls, then its companions
    samples: pl.DataFrame  # FID IID

    @property
    def declares_ancestral(self) -> bool:
        """Whether the batches have `AA`."""

    def variants(self) -> Iterator[pl.DataFrame]:
        """Batches of `CHR SNP CM BP A1 A2`. A batch's calls can be read once it is yielded.

        A1 is ALT, comma-joined at a multi-allelic site, whose calls are not to be used. `AA` is
        the ancestral allele in upper case, or null.
        """

    def read(self, rows: NDArray) -> NDArray:
        """The genotypes of ascending rows.

        If all are hard calls: uint8, four samples a byte, coded as in a PLINK `.bed`. Otherwise
        float32 dosages of A1, (rows, samples), NaN where missing.
        """


def find_genotypes(panel: PathLike) -> list[Path]:
    """The files of a panel, in chromosome order. The ending may be left off."""
    if str(panel).lower().endswith(tuple(_MODULES)):
        return list(chromosome_files(panel, _first_chromosome).values())
    for ending in _MODULES:
        try:
            expand(f"{panel}{ending}")
        except InputError:
            continue
        return find_genotypes(f"{panel}{ending}")
    raise InputError(
        f"{panel} is not a genotype file. Give a .bed, .pgen, .vcf, .vcf.gz, .bcf or .bgen file, "
        "with @ for the chromosome if there is one for each."
    )


def _first_chromosome(name: str, path: Path) -> str | None:
    if path.suffix.lower() == ".bed":
        from ldscope.formats.genotypes.bed import MAGIC

        with path.open("rb") as file:
            if not MAGIC.startswith(file.read(2)):  # it lists intervals
                return None
    with drafts.scratch() as scratch:
        batches = open_genotypes(path, scratch).variants()
        return next((batch["CHR"][0] for batch in batches if len(batch)), None)


def open_genotypes(path: Path, scratch: Path) -> GenotypeFile:
    """Run `variants` once, first. The file can then be opened again, with the same `scratch`."""
    module = next(name for end, name in _MODULES.items() if path.name.lower().endswith(end))
    return import_module(f"{__name__}.{module}").open_file(path, scratch)


def named(variants: pl.DataFrame) -> pl.DataFrame:
    """Call the variants that have no ID `CHR:BP:REF:ALT`."""
    unnamed = variants["SNP"].is_in(["", "."]).fill_null(True)
    if not unnamed.any():
        return variants
    place = pl.concat_str("CHR", "BP", "A2", "A1", separator=":")
    return variants.with_columns(SNP=pl.when(unnamed).then(place).otherwise("SNP"))


def counted_variants(
    path: Path, expected: int | None, mismatch: Callable[[int], str]
) -> Iterator[pl.DataFrame]:
    """The batches of a .bim or .pvar that must list `expected` variants, and none past those."""
    count = 0
    for batch in variant_batches(path):
        count += len(batch)
        if expected is not None and count <= expected:
            # A .bim keeps its ".", as do the .annot files that are made from it.
            yield batch if path.suffix == ".bim" else named(batch)
    if count != expected:
        raise InputError(mismatch(count))


def companion(path: Path, *endings: str) -> Path:
    """The file beside `path` with the first of these endings that exists."""
    for ending in endings:
        if (found := path.with_name(path.stem + ending)).is_file():
            return found
    raise InputError(f"{path} needs {path.stem}{endings[0]} beside it. Put that file there.")
