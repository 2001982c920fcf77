"""Names for traits, from their files."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from ldscope.sumstats.sources import Source

_PIPES = ("/dev/fd/", "/dev/stdin", "/proc/")
_FORMATS = {  # parts of a file's name that say nothing of its trait
    *("gz", "bgz", "bz2", "xz", "zst", "zip", "txt", "tsv", "csv", "tab", "tbl", "vcf", "parquet"),
    *("sumstats", "ma", "fastgwa", "regenie", "assoc", "glm", "linear", "logistic", "hybrid", "@"),
}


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
