"""The catalogue of public reference data, read from `catalogue.toml`, which explains the fields."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path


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
    table = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text("utf-8"))
    downloads = {key: Download(key, **fields) for key, fields in table["download"].items()}
    return {
        name: Entry(name, **fields | {"download": downloads[fields["download"]]})
        for name, fields in table["entry"].items()
    }
