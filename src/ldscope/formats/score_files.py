"""Find the files of a published score set, and read their rows."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, expand, is_usual, one_genome
from ldscope.formats.spellings import CHR_NAMES, chromosome_name, chromosome_names
from ldscope.formats.text import Column, TextTable, open_table

Files = dict[str | None, Path]  # by chromosome; None keys a file that is not named for one
NO_ROWS = ""  # stands for the chromosome of a file that has only its header
_COMPRESSIONS = (".gz", ".bz2", "", ".parquet")
_NUMBERING = ("", "@", ".@", ".c@", "c@")  # what may stand between a prefix and its suffix
_CHROMOSOME_IN_NAME = re.compile(r"(?:^|[._-])(?:chr|c)?(\d+|X|Y)$")


def find_files(spec: PathLike, *suffixes: str) -> Files:
    """The files that a name, a prefix (with or without `@`) or a folder stands for; maybe none."""
    text = os.path.expanduser(spec)  # noqa: PTH111 - a Path would lose the closing slash
    endings = [suffix + compression for suffix in suffixes for compression in _COMPRESSIONS]
    if text.endswith(tuple(endings)):
        return _existing(text)
    for numbering in _NUMBERING:
        if found := _with_endings(text + numbering, endings):
            return found
    if not Path(text).is_dir():
        return {}
    names = [file.name for file in Path(text).iterdir() if not file.name.startswith(".")]
    stems = {name.removesuffix(end) for name in names for end in endings if name.endswith(end)}
    patterns = _without_weights({_numbered(stem) for stem in stems})
    if len(patterns) > 1:  # some may be contigs of one set, or repeats such as 6_old
        ends = {name: end for name in names for end in endings if name.endswith(end)}
        patterns = _without_weights({_named(Path(text, n), end) for n, end in ends.items()})
        starts = [pattern.removesuffix("@") for pattern in patterns if pattern.endswith("@")]
        repeats = (p for p in patterns for s in starts if re.match(re.escape(s) + r"\d+\D", p))
        patterns -= {pattern for pattern in repeats if "@" not in pattern}
    if len(patterns) > 1:
        raise InputError(
            f"{text} holds several sets of files ({some(sorted(patterns))}). Give one's prefix."
        )
    return _with_endings(str(Path(text, patterns.pop())), endings) if patterns else {}


def _without_weights(patterns: set[str]) -> set[str]:
    return patterns - {pattern.replace("@", "weights.@") for pattern in patterns if "@" in pattern}


def _named(file: Path, ending: str) -> str:
    """A file's stem, with `@` for the chromosome that it holds if the stem ends in that."""
    stem, held = file.name.removesuffix(ending), _first_chromosome(file)
    if held and not is_usual(held) and stem.endswith(held):
        return stem.removesuffix(held) + "@"
    return _numbered(stem)


def _numbered(stem: str) -> str:
    found = _CHROMOSOME_IN_NAME.search(stem)
    return stem[: found.start(1)] + "@" if found else stem


def chromosome_in_name(stem: str) -> str | None:
    """The chromosome that a file's name ends in, once its suffix is off.

    >>> [chromosome_in_name(stem) for stem in ("data.c1", "baseline_chr22", "annot4")]
    ['1', '22', None]
    """
    found = _CHROMOSOME_IN_NAME.search(stem)
    return chromosome_name(found[1]) if found else None


def _with_endings(pattern: str, endings: Sequence[str]) -> Files:
    found: Files = {}
    for ending in endings:
        found = _existing(pattern + ending) | found
    return found


def _existing(pattern: str) -> Files:
    try:
        files = expand(pattern)
    except InputError:
        return {}
    files = one_genome(files, lambda _, file: _first_chromosome(file))
    return {name and chromosome_name(name): file for name, file in files.items()}


def _first_chromosome(file: Path) -> str | None:
    """The chromosome of a table's first row, as written. An M file has none."""
    table = open_table(file, CHR_NAMES, headerless=True)
    if (index := table.find(*CHR_NAMES)) is None:
        return None
    return next(iter(next(table.batches({"CHR": Column(index)}))["CHR"]), None)


def stem_of(file: Path, suffix: str) -> str:
    """A file's path up to its suffix, to which its companions add theirs."""
    return str(file).rpartition(suffix)[0] or str(file)


def beside(stem: str, *suffixes: str) -> Path | None:
    """The companion with one of these suffixes, compressed or not."""
    files = (Path(stem + suffix + end) for suffix in suffixes for end in _COMPRESSIONS)
    return next((file for file in files if file.is_file()), None)


def read_scores(
    table: TextTable,
    scores: Mapping[str, int],
    dtype: type[pl.DataType],
    alleles: Sequence[int] = (),
) -> dict[str, pl.DataFrame]:
    """`SNP BP` and `scores` by chromosome, in the file's order, and a hash of any `alleles`."""
    columns = {
        "CHR": Column(table.require("CHR"), required=True, likely=pl.UInt8),
        "SNP": Column(table.require("SNP"), required=True),
        "BP": Column(table.require("BP"), pl.Int64, required=True),
    }
    letters = {f"allele{index}": Column(index) for index in alleles}
    columns |= letters
    batches = list(table.number_batches(columns, [Column(i, pl.Float64) for i in scores.values()]))
    if not any(len(frame) for frame, _ in batches):
        schema = {"SNP": pl.String, "BP": pl.Int64} | dict.fromkeys(scores, dtype)
        return {NO_ROWS: pl.DataFrame(schema=schema)}
    rows = pl.concat((frame for frame, _ in batches), how="vertical_relaxed", rechunk=True)
    if letters:
        rows = rows.drop(letters).with_columns(alleles=rows.select(*letters).hash_rows())
    values = np.concatenate(
        [values for _, values in batches], axis=1, dtype=pl.Series(dtype=dtype).to_numpy().dtype
    )
    rows = rows.hstack([pl.Series(*column) for column in zip(scores, values, strict=True)])
    names = rows.drop_in_place("CHR")
    if (names == names[0]).all():
        return {chromosome_name(str(names[0])): rows}
    names = chromosome_names(names.cast(pl.String))
    return {name: rows.filter(names == name) for name in names.unique(maintain_order=True)}
