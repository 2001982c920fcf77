"""The traits of a fit, each with its own file and settings, from the options or from `--traits`."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from statistics import NormalDist
from typing import Any

import polars as pl

from ldscope.errors import InputError, remedy, some
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.frames import Frame, to_polars
from ldscope.formats.layout import name_key
from ldscope.formats.text import Column, convert, open_table
from ldscope.notices import Notice, notice
from ldscope.options import flag_of
from ldscope.options.fits import FitOptions, LdscOptions, PerTrait
from ldscope.sumstats.reader import Reader
from ldscope.sumstats.sizes import SizeOptions
from ldscope.sumstats.sources import Source

_NUMBERS = ("n", "sample_prevalence", "population_prevalence")
_TABLE_COLUMNS = {name.upper(): name for name in ("name", "path", "columns", "panel", *_NUMBERS)}
_TABLE_COLUMNS |= {"SAMP_PREV": "sample_prevalence", "POP_PREV": "population_prevalence"}


@dataclass(frozen=True)
class TraitInput:
    """One trait's summary statistics, and the options that may differ between traits."""

    name: str
    source: Source
    columns: Mapping[str, str]
    n: float | None = None
    n_replaces: bool = True
    """Whether `n` beats the file's own N. One `--n` for several traits does not."""
    sample_prevalence: float | None = None
    population_prevalence: float | None = None
    intercept: float | None = None
    two_step: float | None = None

    def __post_init__(self) -> None:
        _check_prevalence("sample", self.sample_prevalence)
        _check_prevalence("population", self.population_prevalence)
        if self.intercept is not None and not 0 <= self.intercept < math.inf:
            flag = remedy("--intercept", "--intercept-h2")
            raise InputError(f"{flag} must be at least 0, not {self.intercept:g}.")
        if self.two_step and self.intercept is not None:
            raise InputError("--two-step estimates the intercept. Do not fix it as well.")

    @property
    def sizes(self) -> SizeOptions:
        """How to choose N. An effective N goes with a sample prevalence of 0.5."""
        is_liability = bool(self.population_prevalence) and self.sample_prevalence in (None, 0.5)
        return SizeOptions(self.n, self.n_replaces, is_liability)

    @property
    def liability_scale(self) -> float | None:
        """The factor from the observed scale, if the trait has both prevalences."""
        sample, population = self.sample_prevalence, self.population_prevalence
        return liability_factor(sample, population) if sample and population else None


def liability_factor(sample: float, population: float) -> float:
    """The factor from the observed scale to the liability scale (Lee et al. 2011).

    It is K^2 (1 - K)^2 / [P (1 - P) phi(t)^2], for prevalences P and K and the threshold t.

    >>> round(liability_factor(0.5, 0.01), 6)
    0.551907
    """
    for name, value in (("sample", sample), ("population", population)):
        _check_prevalence(name, value)
    normal = NormalDist()
    density = normal.pdf(normal.inv_cdf(population))
    return (population * (1 - population) / density) ** 2 / (sample * (1 - sample))


def _check_prevalence(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < 1:
        raise InputError(
            f"A {name} prevalence must lie between 0 and 1, not {value:g}. Give 5% as 0.05."
        )


def settle_prevalence(
    sample: float | None, population: float | None, reader: Reader
) -> tuple[float | None, list[Notice]]:
    """The sample prevalence that goes with a trait's N, and what to say of it.

    Without a population prevalence there is none. `reader` has read the whole file.
    """
    if population is None:
        if sample is not None:
            raise InputError("A sample prevalence needs --population-prevalence too.")
        return None, []
    if reader.effective_n:
        if sample not in (None, 0.5):
            raise InputError(
                "N is an effective sample size, which goes with a sample prevalence of 0.5, not "
                f"{sample:g}. Leave out --sample-prevalence, or give the total N with --n."
            )
        return 0.5, [notice("sample_prevalence", case="effective", prevalence=0.5)]
    if sample is not None:
        return sample, []
    if (case_share := reader.cases.case_share) is None:
        raise InputError(
            "The file has no counts of cases and controls that add up to its N. Give the share of "
            "cases with --sample-prevalence, or --column N_EFF=N if N is an effective sample size."
        )
    return case_share, [notice("sample_prevalence", case="counts", prevalence=case_share)]


def trait_inputs(options: FitOptions, named: Mapping[str, Source]) -> list[TraitInput]:
    """The `named` traits, or those of `options.traits`, whose cells beat the other options."""
    if named and options.traits is not None:
        raise InputError("Give summary statistics or --traits, not both.")
    rows: dict[str, dict[str, Any]] = {name: {"source": source} for name, source in named.items()}
    if options.traits is not None:
        rows = _read_table(options.traits)
    if not rows:
        raise InputError("No summary statistics were given. Give at least one file, or --traits.")
    by_trait = {
        name: per_trait(getattr(options, name), list(rows), flag_of(name))
        for name in ("sample_prevalence", "population_prevalence", "intercept")
    }
    shared = {
        "n": options.n,
        "two_step": options.two_step if isinstance(options, LdscOptions) else None,
    }
    if options.no_intercept:
        shared["intercept"] = 1
    columns = {field.upper(): column for field, column in (options.columns or {}).items()}
    inputs = []
    for name, row in rows.items():
        given: dict[str, Any] = {key: values[name] for key, values in by_trait.items()} | shared
        given |= row | {"columns": columns | row.get("columns", {})}
        inputs.append(TraitInput(name, n_replaces="n" in row or len(rows) == 1, **given))
    return inputs


def per_trait(values: PerTrait, traits: Sequence[str], option: str) -> dict[str, float | None]:
    """One value for all traits, one for each, or some by name. None and NaN stand for no value.

    >>> per_trait([0.1, math.nan], ["a", "b"], "--x")
    {'a': 0.1, 'b': None}
    """
    given: Any = values
    if hasattr(given, "to_dict") and any(isinstance(key, str) for key in given.to_dict()):
        given = given.to_dict()  # a pandas series, by trait
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in traits]:
            raise InputError(f"{option} names {some(unknown)}, but the traits are {some(traits)}.")
        given = [given.get(trait) for trait in traits]
    listed = list(given) if hasattr(given, "__len__") else [given]
    if len(listed) not in (1, len(traits)):
        raise InputError(
            f"{option} has {len(listed)} values for {len(traits)} traits. Give one for each, with "
            "NA for a trait that has none."
        )
    known = [None if v is None or math.isnan(v) else float(v) for v in listed]
    return dict(zip(traits, known * (len(traits) // len(known)), strict=True))


def _read_table(traits: PathLike | Frame) -> dict[str, dict[str, Any]]:
    """Each trait's filled cells, as fields of `TraitInput`. Paths are relative to the file."""
    label, folder, mark = "`traits`", Path(), "."
    if isinstance(traits, str | os.PathLike):
        table = open_table(traits, _TABLE_COLUMNS)
        label, folder, mark = str(traits), table.path.parent, table.layout.decimal_mark or "."
        cells = table.read({name: Column(i) for i, name in enumerate(table.names) if name})
    else:
        cells = to_polars(traits, label, ["name"])
    cells = _known_columns(cells, label)
    for name in set(_NUMBERS).intersection(cells.columns):
        numbers, bad = convert(cells[name], pl.Float64, mark)
        if bad is not None:
            raise InputError(f"{label} has {cells[name][bad]!r} for {name}. Give a number.")
        cells = cells.with_columns(numbers)
    rows: dict[str, dict[str, Any]] = {}
    for number, whole_row in enumerate(cells.iter_rows(named=True), 1):
        name, path = whole_row.pop("name"), whole_row.pop("path")
        row = {key: cell for key, cell in whole_row.items() if cell not in (None, "", "NA", ".")}
        if not (name and path):
            raise InputError(f"Trait {number} of {label} lacks its name or its path. Add it.")
        if name.casefold() in map(str.casefold, rows):
            raise InputError(f"{label} has two traits named {name}. Give each a name of its own.")
        if "panel" in row:
            raise InputError(f"{label} gives {name} a panel, which no fit takes. Leave it empty.")
        if "columns" in row:
            row["columns"] = _fields(row["columns"], f"{name} in {label}")
        rows[name] = row | {"source": folder / user_path(path)}
    return rows


def _known_columns(cells: pl.DataFrame, label: str) -> pl.DataFrame:
    """Other columns are the user's own notes, unless their names are nearly ours."""
    found: dict[str, pl.Series] = {}
    for column in cells:
        key = name_key(column.name)
        if (name := _TABLE_COLUMNS.get(key)) in found:
            raise InputError(f"{label} has two columns for {name}. Keep one.")
        if name:  # a frame's cells may be Path objects, which Polars cannot cast
            found[name] = pl.Series([c if c is None else str(c) for c in column], dtype=pl.String)
        elif near := get_close_matches(key, _TABLE_COLUMNS, 1, cutoff=0.7):
            raise InputError(
                f"{label} has a column {column.name}, which would be ignored. Call it "
                f"{_TABLE_COLUMNS[near[0]]} if that is meant, or else by a less similar name."
            )
    if lacking := [name for name in ("name", "path") if name not in found]:
        raise InputError(f"{label} has no column {some(lacking)}. It needs name and path.")
    return pl.DataFrame(found)


def _fields(text: str, where: str) -> dict[str, str]:
    """
    >>> _fields("z=wald 'A1=tested allele'", "")
    {'Z': 'wald', 'A1': 'tested allele'}
    """
    try:
        pairs = [word.split("=", 1) for word in shlex.split(text)]
        return {field.upper(): column for field, column in pairs}
    except ValueError:
        raise InputError(
            f"The columns of {where} are {text!r}. Write them as in Z=wald N=total."
        ) from None
