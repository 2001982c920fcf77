"""ldsc's list of cell types: on each line a name, then prefixes with commas between."""

import os
import re
from pathlib import Path

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.ldsc_scores import SCORES
from ldscope.formats.lines import text_lines
from ldscope.formats.row_labels import are_row_numbers
from ldscope.formats.score_files import find_files

SUFFIX = ".ldcts"
_HEADER = re.compile(r"(prefix(es)?|paths?|files?|scores?)", re.IGNORECASE)


def is_ldcts(spec: object) -> bool:
    """Whether this names a list of cell types in ldsc's .ldcts format."""
    if not isinstance(spec, str | os.PathLike):
        return False
    return os.fspath(spec).lower().removesuffix(".gz").removesuffix(".txt").endswith(SUFFIX)


def read_ldcts(path: PathLike) -> list[tuple[str, list[str]]]:
    """Each line's name and prefixes.

    A prefix is looked for from the working folder, as in ldsc, and then from the list's own.
    """
    path = user_path(path)
    lines = [_cells(line) for line in text_lines(path) if not line.lstrip().startswith("#")]
    lines = [cells for cells in lines if cells]
    start = next((i + 1 for i, c in enumerate(lines[:5]) if c[1:] and _HEADER.fullmatch(c[1])), 0)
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
