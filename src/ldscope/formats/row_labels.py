"""The one rule for row labels: the row names that R saves, and the index that pandas saves."""

import re
from collections.abc import Sequence
from itertools import pairwise

# What pandas, R, readr, tibble and data.table call labels that they have read again or kept.
_ALWAYS = re.compile(
    r"(Unnamed(: |\.\.)\d+|X?\.\.\.\d+|__index_level_\d+__|[Rr]ow\.names|rowname)([._]\w+)*"
)
_PERHAPS = re.compile(
    r"(X|X1|V1|rn|level_0|column_1|_n|(?i:index|idx|obs|row([._]?(id|nr|no|num|number))?))"
    r"(\.\d+|[._][xy])*"
)
_NEXT = {"X": "Y", "X1": "X2", "V1": "V2", "column_1": "column_2"}  # beside which they are data


def is_label_name(name: str) -> bool:
    """Whether a column of this name holds row labels, whatever its cells.

    >>> [is_label_name(name) for name in ("", "Unnamed: 0.1", "...1", "X")]
    [True, True, True, False]
    """
    return not name or bool(_ALWAYS.fullmatch(name))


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
        elif (like := _PERHAPS.fullmatch(name)) and (is_leading or like[1] == "X"):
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
