"""How a delimited text file is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice, takewhile

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", " ": "spaces"}
COMMENT = r"#(?!N/?A\b|NUM!|DIV/0!|VALUE!)"  # a spreadsheet's missing values start with # too
GROUPED = r"[+-]?[1-9]\d{0,2}(?:MARK\d{3})+"  # 1,234 or 1.234: the mark may set off thousands
MISSING = (
    *("", ".", "-", "--", "?", "NA", "N/A", "N.A.", "<NA>", "NAN", "-NAN", "NULL", "NONE", "\\N"),
    *("MISSING", "#NA", "#N/A", "#NUM!", "#DIV/0!", "#VALUE!"),
)

_SAMPLE_ROWS = 100
_MAX_HEAD_LINES = 100_000
_COMMENT = re.compile(COMMENT)
_WORD = re.compile(r"[^\s,;]+")
_VALUE = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Where a table starts in its file and how its cells are written."""

    separator: str
    """One of `SEPARATORS`. A space stands for any run of spaces and tabs."""
    names: tuple[str, ...]
    """The header's cells as written, less a leading #; all empty where there is no header."""
    header: str | None
    """The header's line."""
    skip: int
    """The number of lines above the rows."""
    first_row: tuple[str, ...]
    decimal_mark: str | None
    """None where the first rows do not tell."""
    mixed_marks: bool = False
    """Whether they have both decimal points and decimal commas."""


def name_key(name: str) -> str:
    """The form in which column names are compared.

    >>> name_key("p-value"), name_key("Effect allele")
    ('P_VALUE', 'EFFECT_ALLELE')
    """
    return name.strip().lstrip("#").upper().replace("-", "_").replace(".", "_").replace(" ", "_")


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, without quotes or padding."""
    if separator == " ":
        if '"' not in line:
            return line.split()
        line = line.replace("\t", " ").strip()
    cells = line.split(separator)
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return list(map(str.strip, cells))


def is_blank(line: str) -> bool:
    """Whether a line holds empty cells only."""
    return not line.strip(' \t\f,;"\xa0\x1a')


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a truth value, and so not like a name."""
    return bool(_VALUE.fullmatch(cell))


def find_layout(lines: Iterable[str], known: Collection[str], headerless: bool) -> Layout | None:
    """Find the header and the separator together; None if the file holds no table.

    The header is the line that, split at some separator, holds the most `known` names. If no
    line holds any, the file is taken to have no header where `headerless` allows that, and
    otherwise the header is the last line above the first number.
    """
    head = _head(lines)
    if not head:
        return None
    readings = [_Reading(head, separator) for separator in SEPARATORS]
    if named := _named_header(readings, {name_key(name) for name in known}):
        reading, index = named
        return (
            reading.bare() if headerless and reading.is_amid_list(index) else reading.below(index)
        )
    if headerless:
        widest = max(readings, key=_Reading.usual_width)
        return widest.bare() if widest.rows(0) else None
    guesses = [(reading, reading.last_above_values()) for reading in readings]
    reading, index = max(guesses, key=lambda g: (g[0].fits(g[1]), len(g[0].names(g[1]))))
    return reading.below(index)


def _head(lines: Iterable[str]) -> list[tuple[int, str]]:
    """The first lines that could be a header or a row, with their numbers."""
    head, rows = [], 0
    for number, line in enumerate(islice(lines, _MAX_HEAD_LINES), 1):
        if not (line.startswith("##") or is_blank(line)):
            head.append((number, line))
            rows += not _COMMENT.match(line)
            if rows == _SAMPLE_ROWS:
                break
    return head[-2 * _SAMPLE_ROWS :]


class _Reading:
    """The first lines, split at one separator."""

    def __init__(self, head: list[tuple[int, str]], separator: str) -> None:
        self.head = head
        self.separator = separator
        self.cells = [split(line, separator) for _, line in head]
        self.is_comment = [bool(_COMMENT.match(line)) for _, line in head]

    def rows(self, start: int) -> list[list[str]]:
        return [self.cells[i] for i in range(start, len(self.head)) if not self.is_comment[i]]

    def names(self, index: int) -> list[str]:
        line = self.head[index][1]
        return split(line[1:], self.separator) if line.startswith("#") else self.cells[index]

    def usual_width(self, start: int = 0) -> int:
        widths = Counter(map(len, self.rows(start)))
        return widths.most_common(1)[0][0] if widths else 0

    def fits(self, index: int) -> bool:
        return self.usual_width(index + 1) in (0, len(self.names(index)))

    def is_amid_list(self, index: int) -> bool:
        """Whether a line follows two words of a list, as where one with a header was appended."""
        lines = [line for _, line in self.head[: index + 1] if not _COMMENT.match(line)]
        return len(lines) > 2 and all(_WORD.fullmatch(line.strip()) for line in lines[-3:])

    def last_above_values(self) -> int:
        for index, cells in enumerate(self.cells[1:]):
            if any(is_value(cell) or cell.upper() in MISSING for cell in cells if cell):
                return index
        return self.is_comment.index(False) if False in self.is_comment else 0

    def below(self, index: int) -> Layout:
        """The layout with this line as its header."""
        names, rows = self.names(index), self.rows(index + 1)
        width = self.usual_width(index + 1)
        while len(names) > max(width, 1) and not names[-1]:
            names = names[:-1]
        if width == len(names) + 1 and _starts_with_row_numbers(rows):
            names = ["", *names]
        if names[:1] == ["Unnamed: 0"]:  # row numbers that pandas has read and saved again
            names = ["", *names[1:]]
        number, line = self.head[index]
        return self._layout(names, line, number, rows)

    def bare(self) -> Layout:
        """The layout without a header."""
        rows, width = self.rows(0), self.usual_width()
        while width > 1 and not any(any(row[width - 1 :]) for row in rows):
            width -= 1
        titles = list(takewhile(lambda cells: width > 2 and not any(cells[1:]), self.cells))
        skip = self.head[len(titles) - 1][0] if titles else 0
        return self._layout([""] * width, None, skip, self.rows(len(titles)))

    def _layout(
        self, names: list[str], header: str | None, skip: int, rows: list[list[str]]
    ) -> Layout:
        first_row = tuple(rows[0]) if rows else ()
        marks = _decimal_marks(rows)
        mark = marks[0] if len(marks) == 1 else None
        return Layout(self.separator, tuple(names), header, skip, first_row, mark, len(marks) > 1)


def _named_header(readings: list[_Reading], known: set[str]) -> tuple[_Reading, int] | None:
    best, best_rank = None, (1, False, 1.0, True)  # one name alone must also fit the rows
    keys = [name_key(line) for _, line in readings[0].head]
    most_names = [sum(map(key.__contains__, known)) for key in keys]
    for reading in readings:
        for index, most in enumerate(most_names):
            if most < best_rank[0]:
                continue
            names = reading.names(index)
            count = len(known.intersection(map(name_key, names)))
            share = count / max(1, sum(map(bool, names)))
            rank = (count, reading.fits(index), share, not reading.is_comment[index])
            if rank > best_rank:
                best, best_rank = (reading, index), rank
    return best


def _starts_with_row_numbers(rows: list[list[str]]) -> bool:
    """R's write.table numbers the rows and gives that column no name."""
    firsts = [row[0] for row in rows]
    numbered = all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts)
    return numbered and any(row[-1] for row in rows)


def _decimal_marks(rows: list[list[str]]) -> list[str]:
    """The marks of the first rows' numbers, going by those where they cannot mark thousands."""
    cells = "\n" + "\n".join(map("\n".join, rows)) + "\n"
    pattern = rf"\n(?!{GROUPED}\n)[+-]?\d*MARK\d+([eE][+-]?\d+)?\n"
    marks = [m for m in ".," if m in cells and re.search(pattern.replace("MARK", f"[{m}]"), cells)]
    millions = r"\n[1-9]\d{0,2}(MARK\d{3}){2,}\n"  # as in 45,409,011: the other mark is decimal
    return marks or [
        mark
        for mark, other in ((".", ","), (",", "."))
        if other in cells and re.search(millions.replace("MARK", f"[{other}]"), cells)
    ]
