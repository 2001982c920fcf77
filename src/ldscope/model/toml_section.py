"""The TOML of model and design files, with typed access whose errors say where they are."""

import math
import re
import sys
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldscope.errors import InputError
from ldscope.formats.files import expand, user_path
from ldscope.model.pairs import NO_LIMIT
from ldscope.model.spelling import nearest
from ldscope.model.window import BASE_PAIRS

_MAX_BYTES = 16 << 20
_LENGTH_UNITS = {"": 1} | {unit.lower(): size for unit, size in BASE_PAIRS.items()}


def parse_toml(path: Path, kind: str) -> dict[str, Any]:
    try:
        if path.stat().st_size <= _MAX_BYTES:
            return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:  # also an endless number, or nesting
        raise InputError(
            f"{path} is not a {kind} file in TOML: {error}. Save it as UTF-8, with text in "
            "straight quotes, / in paths, and [[snp]] or [[pair]] above each term."
        ) from error
    raise InputError(f"{path} is too large for a {kind} file. Give data with --annot.")


@dataclass(frozen=True)
class Section:
    """One TOML table."""

    values: dict[str, Any]
    file: Path
    where: str

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")

    def wrong(self, key: str, expected: str) -> InputError:
        return self.error(f"`{key}` must be {expected}, not {self.values[key]!r}.")

    def allow(self, keys: Collection[str]) -> None:
        for key, value in self.values.items():
            if key == "include" and key not in keys:
                raise self.error(f"move `include = {value!r}` above the first term.")
            if key not in keys:
                raise self.error(f"there is no key `{key}`. {nearest(key, sorted(keys))}")

    def sections(self, key: str) -> list["Section"]:
        tables = self.values.get(key, [])
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise self.error(f"start each term with [[{key}]], in double brackets.")
        return [
            Section(table, self.file, f"{self.file}, [[{key}]] {table.get('name') or number}")
            for number, table in enumerate(tables, 1)
        ]

    def text(self, key: str) -> str:
        if key not in self.values:
            raise self.error(f'`{key}` is missing. Add {key} = "...".')
        value = self.values[key]
        if not (isinstance(value, str) and value.strip() and value.isprintable()):
            raise self.wrong(key, "text in quotes")
        return value

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if key in self.values else None

    def texts(self, key: str, choices: Collection[str] | None = None) -> tuple[str, ...]:
        given = self.values.get(key, [])
        items = given if isinstance(given, list) else [given]
        if not all(isinstance(item, str) for item in items):
            raise self.wrong(key, "a list of names in quotes")
        for item in items:
            if choices is not None and item not in choices:
                raise self.error(f"`{key}` cannot be {item!r}. {nearest(item, choices)}")
        return tuple(dict.fromkeys(items))

    def choice(self, key: str, choices: Collection[str]) -> str:
        self.text(key)
        return self.texts(key, choices)[0]

    def table(self, key: str) -> "Section":
        if not isinstance(values := self.values.get(key, {}), dict):
            raise self.wrong(key, "a table, such as { column = value }")
        return Section(values, self.file, f"{self.where}, `{key}`")

    def path(self, key: str) -> str:
        pattern = str(self.file.parent / user_path(self.text(key)))
        try:
            expand(pattern)
        except InputError as error:
            raise self.error(f"{error} Paths start from the model file's folder.") from error
        return pattern

    def number(self, key: str, default: float) -> float:
        value = self.values.get(key, default)
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            raise self.wrong(key, "a number")
        return float(value)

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
