"""Genetic maps: SHAPEIT's and IMPUTE's, HapMap's, Eagle's and BOLT's, and PLINK's .map or .bim."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, for_chromosome
from ldscope.formats.layout import is_value
from ldscope.formats.spellings import (
    BP_NAMES,
    CHR_NAMES,
    chromosome_name,
    chromosome_names,
    every_name,
    find_chromosome,
)
from ldscope.formats.text import Column, TextTable, open_table

_NAMES = {
    "CHR": CHR_NAMES,
    "BP": (*BP_NAMES, "POSITION(BP)", "POSITION (BP)", "PPOSITION", "PHYSICAL_POS"),
    "CM": ("CM", "GENETIC_MAP(CM)", "MAP(CM)", "MAP (CM)", "GPOSITION", "GENETIC_MAP", "POS_CM"),
}
_TYPES = {"CHR": pl.String, "BP": pl.Int64, "CM": pl.Float64}
_CHROMOSOME_IN_NAME = re.compile(r"chr_?(\d+|[XY])(?![a-z\d])", re.IGNORECASE)


def read_genetic_map(
    path: PathLike, chromosome: str
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """A chromosome's positions in base pairs, ascending, and in centimorgans."""
    file = for_chromosome(path, chromosome)
    status = file.stat()
    maps = _read_maps(file, (status.st_mtime_ns, status.st_size))
    name = None if None in maps else find_chromosome(chromosome, set(map(str, maps)))
    if name not in maps:
        raise InputError(
            f"{file} has no map for chromosome {chromosome} (found: {some(maps)}). Give a map of "
            "all the panel's chromosomes, with @ in the path if there is a file for each."
        )
    bp, cm = (column.to_numpy() for column in maps[name].sort("BP", "CM"))
    if (falls := np.flatnonzero(np.diff(cm) < 0)).size:
        at = falls[0]
        raise InputError(
            f"The map in {file} falls on chromosome {chromosome}: from {cm[at]:g} cM at {bp[at]:,} "
            f"to {cm[at + 1]:g} cM at {bp[at + 1]:,}. Give cumulative positions, not rates."
        )
    if cm[0] == cm[-1]:
        raise InputError(
            f"{file} puts all of chromosome {chromosome} at {cm[0]:g} cM. Give a genetic map."
        )
    return bp, cm


@lru_cache(maxsize=1)  # a genome-wide file is asked for once a chromosome
def _read_maps(path: Path, version: object) -> dict[str | None, pl.DataFrame]:
    """`BP CM` by chromosome, or under None if neither the columns nor the file's name give one."""
    table = open_table(path, every_name(_NAMES), headerless=True)
    table = table.past_labels(lambda rest: len(rest.names) in (4, 6))
    columns = {key: Column(i, _TYPES[key], required=True) for key, i in _columns(table).items()}
    points = table.read(columns)
    if points.is_empty():
        raise table.error("lists no positions. Check the file.")
    if "CHR" not in points:
        named = _CHROMOSOME_IN_NAME.search(path.name)
        return {chromosome_name(named[1]) if named else None: points.select("BP", "CM")}
    points = points.select(chromosome_names(points["CHR"]), "BP", "CM")
    parts = points.partition_by("CHR", as_dict=True, include_key=False)
    return {name: part for (name,), part in parts.items()}


def _columns(table: TextTable) -> dict[str, int]:
    if table.layout.header is not None:
        wanted = [key for key in _NAMES if key != "CHR" or table.find(*_NAMES[key]) is not None]
        return {key: table.require(*_NAMES[key]) for key in wanted}
    row = table.layout.first_row[: len(table.names)]
    if len(row) in (4, 6) and not is_value(row[1]) and is_value(row[2]) and is_value(row[3]):
        return {"CHR": 0, "BP": 3, "CM": 2}
    raise table.error(
        "has no known header and is not a PLINK .map or .bim, so its columns are ambiguous. "
        "Add a header that names chr, position and cM."
    )
