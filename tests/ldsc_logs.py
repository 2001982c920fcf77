"""Compare a script's log with one of ldsc's."""

import re

_NUMBER = re.compile(r"(?<![\w^./])-?\d+\.?\d*(e[-+]\d+)?(?![\w/%])")
# Times, file names and the meanings of columns.
_UNCOMPARED = re.compile(r"Printing|Beginning|.* finished at|Total time|\w+:\t")


def numbered_lines(text):
    """The lines below the call that hold a number or name an input, with paths cut short."""
    lines = text[text.index("Beginning analysis" if "Beginning" in text else "Interpreting") :]
    lines = [re.sub(r"\S*/(?=\S*\.[a-z])", "", line) for line in lines.splitlines()]
    return [
        " ".join(line.split())
        for line in lines
        if (_NUMBER.search(line) or line.startswith("Reading")) and not _UNCOMPARED.match(line)
    ]


def assert_same_log(ours, theirs):
    """Each of their lines with a number or an input is among ours, in the same order."""
    remaining = iter(numbered_lines(ours.read_text()))
    expected = numbered_lines(theirs.read_text())
    assert len(expected) > 5
    for line in expected:
        assert line in remaining, f"{line!r} is not in\n{ours.read_text()}"
