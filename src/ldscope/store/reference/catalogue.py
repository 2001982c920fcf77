"""The catalogue of public reference data, read from `catalogue.toml`, which explains the fields."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from ldscope.errors import some


class UnusableError(Exception):
    """A file is not what the catalogue describes. The text continues "The file ..."."""


@dataclass(frozen=True)
class Kind:
    """What an entry is for, and the files that make one chromosome of it."""

    noun: str
    usage: str
    suffixes: tuple[str, ...] = ("",)
    is_prefix: bool = False  # whether commands take the path without the first suffix


_SCORE = "ldscope score PANEL --out STORE"
_FIT = "ldscope h2 SUMSTATS --out DIR --scores"
KINDS = {
    "scores": Kind("a score set", _FIT + " {}", (".l2.ldscore.gz", ".l2.M_5_50"), True),
    "weights": Kind("a set of weights", _FIT + " SCORES --weights {}", (".l2.ldscore.gz",), True),
    "frq": Kind("a set of frequencies", _FIT + " SCORES --frq {}", (".frq",), True),
    "panel": Kind("a genotype panel", "ldscope score {} --out STORE", (".bed", ".bim", ".fam")),
    "snps": Kind("a SNP list", _SCORE + " --regression-snps {}"),
    "map": Kind("a genetic map", _SCORE + " --genetic-map {}"),
    "genes": Kind("a gene model", 'gtf = "{}" in a model file'),
    "ancestral": Kind("an ancestral genome", _SCORE + " --ancestral {}"),
}


@dataclass(frozen=True)
class Download:
    """One file on a publisher's server. Several entries may share it."""

    key: str
    url: str
    page: str
    checksums: str | None = None
    md5: str | None = None
    megabytes: int | None = None

    @property
    def file_name(self) -> str:
        return self.url.rsplit("/", 1)[1]


@dataclass(frozen=True)
class Entry:
    """One named data set."""

    name: str
    kind: str
    title: str
    build: str
    citation: str
    download: Download
    pattern: str
    weights: str | None = None
    frq: str | None = None


@cache
def catalogue() -> dict[str, Entry]:
    """Every entry, by its name."""
    table = msgspec.toml.decode(Path(__file__).with_name("catalogue.toml").read_bytes())
    downloads = {key: fields | {"key": key} for key, fields in table["download"].items()}
    entries = {
        name: fields | {"name": name, "download": downloads[fields["download"]]}
        for name, fields in table["entry"].items()
    }
    return msgspec.convert(entries, dict[str, Entry])


def find(entry: Entry, files: Collection[str]) -> str:
    """The entry's path among `files`, in the form that commands take, with `@` if it has one."""
    kind = KINDS[entry.kind]
    suffix = kind.suffixes[0]
    name = re.escape(entry.pattern).replace(r"\*", "[^/]*").replace("@", r"(?<!\d)\d+")
    before, at, after = name.partition(r"(?<!\d)\d+")
    shape = re.compile(f"((?:.*/)?{before}){at}({after}){re.escape(suffix)}")
    stems = {("@" if at else "").join(m.groups()) for f in files if (m := shape.fullmatch(f))}
    if len(stems) != 1:
        found = f"several ({some(sorted(stems))})" if stems else f"none among {some(sorted(files))}"
        raise UnusableError(f"should hold one set of {entry.pattern}{suffix}, but has {found}")
    (stem,) = stems
    needed = [
        stem.replace("@", name) + end for name in map(str, range(1, 23)) for end in kind.suffixes
    ]
    if missing := [file for file in dict.fromkeys(needed) if file not in files]:
        raise UnusableError(f"lacks {some(missing)}")
    return stem if kind.is_prefix else stem + suffix
