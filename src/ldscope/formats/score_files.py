"""Find and read the score files of LDSC, PolyFun, i-LDSC and LDSPEC, and lists of them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, expand, is_usual, one_genome, user_path
from ldscope.formats.layout import are_row_numbers
from ldscope.formats.lines import line_chunks, text_lines
from ldscope.formats.snp_table import allele_columns
from ldscope.formats.spellings import (
    ALLELE_NAMES,
    CHR_NAMES,
    chromosome_name,
    chromosome_names,
    every_name,
)
from ldscope.formats.text import Column, TextTable, open_table

Files = dict[str | None, Path]  # by chromosome; None keys a file that is not named for one
NO_ROWS = ""  # stands for the chromosome of a file that has only its header
_COMPRESSIONS = (".gz", ".bz2", "", ".parquet")
_NUMBERING = ("", "@", ".@", ".c@", "c@")  # what may stand between a prefix and its suffix
_CHROMOSOME_IN_NAME = re.compile(r"(?:^|[._-])(?:chr|c)?(\d+|X|Y)$")
SCORES, M_ALL, M_COMMON, ANNOT = ".l2.ldscore", ".l2.M", ".l2.M_5_50", ".annot"
FREQUENCIES = (".frq", ".afreq")
_LEADING = ("CHR", "SNP", "BP", "CM", "MAF")
LDSPEC_SCORES, PAIRS, AVGR = "_score.tsv", ".pannot_mat.npz", ".avgr"
_LDCTS = ".ldcts"
_LDCTS_HEADER = re.compile(r"(prefix(es)?|paths?|files?|scores?)", re.IGNORECASE)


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


def read_ldscore(path: Path) -> tuple[list[str], dict[str, pl.DataFrame]]:
    """The scores' names, and by chromosome `SNP BP` and the scores, named "0", "1" and so on."""
    table = open_table(path, [*_LEADING, *every_name(ALLELE_NAMES)])
    alleles = allele_columns(table)
    leading = {table.find(name) for name in _LEADING} | alleles
    indices = [i for i, name in enumerate(table.names) if name and i not in leading]
    if not indices:
        raise table.error("has no column of scores, such as L2. Check that it is the right file.")
    scores = {str(number): index for number, index in enumerate(indices)}
    rows = read_scores(table, scores, pl.Float64, sorted(alleles))
    return [table.names[i] for i in indices], rows


def read_score_maf(path: Path) -> dict[str, pl.DataFrame]:
    """By chromosome, `SNP BP MAF`, from a score file that has that column."""
    table = open_table(path, _LEADING)
    index = table.find("MAF")
    return {} if index is None else read_scores(table, {"MAF": index}, pl.Float64)


def read_m(path: Path, n_scores: int) -> NDArray[np.float64]:
    """Each score's sum of its annotation."""
    try:
        sums = np.array([float(x) for chunk in line_chunks(path, 1 << 16) for x in chunk.split()])
    except InputError:
        raise
    except ValueError:
        sums = np.empty(0)
    if len(sums) != n_scores or not np.isfinite(sums).all():
        raise InputError(
            f"{path} should hold {n_scores} number(s), one for each score beside it. It is cut "
            "short or belongs to other scores: fetch it again."
        )
    return sums


def read_score_file(path: Path) -> tuple[list[str], dict[str, pl.DataFrame]]:
    """The names (`E`, `LD:...`, `DLD:...`), and by chromosome `SNP BP` and "0", "1" and so on."""
    table = open_table(path, ("CHR", "SNP", "BP", "E"))
    indices = [i for i, name in enumerate(table.names) if name.startswith(("LD:", "DLD:"))]
    if not indices:
        raise table.error("has no LD: or DLD: columns. Check that it is LDSPEC's score file.")
    names = ["E", *(table.names[i] for i in indices)]
    scores = {str(number): index for number, index in enumerate([table.require("E"), *indices])}
    return names, read_scores(table, scores, pl.Float32)


def read_avgr(path: Path) -> dict[str, float]:
    """Each pair term's mean r."""
    table = open_table(path, (), headerless=True)
    if len(table.names) != 2:
        raise table.error("should have two columns: a pair term and its mean r. Check the file.")
    rows = table.read({"term": Column(0, required=True), "r": Column(1, pl.Float64)})
    return dict(rows.drop_nulls().iter_rows())


def is_ldcts(spec: object) -> bool:
    """Whether this names a list of cell types in ldsc's .ldcts format."""
    if not isinstance(spec, str | os.PathLike):
        return False
    return os.fspath(spec).lower().removesuffix(".gz").removesuffix(".txt").endswith(_LDCTS)


def read_ldcts(path: PathLike) -> list[tuple[str, list[str]]]:
    """The name and the prefixes on each line of ldsc's list of cell types.

    A prefix is looked for from the working folder, as in ldsc, and then from the list's own.
    """
    path = user_path(path)
    lines = [_cells(line) for line in text_lines(path) if not line.lstrip().startswith("#")]
    lines = [cells for cells in lines if cells]
    start = next(
        (i + 1 for i, c in enumerate(lines[:5]) if c[1:] and _LDCTS_HEADER.fullmatch(c[1])), 0
    )
    if _has_row_numbers(lines, path.parent):
        raise InputError(
            f"{path} seems to begin each line with a row number, as R and pandas write them. Save "
            "it with row.names=FALSE or index=False. If the numbers are names, check the prefixes."
        )
    entries = []
    for name, *prefixes in lines[start:]:
        if not prefixes or _is_prefix(name, path.parent):
            raise InputError(
                f"{path} lacks a name or a prefix on the line that starts {name[:80]!r}. Each line "
                "is a name, a tab, and prefixes of score files with commas between."
            )
        entries.append((name, [_located(prefix, path.parent) for prefix in prefixes]))
    if not entries:
        raise InputError(f"{path} lists no cell types. Check the file.")
    return entries


def _cells(line: str) -> list[str]:
    """A name may hold spaces if a tab follows it.

    >>> _cells('CD4 T cells\\t"a., b."'), _cells("Liver  a.,b."), _cells("Liver,a.,b.")
    (['CD4 T cells', 'a.', 'b.'], ['Liver', 'a.', 'b.'], ['Liver', 'a.', 'b.'])
    """
    line = line.strip()
    name, *rest = re.split(r"\t" if "\t" in line else r"[\s,;]", line, maxsplit=1)
    cells = (
        cell.strip().strip('"').strip() for cell in [name, *re.split(r"[,;\t]", "".join(rest))]
    )
    return [cell for cell in cells if cell]


def _has_row_numbers(lines: list[list[str]], folder: Path) -> bool:
    """Cell types may have numbers for names, but then scores follow."""
    rows = lines[1:] if lines[1:] and not lines[0][0].isdecimal() else lines
    return (
        any(len(cells) > 2 or " " in cells[-1] for cells in rows)
        and are_row_numbers([cells[0] for cells in rows])
        and not any(_exists(_located(cells[1], folder)) for cells in rows if cells[1:])
    )


def _is_prefix(name: str, folder: Path) -> bool:
    """On a line without a name, the control would be tested."""
    return bool(re.search(r"[/@]|\.$", name)) and _exists(_located(name, folder))


def _located(prefix: str, folder: Path) -> str:
    prefix = os.path.expanduser(os.path.expandvars(prefix))  # noqa: PTH111 - keeps a closing slash
    beside = os.path.join(folder, prefix)  # noqa: PTH118 - likewise
    if beside == prefix or _exists(prefix):
        return prefix
    return beside if _exists(beside) else prefix


def _exists(prefix: str) -> bool:
    return Path(prefix).exists() or bool(find_files(prefix, SCORES))
