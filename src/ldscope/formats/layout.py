"""How a delimited text file is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, takewhile

from ldscope.formats.spellings import SNP_NAMES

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
_MARKED_ID = re.compile(r"#+[^#\s]")
_VARIANT_ID = re.compile(r"rs\d|\w+:\d")
_WORD = re.compile(r"[^\s,;]+")
_VALUE = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?|true|false", re.IGNORECASE)
# Row labels are the row names that R saves, and the index that pandas saves. These names are
# what pandas, R, readr, tibble and data.table call labels that they have read again or kept.
_ALWAYS_LABELS = re.compile(
    r"(Unnamed(: |\.\.)\d+|X?\.\.\.\d+|__index_level_\d+__|[Rr]ow\.names|rowname)([._]\w+)*"
)
_PERHAPS_LABELS = re.compile(
    r"(X|X1|V1|rn|level_0|column_1|_n|(?i:index|idx|obs|row([._]?(id|nr|no|num|number))?))"
    r"(\.\d+|[._][xy])*"
)
_NEXT = {"X": "Y", "X1": "X2", "V1": "V2", "column_1": "column_2"}  # beside which they are data


@dataclass(frozen=True)
class Layout:
    """Where a table starts in its file and how its cells are written."""

    separator: str
    """One of `SEPARATORS`. A space stands for any run of spaces and tabs."""
    names: tuple[str, ...]
    """The header's cells as written, less a leading #; all empty where there is no header.
    Row labels are left out, here and in `rows`, unless they serve as the IDs."""
    header: str | None
    """The header's line."""
    skip: int
    """The number of lines above the rows."""
    rows: tuple[tuple[str, ...], ...]
    """The cells of the first rows."""
    width: int
    """The number of cells on a line, with any row labels."""
    places: tuple[int, ...]
    """The place on a line of each of `names`."""
    decimal_mark: str | None
    """None where the first rows do not tell."""
    mixed_marks: bool = False
    """Whether they have both decimal points and decimal commas."""
    marked_rows: bool = False
    """Whether a row may begin with #."""

    @property
    def first_row(self) -> tuple[str, ...]:
        return self.rows[0] if self.rows else ()

    def column(self, index: int) -> list[str]:
        """A column's cells in the first rows."""
        return [row[index] for row in self.rows if len(row) > index]

    def without(self, labels: Collection[int]) -> "Layout":
        """The layout less these columns of row labels."""
        if not labels:
            return self

        def rest(cells: Sequence) -> tuple:
            return tuple(cell for index, cell in enumerate(cells) if index not in labels)

        rows = tuple(map(rest, self.rows))
        return replace(self, names=rest(self.names), places=rest(self.places), rows=rows)

    def is_comment(self, line: str) -> bool:
        """Where rows may begin with #, a line that is shaped like the others is one of them."""
        if not _COMMENT.match(line):
            return False
        cells = split(line, self.separator)
        if not self.marked_rows or len(cells) < self.width or any(cells[self.width :]):
            return True
        numbers = [
            cells[place]
            for index, place in enumerate(self.places[2:], 2)  # after an FID and an IID
            if all(map(is_value, self.column(index)))
        ]
        is_id = " " not in cells[0] and bool(_MARKED_ID.match(cells[0]) or numbers)
        return not (is_id and all(is_value(x) or x.upper() in MISSING for x in numbers))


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


def find_layout(
    lines: Iterable[str],
    known: Collection[str],
    headerless: bool,
    ids: Sequence[str] = (),
    marked_rows: bool = False,
) -> Layout | None:
    """Find the header, the separator and any row labels; None if the file holds no table.

    The header is the line that, split at some separator, holds the most `known` names. If no
    line holds any, the file is taken to have no header where `headerless` allows that, and
    otherwise the header is the last line above the first number.
    """
    head = _head(lines, marked_rows)
    if not head:
        return None
    readings = [_Reading(head, separator, marked_rows) for separator in SEPARATORS]
    keys = {name_key(name) for name in known}
    if named := _named_header(readings, keys):
        reading, index = named
        if headerless and reading.is_amid_list(index):
            return reading.bare()
        return _less_labels(reading.below(index), keys, ids)
    if headerless:
        widest = max(readings, key=_Reading.usual_width)
        return _without_known_names(widest, ids) if widest.rows(0) else None
    guesses = [(reading, reading.last_above_values()) for reading in readings]
    reading, index = max(guesses, key=lambda g: (g[0].fit(g[1]), len(g[0].names(g[1]))))
    return _less_labels(reading.below(index), keys, ids)


def _less_labels(layout: Layout, known: Collection[str], ids: Sequence[str]) -> Layout:
    """Leave out the row labels. Those that are text serve as `ids`, if no column has such a name.

    Without `ids`, as for a GWAS, named columns of text stay, since the user may ask for one, and
    row names serve only if they look like variants' IDs.
    """
    names = list(layout.names)
    labels = label_columns(names, layout.rows)
    labels = [index for index in labels if name_key(names[index]) not in known]
    texts = [
        index for index in labels if not all(map(is_value, filter(None, layout.column(index))))
    ]
    if not ids:
        labels = [index for index in labels if not (index in texts and names[index])]
        texts = [i for i in labels if any(map(_VARIANT_ID.match, layout.column(i)))]
        ids = SNP_NAMES
    if texts and not {*map(name_key, ids)} & {*map(name_key, names)}:
        names[texts[-1]] = ids[0]
        labels.remove(texts[-1])
    return replace(layout, names=tuple(names)).without(labels)


def _without_known_names(reading: "_Reading", ids: Sequence[str]) -> Layout:
    """A table that is read by position. A first line that R or pandas gave it is not a row."""
    first = reading.is_comment.index(False)
    headed = reading.below(first)
    labels = label_columns(headed.names, headed.rows)
    names = headed.without(labels).names
    is_default = are_default_names(names)
    if labels:
        is_header = is_default or not any(is_value(name) or not name for name in names)
        is_header &= are_labels(headed.column(0))
    else:  # 0 1, or a lone x or V1, may be IDs
        is_header = is_default and (names[1:2] == ("V2",) or headed.header == '"x"')
    if not is_header:
        return reading.bare()
    layout, values = _less_labels(headed, (), ids), headed.column(len(labels))
    is_list = len(names) == 1 and are_labels(values) and not any(map(is_value, values))
    if len(layout.names) > len(names) and not is_list:  # the labels are the IDs
        return layout
    return replace(headed.without(labels), names=("",) * len(names), header=None)


def _head(lines: Iterable[str], marked_rows: bool) -> list[tuple[int, str]]:
    """The first lines that could be a header or a row, with their numbers."""
    head, rows = [], 0
    for number, line in enumerate(islice(lines, _MAX_HEAD_LINES), 1):
        if not (line.startswith("##") or is_blank(line)):
            head.append((number, line))
            rows += not _COMMENT.match(line) or (marked_rows and bool(_MARKED_ID.match(line)))
            if rows == _SAMPLE_ROWS:
                break
    return head[-2 * _SAMPLE_ROWS :]


class _Reading:
    """The first lines, split at one separator."""

    def __init__(self, head: list[tuple[int, str]], separator: str, marked_rows: bool) -> None:
        self.head = head
        self.separator = separator
        self.cells = [split(line, separator) for _, line in head]
        self.marked_rows = marked_rows
        self.is_comment = [bool(_COMMENT.match(line)) for _, line in head]
        if marked_rows and all(self.is_comment[1:]):  # every ID begins with #
            self.is_comment = [not _MARKED_ID.match(line) and line[0] == "#" for _, line in head]

    def rows(self, start: int) -> list[list[str]]:
        return [self.cells[i] for i in range(start, len(self.head)) if not self.is_comment[i]]

    def names(self, index: int) -> list[str]:
        line = self.head[index][1]
        return split(line[1:], self.separator) if line.startswith("#") else self.cells[index]

    def usual_width(self, start: int = 0) -> int:
        widths = Counter(map(len, self.rows(start)))
        return widths.most_common(1)[0][0] if widths else 0

    def fit(self, index: int) -> int:
        """How well a line fits the rows as their header, from 0. One cell fits any separator."""
        width = len(self.names(index))
        if self.usual_width(index + 1) in (0, width):
            return 3 if width > 1 else 1
        return 2 * self.lacks_label_name(index)

    def lacks_label_name(self, index: int) -> bool:
        """Whether a line is a header as R's write.table makes it, with no cell for row names."""
        names, rows = self.names(index), self.rows(index + 1)
        if self.usual_width(index + 1) != len(names) + 1 or not any(row[-1] for row in rows):
            return False
        labels = [row[0] for row in rows]
        if self.is_comment[index] or not are_labels(labels):
            return False
        is_quoted = self.head[-1][1].startswith('"')
        if len(names) == 1 and self.separator == ",":  # or a column with decimal commas
            return is_quoted
        if is_quoted or are_row_numbers(labels):
            return True
        if len(names) == 1:  # it may be a title, or head a list of names that hold spaces
            return self.separator != " " and " " not in names[0]
        # Numbers under a first name such as SNP: it is the last column that lacks its name.
        return not (
            name_key(names[0]) in SNP_NAMES and all(is_value(row[1]) for row in rows if row[1:])
        )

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
        if self.lacks_label_name(index):
            names = ["", *names]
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
        marks = _decimal_marks(rows)
        mark = marks[0] if len(marks) == 1 else None
        return Layout(
            self.separator,
            tuple(names),
            header,
            skip,
            rows=tuple(map(tuple, rows)),
            width=len(names),
            places=tuple(range(len(names))),
            decimal_mark=mark,
            mixed_marks=len(marks) > 1,
            marked_rows=self.marked_rows,
        )


def _named_header(readings: list[_Reading], known: set[str]) -> tuple[_Reading, int] | None:
    best, best_rank = None, (1, 0, 1.0, True)  # one name alone must also fit the rows
    keys = [name_key(line) for _, line in readings[0].head]
    most_names = [sum(map(key.__contains__, known)) for key in keys]
    for reading in readings:
        for index, most in enumerate(most_names):
            if most < best_rank[0]:
                continue
            if reading.separator == " " and readings[0].fit(index) == 3 > reading.fit(index):
                continue  # the line fits at its tabs, so the spaces are within names
            names = reading.names(index)
            count = len(known.intersection(map(name_key, names)))
            share = count / max(1, sum(map(bool, names)))
            rank = (count, reading.fit(index), share, not reading.is_comment[index])
            if rank > best_rank:
                best, best_rank = (reading, index), rank
    return best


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


def is_label_name(name: str) -> bool:
    """Whether a column of this name holds row labels, whatever its cells.

    >>> [is_label_name(name) for name in ("", "Unnamed: 0.1", "...1", "X")]
    [True, True, True, False]
    """
    return not name or bool(_ALWAYS_LABELS.fullmatch(name))


def label_columns(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    """The columns of row labels, judged by a header and the first rows.

    Data may be called X or index too, so such a column must also look like labels.
    """
    labels: list[int] = []
    for index, name in enumerate(names):
        is_leading = index == len(labels)
        if is_label_name(name):
            if name or is_leading:
                labels.append(index)
        elif (like := _PERHAPS_LABELS.fullmatch(name)) and (is_leading or like[1] == "X"):
            cells = [row[index] for row in rows if len(row) > index]
            is_text = is_leading and all(re.match(r"[^\W\d]|\d+[:_]", cell) for cell in cells)
            could = len(cells) > 2 and (are_labels if is_text else are_row_numbers)(cells)
            counts = cells[:3] in (["0", "1", "2"], ["1", "2", "3"]) and name == "X"
            if could and (counts or _NEXT.get(name) not in names):
                labels.append(index)
    return labels if len(labels) < len(names) else labels[:-1]


def are_labels(cells: Sequence[str]) -> bool:
    """Whether these could label rows."""
    return all(cells) and (len(set(cells)) == len(cells) or are_row_numbers(cells))


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Whole numbers that all differ or, as in tables that pandas has joined, mostly count up.

    >>> [are_row_numbers(cells) for cells in ("7193", "0123012", "1122", "01010", "ab")]
    [True, True, False, False, False]
    """
    if not all(map(str.isdecimal, cells)):
        return False
    steps = sum(int(after) == int(before) + 1 for before, after in pairwise(cells))
    return len(set(cells)) == len(cells) or (2 * steps > len(cells) and len(set(cells)) > 2)


def are_default_names(names: Sequence[str]) -> bool:
    """Whether these are what R or pandas writes above columns that have no names."""
    counted = range(len(names))
    return list(names) in (["x"], [f"V{i + 1}" for i in counted], [str(i) for i in counted])
