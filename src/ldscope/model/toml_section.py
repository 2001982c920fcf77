"""The TOML of model and design files, with typed access whose errors say where they are."""

import math
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ldscope.errors import InputError, nearest
from ldscope.formats.files import expand, user_path
from ldscope.model.pairs import NO_LIMIT
from ldscope.model.window import BASE_PAIRS

_MAX_BYTES = 16 << 20
_MOST_PARTS, _MOST_MARKS = 16, 200_000
_TEXT_OR_COMMENT = re.compile(  # closing quotes are optional, so that nothing is scanned twice
    r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}'
    r"|'''(?:[^']|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]|\\.)*+"?'
    r"|'[^'\n]*+'?"
    r"|#.*"
)
_LONG_KEY = re.compile(rf"(?:\.[\w \t-]*+){{{_MOST_PARTS}}}")
_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
_Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_LENGTH_UNITS = {"": 1} | {unit.lower(): size for unit, size in BASE_PAIRS.items()}


def find_toml(name: str, kind: str, presets: Collection[str], chain: tuple[Path, ...]) -> Path:
    """The model or design file that the last of a `chain` of such files names, or else the user."""
    path = (chain[-1].parent if chain else Path()) / user_path(name)
    if not path.is_file():
        hint = nearest(name, presets)
        raise InputError(f"There is no {kind} named {name!r}, and no file {path}. {hint}")
    if (path := path.parent.resolve() / path.name) in chain:
        verb = "includes" if kind == "model" else "extends"
        raise InputError(f"{path} {verb} itself, by way of {chain[-1]}. Remove that entry.")
    return path


def parse_toml(path: Path, kind: str) -> dict[str, Any]:
    """The contents of a model or design file, within limits on its size and structure."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) <= _MAX_BYTES:
            text = content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
            _check_structure(text)
            return msgspec.toml.decode(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, msgspec.DecodeError, RecursionError) as error:  # also endless nesting
        raise InputError(
            f"{path} is not a {kind} file in TOML: {error}. Save it as UTF-8, with text in "
            "straight quotes, / in paths, and [[snp]] or [[pair]] above each term."
        ) from error
    raise InputError(f"{path} is too large for a {kind} file. Give data with --annot.")


def _check_structure(text: str) -> None:
    """The parser's memory grows with the square of a key's parts, and by a kilobyte a table."""
    bare = _TEXT_OR_COMMENT.sub("", text)
    if _LONG_KEY.search(bare):
        raise ValueError(f"a key or a table's name has over {_MOST_PARTS} dotted parts")
    if sum(map(bare.count, ".[{")) > _MOST_MARKS:
        raise ValueError(f"it has over {_MOST_MARKS:,} tables, lists and dots")


@dataclass(frozen=True)
class TomlSection:
    """One TOML table, whose values are checked as they are asked for."""

    values: dict[str, Any]
    file: Path
    where: str

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")

    def wrong(self, key: str, expected: str) -> InputError:
        return self.error(f"`{key}` must be {expected}, not {self.values[key]!r:.200}.")

    def allow(self, keys: Collection[str]) -> None:
        for key, value in self.values.items():
            if key == "include" and key not in keys:
                raise self.error(f"move `include = {value!r}` above the first term.")
            if key not in keys:
                raise self.error(f"there is no key `{key}`. {nearest(key, sorted(keys))}")

    def typed(self, key: str, kind: Any, expected: str, default: Any = None) -> Any:
        """A key's value as the type `kind`, which `expected` puts into words."""
        try:
            return msgspec.convert(self.values[key], kind) if key in self.values else default
        except msgspec.ValidationError as error:
            raise self.wrong(key, expected) from error

    def sections(self, key: str) -> list["TomlSection"]:
        tables = self.typed(key, list[dict], f"terms that begin [[{key}]], in double brackets", [])
        return [
            TomlSection(table, self.file, f"{self.file}, [[{key}]] {table.get('name') or number}")
            for number, table in enumerate(tables, 1)
        ]

    def text(self, key: str) -> str:
        if key not in self.values:
            raise self.error(f'`{key}` is missing. Add {key} = "...".')
        if not (value := self.typed(key, _Text, "text in quotes")).isprintable():
            raise self.wrong(key, "text in quotes")
        return value

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if key in self.values else None

    def texts(self, key: str, choices: Collection[str] | None = None) -> tuple[str, ...]:
        given = self.typed(key, list[str] | str, "a list of names in quotes", [])
        items = given if isinstance(given, list) else [given]
        for item in items:
            if choices is not None and item not in choices:
                raise self.error(f"`{key}` cannot be {item!r}. {nearest(item, choices)}")
        return tuple(dict.fromkeys(items))

    def choice(self, key: str, choices: Collection[str]) -> str:
        self.text(key)
        return self.texts(key, choices)[0]

    def table(self, key: str) -> "TomlSection":
        values = self.typed(key, dict, "a table, such as { column = value }", {})
        return TomlSection(values, self.file, f"{self.where}, `{key}`")

    def path(self, key: str) -> str:
        pattern = str(self.file.parent / user_path(self.text(key)))
        try:
            expand(pattern)
        except InputError as error:
            raise self.error(f"{error} Paths start from the model file's folder.") from error
        return pattern

    def number(self, key: str, default: float) -> float:
        return self.typed(key, _Finite, "a number", float(default))

    def length(self, key: str) -> int:
        length = base_pairs(self.values.get(key, 0))
        if length is None:
            raise self.wrong(key, 'a length, such as 500 (base pairs) or "100kb"')
        return length


def base_pairs(value: object) -> int | None:
    """A number of base pairs, or text such as "100kb"; None for anything else."""
    if value == math.inf:
        return NO_LIMIT
    found = re.fullmatch(r"(\d+\.?\d*) ?(|bp|kb|mb)", str(value).lower())
    if found is None:
        return None
    length = round(min(float(found[1]) * _LENGTH_UNITS[found[2]], NO_LIMIT), 3)
    return int(length) if length == int(length) else None
