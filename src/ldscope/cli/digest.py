"""What is to be said of many traits, with each kind of note once."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ldscope.cli import terminal
from ldscope.errors import some, span

Traits = Mapping[str, Mapping[str, Any]]  # as in result.json
_FIGURE = r"(?:-?\b\d[\w.,%+-]*|\w+_\w+,?)"  # a number, or a term's name
_FIGURES = re.compile(rf"{_FIGURE}(?: {_FIGURE})*(?: and \d+ more)?")


@contextmanager
def grouping(traits: dict[str, Any]) -> Iterator[None]:
    """Hold back each trait's log. The block fills `traits`, which are then told of together."""
    held: list[logging.LogRecord] = []

    def passes(record: logging.LogRecord) -> bool:
        of_a_fit = record.name.startswith(("ldscope.engine", "ldscope.analyses", "ldscope.cluster"))
        if holds := of_a_fit and bool(re.match("  |.*: ", record.getMessage(), re.DOTALL)):
            held.append(record)
        return not holds

    terminal.handler.addFilter(passes)
    try:
        yield
    finally:
        terminal.handler.removeFilter(passes)
    if traits:
        _tell(traits, {r.getMessage() for r in held if r.levelno >= logging.WARNING})
    told = ("  ", *(f"{name}: " for name in traits))
    for record in held:
        if not record.getMessage().startswith(told):
            terminal.handler.emit(record)


def alike(messages: Iterable[tuple[str, str]]) -> list[tuple[list[str], str]]:
    """Group (name, message) by all but the figures, and give each group's first message.

    >>> alike([("a", "h2 is -0.1."), ("b", "No N."), ("c", "h2 is -0.25.")])
    [(['a', 'c'], 'h2 is -0.1.'), (['b'], 'No N.')]
    """
    groups: dict[str, tuple[list[str], str]] = {}
    for name, message in messages:
        groups.setdefault(_FIGURES.sub("#", message), ([], message))[0].append(name)
    return list(groups.values())


def _tell(traits: Traits, warnings: set[str]) -> None:
    used = span([trait["n_snps"] for trait in traits.values()])
    terminal.note(f"{some(traits, 3)}: {used} SNPs in the regression.")
    for names, reason, counts in _losses(traits):
        where = "" if len(names) == len(traits) else f" ({some(names, 3)})"
        terminal.note(f"  {span(counts)} left out: {reason}{where}")

    notes = [(name, note) for name, trait in traits.items() for note in trait["notes"]]
    for warns, say in ((False, terminal.note), (True, terminal.tell)):
        chosen = [pair for pair in notes if (": ".join(pair) in warnings) == warns]
        said = set(chosen)
        for names, message in alike(chosen):
            same = all((name, message) in said for name in names)
            say(("Warning: " if warns else "  ") + _of(names, message, same, len(traits), warns))


def _losses(traits: Traits) -> Iterator[tuple[list[str], str, list[int]]]:
    """Reasons that differ in a figure, such as each trait's own cutoff, are one."""
    groups: dict[str, list[tuple[str, str, int]]] = defaultdict(list)
    for name, trait in traits.items():
        for reason, count in trait["snps_lost"].items():
            if count:
                groups[_FIGURES.sub("its limit", reason)].append((name, reason, count))
    for general, group in groups.items():
        names, reasons, counts = map(list, zip(*group, strict=True))
        yield names, reasons[0] if len(set(reasons)) == 1 else general, counts


def _of(names: Sequence[str], message: str, same: bool, total: int, warns: bool) -> str:
    """Figures that are one trait's own are never put down to the others."""
    everyone = len(names) == total > 1
    if not same:
        others = "" if everyone else f" Likewise {some(names[1:], 3)}."
        return f"{'all ' * everyone}{len(names):,} traits, such as {names[0]}: {message}{others}"
    if everyone:
        return f"all {total:,} traits: {message}" if warns else message
    return f"{some(names, 3)}: {message}"
