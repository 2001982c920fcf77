"""What the shell may complete each value to. Nothing here loads a heavy library."""

import glob
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from ldscope.options.score import MODELS

Completer = Callable[[click.Context, click.Parameter, str], list[Any]]


def names(listing: Callable[[], Iterable[str]], *, or_paths: bool = True) -> Completer:
    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        found = [name for name in listing() if name.startswith(typed)]
        if or_paths and not found:
            return [CompletionItem(typed, type="file")]
        if or_paths:  # a shell takes words or its own list of paths, and not both
            found += sorted(glob.glob(glob.escape(typed) + "*"))  # noqa: PTH207
        return [CompletionItem(name) for name in found]

    return complete


def references(*kinds: str) -> Completer:
    """Reference data of these kinds, or paths. With no kinds, all reference data and no paths."""

    def listing() -> Iterable[str]:
        from ldscope.api.reference import catalogue

        return [name for name, entry in catalogue().items() if entry.kind in kinds or not kinds]

    return names(listing, or_paths=bool(kinds))


def designs() -> list[str]:
    """The names of the designs that come with ldscope."""
    folder = Path(__file__).parents[1] / "simulate" / "designs"
    return sorted(file.stem for file in folder.glob("*.toml"))


def completer(kind: str) -> Completer:
    """The presets of a "model" or a "design", or else the reference data of a kind."""
    presets = {"model": names(lambda: MODELS), "design": names(designs)}
    return presets.get(kind, references(kind))


def add_by_metavar(parameter: click.Parameter) -> None:
    """Give a value with no completion of its own paths, or the words of a metavar like a|b."""
    if parameter._custom_shell_complete or isinstance(parameter.type, click.Choice):
        return
    metavar = parameter.metavar or ""
    if isinstance(parameter, click.Argument) or re.match("FILE|DIR|FOLDER|STORE|PREFIX", metavar):
        parameter._custom_shell_complete = names(tuple)
    elif words := [word for word in metavar.split("|") if re.fullmatch("[a-z]+", word)]:
        parameter._custom_shell_complete = names(lambda: words, or_paths=False)
